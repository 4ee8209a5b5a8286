package session

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// run is one attempt at a statement that reads or writes the database.
type run struct {
	*Session
	ctx     context.Context
	tx      *txn.Txn
	env     *types.Env
	args    []*plan.Const
	notices []*sqlerr.Error // Held back, since the attempt may be repeated.
}

func (r *run) binder() *binder.Binder {
	return &binder.Binder{Catalog: names{r}, Env: r.env, Args: r.args}
}

func (r *run) statement(statement ast.Statement) (*Result, error) {
	switch st := statement.(type) {
	case *ast.Query:
		q, rows, err := r.query(st)
		if err != nil {
			return nil, err
		}
		return &Result{Columns: lastColumns(q, len(q.Columns)), rows: rows}, nil
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge:
		m, err := r.binder().Modify(st)
		if err != nil {
			return nil, err
		}
		return r.modify(m)
	case *ast.Copy:
		if st.In {
			return r.copyIn(st)
		}
		return r.copyOut(st)
	case *ast.Explain:
		return r.explain(st)
	case *ast.Prepare:
		return r.prepareStatement(st)
	case *ast.Execute:
		inner, err := r.supplyArguments(st)
		if err != nil {
			return nil, err
		}
		return r.statement(inner)
	case *ast.Discard:
		return r.discard(st)
	case ast.Definition:
		return r.define(st)
	}
	return nil, sqlerr.Unsupported("this statement")
}

func (r *run) query(st *ast.Query) (*plan.Query, *dispatch.Rows, error) {
	b := r.binder()
	b.Configure = r.configure
	q, err := b.Query(st)
	if err != nil {
		return nil, nil, err
	}
	rows, err := r.start(q)
	return q, rows, err
}

func (r *run) start(q *plan.Query) (*dispatch.Rows, error) {
	w, err := r.prepareWork(q)
	if err != nil {
		return nil, err
	}
	return w.start()
}

func (r *run) row() *rowexec.Run { return &rowexec.Run{Ctx: r.ctx, Txn: r.tx, Env: r.env} }

// write applies a change that returns no rows, and counts them.
func (r *run) write(m *plan.Modify) (int64, error) {
	rows, err := r.start(m.Source)
	if err != nil {
		return 0, err
	}
	return r.engine.dml.Modify(r.row(), m, rows, discardRows)
}

func discardRows(arrow.RecordBatch) error { return nil }

func (r *run) modify(m *plan.Modify) (*Result, error) {
	verb := m.Action.String()
	if m.Action == plan.Insert {
		verb += " 0"
	}
	if m.Returning == 0 {
		n, err := r.write(m)
		return done(counted(verb, n)), err
	}
	rows, err := r.start(m.Source)
	if err != nil {
		return nil, err
	}
	columns := lastColumns(m.Source, m.Returning)
	returned := r.engine.spools.New(typesOf(columns))
	n, err := r.engine.dml.Modify(r.row(), m, rows, returned.Append)
	if err != nil {
		returned.Close()
		return nil, err
	}
	returned.Finish(nil)
	return &Result{Columns: columns, tag: counted(verb, n), rows: dispatch.RowsOf(returned)}, nil
}

func (r *run) needWritable() error {
	if r.settings.ReadOnly() {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "a read-only transaction cannot change the database")
	}
	return nil
}
