package session

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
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
	args    []Argument
	notices []*sqlerr.Error // Held back, since the attempt may be repeated.
	once    bool            // It has begun an exchange with the client, so it cannot be repeated.

	opened     *external.Statement // Nil until it mentions something outside.
	nested     bool                // It is a statement of a function or a procedure.
	returnsSet bool                // It has described a call that gives one result set.

	ownEnv     types.Env
	dictionary types.Dictionary
}

func (s *Session) newRun(ctx context.Context, args []Argument) *run {
	t := s.transaction()
	t.SetLockTimeout(s.lockTimeout())
	r := s.spareRun
	if s.spareRun = nil; r == nil {
		r = &run{}
	}
	r.Session, r.ctx, r.tx, r.args = s, ctx, t.Txn, args
	r.ownEnv = types.Env{Zone: s.settings.Zone(), Now: t.started, StatementStart: s.statementStart, Sequences: s.sequences, Catalog: r}
	r.env = &r.ownEnv
	return r
}

func (r *run) binder() *binder.Binder {
	b := &binder.Binder{Catalog: names{r}, Outside: outside{definer{r}}, Env: r.env, Dialect: r.dialect, Notice: r.noticeOnce}
	b.SetArgs(r.args)
	return b
}

// noticeOnce is for the binder, which may meet one text several times.
func (r *run) noticeOnce(e *sqlerr.Error) {
	if !slices.ContainsFunc(r.notices, func(earlier *sqlerr.Error) bool { return earlier.Message == e.Message }) {
		r.notices = append(r.notices, e)
	}
}

func (r *run) statement(tree ast.Statement) (*Result, error) {
	switch st := tree.(type) {
	case *ast.Query, *ast.Locking:
		q, rows, err := r.query(st)
		if err != nil {
			return nil, err
		}
		return &Result{Columns: plancache.ResultColumns(q, nil), rows: rows}, nil
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge:
		_, m, err := r.binder().Statement(st)
		if err != nil {
			return nil, err
		}
		return r.modify(m)
	case *ast.Abort:
		return r.abort(st)
	case *ast.Copy:
		if st.In {
			return r.copyIn(st)
		}
		return r.copyOut(st)
	case *ast.CheckpointLoad:
		return r.checkpointLoad(st)
	case *ast.Backup:
		return r.backup(st)
	case *ast.Explain:
		return r.explainRequest(st)
	case *ast.ExecuteDirect:
		return r.executeDirect(st)
	case *ast.Prepare:
		return r.prepareStatement(st)
	case *ast.SetConstraints:
		return r.setConstraints(st)
	case *ast.QueryLogging:
		return r.setLoggingRule(st)
	case *ast.Discard:
		return r.discard(st)
	case *ast.CreateMacro:
		if err := r.checkMacro(st); err != nil {
			return nil, err
		}
		return r.define(st)
	case ast.Definition:
		return r.define(st)
	}
	return nil, sqlerr.Unsupported("this statement")
}

func (r *run) query(st ast.Statement) (*plan.Query, *dispatch.Rows, error) {
	b := r.binder()
	b.Configure, b.Runner = r.Configure, runner{r}
	q, _, err := b.Statement(st)
	if err != nil {
		return nil, nil, err
	}
	rows, err := r.start(q, r)
	return q, rows, err
}

func (r *run) start(q *plan.Query, reader dispatch.Reader) (*dispatch.Rows, error) {
	w, err := r.prepareWork(q, reader)
	if err != nil {
		return nil, err
	}
	return w.start(nil)
}

func (r *run) row() *rowexec.Run { return &rowexec.Run{Ctx: r.ctx, Txn: r.tx, Env: r.env} }

// write applies a change that returns no rows, and counts them.
func (r *run) write(m *plan.Modify) (int64, error) { return r.apply(m, discardRows) }

func discardRows(arrow.RecordBatch) error { return nil }

func (r *run) apply(m *plan.Modify, returned func(arrow.RecordBatch) error) (int64, error) {
	w, err := r.prepareWork(m.Source, nil)
	if err != nil {
		return 0, err
	}
	defer w.close()
	n, err := w.apply(m, w.start, returned)
	if n == 0 && err == nil && m.Else != nil {
		return r.apply(m.Else, returned)
	}
	return n, err
}

// crew returns the nodes that may make a table's objects. The caller closes it.
func (r *run) crew(table *schema.Relation) *dispatch.Crew {
	return r.engine.dispatcher.NewCrew(table.ID, r.placement, r.stepObserver())
}

func (r *run) modify(m *plan.Modify) (_ *Result, err error) {
	result := &Result{Columns: plancache.ResultColumns(m.Source, m), verb: verbOf(m)}
	if m.Returning == 0 {
		result.count, err = r.write(m)
		return result, err
	}
	returned := r.engine.spools.New(typesOf(result.Columns))
	if result.count, err = r.apply(m, returned.Append); err != nil {
		returned.Close()
		return nil, err
	}
	returned.Finish(nil)
	result.rows = dispatch.RowsOf(returned)
	return result, nil
}

func (s *Session) needWritable() error {
	if s.settings.ReadOnly() {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "a read-only transaction cannot change the database")
	}
	return nil
}
