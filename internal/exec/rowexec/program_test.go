package rowexec

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/storage/tree/treetest"
)

var (
	bigint = types.Of(types.Int8)
	first  = &plan.Param{Number: 1, Of: bigint}
)

// fixture is a table of the numbers below 100 and their last digits, with an index on (digit DESC, number).
type fixture struct {
	*testing.T
	*treetest.System
	table *schema.Relation
	run   *Run
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, System: treetest.Open(t, vfs.NewMem()), table: treetest.Table(1, bigint, bigint)}
	f.table.Indexes = []schema.Index{{Tree: 2, Keys: []schema.IndexKey{{Column: 2, Type: bigint, Descending: true}, {Column: 1, Type: bigint}}}}
	f.Fill(t, f.table, 0, 100, func(n int64) []types.Value { return numbers(n, n%10) })
	f.run = &Run{Ctx: t.Context(), Txn: f.Begin(t), Env: &types.Env{}}
	return f
}

func numbers(ns ...int64) (values []types.Value) {
	for _, n := range ns {
		values = append(values, types.NewInt(n))
	}
	return values
}

func constant(n int64) plan.Expr { return &plan.Const{Of: bigint, Value: types.NewInt(n)} }

func list(ns ...int64) plan.Match {
	return plan.Match{Any: true, Value: &plan.Const{Of: bigint.ArrayOf(), Value: types.NewArray(numbers(ns...))}}
}

func (f *fixture) call(name string, args ...plan.Expr) *plan.Call {
	described := make([]function.Arg, len(args))
	for i, arg := range args {
		described[i].Type = arg.Type()
	}
	call, err := function.Resolve(name, described)
	require.NoError(f, err)
	return &plan.Call{Call: call, Args: args}
}

// scan reads through the primary index, which is 0, or the other.
func (f *fixture) scan(index int, access plan.Access) *plan.Scan {
	access.Index = &plan.Index{Index: f.table.AllIndexes()[index]}
	return &plan.Scan{Table: f.table, Fields: treetest.Fields(f.table), Columns: []*plan.Column{{Of: bigint}, {Of: bigint}}, Access: &access}
}

func (f *fixture) compile(n plan.Node, budget int64, columns ...*plan.Column) *Program {
	p := Compile(&plan.Query{Branch: plan.Branch{Input: n, Columns: columns}, Budget: budget}, f.Trees)
	require.NotNil(f, p)
	return p
}

// values returns all that a program emits, with -1 for NULL.
func (f *fixture) values(p *Program, args ...int64) (values []int64, err error) {
	f.run.Args = numbers(args...)
	err = p.Run(f.run, func(row []types.Value) error {
		for _, v := range row {
			if v.IsNull() {
				v = types.NewInt(-1)
			}
			values = append(values, v.Int())
		}
		return nil
	})
	require.Zero(f, p.frame.held)
	require.False(f, slices.ContainsFunc(slices.Concat(p.frame.slabs...), func(v types.Value) bool { return !v.IsNull() }), "a value outlived its run")
	return values, err
}

func (f *fixture) expect(want []int64, p *Program, args ...int64) {
	f.Helper()
	got, err := f.values(p, args...)
	require.NoError(f, err)
	require.Equal(f, want, got)
}

func TestPointReadAllocatesNoMoreThanItsTree(t *testing.T) {
	f := newFixture(t)
	scan, sum := f.scan(0, plan.Access{Matches: []plan.Match{{Value: first}}}), &plan.Column{Of: bigint}
	filter := &plan.Filter{Input: scan, Condition: f.call("=", scan.Columns[0], first)}
	project := &plan.Project{Input: filter, Columns: []*plan.Column{sum}, Exprs: []plan.Expr{f.call("+", scan.Columns[1], first)}}
	p := f.compile(&plan.Sort{Input: project, Limit: constant(1)}, 0, sum)
	f.expect([]int64{44}, p, 42)

	reader := f.Trees.Tree(f.table, f.table.Primary).Reader(scan.Fields)
	bare := testing.AllocsPerRun(1000, func() {
		_ = reader.Read(f.run.Txn.BeforeStatement(), tree.Span{Prefix: f.run.Args}, func([]types.Value) (bool, error) { return true, nil })
	})
	require.LessOrEqual(t, testing.AllocsPerRun(1000, func() { _ = p.Run(f.run, func([]types.Value) error { return nil }) }), bare)
}

