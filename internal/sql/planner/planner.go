// Package planner fits a bound plan to the executor that will run it.
//
// [Optimize] improves a plan for a worker by a list of named rules. Every rule is optional, and join
// order and the other choices inside one step are left to the column engine. [ForRows] makes those choices itself,
// for the row executor, by estimated cost. [Cut] divides a plan that neither executor can run whole.
//
// Statistics only ever steer a choice between plans that give the same rows. A condition that can fail goes no
// further down than PostgreSQL would take it, and is tested after those that cannot.
package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// rule is a change to a plan, in place, that leaves its rows as they were. It reports whether there is anything to tell of it.
type rule[T any] struct {
	name  string
	apply func(T) bool
}

// reshapings run first, and only on a plan for one worker. The Global Planner has its own ways to spare rows a journey.
var reshapings = []rule[*reshaper]{
	{"answer_from_metadata", (*reshaper).answerFromMetadata},
	{"window_subqueries", (*reshaper).windowSubqueries},
	{"merge_aggregates", (*reshaper).mergeAggregates},
	{"aggregate_early", (*reshaper).aggregateEarly},
	{"reduce_joins", (*reshaper).reduceJoins},
	{"reduce_subqueries", (*reshaper).reduceSubqueries},
	{"group_self_joins", (*reshaper).groupSelfJoins},
}

// phases suit a plan wherever it runs. The first two change nearly every plan, and show in its scans.
var phases = []rule[*plan.Query]{
	{"prune_columns", func(q *plan.Query) bool { Prune(q); return false }},
	{"push_conditions", func(q *plan.Query) bool { pushConditions(q); return false }},
	{"thin_screens", thinScreens},
	{"join_long_lists", joinLongLists},
	{"simplify_rankings", simplifyRankings},
}

// RuleNames returns the names of all rules, in the order that they run.
func RuleNames() (names []string) {
	for _, r := range reshapings {
		names = append(names, r.name)
	}
	for _, r := range phases {
		names = append(names, r.name)
	}
	return names
}

// Options are what [Optimize] is told beside the plan.
type Options struct {
	Disabled []string // Some of [RuleNames].
	Tally    Tallier
}

// Optimized is a plan, and the rules that changed it.
type Optimized struct {
	Query *plan.Query
	Rules []string
}

// Optimize improves q, whose scans may have statistics, in place. If one worker that
// runs it whole had better have another plan, that is alone, which is otherwise nil.
func Optimize(q *plan.Query, o Options) (anywhere Optimized, alone *Optimized) {
	if r := newReshaper(q, o.Tally); r != nil {
		if fired := run(reshapings, r, o.Disabled); fired != nil {
			alone = &Optimized{r.query, append(fired, run(phases, r.query, o.Disabled)...)}
		}
	}
	return Optimized{q, run(phases, q, o.Disabled)}, alone
}

func run[T any](rules []rule[T], on T, disabled []string) (fired []string) {
	for _, r := range rules {
		if !slices.Contains(disabled, r.name) && r.apply(on) {
			fired = append(fired, r.name)
		}
	}
	return fired
}
