package session

import (
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// outside is the [binder.Outside] and the [external.Session] of a run.
type outside struct{ definer }

// foreign returns what the run has opened outside.
func (r *run) foreign() *external.Statement {
	if r.opened == nil {
		r.opened = &external.Statement{Registry: r.engine.external, Session: outside{definer{r}}, Ctx: r.ctx}
	}
	return r.opened
}

func (o outside) Open(m *binder.Mention) (*schema.Relation, error) {
	return o.mentioned(o.foreign().Open(m))
}

func (o outside) BeginEffects() error {
	o.once = true
	return o.needWritable()
}

func (o outside) Cluster() *dispatch.Crew { return o.crew(&schema.Relation{}) }

func (o outside) Start(q *plan.Query, keeper dispatch.Keeper) (*dispatch.Rows, error) {
	w, err := o.prepareWork(q, nil)
	if err != nil {
		return nil, err
	}
	return w.start(keeper)
}

func (d definer) DefineForeign(st *ast.CreateForeignTable, t *schema.Relation) error {
	return d.foreign().Define(st, t)
}
