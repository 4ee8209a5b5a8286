package rowexec

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// step starts an operator, or takes the row that is in the frame.
type step func() error

func nothing() error { return nil }

// stop is the error by which a consumer that has enough ends its input. Each has its own.
type stop struct{ _ byte } // Empty structs may share an address.

func (*stop) Error() string { return "no more rows are needed" }

func (s *stop) is(err error) bool { return err == error(s) } //nolint:errorlint // A stop is never wrapped.

func (s *stop) absorb(err error) error {
	if s.is(err) {
		return nil
	}
	return err
}

// node returns a step that calls next for each of n's rows.
func (f *Frame) node(n plan.Node, next step) step {
	if f.shallow {
		return nothing
	}
	if f.actuals == nil {
		return f.operator(n, next)
	}
	if f.actuals[n] == nil {
		f.actuals[n] = &Actual{}
	}
	actual := f.actuals[n]
	run := f.operator(n, func() error {
		actual.Rows++
		return next()
	})
	return func() error {
		actual.Loops++
		return run()
	}
}

func (f *Frame) operator(n plan.Node, next step) step {
	if _, isPart := n.(*plan.PartScan); isPart || f.supplies[n] != nil {
		return f.supplied(n, next)
	}
	switch n := n.(type) {
	case *plan.Scan:
		return f.scan(n, next)
	case *plan.Values:
		return f.values(n, next)
	case *plan.Project:
		return f.node(n.Input, f.project(n, next))
	case *plan.Filter:
		return f.node(n.Input, f.filter(n.Condition, next))
	case *plan.Join:
		return f.join(n, next)
	case *plan.Sort:
		return f.sort(n, next)
	case *plan.Aggregate:
		return f.aggregate(n, next)
	case *plan.SetOp:
		if n.Recurs != 0 {
			return f.recursion(n, next)
		}
		return f.unionAll(n, next)
	case *plan.With:
		return f.define(n, next)
	case *plan.CommonScan:
		return f.commonScan(n, next)
	case *plan.Window:
		return f.window(n, next)
	case *plan.Unnest:
		return f.node(n.Input, f.unnest(n, next))
	case *plan.Lock:
		return f.node(n.Input, f.lock(n, next))
	}
	panic(refuse("the operator %T here", n))
}

// supply is the source of a node whose rows come from outside.
type supply struct {
	each func(visit func(row []types.Value) error) error
}

func (f *Frame) supplyOf(n plan.Node) *supply {
	if f.supplies == nil {
		f.supplies = map[plan.Node]*supply{}
	}
	if f.supplies[n] == nil {
		f.supplies[n] = &supply{}
	}
	return f.supplies[n]
}

func (f *Frame) supplied(n plan.Node, next step) step {
	source, columns := f.supplyOf(n), f.slotsOf(n.Output())
	visit := func(row []types.Value) error {
		if err := f.examine(); err != nil {
			return err
		}
		columns.set(row)
		return next()
	}
	return func() error {
		if source.each == nil {
			return sqlerr.New(sqlerr.InternalError, "the rows of a %T were not supplied", n)
		}
		return source.each(visit)
	}
}

func (f *Frame) values(n *plan.Values, next step) step {
	rows := make([][]Eval, len(n.Rows))
	for i, row := range n.Rows {
		rows[i], _ = f.exprs(row)
	}
	columns := f.slotsOf(n.Columns)
	return func() error {
		for _, evals := range rows {
			if err := f.pulse(); err != nil {
				return err
			}
			if err := store(evals, columns, next); err != nil {
				return err
			}
		}
		return nil
	}
}

func (f *Frame) project(n *plan.Project, next step) step {
	var evals []Eval
	var columns slots
	for i, c := range n.Columns {
		if n.Exprs[i] != plan.Expr(c) {
			evals, columns = append(evals, f.eval(n.Exprs[i])), append(columns, f.Slot(c))
		}
	}
	if evals == nil {
		return next
	}
	return func() error { return store(evals, columns, next) }
}

func store(evals []Eval, columns slots, next step) (err error) {
	for i, eval := range evals {
		if *columns[i], err = eval(); err != nil {
			return err
		}
	}
	return next()
}

// filter passes every row if the condition is nil.
func (f *Frame) filter(condition plan.Expr, next step) step {
	if condition == nil {
		return next
	}
	test := f.eval(condition)
	return func() error {
		if holds, err := test(); err != nil || !holds.Bool() {
			return err
		}
		return next()
	}
}

func (f *Frame) unionAll(n *plan.SetOp, next step) step {
	if n.Op != "union" || !n.All {
		panic(refuse("%s here", n.Op))
	}
	branches := make([]step, len(n.Branches))
	for i, b := range n.Branches {
		branches[i] = f.node(b.Input, f.rename(b.Columns, n.Columns, next))
	}
	return func() error {
		for _, branch := range branches {
			if err := branch(); err != nil {
				return err
			}
		}
		return nil
	}
}

// rename copies the values of some columns to others.
func (f *Frame) rename(from, to []*plan.Column, next step) step {
	sources, columns := f.slotsOf(from), f.slotsOf(to)
	return func() error {
		for i, source := range sources {
			*columns[i] = *source
		}
		return next()
	}
}
