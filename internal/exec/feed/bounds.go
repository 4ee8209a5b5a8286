package feed

import (
	"math"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// bounds are the extremes of a column of numbers, dates or times that fit in 64 bits.
type bounds struct {
	low, high int64
	unknown   bool
	nulls     bool
}

func newBounds(t types.Type) bounds {
	return bounds{low: math.MaxInt64, high: math.MinInt64, unknown: t.Kind == types.UUID}
}

func (b *bounds) widen(v *batch.Vector) {
	b.nulls = b.nulls || len(v.Valid) > 0
	switch v.Layout {
	case batch.Int16:
		widenBy[int16](b, v)
	case batch.Int32:
		widenBy[int32](b, v)
	case batch.Int64:
		widenBy[int64](b, v)
	case batch.Int128:
		for i, n := range batch.Values[[2]int64](v.Data) {
			if b.unknown = b.unknown || n[1] != n[0]>>63; !v.IsNull(i) {
				b.low, b.high = min(b.low, n[0]), max(b.high, n[0])
			}
		}
	default:
		b.unknown = true
	}
}

func widenBy[T int16 | int32 | int64](b *bounds, v *batch.Vector) {
	low, high := b.low, b.high
	for i, n := range batch.Values[T](v.Data) {
		if !v.IsNull(i) {
			low, high = min(low, int64(n)), max(high, int64(n))
		}
	}
	b.low, b.high = low, high
}

func (b *bounds) merge(other bounds) {
	*b = bounds{min(b.low, other.low), max(b.high, other.high), b.unknown || other.unknown, b.nulls || other.nulls}
}

func (b *bounds) statistics() schema.ColumnStatistics {
	s := schema.ColumnStatistics{NoNulls: !b.nulls}
	if !b.unknown && b.low <= b.high {
		s.Min, s.Max = types.NewInt(b.low), types.NewInt(b.high)
	}
	return s
}
