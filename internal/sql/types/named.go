package types

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// MaxLength is the greatest declared length of a char or varchar.
const MaxLength = 10 << 20

// lacking maps each PostgreSQL type that Tarn does not have to what serves instead, if anything.
var lacking = func() map[string]string {
	all := map[string]string{}
	for instead, names := range map[string]string{
		"text":                "xml cidr macaddr macaddr8 citext jsonpath",
		"numeric(19,2)":       "money",
		"timestamptz or time": "timetz",
		"bytea or boolean":    "bit varbit",
		"integer or bigint":   "serial serial2 serial4 serial8 smallserial bigserial",
		"jsonb":               "hstore",
		"": `point line lseg box path polygon circle tsvector tsquery record xid8 cid tid pg_lsn
			int4range int8range numrange daterange tsrange tstzrange
			int4multirange int8multirange nummultirange datemultirange tsmultirange tstzmultirange regdictionary`,
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = instead
		}
	}
	return all
}()

// misnamed maps other databases' names for a type to ours.
var misnamed = map[string]string{
	"string": "text", "clob": "text", "varchar2": "varchar", "nvarchar": "varchar", "blob": "bytea", "binary": "bytea",
	"datetime": "timestamp", "double": "double precision", "number": "numeric", "tinyint": "smallint", "long": "bigint",
}

// byName also has the domains of information_schema, as their base types.
var byName = func() map[string]Type {
	index := map[string]Type{
		"byteint": ByteInt,

		"information_schema.sql_identifier":  Of(Name),
		"information_schema.character_data":  Of(Varchar),
		"information_schema.cardinal_number": Of(Int4),
		"information_schema.yes_or_no":       {Kind: Varchar, Length: 3},
		"information_schema.time_stamp":      {Kind: Timestamptz, SecondDigits: 3},
	}
	for _, t := range All() {
		index[t.InternalName()] = t
	}
	return index
}()

// Named returns the type that pg_type calls name, with modifiers such as a length.
// An array may also be named by its element and [].
func Named(name string, modifiers []int) (Type, error) {
	scalar, array := strings.CutSuffix(name, "[]")
	if t, ok := byName[scalar]; ok {
		if array && t.ArrayForm == Vector {
			return Type{}, errDimensions
		}
		t.Array = t.Array || array
		return t.modified(modifiers)
	}
	err, instead := sqlerr.New(sqlerr.UndefinedObject, "there is no type named %q", name), misnamed[name]
	if substitute, ok := lacking[strings.TrimPrefix(scalar, "_")]; ok {
		err, instead = sqlerr.Unsupported("type %s", name), substitute
	}
	if instead != "" {
		err = err.WithHint("Use %s.", instead)
	}
	return Type{}, err
}

func (t Type) modified(modifiers []int) (Type, error) {
	if len(modifiers) == 0 {
		return t, nil
	}
	n := modifiers[0]
	switch t.Kind {
	case Numeric:
		declared, err := declaredNumeric(modifiers)
		declared.Array = t.Array
		return declared, err
	case Char, Varchar:
		if len(modifiers) > 1 || n < 1 || n > MaxLength {
			return Type{}, sqlerr.New(sqlerr.InvalidParameterValue, "type %s takes one length, from 1 to %d", t, MaxLength)
		}
		t.Length = int32(n)
	case Time, Timestamp, Timestamptz, Interval, PeriodTime, PeriodTimestamp, PeriodTimestamptz:
		if len(modifiers) > 1 || n < 0 {
			return Type{}, sqlerr.New(sqlerr.InvalidParameterValue, "type %s takes one precision, from 0 to 6", t)
		}
		t.SecondDigits = uint8(min(n, 6)) + 1
	default:
		return Type{}, sqlerr.New(sqlerr.SyntaxError, "type %s takes no modifier", t)
	}
	return t, nil
}

func declaredNumeric(modifiers []int) (Type, error) {
	const postgresLimit = 1000
	precision, scale := modifiers[0], 0
	if len(modifiers) > 1 {
		scale = modifiers[1]
	}
	switch {
	case len(modifiers) > 2 || precision < 1 || precision > postgresLimit || max(scale, -scale) > postgresLimit:
		return Type{}, sqlerr.New(sqlerr.InvalidParameterValue,
			"type numeric takes a precision from 1 to %d, and a scale from 0 to the precision", MaxPrecision)
	case precision > MaxPrecision:
		return Type{}, sqlerr.Unsupported("numeric with more than %d digits", MaxPrecision)
	case scale < 0 || scale > precision:
		return Type{}, sqlerr.Unsupported("numeric with a scale below 0 or above its precision")
	}
	return Decimal(precision, scale, Declared), nil
}
