package binder

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// expand binds EXPAND ON, which may be nil, as a set-returning call of the select list, and makes its name visible in s.
func (b *Binder) expand(e *ast.Expand, s *scope) {
	if e == nil {
		return
	}
	in := s.in("EXPAND ON", aggregates)
	period := b.expr(e.Period, in)
	t := period.Type()
	if !t.IsPeriod() {
		panic(errorAt(e.Period, sqlerr.DatatypeMismatch, "EXPAND ON needs a period, not %s", t.Name()))
	}
	onlyNull := &plan.Const{Of: t.ArrayOf(), Value: types.NewArray([]types.Value{types.Null})}
	pieces := b.let(period, func(period plan.Expr) plan.Expr {
		within := period
		if e.For != nil {
			limit := b.expr(e.For, in)
			if !isUntyped(limit) && !limit.Type().IsPeriod() {
				panic(errorAt(e.For, sqlerr.DatatypeMismatch, "FOR needs a period, not %s", limit.Type().Name()))
			}
			within = b.apply("p_intersect", e.For, period, b.standardCast(limit, t, function.Explicit, e.For))
		}
		return choose([]plan.Expr{logic(plan.IsNull, period)}, []plan.Expr{onlyNull}, b.piecesOf(within, e, in))
	})
	rows := b.newSeries(b.resolve("unnest", []plan.Expr{pieces}, nil, e), e.Name)
	piece := rows.Columns[0]
	piece.Of, s.block.series, s.block.expanded = t, append(s.block.series, rows), piece
	if at := slices.IndexFunc(s.fields, func(f field) bool { return f.name == e.Name }); at >= 0 {
		s.fields = slices.Clone(s.fields)
		s.fields[at] = field{name: e.Name, expr: piece}
	} else {
		s.names = b.withHidden(s.names, piece)
	}
	if s.reused != nil {
		s.reused.scope.names = s.names
	}
}

func (b *Binder) piecesOf(period plan.Expr, e *ast.Expand, s *scope) plan.Expr {
	t, interval, clockType := period.Type(), types.Of(types.Interval), types.Of(types.Time)
	if e.Anchor.Name == "" {
		granule := types.Span{Micros: t.Granule()}
		if t.Is(types.PeriodDate) {
			granule = types.Span{Days: 1}
		}
		var step plan.Expr = &plan.Const{Of: interval, Value: types.NewInterval(granule)}
		if e.Interval != nil {
			step = b.assignable(b.expr(e.Interval, s), interval, "BY", e.Interval)
		}
		return b.apply(function.PeriodSteps, e, period, step)
	}
	usual, ok := function.AnchorClock(e.Anchor.Name, t)
	if !ok {
		panic(errorAt(e.Anchor, sqlerr.InvalidParameterValue, "%s is not an anchor of %s", strings.ToUpper(e.Anchor.Name), t.Name()))
	}
	var clock plan.Expr = &plan.Const{Of: clockType, Value: types.NewInt(usual)}
	if e.At != nil {
		clock = b.assignable(b.expr(e.At, s), clockType, "AT", e.At)
	}
	return b.apply(function.PeriodAnchors, e, period, text(e.Anchor.Name), clock, boolean(e.AnchorPeriod))
}

// refuseEarlyPieces fails if what is computed before EXPAND ON reads its pieces.
func (blk *block) refuseEarlyPieces(sel *ast.Select, keys []plan.Expr, conditions ...plan.Expr) {
	if blk.expanded == nil {
		return
	}
	refuse := func(e *plan.Expr) {
		if *e != nil && plan.Reads(*e, []*plan.Column{blk.expanded}) {
			panic(errorAt(sel.Expand, sqlerr.GroupingError, "rows are expanded last, so groups, aggregates and windows cannot use %q", sel.Expand.Name).
				hint("Expand in a derived table."))
		}
	}
	for _, m := range slices.Concat(blk.aggregates, blk.windows) {
		m.EachExpr(refuse)
	}
	for _, e := range slices.Concat(keys, conditions) {
		refuse(&e)
	}
}
