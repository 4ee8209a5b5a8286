//go:build interop

package function_test

import (
	"fmt"
	"math/big"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// spellings are how PostgreSQL writes the entries that are syntax to it.
var spellings = map[string]string{
	"nullif": "nullif(%s)", "greatest": "greatest(%s)", "least": "least(%s)",
	"array_subscript": "(%s)[%s]", "array_slice": "(%s)[%s:%s]",
	"@?": "%s @? %s::jsonpath", "@@": "%s @@ %s::jsonpath",
}

// incomparable matches the descriptions of calls on which PostgreSQL is no guide.
var incomparable = regexp.MustCompile(`^(` + strings.Join([]string{
	`(upper|lower|initcap|!?~~?\*)\(.*[^[:ascii:]]`, // Its C locale knows only the cases of ASCII.
	`right\(.*"-2147483648"::integer`,               // It overflows unawares.
	`array_agg\(.*::jsonb`,                          // Which of two equal values DISTINCT keeps is open.

	`(upper|lower|initcap|casefold|!?~~?\*)\(.*[^[:ascii:]]`,                                    // In the C locale it knows the case of ASCII letters only.
	`right\(.*"-2147483648"`,                                                                    // It overflows.
	`array_agg\(.*::jsonb`,                                                                      // DISTINCT may keep either of 1 and 1.0.
	`(median|jsonb_sort_key|hash(row|bucket|amp))\(`,                                            // It has no such function.
	`(any_value|now|current_\w+|localtime\w*|\w+_timestamp)\(\)`, `any_value\(`, `age\([^,]*\)`, // The answer is not determined.
	`(mode|min|max|percentile_disc)\(.*::interval`,                 // Which of two equal values it returns is open.
	`(min|max)\(.*::(boolean|uuid)`,                                // It has no such overload.
	`.*::xid.*"-\d+"::integer`,                                     // It compares their bits.
	`.*(::|\) )period\(|(prior|next|is_until_\w+)\(`,               // It has no periods.
	`pg_column_size\(`,                                             // It measures its own storage.
	`[<>]=?\(.*::(xid|aclitem)|(<>|is distinct from)\(.*::aclitem`, // It has no such operator.
	`array_(length|lower|upper|n?dims)\("\{\}"`,                    // Its array from zero is empty with a dimension only if it was a vector.
	`timezone\(.*nowhere.*infinity`,                                // It checks no zone for these.
	`to_char\(.*NaN.*PR`,                                           // It cuts the output short.
	`(@\?|jsonb_path_exists)\(.*"-\$`,                              // Only here does it pass over a sign on what is not a number.
}, "|") + `)`)

// inexact matches the functions whose numeric results PostgreSQL rounds to places of its own choice.
var inexact = regexp.MustCompile(`^(/|avg|sqrt|ln|log|exp|power|stddev_\w+|var_\w+|extract)$`)

type oracle struct {
	conn   *pgconn.PgConn
	engine *pool.Pool
}

func connect(t *testing.T) *oracle {
	url := os.Getenv("TARN_TEST_POSTGRES")
	require.NotEmpty(t, url, "TARN_TEST_POSTGRES must be the URL of a PostgreSQL database with the C locale")
	conn, err := pgconn.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close(t.Context()) })
	return &oracle{conn, startEngine(t)}
}

// answer is PostgreSQL's first column, as text.
type answer struct {
	texts []*string
	oid   uint32
	err   *pgconn.PgError
}

func (o *oracle) ask(t *testing.T, tr *trial, sql string) (a answer) {
	results, err := o.conn.Exec(t.Context(), fmt.Sprintf("SET TIME ZONE '%s'; %s", tr.env.Zone, sql)).ReadAll()
	if err != nil {
		require.ErrorAs(t, err, &a.err)
		return a
	}
	last := results[len(results)-1]
	for _, row := range last.Rows {
		var text *string
		if row[0] != nil {
			text = new(string(row[0]))
		}
		a.texts, a.oid = append(a.texts, text), last.FieldDescriptions[0].DataTypeOID
	}
	return a
}

func (tr *trial) literal(t types.Type, v types.Value) string {
	if v.IsNull() {
		return "NULL::" + spell(t)
	}
	return "'" + strings.ReplaceAll(tr.print(t, v), "'", "''") + "'::" + spell(t)
}

