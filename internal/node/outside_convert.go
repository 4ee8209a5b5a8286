package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
)

// No conversion here depends on a session's time zone, since segments keep their results for all sessions.
// A timestamp that states no zone is taken to be in UTC.

// columnOf returns a column's value in a file that has these fields.
func columnOf(fields []parquetfile.Field, m step.Mapping) string {
	at := parquetfile.Find(fields, m.ID, m.Names)
	if at < 0 {
		return cmp.Or(m.Default, null(m.Type))
	}
	return converted(storedName(at), &fields[at], m.Stored, m.Type)
}

// converts reports whether some column of the file has another type than is wanted of it.
func (f *parquetFile) converts(columns []step.Mapping) bool {
	return slices.ContainsFunc(columns, func(m step.Mapping) bool {
		at := parquetfile.Find(f.Fields, m.ID, m.Names)
		return at >= 0 && (f.Fields[at].Type != m.Type || m.Type.Kind == types.JSON)
	})
}

// converted returns a stored value as type t.
func converted(value string, f *parquetfile.Field, stored step.Stored, t types.Type) string {
	switch from := f.Type; {
	case from.Kind == types.Unknown:
		return null(t)
	case t.Is(types.JSONB):
		value, _ = asJSONB(converted(value, f, stored, types.Of(types.JSON)))
	case t.Array && f.Shape == parquetfile.List:
		value = "list_transform(" + value + ", lambda e: " + converted("e", &f.Members[0], memberOf(stored, 0), t.Element()) + ")"
	case t.Is(types.Interval) && f.IsSpan():
		value = decode(value, t)
	case f.Shape != parquetfile.Scalar, t.Is(types.JSON) && !from.Is(types.Text):
		value = asJSON(value, f, stored, 0)
	case t.Is(types.JSON):
		value = "CAST(" + value + " AS JSON)"
	case from.Is(types.Timestamptz) && t.IsString():
		value = "CAST(" + inUTC(value) + " AS VARCHAR) || '+00'"
	case from.Is(types.Timestamptz) && !t.Is(types.Timestamptz):
		value = inUTC(value)
	case t.Is(types.Timestamptz) && (from.Is(types.Timestamp) || from.Is(types.Date)):
		value = "make_timestamptz(epoch_us(CAST(" + value + " AS TIMESTAMP)))"
	case t.Is(types.Timestamptz) && !from.Is(types.Timestamptz):
		return refusal(sqlerr.DatatypeMismatch, t, fmt.Sprintf("a column of type %s cannot be read as %s", from.Name(), t.Name()))
	case from.Is(types.Bytea) && t.IsString():
		value = "decode(" + value + ")"
	case from.Is(types.Text) && t.Is(types.Bytea):
		value = "encode(" + value + ")"
	}
	return fitted("CAST("+value+" AS "+t.Engine()+")", t)
}

// asJSONB normalises JSON text, with the callbacks that it returns.
func asJSONB(value string) (string, []function.Callback) {
	from := types.Of(types.JSON)
	call, _ := function.Cast(from, types.Of(types.JSONB), function.Explicit) // There is such a cast.
	site := &function.Site{Call: call, Args: []function.Operand{{SQL: value, Type: from}}, Env: &types.Env{}, Callbacks: &function.Callbacks{}}
	return call.Func.SQL(site), site.Callbacks.List
}

// callbacks adds to those of a step the ones that its conversions need.
func (a *attempt) callbacks(own []function.Callback) []function.Callback {
	for _, s := range a.sources {
		if s.outside != nil && slices.ContainsFunc(s.outside.stored, func(m step.Mapping) bool { return m.Type.Is(types.JSONB) }) {
			_, needed := asJSONB("NULL")
			return append(slices.Clip(own), needed...)
		}
	}
	return own
}

func inUTC(value string) string { return "make_timestamp(epoch_us(" + value + "))" }

// fitted holds a string to the rules of its type.
func fitted(value string, t types.Type) string {
	if t.Is(types.Char) {
		value = "rtrim(" + value + ", ' ')"
	}
	if t.Length == 0 || t.Array {
		return value
	}
	tooLong := refusal(sqlerr.StringDataRightTruncation, t, "a value is too long for type "+t.String())
	return fmt.Sprintf("CASE WHEN strlen(%[1]s) > %[2]d AND length(%[1]s) > %[2]d THEN %[3]s ELSE %[1]s END", value, t.Length, tooLong)
}

