package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tarn-db/tarn/internal/ingest/copyin"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
	"github.com/tarn-db/tarn/internal/textfile"
)

// file is one of the job's.
type file struct {
	name     string // As the user wrote it.
	path     string
	key      string // Names its checkpoint.
	copied   bool   // The path is that of a temporary copy.
	lent     bool   // The copy is an [Upload]'s.
	size     int64
	modified time.Time

	stored   string // Its checkpoint, as the server has it.
	position position

	source          source // Nil if nothing is to be loaded from it.
	compressed      bool
	columns, fields []string
}

// source is a file of some format, whose start has been read.
type source interface {
	// layout names its fields.
	layout() *textfile.Layout
	// open returns its records from the start, with the values of these fields.
	open(ctx context.Context, data *countedFile, fields []string) (records, error)
	// describe fills in how the server is to read the records.
	describe(part *copyin.Part, fields []string)
}

// runBytes is about how long a run of records is.
const runBytes = 1 << 20

// records gives whole records a run at a time. A run is valid until the next call.
type records func(context.Context) (run string, last bool, err error)

func (r *run) findFiles() error {
	if r.Upload != nil {
		r.files = append(r.files, r.Upload.lend())
	}
	for _, name := range r.Files {
		f := &file{name: name}
		r.files = append(r.files, f)
		if err := f.find(); err != nil {
			return err
		}
		if slices.ContainsFunc(r.files[:len(r.files)-1], func(other *file) bool { return other.key == f.key }) {
			return fmt.Errorf("%s is named twice", name)
		}
	}
	return nil
}

func (f *file) find() error {
	if f.name == "-" {
		f.name = "standard input"
		return f.copyStream(os.Stdin)
	}
	data, err := os.Open(f.name)
	if err != nil {
		return err
	}
	defer data.Close()
	switch info, err := data.Stat(); {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a folder; name its files, as in %s", f.name, filepath.Join(f.name, "*.csv"))
	case !info.Mode().IsRegular():
		return f.copyStream(data)
	default:
		f.size, f.modified = info.Size(), info.ModTime()
	}
	if f.path, err = filepath.Abs(f.name); err == nil {
		f.path, err = filepath.EvalSymlinks(f.path)
	}
	f.key = strings.ToValidUTF8(f.path, "?")
	return err
}

// copyStream keeps what can be read only once. Having no path, it is known by its content.
func (f *file) copyStream(stream io.Reader) error {
	kept, err := os.CreateTemp("", "tarn-load-")
	if err != nil {
		return err
	}
	f.path, f.copied = kept.Name(), true
	hash := xxhash.New()
	f.size, err = io.Copy(io.MultiWriter(kept, hash), stream)
	f.key = fmt.Sprintf("stream %d %x", f.size, hash.Sum64())
	return errors.Join(err, kept.Close())
}

func (f *file) close() {
	if f.copied && !f.lent {
		_ = os.Remove(f.path) // It is in the system's temporary folder.
	}
}

func (f *file) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

// checkUnchanged fails if the file is no longer the one that was inspected.
func (f *file) checkUnchanged() error {
	info, err := os.Stat(f.path)
	if err == nil && !f.copied && (info.Size() != f.size || !info.ModTime().Equal(f.modified)) {
		return errors.New("the file changed while it was being read; wait until it is written")
	}
	return err
}

// countedFile shows how far it has been read.
type countedFile struct {
	file     *os.File
	size     int64
	progress *progress
}

func (r *run) open(f *file, doing string) (*countedFile, error) {
	data, err := os.Open(f.path)
	r.progress.begin(doing+" "+f.name, f.size)
	return &countedFile{data, f.size, r.progress}, err
}

func (c *countedFile) Read(p []byte) (int, error) {
	n, err := c.file.Read(p)
	c.progress.done.Add(int64(n))
	return n, err
}

func (c *countedFile) ReadAt(p []byte, at int64) (int, error) {
	n, err := c.file.ReadAt(p, at)
	c.progress.done.Add(int64(n))
	return n, err
}

func (c *countedFile) Seek(offset int64, whence int) (int64, error) {
	return c.file.Seek(offset, whence)
}

// inspect sets the file's source.
func (r *run) inspect(ctx context.Context, f *file, depth textfile.Depth) error {
	data, err := r.open(f, "Inspecting")
	if err != nil {
		return err
	}
	defer data.file.Close()
	start := make([]byte, 16)
	n, _ := data.file.ReadAt(start, 0) // A failure shows when the rest is read.
	f.compressed = textfile.IsCompressed(string(start[:n]))
	if rest, ok := bytes.CutPrefix(start[:n], []byte(parquetfile.Magic)); ok && len(rest) > 0 && rest[0] < ' ' {
		f.source, err = inspectParquet(data, f.name)
		return err
	}
	options := r.Text
	if r.table != nil && !r.ByPosition {
		options.Names = r.table.names()
	}
	found, err := textfile.Inspect(ctx, data, f.name, options, depth)
	if err == nil && depth == textfile.Enough && found.Form != textfile.CSV { // Any record may have a key of its own.
		return r.inspect(ctx, f, textfile.Whole)
	}
	f.source = textSource{found}
	return err
}

// inferColumns returns the columns of a table that holds all the files.
func (r *run) inferColumns() ([]schema.Column, error) {
	var texts []*textfile.File
	var parquets []*parquetSource
	for _, f := range r.files {
		if text, ok := f.source.(textSource); ok {
			texts = append(texts, text.File)
		} else {
			parquets = append(parquets, f.source.(*parquetSource))
		}
	}
	if texts != nil && parquets != nil {
		return nil, errors.New("a new table is made from either Parquet or text; load one kind first")
	} else if parquets != nil {
		return parquetColumns(parquets)
	}
	columns, notes, err := textfile.Columns(texts...)
	for _, note := range notes {
		r.note("Note: %s.", note)
	}
	if err != nil {
		name, _, _ := strings.Cut(sqlerr.From(err).Where, ", line ")
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return columns, nil
}

type textSource struct{ *textfile.File }

func (t textSource) layout() *textfile.Layout { return &t.Layout }

func (t textSource) describe(part *copyin.Part, fields []string) {
	part.Layout, part.Fields = &t.Layout, fields
}

func (t textSource) open(_ context.Context, data *countedFile, _ []string) (records, error) {
	in, err := t.Records(data, t.Name)
	if err != nil {
		return nil, err
	}
	in.BlockSize = runBytes
	cutter := t.Cutter()
	var memory []byte
	return func(ctx context.Context) (string, bool, error) {
		b, err := in.Next(ctx, cutter, &memory)
		return b.Data, b.Last, err
	}, nil
}