// inPostgres spells the call on these arguments.
func (tr *trial) inPostgres(args []string) string {
	list, spelling := strings.Join(args, ", "), spellings[tr.name]
	switch {
	case tr.name == function.CastName:
		return fmt.Sprintf("CAST(%s AS %s)", list, spell(tr.call.Result))
	case strings.Count(spelling, "%") > 1:
		for _, arg := range args {
			before, after, _ := strings.Cut(spelling, "%s")
			spelling = before + strings.ReplaceAll(arg, "%", "\x00") + after
		}
		return strings.ReplaceAll(spelling, "\x00", "%")
	case strings.HasPrefix(tr.name, "jsonb_path_"):
		return fmt.Sprintf("%s(%s, %s::jsonpath, %s)", tr.name, args[0], args[1], strings.Join(args[2:], ", "))
	case spelling != "":
		return fmt.Sprintf(spelling, list)
	case strings.ContainsAny(tr.name, "+-*/<>=~!@#%^&|? "):
		return strings.Join(args[:len(args)-1], "") + " " + tr.name + " " + args[len(args)-1]
	}
	return fmt.Sprintf("pg_catalog.%q(%s)", tr.name, list)
}

// matches reports whether one of our values is PostgreSQL's, as nearly as our type can hold it.
func (tr *trial) matches(t types.Type, ours types.Value, theirs *string, tolerance float64) bool {
	if ours.IsNull() || theirs == nil {
		return ours.IsNull() && theirs == nil
	}
	text := tr.print(t, ours)
	switch {
	case text == *theirs:
		return true
	case t.IsFloat():
		f, err := strconv.ParseFloat(*theirs, 64)
		return err == nil && nearlyEqual(ours.Float(), f, tolerance)
	case t.Is(types.Numeric):
		a, _ := new(big.Rat).SetString(text)
		b, ok := new(big.Rat).SetString(*theirs)
		if !ok {
			return false
		}
		places, slack := int(t.Scale), "0.5"
		if _, fraction, _ := strings.Cut(*theirs, "."); inexact.MatchString(tr.name) {
			places, slack = min(places, len(fraction)), "1"
		}
		limit, _ := new(big.Rat).SetString(fmt.Sprintf("%se-%d", slack, places))
		return a.Sub(a, b).Abs(a).Cmp(limit) <= 0
	case t.Kind == types.Numeric, t.Kind == types.Char, t.Kind == types.Float8:
		// Here a value's scale and padding are those of its type.
		parsed, err := types.ParseText(t, *theirs, &tr.env)
		if err == nil && t.Kind == types.Float8 && len(parsed.Elements()) == len(ours.Elements()) {
			for i, v := range parsed.Elements() {
				if !nearlyEqual(v.Float(), ours.Elements()[i].Float(), tolerance) {
					return false
				}
			}
			return true
		}
		return err == nil && tr.print(t, parsed) == text
	}
	return false
}

// compare reports whether our values, or our error, are PostgreSQL's answer to sql.
func (o *oracle) compare(t *testing.T, tr *trial, sql string, values []types.Value, err *sqlerr.Error, tolerance float64) bool {
	theirs, result := o.ask(t, tr, sql), tr.call.Result
	var ours, shown []string
	same := err == nil && theirs.err == nil && len(values) == len(theirs.texts)
	for i, text := range theirs.texts {
		same = same && tr.matches(result, values[i], text, tolerance)
		if shown = append(shown, "NULL"); text != nil {
			shown[i] = *text
			// A value that our type cannot hold may be refused.
			if _, refusal := types.ParseText(result, *text, &tr.env); refusal != nil && err != nil {
				return true
			}
		}
	}
	switch {
	case err != nil && (err.Code == sqlerr.FeatureNotSupported || theirs.err != nil && theirs.err.Code == string(err.Code)):
		return true
	case same && theirs.oid != 0 && theirs.oid != result.OID():
		t.Errorf("%s\n    has type %s, and in PostgreSQL the type with OID %d", sql, result, theirs.oid)
		return false
	case same:
		return true
	case theirs.err != nil:
		shown = []string{theirs.err.Code, theirs.err.Message}
	}
	for _, v := range values {
		ours = append(ours, tr.print(result, v))
	}
	if err != nil {
		ours = []string{string(err.Code), err.Message}
	}
	t.Errorf("%s in %s\n    Tarn:       %q as %s\n    PostgreSQL: %q", sql, tr.env.Zone, ours, spell(result), shown)
	return false
}

func (o *oracle) checkRows(t *testing.T, _ *generator, tr *trial) {
	if tr.context == function.Assignment && tr.call.Result.Length > 0 {
		return // PostgreSQL has no expression for this cast.
	}
	var outcomes []outcome
	if tr.call.Body() != nil {
		outcomes = tr.inGo(t)
	} else {
		outcomes = tr.eachInEngine(t, o.engine, tr.rows)
	}
	for i, row := range tr.rows {
		args := make([]string, len(row))
		for j, v := range row {
			args[j] = tr.literal(tr.call.Args[j], v)
		}
		if !incomparable.MatchString(tr.describe(row)) &&
			!o.compare(t, tr, "SELECT "+tr.inPostgres(args), []types.Value{outcomes[i].value}, outcomes[i].err, 1e-15) {
			return
		}
	}
}

