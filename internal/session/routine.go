package session

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// These are the methods by which functions, materialized views and generated columns are defined.

func (d definer) ChecksFunctionBodies() bool { return d.settings.CheckFunctionBodies() }

func (d definer) BindFunction(f *schema.Relation) ([]schema.ViewSource, error) {
	return d.storedBinder().Function(f)
}

func (d definer) CheckSources(text string, t *schema.Relation) ([]schema.ViewSource, error) {
	return d.storedBinder().CheckSources(text, t)
}

func (d definer) FixMoments(text string, over *schema.Relation, of types.Type) string {
	return d.storedBinder().FixMoments(text, over, of)
}

func (d definer) BindGenerated(e ast.Expr, t *schema.Relation) (map[string]schema.FieldID, types.Type, error) {
	return d.storedBinder().Generation(e, t)
}

func (d definer) BindMaterialized(text string) ([]schema.Column, []schema.ViewSource, error) {
	return d.storedBinder().MaterializedView(text)
}

// Refresh has a run of its own, in which the catalogs and the functions that read them answer to the view's owner too.
func (d definer) Refresh(view *schema.Relation) (int64, error) {
	d.standIn = view.Owner
	defer func() { d.standIn = 0 }()
	d.run = d.newRun(d.ctx, nil)
	m, err := d.storedBinder().Refresh(view)
	if err != nil {
		return 0, err
	}
	return d.write(m)
}

// runner is the [binder.Runner] of a run.
type runner struct{ *run }

func (r runner) Statement(role schema.ID, body func(binder.Runner, *types.Env)) {
	if role != binder.Acting {
		defer func(outer schema.ID) { r.standIn = outer }(r.standIn)
		r.standIn = role
	}
	r.startStatement()
	own := r.newRun(r.ctx, nil)
	own.nested = true
	body(runner{own}, own.env)
	r.notices = append(r.notices, own.notices...)
	r.startStatement()
}

func (r runner) Query(q *plan.Query, visit func([]types.Value) error) error {
	rows, err := r.start(q, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	ts := plan.TypesOf(q.Columns)
	return rows.Each(r.ctx, func(b arrow.RecordBatch) error {
		for row := range batch.Rows(ts, b) {
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r runner) Change(m *plan.Modify) error {
	_, err := r.write(m)
	return err
}

func (r runner) Define(st ast.Definition) error {
	if err := r.routine.needWriter(); err != nil {
		return err
	}
	_, err := r.define(st)
	return err
}
