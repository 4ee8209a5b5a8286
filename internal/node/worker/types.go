package worker

import (
	"fmt"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// engineTypes holds the type ids of the scalars, by [types.Type.Engine], except decimals.
var engineTypes = map[string]duckdb.Type{
	"BOOLEAN":     duckdb.TypeBoolean,
	"SMALLINT":    duckdb.TypeSmallInt,
	"INTEGER":     duckdb.TypeInteger,
	"BIGINT":      duckdb.TypeBigInt,
	"FLOAT":       duckdb.TypeFloat,
	"DOUBLE":      duckdb.TypeDouble,
	"VARCHAR":     duckdb.TypeVarchar,
	"BLOB":        duckdb.TypeBlob,
	"DATE":        duckdb.TypeDate,
	"TIME":        duckdb.TypeTime,
	"TIMESTAMP":   duckdb.TypeTimestamp,
	"TIMESTAMPTZ": duckdb.TypeTimestampTZ,
	"INTERVAL":    duckdb.TypeInterval,
	"UUID":        duckdb.TypeUUID,
}

// withLogicalType lends the engine's form of t to use.
func withLogicalType(t types.Type, use func(duckdb.LogicalType)) {
	var logical duckdb.LogicalType
	switch {
	case t.Array:
		withLogicalType(t.Element(), func(element duckdb.LogicalType) { logical = duckdb.CreateListType(element) })
	case t.Kind == types.Numeric:
		logical = duckdb.CreateDecimalType(t.Precision, t.Scale)
	default:
		logical = duckdb.CreateLogicalType(engineTypes[t.Engine()])
	}
	defer duckdb.DestroyLogicalType(&logical)
	use(logical)
}

// takeTypeName destroys a logical type, and returns its name as [types.Type.Engine] spells it.
func takeTypeName(logical duckdb.LogicalType) string {
	defer duckdb.DestroyLogicalType(&logical)
	id := duckdb.GetTypeId(logical)
	switch id {
	case duckdb.TypeList:
		return takeTypeName(duckdb.ListTypeChildType(logical)) + "[]"
	case duckdb.TypeDecimal:
		return types.Decimal(int(duckdb.DecimalWidth(logical)), int(duckdb.DecimalScale(logical)), types.Derived).Engine()
	case duckdb.TypeHugeInt:
		return "HUGEINT"
	case duckdb.TypeSQLNull:
		return "NULL"
	}
	for name, known := range engineTypes {
		if id == known {
			return name
		}
	}
	return fmt.Sprintf("type %d", id)
}

// checkResultTypes guards the reading of raw vectors. Where no columns are wanted, only rows are counted.
func checkResultTypes(result *duckdb.Result, want []types.Type) error {
	if count := int(duckdb.ColumnCount(result)); count != len(want) && len(want) > 0 {
		return errEngine.WithDetail("The step gives %d columns, and its plan has %d.", count, len(want))
	}
	for i, t := range want {
		if got := takeTypeName(duckdb.ColumnLogicalType(result, duckdb.IdxT(i))); got != t.Engine() {
			return errEngine.WithDetail("Column %d of the step is %s, and its plan has %s.", i+1, got, t.Engine())
		}
	}
	return nil
}

// engineWidth is the bytes of a value in the engine's vectors. Small decimals are narrower there than in a batch.
func engineWidth(t types.Type) int {
	switch {
	case t.Is(types.Numeric) && t.Precision <= 4:
		return 2
	case t.Is(types.Numeric) && t.Precision <= 9:
		return 4
	}
	return batch.LayoutOf(t).Width()
}

func newVectors(ts []types.Type) []batch.Vector {
	vectors := make([]batch.Vector, len(ts))
	for i, t := range ts {
		vectors[i] = batch.NewVector(t)
	}
	return vectors
}
