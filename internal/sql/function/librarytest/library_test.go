package librarytest_test

import (
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/worker"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func TestMain(m *testing.M) {
	if slices.Equal(os.Args[1:], []string{"worker"}) {
		os.Exit(worker.Main())
	}
	os.Exit(m.Run())
}

func TestLibrary(t *testing.T) {
	executable, err := os.Executable()
	require.NoError(t, err)
	workers, err := pool.New(pool.Config{Executable: executable, Dir: t.TempDir(), Memory: 1 << 30, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer workers.Close()
	location, err := types.LoadZone(zone)
	require.NoError(t, err)

	runCases(t, func(t *testing.T, directive, text string) (string, bool) {
		expr, err := parser.ParseExpr(text)
		require.NoError(t, err, text)
		e := evaluator{t: t, workers: workers, env: &types.Env{Zone: location}, callbacks: &function.Callbacks{}}
		site, err := e.site(expr)
		switch {
		case err != nil:
			return failure(sqlerr.From(err).Code), true
		case directive == "emits":
			site.Args[0] = function.Operand{SQL: "x", Type: site.Args[0].Type}
			sql := regexp.MustCompile(`tarn_\w+`).ReplaceAllString(function.Emit(site).SQL, "go")
			return fmt.Sprintf("%s, can fail: %t", sql, site.Call.CanFail()), true
		case directive == "aggregate":
			return e.aggregate(site, expr.(*ast.Call)), true
		}
		want := e.inEngine(*site, 0)
		for _, columns := range slices.Compact([]int{min(1, len(site.Args)), len(site.Args)}) {
			assert.Equal(t, want, e.inEngine(*site, columns), "%s with %d columns", text, columns)
		}
		if site.Call.Func.Kind == function.Scalar {
			v, err := e.inGo(site)
			assert.Equal(t, want, e.print([][]types.Value{{v}}, []types.Type{site.Call.Result}, err), "%s in Go", text)
			assert.False(t, err != nil && !site.Call.CanFail(), "%s is marked as never failing", text)
		}
		return want, true
	})
}

// evaluator binds one call, whose arguments it folds to constants unless they are columns of source.
type evaluator struct {
	t         *testing.T
	workers   *pool.Pool
	env       *types.Env
	callbacks *function.Callbacks
}

func constant(t types.Type, v types.Value) function.Operand {
	return function.Operand{SQL: types.Literal(t, v), Type: t, Constant: &v}
}

func (e evaluator) operand(expr ast.Expr) function.Operand {
	switch expr := expr.(type) {
	case *ast.Literal:
		return e.literal(expr)
	case *ast.Collate: // Only PostgreSQL needs telling to know Unicode's cases.
		return e.operand(expr.Operand)
	case *ast.ColumnRef:
		if expr.Last() == "n" {
			return function.Operand{SQL: "n", Type: types.Of(types.Int4)}
		}
		return function.Operand{SQL: expr.Last(), Type: types.Of(types.Text)}
	case *ast.Cast:
		to, err := types.Named(expr.Type.Name, expr.Type.Modifiers)
		require.NoError(e.t, err)
		to.Array = expr.Type.Array
		return e.cast(e.operand(expr.Operand), to)
	}
	site, err := e.site(expr)
	require.NoError(e.t, err)
	return e.fold(site)
}

func (e evaluator) literal(l *ast.Literal) function.Operand {
	switch l.Kind {
	case ast.NullLiteral:
		return constant(types.Type{}, types.Null)
	case ast.StringLiteral:
		return constant(types.Type{}, types.NewString(l.Text))
	case ast.BoolLiteral:
		return constant(types.Of(types.Bool), types.NewBool(l.Text == "true"))
	}
	if n, err := strconv.ParseInt(l.Text, 10, 32); err == nil {
		return constant(types.Of(types.Int4), types.NewInt(n))
	}
	v, t, err := types.ParseNumber(l.Text)
	require.NoError(e.t, err)
	return constant(t, v)
}

func (e evaluator) cast(o function.Operand, to types.Type) function.Operand {
	if o.Type == to {
		return o
	}
	if o.Type.Kind == types.Unknown {
		o.Type = types.Of(types.Text)
	}
	cast, err := function.Cast(o.Type, to, function.Explicit)
	require.NoError(e.t, err)
	return e.fold(&function.Site{Call: cast, Args: []function.Operand{o}, Env: e.env})
}

func (e evaluator) fold(site *function.Site) function.Operand {
	if slices.ContainsFunc(site.Args, func(o function.Operand) bool { return o.Constant == nil }) {
		return function.Emit(site)
	}
	v, err := e.inGo(site)
	require.NoError(e.t, err)
	return constant(site.Call.Result, v)
}

func (e evaluator) site(expr ast.Expr) (*function.Site, error) {
	var name string
	var exprs []ast.Expr
	switch expr := expr.(type) {
	case *ast.Call:
		name, exprs = expr.Name.Last(), expr.Args
	case *ast.Operator:
		name, exprs = expr.Op, []ast.Expr{expr.Left, expr.Right}
	case *ast.Subscript:
		if name, exprs = "array_subscript", []ast.Expr{expr.Operand, expr.Low}; expr.Slice {
			name, exprs = "array_slice", append(exprs, expr.High)
		}
	}
	site := &function.Site{Env: e.env, Callbacks: e.callbacks}
	var args []function.Arg
	for _, expr := range exprs {
		o := e.operand(expr)
		site.Args, args = append(site.Args, o), append(args, function.Arg{Type: o.Type, Constant: o.Constant})
	}
	call, err := function.Resolve(name, args)
	if _, defaults, _ := function.Arrange(name, args); err != nil && len(defaults) > 0 {
		for _, arg := range defaults {
			site.Args = append(site.Args, constant(arg.Type, *arg.Constant))
		}
		call, err = function.Resolve(name, append(args, defaults...))
	}
	if err != nil {
		return nil, err
	}
	site.Call = call
	for i, o := range site.Args {
		site.Args[i] = e.cast(o, call.Args[i])
	}
	return site, nil
}

func (e evaluator) inGo(site *function.Site) (types.Value, error) {
	values := make([]types.Value, len(site.Args))
	for i, o := range site.Args {
		values[i] = *o.Constant
	}
	return site.Call.Body()(e.env, values)
}

// inEngine runs a call whose first arguments are columns.
func (e evaluator) inEngine(site function.Site, columns int) string {
	site.Args = slices.Clone(site.Args)
	from := "SELECT 1"
	for i, o := range site.Args[:columns] {
		site.Args[i] = function.Operand{SQL: fmt.Sprintf("x%d", i), Type: o.Type}
		from += fmt.Sprintf(", CASE WHEN random() < 2 THEN %s END AS x%d", o.SQL, i)
	}
	sql, f := function.Emit(&site).SQL, site.Call.Func
	result := []types.Type{site.Call.Result}
	if f.Kind == function.SetReturning {
		sql = "unnest(" + sql + ")"
	}
	sql = "SELECT " + sql + " AS r FROM (" + from + ")"
	if len(f.Columns) > 1 {
		sql, result = "SELECT r.c0, r.c1 FROM ("+sql+")", []types.Type{f.Columns[0].Type, f.Columns[1].Type}
	}
	return e.query(sql, result)
}

func (e evaluator) aggregate(site *function.Site, call *ast.Call) string {
	order := func(items []ast.OrderItem) string {
		keys := make([]string, len(items))
		for i, item := range items {
			keys[i] = e.operand(item.Expr).SQL + map[bool]string{true: " DESC NULLS FIRST"}[item.Descending]
		}
		return strings.Join(keys, ", ")
	}
	site.Distinct, site.OrderBy = call.Distinct, order(call.OrderBy)
	if call.Filter != nil {
		site.Filter = e.operand(call.Filter).SQL
	}
	if call.Over != nil {
		site.Over = "(ORDER BY " + order(call.Over.OrderBy) + ")"
	}
	return e.query("SELECT "+function.Emit(site).SQL+" FROM "+source, []types.Type{site.Call.Result})
}

func (e evaluator) query(sql string, result []types.Type) string {
	var rows [][]types.Value
	task := &pool.Task{SQL: sql, Result: result, Ordered: true, Env: *e.env, Callbacks: e.callbacks.List}
	err := e.workers.Run(e.t.Context(), task, func(b arrow.RecordBatch) error {
		for row := range batch.Rows(result, b) {
			rows = append(rows, slices.Clone(row))
		}
		return nil
	})
	assert.False(e.t, sqlerr.Is(err, sqlerr.InternalError), "%s: %#v", sql, err)
	return e.print(rows, result, err)
}

func (e evaluator) print(rows [][]types.Value, ts []types.Type, err error) string {
	if err != nil {
		return failure(sqlerr.From(err).Code)
	}
	texts, names := make([][][]byte, len(rows)), make([]string, len(ts))
	for column, t := range ts {
		names[column] = t.Name()
		for i, row := range rows {
			var text []byte
			if !row[column].IsNull() {
				text = types.AppendText([]byte{}, t, row[column], e.env)
			}
			texts[i] = append(texts[i], text)
		}
	}
	return outcome(texts, names)
}
