package node

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func readFooter(path string) (*metadata.FileMetaData, error) {
	reader, err := file.OpenParquetFile(path, false)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader.MetaData(), nil
}

// describeFile takes the metrics of a written file from its footer.
func describeFile(path string, columns []step.WriteColumn) (step.File, error) {
	footer, err := readFooter(path)
	if err != nil {
		return step.File{}, err
	}
	leaves := map[schema.FieldID]int{}
	for i := range footer.Schema.NumColumns() {
		leaves[schema.FieldID(footer.Schema.Column(i).SchemaNode().FieldID())] = i
	}
	f := step.File{Path: path, Size: footer.GetSourceFileSize(), Rows: footer.NumRows, Columns: map[schema.FieldID]step.ColumnMetrics{}}
	for _, c := range columns {
		leaf, ok := leaves[c.Field]
		if !ok { // An array or an interval.
			continue
		}
		metrics, counted := columnMetrics(footer, leaf, c.Type)
		if c.Required && metrics.Nulls > 0 {
			return f, sqlerr.New(sqlerr.NotNullViolation, "column %q is NOT NULL, but a row has no value for it", c.Name)
		}
		if counted {
			f.Columns[c.Field] = metrics
		}
	}
	return f, nil
}

// columnMetrics combines the statistics of a column's row groups. The engine leaves
// out the bounds of a group that holds a NaN, or a long string that it cannot shorten.
func columnMetrics(footer *metadata.FileMetaData, leaf int, t types.Type) (m step.ColumnMetrics, counted bool) {
	// The bytes of JSON do not sort as its values do.
	bounded := t.Kind != types.JSON && t.Kind != types.JSONB
	t.Collation = types.Bytewise
	for _, group := range footer.RowGroups {
		stats := group.Columns[leaf].MetaData.Statistics
		if stats == nil || stats.NullCount == nil {
			return m, false
		}
		m.Nulls += *stats.NullCount
		if *stats.NullCount == group.NumRows {
			continue
		}
		present := stats.MinValue != nil && stats.MaxValue != nil
		m.HasNaN = m.HasNaN || t.IsFloat() && (stats.GetNanCount() > 0 || stats.NanCount == nil && !present)
		if bounded = bounded && present; !bounded {
			m.Min, m.Max = types.Null, types.Null
			continue
		}
		if low := plainValue(t, stats.MinValue); m.Min.IsNull() || types.Compare(t, low, m.Min) < 0 {
			m.Min = low
		}
		if high := plainValue(t, stats.MaxValue); m.Max.IsNull() || types.Compare(t, high, m.Max) > 0 {
			m.Max = high
		}
	}
	return m, true
}

// plainValue reads one value in Parquet's plain encoding, as the engine writes it.
func plainValue(t types.Type, data []byte) types.Value {
	switch {
	case t.IsString() || t.Kind.Held() == types.Text || t.Is(types.Bytea):
		return types.NewString(string(data))
	case t.Is(types.Bool):
		return types.NewBool(data[0] != 0)
	case t.Is(types.Float4):
		return types.NewFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(data))))
	case t.Is(types.Float8):
		return types.NewFloat(math.Float64frombits(binary.LittleEndian.Uint64(data)))
	case len(data) == 4:
		return types.NewInt(int64(int32(binary.LittleEndian.Uint32(data))))
	case len(data) == 8:
		return types.NewInt(int64(binary.LittleEndian.Uint64(data)))
	}
	// A uuid, or a numeric of more than 18 digits.
	return types.NewInt128(int64(binary.BigEndian.Uint64(data)), binary.BigEndian.Uint64(data[8:]))
}
