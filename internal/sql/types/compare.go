package types

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// Compare orders two values of type t that are not NULL. NaN is the greatest float, NULL the
// greatest element of an array, and strings compare by their collation.
func Compare(t Type, a, b Value) int {
	if t.Array {
		return slices.CompareFunc(a.Elements(), b.Elements(), func(x, y Value) int {
			if x.IsNull() || y.IsNull() {
				return cmp.Compare(NewBool(x.IsNull()).low, NewBool(y.IsNull()).low)
			}
			return Compare(t.Element(), x, y)
		})
	}
	switch t.Kind.Held() {
	case Bool, Int2, Int4, Int8, Date, Time, Timestamp, Timestamptz:
		return cmp.Compare(a.low, b.low)
	case Float4, Float8:
		return cmp.Compare(-b.Float(), -a.Float()) // Package cmp puts NaN first.
	case Numeric:
		return cmp.Or(cmp.Compare(a.high, b.high), cmp.Compare(uint64(a.low), uint64(b.low)))
	case UUID:
		return cmp.Or(cmp.Compare(uint64(a.high), uint64(b.high)), cmp.Compare(uint64(a.low), uint64(b.low)))
	case Interval:
		return a.Interval().Compare(b.Interval())
	case JSONB:
		return jsontext.Compare(a.text, b.text)
	}
	return t.Collation.Compare(a.text, b.text)
}
