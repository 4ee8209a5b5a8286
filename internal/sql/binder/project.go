package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// relation is a bound query. Each output is a column of node, or an untyped
// literal or parameter that is left for the query's reader to give a type.
type relation struct {
	node    plan.Node
	names   []string
	outputs []plan.Expr
}

// settle returns r's columns, with text as the type of those that have none.
func (b *Binder) settle(r relation) plan.Branch {
	computed := b.extend(r.node)
	columns := make([]*plan.Column, len(r.outputs))
	for i, e := range r.outputs {
		columns[i] = computed.column(b.typed(e, textType))
	}
	return plan.Branch{Input: computed.node(), Columns: columns}
}

// project returns a branch with a column for each expression.
func (b *Binder) project(input plan.Node, exprs []plan.Expr) plan.Branch {
	return b.settle(relation{node: input, outputs: exprs})
}

// extension adds computed columns to those of a node.
type extension struct {
	binder  *Binder
	project *plan.Project
	passed  int
	has     map[*plan.Column]bool
}

func (b *Binder) extend(input plan.Node) *extension {
	columns := input.Output()
	x := &extension{
		binder:  b,
		project: &plan.Project{Input: input, Columns: slices.Clone(columns), Exprs: asExprs(columns)},
		passed:  len(columns),
		has:     make(map[*plan.Column]bool, len(columns)),
	}
	for _, c := range columns {
		x.has[c] = true
	}
	return x
}

// column returns a column that holds e: e itself if the input has it.
func (x *extension) column(e plan.Expr) *plan.Column {
	if column, ok := e.(*plan.Column); ok && x.has[column] {
		return column
	}
	return x.add(nameOf(e), e)
}

func nameOf(e plan.Expr) string {
	switch e := e.(type) {
	case *plan.Column:
		return e.Name
	case *plan.Call:
		if len(e.Args) > 0 {
			return nameOf(e.Args[0])
		}
	}
	return "value"
}

func (x *extension) add(name string, e plan.Expr) *plan.Column {
	column := x.binder.newColumn(name, e.Type())
	x.project.Columns = append(x.project.Columns, column)
	x.project.Exprs = append(x.project.Exprs, plan.Simplify(e))
	return column
}

// precompute moves out of measures the expressions that must be evaluated once,
// since a measure's SQL may mention an argument or a window several times.
func (x *extension) precompute(measures []*plan.Measure) {
	for _, m := range measures {
		// Left alone, a direct argument from an enclosing query would be aggregated there.
		if m.Call.Func.Kind == function.OrderedSet && len(m.Args) > 1 {
			if _, constant := m.Args[0].(*plan.Const); !constant {
				m.Args[0] = x.column(m.Args[0])
			}
		}
		moved := map[plan.Expr]*plan.Column{}
		m.EachExpr(func(e *plan.Expr) {
			// The engine takes an ordered-set aggregate's value for a fraction if it can fold it.
			_, constant := (*e).(*plan.Const)
			foldable := m.Call.Func.Kind == function.OrderedSet && !constant && !readsColumn(plan.Simplify(*e))
			if !foldable && !plan.Contains(*e, plan.IsVolatile) && !plan.Contains(*e, plan.IsSubquery) {
				*e = plan.Simplify(*e)
				return
			}
			if moved[*e] == nil {
				moved[*e] = x.column(*e)
			}
			*e = moved[*e]
		})
		if m.Over != nil {
			x.precomputeFailing(m.Over.PartitionBy)
		}
	}
}

// precomputeFailing moves out the keys that can fail, which the engine takes for volatile and will not
// partition by. Equal ones share a column, so that their windows still share a sort.
func (x *extension) precomputeFailing(keys []plan.Expr) {
	for i, key := range keys {
		if !plan.Contains(key, plan.CanFail) {
			continue
		}
		if at := slices.IndexFunc(x.project.Exprs, func(e plan.Expr) bool { return plan.Equal(e, key) }); at >= 0 {
			keys[i] = x.project.Columns[at]
		} else {
			keys[i] = x.column(key)
		}
	}
}

// localize gives the input a column for each argument of an aggregate that reads only enclosing queries, as
// one over a function's parameters does. The engine would otherwise aggregate it in the enclosing query.
func (x *extension) localize(measures []*plan.Measure) {
	isColumn := func(e plan.Expr) bool {
		_, ok := e.(*plan.Column)
		return ok
	}
	for _, m := range measures {
		local := false
		m.EachExpr(func(e *plan.Expr) { local = local || plan.Reads(*e, x.project.Columns) })
		m.EachExpr(func(e *plan.Expr) {
			if !local && plan.Contains(*e, isColumn) {
				*e = x.column(*e)
			}
		})
	}
}

func (x *extension) node() plan.Node {
	if len(x.project.Columns) == x.passed {
		return x.project.Input
	}
	return x.project
}

func filter(input plan.Node, condition plan.Expr) plan.Node {
	if condition == nil {
		return input
	}
	return &plan.Filter{Input: input, Condition: plan.SimplifyCondition(condition)}
}
