package cache

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fixture is a cache of objects of 100 bytes each.
type fixture struct {
	*testing.T
	*Cache
	fetches atomic.Int32
	closed  []string
}

func open(t *testing.T, dir string, limit int64) *fixture {
	f := &fixture{T: t}
	var err error
	f.Cache, err = Open(dir, limit, func(id string) { f.closed = append(f.closed, id) })
	require.NoError(t, err)
	return f
}

func (f *fixture) get(key string) *File {
	content := strings.Repeat(key, 100)
	file, err := f.Object(f.Context(), Copy{Key: key, Size: 100}, func(w *os.File) error {
		f.fetches.Add(1)
		_, err := io.WriteString(w, content)
		return err
	})
	require.NoError(f.T, err)
	data, err := os.ReadFile(file.Path)
	require.NoError(f.T, err)
	require.Equal(f.T, content, string(data))
	return file
}

// misses reads one object for each letter, and returns those that were fetched.
func (f *fixture) misses(keys string) (missed string) {
	for _, key := range strings.Split(keys, "") {
		before := f.fetches.Load()
		f.get(key).Release()
		if f.fetches.Load() > before {
			missed += key
		}
	}
	return missed
}

func TestLeastRecentlyUsedGoesFirst(t *testing.T) {
	f := open(t, t.TempDir(), 300)
	require.Equal(t, "abcdb", f.misses("abcadacb"))
	files, err := os.ReadDir(f.dir)
	require.NoError(t, err)
	require.Len(t, files, 2*3)
}

func TestAFileInUseStays(t *testing.T) {
	f := open(t, t.TempDir(), 100)
	a, b := f.get("a"), f.get("b")
	f.misses("cd")
	a.Discard()
	require.NoError(t, errors.Join(a.Check(), b.Check()))
	a.Release()
	b.Release()
	require.NoFileExists(t, a.Path)
	_, bytes := f.Usage()
	require.EqualValues(t, 100, bytes)
}

func TestConcurrentReadersShareAFetch(t *testing.T) {
	f := open(t, t.TempDir(), 1000)
	var readers sync.WaitGroup
	for range 16 {
		readers.Go(func() { f.get("a").Release() })
	}
	readers.Wait()
	require.EqualValues(t, 1, f.fetches.Load())
}

func TestDamagedEntriesAreFetchedAgain(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"deleted":     os.Remove,
		"truncated":   func(path string) error { return os.Truncate(path, 50) },
		"overwritten": func(path string) error { return os.WriteFile(path, make([]byte, 100), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, t.TempDir(), 1000)
			a, b := f.get("a"), f.get("b")
			a.Release()
			b.Release()
			time.Sleep(20 * time.Millisecond) // The file system's clock is coarse.
			require.NoError(t, errors.Join(damage(a.Path), damage(b.Path)))
			require.Equal(t, "ac", f.misses("aac"))
			require.Equal(t, "b", open(t, f.dir, 1000).misses("abc"))
		})
	}
}

func TestRestartKeepsOnlySoundRecordsOfThisVersion(t *testing.T) {
	f := open(t, t.TempDir(), 1000)
	a, b := f.get("a"), f.get("b")
	f.misses("c")
	newer := a.entry.record
	newer.Version++
	require.NoError(t, writeRecord(&newer, a.Path))
	data, err := os.ReadFile(b.Path + recordSuffix)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(b.Path+recordSuffix, []byte(strings.Replace(string(data), `"b"`, `"d"`, 1)), 0o600))
	require.NoError(t, os.Mkdir(f.path("unfinished.new"), 0o700))

	f = open(t, f.dir, 1000)
	files, err := os.ReadDir(f.dir)
	require.NoError(t, err)
	require.Len(t, files, 2)
	require.Equal(t, "abd", f.misses("abcd"))
}

func TestSegmentsSurviveARestartAndCloseWhenDropped(t *testing.T) {
	const limit = 10 << 20
	f := open(t, t.TempDir(), limit)
	s := &Segment{Table: 7}
	require.NoError(t, f.AddSegment(s, func(path string) error { return os.WriteFile(path, []byte("rows"), 0o600) }))
	require.EqualValues(t, limit-4, f.Room(time.Now().Add(-time.Minute)))
	require.EqualValues(t, limit, f.Room(time.Now()))

	f = open(t, f.dir, limit)
	segments := f.Segments(7)
	require.Equal(t, []*Segment{s}, segments)
	file := f.Segment(segments[0])
	f.Drop(segments)
	require.Nil(t, f.Segment(segments[0]))
	require.Empty(t, f.closed)
	file.Release()
	require.Equal(t, []string{s.ID}, f.closed)
}
