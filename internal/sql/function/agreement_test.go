package function_test

// These tests walk the table and hold each entry's SQL equal to its Go body and, under
// the tag interop, both equal to PostgreSQL. To try one function, harder:
//
//	go test ./internal/sql/function -run 'Entries/^round$' -rounds 200 -seed 7

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/worker"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/decimal"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the generated arguments")
	rounds = flag.Int("rounds", 2, "how many sets of argument types to try for each overload")
)

const rowsPerTrial = 16

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "worker" {
		os.Exit(worker.Main())
	}
	os.Exit(m.Run())
}

func startEngine(t *testing.T) *pool.Pool {
	executable, err := os.Executable()
	require.NoError(t, err)
	engine, err := pool.New(pool.Config{Executable: executable, Dir: t.TempDir(), Memory: 1 << 30})
	require.NoError(t, err)
	t.Cleanup(func() { engine.Close() })
	return engine
}

// trial is a call with rows of arguments.
type trial struct {
	name     string
	call     *function.Call
	context  function.Context // Of a cast.
	env      types.Env
	operands []function.Operand
	rows     [][]types.Value
	clauses  function.Site // Of an aggregate or window call.
}

// outcome is a value, or the error in its place.
type outcome struct {
	value types.Value
	err   *sqlerr.Error
}

// newTrial draws arguments of these types, and presents each as a column, a column
// with statistics or a constant. It returns nil if resolve refuses them.
func newTrial(g *generator, name, signature string, ts []types.Type, resolve func([]function.Arg) *function.Call) *trial {
	args := make([]function.Arg, len(ts))
	for i, t := range ts {
		args[i].Type = t
	}
	call := resolve(args)
	if call == nil {
		return nil
	}
	tr := &trial{name: name, env: g.env, rows: make([][]types.Value, rowsPerTrial)}
	for i, t := range call.Args {
		values := g.column(signature, i, t, rowsPerTrial)
		o := function.Operand{SQL: fmt.Sprintf("c%d", i), Type: t, Narrow: t.Is(types.Numeric) && t.Precision <= 18}
		switch isDirect := call.Func.Kind == function.OrderedSet && i < len(ts)-1; {
		case isDirect || name == "ntile" || g.oneIn(4) && len(ts) > 1:
			values = slices.Repeat(values[:1], rowsPerTrial)
			if !isDirect || !g.oneIn(4) || !strings.HasPrefix(name, "percentile") {
				o.SQL, o.Constant = types.Literal(t, values[0]), &values[0]
			}
		case g.oneIn(2) && (t.IsInteger() || t.Is(types.Numeric)):
			for _, v := range values {
				o.Digits = max(o.Digits, digitsOf(v))
			}
			if g.oneIn(2) {
				o = function.Narrowed(o)
			}
		}
		o.Volatile = o.Constant == nil && g.oneIn(5) // Makes an expansion bind it.
		tr.operands, args[i] = append(tr.operands, o), function.Arg{Type: t, Constant: o.Constant}
		for row, v := range values {
			tr.rows[row] = append(tr.rows[row], v)
		}
	}
	if tr.call = resolve(args); tr.call == nil || !slices.Equal(tr.call.Args, call.Args) {
		return nil
	}
	return tr
}

func digitsOf(v types.Value) int {
	high, low := v.Int128()
	return decimal.Decimal{High: high, Low: low}.Digits()
}

// eachEntry runs check on trials of every overload of these kinds, in a subtest for each name.
func eachEntry(t *testing.T, check func(*testing.T, *generator, *trial), kinds ...function.Kind) {
	eachOf(t, function.List(), check, kinds...)
}

