package plancache

import (
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/demand"
)

const (
	maxPlans = 32 // For one statement.
	// maxAge bounds how long a plan goes on without a look at its tables' statistics.
	maxAge = 30 * time.Second
)

// Call is one run of a statement, whose transaction has started it.
type Call struct {
	rowexec.Run // Its Args are the cache's to set.
	Catalog     binder.Catalog
	Arguments   []plan.Const
	Description *Description // That of the prepared statement, if it is one.
}

// Release drops what the call refers to, and keeps its memory for the next.
func (c *Call) Release() {
	clear(c.Args)
	*c = Call{Run: rowexec.Run{Args: c.Args[:0]}}
}

// Description is what a client was told of a prepared statement.
type Description struct {
	Params   []types.Type
	Columns  []Column // Nil if it returns no rows.
	Deferred bool     // Its columns are not known until it has run.
}

// Column is a column of a result.
type Column struct {
	Name   string
	Type   types.Type
	Origin plan.Origin
}

// Plan is a statement that is ready for the row executor. Many sessions may run it at once.
type Plan struct {
	Columns []Column     // Nil if it returns no rows.
	Change  *plan.Modify // Nil for a query.
	Demand  demand.Demand
	Objects []*schema.Relation // What its names led to, or nil for each that led nowhere.

	shape       *shape
	entry       *entry
	made        time.Time
	description *Description
	pins        []pin
	slots       []binder.Slot
	literals    int // The inputs from this number on are arguments.
	names       *names
	joinIndexed bool // Its tables have multi-table or aggregate join indexes.
	steps       []step
	idle        sync.Pool // Of *machine.
}

// pin is an input whose value is part of the plan.
type pin struct {
	input    int
	text     string
	argument plan.Const
}

// Find returns a plan for a plannable statement, making one if it is time to; or nil.
// It leaves the plan's parameters in the call, for [Cache.Run].
func (r *Request) Find(i int, call *Call) *Plan {
	e := &r.shape.statements[i]
	literals := r.literals[e.first:e.past]
	for _, p := range e.known() {
		if !p.fits(literals, call) {
			continue
		}
		if p.misleads(call) {
			return nil
		}
		if call.Env.StatementStart.Sub(p.made) < maxAge && p.names.hold(call) {
			return p
		}
		r.cache.forget(p)
	}
	if e.wait.Add(-1) >= 0 {
		return nil
	}
	p := r.compile(i, call)
	if p == nil {
		e.backOff()
	}
	if p == nil || p.misleads(call) {
		return nil
	}
	r.cache.replacePlans(r.shape, e, func(old []*Plan) []*Plan {
		if len(old) == maxPlans { // Its inputs vary more than plans can follow.
			e.backOff()
			old = old[:maxPlans-1]
		}
		return append([]*Plan{p}, old...)
	})
	if !p.fits(literals, call) {
		return nil
	}
	return p
}

// Describe returns what an earlier client was told of a plannable statement, if that still holds; or nil.
func (r *Request) Describe(i int, call *Call) *Description {
	e := &r.shape.statements[i]
	for _, p := range e.known() {
		if p.fitsLiterals(r.literals[e.first:e.past], call) && p.names.hold(call) {
			return p.description
		}
	}
	return nil
}

func (c *Cache) forget(p *Plan) {
	c.replacePlans(p.shape, p.entry, func(old []*Plan) []*Plan {
		return slices.DeleteFunc(slices.Clone(old), func(other *Plan) bool { return other == p })
	})
}

// misleads reports whether the plan might read a join index that lacks the transaction's own changes.
func (p *Plan) misleads(call *Call) bool {
	return p.joinIndexed && dispatch.JoinIndexesBehind(call.Txn)
}

// fits reports whether the plan serves these inputs, and if so leaves its parameters in the call.
func (p *Plan) fits(literals []parser.Lifted, call *Call) bool {
	for i := range p.pins {
		if pin := &p.pins[i]; pin.input >= p.literals && !plan.Equal(&pin.argument, &call.Arguments[pin.input-p.literals]) {
			return false
		}
	}
	if !p.fitsLiterals(literals, call) {
		return false
	}
	for i := range p.slots {
		if slot := &p.slots[i]; slot.Input >= p.literals {
			argument := &call.Arguments[slot.Input-p.literals]
			if call.Args[i] = argument.Value; !slot.Takes(argument.Of) {
				return false
			}
		}
	}
	return true
}

func (p *Plan) fitsLiterals(literals []parser.Lifted, call *Call) (ok bool) {
	for i := range p.pins {
		if pin := &p.pins[i]; pin.input < p.literals && pin.text != literals[pin.input].Text {
			return false
		}
	}
	call.Args = slices.Grow(call.Args[:0], len(p.slots))[:len(p.slots)]
	for i := range p.slots {
		if slot := &p.slots[i]; slot.Input < p.literals {
			literal := &literals[slot.Input]
			if call.Args[i], ok = slot.FromLiteral(literal.Text, literal.Number, call.Env); !ok {
				return false
			}
		}
	}
	return true
}

// sumUp notes what the rules of workloads ask of a plan, so that no run has to find it out.
func (p *Plan) sumUp() {
	for _, s := range p.steps {
		p.Demand.AddUse(s.change, p.Demand.AddQuery(s.query, true))
	}
	for _, l := range p.names.lookups {
		p.Objects = append(p.Objects, l.found)
	}
	for _, l := range p.names.functions {
		p.Objects = append(p.Objects, l.found...)
	}
}
