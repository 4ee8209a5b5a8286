package bteq

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"

	"golang.org/x/text/transform"

	"github.com/tarn-db/tarn/internal/bteq/record"
	"github.com/tarn-db/tarn/internal/shell"
)

// exportFile takes the rows of requests until .EXPORT RESET.
type exportFile struct {
	*bufio.Writer
	file  *os.File
	mode  record.Mode
	limit int64
}

func (w *words) export() action {
	kind := w.accept("RESET", "REPORT", "REPORTWIDE", "DATA", "INDICDATA", "DIF")
	switch kind {
	case "RESET":
		return func(_ context.Context, j *job) error { return j.closeExport() }
	case "DIF":
		w.refuse(".EXPORT DIF")
	}
	path, limit := w.file(), int64(0)
	for w.has(","); !w.atEnd(); w.has(",") {
		if w.expect("LIMIT", "OPEN", "CLOSE", "NOBOM") == "LIMIT" {
			w.has("=")
			limit = w.number()
		}
	}
	return func(_ context.Context, j *job) error {
		if err := j.closeExport(); err != nil {
			return err
		}
		// As in BTEQ, rows are added to a file that exists.
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return fatal{err}
		}
		j.exported = &exportFile{bufio.NewWriterSize(file, 1<<16), file, recordModes[kind], limit}
		return nil
	}
}

func (j *job) closeExport() error {
	e := j.exported
	if e == nil {
		return nil
	}
	j.exported = nil
	if err := cmp.Or(e.Flush(), e.file.Close()); err != nil {
		return fatal{err}
	}
	return nil
}

func (j *job) rowMode() record.Mode {
	if j.exported == nil {
		return record.Text
	}
	return cmp.Or(j.exported.mode, j.records)
}

// rowOutput returns where rows go now, and how many of a result; 0 for all.
func (j *job) rowOutput() (io.Writer, int64) {
	switch e := j.exported; {
	case e == nil:
		return shell.Guarded(j.out), j.rowLimit
	case j.charset != nil && j.rowMode() == record.Text:
		return transform.NewWriter(e, j.charset.NewEncoder()), cmp.Or(e.limit, j.rowLimit)
	default:
		return e, cmp.Or(e.limit, j.rowLimit)
	}
}