func refusal(code sqlerr.Code, t types.Type, message string) string {
	return "CAST(error(" + textLiteral("TARN"+string(code)+": "+message) + ") AS " + t.Engine() + ")"
}

func textLiteral(text string) string {
	return types.Literal(types.Of(types.Text), types.NewString(text))
}

func memberOf(stored step.Stored, i int) step.Stored {
	if i < len(stored.Members) {
		return stored.Members[i]
	}
	return step.Stored{}
}

// asJSON returns a value, at some depth of lambdas, as JSON text or as NULL. The parts are
// joined as text, since the engine's own functions would pass a decimal through a float.
func asJSON(value string, f *parquetfile.Field, stored step.Stored, depth int) string {
	each := fmt.Sprintf("e%d", depth)
	part := func(value string, at int, stored step.Stored) string {
		if at < 0 {
			return "'null'"
		}
		return "coalesce(" + asJSON(value, &f.Members[at], stored, depth+1) + ", 'null')"
	}
	enclosed := func(brackets, inside string) string {
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN concat('%c', %s, '%c') END", value, brackets[0], inside, brackets[1])
	}
	joined := func(list, item string) string {
		return fmt.Sprintf("list_aggregate(list_transform(%s, lambda %s: %s), 'string_agg', ',')", list, each, item)
	}
	switch f.Shape {
	case parquetfile.List:
		return enclosed("[]", joined(value, part(each, 0, memberOf(stored, 0))))
	case parquetfile.Map:
		key := part("struct_extract("+each+", 'key')", 0, memberOf(stored, 0))
		if !f.Members[0].Type.Is(types.Text) {
			key = "CAST(to_json(trim(" + key + `, '"')) AS VARCHAR)`
		}
		return enclosed("{}", joined("map_entries("+value+")", key+" || ':' || "+part("struct_extract("+each+", 'value')", 1, memberOf(stored, 1))))
	case parquetfile.Struct:
		pairs := []string{"''"}
		member := func(name string, at int, stored step.Stored) {
			key := jsontext.AppendQuoted([]byte(","[:min(len(pairs)-1, 1)]), strings.ToValidUTF8(name, "\uFFFD"))
			pairs = append(pairs, textLiteral(string(key)+":"), part(fmt.Sprintf("struct_extract_at(%s, %d)", value, at+1), at, stored))
		}
		for _, m := range stored.Members {
			member(m.Name, parquetfile.Find(f.Members, m.ID, m.Names), m)
		}
		for at := 0; stored.Members == nil && at < len(f.Members); at++ {
			member(f.Members[at].Name, at, step.Stored{})
		}
		return enclosed("{}", strings.Join(pairs, ", "))
	}
	return scalarAsJSON(value, f.Type)
}

func scalarAsJSON(value string, t types.Type) string {
	switch {
	case t.IsFloat(): // JSON has no number for these.
		return fmt.Sprintf(`CASE WHEN isfinite(%[1]s) THEN CAST(%[1]s AS VARCHAR) WHEN isnan(%[1]s) THEN '"NaN"' `+
			`WHEN %[1]s > 0 THEN '"Infinity"' WHEN %[1]s < 0 THEN '"-Infinity"' END`, value)
	case t.Is(types.Numeric) && t.Scale == t.Precision: // The engine writes no zero before the point.
		return "regexp_replace(CAST(" + value + ` AS VARCHAR), '^(-?)\.', '\10.')`
	case t.Is(types.Numeric), t.IsInteger():
		return "CAST(" + value + " AS VARCHAR)"
	case t.Is(types.JSON):
		return "CAST(CAST(" + value + " AS JSON) AS VARCHAR)"
	case t.Is(types.Timestamptz):
		value = "replace(CAST(" + inUTC(value) + " AS VARCHAR), ' ', 'T') || '+00:00'"
	case t.Is(types.Timestamp):
		value = "replace(CAST(" + value + " AS VARCHAR), ' ', 'T')"
	case t.Is(types.Bytea):
		value = `'\x' || lower(hex(` + value + "))"
	}
	return "CAST(to_json(" + value + ") AS VARCHAR)"
}
