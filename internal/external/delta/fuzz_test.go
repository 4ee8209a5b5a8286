package delta

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func FuzzVector(f *testing.F) {
	const oneRow = "\x3a\x30\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x10\x00\x00\x00\x07\x00"
	f.Add([]byte("\xd1\xd3\x39\x64\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" + oneRow))
	f.Add([]byte("\x64\x39\xd3\xd0\x00\x00\x00\x01\x00\x00\x00\x12" + oneRow))
	f.Fuzz(func(t *testing.T, data []byte) {
		if raw, err := decodeZ85(string(data)); err == nil {
			require.Len(t, raw, len(data)/5*4)
		}
		if deleted, err := decodeVector(data); err == nil && deleted.GetCardinality() < 1<<20 {
			require.IsIncreasing(t, deleted.ToArray())
		}
	})
}

func FuzzColumns(f *testing.F) {
	f.Add(`{"type":"struct","fields":[{"name":"a","type":"decimal(20,2)"},{"name":"b","type":"timestamp"},{"name":"c","type":{"type":"array","elementType":"long"}}]}`,
		`{"numRecords":2,"nullCount":{"a":1},"minValues":{"a":-1.5e17,"b":"1970-01-01T00:00:00.000Z"},"maxValues":{"a":3}}`)
	f.Fuzz(func(t *testing.T, columns, stats string) {
		s, err := newShape(&protocol{Reader: 1}, &metadata{Schema: columns})
		if err != nil {
			return
		}
		parsed := parseStatistics(stats)
		for _, c := range s.columns {
			r := parsed.rangeOf(c)
			require.NotEqual(t, types.Unknown, c.Type.Kind)
			require.True(t, r.Nulls >= 0 && r.Nulls <= r.Rows)
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	text := arrow.BinaryTypes.String
	add := arrow.StructOf(arrow.Field{Name: "path", Type: text}, arrow.Field{Name: "partitionValues", Type: arrow.MapOf(text, text)})
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "add", Type: add, Nullable: true}}, nil),
		strings.NewReader(`[{"add": {"path": "a", "partitionValues": [{"key": "k", "value": null}, {"key": "l", "value": "v"}]}}, {}]`))
	require.NoError(f, err)
	var file bytes.Buffer
	require.NoError(f, pqarrow.WriteTable(array.NewTableFromRecords(record.Schema(), []arrow.RecordBatch{record}), &file, 2, nil, pqarrow.DefaultWriterProps()))
	f.Add(file.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		var e edit
		if err := decodeCheckpoint(t.Context(), bytes.NewReader(data), int64(len(data)), "f", e.take); bytes.Equal(data, file.Bytes()) {
			require.NoError(t, err)
			require.Equal(t, map[string]*string{"k": new(""), "l": new("v")}, e.added[0].Partition)
		}
	})
}

func TestADecimalIsWithinTheBoundsOfItsFloat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &column{Column: schema.Column{Type: types.Decimal(38, rapid.IntRange(0, 38).Draw(t, "scale"), types.Declared)}}
		text := fmt.Sprintf("%se-%d", rapid.StringMatching(`-?[1-9][0-9]{0,36}`).Draw(t, "digits"), c.Type.Scale)
		value, err := types.ParseText(c.Type, text, utc)
		require.NoError(t, err)
		lossy, err := json.Number(text).Float64()
		require.NoError(t, err)
		for _, direction := range []int64{-1, 1} {
			bound := c.bound(fmt.Append(nil, lossy), direction)
			require.True(t, bound.IsNull() || int64(types.Compare(c.Type, bound, value))*direction >= 0)
		}
	})
}
