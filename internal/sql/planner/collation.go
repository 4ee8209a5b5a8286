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

// collatedPredicates returns what a condition on a collated column says of its keys and, if the table can
// spell the wanted values in only one way, of its bytes. Buckets and row groups are told apart by the latter.
func collatedPredicates(scan *plan.Scan, condition plan.Expr) (found []schema.Predicate) {
	subject, comparison, operands := dissect(condition)
	if subject == nil || len(operands) == 0 || !scan.Table.InOFS() {
		return nil
	}
	if subject = withoutHarmlessCasts(subject); comparison == schema.In && coarser(subject) != nil {
		subject = coarser(subject)
	}
	column, ok := subject.(*plan.Column)
	values, constant := plan.Constants(operands)
	if !ok || !constant || !column.Of.IsCollated() || column.Of.Array || slices.ContainsFunc(values, types.Value.IsNull) {
		return nil
	}
	field := scan.Fields[slices.Index(scan.Columns, column)]
	var spelling types.Spelling
	if scan.Statistics != nil {
		spelling = scan.Statistics.Columns[field].Spelling
	}
	byKey, byBytes := schema.Predicate{Column: field.Keys(), Comparison: comparison}, schema.Predicate{Column: field, Comparison: schema.In}
	oneWay := comparison == schema.In && spelling.Trimmed()
	for _, v := range values {
		key := column.Of.Collation.Key(v.Str())
		stored, sure := key, true
		if column.Of.Collation == types.CaseBlind {
			stored, sure = spelling.Respell(key, 0)
		}
		byKey.Values, byBytes.Values, oneWay = append(byKey.Values, types.NewString(key)), append(byBytes.Values, types.NewString(stored)), oneWay && sure
	}
	if oneWay {
		return []schema.Predicate{byKey, byBytes}
	}
	return []schema.Predicate{byKey}
}
