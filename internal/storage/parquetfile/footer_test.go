package parquetfile_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
)

// sample has a row group for each row.
func sample(t testing.TB) []byte {
	table, err := array.TableFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "list", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
		{Name: "unsigned", Type: arrow.PrimitiveTypes.Uint32, Nullable: true},
		{Name: "decimal", Type: &arrow.Decimal128Type{Precision: 22, Scale: 2}, Nullable: true},
		{Name: "nanos", Type: arrow.FixedWidthTypes.Timestamp_ns, Nullable: true},
	}, nil), []string{`[{"unsigned": 1, "decimal": "-1.25", "nanos": -1500}, {"unsigned": 4000000000, "decimal": "3.00", "nanos": 2500}, {}]`})
	require.NoError(t, err)
	var file bytes.Buffer
	require.NoError(t, pqarrow.WriteTable(table, &file, 1, nil, pqarrow.DefaultWriterProps()))
	return file.Bytes()
}

func read(file []byte) (*parquetfile.Footer, error) {
	return parquetfile.Read(bytes.NewReader(file), int64(len(file)), "name")
}

func TestBoundsHoldEveryValue(t *testing.T) {
	footer, err := read(sample(t))
	require.NoError(t, err)
	require.EqualValues(t, 3, footer.Rows)
	require.Equal(t, types.Of(types.Int4).ArrayOf(), footer.Fields[0].Type)
	unsigned, decimal, nanos := footer.Fields[1].Bounds, footer.Fields[2].Bounds, footer.Fields[3].Bounds
	require.True(t, unsigned.Max.IsNull() || unsigned.Max.Int() == 4000000000)
	require.Equal(t, []int64{-125, 300, 1}, []int64{decimal.Min.Int(), decimal.Max.Int(), decimal.Nulls})
	require.Equal(t, []int64{-2, 3}, []int64{nanos.Min.Int(), nanos.Max.Int()})
	rescaled, _ := footer.Fields[2].BoundsAs(types.Decimal(22, 1, types.Declared))
	require.True(t, rescaled.Min.IsNull())
}

func withFooter(footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append([]byte(parquetfile.Magic), footer...), uint32(len(footer))), parquetfile.Magic...)
}

func TestFootersPastTheLimits(t *testing.T) {
	const listOfStructs, groupOfOne = "\x29\xfc", "\x55\x02\x00"
	for want, footer := range map[string][]byte{
		"levels deep": append(binary.AppendUvarint([]byte(listOfStructs), 40_000), bytes.Repeat([]byte(groupOfOne), 40_000)...),
		"damaged":     binary.AppendUvarint([]byte("\x49\xfc"), 90_000_000),
	} {
		_, err := read(withFooter(footer))
		require.ErrorContains(t, err, want)
		require.True(t, sqlerr.Is(err, sqlerr.DataCorrupted))
	}
}

func FuzzRead(f *testing.F) {
	file := sample(f)
	end := len(file) - 8
	f.Add(file[end-int(binary.LittleEndian.Uint32(file[end:])) : end])
	f.Fuzz(func(t *testing.T, footer []byte) {
		if _, err := read(withFooter(footer)); err != nil {
			require.ErrorContains(t, err, `"name"`)
		}
	})
}
