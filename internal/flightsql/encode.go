package flightsql

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	protocol "github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxBatch keeps a message, whose decimals may be twice as wide, under the 4 MiB that gRPC's clients take by default.
const maxBatch = 3 << 19

// arrowType returns the type in which a client gets values.
func arrowType(t types.Type) arrow.DataType {
	switch {
	case t.Array:
		return arrow.ListOf(arrowType(t.Element()))
	case t.IsPeriod():
		return arrow.StructOf(arrow.Field{Name: "begin", Type: arrowType(t.Bound()), Nullable: true}, arrow.Field{Name: "end", Type: arrowType(t.Bound()), Nullable: true})
	}
	switch t.Kind {
	case types.Bool:
		return arrow.FixedWidthTypes.Boolean
	case types.Numeric:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case types.Interval:
		return arrow.FixedWidthTypes.MonthDayNanoInterval
	case types.UUID:
		return extensions.NewUUIDType()
	}
	if isPrinted(t.Kind) {
		return arrow.BinaryTypes.String
	}
	return batch.Schema([]types.Type{t}).Field(0).Type
}

// isPrinted reports whether a kind is sent as a text that differs from what is held.
func isPrinted(k types.Kind) bool { return k == types.Char || k == types.Inet || k.IsReg() }

func fieldOf(name string, t types.Type) arrow.Field {
	about := map[string]string{protocol.TypeNameKey: t.Name()}
	if t.Is(types.Numeric) {
		about[protocol.PrecisionKey], about[protocol.ScaleKey] = strconv.Itoa(int(t.Precision)), strconv.Itoa(int(t.Scale))
	} else if t.Length > 0 {
		about[protocol.PrecisionKey] = strconv.Itoa(int(t.Length))
	}
	return arrow.Field{Name: name, Type: arrowType(t), Nullable: true, Metadata: arrow.MetadataFrom(about)}
}

// encoder turns batches into those that clients get. Most columns keep their memory.
type encoder struct {
	types  []types.Type
	schema *arrow.Schema
}

func newEncoder(columns []session.Column) *encoder {
	e, fields := &encoder{types: make([]types.Type, len(columns))}, make([]arrow.Field, len(columns))
	for i, c := range columns {
		e.types[i], fields[i] = c.Type, fieldOf(c.Name, c.Type)
	}
	e.schema = arrow.NewSchema(fields, nil)
	return e
}

// encode emits a batch's rows, in as many parts as their size asks for.
func (e *encoder) encode(b arrow.RecordBatch, emit func(arrow.RecordBatch) error) error {
	vectors, size, rows := batch.Vectors(e.types, b), 0, b.NumRows()
	for i, t := range e.types {
		if size += vectors[i].Size(); t.Kind == types.Char && t.Array {
			size += vectors[i].Elements.Rows * int(t.Length)
		} else if t.Kind == types.Char {
			size += vectors[i].Rows * int(t.Length)
		}
	}
	if parts := min(int64(size/maxBatch)+1, rows); parts > 1 {
		step := (rows + parts - 1) / parts
		for first := int64(0); first < rows; first += step {
			if err := e.encode(b.NewSlice(first, min(first+step, rows)), emit); err != nil {
				return err
			}
		}
		return nil
	}
	columns := make([]arrow.Array, len(vectors))
	for i, t := range e.types {
		field := e.schema.Field(i)
		data, fits := encodeVector(t, field.Type, &vectors[i])
		if !fits {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "column %q has a value that Arrow's %s cannot hold", field.Name, field.Type).
				WithHint("Cast the column to text.")
		}
		columns[i] = array.MakeFromData(data)
	}
	return emit(array.NewRecordBatch(e.schema, columns, rows))
}

