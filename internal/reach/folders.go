package reach

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

const maxLinks = 40

// Folders is the files that may be reached.
//
// A name is checked three times. Its links are followed by hand, never out of the allowed folders, so that
// a refusal does not depend on what exists elsewhere. It is opened through an [os.Root], which a link swapped in
// meanwhile cannot leave. And the kernel is asked what was opened, since the server's own folders may be inside that root.
type Folders struct {
	Allowed []Folder `json:"allowed,omitempty"`
	Own     []Folder `json:"own,omitempty"`
}

// Folder is the absolute path that the operator gave, and the same without links.
type Folder struct {
	Given string `json:"given"`
	Real  string `json:"real"`
}

// newFolder accepts one that does not exist yet.
func newFolder(key string) (Folder, error) {
	given := path.Clean("/" + key)
	resolved, err := filepath.EvalSymlinks(given)
	if errors.Is(err, fs.ErrNotExist) {
		parent, err := newFolder(path.Dir(given))
		return Folder{given, path.Join(parent.Real, path.Base(given))}, err
	}
	return Folder{given, resolved}, err
}

func (f Folders) isOwn(name string) bool {
	return slices.ContainsFunc(f.Own, func(own Folder) bool { return under(name, own.Real) || under(name, own.Given) })
}

// locate returns the allowed folder that a clean path is in, judging by its text alone, and the rest of the path.
func (f Folders) locate(name string) (root, rest string, ok bool) {
	for _, folder := range f.Allowed {
		for _, spelling := range []string{folder.Real, folder.Given} {
			if under(name, spelling) {
				rest = strings.TrimPrefix(name[len(spelling):], "/")
				return folder.Real, rest, !f.isOwn(path.Join(folder.Real, rest))
			}
		}
	}
	return "", "", false
}

// resolve returns the allowed folder that a key leads to, and its path within that, free of links. The file need not exist.
func (f Folders) resolve(key string) (root, rest string, err error) {
	name := path.Clean("/" + key)
	for range maxLinks {
		root, rest, ok := f.locate(name)
		if !ok {
			break
		}
		if name = followFirstLink(root, rest); name == "" {
			return root, path.Clean(rest), nil
		}
	}
	return "", "", denied("file:///" + key)
}

// followFirstLink returns a path with its first link below root replaced by the link's target, or "" if it has none.
func followFirstLink(root, rest string) string {
	for dir := root; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if target, err := os.Readlink(path.Join(dir, part)); err == nil {
			if path.IsAbs(target) {
				dir = "/"
			}
			return path.Join(dir, target, rest)
		}
		dir = path.Join(dir, part)
	}
	return ""
}

// openKey opens a file or a folder to read.
func (f Folders) openKey(key string) (*os.File, fs.FileInfo, error) {
	dir, rest, err := f.resolve(key)
	if err != nil {
		return nil, nil, err
	}
	if rest == "." { // What is allowed may be a single file.
		return f.openWith(os.OpenFile, dir, key)
	}
	root, err := os.OpenRoot(dir + "/")
	if err != nil {
		return nil, nil, fileError(err, "read", key)
	}
	defer root.Close()
	return f.openWith(root.OpenFile, rest, key)
}

func (f Folders) openWith(open func(string, int, fs.FileMode) (*os.File, error), name, key string) (*os.File, fs.FileInfo, error) {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A named pipe would otherwise wait for a writer.
	if err != nil {
		return nil, nil, fileError(err, "read", key)
	}
	info, err := file.Stat()
	if err == nil {
		err = f.verify(file, key)
	}
	if err != nil {
		file.Close()
		return nil, nil, fileError(err, "read", key)
	}
	return file, info, nil
}

func (f Folders) verify(file *os.File, key string) error {
	opened, err := os.Readlink(DescriptorPath(file))
	if _, _, ok := f.locate(opened); err == nil && !ok {
		return denied("file:///" + key)
	}
	return err
}

// DescriptorPath is a name that leads this process, and its children, to an open file for as long as it is open.
func DescriptorPath(file *os.File) string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd())
}

func fileError(err error, verb, key string) error {
	if _, described := errors.AsType[*sqlerr.Error](err); described || err == nil {
		return err
	}
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case !ok:
		if _, ofRoot := errors.AsType[*fs.PathError](err); ofRoot { // The path escapes.
			return denied("file:///" + key)
		}
		return sqlerr.New(sqlerr.IOError, "cannot %s file %q: %v", verb, "/"+key, err)
	case verb == "read" && (errno == syscall.ENOENT || errno == syscall.ENOTDIR):
		return remote.Missing("/" + key)
	case errno == syscall.ENOSPC:
		return sqlerr.New(sqlerr.DiskFull, "cannot %s file %q: the disk is full", verb, "/"+key)
	case errors.Is(errno, fs.ErrPermission):
		return sqlerr.New(sqlerr.InsufficientPrivilege, "cannot %s file %q: %v", verb, "/"+key, errno)
	}
	return sqlerr.New(sqlerr.IOError, "cannot %s file %q: %v", verb, "/"+key, errno)
}
