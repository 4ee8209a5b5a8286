package load

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/ingest/copyin"
	"github.com/tarn-db/tarn/internal/textfile"
)

// feed is the records of a file from its position on. As a reader it gives one part at a time.
type feed struct {
	ctx     context.Context
	data    *countedFile
	records records
	lines   copyio.Cutter

	run  string // What is left of the latest run.
	last bool
	err  error // The file's, which the server would only echo.

	offset, line int64
	hash         *xxhash.Digest
	partEnd      int64 // The part ends with the run that reaches this offset.
}

// openFeed fails with errChanged unless the records before the file's position are those that were loaded.
func (r *run) openFeed(ctx context.Context, f *file, doing string) (_ *feed, err error) {
	layout := f.source.layout()
	d := &feed{ctx: ctx, lines: layout.Cutter(), line: layout.Line, hash: xxhash.New()}
	if d.data, err = r.open(f, doing); err != nil {
		return nil, err
	}
	if d.records, err = f.source.open(ctx, d.data, f.fields); err == nil {
		fmt.Fprintf(d.hash, "%q %q\n", layout.Header, layout.Delimiter)
		err = d.skip(f.position, layout.Form)
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *feed) close() { _ = d.data.file.Close() } // It was only read.

func (d *feed) skip(to position, form textfile.Form) error {
	if to.Offset == 0 {
		return nil
	}
	var final byte
	for d.offset < to.Offset {
		if err := d.fill(); err != nil {
			return err
		} else if d.run == "" {
			return errChanged
		}
		n := int(min(int64(len(d.run)), to.Offset-d.offset))
		final = d.run[n-1]
		d.pass(n)
	}
	if err := d.fill(); err != nil {
		return err
	}
	// A last row without a line end may have been continued since.
	continued := form == textfile.CSV && final != '\n' && final != '\r' && d.run != "" && strings.IndexAny(d.run, "\r\n") != 0
	if continued || d.sum() != to.Hash {
		return errChanged
	}
	return nil
}

func (d *feed) sum() string { return fmt.Sprintf("%016x", d.hash.Sum64()) }

// fill makes run empty only at the end of the file.
func (d *feed) fill() error {
	for d.run == "" && !d.last && d.err == nil {
		d.run, d.last, d.err = d.records(d.ctx)
	}
	return d.err
}

func (d *feed) pass(n int) {
	_, _ = d.hash.WriteString(d.run[:n]) // It never fails.
	d.offset, d.line, d.run = d.offset+int64(n), d.line+int64(d.lines.Lines(d.run[:n])), d.run[n:]
}

func (d *feed) Read(p []byte) (int, error) {
	if d.run == "" && (d.last || d.offset >= d.partEnd) {
		return 0, io.EOF
	}
	if err := d.fill(); err != nil {
		return 0, err
	}
	n := copy(p, d.run)
	d.pass(n)
	return n, nil
}

func (r *run) loadFile(ctx context.Context, f *file) error {
	feed, err := r.openFeed(ctx, f, "Loading")
	if err != nil {
		return err
	}
	defer feed.close()
	if len(r.files) == 1 || !r.Terminal {
		r.note("Loading %s (%s).", f.name, f.format())
	}
	for finished := false; !finished; finished = f.position.Finished {
		if err := r.loadPart(ctx, f, feed); err != nil {
			return err
		}
		r.progress.committed(r.rows, f.position.Finished)
	}
	return nil
}

// loadPart commits the next rows together with the position after them, and with the table if that is new.
func (r *run) loadPart(ctx context.Context, f *file, feed *feed) error {
	s := r.server
	if _, err := s.exec(ctx, begin); err != nil {
		return err
	}
	if r.table.create != "" {
		if _, err := s.exec(ctx, r.table.create); err != nil {
			return err
		}
		if _, err := s.checkpoint(ctx, inferredMark, inferredMark); err != nil {
			return err
		}
	}
	if err := r.move(ctx, f, ""); err != nil {
		return err
	}
	option, err := r.partOption(f, feed)
	if err != nil {
		return err
	}
	feed.partEnd = feed.offset + r.PartBytes
	rows, rejected, err := s.copy(ctx, f.columns, option, r.RejectLimit, feed)
	switch {
	case err != nil && s.conn.IsClosed(): // The feed may still be being read.
		return err
	case feed.err != nil:
		return feed.err
	case err != nil:
		return err
	case r.presuming && !feed.last:
		return errUnfinished
	}
	next := position{
		Offset: feed.offset, Hash: feed.sum(), Rows: f.position.Rows + rows, Rejected: f.position.Rejected + rejected,
		Finished: feed.last, At: time.Now().UTC(),
	}
	if err := f.checkUnchanged(); err != nil {
		return err
	}
	if err := r.move(ctx, f, next.String()); err != nil {
		return err
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	if r.table.create != "" {
		r.note("%s;", r.table.create)
	}
	f.stored, f.position, r.table.create = next.String(), next, ""
	r.rows, r.rejected, r.spent = r.rows+rows, r.rejected+rejected, r.spent+rejected
	return nil
}

// partOption tells COPY how to read the next rows.
func (r *run) partOption(f *file, feed *feed) (string, error) {
	part := copyin.Part{
		Version: copyin.PartVersion, File: strings.ToValidUTF8(f.name, "?"), Line: feed.line, Rejected: r.spent, Inferred: r.table.inferred && !r.Cast,
	}
	part.Presumed = r.presuming
	f.source.describe(&part, f.fields)
	option, err := json.Marshal(part)
	return string(option), err
}
