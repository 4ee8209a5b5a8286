package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// coarser returns what subject casts to a stricter collation, or nil. Strings that are equal under that are equal under their own.
func coarser(subject plan.Expr) plan.Expr {
	if inner := plan.Recollated(subject); inner != nil && inner.Type().Collation > subject.Type().Collation {
		return withoutHarmlessCasts(inner)
	}
	return nil
}

// loosened returns what an equality under a stricter collation says under its subject's own, by which an index is ordered.
func (r restriction) loosened() (_ restriction, ok bool) {
	r.subject, r.whole = coarser(r.subject), nil
	return r, r.subject != nil && r.matches()
}

// ofWholeGroups returns the conditions that keep or drop each group of equal strings as a whole.
func ofWholeGroups(conditions []plan.Expr) []plan.Expr {
	return slices.DeleteFunc(conditions, plan.SeesSpelling)
}

// KeyTest is a predicate on the keys that a column's strings have under a collation. Its values are keys.
type KeyTest struct {
	schema.Predicate
	Collation types.Collation
}

// AsKeyTest returns a test that each row passes which meets a comparison of a collated column with constants.
func AsKeyTest(scan *plan.Scan, condition plan.Expr) (_ KeyTest, ok bool) {
	subject, comparison, operands := dissect(condition)
	if subject == nil || len(operands) == 0 {
		return KeyTest{}, false
	}
	if subject = withoutHarmlessCasts(subject); comparison == schema.In && coarser(subject) != nil {
		subject = coarser(subject)
	}
	column, ok := subject.(*plan.Column)
	if !ok || !column.Of.IsCollated() || column.Of.Array {
		return KeyTest{}, false
	}
	values, constant := plan.Constants(operands)
	if !constant || slices.ContainsFunc(values, types.Value.IsNull) {
		return KeyTest{}, false
	}
	test := KeyTest{schema.Predicate{Column: scan.Fields[slices.Index(scan.Columns, column)], Comparison: comparison}, column.Of.Collation}
	for _, v := range values {
		test.Values = append(test.Values, types.NewString(test.Collation.Key(v.Str())))
	}
	return test, true
}

// collatedPredicates returns what a condition on a collated column says of its keys, which only a column table bounds, and of its bytes.
func collatedPredicates(scan *plan.Scan, condition plan.Expr) (found []schema.Predicate) {
	test, ok := AsKeyTest(scan, condition)
	if !ok {
		return nil
	}
	if scan.Table.InOFS() {
		found = []schema.Predicate{{Column: test.Column.Keys(), Comparison: test.Comparison, Values: test.Values}}
	}
	if test.Comparison != schema.In {
		return found
	}
	if scan.Statistics != nil {
		if stored := test.spelledAs(scan.Statistics.Columns[test.Column].Spelling); stored != nil {
			return append(found, schema.Predicate{Column: test.Column, Comparison: schema.In, Values: stored})
		}
	}
	return append(found, test.span()...)
}

// spelledAs returns the strings that have the test's keys, or nil if some key can be spelled in several ways.
func (t KeyTest) spelledAs(spelling types.Spelling) (stored []types.Value) {
	for _, key := range t.Values {
		text, sure := key.Str(), true
		if t.Collation == types.CaseBlind {
			text, sure = spelling.Respell(text, 0)
		}
		if !sure || !spelling.Trimmed() {
			return nil
		}
		stored = append(stored, types.NewString(text))
	}
	return stored
}

// span bounds the bytes of the strings that have the test's keys.
func (t KeyTest) span() []schema.Predicate {
	low, high := t.Collation.Span(t.Values[0].Str())
	for _, key := range t.Values[1:] {
		from, to := t.Collation.Span(key.Str())
		low, high = min(low, from), max(high, to)
	}
	return []schema.Predicate{
		{Column: t.Column, Comparison: schema.GreaterOrEqual, Values: []types.Value{types.NewString(low)}},
		{Column: t.Column, Comparison: schema.Less, Values: []types.Value{types.NewString(high)}},
	}
}
