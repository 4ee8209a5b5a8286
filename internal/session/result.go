package session

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/session/scroll"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Column is a column of a result.
type Column = plancache.Column

// Result is a statement's outcome. Its rows are values if they are few. Otherwise they
// are batches, which may still be being produced and may end in an error.
type Result struct {
	Columns []Column // Nil if the statement returns no rows.
	Binary  bool     // The simple protocol sends them in binary.
	// Following is the result of a macro's next statement. It is closed with this one.
	Following *Result

	// The command tag is tag, or verb and count, or else a query's, which counts the rows sent.
	tag, verb string
	count     int64

	values  []types.Value
	first   [2]types.Value // Spares the smallest results an allocation.
	rows    scroll.Stream
	release func()
	record  *record
	cached  bool // Its plan came from the cache.
	closed  bool
}

func done(tag string) *Result { return &Result{tag: tag} }

func counted(verb string, n int64) string { return verb + " " + strconv.FormatInt(n, 10) }

func verbOf(m *plan.Modify) string {
	if m.Action == plan.Insert {
		return "INSERT 0"
	}
	return m.Action.String()
}

// Values returns the rows that are held as values, end to end.
func (r *Result) Values() []types.Value { return r.values }

// Next returns the next batch, which has rows, or io.EOF.
func (r *Result) Next(ctx context.Context) (arrow.RecordBatch, error) {
	switch {
	case r.rows == nil:
		return nil, io.EOF
	case r.closed:
		return nil, sqlerr.New(sqlerr.InvalidCursorName, "the result ended with its transaction")
	}
	b, err := r.rows.Next(ctx)
	if !errors.Is(err, io.EOF) {
		r.record.progress(err)
	}
	return b, err
}

// AppendTag appends the text of CommandComplete.
func (r *Result) AppendTag(dst []byte, rowsSent int64) []byte {
	switch {
	case r.tag != "":
		return append(dst, r.tag...)
	case r.verb != "":
		return strconv.AppendInt(append(append(dst, r.verb...), ' '), r.count, 10)
	}
	return strconv.AppendInt(append(dst, "SELECT "...), rowsSent, 10)
}

// keyedRead reports whether the result is all that is left of a cached query.
func (r *Result) keyedRead() bool {
	return r != nil && r.cached && r.verb == "" && r.rows == nil && r.Following == nil
}

func (r *Result) streams() bool { return r != nil && (r.rows != nil || r.Following.streams()) }

// Close stops the statement and frees its rows. It may be called again, or on nil.
func (r *Result) Close() {
	if r == nil || r.closed {
		return
	}
	r.closed = true
	if r.rows != nil {
		r.rows.Close()
	}
	r.Following.Close()
	if r.release != nil {
		r.release()
	}
	if r.record != nil && r.record.result == r {
		r.record.end()
	}
	r.record = nil
}

func typesOf(columns []Column) []types.Type {
	ts := make([]types.Type, len(columns))
	for i, c := range columns {
		ts[i] = c.Type
	}
	return ts
}

// table returns a result whose rows are already known.
func (s *Session) table(tag string, columns []Column, rows [][]types.Value) *Result {
	return &Result{Columns: columns, tag: tag, values: slices.Concat(rows...)}
}

func textColumn(name string) Column { return Column{Name: name, Type: types.Of(types.Text)} }
