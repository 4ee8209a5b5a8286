package session

import (
	"context"
	"io"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Column is a column of a result.
type Column struct {
	Name string
	Type types.Type
}

// Result is a statement's outcome. Its rows may still be being produced, and may end in an error.
type Result struct {
	Columns []Column // Nil if the statement returns no rows.

	tag     string // Empty for a query, whose tag counts the rows sent.
	rows    *dispatch.Rows
	release func()
	closed  bool
}

func done(tag string) *Result { return &Result{tag: tag} }

func counted(verb string, n int64) string { return verb + " " + strconv.FormatInt(n, 10) }

// Next returns the next batch, which has rows, or io.EOF.
func (r *Result) Next(ctx context.Context) (arrow.RecordBatch, error) {
	switch {
	case r.rows == nil:
		return nil, io.EOF
	case r.closed:
		return nil, sqlerr.New(sqlerr.InvalidCursorName, "the result ended with its transaction")
	}
	return r.rows.Next(ctx)
}

// Tag returns the text of CommandComplete.
func (r *Result) Tag(rowsSent int64) string {
	if r.tag == "" {
		return counted("SELECT", rowsSent)
	}
	return r.tag
}

// Close stops the statement and frees its rows. It may be called again.
func (r *Result) Close() {
	if r.closed {
		return
	}
	r.closed = true
	if r.rows != nil {
		r.rows.Close()
	}
	if r.release != nil {
		r.release()
	}
}

// lastColumns describes the last n columns of q.
func lastColumns(q *plan.Query, n int) []Column {
	columns := make([]Column, n)
	for i := range columns {
		at := len(q.Columns) - n + i
		columns[i] = Column{q.Names[at], q.Columns[at].Of}
	}
	return columns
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
	ts := typesOf(columns)
	builder, out := batch.NewBuilder(ts), s.engine.spools.New(ts)
	for _, row := range rows {
		builder.AppendRow(row)
	}
	out.Finish(out.Append(builder.Finish()))
	return &Result{Columns: columns, tag: tag, rows: dispatch.RowsOf(out)}
}

func textColumn(name string) Column { return Column{name, types.Of(types.Text)} }
