package nos

import (
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
)

// typeOf returns the type that a column of Parquet is discovered to have.
func typeOf(f *parquetfile.Field) types.Type {
	switch {
	case f.IsSpan():
		return types.Of(types.Interval)
	case f.Shape == parquetfile.List && f.Members[0].IsSpan():
		return types.Of(types.Interval).ArrayOf()
	}
	return f.Type
}

// holds reports whether each value of another type has an equal in t.
func holds(t, other types.Type) bool {
	wider, ok := widen(t, other)
	return ok && wider == t
}

var integerDigits = map[types.Kind]int{types.Int2: 5, types.Int4: 10, types.Int8: 19}

// widen returns a type for the values of two, if they are of one sort. Unknown is that of a column with nothing but NULL.
// Numbers become floats if either is one, since that is what writers make of a column of integers that has a NULL.
func widen(a, b types.Type) (_ types.Type, ok bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	isExact := func(t types.Type) bool { return t.IsInteger() || t.Is(types.Numeric) }
	switch {
	case a == b, a.Kind == types.Unknown, a.IsInteger() && b.IsInteger(), a.IsFloat() && b.IsFloat():
	case a.Is(types.Date) && b.Is(types.Timestamp), a.Is(types.Timestamp) && b.Is(types.Timestamptz):
	case a.Array && b.Array:
		element, ok := widen(a.Element(), b.Element())
		return element.ArrayOf(), ok
	case a.Array && b.Is(types.JSON):
	case a.Is(types.Text) && b.Is(types.JSON):
		return a, true
	case isExact(a) && b.IsFloat():
		return types.Of(types.Float8), true
	case isExact(a) && isExact(b):
		scale := int(max(a.Scale, b.Scale))
		whole := max(integerDigits[a.Kind], int(a.Precision-a.Scale), int(b.Precision-b.Scale))
		return types.Decimal(whole+scale, scale, types.Declared), whole+scale <= types.MaxPrecision
	default:
		return a, false
	}
	return b, true
}
