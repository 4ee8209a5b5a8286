package partition

import (
	"slices"
	"sort"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// axis cuts the values of one expression into cells. With n ranges, cell 2i+1 is range i, cell 2i is
// the gap before it, cell 2n is the gap after the last, and cell 2n+1 is NULL.
type axis struct {
	operand plan.Expr
	of      types.Type
	ranges  []schema.Range
}

func (a *axis) nullCell() int { return 2*len(a.ranges) + 1 }

// outcome is one of SQL's three truth values.
type outcome uint8

const (
	isTrue outcome = iota
	isFalse
	isUnknown
)

func outcomeOf(v types.Value) outcome {
	switch {
	case v.IsNull():
		return isUnknown
	case v.Bool():
		return isTrue
	}
	return isFalse
}

// test is a condition as far as it concerns one axis. A nil one may have any outcome in any cell.
type test struct {
	op    string // "and", "or", "not", "is null", "= any", "constant" or a comparison with the operand on its left.
	parts []*test
	arg   int // The place of the value that the operand is compared with.
	order func(bound, value types.Value) int
	fixed outcome // Of a constant.
}

var negated = map[string]string{"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

// compile reads a condition, and appends to values those that it compares the operand with.
func (a *axis) compile(e plan.Expr, values *[]plan.Expr) *test {
	switch e := e.(type) {
	case *plan.Const:
		return &test{op: "constant", fixed: outcomeOf(e.Value)}
	case *plan.Call:
		if op := e.Func.Name; plan.Mirrored(op) != "" && len(e.Args) == 2 {
			if a.is(e.Args[0]) {
				return a.comparison(op, e.Args[1], values)
			}
			if a.is(e.Args[1]) {
				return a.comparison(plan.Mirrored(op), e.Args[0], values)
			}
		}
	case *plan.Form:
		part := func(arg plan.Expr) *test { return a.compile(arg, values) }
		switch e.Op {
		case plan.And:
			return combine("and", e.Args, part)
		case plan.Or:
			return combine("or", e.Args, part)
		case plan.Not:
			return combine("not", e.Args, part)
		case plan.IsNull:
			if a.is(e.Args[0]) {
				return &test{op: "is null"}
			}
		case plan.In:
			if a.is(e.Args[0]) {
				return combine("or", e.Args[1:], func(value plan.Expr) *test { return a.comparison("=", value, values) })
			}
		case plan.AnyElement:
			if c, ok := e.Args[1].(*plan.Call); ok && c.Func.Name == "=" && a.is(c.Args[0]) && uncast(c.Args[1]) == plan.Expr(e.Var) {
				return a.comparison("= any", e.Args[0], values)
			}
		}
	}
	return nil
}

func combine(op string, args []plan.Expr, part func(plan.Expr) *test) *test {
	parts := make([]*test, len(args))
	for i, arg := range args {
		parts[i] = part(arg)
	}
	if !slices.ContainsFunc(parts, func(t *test) bool { return t != nil }) {
		return nil
	}
	return &test{op: op, parts: parts}
}

func (a *axis) comparison(op string, value plan.Expr, values *[]plan.Expr) *test {
	if plan.Contains(value, varies) {
		return nil
	}
	*values = append(*values, value)
	return &test{op: op, arg: len(*values) - 1, order: function.Comparator(a.of, value.Type().Element())}
}

// varies matches what the row executor cannot compute once, ahead of the rows.
func varies(e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Column, *plan.Subquery:
		return true
	case *plan.Call:
		return plan.IsVolatile(e) || e.Func.Approximate || e.Body() == nil
	}
	return false
}

func (a *axis) is(e plan.Expr) bool { return plan.Equal(uncast(e), uncast(a.operand)) }

// uncast strips the casts that keep every value, and its order among those of either type.
func uncast(e plan.Expr) plan.Expr {
	cast, ok := e.(*plan.Call)
	if !ok || cast.Func.Name != function.CastName {
		return e
	}
	isExact := func(t types.Type) bool { return t.IsInteger() || t.Is(types.Numeric) }
	from, to := cast.Args[0].Type(), cast.Result
	if isExact(from) && isExact(to) && to.Scale >= from.Scale || from.IsFloat() && to.Is(types.Float8) ||
		from.IsString() && to == types.Of(types.Text).Collated(from.Collation) || from.Is(types.Date) && to.Is(types.Timestamp) {
		return uncast(cast.Args[0])
	}
	return e
}

// cells returns those that may hold a row for which t has an outcome.
func (a *axis) cells(t *test, want outcome, values []types.Value) set {
	if t == nil {
		return everything
	}
	null := a.nullCell()
	switch t.op {
	case "constant":
		if want != t.fixed {
			return nil
		}
		return everything
	case "not":
		return a.cells(t.parts[0], [...]outcome{isTrue: isFalse, isFalse: isTrue, isUnknown: isUnknown}[want], values)
	case "and", "or":
		return a.combinedCells(t, want, values)
	case "is null":
		return [...]set{isTrue: {{null, null + 1}}, isFalse: {{0, null}}, isUnknown: nil}[want]
	case "= any":
		if want != isTrue {
			return everything
		}
		var spans []span
		if array := values[t.arg]; !array.IsNull() {
			for _, v := range array.Elements() {
				spans = a.appendCompared(spans, "=", v, t.order)
			}
		}
		return merged(spans)
	}
	switch v := values[t.arg]; {
	case want == isTrue:
		return merged(a.appendCompared(nil, t.op, v, t.order))
	case want == isFalse:
		return merged(a.appendCompared(nil, negated[t.op], v, t.order))
	case v.IsNull():
		return everything
	}
	return set{{null, null + 1}}
}

// combinedCells intersects by way of complements, which takes one sort however many parts there are.
func (a *axis) combinedCells(t *test, want outcome, values []types.Value) set {
	needsAll := t.op == "and" && want == isTrue || t.op == "or" && want == isFalse
	var spans []span
	for _, part := range t.parts {
		if cells := a.cells(part, want, values); needsAll {
			spans = cells.appendComplement(spans)
		} else {
			spans = append(spans, cells...)
		}
	}
	if needsAll {
		spans = merged(spans).appendComplement(nil)
	}
	return merged(spans)
}

// appendCompared appends the cells that may hold a value x for which x op v is true.
func (a *axis) appendCompared(spans []span, op string, v types.Value, order func(bound, value types.Value) int) []span {
	if v.IsNull() {
		return spans
	}
	// top orders v against a range's greatest value. If it has none, an end equal to v counts as less.
	top := func(r *schema.Range) int {
		switch {
		case r.High.IsNull():
			return 1
		case r.Closed:
			return order(r.High, v)
		case isDiscrete(a.of):
			return order(types.NewInt(r.High.Int()-1), v)
		case order(r.High, v) <= 0:
			return -1
		}
		return 1
	}
	i := sort.Search(len(a.ranges), func(i int) bool { return top(&a.ranges[i]) >= 0 })
	cell := 2 * i
	below, above := span{0, cell + 1}, span{cell, a.nullCell()}
	if i < len(a.ranges) {
		low := -1
		if r := &a.ranges[i]; !r.Low.IsNull() {
			low = order(r.Low, v)
		}
		if low < 0 {
			below.end++
		}
		if low <= 0 {
			if cell, above.first = cell+1, cell+1; top(&a.ranges[i]) == 0 {
				above.first++
			}
		}
	}
	if op[0] == '<' {
		spans = append(spans, below)
	}
	if op[0] == '>' || op == "<>" {
		spans = append(spans, above)
	}
	if op[len(op)-1] == '=' {
		spans = append(spans, span{cell, cell + 1})
	}
	return spans
}