func TestProgramOutlivesFailures(t *testing.T) {
	f := newFixture(t)
	scan, total := f.scan(0, plan.Access{High: &plan.Bound{Value: first}}), &plan.Column{Of: bigint}
	quotient := f.call("/", constant(100), f.call("-", scan.Columns[0], &plan.Param{Number: 2, Of: bigint}))
	count := f.call("count", quotient)
	groups := &plan.Aggregate{Input: scan, Keys: scan.Columns[1:], Measures: []*plan.Measure{{Column: total, Call: count.Call, Args: count.Args, Distinct: true}}}
	p := f.compile(&plan.Sort{Input: groups, Keys: []plan.SortKey{{Expr: scan.Columns[1], Descending: true}}, Limit: constant(2)}, 50, scan.Columns[1], total)
	recovers := func() { f.expect([]int64{9, 2, 8, 2}, p, 20, -1) }

	_, err := f.values(p, 30, 25)
	require.True(t, sqlerr.Is(err, sqlerr.DivisionByZero), err)
	recovers()
	_, err = f.values(p, 100, -1)
	require.ErrorIs(t, err, ErrTooLarge)
	recovers()
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("canceled")
	cancel(cause)
	f.run.Ctx = ctx
	_, err = f.values(p, 40, -1)
	require.ErrorIs(t, err, cause)
	f.run.Ctx = t.Context()
	recovers()
}

func TestFixedExpressionRunsOnceAndOnlyIfReached(t *testing.T) {
	f := newFixture(t)
	calls := 0
	counted := f.call("/", constant(6), first)
	divide := counted.Body()
	counted.Func = &function.Func{Go: func(*function.Call) function.Body {
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			calls++
			return divide(env, args)
		}
	}}
	scan := f.scan(0, plan.Access{High: &plan.Bound{Value: f.call("*", first, constant(10))}})
	p := f.compile(&plan.Filter{Input: scan, Condition: f.call("=", scan.Columns[0], counted)}, 0, scan.Columns[0])
	f.expect(nil, p, 0)
	f.expect([]int64{3}, p, 2)
	f.expect([]int64{2}, p, 3)
	require.Equal(t, 2, calls)
}

func TestSpansComeInTheOrderOfTheIndex(t *testing.T) {
	f := newFixture(t)
	var many []int64
	for n := range int64(maxCombinations) {
		many = append(many, n+1000)
	}
	for name, c := range map[string]struct {
		access plan.Access
		want   []int64
	}{
		"two lists":      {plan.Access{Matches: []plan.Match{list(1, 7, 1), list(27, 11, 7, 1)}}, []int64{7, 27, 1, 11}},
		"a skipped key":  {plan.Access{Matches: []plan.Match{{}}, Low: &plan.Bound{Value: constant(96)}}, []int64{99, 98, 97}},
		"too many pairs": {plan.Access{Matches: []plan.Match{list(3, 50), list(many...)}}, []int64{3, 13, 23, 33, 43, 53, 63, 73, 83, 93}},
	} {
		t.Log(name)
		for range 2 {
			scan := f.scan(1, c.access)
			f.expect(c.want, f.compile(scan, 0, scan.Columns[0]))
			c.access.Reverse, c.access.Fetch = true, true
			slices.Reverse(c.want)
		}
	}
}

