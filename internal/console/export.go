package console

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/shell"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// An export has up to maxExportBytes, and is in a file if it has more than heldBytes.
const maxExportBytes, heldBytes = 2 << 30, 128 << 10

var errNoExport = sqlerr.New(sqlerr.UndefinedObject, "the result is no longer kept").WithHint("Run the query again.")

// export is a whole result as CSV. It is written as the rows arrive, because running
// a statement again could give other rows, or make its changes twice.
type export struct {
	id   string
	csv  shell.CSVWriter
	held bytes.Buffer // The end of it, which only the running request touches until it is whole.
	room *room

	mu            sync.Mutex
	file          *os.File // It has no name, so no crash leaves it behind.
	size          int64    // Counted against the room.
	whole, closed bool
}

func newExport(in *room, columns []pgconn.FieldDescription) *export {
	e := &export{id: rand.Text(), room: in}
	e.csv = shell.NewCSVWriter(&e.held, columns)
	return e
}

func (e *export) add(cells [][]byte) {
	_ = e.csv.Row(cells) // A buffer never fails.
	if e.held.Len() < heldBytes {
		return
	}
	if !e.store(false) {
		e.close()
	}
	e.held.Reset()
}

// finish reports whether all of the result is kept.
func (e *export) finish() bool {
	_ = e.csv.End() // A buffer never fails.
	kept := e.store(true)
	if !kept {
		e.close()
	}
	return kept
}

// store moves what is held into the file, unless it is all that there is.
func (e *export) store(last bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	more := int64(e.held.Len())
	if e.closed || e.size+more > maxExportBytes || e.room.take(more) != nil {
		return false
	}
	if e.size, e.whole = e.size+more, last; last && e.file == nil {
		return true
	}
	var err error
	if e.file == nil {
		if e.file, err = os.CreateTemp("", "tarn-console-"); err != nil || os.Remove(e.file.Name()) != nil {
			return false
		}
	}
	_, err = e.held.WriteTo(e.file)
	return err == nil
}

// content is nil unless the export is whole.
func (e *export) content() io.ReadSeeker {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case !e.whole || e.closed:
		return nil
	case e.file == nil:
		return bytes.NewReader(e.held.Bytes())
	}
	return io.NewSectionReader(e.file, 0, e.size)
}

func (e *export) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.file != nil {
		_ = e.file.Close() // Its content is no longer wanted.
	}
	e.room.give(e.size)
	e.file, e.size, e.closed = nil, 0, true
}

func exportResult(w http.ResponseWriter, r *http.Request, v *visit) error {
	e, err := v.editor(r)
	if err != nil {
		return errNoExport
	}
	var content io.ReadSeeker
	e.mu.Lock()
	if at := slices.IndexFunc(e.exports, func(kept *export) bool { return kept.id == r.PathValue("result") }); at >= 0 {
		content = e.exports[at].content()
	}
	e.mu.Unlock()
	if content == nil {
		return errNoExport
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", "attachment")
	http.ServeContent(w, r, "", time.Time{}, content)
	return nil
}
