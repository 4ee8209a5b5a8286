package worker

import (
	"hash/maphash"
	"slices"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/function"
)

// The bounds on what a worker remembers of earlier queries.
const (
	maxPlans       = 256
	maxPlannedText = 64 << 10
	maxSeen        = 4096
)

// plans keeps the queries that recur as prepared statements. That spares the engine its slow parser, which is
// a tenth or more of a short query over cached segments.
//
// The engine may keep a statement's plan too, with the statistics of its files and the values of calls on constants
// folded into it. So only a query of attached files, which never change, is kept, and only until one of them is closed.
type plans struct {
	kept *simplelru.LRU[planKey, duckdb.PreparedStatement]
	seen *simplelru.LRU[uint64, struct{}] // Preparing costs more than running at once, so it waits for a query's second time.
	seed maphash.Seed
}

// planKey is all that decides a plan.
type planKey struct {
	sql, zone, threads string
	ordered            bool
}

func newPlans() *plans {
	p := &plans{seed: maphash.MakeSeed()}
	// Only a size below one is an error.
	p.kept, _ = simplelru.NewLRU(maxPlans, func(_ planKey, plan duckdb.PreparedStatement) { duckdb.DestroyPrepare(&plan) })
	p.seen, _ = simplelru.NewLRU[uint64, struct{}](maxSeen, nil)
	return p
}

func (p *plans) forget() { p.kept.Purge() }

func mayKeepPlan(spec *workproto.Task) bool {
	return spec.OnlyAttached && len(spec.Inputs)+len(spec.Sets)+len(spec.Setup) == 0 && len(spec.SQL) <= maxPlannedText &&
		!slices.ContainsFunc(spec.Callbacks, function.Callback.IsMutable) && isQuery.MatchString(spec.SQL)
}

// executeTask is [engine.execute] by a kept plan, if the task has or deserves one.
func (e *engine) executeTask(spec *workproto.Task, result *duckdb.Result) error {
	plan, ok := e.planOf(spec)
	if !ok {
		return e.execute(spec.SQL, result)
	}
	return startStreaming(plan, result)
}

func (e *engine) planOf(spec *workproto.Task) (plan duckdb.PreparedStatement, ok bool) {
	// The engine may plan a kept statement again, so the limits must hold for that too.
	if !mayKeepPlan(spec) || e.limitPlanning(usualDepth, usualOptimizers) != nil {
		return plan, false
	}
	key := planKey{sql: spec.SQL, zone: spec.Zone, threads: e.settings["threads"], ordered: spec.Ordered}
	if plan, ok = e.plans.kept.Get(key); ok {
		return plan, true
	}
	if hash := maphash.Comparable(e.plans.seed, key); !e.plans.seen.Remove(hash) {
		e.plans.seen.Add(hash, struct{}{})
		return plan, false
	}
	if duckdb.Prepare(e.conn, spec.SQL, &plan) != duckdb.StateSuccess { // The usual way reports why, or copes.
		duckdb.DestroyPrepare(&plan)
		return plan, false
	}
	e.plans.kept.Add(key, plan)
	return plan, true
}