func TestMergeJoinPairsDuplicates(t *testing.T) {
	f := newFixture(t)
	side := func(digits, wanted plan.Match) *plan.Scan {
		return f.scan(1, plan.Access{Matches: []plan.Match{digits, wanted}, Reverse: true})
	}
	left, right := side(list(1, 2, 5), list(1, 11, 2, 5)), side(list(0, 1, 3, 5), list(0, 21, 31, 3, 45))
	join := &plan.Join{Kind: ast.LeftJoin, Left: left, Right: right, Merge: &plan.MergeKey{Left: left.Columns[1], Right: right.Columns[1]}}
	p := f.compile(join, 0, left.Columns[0], right.Columns[0])
	p.Measure()
	for range 2 {
		f.expect([]int64{11, 31, 11, 21, 1, 31, 1, 21, 2, -1, 5, 45}, p)
	}
	require.Equal(t, Actual{Rows: 10, Loops: 2}, p.Actuals()[right])
}

func TestMergeJoinHoldsLittleOfItsRightSide(t *testing.T) {
	f := newFixture(t)
	const rightRows, repeats = 3000, 100
	left := &plan.Values{Columns: []*plan.Column{{Of: bigint}}, Rows: [][]plan.Expr{{constant(1)}, {constant(1)}, {constant(25)}}}
	right := &plan.PartScan{Columns: []*plan.Column{{Of: bigint}, {Of: types.Of(types.Text)}}}
	join := &plan.Join{Left: left, Right: right, Merge: &plan.MergeKey{Left: left.Columns[0], Right: right.Columns[0]}}
	p, read := f.compile(join, 0, right.Columns[0]), 0
	wide := types.NewString(strings.Repeat("x", maxHeld/(3*repeats)))
	p.Supply(right, func(visit func([]types.Value) error) (err error) {
		for read = 0; read < rightRows && err == nil; read++ {
			err = visit([]types.Value{types.NewInt(int64(read / repeats)), wide})
		}
		return err
	})
	for range 2 {
		f.expect(slices.Concat(slices.Repeat([]int64{1}, 2*repeats), slices.Repeat([]int64{25}, repeats)), p)
		require.Less(t, read, rightRows)
	}
}

func TestRunsShareABoundOnMemory(t *testing.T) {
	f := newFixture(t)
	row := []types.Value{types.NewString(strings.Repeat("x", maxHeld/100))}
	// Each run starts the next while it holds most of what one may.
	var sort func(runs int, budget int64) error
	sort = func(runs int, budget int64) error {
		part := &plan.PartScan{Columns: []*plan.Column{{Of: types.Of(types.Text)}}}
		p := f.compile(&plan.Sort{Input: part, Keys: []plan.SortKey{{Expr: part.Columns[0]}}}, budget, part.Columns...)
		p.Supply(part, func(visit func([]types.Value) error) (err error) {
			for i := 0; i < 45 && err == nil; i++ { // A row is held with its key.
				err = visit(row)
			}
			if err == nil && runs > 1 {
				err = sort(runs-1, budget)
			}
			return err
		})
		return p.Run(f.run, func([]types.Value) error { return nil })
	}
	require.ErrorIs(t, sort(3, 1000), ErrTooLarge)
	require.NoError(t, sort(2, 1000))
	require.NoError(t, sort(3, 0), "no worker would take these over")
}

func TestSuppliedRowsStreamButCannotAllBeSorted(t *testing.T) {
	f := newFixture(t)
	part := &plan.PartScan{Columns: []*plan.Column{{Of: types.Of(types.Text)}}}
	row := []types.Value{types.NewString(strings.Repeat("x", maxHeld/100))}
	count := func(n plan.Node, budget int64) (int, error) {
		p := f.compile(n, budget, part.Columns...)
		p.Supply(part, func(visit func([]types.Value) error) (err error) {
			for i := 0; i < 200 && err == nil; i++ {
				err = visit(row)
			}
			return err
		})
		values, err := f.values(p)
		return len(values), err
	}
	n, err := count(&plan.Sort{Input: part, Offset: constant(1)}, 200)
	require.NoError(t, err)
	require.Equal(t, 199, n)
	_, err = count(part, 199)
	require.ErrorIs(t, err, ErrTooLarge)
	_, err = count(&plan.Sort{Input: part, Keys: []plan.SortKey{{Expr: part.Columns[0]}}}, 0)
	require.ErrorIs(t, err, ErrTooLarge)
}
