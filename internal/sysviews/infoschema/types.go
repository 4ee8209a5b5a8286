package infoschema

import (
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// The columns that describe a type, in the order that every table but "columns" has them.
const (
	lengthColumns = "character_maximum_length int4, character_octet_length int4"
	numberColumns = `numeric_precision int4, numeric_precision_radix int4, numeric_scale int4, datetime_precision int4,
		interval_type varchar, interval_precision int4`
	typeColumns  = "data_type varchar, " + lengthColumns + ", character_set_*, collation_*, " + numberColumns
	scopeColumns = "scope_*, maximum_cardinality int4, dtd_identifier"
)

func dataType(t types.Type) string {
	if t.Array {
		return "ARRAY"
	}
	return t.Name()
}

// udt names a type, in the catalog of the object that uses it.
func udt(user row, t types.Type) row {
	return row{user[0], "pg_catalog", t.InternalName()}
}

// unmodified fills typeColumns, a udt and scopeColumns for a type of which only the name is told.
func unmodified(name string, udt row, identifier string) row {
	return join(row{name}, nulls(14), udt, nulls(4), row{identifier})
}

// These give one property of a type, or nil if it has none.

func maxLength(t types.Type) any {
	if !t.Is(types.Char) && !t.Is(types.Varchar) {
		return nil
	}
	return dictionary.OrNull(int(t.Length))
}

func octetLength(t types.Type) any {
	const longestCharacter, longestValue = 4, 1 << 30
	switch {
	case !t.Is(types.Char) && !t.Is(types.Varchar) && !t.Is(types.Text):
		return nil
	case t.Length == 0:
		return longestValue
	}
	return int(t.Length) * longestCharacter
}

func isDeclaredNumeric(t types.Type) bool { return t.Is(types.Numeric) && t.Modifier() >= 0 }

func precision(t types.Type) any {
	switch {
	case t.IsInteger():
		return 8 * int(t.Size())
	case t.Is(types.Float4):
		return 24
	case t.Is(types.Float8):
		return 53
	case isDeclaredNumeric(t):
		return int(t.Precision)
	}
	return nil
}

func radix(t types.Type) any {
	switch {
	case t.IsInteger(), t.IsFloat():
		return 2
	case t.Is(types.Numeric):
		return 10
	}
	return nil
}

func scale(t types.Type) any {
	if !t.IsInteger() && !isDeclaredNumeric(t) {
		return nil
	}
	return int(t.Scale)
}

func secondDigits(t types.Type) any {
	switch {
	case t.Is(types.Date):
		return 0
	case !t.Is(types.Time) && !t.Is(types.Timestamp) && !t.Is(types.Timestamptz) && !t.Is(types.Interval):
		return nil
	case t.SecondDigits == 0:
		return 6
	}
	return int(t.SecondDigits) - 1
}

// Tools call these as information_schema._pg_char_max_length(atttypid, atttypmod) and so on.
func init() {
	for name, property := range map[string]func(types.Type) any{
		"_pg_char_max_length(oid, int4) int4": maxLength, "_pg_char_octet_length(oid, int4) int4": octetLength,
		"_pg_numeric_precision(oid, int4) int4": precision, "_pg_numeric_precision_radix(oid, int4) int4": radix,
		"_pg_numeric_scale(oid, int4) int4": scale, "_pg_datetime_precision(oid, int4) int4": secondDigits,
		"_pg_interval_type(oid, int4) text": func(types.Type) any { return nil }, // No type keeps an interval's fields.
	} {
		dictionary.AddFunction("information_schema."+name, func(_ *dictionary.Dictionary, args []types.Value) (types.Value, error) {
			if t, known := types.FromOID(uint32(args[0].Int())); known {
				if n, has := property(t.WithModifier(int32(args[1].Int()))).(int); has {
					return types.NewInt(int64(n)), nil
				}
			}
			return types.Null, nil
		})
	}
	addByRelation("element_types", "object_*, object_type varchar, collection_type_identifier, "+typeColumns+", udt_*, "+scopeColumns, "",
		func(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
			eachTypeUse(d, r, func(object row, identifier string, t types.Type) {
				if t.Array {
					emit(join(object, row{identifier}, unmodified(dataType(t.Element()), udt(object, t.Element()), "a"+identifier)))
				}
			})
			return nil
		})
	addByRelation("data_type_privileges", "object_*, object_type varchar, dtd_identifier", "",
		func(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
			eachTypeUse(d, r, func(object row, identifier string, _ types.Type) { emit(join(object, row{identifier})) })
			return nil
		})
}

// eachTypeUse visits a table's columns, or a function's result and parameters, with the dtd_identifier of each.
func eachTypeUse(d *dictionary.Dictionary, r *schema.Relation, visit func(object row, identifier string, t types.Type)) {
	if r.Function == nil {
		table := append(nameOf(d, r), "TABLE")
		eachColumn(d, r, func(position int, c *schema.Column) { visit(table, strconv.Itoa(position), c.Type) })
		return
	}
	object := append(specificName(d, r), "ROUTINE")
	if t, single := resultType(r); single {
		visit(object, "0", t)
	}
	for i, p := range parameters(r) {
		visit(object, strconv.Itoa(i+1), p.Type)
	}
}

// collation names that of a column in a table's catalog, unless it is the default.
func collation(table row, t types.Type) row {
	if !t.IsCollated() {
		return nulls(3)
	}
	return row{table[0], "pg_catalog", t.Collation.String()}
}
