package node

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Parquet holds values as the engine does, with two exceptions. Iceberg has no
// smallint, so it is stored as an integer, which the reader casts back. Parquet's
// interval drops microseconds and refuses negatives, so it is stored as a struct.
// In these templates $ is the value.
const (
	intervalStruct = "STRUCT(months INTEGER, days INTEGER, micros BIGINT)"
	encodeInterval = "CASE WHEN $ IS NOT NULL THEN {months: (year($) * 12 + month($))::INTEGER, days: day($)::INTEGER, " +
		"micros: hour($) * 3600000000 + minute($) * 60000000 + microsecond($)} END"
	decodeInterval = "to_months(($).months) + to_days(($).days) + to_microseconds(($).micros)"
)

// encodedType is the engine type as which Parquet is read, before [decode].
func encodedType(t types.Type) string {
	return strings.Replace(t.Engine(), types.Of(types.Interval).Engine(), intervalStruct, 1)
}

func encode(column string, t types.Type) string {
	switch t.Kind {
	case types.Int2:
		t.Kind = types.Int4
	case types.Interval:
		return convert(encodeInterval, column, t)
	}
	return "CAST(" + column + " AS " + t.Engine() + ")"
}

func decode(column string, t types.Type) string {
	if t.Kind == types.Interval {
		return convert(decodeInterval, column, t)
	}
	return column
}

// convert applies a template to a column, or to each element of it.
func convert(template, column string, t types.Type) string {
	if t.Array {
		return "list_transform(" + column + ", lambda e: " + strings.ReplaceAll(template, "$", "e") + ")"
	}
	return strings.ReplaceAll(template, "$", column)
}

// fieldIDs is a column's entry in the FIELD_IDS option of COPY.
func fieldIDs(c step.Column) string {
	field := func(id schema.FieldID) string {
		if c.Type.Kind != types.Interval {
			return fmt.Sprint(id)
		}
		return fmt.Sprintf("{__duckdb_field_id: %d, months: %d, days: %d, micros: %d}",
			id, c.Field+schema.MonthsOffset, c.Field+schema.DaysOffset, c.Field+schema.MicrosOffset)
	}
	if c.Type.Array {
		return fmt.Sprintf("{__duckdb_field_id: %d, element: %s}", c.Field, field(c.Field+schema.ElementOffset))
	}
	return field(c.Field)
}
