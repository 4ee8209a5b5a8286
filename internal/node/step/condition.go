package step

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxConditionValues bounds the list of a condition. A longer one seldom rules a row group out.
const maxConditionValues = 256

// Condition is a [schema.Predicate] as plain data.
type Condition struct {
	Column
	Comparison schema.Comparison
	Values     [][]byte // In the protocol's binary format.
}

// Conditions returns those of some predicates that are on the given columns.
func Conditions(where []schema.Predicate, columns []Column) (conditions []Condition) {
	for _, p := range where {
		at := slices.IndexFunc(columns, func(c Column) bool { return c.Field == p.Column })
		if at < 0 || len(p.Values) > maxConditionValues {
			continue
		}
		c := Condition{Column: columns[at], Comparison: p.Comparison}
		for _, v := range p.Values {
			c.Values = append(c.Values, types.AppendBinary(nil, c.Type, v))
		}
		// Reading a value applies its type's modifiers, which must not move a bound.
		same := func(a, b types.Value) bool { return types.Compare(c.Type, a, b) == 0 }
		if back, err := c.Predicate(); err == nil && slices.EqualFunc(back.Values, p.Values, same) {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// Predicate is the inverse of [Conditions].
func (c Condition) Predicate() (p schema.Predicate, err error) {
	p = schema.Predicate{Column: c.Field, Comparison: c.Comparison, Values: make([]types.Value, len(c.Values))}
	for i := 0; err == nil && i < len(c.Values); i++ {
		p.Values[i], err = types.ParseBinary(c.Type, c.Values[i])
	}
	return p, err
}
