package function

import (
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// These list the pieces of a period, for EXPAND ON.
const (
	// PeriodSteps takes a period and an interval. The last piece ends with the period.
	PeriodSteps = "period steps"
	// PeriodAnchors takes a period, an anchor's name, its time of day, and whether the
	// piece in which the period begins counts too. Each piece runs from one anchor to the next.
	PeriodAnchors = "period anchors"
)

// maxPieces bounds the expansion of one period. It allows every day that a period can have.
const maxPieces = 4_000_000

var errTooManyPieces = sqlerr.New(sqlerr.ProgramLimitExceeded, "EXPAND ON would make more than %d rows of one period", maxPieces).
	WithHint("Limit it with FOR, or take longer steps.")

// anchor is a recurring moment: every so many microseconds, days or months.
type anchor struct {
	micros, days int64
	months       int
	weekday      int
	last         bool // It is the last day of its week or its months.
}

var anchors = func() map[string]anchor {
	all := map[string]anchor{
		"anchor_millisecond": {micros: chrono.Second / 1000}, "anchor_second": {micros: chrono.Second},
		"anchor_minute": {micros: chrono.Minute}, "anchor_hour": {micros: chrono.Hour},
		"day": {days: 1}, "week_begin": {days: 7}, "week_end": {days: 7, weekday: int(time.Saturday), last: true},
	}
	for name, months := range map[string]int{"month": 1, "quarter": 3, "year": 12} {
		all[name+"_begin"], all[name+"_end"] = anchor{months: months}, anchor{months: months, last: true}
	}
	for weekday, name := range chrono.DayNames {
		all[strings.ToLower(name)] = anchor{days: 7, weekday: weekday}
	}
	return all
}()

// AnchorClock returns the time of day that an anchor has unless another is given, if periods of type t have that anchor.
func AnchorClock(name string, t types.Type) (clock int64, ok bool) {
	a, ok := anchors[name]
	if a.last {
		clock = chrono.Day - 1
	}
	if a.micros == 0 {
		return clock, ok && !t.Is(types.PeriodTime)
	}
	return clock, !t.Is(types.PeriodDate) && a.micros >= t.Granule()
}

// nth returns the local time of an occurrence, where the 0th is near the local time from.
func (a anchor) nth(from, clock, n int64) int64 {
	date, _ := chrono.Split(from)
	switch {
	case a.micros > 0:
		return (from/a.micros + n) * a.micros
	case a.days == 7:
		date += int64(a.weekday-chrono.Weekday(date)) + 7*n
	case a.days == 1:
		date += n
	default:
		year, month, _ := chrono.Civil(date)
		months := ((12*year+month-1)/a.months + int(n)) * a.months
		date = chrono.DateOf(months/12, months%12+1, 1) - int64(oneIf(a.last))
	}
	return date*chrono.Day + clock
}

func init() {
	pieces := func(call *Call, _ []Arg) (types.Type, error) { return call.Args[0].ArrayOf(), nil }
	for kind := types.PeriodDate; kind <= types.PeriodTimestamptz; kind++ {
		define("%s(%s, interval) %[2]s[]", PeriodSteps, kind.InternalName()).derives(pieces).stable().hidden().prepares(func(call *Call) Body {
			return func(env *types.Env, args []types.Value) (types.Value, error) {
				return periodSteps(call.Args[0], args[0], args[1].Interval(), env)
			}
		})
		define("%s(%s, text, time, bool) %[2]s[]", PeriodAnchors, kind.InternalName()).derives(pieces).stable().hidden().prepares(func(call *Call) Body {
			return func(env *types.Env, args []types.Value) (types.Value, error) {
				a, known := anchors[args[1].Str()]
				if !known {
					return types.Null, nil
				}
				return periodAnchors(call.Args[0], args[0], a, args[2].Int(), args[3].Bool(), env)
			}
		})
	}
}

func periodSteps(t types.Type, period types.Value, step types.Span, env *types.Env) (types.Value, error) {
	begin, end := period.Period()
	if min(int64(step.Months), int64(step.Days), step.Micros) < 0 || step == (types.Span{}) || step.Micros%t.Granule() != 0 {
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "the interval of EXPAND ON must be positive, and no finer than the period's bounds")
	}
	if days, rest := step.Length(); !t.Is(types.PeriodDate) && days == 0 && (end-begin)/rest > maxPieces {
		return types.Null, errTooManyPieces
	}
	var pieces []types.Value
	var offset types.Span // From the beginning, so that a short month does not move the later steps.
	for from := begin; from < end; {
		var err error
		if offset, err = offset.Add(step); err != nil {
			return types.Null, err
		}
		to := end
		if !t.Is(types.PeriodTime) {
			to, err = shiftBound(t, begin, offset, env)
		} else if offset.Months == 0 && offset.Days == 0 {
			to = begin + min(offset.Micros, chrono.Day)
		}
		if err == nil && to > from { // A day that a zone skips has no piece.
			pieces, err = withPiece(pieces, t, from, min(to, end))
		}
		if err != nil {
			return types.Null, err
		}
		from = max(from, to)
	}
	return types.NewArray(slices.Clip(pieces)), nil
}

func withPiece(pieces []types.Value, t types.Type, begin, end int64) ([]types.Value, error) {
	if len(pieces) == maxPieces {
		return nil, errTooManyPieces
	}
	piece, err := types.NewPeriod(t, begin, end)
	return append(pieces, piece), err
}

func periodAnchors(t types.Type, period types.Value, a anchor, clock int64, partial bool, env *types.Env) (_ types.Value, err error) {
	begin, end := period.Period()
	if a.micros > 0 && (end-begin)/a.micros > maxPieces {
		return types.Null, errTooManyPieces
	}
	local, fromLocal := begin, t.Floor
	switch {
	case t.Is(types.PeriodDate):
		local, clock, fromLocal = begin*chrono.Day, 0, func(at int64) int64 { return at / chrono.Day }
	case t.Is(types.PeriodTimestamptz):
		offset := chrono.Offset(begin, env.Zone)
		local, fromLocal = begin+offset, func(at int64) int64 {
			if a.micros > 0 { // These run evenly through a change of the clocks.
				return at - offset
			}
			return t.Floor(at - chrono.LocalOffset(at, env.Zone))
		}
	}
	var pieces []types.Value
	const surelyBefore = -2
	from := fromLocal(a.nth(local, clock, surelyBefore))
	for n := int64(surelyBefore + 1); from < end; n++ {
		to := fromLocal(a.nth(local, clock, n))
		if to > from && (from >= begin || partial && to > begin) {
			if pieces, err = withPiece(pieces, t, from, min(to, t.LastBound())); err != nil {
				return types.Null, err
			}
		}
		from = to
	}
	return types.NewArray(slices.Clip(pieces)), nil
}
