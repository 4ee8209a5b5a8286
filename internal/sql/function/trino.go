package function

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// In Trino's SQL an operand has exactly the type that [TrinoType] gives, and a date or a timestamp lies in
// the years 1 to 9999. An expression gives the Go body's value or else fails. It may fail where the body does
// not, and with any error, since a query that fails there is run again here.

// TrinoAssumptions is a condition that holds if Trino keeps the places of decimals as the table's forms expect.
const TrinoAssumptions = "typeof(CAST(1 AS DECIMAL(38,10)) * CAST(1 AS DECIMAL(38,10))) = 'decimal(38,20)'" +
	" AND typeof(CAST(1 AS DECIMAL(38,16)) / CAST(1 AS DECIMAL(19,2))) = 'decimal(38,16)'" +
	" AND typeof(CAST(1 AS DECIMAL(38,0)) + CAST(1 AS DECIMAL(38,16))) = 'decimal(38,16)'"

// The others are encoded in ways of our own, or Trino orders them otherwise.
var trinoTypes = map[types.Kind]string{
	types.Bool: "BOOLEAN", types.Int2: "SMALLINT", types.Int4: "INTEGER", types.Int8: "BIGINT", types.Float4: "REAL", types.Float8: "DOUBLE",
	types.Char: "VARCHAR", types.Varchar: "VARCHAR", types.Text: "VARCHAR", types.JSON: "VARCHAR", types.JSONB: "VARCHAR", types.Bytea: "VARBINARY",
	types.Date: "DATE", types.Time: "TIME(6)", types.Timestamp: "TIMESTAMP(6)", types.Timestamptz: "TIMESTAMP(6) WITH TIME ZONE",
}

// TrinoLayouts are the layouts, for package time, in which Trino reads and writes dates and times.
var TrinoLayouts = map[types.Kind]string{
	types.Date: time.DateOnly, types.Time: "15:04:05.000000",
	types.Timestamp: "2006-01-02 15:04:05.000000", types.Timestamptz: "2006-01-02 15:04:05.000000 UTC",
}

// TrinoType returns the type in which Trino holds values of t. It is empty if there is none.
func TrinoType(t types.Type) string {
	switch {
	case t.Array:
		return ""
	case t.Kind == types.Numeric:
		return t.Engine()
	}
	return trinoTypes[t.Kind]
}

// isOpaque reports whether Trino could only pass a value of t on.
func isOpaque(t types.Type) bool {
	return t.IsCollated() || t.Kind == types.JSON || t.Kind == types.JSONB
}

// TrinoCompares reports whether Trino sorts, groups and matches values of t as Tarn does. NaN and -0 keep floats out.
func TrinoCompares(t types.Type) bool { return TrinoType(t) != "" && !isOpaque(t) && !t.IsFloat() }

const microsPerDay = int64(24 * time.Hour / time.Microsecond)

// The first day of the years 1 and 10000. Outside them the two number years otherwise, and only Tarn has infinities.
const firstOrdinaryDay, firstLateDay = -719162, 2932897

// TrinoHolds reports whether a value of a type that Trino has, which is not NULL, means the same there.
func TrinoHolds(t types.Type, v types.Value) bool {
	switch t.Kind {
	case types.Date:
		return v.Int() >= firstOrdinaryDay && v.Int() < firstLateDay
	case types.Timestamp, types.Timestamptz:
		return v.Int() >= firstOrdinaryDay*microsPerDay && v.Int() < firstLateDay*microsPerDay
	case types.Time:
		return v.Int() < microsPerDay
	}
	return !t.IsString() || types.CheckEncoding(v.Str()) == nil
}

// TrinoLiteral returns a constant in Trino's SQL. It is empty if Trino lacks the type or the value.
func TrinoLiteral(t types.Type, v types.Value) string {
	name := TrinoType(t)
	switch {
	case name == "" || !v.IsNull() && !TrinoHolds(t, v):
		return ""
	case v.IsNull():
		return castSQL("NULL", name)
	case t.Is(types.Bool):
		return strconv.FormatBool(v.Bool())
	case t.IsInteger():
		return name + " '" + strconv.FormatInt(v.Int(), 10) + "'"
	case t.Is(types.Bytea):
		return "X'" + hex.EncodeToString([]byte(v.Str())) + "'"
	case t.IsFloat() && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0):
		return name + " '" + strconv.FormatFloat(v.Float(), 'g', -1, 8*int(t.Size())) + "'"
	case t.IsFloat(), t.Is(types.Numeric):
		return castSQL(trinoString(string(types.AppendText(nil, t, v, nil))), name)
	case name == "VARCHAR":
		return "VARCHAR " + trinoString(v.Str())
	}
	micros := v.Int()
	if t.Is(types.Date) {
		micros *= microsPerDay
	}
	word, _, _ := strings.Cut(name, "(")
	return word + " '" + time.UnixMicro(micros).UTC().Format(TrinoLayouts[t.Kind]) + "'"
}

func trinoString(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// EmitTrino returns Trino's expression for a call. It is empty unless that is known to mean the same.
func EmitTrino(site *Site) string {
	f, result := site.Call.Func, site.Call.Result
	shifts := f.Name == "+" || f.Name == "-" // These take a constant interval apart.
	switch {
	case f.trino == nil, TrinoType(result) == "", isOpaque(result), result.Uppercase, result.OneByte && f.Kind == Scalar:
	case slices.ContainsFunc(site.Args, func(o Operand) bool { return isOpaque(o.Type) || TrinoType(o.Type) == "" && !shifts }):
	case site.OrderBy != "", site.IgnoreNulls, site.Over != "" && (site.Distinct || site.Filter != ""):
	case site.Distinct && !TrinoCompares(site.Args[0].Type):
	default:
		return f.trino(site)
	}
	return ""
}

// inTrino gives entries, which must have been defined, their form in Trino's SQL.
func inTrino(form func(*Site) string, signatures ...string) {
	for _, signature := range signatures {
		bySignature[signature].trino = form
	}
}

// filled returns a template with the arguments in place of $1 to $3, and the result's type in place of $T.
func (s *Site) filled(template string) string {
	pairs := []string{"$T", TrinoType(s.Call.Result)}
	for i, o := range s.Args {
		pairs = append(pairs, fmt.Sprint("$", i+1), o.SQL)
	}
	return strings.NewReplacer(pairs...).Replace(template)
}

func trinoForm(template string) func(*Site) string {
	return func(site *Site) string { return site.filled(template) }
}

// failingIf returns a template that gives up on the rows which pass a test.
func failingIf(test, template string) string {
	return "CASE WHEN " + test + " THEN fail('left to Tarn') ELSE " + template + " END"
}

// constantAtLeast reports whether an operand is an integer constant that is not below a number.
func constantAtLeast(o Operand, least int64) bool {
	return o.Constant != nil && !o.Constant.IsNull() && o.Constant.Int() >= least
}