func eachOf(t *testing.T, list []function.Overload, check func(*testing.T, *generator, *trial), kinds ...function.Kind) {
	byName := map[string][]function.Overload{}
	var names []string
	for _, o := range list {
		if o.Name == o.Func.Name && o.Func.Volatility != function.Volatile && slices.Contains(kinds, o.Func.Kind) {
			byName[o.Name], names = append(byName[o.Name], o), append(names, o.Name)
		}
	}
	for _, name := range slices.Compact(names) {
		t.Run(strings.ReplaceAll(name, "/", "÷"), func(t *testing.T) {
			for _, o := range byName[name] {
				resolve := func(args []function.Arg) *function.Call {
					if call, err := function.Resolve(name, args); err == nil {
						return call
					}
					return nil
				}
				wanted, done := *rounds, 0
				if strings.Contains(o.Signature, "numeric") || strings.Contains(o.Signature, "any") {
					wanted *= 3 // These have the most types to go wrong with.
				}
				for attempt := 0; done < wanted && attempt < 20*wanted; attempt++ {
					g := newGenerator(*seed, fmt.Sprint(attempt, o.Signature))
					if tr := newTrial(g, name, o.Signature, g.argumentTypes(o.Func), resolve); tr != nil {
						check(t, g, tr)
						done++
					}
				}
				require.NotZero(t, done, "no arguments resolve to %s", o.Signature)
			}
		})
	}
}

// eachCast runs check on trials of the casts between every pair of kinds, and of their arrays.
func eachCast(t *testing.T, check func(*testing.T, *generator, *trial)) {
	for _, from := range castKinds() {
		t.Run(from.InternalName(), func(t *testing.T) {
			for _, to := range castKinds() {
				wanted := *rounds
				if from == types.Numeric || to == types.Numeric {
					wanted *= 3
				}
				for round := range wanted {
					g := newGenerator(*seed, fmt.Sprint(from, to, round))
					source, target, context := g.typeOf(from), g.typeOf(to), pick(g, []function.Context{function.Explicit, function.Explicit, function.Assignment})
					if g.oneIn(6) {
						source.Array, target.Array = !source.IsString() || g.oneIn(2), !target.IsString() || g.oneIn(2)
					}
					if tr := newTrial(g, function.CastName, "", []types.Type{source}, func([]function.Arg) *function.Call {
						call, _ := function.Cast(source, target, context)
						return call
					}); tr != nil {
						tr.context = context
						check(t, g, tr)
					}
				}
			}
		})
	}
}

// inGo evaluates each row with the Go body.
func (tr *trial) inGo(t *testing.T) []outcome {
	body, outcomes := tr.call.Body(), make([]outcome, len(tr.rows))
	for i, row := range tr.rows {
		value, err := body(&tr.env, row)
		if outcomes[i].value = value; err != nil {
			outcomes[i].err = sqlerr.From(err)
			if !tr.call.CanFail() || outcomes[i].err.Code == sqlerr.InternalError {
				t.Errorf("%s must not fail so: %v", tr.describe(row), err)
			}
		}
	}
	return outcomes
}

// inEngine evaluates the call's SQL on rows, and checks what the SQL claims of its result.
func (tr *trial) inEngine(t *testing.T, engine *pool.Pool, rows [][]types.Value) ([]types.Value, *sqlerr.Error) {
	site := tr.clauses
	site.Call, site.Args, site.Env, site.Callbacks = tr.call, tr.operands, &tr.env, &function.Callbacks{}
	result, resultType := function.Emit(&site), tr.call.Result
	resultType.Array = resultType.Array || tr.call.Func.Kind == function.SetReturning
	sql := fmt.Sprintf("SELECT CAST(r AS %s), typeof(r) FROM (SELECT %s AS r%s FROM %s)%s", resultType.Engine(), result.SQL,
		tr.unlessAggregate(", n"), tr.table(rows, types.Literal), tr.unlessAggregate(" ORDER BY n"))
	task := &pool.Task{SQL: sql, Result: []types.Type{resultType, types.Of(types.Text)}, Ordered: true, Env: tr.env, Callbacks: site.Callbacks.List}
	var values []types.Value
	err := engine.Run(t.Context(), task, func(b arrow.RecordBatch) error {
		for _, row := range batchtest.Rows(task.Result, b) {
			values = append(values, row[0])
			if len(values) == 1 && !hasEngineType(result, resultType, row[1].Str()) {
				t.Errorf("the engine's type is %s, for %s with Narrow %t: %s", row[1].Str(), resultType.Engine(), result.Narrow, result.SQL)
			}
			if result.Digits > 0 && digitsOf(row[0]) > result.Digits {
				t.Errorf("%s has more than the %d digits claimed for %s", tr.print(resultType, row[0]), result.Digits, result.SQL)
			}
		}
		return nil
	})
	if err != nil {
		return nil, sqlerr.From(err).WithHint("%s", result.SQL)
	}
	return values, nil
}

