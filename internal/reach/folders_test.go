package reach

import (
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// tree is a folder "in" that is allowed through a link, beside some that are not, with the server's data inside it.
type tree struct {
	*testing.T
	*Bucket
	top string // As a key, with a final slash.
}

func plant(t *testing.T) tree {
	top := t.TempDir()
	for _, name := range []string{"in/a", "in/ab/c", "in/data/key", "in2/x", "out/x"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(top, name), []byte(name), 0o600))
	}
	require.NoError(t, os.Symlink("in", top+"/alias"))
	gate, err := NewGate([]string{top + "/alias"}, "file://"+top+"/in/data")
	require.NoError(t, err)
	b, err := gate.Open(t.Context(), at(t, top+"/in/"), nil)
	require.NoError(t, err)
	return tree{t, b, top[1:] + "/"}
}

func (f tree) link(name, target string) { require.NoError(f, os.Symlink(target, "/"+f.top+name)) }

func (f tree) names(listing iter.Seq2[Object, error]) (names []string, _ error) {
	for o, err := range listing {
		if err != nil {
			return nil, err
		}
		names = append(names, strings.TrimPrefix(o.Key, f.top))
	}
	return names, nil
}

func TestWhatLiesOutsideIsRefusedWhetherOrNotItExists(t *testing.T) {
	f, ctx := plant(t), t.Context()
	for name, target := range map[string]string{
		"in/up": "../out", "in/absolute": "/" + f.top + "out", "in/gone": "../none", "in/own": "data", "in/loop": "loop", "out/back": "../in",
	} {
		f.link(name, target)
	}
	for _, name := range []string{
		"out/x", "out/none", "in2/x", "in/../out/x", "in/up/x", "in/up/none", "in/absolute/x", "in/gone", "in/gone/x", "in/loop",
		"in/data", "in/data/key", "in/data/none", "alias/data/key", "in/own/key", "in/own/none", "out/back/a",
	} {
		key := f.top + name
		_, read := f.ReadAll(ctx, key, 100)
		_, stat := f.Stat(ctx, key)
		_, list := f.names(f.List(ctx, key))
		for _, err := range []error{read, stat, list, f.Check(key), f.Put(ctx, key, strings.NewReader("")), f.Delete(ctx, key)} {
			requireDenied(t, err, name)
			require.EqualError(t, err, "permission denied for location file:///"+key)
		}
	}
	_, err := f.names(f.List(ctx, f.top+"in/"))
	requireDenied(t, err, "a listing does not pass over a link that leads out")
	require.NoDirExists(t, "/"+f.top+"none")
}

func TestListings(t *testing.T) {
	f, ctx := plant(t), t.Context()
	f.link("in/latest", "/"+f.top+"in/ab")
	f.link("in/same", "a")
	f.link("in/dangling", "none")
	require.NoError(t, syscall.Mkfifo("/"+f.top+"in/pipe", 0o600))
	for prefix, want := range map[string][]string{
		"in": {"in/a", "in/ab/c", "in/same"}, "alias/a": {"alias/a", "alias/ab/c"}, "in/latest": {"in/latest/c"},
		"in/latest/": {"in/latest/c"}, "in/none/": nil, "in/a/": nil, "in/pipe/": nil,
	} {
		names, err := f.names(f.List(ctx, f.top+prefix))
		require.NoError(t, err, prefix)
		require.Equal(t, want, names, prefix)
	}
	names, err := f.names(f.ListFolder(ctx, f.top+"in/"))
	require.NoError(t, err)
	require.Equal(t, []string{"in/a", "in/ab/", "in/latest/", "in/same"}, names)
	_, err = f.ReadAll(ctx, f.top+"in/pipe", 10)
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestOneFileCanBeAllowed(t *testing.T) {
	f := plant(t)
	gate, err := NewGate([]string{"/" + f.top + "out/x"})
	require.NoError(t, err)
	b, err := gate.Open(t.Context(), at(t, "/"+f.top+"out/x"), nil)
	require.NoError(t, err)
	names, err := f.names(b.List(t.Context(), f.top+"out/x"))
	require.NoError(t, err)
	require.Equal(t, []string{"out/x"}, names)
}

func TestWritesAndVersions(t *testing.T) {
	f, ctx := plant(t), t.Context()
	key := f.top + "in/new/deep/file"
	require.NoError(t, f.Create(ctx, key, strings.NewReader("first")))
	require.ErrorIs(t, f.Create(ctx, key, strings.NewReader("later")), fs.ErrExist)
	first, err := f.Stat(ctx, key)
	require.NoError(t, err)
	r, err := f.Open(ctx, first)
	require.NoError(t, err)
	defer r.Close()

	require.NoError(t, f.Put(ctx, key, strings.NewReader("later")))
	content, err := io.ReadAll(r)
	require.NoError(t, err)
	require.Equal(t, "first", string(content))
	_, err = f.Open(ctx, first)
	require.ErrorIs(t, err, ErrChanged)
	for range 2 {
		require.NoError(t, f.Delete(ctx, key))
	}
	require.NoError(t, os.Remove(filepath.Dir("/"+key)), "nothing is left behind")
}

func TestALinkThatIsSwappedInIsNeverFollowed(t *testing.T) {
	f := plant(t)
	var done atomic.Bool
	var swapping sync.WaitGroup
	swapping.Go(func() {
		for turn := 0; !done.Load(); turn++ {
			if next := "/" + f.top + "in/next"; turn%2 == 0 && os.WriteFile(next, []byte("fair"), 0o600) == nil ||
				os.Symlink([]string{"data/key", "../out/x"}[turn/2%2], next) == nil {
				_ = os.Rename(next, "/"+f.top+"in/swapped") // A failure only makes the test easier.
			}
		}
	})
	defer swapping.Wait()
	defer done.Store(true)
	for range 3000 {
		if content, err := f.ReadAll(t.Context(), f.top+"in/swapped", 100); err == nil {
			require.Equal(t, "fair", string(content))
		}
	}
}
