package joinindex

import (
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var (
	boolType   = types.Of(types.Bool)
	bigintType = types.Of(types.Int8)
)

// firstColumnID is past the ids that the binder gives out.
const firstColumnID = 1 << 28

// builder makes the new columns of one query.
type builder struct{ made int }

func (b *builder) column(name string, t types.Type) *plan.Column {
	b.made++
	return &plan.Column{ID: firstColumnID + b.made, Name: name, Of: t}
}

// compute adds a column for e to a projection.
func (b *builder) compute(p *plan.Project, name string, e plan.Expr) *plan.Column {
	return define(p, b.column(name, e.Type()), e)
}

func define(p *plan.Project, c *plan.Column, e plan.Expr) *plan.Column {
	p.Columns, p.Exprs = append(p.Columns, c), append(p.Exprs, e)
	return c
}

// measure applies an aggregate that is known to take the arguments.
func (b *builder) measure(name string, args ...plan.Expr) *plan.Measure {
	call := apply(name, args...)
	return &plan.Measure{Column: b.column(name, call.Result), Call: call.Call, Args: call.Args}
}

// apply calls a function that is known to take the arguments.
func apply(name string, args ...plan.Expr) *plan.Call {
	described := make([]function.Arg, len(args))
	for i, arg := range args {
		described[i].Type = arg.Type()
	}
	call := &plan.Call{Call: must(function.Resolve(name, described))}
	for i, arg := range args {
		call.Args = append(call.Args, cast(arg, call.Call.Args[i]))
	}
	return call
}

func cast(e plan.Expr, to types.Type) plan.Expr {
	if e.Type() == to {
		return e
	}
	return &plan.Call{Call: must(function.Cast(e.Type(), to, function.Explicit)), Args: []plan.Expr{e}}
}

// must is for calls whose types the binder has already accepted, so that an error is a bug.
func must(call *function.Call, err error) *function.Call {
	if err != nil {
		panic(err)
	}
	return call
}

func logic(op plan.Op, args ...plan.Expr) plan.Expr {
	if len(args) == 1 && (op == plan.And || op == plan.Or) {
		return args[0]
	}
	return &plan.Form{Op: op, Args: args, Of: boolType}
}

// joined returns the inner join of inputs. Each condition goes on the first join that has
// its columns, and the inputs are ordered so that each, if it can, is tied to one before it.
func joined(inputs []plan.Node, conditions []plan.Expr) plan.Node {
	node, rest := inputs[0], inputs[1:]
	for len(rest) > 0 {
		var right plan.Node
		right, rest = takeTied(node, rest, conditions)
		var later []*plan.Column
		for _, input := range rest {
			later = append(later, input.Output()...)
		}
		var on, left []plan.Expr
		for _, e := range conditions {
			if ties(e, node, right) && !reads(e, later) {
				on = append(on, e)
			} else {
				left = append(left, e)
			}
		}
		join := &plan.Join{Left: node, Right: right}
		if on != nil {
			join.On = logic(plan.And, on...)
		}
		node, conditions = join, left
	}
	if len(conditions) == 0 {
		return node
	}
	return &plan.Filter{Input: node, Condition: logic(plan.And, conditions...)}
}

// takeTied removes from inputs the first that an equality ties to node, or else the first.
func takeTied(node plan.Node, inputs []plan.Node, conditions []plan.Expr) (taken plan.Node, rest []plan.Node) {
	at := max(0, firstTied(node, inputs, conditions))
	return inputs[at], append(inputs[:at:at], inputs[at+1:]...)
}

func firstTied(node plan.Node, inputs []plan.Node, conditions []plan.Expr) int {
	for i, input := range inputs {
		for _, e := range conditions {
			if ties(e, node, input) {
				return i
			}
		}
	}
	return -1
}

// ties reports whether e equates something of one node with something of the other.
func ties(e plan.Expr, left, right plan.Node) bool {
	a, b, ok := equality(e)
	if !ok || plan.Contains(e, plan.IsSubquery) {
		return false
	}
	l, r := left.Output(), right.Output()
	sides := func(a, b plan.Expr) bool { return reads(a, l) && !reads(a, r) && reads(b, r) && !reads(b, l) }
	return sides(a, b) || sides(b, a)
}