func (tr *trial) unlessAggregate(sql string) string {
	if k := tr.call.Func.Kind; (k == function.Aggregate || k == function.OrderedSet) && tr.clauses.Over == "" {
		return ""
	}
	return sql
}

func hasEngineType(o function.Operand, t types.Type, actual string) bool {
	var precision, scale int
	if _, err := fmt.Sscanf(actual, "DECIMAL(%d,%d)", &precision, &scale); err == nil && t.Is(types.Numeric) {
		return scale == int(t.Scale) && (precision <= 18 || !o.Narrow)
	}
	return strings.Replace(actual, "TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ", 1) == t.Engine()
}

// table spells the rows as a table whose column n numbers them.
func (tr *trial) table(rows [][]types.Value, literal func(types.Type, types.Value) string) string {
	names := "n"
	for i := range tr.operands {
		names += fmt.Sprintf(", c%d", i)
	}
	tuples := make([]string, len(rows))
	for n, row := range rows {
		tuples[n] = fmt.Sprint(n)
		for i, v := range row {
			tuples[n] += ", " + literal(tr.call.Args[i], v)
		}
	}
	return "(VALUES (" + strings.Join(tuples, "), (") + ")) AS t(" + names + ")"
}

// eachInEngine evaluates the rows together, or one by one if that fails.
func (tr *trial) eachInEngine(t *testing.T, engine *pool.Pool, rows [][]types.Value) (outcomes []outcome) {
	if len(rows) == 0 {
		return nil
	}
	values, err := tr.inEngine(t, engine, rows)
	for i := range rows {
		switch {
		case err == nil:
			outcomes = append(outcomes, outcome{value: values[i]})
		case len(rows) == 1:
			outcomes = append(outcomes, outcome{err: err})
		default:
			outcomes = append(outcomes, tr.eachInEngine(t, engine, rows[i:i+1])...)
		}
	}
	return outcomes
}

func (tr *trial) print(t types.Type, v types.Value) string {
	if v.IsNull() {
		return "NULL"
	}
	return string(types.AppendText(nil, t, v, &tr.env))
}

func (tr *trial) show(o outcome) string {
	if o.err != nil {
		return fmt.Sprintf("%s (%s %.300s) %.600s", o.err.Code, o.err.Message, o.err.Detail, o.err.Hint)
	}
	return fmt.Sprintf("%q", tr.print(tr.call.Result, o.value))
}

func (tr *trial) describe(row []types.Value) string {
	var args []string
	for i, v := range row {
		t := tr.call.Args[i]
		args = append(args, fmt.Sprintf("%q::%s", tr.print(t, v), spell(t)))
		if tr.operands[i].Constant != nil {
			args[i] += " constant"
		}
	}
	return fmt.Sprintf("%s(%s) %s in %s", tr.name, strings.Join(args, ", "), spell(tr.call.Result), tr.env.Zone)
}

// spell names a type with its modifiers, even those that clients do not see.
func spell(t types.Type) string {
	if t.Kind == types.Numeric && t.Form == types.Derived {
		t.Form = types.Declared
	}
	return t.String()
}

// nearlyEqual lets floats differ by a relative tolerance.
func nearlyEqual(a, b, tolerance float64) bool {
	return a == b || math.IsNaN(a) && math.IsNaN(b) || !math.IsInf(a-b, 0) && math.Abs(a-b) <= tolerance*max(math.Abs(a), math.Abs(b))
}

