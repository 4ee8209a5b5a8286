// Package icetype maps Tarn's types and values to Iceberg's and back: for columns, bounds and partitions.
//
// It imports only the root package of iceberg-go. Package table of that module takes a tenth of a
// second to initialise, which every worker would pay as it starts.
package icetype

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var primitives = map[types.Kind]iceberg.Type{
	types.Bool: iceberg.BooleanType{}, types.Int2: iceberg.Int32Type{}, types.Int4: iceberg.Int32Type{},
	types.Int8: iceberg.Int64Type{}, types.Float4: iceberg.Float32Type{}, types.Float8: iceberg.Float64Type{},
	types.Bytea: iceberg.BinaryType{}, types.Date: iceberg.DateType{}, types.Time: iceberg.TimeType{},
	types.Timestamp: iceberg.TimestampType{}, types.Timestamptz: iceberg.TimestampTzType{}, types.UUID: iceberg.UUIDType{},
}

// Stored returns the type that stores a column.
func Stored(field schema.FieldID, t types.Type) iceberg.Type {
	switch {
	case t.Array:
		return &iceberg.ListType{ElementID: int(field + schema.ElementOffset), Element: Stored(field, t.Element())}
	case t.Kind == types.Interval:
		return &iceberg.StructType{FieldList: []iceberg.NestedField{
			{ID: int(field + schema.MonthsOffset), Name: "months", Type: iceberg.Int32Type{}},
			{ID: int(field + schema.DaysOffset), Name: "days", Type: iceberg.Int32Type{}},
			{ID: int(field + schema.MicrosOffset), Name: "micros", Type: iceberg.Int64Type{}},
		}}
	case t.Kind == types.Numeric:
		return iceberg.DecimalTypeOf(int(t.Precision), int(t.Scale))
	}
	if primitive, ok := primitives[t.Kind.Held()]; ok {
		return primitive
	}
	return iceberg.StringType{}
}

// SQL returns a type with the values of an Iceberg type; one of Unknown kind if that is nested.
func SQL(t iceberg.Type) types.Type {
	switch t := t.(type) {
	case iceberg.DecimalType:
		return types.Decimal(t.Precision(), t.Scale(), types.Declared)
	case iceberg.StringType:
		return types.Of(types.Text)
	case iceberg.Int32Type:
		return types.Of(types.Int4)
	case iceberg.FixedType:
		return types.Of(types.Bytea)
	}
	for kind, primitive := range primitives {
		if primitive.Equals(t) {
			return types.Of(kind)
		}
	}
	return types.Type{}
}

// Literal converts a value that is not NULL, and neither an array nor an interval.
func Literal(t types.Type, v types.Value) iceberg.Literal {
	high, low := v.Int128()
	switch t.Kind.Held() {
	case types.Bool:
		return iceberg.BoolLiteral(v.Bool())
	case types.Int2, types.Int4:
		return iceberg.Int32Literal(v.Int())
	case types.Int8:
		return iceberg.Int64Literal(v.Int())
	case types.Numeric:
		return iceberg.DecimalLiteral{Val: decimal128.New(high, low), Scale: int(t.Scale)}
	case types.Float4:
		return iceberg.Float32Literal(v.Float())
	case types.Float8:
		return iceberg.Float64Literal(v.Float())
	case types.Bytea:
		return iceberg.BinaryLiteral(v.Str())
	case types.Date:
		return iceberg.DateLiteral(v.Int())
	case types.Time:
		return iceberg.TimeLiteral(v.Int())
	case types.Timestamp, types.Timestamptz:
		return iceberg.TimestampLiteral(v.Int())
	case types.UUID:
		var id iceberg.UUIDLiteral
		binary.BigEndian.PutUint64(id[:], uint64(high))
		binary.BigEndian.PutUint64(id[8:], low)
		return id
	}
	return iceberg.StringLiteral(v.Str())
}

// Value converts a literal, or a partition value as iceberg-go decodes it.
func Value(value any) (types.Value, error) {
	switch v := value.(type) {
	case nil:
		return types.Null, nil
	case iceberg.Literal:
		return Value(v.Any())
	case bool:
		return types.NewBool(v), nil
	case int:
		return types.NewInt(int64(v)), nil
	case int32:
		return types.NewInt(int64(v)), nil
	case int64:
		return types.NewInt(v), nil
	case iceberg.Date:
		return types.NewInt(int64(v)), nil
	case iceberg.Time:
		return types.NewInt(int64(v)), nil
	case iceberg.Timestamp:
		return types.NewInt(int64(v)), nil
	case float32:
		return types.NewFloat(float64(v)), nil
	case float64:
		return types.NewFloat(v), nil
	case string:
		return types.NewString(v), nil
	case []byte:
		return types.NewString(string(v)), nil
	case iceberg.Decimal:
		return types.NewInt128(v.Val.HighBits(), v.Val.LowBits()), nil
	case uuid.UUID:
		return types.NewInt128(int64(binary.BigEndian.Uint64(v[:])), binary.BigEndian.Uint64(v[8:])), nil
	}
	return types.Null, fmt.Errorf("a value has the unexpected type %T", value)
}

// EncodeBound adds a value to a manifest's bounds, unless it is NULL.
func EncodeBound(into map[int][]byte, id int, t types.Type, v types.Value) (err error) {
	if !v.IsNull() {
		into[id], err = Literal(t, v).MarshalBinary()
	}
	return err
}

// BoundIn reads one of a manifest's bounds; NULL if it is not there.
func BoundIn(t iceberg.Type, bounds map[int][]byte, id int) (types.Value, error) {
	if data, ok := bounds[id]; ok {
		return DecodeBound(t, data)
	}
	return types.Null, nil
}

// DecodeBound reads a bound, which may have been written before its column was widened.
func DecodeBound(t iceberg.Type, data []byte) (types.Value, error) {
	switch t.(type) {
	case iceberg.StringType, iceberg.BinaryType, iceberg.FixedType:
		return types.NewString(string(data)), nil
	case iceberg.Int32Type, iceberg.Int64Type:
		if t = iceberg.PrimitiveTypes.Int64; len(data) == 4 {
			t = iceberg.PrimitiveTypes.Int32
		}
	case iceberg.Float32Type, iceberg.Float64Type:
		if t = iceberg.PrimitiveTypes.Float64; len(data) == 4 {
			t = iceberg.PrimitiveTypes.Float32
		}
	}
	bound, err := iceberg.LiteralFromBytes(t, data)
	if err != nil {
		return types.Null, err
	}
	return Value(bound)
}
