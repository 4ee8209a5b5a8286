package differential

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// sqlType is a type and the values that are drawn for it.
type sqlType struct {
	name           string
	oid            uint32
	usual, extreme []string
	// canonical, if set, maps values that are equal and yet print differently to one of them.
	canonical string
}

func newType(name string, oid uint32, usual, extreme string) *sqlType {
	return &sqlType{name: name, oid: oid, usual: strings.Split(usual, "|"), extreme: strings.Split(extreme, "|")}
}

func (t *sqlType) madeCanonical(format string) *sqlType {
	t.canonical = format
	return t
}

const (
	usualTimestamps   = "2021-01-31 08:09:10.123456|2020-02-29 12:00:00|2021-03-14 00:00:00|2021-03-15 12:30:00|1999-12-31 23:59:59.5|2021-01-31 00:00:00"
	extremeTimestamps = "1970-01-01 00:00:00|1969-12-31 23:59:59.999999|2021-03-14 02:30:00|2021-11-07 01:30:00|1883-01-01 00:00:01|" +
		"0044-03-15 11:00:00 BC|12345-06-07 08:00:00|infinity|-infinity"
	usualJSON   = `null|true|1|2.5|"a"|[]|[1, "a", null]|[1, 2, 3]|{"a": 1}|{"a": [1, 2], "b": "x"}|{"b": {"a": null}, "a": "x"}`
	extremeJSON = `{}|"é\n"|-2.50|1e2|[[1,2],{"a":null}]|{"a":1,"a":2}| [ true ] |{"":""}|12345678901234567890`
)

var (
	boolean  = newType("bool", pgtype.BoolOID, "t|f", "t|f")
	smallint = newType("int2", pgtype.Int2OID, "0|1|2|3|-1|7|12", "32767|-32768|255|-1|0")
	integer  = newType("int4", pgtype.Int4OID, "0|1|2|3|5|-1|-4|10|42|100", "2147483647|-2147483647|65536|46341|-1|0|32768")
	bigint   = newType("int8", pgtype.Int8OID, "0|1|2|3|-5|20|1000", "9223372036854775807|-9223372036854775808|4294967296|9007199254740993|-2147483648|-1|0")
	numeric  = newType("numeric", pgtype.NumericOID, "0|1|2.0|0.5|-0.5|2.5|1.25|-7.75|10.10|3|99.99", "9999999.99|-9999999.99|0.01|0.005|-0.000001|32767.5|0.00|1234567.891")
	float4   = newType("float4", pgtype.Float4OID, "0|1|-1|0.5|2.5|-3.5|0.1|100", "-0|3e38|1e-40|16777216|2147483648|NaN|Infinity|-Infinity").
			madeCanonical("({} + 0::float4)")
	float8 = newType("float8", pgtype.Float8OID, "0|1|-1|0.5|2|2.5|-3.5|0.1|45|1000", "-0|1e15|1.7e308|1e-300|2147483647.5|9.223372036854776e18|NaN|Infinity|-Infinity").
		madeCanonical("({} + 0::float8)")
	char    = newType("char(5)", pgtype.BPCharOID, "a|ab|abc|B||12", "a  | a|é|abcde|%")
	varchar = newType("varchar", pgtype.VarcharOID, "a|ab|abc|B||12|a b", "a  | a|é|abcdefghij|_")
	text    = newType("text", pgtype.TextOID, "a|b|ab|abc|A||Hello, World|a,b,,c|12|a b", `abc  | a |é|żółć 🙂|it's|a\b|%|a_c|"q"|NULL|{1}|-1.5`)
	bytea   = newType("bytea", pgtype.ByteaOID, `\x|\x61|\x616263|\x0102`, `\x00|\x00ff27|\xc3a9|\x5c61|\x80`)
	date    = newType("date", pgtype.DateOID, "2021-01-31|2020-02-29|2021-03-14|1999-12-31|2024-12-30|2021-02-01",
		"1970-01-01|1582-10-10|0001-01-01|0044-03-15 BC|12345-06-07|infinity|-infinity")
	clock       = newType("time", pgtype.TimeOID, "00:00:00|01:30:00|12:00:00|13:14:15.5", "00:00:00.000001|23:59:59.999999|24:00:00")
	timestamp   = newType("timestamp", pgtype.TimestampOID, usualTimestamps, extremeTimestamps)
	timestamptz = newType("timestamptz", pgtype.TimestamptzOID, usualTimestamps, extremeTimestamps)
	interval    = newType("interval", pgtype.IntervalOID, "0|1 day|-1 day|1 mon|01:30|2 days 03:04:05.5|1 year 2 mons",
		"24:00|30 days|1 mon -1 day|-1 year -2 mons|00:00:00.000001|1 day -01:00|1000:00|100 years").
		madeCanonical("justify_interval(make_interval(secs => date_part('epoch', justify_interval({}))))")
	uuid = newType("uuid", pgtype.UUIDOID, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|10000000-0000-4000-8000-000000000001|7fffffff-ffff-4fff-bfff-ffffffffffff",
		"00000000-0000-0000-0000-000000000000|80000000-0000-7000-8000-000000000001|ffffffff-ffff-ffff-ffff-ffffffffffff")
	json     = newType("json", pgtype.JSONOID, usualJSON, extremeJSON)
	jsonb    = newType("jsonb", pgtype.JSONBOID, usualJSON, extremeJSON)
	integers = newType("int4[]", pgtype.Int4ArrayOID, "{}|{1}|{1,2,3}|{3,1,1}|{2,NULL}", "{NULL}|{2147483647,-2147483648}|{0,NULL,0}")
	texts    = newType("text[]", pgtype.TextArrayOID, "{}|{a}|{a,b}|{b,NULL,ab}", `{""}|{"NULL",NULL}|{"a b","é","q\""}`)
)

var (
	allTypes = []*sqlType{
		boolean, smallint, integer, bigint, numeric, float4, float8, char, varchar, text, bytea,
		date, clock, timestamp, timestamptz, interval, uuid, jsonb, integers, texts, json,
	}
	// Types are drawn from these, in which the common ones repeat. Values of json have no order.
	orderedTypes = slices.Concat(allTypes[:len(allTypes)-1], []*sqlType{integer, integer, integer, integer, bigint, numeric, numeric, text, text, text, boolean, date})
	anyTypes     = append(slices.Clone(orderedTypes), json)

	integerTypes = []*sqlType{smallint, integer, integer, bigint}
	// Each family's types can be compared with each other, and a later one can hold an earlier one's values.
	families = [][]*sqlType{{smallint, integer, bigint, numeric, float4, float8}, {char, varchar, text}, {date, timestamp, timestamptz}}
)

// family returns the types that can be compared with t.
func (t *sqlType) family() []*sqlType {
	for _, family := range families {
		if slices.Contains(family, t) {
			return family
		}
	}
	return []*sqlType{t}
}

// narrower returns t and the types that become t when they are mixed with it.
func (t *sqlType) narrower() []*sqlType {
	if t == varchar || t == text { // Among strings, the first one's type wins.
		return []*sqlType{t}
	}
	return t.family()[:slices.Index(t.family(), t)+1]
}

func typeNamed(name string) *sqlType {
	if at := slices.IndexFunc(allTypes, func(t *sqlType) bool { return strings.TrimSuffix(t.name, "(5)") == name }); at >= 0 {
		return allTypes[at]
	}
	return nil
}
