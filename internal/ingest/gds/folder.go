package gds

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/textfile"
)

// A file is cut into about chunksWanted chunks, of a size within these bounds.
const (
	chunksWanted  = 32
	minChunkBytes = copyio.BlockBytes
	maxChunkBytes = 128 << 20
	// guessedRowBytes is for a file that is not read before it is sent.
	guessedRowBytes = 100
	rememberedFiles = 1024
)

// folder is all that a server can touch. Its root follows no path or link that leads outside.
type folder struct {
	root *os.Root
	cuts *lru.Cache[cutKey, []Chunk]
}

type cutKey struct {
	name, version string
	punctuation   copyio.Punctuation
	findNewline   bool
}

func openFolder(dir string) (*folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	cuts, err := lru.New[cutKey, []Chunk](rememberedFiles)
	return &folder{root, cuts}, err
}

// isHidden reports whether a part of a name starts with a point, as do .., settings, and exports under way.
func isHidden(name string) bool { return strings.Contains("/"+name, "/.") }

// CheckName refuses a name or a pattern that is not plainly within a folder.
func CheckName(name string) error {
	if !fs.ValidPath(name) || isHidden(name) || strings.ContainsRune(name, 0) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "%q is not a name within the folder of tarn gds", name).
			WithHint("No part of it may be empty or start with a point.")
	}
	return nil
}

// explain words a failure without the folder's own path.
func explain(name string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	switch _, fromSystem := errors.AsType[syscall.Errno](err); {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return sqlerr.New(undefinedFile, "%q does not exist", name)
	case errors.Is(err, syscall.ENOSPC):
		return sqlerr.New(sqlerr.DiskFull, "the disk has no room for %q", name)
	case fromSystem && !errors.Is(err, fs.ErrPermission):
		return sqlerr.New(sqlerr.IOError, "%q: %v", name, err)
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "%q cannot be reached: %v", name, err)
}

func versionOf(info fs.FileInfo) string {
	return fmt.Sprint(info.Size(), "-", info.ModTime().UnixNano())
}

// open does not wait for the writer of a named pipe.
func (f *folder) open(name string) (*os.File, fs.FileInfo, error) {
	if err := CheckName(name); err != nil {
		return nil, nil, err
	}
	file, err := f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, explain(name, err)
	}
	info, err := file.Stat()
	if err = explain(name, err); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		err = sqlerr.Unsupported("reading %q, which is a pipe or a device,", name)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func (f *folder) eachChunk(ctx context.Context, q Query, visit func(Chunk) error) error {
	if err := CheckName(q.Pattern); err != nil {
		return err
	}
	if q.Punctuation != nil && q.Punctuation.Check() != nil {
		return q.Punctuation.Check()
	}
	names, err := fs.Glob(f.root.FS(), q.Pattern)
	if err != nil {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the pattern %q is malformed", q.Pattern)
	}
	found := false
	for _, name := range names {
		if isHidden(name) {
			continue
		}
		file, info, err := f.open(name)
		if err != nil {
			return err
		}
		if !info.IsDir() {
			found, err = true, f.cut(ctx, file, Chunk{Name: name, Version: versionOf(info), To: info.Size(), Line: 1}, q, visit)
		}
		if file.Close(); err != nil {
			return err
		}
	}
	if !found {
		return sqlerr.New(undefinedFile, "no file matches %q", q.Pattern).WithHint("A link that leads out of the folder is not followed.")
	}
	return nil
}

// cut visits the chunks of a whole file.
func (f *folder) cut(ctx context.Context, file *os.File, whole Chunk, q Query, visit func(Chunk) error) error {
	whole.Rows = whole.To/guessedRowBytes + 1
	if q.Punctuation == nil || whole.To <= minChunkBytes {
		return visit(whole)
	}
	key := cutKey{whole.Name, whole.Version, *q.Punctuation, q.FindNewline}
	if chunks, known := f.cuts.Get(key); known {
		for _, c := range chunks {
			if err := visit(c); err != nil {
				return err
			}
		}
		return nil
	}
	start := make([]byte, copyio.BlockBytes)
	if _, err := file.ReadAt(start, 0); err != nil {
		return explain(whole.Name, err)
	}
	if head := string(start); textfile.IsCompressed(head) || strings.HasPrefix(head, "\xff\xfe") || strings.HasPrefix(head, "\xfe\xff") {
		return visit(whole)
	}
	punctuation := *q.Punctuation
	if q.FindNewline {
		punctuation.FindNewline(string(start))
	}
	in, size := copyio.NewInput(io.NewSectionReader(file, 0, whole.To), whole.Name, 1), min(whole.To/chunksWanted, maxChunkBytes)
	var chunks []Chunk
	for c := (Chunk{Name: whole.Name, Version: whole.Version, Line: 1}); c.To < whole.To; {
		b, err := in.Next(ctx, &punctuation, &start)
		if c.To, c.Rows = c.To+int64(len(b.Data)), c.Rows+int64(b.Lines); err != nil {
			return err
		} else if b.Last && c.To < whole.To {
			return errChanged(whole.Name)
		} else if !b.Last && c.To-c.From < size {
			continue
		}
		if err := visit(c); err != nil {
			return err
		}
		chunks = append(chunks, c)
		c.From, c.Line, c.Rows = c.To, c.Line+c.Rows, 0
	}
	f.cuts.Add(key, chunks)
	return nil
}

func errChanged(name string) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%q changed while it was being read", name).WithHint("Run the statement again once the file is written.")
}

// send writes a chunk, and fails unless its file had the chunk's version throughout.
func (f *folder) send(out io.Writer, c Chunk) error {
	file, info, err := f.open(c.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	if versionOf(info) == c.Version {
		if _, err := io.CopyBuffer(out, io.NewSectionReader(file, c.From, c.To-c.From), make([]byte, 256<<10)); err != nil {
			return err
		}
		if info, err = file.Stat(); err != nil {
			return explain(c.Name, err)
		}
	}
	if versionOf(info) != c.Version {
		return errChanged(c.Name)
	}
	return nil
}

// receive stores data as stem.N, with the lowest N that is free. The file appears whole and synced, or not at all.
func (f *folder) receive(data io.Reader, stem string) (string, error) {
	if err := CheckName(stem); err != nil {
		return "", err
	}
	dir := path.Dir(stem)
	draft := path.Join(dir, ".export-"+rand.Text())
	file, err := f.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", explain(dir, err)
	}
	defer func() { _ = f.root.Remove(draft) }() // Nothing depends on its going.
	defer file.Close()
	if _, err = io.Copy(file, data); err == nil {
		err = file.Sync()
	}
	if err != nil {
		return "", explain(stem, err)
	}
	for n := 0; ; n++ {
		// Unlike a rename, a link never replaces a file.
		name := fmt.Sprintf("%s.%d", stem, n)
		if err := f.root.Link(draft, name); err == nil {
			return name, explain(dir, f.sync(dir))
		} else if !errors.Is(err, fs.ErrExist) {
			return "", explain(name, errors.Unwrap(err))
		}
	}
}

func (f *folder) sync(dir string) error {
	opened, err := f.root.Open(dir)
	if err != nil {
		return err
	}
	defer opened.Close()
	return opened.Sync()
}
