package objstore

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// stagingTries bounds how often a write makes its directory, which any process may remove while it is still empty.
const stagingTries = 100

// folder keeps objects as files, and syncs what it writes.
type folder struct {
	root string
	// makingDirs keeps a writer from relying on a directory that another has made and not yet synced.
	makingDirs sync.Mutex
}

func openFolder(u *url.URL) (*Store, error) {
	if u.Path == "" || u.RawQuery != "" || u.Fragment != "" || u.Host != "" && u.Host != "localhost" {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "a file URL must be an absolute path and nothing more").
			WithHint("Write file:///path/to/folder, with %%3F for ? and %%23 for #.")
	}
	s := &Store{folder: &folder{root: filepath.Clean(u.Path)}}
	s.base = "file://" + strings.TrimSuffix(s.folder.root, "/") + "/"
	if err := makeDir(s.folder.root); err != nil {
		return nil, sqlerr.New(sqlerr.IOError, "cannot open the object store: %v", err)
	}
	return s, nil
}

func (f *folder) read(key string) ([]byte, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(f.root, key))
}

func (f *folder) put(key string, content io.Reader) error {
	target := filepath.Join(f.root, key)
	staged := target + "." + rand.Text() + ".tmp"
	defer os.Remove(staged)
	for tries := 1; ; tries++ {
		// A root that has gone, as with its mount, must not be made again: the objects would be split between two.
		if _, err := os.Stat(f.root); err != nil {
			return err
		}
		f.makingDirs.Lock()
		err := makeDir(filepath.Dir(target))
		f.makingDirs.Unlock()
		if err == nil {
			err = stage(staged, content)
		}
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrNotExist) || tries == stagingTries {
			return err
		}
	}
	if err := os.Rename(staged, target); err != nil {
		return err
	}
	return syncDir(filepath.Dir(target))
}

// remove also takes the directories that it leaves empty, or each dropped table would leave some for ever.
func (f *folder) remove(key string) error {
	err := os.Remove(filepath.Join(f.root, key))
	for dir := path.Dir(key); dir != "." && syscall.Rmdir(filepath.Join(f.root, dir)) == nil; {
		dir = path.Dir(dir)
	}
	return err
}

// stage makes a synced file with the content, by a link if it is a file of the same file system.
func stage(name string, content io.Reader) error {
	if source, ok := content.(*os.File); ok && os.Link(source.Name(), name) == nil {
		return source.Sync()
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}

func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

func (f *folder) list(ctx context.Context, prefix string, visit func(Entry) bool) error {
	return fs.WalkDir(os.DirFS(f.root), path.Dir(prefix), func(key string, d fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = d.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // Never made, or deleted during the walk.
			return nil
		case err != nil:
			return err
		case !strings.HasPrefix(key, prefix):
			if d.IsDir() && key != path.Dir(prefix) {
				return fs.SkipDir
			}
		case !d.IsDir() && !visit(Entry{Key: key, Size: info.Size(), Modified: info.ModTime()}):
			return fs.SkipAll
		}
		return ctx.Err()
	})
}
