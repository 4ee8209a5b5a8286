package session

import (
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

func (o outside) Query(q *plan.Query, visit func([]types.Value) error) error {
	return runner{o.run}.Query(q, visit)
}

// storeOut makes the table that a table operator's OUT TABLE names, from the finished rows of its part.
func (r *run) storeOut(p *plan.Part, rows *spool.Spool) error {
	if err := r.routine.needWriter(); err != nil {
		return err
	} else if rows.Rows() > operator.MaxOutRows {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "OUT TABLE can store at most %d rows", operator.MaxOutRows).
			WithHint("Use CREATE TABLE AS.").At(p.Out.Position())
	}
	out := operator.OutTable{Names: p.Query.Names, Types: p.Types(), Env: r.env}
	if err := rows.Each(r.ctx, func(b arrow.RecordBatch) error {
		for row := range batch.Rows(out.Types, b) {
			out.Add(row)
		}
		return nil
	}); err != nil {
		return err
	}
	text := out.Query()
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
