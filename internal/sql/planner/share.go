package planner

import (
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Share estimates the fraction of rows that meet a condition, which may be nil.
func (x *Estimator) Share(condition plan.Expr) Estimate {
	all := Estimate{1, HighConfidence}
	if condition == nil {
		return all
	}
	args := plan.Args(condition)
	equal := func(distinct float64) Estimate {
		if distinct == 0 {
			return Estimate{Rows: equalShare}
		}
		return Estimate{1 / distinct, LowConfidence}
	}
	switch e := condition.(type) {
	case *plan.Call:
		switch e.Func.Name {
		case "=":
			return equal(max(x.Distinct(args[0]), x.Distinct(args[1])))
		case "<>":
			return equal(max(x.Distinct(args[0]), x.Distinct(args[1]))).complement()
		case "~~", "~~*":
			return Estimate{Rows: patternShare}
		case "!~~", "!~~*":
			return Estimate{Rows: 1 - patternShare}
		}
		if column, kept := x.spanOf(e); column != nil {
			return kept.share()
		}
	case *plan.Form:
		switch e.Op {
		case plan.And:
			return x.shareOfAll(plan.Conjuncts(e))
		case plan.Or:
			for _, arg := range args {
				all = all.times(x.Share(arg).complement())
			}
			return all.complement()
		case plan.Not:
			return x.Share(args[0]).complement()
		case plan.In:
			some := equal(x.Distinct(args[0]))
			some.Rows = min(some.Rows*float64(len(args)-1), 1)
			return some
		case plan.IsNull:
			return equal(0)
		}
	}
	return Estimate{Rows: rangeShare}
}

func (e Estimate) complement() Estimate { return Estimate{1 - e.Rows, e.Confidence} }

// shareOfAll takes conditions to be independent, but for the two ends of a range.
func (x *Estimator) shareOfAll(conditions []plan.Expr) Estimate {
	all := Estimate{1, HighConfidence}
	var columns []*plan.Column
	var spans []span
	for _, condition := range conditions {
		column, kept := x.spanOf(condition)
		switch at := slices.Index(columns, column); {
		case column == nil:
			all = all.times(x.Share(condition))
		case at < 0:
			columns, spans = append(columns, column), append(spans, kept)
		default:
			spans[at] = span{max(spans[at].from, kept.from), min(spans[at].to, kept.to)}
		}
	}
	for _, kept := range spans {
		all = all.times(kept.share())
	}
	return all
}

// span is a part of a column's range, whose least value is at 0 and greatest at 1.
type span struct{ from, to float64 }

func (s span) share() Estimate {
	const least = 0.001
	return Estimate{max(s.to-s.from, least), LowConfidence}
}

// spanOf returns a nil column unless the condition puts a constant bound on one whose range is known.
func (x *Estimator) spanOf(condition plan.Expr) (*plan.Column, span) {
	subject, comparison, operands := dissect(condition)
	column, _ := withoutHarmlessCasts(subject).(*plan.Column)
	stored := x.stored[column]
	if stored.Min.IsNull() || len(operands) != 1 || comparison == schema.In {
		return nil, span{}
	}
	bound, ok := valuesAs(column.Of, operands)
	low, measured := magnitude(column.Of, stored.Min)
	high, _ := magnitude(column.Of, stored.Max)
	if !ok || !measured || !(high > low) || math.IsInf(high-low, 0) {
		return nil, span{}
	}
	at, _ := magnitude(column.Of, bound[0])
	if at = min(max((at-low)/(high-low), 0), 1); math.IsNaN(at) {
		return nil, span{}
	}
	if comparison == schema.Less || comparison == schema.LessOrEqual {
		return column, span{0, at}
	}
	return column, span{at, 1}
}

// magnitude places a value on a line, if its type has distances.
func magnitude(t types.Type, v types.Value) (float64, bool) {
	switch {
	case t.IsFloat():
		return v.Float(), true
	case t.Is(types.Numeric):
		high, _ := v.Int128()
		return float64(v.Int()), high == v.Int()>>63
	}
	return float64(v.Int()), t.IsInteger() || t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.Timestamptz)
}
