package flightsql

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// A client's values become texts, which the types' own parsers then check.

var kinds = map[arrow.Type]types.Kind{
	arrow.NULL: types.Text, arrow.STRING: types.Text, arrow.LARGE_STRING: types.Text, arrow.STRING_VIEW: types.Text, arrow.BOOL: types.Bool,
	arrow.INT8: types.Int2, arrow.UINT8: types.Int2, arrow.INT16: types.Int2, arrow.UINT16: types.Int4, arrow.INT32: types.Int4,
	arrow.UINT32: types.Int8, arrow.INT64: types.Int8, arrow.FLOAT16: types.Float4, arrow.FLOAT32: types.Float4, arrow.FLOAT64: types.Float8,
	arrow.BINARY: types.Bytea, arrow.LARGE_BINARY: types.Bytea, arrow.BINARY_VIEW: types.Bytea, arrow.FIXED_SIZE_BINARY: types.Bytea,
	arrow.DATE32: types.Date, arrow.DATE64: types.Date, arrow.TIME32: types.Time, arrow.TIME64: types.Time, arrow.TIMESTAMP: types.Timestamp,
	arrow.DURATION: types.Interval, arrow.INTERVAL_MONTH_DAY_NANO: types.Interval,
}

// typeFor returns the type that holds a client's values.
func typeFor(given arrow.DataType) (types.Type, error) {
	switch t := given.(type) {
	case *extensions.UUIDType:
		return types.Of(types.UUID), nil
	case *extensions.JSONType:
		return types.Of(types.JSON), nil
	case *arrow.DictionaryType:
		return typeFor(t.ValueType)
	case *arrow.Uint64Type:
		return types.Decimal(20, 0, types.Declared), nil
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return types.Of(types.Timestamptz), nil
		}
	case arrow.DecimalType:
		if p, s := t.GetPrecision(), t.GetScale(); 0 <= s && s <= p && p <= types.MaxPrecision {
			return types.Decimal(int(p), int(s), types.Declared), nil
		}
	case arrow.ListLikeType:
		if element, err := typeFor(t.Elem()); err == nil && !element.Array {
			return element.ArrayOf(), nil
		}
	}
	if kind, known := kinds[given.ID()]; known {
		return types.Of(kind), nil
	}
	return types.Type{}, sqlerr.Unsupported("a value of Arrow's type %s", given)
}

// textOf returns a value whose type typeFor has accepted, in the room of an earlier one. It is nil only for NULL.
func textOf(room []byte, column arrow.Array, row int) []byte {
	if room == nil {
		room = []byte{}
	}
	if column.DataType().ID() == arrow.NULL || column.IsNull(row) {
		return nil
	}
	dst := room[:0]
	switch c := column.(type) {
	case *array.Dictionary:
		return textOf(room, c.Dictionary(), c.GetValueIndex(row))
	case *extensions.JSONArray:
		return textOf(room, c.Storage(), row)
	case array.ListLike:
		return appendList(dst, c, row)
	case interface{ Value(int) []byte }:
		return hex.AppendEncode(append(dst, `\x`...), c.Value(row))
	case *array.Float32:
		return strconv.AppendFloat(dst, float64(c.Value(row)), 'g', -1, 32)
	case *array.Decimal32:
		return appendScaled(dst, big.NewInt(int64(c.Value(row))), c)
	case *array.Decimal64:
		return appendScaled(dst, big.NewInt(int64(c.Value(row))), c)
	case *array.Decimal128:
		return appendScaled(dst, c.Value(row).BigInt(), c)
	case *array.Decimal256:
		return appendScaled(dst, c.Value(row).BigInt(), c)
	case *array.Date32:
		return types.AppendText(dst, types.Of(types.Date), types.NewInt(int64(c.Value(row))), nil)
	case *array.Timestamp:
		return appendTimestamp(dst, c.Value(row), c.DataType().(*arrow.TimestampType))
	case *array.Duration:
		return appendSeconds(dst, int64(c.Value(row)), c.DataType().(*arrow.DurationType).Unit)
	case *array.MonthDayNanoInterval:
		span := c.Value(row)
		return appendSeconds(fmt.Appendf(dst, "%+d months %+d days ", span.Months, span.Days), span.Nanoseconds, arrow.Nanosecond)
	}
	return append(dst, column.ValueStr(row)...)
}

func appendScaled(dst []byte, n *big.Int, column arrow.Array) []byte {
	return appendFraction(dst, n, int(column.DataType().(arrow.DecimalType).GetScale()))
}

func appendFraction(dst []byte, n *big.Int, scale int) []byte {
	if n.Sign() < 0 {
		dst = append(dst, '-')
	}
	digits := fmt.Sprintf("%0*d", scale+1, new(big.Int).Abs(n))
	if dst = append(dst, digits[:len(digits)-scale]...); scale > 0 {
		dst = append(append(dst, '.'), digits[len(digits)-scale:]...)
	}
	return dst
}

func appendSeconds(dst []byte, n int64, unit arrow.TimeUnit) []byte {
	return append(appendFraction(dst, big.NewInt(n), 3*int(unit)), " seconds"...)
}

func appendTimestamp(dst []byte, n arrow.Timestamp, t *arrow.TimestampType) []byte {
	at, era := n.ToTime(t.Unit), ""
	year := at.Year()
	if year < 1 {
		year, era = 1-year, " BC"
	}
	if dst = at.AppendFormat(fmt.Appendf(dst, "%04d", year), "-01-02 15:04:05.999999999"); t.TimeZone != "" {
		dst = append(dst, "+00"...)
	}
	return append(dst, era...)
}

func appendList(dst []byte, list array.ListLike, row int) []byte {
	var element []byte
	first, end := list.ValueOffsets(row)
	dst = append(dst, '{')
	for i := first; i < end; i++ {
		if i > first {
			dst = append(dst, ',')
		}
		if element = textOf(element, list.ListValues(), int(i)); element == nil {
			dst = append(dst, "NULL"...)
		} else {
			dst = appendQuoted(dst, element, '\\')
		}
	}
	return append(dst, '}')
}

// appendQuoted writes a text in double quotes, with an escape before each quote and escape in it.
func appendQuoted(dst, text []byte, escape byte) []byte {
	dst = append(dst, '"')
	for _, b := range text {
		if b == '"' || b == escape {
			dst = append(dst, escape)
		}
		dst = append(dst, b)
	}
	return append(dst, '"')
}
