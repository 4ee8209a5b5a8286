package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// Partitioning binds the PARTITION BY clause of a new table. Bounds are computed once, now.
func (b *Binder) Partitioning(def *ast.Partitioning, t *schema.Relation) (_ *schema.Partitioning, err error) {
	defer catch(&err)
	p := &schema.Partitioning{}
	for _, e := range def.Levels {
		var l *schema.PartitionLevel
		switch e := e.(type) {
		case *ast.RangeN:
			operand, of := b.partitionExpression(e.Operand, t)
			l = b.rangeLevel(e, of)
			l.Operand = &operand
		case *ast.CaseN:
			l = caseLevel(e)
			for i, c := range e.Conditions {
				var of types.Type
				if l.Cases[i], of = b.partitionExpression(c, t); of != boolType {
					panic(errorAt(c.Expr, sqlerr.DatatypeMismatch, "the argument of CASE_N must be boolean, not %s", of.Name()))
				}
			}
		}
		p.Levels = append(p.Levels, l)
		check(partition.CheckSize(p), e)
	}
	return p, nil
}

// partitionExpression binds an expression that must place a row alike for as long as the row exists.
func (b *Binder) partitionExpression(e ast.StoredExpr, t *schema.Relation) (schema.Expression, types.Type) {
	columns, of := b.immutable(e.Expr, t, false, "PARTITION BY")
	return schema.Expression{SQL: e.Text, Columns: columns}, of
}

// caseLevel returns a level with room for e's cases.
func caseLevel(e *ast.CaseN) *schema.PartitionLevel {
	if len(e.Conditions) > partition.MaxCases {
		panic(errorAt(e, sqlerr.ProgramLimitExceeded, "CASE_N can have at most %d conditions", partition.MaxCases))
	}
	return &schema.PartitionLevel{Cases: make([]schema.Expression, len(e.Conditions)), Other: e.Other, Unknown: e.Unknown, Shared: e.Shared}
}

// rangeLevel returns the level, still without its operand, that e makes for an operand of some type.
func (b *Binder) rangeLevel(e *ast.RangeN, operand types.Type) *schema.PartitionLevel {
	t, err := partition.BoundType(operand)
	check(err, e.Operand.Expr)
	l, clauses := &schema.PartitionLevel{Type: t, Named: e.Ranges[0].Name != ""}, b.clauses(e.Ranges, t)
	if l.Named {
		l, err = partition.AddNamed(l, clauses)
		check(err, nil)
		return l
	}
	ranges, err := partition.Expand(t, clauses)
	check(err, nil)
	l, err = partition.Modify(l, partition.Change{Position: e.Position(), Ranges: ranges, Other: e.Other, Unknown: e.Unknown, Shared: e.Shared})
	check(err, nil)
	return l
}

// Clauses computes the bounds of ranges, which have type t.
func (b *Binder) Clauses(defs []ast.RangeDef, t types.Type) (_ []partition.Clause, err error) {
	defer catch(&err)
	return b.clauses(defs, t), nil
}

func (b *Binder) clauses(defs []ast.RangeDef, t types.Type) []partition.Clause {
	clauses := make([]partition.Clause, len(defs))
	for i, def := range defs {
		c := partition.Clause{Position: def.Position(), Name: def.Name, Low: b.rangeBound(def.Low, t), High: b.rangeBound(def.High, t)}
		if def.Each != nil {
			c.Step = b.stepper(c.Low, def.Each, t)
		}
		clauses[i] = c
	}
	return clauses
}

func (b *Binder) rangeBound(e ast.Expr, t types.Type) *types.Value {
	switch e.(type) {
	case nil:
		return nil
	case *ast.Star:
		return new(types.Null)
	}
	v := b.exactly(b.rangeConstant(e, t), t, e)
	if v.IsNull() {
		panic(errorAt(e, sqlerr.InvalidObjectDefinition, "the bound of a range cannot be null"))
	}
	return &v
}

// rangeConstant binds a constant, and gives it type t if it has none.
func (b *Binder) rangeConstant(e ast.Expr, t types.Type) *plan.Const {
	if t.Is(types.Numeric) {
		t = bareType
	}
	return b.computed(b.typed(b.expr(e, &scope{clause: "a range", noSubqueries: true}), t), e)
}

// computed returns the constant that e was folded to, or the error that kept it from being so.
func (b *Binder) computed(e plan.Expr, at ast.Node) *plan.Const {
	switch e := e.(type) {
	case *plan.Const:
		return e
	case *plan.Call:
		values := make([]types.Value, len(e.Args))
		for i, arg := range e.Args {
			values[i] = b.computed(arg, at).Value
		}
		if body := e.Body(); body != nil && !plan.IsVolatile(e) {
			_, err := body(b.Env, values)
			check(err, at)
		}
	}
	panic(errorAt(at, sqlerr.InvalidObjectDefinition, "the bounds and steps of a range must be constants"))
}

// exactly converts a constant to t. Rounding it would move rows across a bound.
func (b *Binder) exactly(c *plan.Const, t types.Type, at ast.Node) types.Value {
	converted := b.computed(b.assignable(c, t, "the range", at), at)
	if !t.IsString() && !t.IsFloat() && !c.Value.IsNull() && !b.computed(b.apply("=", at, c, converted), at).Value.Bool() {
		panic(errorAt(at, sqlerr.InvalidObjectDefinition, "the value is not one that the partitioning expression can have"))
	}
	return converted.Value
}

// stepper returns a [partition.Clause]'s Step. It multiplies rather than adds, so that a short month shifts no later step.
func (b *Binder) stepper(low *types.Value, written ast.Expr, t types.Type) func(int64) (types.Value, bool) {
	var each *plan.Const
	switch {
	case t.IsString():
		panic(errorAt(written, sqlerr.InvalidObjectDefinition, "a range of strings cannot be cut into steps"))
	case t.IsInteger() || t.IsFloat() || t.Is(types.Numeric):
		each = &plan.Const{Of: t, Value: b.exactly(b.rangeConstant(written, t), t, written)}
	default:
		each = b.rangeConstant(written, types.Of(types.Interval))
	}
	if each.Value.IsNull() {
		panic(errorAt(written, sqlerr.InvalidObjectDefinition, "the step of a range cannot be null"))
	}
	step := func(from types.Value, n int64) plan.Expr {
		sum := b.apply("+", written, &plan.Const{Of: t, Value: from}, b.apply("*", written, each, integer(n)))
		return b.assignable(sum, t, "the range", written)
	}
	step(types.Null, 1) // Any fault of types is raised here, so the steps raise none.
	return func(n int64) (types.Value, bool) {
		if t.Is(types.Time) && each.Of.Is(types.Interval) && n*each.Value.Interval().Micros >= chrono.Day-low.Int() {
			return types.Null, false // The sum would wrap around midnight.
		}
		if c, ok := step(*low, n).(*plan.Const); ok {
			return c.Value, true
		}
		return types.Null, false
	}
}
