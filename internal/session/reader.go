package session

import (
	"context"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/exec/resultcache"
	"github.com/tarn-db/tarn/internal/sql/advice"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

const resultCacheStatus = member.Call[member.None, resultcache.Status]("result cache")

func (e *Engine) openResults(cfg Config) {
	e.results = resultcache.New(cfg.CoordinatorMemory() / 16)
	resultCacheStatus.Handle(e.Members(), func(context.Context, member.ID, member.None) (resultcache.Status, error) {
		return e.results.Status(), nil
	})
}

// ResultCaches returns the status of each member's, for the system views.
func (s *Session) ResultCaches(ctx context.Context) ([]member.Reply[resultcache.Status], member.Absent) {
	return resultCacheStatus.Survey(ctx, s.engine.Members(), member.None{})
}

// Binder returns one that binds as the statement under way does, for the system views.
func (s *Session) Binder(ctx context.Context) *binder.Binder { return s.newRun(ctx, nil).binder() }

// NeedsWorker implements [dispatch.Reader].
func (r *run) NeedsWorker(q *plan.Query) (*resultcache.Cache, schema.ID) {
	if running := r.logging.running; running != nil && running.Rule.KeepsText() && r.routine == nil && !r.nested {
		text := advice.AnyConstant
		if len(r.args) > 0 || r.macro != nil {
			text = r.text.sql // The log never has the value of a parameter.
		}
		running.work().AddReads(advice.ReadsOf(q, text))
	}
	if !r.settings.UsesResultCache() {
		return nil, 0
	}
	return r.engine.results, r.settings.RoleID()
}
