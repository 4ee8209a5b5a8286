package objstore_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	_ "github.com/tarn-db/tarn/internal/storage/remote/memory"
)

func open(t *testing.T, url string) *objstore.Store {
	s, err := objstore.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func oddFolder(t *testing.T) string {
	url, err := objstore.FolderURL(filepath.Join(t.TempDir(), "it's *new?", "50% #1"))
	require.NoError(t, err)
	return url
}

func TestFolderAndBucketBehaveAlike(t *testing.T) {
	for name, url := range map[string]string{"folder": oddFolder(t), "bucket": "mem://"} {
		t.Run(name, func(t *testing.T) {
			s, ctx := open(t, url), t.Context()
			source := filepath.Join(t.TempDir(), "source")
			require.NoError(t, os.WriteFile(source, []byte("uploaded"), 0o600))
			require.NoError(t, s.Upload(ctx, "t/1/data/a", source))
			require.NoError(t, os.Remove(source))
			for _, key := range []string{"t/1/b", "t/1/b", "t/12/c", "t/2/d", "top"} {
				require.NoError(t, s.Write(ctx, key, []byte(key)))
			}

			uploaded, err := s.Read(ctx, "t/1/data/a")
			require.NoError(t, err)
			require.Equal(t, "uploaded", string(uploaded))

			for prefix, want := range map[string][]string{
				"":      {"t/1/data/a", "t/1/b", "t/12/c", "t/2/d", "top"},
				"t/1":   {"t/1/data/a", "t/1/b", "t/12/c"},
				"t/1/":  {"t/1/data/a", "t/1/b"},
				"none/": nil,
			} {
				var keys []string
				for e, err := range s.List(ctx, prefix) {
					require.NoError(t, err)
					data, err := s.Read(ctx, e.Key)
					require.NoError(t, err)
					require.Len(t, data, int(e.Size))
					keys = append(keys, e.Key)
				}
				require.ElementsMatch(t, want, keys, prefix)
			}

			require.NoError(t, s.Delete(ctx, "top"))
			require.NoError(t, s.Delete(ctx, "top"))
			_, err = s.Read(ctx, "top")
			require.ErrorIs(t, err, fs.ErrNotExist)
			require.True(t, sqlerr.Is(err, sqlerr.IOError))
			for _, key := range []string{"", "../out", "/root", "a//b", "a\nb"} {
				require.Error(t, s.Write(ctx, key, nil), key)
			}
		})
	}
}

func TestUploadToFolderSharesTheFile(t *testing.T) {
	s := open(t, oddFolder(t))
	source := filepath.Join(t.TempDir(), "source")
	require.NoError(t, os.WriteFile(source, []byte("x"), 0o600))
	require.NoError(t, s.Upload(t.Context(), "a", source))
	path, ok := s.LocalPath("a")
	require.True(t, ok)
	require.Equal(t, "file://"+path, s.URL("a"))
	before, err := os.Stat(source)
	require.NoError(t, err)
	after, err := os.Stat(path)
	require.NoError(t, err)
	require.True(t, os.SameFile(before, after))
}

func TestBadLocations(t *testing.T) {
	for url, code := range map[string]sqlerr.Code{
		"some/folder":       sqlerr.InvalidParameterValue,
		"file://relative/x": sqlerr.InvalidParameterValue,
		"tape://drive":      sqlerr.FeatureNotSupported,
	} {
		_, err := objstore.Open(t.Context(), url)
		require.True(t, sqlerr.Is(err, code), "%s: %v", url, err)
	}
}

func TestLocalKeysStayOutOfTheBucket(t *testing.T) {
	s, dir, key := open(t, "mem://"), t.TempDir(), objstore.Local+"t/a"
	require.NoError(t, s.KeepLocal(dir))
	require.NoError(t, s.Write(t.Context(), key, []byte("near")))
	require.NoError(t, s.Write(t.Context(), "t/a", []byte("far")))
	require.Equal(t, "file://"+dir+"/t/a", s.URL(key))
	for prefix, content := range map[string]string{objstore.Local: "near", "": "far"} {
		var keys []string
		for entry, err := range s.List(t.Context(), prefix+"t/") {
			require.NoError(t, err)
			keys = append(keys, entry.Key)
		}
		require.Equal(t, []string{prefix + "t/a"}, keys)
		data, err := s.Read(t.Context(), keys[0])
		require.NoError(t, err)
		require.Equal(t, content, string(data))
	}
	require.FileExists(t, filepath.Join(dir, "t/a"))
	require.NoError(t, s.Delete(t.Context(), key))
	require.NoFileExists(t, filepath.Join(dir, "t/a"))
}

func TestLocalObjectsMoveToASharedStore(t *testing.T) {
	location, dir, key := "file://"+t.TempDir(), t.TempDir(), objstore.Local+"t/a"
	alone := open(t, location)
	require.NoError(t, alone.KeepLocal(dir))
	require.NoError(t, alone.Write(t.Context(), key, []byte("rows")))
	for range 2 {
		require.NoError(t, open(t, location).ShareLocal(t.Context(), dir))
	}
	data, err := open(t, location).Read(t.Context(), key)
	require.NoError(t, err)
	require.Equal(t, "rows", string(data))
	require.NoDirExists(t, dir)
}

func TestAFolderThatHasGoneIsNotMadeAgain(t *testing.T) {
	dir := t.TempDir()
	s := open(t, "file://"+dir)
	require.NoError(t, os.Remove(dir))
	require.True(t, sqlerr.Is(s.Write(t.Context(), "t/a", nil), sqlerr.IOError))
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, s.Write(t.Context(), "t/a", nil))
}

func TestEmptyDirectoriesGoAndFailNoWrite(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for _, key := range []string{"t/data/a", "t/data/b", "t/metadata/c"} {
		s := open(t, "file://"+dir) // Each is as another process.
		writers.Go(func() {
			for range 30 {
				assert.NoError(t, s.Write(t.Context(), key, nil))
				assert.NoError(t, s.Delete(t.Context(), key))
			}
		})
	}
	writers.Wait()
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}
