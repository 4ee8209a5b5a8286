package partition

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// filter returns the numbers of one level's partitions that a query leaves, given the values that it compares with.
type filter func(values []types.Value) set

// Surviving implements [plan.Partitions]. The result is a constant if the conditions' values all are.
func (t *Table) Surviving(conditions []plan.Expr) plan.Expr {
	all := &plan.Form{Op: plan.And, Args: conditions, Of: boolType}
	var values []plan.Expr
	filters, found := make([][]filter, len(t.Levels)), false
	for i, l := range t.Levels {
		filters[i] = l.filters(all, &values)
		found = found || filters[i] != nil
	}
	if !found {
		return nil
	}
	if known, ok := plan.Constants(values); ok {
		if ids := t.surviving(filters, known); len(ids) < t.count {
			return &plan.Const{Of: IDType.ArrayOf(), Value: types.NewArray(ids)}
		}
		return nil
	}
	f := &function.Func{Name: "surviving partitions", Closure: all, NeverFails: true}
	return call(f, func(_ *types.Env, args []types.Value) (types.Value, error) {
		return types.NewArray(t.surviving(filters, args)), nil
	}, IDType.ArrayOf(), values...)
}

func (t *Table) surviving(filters [][]filter, values []types.Value) []types.Value {
	prefixes := []types.Value{types.NewInt(0)}
	for i, l := range t.Levels {
		numbers := set{{1, Count(l.PartitionLevel) + 1}}
		for _, f := range filters[i] {
			numbers = numbers.intersect(f(values))
		}
		var ids []int
		for _, s := range numbers {
			for number := s.first; number < s.end; number++ {
				ids = append(ids, idOf(l.PartitionLevel, number))
			}
		}
		slices.Sort(ids)
		longer := make([]types.Value, 0, len(prefixes)*len(ids))
		for _, prefix := range prefixes {
			for _, id := range ids {
				longer = append(longer, types.NewInt(prefix.Int()<<idBits|int64(id)))
			}
		}
		prefixes = longer
	}
	return prefixes
}

// filters returns one for each thing that the condition says something of: the level's number, the
// operand of its ranges, or an expression that its cases compare with constants.
func (l Level) filters(condition plan.Expr, values *[]plan.Expr) (filters []filter) {
	add := func(a *axis, prepare func() func(cells set) set) {
		if t := a.compile(condition, values); t != nil {
			numbers := prepare()
			filters = append(filters, func(values []types.Value) set { return numbers(a.cells(t, isTrue, values)) })
		}
	}
	byNumber := &axis{operand: l.Number(), of: numberType}
	add(byNumber, func() func(set) set {
		// Numbers are their own ranges, with no partition for what lies between.
		plain := &schema.PartitionLevel{Type: numberType, Ranges: make([]schema.Range, Count(l.PartitionLevel))}
		for i := range plain.Ranges {
			plain.Ranges[i] = point(types.NewInt(int64(i + 1)))
		}
		byNumber.ranges = plain.Ranges
		return rangeNumbers(plain)
	})
	if l.Cases == nil {
		add(&axis{l.input, l.Type, l.Ranges}, func() func(set) set { return rangeNumbers(l.PartitionLevel) })
	}
	for _, a := range caseAxes(l.conditions) {
		add(a, func() func(set) set { return l.caseNumbers(a) })
	}
	return filters
}

func point(v types.Value) schema.Range { return schema.Range{Low: v, High: v, Closed: true} }

func only(number int) span { return span{number, number + 1} }

// rangeNumbers maps the cells of a level's ranges to its partitions.
func rangeNumbers(l *schema.PartitionLevel) func(cells set) set {
	null := 2*len(l.Ranges) + 1
	return func(cells set) set {
		var numbers []span
		for _, s := range cells {
			if s.first <= null && null < s.end {
				numbers = append(numbers, only(unknownNumber(l)))
			}
			end := min(s.end, null)
			numbers = append(numbers, span{s.first/2 + 1, end/2 + 1})
			for gap := (s.first + 1) / 2; l.Other && 2*gap < end; gap++ {
				if gapBefore(l, gap) {
					numbers = append(numbers, only(otherNumber(l)))
					break
				}
			}
		}
		return merged(numbers)
	}
}

// maxCaseAxes bounds the work of planning for a CASE_N that tests many different expressions.
const maxCaseAxes = 8

// caseAxes returns an axis, not yet cut, for each expression that the conditions compare or test for NULL.
func caseAxes(conditions []plan.Expr) (axes []*axis) {
	for _, c := range conditions {
		plan.Contains(c, func(e plan.Expr) bool {
			var operands []plan.Expr
			if form, ok := e.(*plan.Form); ok && (form.Op == plan.In || form.Op == plan.IsNull) {
				operands = form.Args[:1]
			} else if call, ok := e.(*plan.Call); ok && plan.Mirrored(call.Func.Name) != "" {
				operands = call.Args
			}
			for _, operand := range operands {
				operand = uncast(operand)
				of, err := BoundType(operand.Type())
				if err == nil && plan.Contains(operand, varies) && !slices.ContainsFunc(axes, func(a *axis) bool { return a.is(operand) }) {
					axes = append(axes, &axis{operand: operand, of: of})
				}
			}
			return len(axes) >= maxCaseAxes
		})
	}
	return axes[:min(len(axes), maxCaseAxes)]
}

// caseNumbers cuts a at the constants of the level's cases, and maps its cells to the partitions that their rows can reach.
func (l Level) caseNumbers(a *axis) func(cells set) set {
	var exprs []plan.Expr
	tests := make([]*test, len(l.conditions))
	for i, c := range l.conditions {
		tests[i] = a.compile(c, &exprs)
	}
	values, ok := plan.Constants(exprs)
	if !ok {
		return func(set) set { return everything }
	}
	var cuts []types.Value
	for i, v := range values {
		if cut, ok := function.Equivalent(v, exprs[i].Type(), a.of); ok && !v.IsNull() {
			cuts = append(cuts, cut)
		}
	}
	slices.SortFunc(cuts, func(x, y types.Value) int { return types.Compare(a.of, x, y) })
	for _, cut := range slices.CompactFunc(cuts, func(x, y types.Value) bool { return types.Compare(a.of, x, y) == 0 }) {
		a.ranges = append(a.ranges, point(cut))
	}
	outcomes := make([][3]set, len(tests))
	for i, t := range tests {
		for want := range outcomes[i] {
			outcomes[i][want] = a.cells(t, outcome(want), values)
		}
	}
	return func(cells set) set {
		var numbers []span
		for i := 0; i < len(outcomes) && len(cells) > 0; i++ {
			if cells.intersect(outcomes[i][isTrue]) != nil {
				numbers = append(numbers, only(i+1))
			}
			if cells.intersect(outcomes[i][isUnknown]) != nil {
				numbers = append(numbers, only(unknownNumber(l.PartitionLevel)))
			}
			cells = cells.intersect(outcomes[i][isFalse])
		}
		if len(cells) > 0 {
			numbers = append(numbers, only(otherNumber(l.PartitionLevel)))
		}
		return merged(numbers)
	}
}
