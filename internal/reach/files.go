package reach

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/tarn-db/tarn/internal/storage/remote"
)

// stagedPrefix starts the name of a file that is still being written. Listings leave such files out.
const stagedPrefix = ".tarn-staged-"

func describe(key string, info fs.FileInfo) Object {
	stat := info.Sys().(*syscall.Stat_t)
	return Object{
		Key: key, Size: info.Size(), Modified: info.ModTime(),
		// A copy may keep a file's time of modification, but nothing can set its time of change.
		ETag: fmt.Sprintf("%x-%x-%x-%x", stat.Dev, stat.Ino, info.Size(), stat.Ctim.Nano()),
	}
}

func (f Folders) openRegular(key string) (*os.File, Object, error) {
	file, info, err := f.openKey(key)
	if err != nil {
		return nil, Object{}, err
	}
	if !info.Mode().IsRegular() {
		file.Close()
		return nil, Object{}, remote.Missing("/" + key)
	}
	return file, describe(key, info), nil
}

func (f Folders) openVersion(o Object) (*os.File, Object, error) {
	file, now, err := f.openRegular(o.Key)
	if err == nil && (now.Size != o.Size || o.ETag != "" && now.ETag != o.ETag) {
		file.Close()
		return nil, now, remote.Changed("/" + o.Key)
	}
	return file, now, err
}

func (f Folders) open(_ context.Context, o Object) (Reader, error) {
	file, _, err := f.openVersion(o)
	if err != nil {
		return nil, err
	}
	return struct {
		*io.SectionReader
		io.Closer
	}{io.NewSectionReader(wholeFile{file, o.Key}, 0, o.Size), file}, nil
}

// wholeFile is read only within its listed size, so to meet its end means that it has been cut short.
type wholeFile struct {
	file *os.File
	key  string
}

func (w wholeFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return n, remote.Changed("/" + w.key)
	}
	return n, fileError(err, "read", w.key)
}

// Stat is [Bucket.Stat].
func (f Folders) Stat(_ context.Context, key string) (Object, error) {
	file, o, err := f.openRegular(key)
	if err != nil {
		return o, err
	}
	return o, file.Close()
}

// ReadAll is [Bucket.ReadAll].
func (f Folders) ReadAll(_ context.Context, key string, limit int64) ([]byte, error) {
	file, o, err := f.openRegular(key)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if o.Size > limit {
		return nil, remote.TooLarge("/"+key, limit)
	}
	data := make([]byte, o.Size)
	_, err = wholeFile{file, key}.ReadAt(data, 0)
	return data, err
}

// CopyRange is [Bucket.CopyRange].
func (f Folders) CopyRange(ctx context.Context, w io.Writer, o Object, offset, length int64) error {
	r, err := f.open(ctx, o)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.CopyN(w, io.NewSectionReader(r, offset, length), length)
	return err
}

// List is [remote.Bucket.List]. It refuses a link that leads out, and follows one to a folder only if the prefix names it.
func (f Folders) List(ctx context.Context, prefix string, deep bool) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		dir, start := path.Split(prefix)
		_, _, err := f.resolve(prefix)
		if _, _, inside := f.locate(path.Clean("/" + dir)); err == nil && !inside { // The prefix is all that is allowed: a file, or a folder less its slash.
			if file, missing := f.Stat(ctx, prefix); missing == nil {
				yield(file, nil)
				return
			}
			if dir, start = prefix+"/", ""; !deep {
				yield(Object{Key: dir}, nil)
				return
			}
		}
		if err == nil {
			err = f.walk(ctx, dir, start, deep, func(o Object) bool { return yield(o, nil) })
		}
		if err != nil && !errors.Is(err, fs.SkipAll) {
			yield(Object{}, err)
		}
	}
}

func (f Folders) walk(ctx context.Context, dir, start string, deep bool, visit func(Object) bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	entries, resolved, err := f.readDir(dir, start)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i := 0; err == nil && i < len(entries); i++ {
		info, key := entries[i], dir+entries[i].Name()
		o, named := describe(key, info), info.Name() == start
		if f.isOwn(path.Join(resolved, info.Name())) {
			continue
		}
		if info.Mode().Type() == fs.ModeSymlink {
			var file *os.File
			if file, info, err = f.openKey(key); errors.Is(err, fs.ErrNotExist) {
				err = nil
				continue
			} else if err != nil {
				break
			}
			if file.Close(); info.IsDir() && deep && !named { // It might lead round in a circle.
				continue
			}
			o = describe(key, info)
		}
		switch {
		case info.IsDir() && deep:
			err = f.walk(ctx, key+"/", "", deep, visit)
		case info.IsDir() && !visit(Object{Key: key + "/"}), info.Mode().IsRegular() && !visit(o):
			return fs.SkipAll
		}
	}
	return err
}

// readDir returns the entries of a folder whose names have some start, in order, and the folder's real path.
func (f Folders) readDir(dir, start string) (entries []fs.FileInfo, resolved string, err error) {
	file, _, err := f.openKey(dir)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	if resolved, err = os.Readlink(DescriptorPath(file)); err == nil {
		entries, err = file.Readdir(0)
	}
	entries = slices.DeleteFunc(entries, func(e fs.FileInfo) bool {
		return !strings.HasPrefix(e.Name(), start) || strings.HasPrefix(e.Name(), stagedPrefix)
	})
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, resolved, fileError(err, "read", dir)
}

// Put is [Bucket.Put].
func (f Folders) Put(_ context.Context, key string, content io.ReadSeeker) error {
	return f.write(key, content, (*os.Root).Rename)
}

// Create is [Bucket.Create].
func (f Folders) Create(_ context.Context, key string, content io.ReadSeeker) error {
	return f.write(key, content, func(dir *os.Root, staged, name string) error {
		err := dir.Link(staged, name)
		if errors.Is(err, fs.ErrExist) {
			return remote.Exists("/" + key)
		}
		return err
	})
}

func (f Folders) write(key string, content io.ReadSeeker, publish func(dir *os.Root, staged, name string) error) error {
	return fileError(f.change(key, true, func(dir *os.Root, name string) error {
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
		staged := stagedPrefix + rand.Text()
		file, err := dir.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		defer func() { _ = dir.Remove(staged) }() // It is gone already if it was renamed.
		_, err = io.Copy(file, content)
		if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
		return publish(dir, staged, name)
	}), "write", key)
}

// Delete is [Bucket.Delete].
func (f Folders) Delete(_ context.Context, key string) error {
	err := f.change(key, false, (*os.Root).Remove)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fileError(err, "delete", key)
}

// change applies a change to a name within its folder, and makes it durable. If the name is a link, the link itself changes.
func (f Folders) change(key string, makeFolders bool, apply func(dir *os.Root, name string) error) error {
	if _, _, err := f.resolve(key); err != nil {
		return err
	}
	parent, name := path.Split(path.Clean(key))
	top, rest, err := f.resolve(parent)
	if err != nil {
		return err
	}
	if makeFolders {
		if err := os.MkdirAll(top, 0o777); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	if makeFolders {
		if err := makeDurably(root, rest); err != nil {
			return err
		}
	}
	dir, err := root.OpenRoot(rest)
	if err != nil {
		return err
	}
	defer dir.Close()
	folder, _, err := f.openWith(dir.OpenFile, ".", key)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := apply(dir, name); err != nil {
		return err
	}
	return folder.Sync()
}

func makeDurably(root *os.Root, dir string) error {
	if _, err := root.Stat(dir); dir == "." || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDurably(root, path.Dir(dir)); err != nil {
		return err
	}
	if err := root.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	parent, err := root.Open(path.Dir(dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
