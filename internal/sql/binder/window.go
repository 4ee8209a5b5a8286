package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func (b *Binder) windowCall(e *ast.Call, kind function.Kind, s *scope) plan.Expr {
	switch {
	case kind == function.Scalar || kind == function.SetReturning:
		refuseAggregateSyntax(e)
	case s.allows&windows == 0:
		panic(errorAt(e, sqlerr.WindowingError, "a window function is not allowed in %s", s.clause))
	case e.WithinGroup != nil:
		panic(unsupported(e, "an ordered-set aggregate over a window"))
	case kind == function.Window && (e.Filter != nil || e.Distinct || e.OrderBy != nil):
		panic(unsupported(e, "FILTER, DISTINCT or ORDER BY in a call of %s", functionName(e)))
	case e.IgnoreNulls && !slices.Contains([]string{"lag", "lead", "first_value", "last_value", "nth_value"}, functionName(e)):
		panic(unsupported(e, "IGNORE NULLS in %s", functionName(e)))
	}
	inner := s.in("a window function", s.allows&aggregates)
	m := b.measure(e, inner)
	w := b.withDefaultFrame(resolveWindow(e.Over, s.block.definitions), functionName(e), kind)
	m.Over = b.over(w, inner)
	b.resetWhen(w.Reset, m.Over, inner)
	if b.Dialect.Teradata() {
		dropIdleOrder(m, functionName(e))
	}
	return s.block.addWindow(m)
}

// resolveWindow returns w with whatever it inherits from a named window.
func resolveWindow(w *ast.Window, definitions []ast.NamedWindow) ast.Window {
	if w.Base == "" {
		return *w
	}
	at := slices.IndexFunc(definitions, func(d ast.NamedWindow) bool { return d.Name.Name == w.Base })
	if at < 0 {
		panic(errorAt(w, sqlerr.UndefinedObject, "there is no window named %q", w.Base))
	}
	base := resolveWindow(definitions[at].Window, definitions[:at])
	if w.Bare {
		return base
	}
	if w.PartitionBy != nil || base.Frame != nil || w.OrderBy != nil && base.OrderBy != nil {
		panic(errorAt(w, sqlerr.WindowingError, "a window built on %q cannot replace its partitions, order or frame", w.Base))
	}
	if w.OrderBy != nil {
		base.OrderBy, base.Reset = w.OrderBy, w.Reset
	}
	base.Frame = w.Frame
	return base
}

func (b *Binder) over(w ast.Window, s *scope) *plan.Over {
	over := &plan.Over{OrderBy: b.byChoices(b.sortKeys(spreadRows(w.OrderBy), s))}
	for _, e := range w.PartitionBy {
		for _, key := range b.row(e, s) {
			over.PartitionBy = append(over.PartitionBy, b.sortable(key, e))
		}
	}
	f := w.Frame
	if f == nil {
		return over
	}
	if f.Unit == "groups" && len(over.OrderBy) == 0 {
		panic(errorAt(f, sqlerr.WindowingError, "a GROUPS frame needs ORDER BY"))
	}
	ofClock := len(over.OrderBy) == 1 && over.OrderBy[0].Expr.Type().Is(types.Time)
	over.Frame = &plan.Frame{
		Unit: f.Unit, Exclude: f.Exclude, Start: f.Start.Kind, End: f.End.Kind,
		StartOffset: b.frameOffset(f.Start.Offset, f.Unit, over, ofClock), EndOffset: b.frameOffset(f.End.Offset, f.Unit, over, ofClock),
	}
	return over
}

func (b *Binder) frameOffset(e ast.Expr, unit string, over *plan.Over, ofClock bool) plan.Expr {
	if e == nil {
		return nil
	}
	offset := b.expr(e, &scope{clause: "a frame offset", noSubqueries: true})
	t := bigintType
	if unit == "range" {
		offset = b.daysAsInterval(offset, over, e)
		t = b.rangeOffsetType(offset, over, e)
	}
	offset = b.assignable(offset, t, "a frame offset", e)
	constant, ok := offset.(*plan.Const)
	if ok && ofClock && t.Is(types.Interval) && !constant.Value.IsNull() { // Days and months do not move a time of day.
		constant = &plan.Const{Of: t, Value: types.NewInterval(types.Span{Micros: constant.Value.Interval().Micros})}
		offset = constant
	}
	switch {
	case !ok && b.Describing:
	case !ok:
		panic(unsupported(e, "a frame offset that is not constant"))
	case constant.Value.IsNull():
		panic(errorAt(e, sqlerr.NullValueNotAllowed, "a frame offset cannot be null"))
	case types.Compare(t, constant.Value, types.NewInt(0)) < 0:
		panic(errorAt(e, sqlerr.InvalidFrameOffset, "a frame offset cannot be negative"))
	}
	return offset
}

// rangeOffsetType also widens the sort key, so that adding the offset to it is exact.
func (b *Binder) rangeOffsetType(offset plan.Expr, over *plan.Over, at ast.Node) types.Type {
	if len(over.OrderBy) != 1 {
		panic(errorAt(at, sqlerr.WindowingError, "a RANGE frame with an offset needs exactly one ORDER BY expression"))
	}
	key := &over.OrderBy[0].Expr
	switch t := (*key).Type(); {
	case t.IsInteger() && (isUntyped(offset) || offset.Type().IsInteger()):
		wide := bigintType
		if t.Is(types.Int8) {
			wide = types.Decimal(types.MaxPrecision, 0, types.Derived)
		}
		*key = b.convert(*key, wide, at)
		return wide
	case t.IsFloat():
		*key = b.convert(*key, types.Of(types.Float8), at)
		return (*key).Type()
	case t.Is(types.Numeric):
		shared := b.commonType([]plan.Expr{*key, offset}, "RANGE", at)
		if shared.Is(types.Numeric) {
			shared = types.Decimal(types.MaxPrecision, int(shared.Scale), types.Derived)
		}
		*key = b.convert(*key, shared, at)
		return shared
	case t.Is(types.Time):
		*key = b.convert(*key, types.Of(types.Interval), at) // A frame does not wrap around midnight.
		fallthrough
	case t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.Timestamptz) || t.Is(types.Interval):
		if isUntyped(offset) || offset.Type().Is(types.Interval) {
			return types.Of(types.Interval)
		}
	}
	panic(unsupported(at, "a RANGE offset of type %s over %s", offset.Type().Name(), (*key).Type().Name()))
}

func sameOver(a, b *plan.Over) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.EqualFunc(a.PartitionBy, b.PartitionBy, plan.Equal) &&
		slices.EqualFunc(a.OrderBy, b.OrderBy, sameSortKey) && sameFrame(a.Frame, b.Frame)
}

func sameFrame(a, b *plan.Frame) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Unit == b.Unit && a.Exclude == b.Exclude && a.Start == b.Start && a.End == b.End &&
		plan.Equal(a.StartOffset, b.StartOffset) && plan.Equal(a.EndOffset, b.EndOffset)
}

// numberRows adds a column that numbers input's rows by row_number or rank.
func (b *Binder) numberRows(input plan.Node, by string, over *plan.Over) (plan.Node, *plan.Column) {
	m := &plan.Measure{Column: b.newColumn(by, bigintType), Call: b.resolve(by, nil, nil, nil).Call, Over: over}
	return &plan.Window{Input: input, Measures: []*plan.Measure{m}}, m.Column
}
