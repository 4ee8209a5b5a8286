package parquetfile

import (
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	pq "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// boundsOf combines the statistics of a column in some row groups. It returns nil if one has none.
func boundsOf(m *metadata.FileMetaData, first, end, leaf int, f *Field) *bounds.Range {
	var sets []bounds.Set
	for _, group := range m.RowGroups[first:end] {
		stats := group.Columns[leaf].MetaData.Statistics
		if group.NumRows == 0 {
			continue
		} else if stats == nil {
			return nil
		}
		r := bounds.Range{Type: f.Type, Rows: group.NumRows, Nulls: stats.GetNullCount(), HasNaN: f.Type.IsFloat()}
		if stats.NullCount == nil || r.Nulls < 0 || r.Nulls > r.Rows {
			r.Rows, r.Nulls = 2, 1
		}
		// The older pair of bounds was often taken in the wrong order.
		r.Min, r.Max = f.bound(stats.MinValue, 0), f.bound(stats.MaxValue, 1)
		sets = append(sets, bounds.Set{0: r})
	}
	if sets == nil {
		return nil
	}
	r := bounds.Union(sets)[0].Shortened()
	return &r
}

// bound reads a value in the plain encoding, or returns NULL. One in nanoseconds is moved up by slack microseconds.
func (f *Field) bound(data []byte, slack int64) types.Value {
	t, physical := f.Type, f.leaf.PhysicalType()
	var n int64
	switch {
	case data == nil:
		return types.Null
	case physical == parquet.Types.Int32 && len(data) == 4:
		n = int64(int32(binary.LittleEndian.Uint32(data)))
	case physical == parquet.Types.Int64 && len(data) == 8:
		n = int64(binary.LittleEndian.Uint64(data))
	case physical == parquet.Types.Float && len(data) == 4:
		return floatBound(float64(math.Float32frombits(binary.LittleEndian.Uint32(data))))
	case physical == parquet.Types.Double && len(data) == 8:
		return floatBound(math.Float64frombits(binary.LittleEndian.Uint64(data)))
	case t.Is(types.Bool) && len(data) == 1:
		return types.NewBool(data[0] != 0)
	case t.Is(types.Text) && utf8.Valid(data):
		return types.NewString(string(data))
	case t.Is(types.Numeric) && physical == parquet.Types.FixedLenByteArray && len(data) > 0 && len(data) <= 16:
		wide := append(slices.Repeat([]byte{byte(int8(data[0]) >> 7)}, 16-len(data)), data...)
		return types.NewInt128(int64(binary.BigEndian.Uint64(wide)), binary.BigEndian.Uint64(wide[8:]))
	default:
		return types.Null
	}
	switch logical := f.leaf.LogicalType().(type) {
	case pq.IntLogicalType:
		if n < 0 && !logical.IsSigned() {
			return types.Null
		}
	case pq.TemporalLogicalType:
		switch unit := logical.TimeUnit(); {
		case unit == pq.TimeUnitNanos:
			n = n/1000 + 2*slack - 1
		case unit == pq.TimeUnitMillis && (n > math.MaxInt64/1000 || n < math.MinInt64/1000):
			return types.Null
		case unit == pq.TimeUnitMillis:
			n *= 1000
		}
	}
	if t.Kind == types.Unknown || t.IsFloat() {
		return types.Null
	}
	return types.NewInt(n)
}

func floatBound(f float64) types.Value {
	if math.IsNaN(f) {
		return types.Null
	}
	return types.NewFloat(f)
}

// BoundsAs returns the bounds of a column that is read as t, if they carry over.
func (f *Field) BoundsAs(t types.Type) (r bounds.Range, known bool) {
	if f.Bounds == nil || t.Array {
		return r, false
	}
	r = *f.Bounds
	from := r.Type
	r.Type = t
	switch {
	case from.Kind == t.Kind && from.Scale == t.Scale, from.IsInteger() && t.IsInteger(), from.Is(types.Float4) && t.Is(types.Float8):
	case from.Is(types.Text) && t.Is(types.Varchar) && t.Length == 0:
	default:
		r.Min, r.Max, r.HasNaN = types.Null, types.Null, t.IsFloat()
	}
	return r, true
}

// GroupBounds returns the bounds in one row group of the column that [Find] gives, read as t.
func GroupBounds(m *metadata.FileMetaData, group int, id int32, names []string, t types.Type) (r bounds.Range, known bool) {
	root := m.Schema.Root()
	fields := make([]Field, root.NumFields())
	for i := range fields {
		fields[i] = Field{Name: root.Field(i).Name(), ID: max(root.Field(i).FieldID(), 0)}
	}
	at := Find(fields, id, names)
	if at < 0 {
		return r, false
	}
	f := describe(root.Field(at))
	if leaf := m.Schema.ColumnIndexByNode(root.Field(at)); f.leaf != nil && leaf >= 0 && leaf < len(m.RowGroups[group].Columns) {
		f.Bounds = boundsOf(m, group, group+1, leaf, &f)
	}
	return f.BoundsAs(t)
}
