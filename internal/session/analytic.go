package session

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxOutRows bounds an OUT TABLE, whose rows pass through a statement's text.
const maxOutRows = 100_000

func (o outside) Query(q *plan.Query, visit func([]types.Value) error) error {
	return runner{o.run}.Query(q, visit)
}

// storeOut makes the table that a table operator's OUT TABLE names, from the finished rows of its part.
func (r *run) storeOut(p *plan.Part, rows *spool.Spool) error {
	if err := r.routine.needWriter(); err != nil {
		return err
	} else if rows.Rows() > maxOutRows {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "OUT TABLE can store at most %d rows", maxOutRows).
			WithHint("Use CREATE TABLE AS.").At(p.Out.Position())
	}
	ts := p.Types()
	var items, tuples []string
	for i, t := range ts {
		items = append(items, operator.Cast(fmt.Sprintf("column%d", i+1), t)+" AS "+operator.Name(p.Query.Names[i]))
	}
	addRow := func(row []types.Value) {
		texts := make([]string, len(row))
		for i, value := range row {
			if texts[i] = "NULL"; !value.IsNull() {
				texts[i] = operator.Literal(string(types.AppendText(nil, ts[i], value, r.env)))
			}
		}
		tuples = append(tuples, "("+strings.Join(texts, ", ")+")")
	}
	if err := rows.Each(r.ctx, func(b arrow.RecordBatch) error {
		for row := range batch.Rows(ts, b) {
			addRow(row)
		}
		return nil
	}); err != nil {
		return err
	}
	if rows.Rows() == 0 {
		addRow(make([]types.Value, len(ts)))
	}
	text := "SELECT " + strings.Join(items, ", ") + " FROM (VALUES " + strings.Join(tuples, ", ") + ") AS given"
	q, err := parser.ParseQuery(text)
	if err != nil {
		return err
	}
	q.Enclosure = &ast.Enclosure{Text: text}
	st := &ast.CreateTable{Pos: p.Out.Pos, Name: p.Out.Table, Query: q, NoData: rows.Rows() == 0, Temporary: p.Out.Volatile}
	if p.Out.Volatile {
		st.Volatile, st.OnCommit = r.dialect.Teradata(), "preserve rows"
	}
	_, err = r.define(st)
	return err
}