func encodeVector(t types.Type, as arrow.DataType, v *batch.Vector) (_ arrow.ArrayData, fits bool) {
	const day = 24 * 60 * 60 * 1e6
	fits = true
	switch {
	case t.Array:
		elements, fits := encodeVector(t.Element(), as.(*arrow.ListType).Elem(), v.Elements)
		return dataOf(as, v, []arrow.ArrayData{elements}, arrow.GetBytes(v.Offsets)), fits
	case t.IsPeriod():
		return encodePeriods(t, as, v), true
	case isPrinted(t.Kind):
		offsets, text, read := make([]int32, 1, v.Rows+1), make([]byte, 0, len(v.Data)+v.Rows*int(t.Length)), v.Reader()
		for row := range v.Rows {
			if !v.IsNull(row) {
				text = types.AppendText(text, t, read(row), nil)
			}
			offsets = append(offsets, int32(len(text)))
		}
		return dataOf(as, v, nil, arrow.GetBytes(offsets), text), len(text) <= math.MaxInt32
	case v.Layout == batch.Bytes:
		return dataOf(as, v, nil, arrow.GetBytes(v.Offsets), v.Data), true
	}
	values := v.Data
	switch t.Kind {
	case types.Bool:
		values = make([]byte, bitutil.BytesForBits(int64(v.Rows)))
		for row, b := range v.Data {
			values[row/8] |= b & 1 << (row % 8)
		}
	case types.Numeric:
		if v.Layout == batch.Int64 {
			wide := make([]int64, 2*v.Rows)
			for row, n := range batch.Values[int64](v.Data) {
				wide[2*row], wide[2*row+1] = n, n>>63
			}
			values = arrow.GetBytes(wide)
		}
	case types.UUID:
		values = make([]byte, 0, len(v.Data))
		for _, halves := range batch.Values[[2]uint64](v.Data) {
			values = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(values, halves[1]), halves[0])
		}
	case types.Interval:
		spans := append([]arrow.MonthDayNanoInterval(nil), batch.Values[arrow.MonthDayNanoInterval](v.Data)...)
		for row := range spans {
			micros := spans[row].Nanoseconds
			fits = fits && (v.IsNull(row) || math.MinInt64/1000 <= micros && micros <= math.MaxInt64/1000)
			spans[row].Nanoseconds *= 1000
		}
		values = arrow.GetBytes(spans)
	case types.Date:
		fits = within[int32](v, -types.InfiniteDate, types.InfiniteDate)
	case types.Time:
		fits = within[int64](v, -1, day)
	case types.Timestamp, types.Timestamptz:
		fits = within[int64](v, -types.InfiniteTimestamp, types.InfiniteTimestamp)
	}
	return dataOf(as, v, nil, values), fits
}

// within reports whether all values lie strictly between two.
func within[T int32 | int64](v *batch.Vector, low, high T) bool {
	for row, n := range batch.Values[T](v.Data) {
		if (n <= low || n >= high) && !v.IsNull(row) {
			return false
		}
	}
	return true
}

func encodePeriods(t types.Type, as arrow.DataType, v *batch.Vector) arrow.ArrayData {
	bounds, read := batch.NewBuilder([]types.Type{t.Bound(), t.Bound()}), v.Reader()
	for row := range v.Rows {
		var begin, end int64
		if !v.IsNull(row) {
			begin, end = read(row).Period()
		}
		bounds.AppendRow([]types.Value{types.NewInt(begin), types.NewInt(end)})
	}
	b := bounds.Finish()
	return dataOf(as, v, []arrow.ArrayData{b.Column(0).Data(), b.Column(1).Data()})
}

// dataOf returns an array with the rows and the NULLs of v.
func dataOf(as arrow.DataType, v *batch.Vector, children []arrow.ArrayData, contents ...[]byte) arrow.ArrayData {
	buffers, nulls := []*memory.Buffer{nil}, 0
	if len(v.Valid) > 0 {
		buffers[0], nulls = memory.NewBufferBytes(v.Valid), v.Rows-bitutil.CountSetBits(v.Valid, 0, v.Rows)
	}
	for _, content := range contents {
		buffers = append(buffers, memory.NewBufferBytes(content))
	}
	return array.NewData(as, v.Rows, buffers, children, nulls, 0)
}
