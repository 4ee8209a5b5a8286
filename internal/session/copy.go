package session

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/workload/demand"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// copiedQuery returns the query whose rows COPY TO sends.
func (r *run) copiedQuery(st *ast.Copy) *ast.Query {
	if st.Query != nil {
		return st.Query
	}
	ref := *st.Table
	sel := &ast.Select{From: []ast.TableExpr{&ref}}
	columns := st.Columns
	// COPY FROM takes no generated column, so none is sent. If the table is not found, the query says why.
	t, _ := names{r}.Relation(st.Table.Parts)
	isGenerated := func(c schema.Column) bool { return c.Generated != nil || t.Records(c.Name) }
	if t != nil && t.IsTemporal() { // Closed rows go only with their transaction time, or a load would open them.
		if ref.Temporal = ast.AllTimes(); !slices.ContainsFunc(columns, func(c ast.Ident) bool { return t.Records(c.Name) }) {
			ref.Temporal[ast.TransactionTime].Form = ast.Current
		}
	}
	if columns == nil && t != nil && slices.ContainsFunc(t.Columns, isGenerated) {
		for _, c := range slices.DeleteFunc(slices.Clone(t.Columns), isGenerated) {
			columns = append(columns, ast.Ident{Pos: st.Table.Pos, Name: c.Name})
		}
	}
	for _, c := range columns {
		sel.Items = append(sel.Items, ast.SelectItem{Expr: &ast.ColumnRef{Name: ast.Name{Pos: c.Pos, Parts: []string{c.Name}}}})
	}
	if sel.Items == nil {
		sel.Items = []ast.SelectItem{{Expr: &ast.Star{}}}
	}
	return &ast.Query{Body: sel}
}

func (r *run) copyOut(st *ast.Copy) (*Result, error) {
	r.requestIs(demand.Export)
	q, rows, err := r.query(r.copiedQuery(st))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns := binder.ColumnsOf(q)
	options, err := copyio.ParseOptions(st.Options, false, columns)
	if err != nil {
		return nil, err
	}
	r.once = true
	out, err := r.client.CopyOut(options.Binary(), len(columns))
	if err != nil {
		return nil, err
	}
	r.logging.running.progress(nil)
	encoder, ts := copyio.NewEncoder(options, columns, r.env), q.Types()
	writeAny := func(data []byte) error {
		if len(data) == 0 {
			return encoder.Err()
		}
		return out.WriteRow(data)
	}
	line := encoder.AppendHeader(nil)
	// Drivers read a binary header as part of the message that follows it.
	if !options.Binary() {
		if err := writeAny(line); err != nil {
			return nil, err
		}
		line = line[:0]
	}
	var n int64
	var pace governor.Pace
	defer pace.Rest()
	err = rows.Each(r.ctx, func(b arrow.RecordBatch) error {
		for row := range batch.Rows(ts, b) {
			if n++; n%256 == 0 {
				if err := pace.Step(r.ctx); err != nil {
					return err
				}
			}
			line = encoder.AppendRow(line, row)
			if err := writeAny(line); err != nil {
				return err
			}
			line = line[:0]
		}
		return nil
	})
	if err == nil {
		err = writeAny(encoder.AppendTrailer(line))
	}
	if err != nil {
		return nil, err
	}
	return done(counted("COPY", n)), out.Close()
}
