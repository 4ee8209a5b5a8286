package icetype

import (
	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Key describes a partition field as a table's definition does.
func Key(f iceberg.PartitionField) schema.PartitionKey {
	key := schema.PartitionKey{Column: schema.FieldID(f.SourceID()), Transform: f.Transform.String()}
	switch t := f.Transform.(type) {
	case iceberg.BucketTransform:
		key.Transform, key.Width = "bucket", t.NumBuckets
	case iceberg.TruncateTransform:
		key.Transform, key.Width = "truncate", t.Width
	}
	return key
}

// Apply returns the partition value of v, which has a type that the transform applies to.
func Apply(transform iceberg.Transform, source types.Type, v types.Value) types.Value {
	if _, identity := transform.(iceberg.IdentityTransform); identity || v.IsNull() {
		return v
	}
	transformed := transform.Apply(iceberg.Optional[iceberg.Literal]{Val: Literal(source, v), Valid: true})
	result, _ := Value(transformed.Val) // A transform gives only values that Value knows.
	return result
}

// Project returns a predicate that the partition value of every row that meets p meets too, if there is one.
func Project(transform iceberg.Transform, source types.Type, p schema.Predicate) (_ schema.Predicate, ok bool) {
	switch transform.(type) {
	case iceberg.IdentityTransform:
		return p, true
	case iceberg.BucketTransform, iceberg.TruncateTransform, iceberg.TimeTransform:
	default:
		return p, false
	}
	if p.Comparison == schema.IsNull || p.Comparison == schema.IsNotNull {
		return p, true
	}
	if p.Comparison != schema.In && !keepsOrder(transform, source) {
		return p, false
	}
	_, byTime := transform.(iceberg.TimeTransform)
	implied := schema.Predicate{Column: p.Column, Comparison: p.Comparison, Values: make([]types.Value, len(p.Values))}
	for i, v := range p.Values {
		if byTime && p.Comparison == schema.Less && v.Int() > 0 {
			v = types.NewInt(v.Int() - 1) // A range that ends where a partition starts leaves that one out.
		}
		// Early writers put times before 1970 one partition too late, and a very late time overflows its partition's number.
		if byTime && (v.Int() <= 0 || v.Int() > lastTime(source)) {
			return p, false
		}
		implied.Values[i] = Apply(transform, source, v)
	}
	switch p.Comparison {
	case schema.Less:
		implied.Comparison = schema.LessOrEqual
	case schema.Greater:
		implied.Comparison = schema.GreaterOrEqual
	}
	return implied, true
}

// keepsOrder is false of the truncation of numbers, which wraps around at the least of them.
func keepsOrder(transform iceberg.Transform, source types.Type) bool {
	return transform.PreservesOrder() && !source.IsInteger()
}

// lastTime returns the end of the year 9999.
func lastTime(t types.Type) int64 {
	const days, microsInDay = 2_932_897, 86_400_000_000
	if t.Kind == types.Date {
		return days
	}
	return days * microsInDay
}
