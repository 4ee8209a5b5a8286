package session

import (
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var explainColumns = []Column{textColumn("QUERY PLAN")}

func (r *run) explain(st *ast.Explain) (*Result, error) {
	began := time.Now()
	q, m, err := r.explained(st.Statement, st.Analyze)
	if err != nil {
		return nil, err
	}
	w, err := r.prepareWork(q)
	if err != nil {
		return nil, err
	}
	planned := time.Now()
	lines, err := w.explain(m, st.Verbose)
	if err != nil || !st.Analyze {
		w.close()
		return r.lines(lines), err
	}
	rows, err := w.start()
	if err != nil {
		return nil, err
	}
	n, err := r.exhaust(rows, m)
	if err != nil {
		return nil, err
	}
	lines = append(lines, fmt.Sprintf("Rows: %d", n))
	if !slices.Contains(st.Omit, "summary") {
		lines = append(lines,
			fmt.Sprintf("Planning Time: %.3f ms", planned.Sub(began).Seconds()*1000),
			fmt.Sprintf("Execution Time: %.3f ms", time.Since(planned).Seconds()*1000))
	}
	return r.lines(lines), nil
}

// explained binds a statement to its query and, if it is one, its change.
func (r *run) explained(statement ast.Statement, analyze bool) (*plan.Query, *plan.Modify, error) {
	switch st := statement.(type) {
	case *ast.Query:
		q, err := r.binder().Query(st)
		return q, nil, err
	case *ast.Execute:
		inner, err := r.supplyArguments(st)
		if err != nil {
			return nil, nil, err
		}
		return r.explained(inner, analyze)
	case *ast.CreateTable:
		if analyze || st.Query == nil {
			return nil, nil, sqlerr.Unsupported("EXPLAIN ANALYZE of CREATE TABLE").WithHint("Explain its query.")
		}
		return r.explained(st.Query, analyze)
	}
	m, err := r.binder().Modify(statement)
	if err != nil {
		return nil, nil, err
	}
	return m.Source, m, nil
}

// exhaust counts rows, and applies them if m is set.
func (r *run) exhaust(rows *dispatch.Rows, m *plan.Modify) (n int64, err error) {
	if m != nil {
		return r.engine.dml.Modify(r.row(), m, rows, discardRows)
	}
	err = rows.Each(r.ctx, func(b arrow.RecordBatch) error {
		n += b.NumRows()
		return nil
	})
	return n, err
}

func (r *run) lines(lines []string) *Result {
	rows := make([][]types.Value, len(lines))
	for i, line := range lines {
		rows[i] = []types.Value{types.NewString(line)}
	}
	return r.table("EXPLAIN", explainColumns, rows)
}
