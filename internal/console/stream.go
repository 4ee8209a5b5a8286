package console

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/shell"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

const (
	// A page gets so many rows of a result, and so many bytes of a request's rows. The others are counted, and kept for export.
	maxShownRows, maxShownBytes = 100_000, 64 << 20
	// maxNotices bounds those of a request that a page gets.
	maxNotices = 1000

	lineBytes  = 64 << 10
	countEvery = 200 * time.Millisecond
)

// stream writes the answers to a request as lines of JSON, each an object with one key:
//
//	columns   starts a result
//	rows      some of its rows, as text or null
//	count     how many rows it has had, once no more are shown
//	complete  ends a statement, with or without a result
//	notice, error
//	ready     ends the request
type stream struct {
	w    http.ResponseWriter
	keep func([]pgconn.FieldDescription) *export // Nil, or returns nil, if a result is not kept.

	buffer  []byte
	inRows  bool // The buffer ends within a line of rows.
	shown   int  // Bytes of rows.
	notices int
	began   time.Time
	counted time.Time

	rows   int64 // Of the current result, as is the export.
	export *export
}

type column struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Numeric bool   `json:"numeric"`
}

func newStream(w http.ResponseWriter) *stream {
	w.Header().Set("Content-Type", "application/x-ndjson")
	return &stream{w: w, began: time.Now()}
}

func (s *stream) begin(fields []pgproto3.FieldDescription) {
	columns, described := make([]column, len(fields)), make([]pgconn.FieldDescription, len(fields))
	for i, f := range fields {
		columns[i] = column{Name: string(f.Name), Numeric: shell.IsNumber(f.DataTypeOID)}
		if t, known := types.FromOID(f.DataTypeOID); known {
			columns[i].Type = t.WithModifier(f.TypeModifier).String()
		}
		described[i] = pgconn.FieldDescription{Name: columns[i].Name, DataTypeOID: f.DataTypeOID}
	}
	if s.keep != nil && len(fields) > 0 {
		s.export = s.keep(described)
	}
	s.event("columns", columns)
}

func (s *stream) row(cells [][]byte) {
	if s.rows++; s.export != nil {
		s.export.add(cells)
	}
	if s.rows > maxShownRows || s.shown >= maxShownBytes {
		return
	}
	dst := s.buffer
	if s.inRows {
		dst = append(dst, ",["...)
	} else {
		dst = append(dst, `{"rows":[[`...)
	}
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, ',')
		}
		if cell == nil {
			dst = append(dst, "null"...)
		} else {
			dst = jsontext.AppendQuoted(dst, string(cell))
		}
	}
	dst = append(dst, ']')
	s.shown += len(dst) - len(s.buffer)
	if s.buffer, s.inRows = dst, true; len(s.buffer) >= lineBytes {
		s.flush()
	}
}

func (s *stream) complete(tag string) {
	ended := struct {
		Tag    string `json:"tag"`
		Rows   int64  `json:"rows"`
		Export string `json:"export,omitempty"`
	}{Tag: tag, Rows: s.rows}
	if s.export != nil && s.export.finish() {
		ended.Export = s.export.id
	}
	s.rows, s.export = 0, nil
	s.event("complete", ended)
}

func (s *stream) fail(err error) {
	if s.export != nil {
		s.export.close()
	}
	s.rows, s.export = 0, nil
	s.event("error", problemOf(err))
}

func (s *stream) notice(err error) {
	if s.notices++; s.notices <= maxNotices {
		s.event("notice", problemOf(err))
	} else if s.notices == maxNotices+1 {
		s.event("notice", problem{Severity: "NOTICE", Message: "further notices are not shown"})
	}
}

// end tells how the request left its session, and what finds it in the query log.
func (s *stream) end(l *link) {
	now := time.Now()
	s.event("ready", map[string]any{
		"status": string(l.status), "lost": l.lost, "dialect": l.dialect, "session": l.conn.PID(),
		"began": s.began.UTC().Truncate(time.Microsecond), "ended": now.UTC(), "seconds": now.Sub(s.began).Seconds(),
	})
	s.write()
}

func (s *stream) event(name string, value any) {
	s.endRows()
	line, _ := json.Marshal(map[string]any{name: value}) // No value here can fail.
	s.buffer = append(append(s.buffer, line...), '\n')
}

func (s *stream) endRows() {
	if s.inRows {
		s.buffer, s.inRows = append(s.buffer, "]}\n"...), false
	}
}

// flush sends what there is, before a wait.
func (s *stream) flush() {
	if (s.rows > maxShownRows || s.shown >= maxShownBytes) && s.rows > 0 && time.Since(s.counted) >= countEvery {
		s.counted = time.Now()
		s.event("count", s.rows)
	}
	if s.endRows(); len(s.buffer) > 0 {
		s.write()
	}
}

// write ignores a failure, which ends the request's context and so cancels the statement.
func (s *stream) write() {
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(patience))
	_, _ = s.w.Write(s.buffer)
	_ = control.Flush()
	s.buffer = s.buffer[:0]
}