func (o *oracle) checkGroup(t *testing.T, g *generator, tr *trial) {
	if incomparable.MatchString(tr.describe(tr.rows[0])) {
		return
	}
	tr.drawClauses(g)
	c, args := tr.clauses, make([]string, len(tr.operands))
	for i, t := range tr.call.Args {
		if args[i] = fmt.Sprintf("c%d", i); tr.operands[i].Constant != nil || tr.call.Func.Kind == function.OrderedSet && i < len(args)-1 {
			args[i] = tr.literal(t, tr.rows[0][i])
		}
	}
	clause := func(present bool, sql string) string { return map[bool]string{true: sql}[present] }
	call := clause(c.Distinct, "DISTINCT ") + strings.Join(args, ", ") + clause(c.OrderBy != "", " ORDER BY "+c.OrderBy)
	switch last := len(args) - 1; {
	case tr.call.Func.Kind == function.OrderedSet:
		call = strings.Join(args[:last], "") + ") WITHIN GROUP (ORDER BY " + args[last] + clause(c.Descending, " DESC") +
			" NULLS " + map[bool]string{true: "FIRST", false: "LAST"}[c.NullsFirst]
	case tr.call.Func.Kind == function.Aggregate && last < 0:
		call = "*"
	}
	sql := "SELECT " + tr.name + "(" + call + ")" + clause(c.Filter != "", " FILTER (WHERE "+c.Filter+")") +
		clause(c.Over != "", " OVER "+c.Over) + " FROM " + tr.table(tr.rows, tr.literal) + tr.unlessAggregate(" ORDER BY n")
	values, err := tr.inEngine(t, o.engine, tr.rows)
	o.compare(t, tr, sql, values, err, 1e-6)
}

func TestEntriesAgreeWithPostgreSQL(t *testing.T) {
	eachEntry(t, connect(t).checkRows, function.Scalar)
}

// resolvedOtherwise matches the known differences: json is refused at once and not at the
// first row, char mixed with another string is not char, and NULLIF widens mixed times.
var resolvedOtherwise = regexp.MustCompile(`character \|\| NULL::text\[|greatest\((.*::json\b|NULL::character, NULL::(text|character v))|nullif\(NULL::(date|time|interval).*(time zone|interval)\)`)

// TestResolutionAgreesWithPostgreSQL tries every combination of argument types, untyped included.
func TestResolutionAgreesWithPostgreSQL(t *testing.T) {
	o := connect(t)
	var choices []types.Type
	for k := types.Unknown; k <= types.JSONB; k++ {
		choices = append(choices, types.Of(k))
	}
	choices = append(choices, types.Of(types.OID), types.Of(types.Name), types.Of(types.Int4).ArrayOf(), types.Of(types.Text).ArrayOf())
	check := func(name string, ts ...types.Type) {
		tr := &trial{name: name}
		var args []function.Arg
		var texts []string
		for _, arg := range ts {
			args = append(args, function.Arg{Type: arg})
			texts = append(texts, strings.TrimSuffix("NULL::"+arg.String(), "::unknown"))
		}
		sql := "SELECT " + tr.inPostgres(texts)
		if resolvedOtherwise.MatchString(sql) {
			return
		}
		call, err := function.Resolve(name, args)
		switch theirs, refusal := o.conn.Prepare(t.Context(), "", sql, nil); {
		case refusal != nil && err == nil && !slices.ContainsFunc(ts, func(t types.Type) bool { return t.Kind == types.Unknown }):
			t.Errorf("%s resolves, and in PostgreSQL gives %v", sql, refusal)
		case refusal != nil: // It has more types for an untyped argument to be.
		case err != nil:
			if _, have := types.FromOID(theirs.Fields[0].DataTypeOID); have {
				t.Errorf("%s resolves in PostgreSQL, and gives %v", sql, err)
			}
		case theirs.Fields[0].DataTypeOID != call.Result.OID():
			t.Errorf("%s has type %s, and in PostgreSQL the type with OID %d", sql, call.Result, theirs.Fields[0].DataTypeOID)
		}
	}
	for _, a := range choices {
		for _, name := range words("-|abs|round|sqrt|ln|ceil|sign|sum|avg|stddev|length") {
			check(name, a)
		}
		for _, b := range choices {
			for _, name := range append(words("+|-|*|/|%|^|&|=|<|round|log|gcd|greatest|nullif"), "||") {
				check(name, a, b)
			}
		}
	}
}

func TestCastsAgreeWithPostgreSQL(t *testing.T) { eachCast(t, connect(t).checkRows) }

func TestEntriesOverGroupsAgreeWithPostgreSQL(t *testing.T) {
	eachEntry(t, connect(t).checkGroup, function.Aggregate, function.OrderedSet, function.Window)
}