func (tr *trial) agree(a, b outcome) bool {
	switch t := tr.call.Result; {
	case a.err != nil || b.err != nil:
		return a.err != nil && b.err != nil && a.err.Code == b.err.Code
	case a.value.IsNull() || b.value.IsNull():
		return a.value.IsNull() && b.value.IsNull()
	case tr.call.Func.Approximate:
		return nearlyEqual(a.value.Float(), b.value.Float(), 1e-14)
	case t.IsFloat() && tr.name != function.CastName:
		return nearlyEqual(a.value.Float(), b.value.Float(), 5e-16)
	default:
		return tr.print(t, a.value) == tr.print(t, b.value)
	}
}

// sqlAgreesWithGo sends the rows that succeed in Go to the engine together, and a row for each error alone.
func sqlAgreesWithGo(engine *pool.Pool) func(*testing.T, *generator, *trial) {
	return func(t *testing.T, _ *generator, tr *trial) {
		if tr.call.Body() == nil {
			for i, o := range tr.eachInEngine(t, engine, tr.rows) {
				if o.err != nil && (o.err.Code == sqlerr.InternalError || !tr.call.CanFail()) {
					t.Errorf("%s must not fail so: %s", tr.describe(tr.rows[i]), tr.show(o))
					return
				}
			}
			return
		}
		outcomes := tr.inGo(t)
		if tr.call.Func.SQL == nil {
			return
		}
		rows, wanted := map[string][][]types.Value{}, map[string][]outcome{}
		for i, o := range outcomes {
			var group string
			if o.err != nil {
				group = string(o.err.Code)
			}
			if o.err == nil || rows[group] == nil {
				rows[group], wanted[group] = append(rows[group], tr.rows[i]), append(wanted[group], o)
			}
		}
		for group := range rows {
			for i, got := range tr.eachInEngine(t, engine, rows[group]) {
				if !tr.agree(got, wanted[group][i]) {
					t.Errorf("%s\n    Go:  %s\n    SQL: %s", tr.describe(rows[group][i]), tr.show(wanted[group][i]), tr.show(got))
					return
				}
			}
		}
	}
}

func TestEntriesAgreeInSQLAndGo(t *testing.T) {
	eachEntry(t, sqlAgreesWithGo(startEngine(t)), function.Scalar)
}

func TestCastsAgreeInSQLAndGo(t *testing.T) { eachCast(t, sqlAgreesWithGo(startEngine(t))) }

// drawClauses gives an aggregate or window call its clauses, in words that both engines read.
func (tr *trial) drawClauses(g *generator) {
	c, kind := &tr.clauses, tr.call.Func.Kind
	if kind != function.Window && g.oneIn(3) {
		c.Filter = pick(g, words("n % 3 > 0|n = 2|n < 0"))
	}
	switch {
	case kind == function.OrderedSet:
		c.Descending, c.NullsFirst = g.oneIn(2), g.oneIn(2)
	case kind == function.Window || g.oneIn(4):
		c.Over = pick(g, words("(ORDER BY n)|(PARTITION BY n % 2 ORDER BY n DESC ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)"))
	case len(tr.operands) == 1 && tr.operands[0].Type.Kind != types.JSON && tr.operands[0].Type.Kind != types.Interval && g.oneIn(3):
		c.Distinct = true // Not of intervals, because which of two equal ones stays is open.
	case len(tr.operands) > 0:
		c.OrderBy = "n"
	}
}

func TestEntriesOverGroupsHaveTheirTypes(t *testing.T) {
	engine := startEngine(t)
	eachEntry(t, func(t *testing.T, g *generator, tr *trial) {
		tr.drawClauses(g)
		if _, err := tr.inEngine(t, engine, tr.rows); err != nil && (!strings.HasPrefix(string(err.Code), "22") || !tr.call.CanFail()) {
			t.Errorf("%s: %s", tr.describe(tr.rows[0]), tr.show(outcome{err: err}))
		}
	}, function.Aggregate, function.OrderedSet, function.Window)
}
