package worker_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func resolve(t require.TestingT, name string, ts ...types.Type) *function.Call {
	var args []function.Arg
	for _, arg := range ts {
		args = append(args, function.Arg{Type: arg})
	}
	call, err := function.Resolve(name, args)
	require.NoError(t, err)
	return call
}

// calling returns a task that selects a call's Go body, even where the function has SQL.
func calling(call *function.Call, from string, args ...string) *pool.Task {
	goOnly := *call.Func
	goOnly.SQL = nil
	site := &function.Site{Call: &function.Call{Func: &goOnly, Args: call.Args, Result: call.Result}, Callbacks: &function.Callbacks{}}
	for i, arg := range args {
		site.Args = append(site.Args, function.Operand{SQL: arg, Type: call.Args[i]})
	}
	sql := "SELECT " + function.Emit(site).SQL + " " + from
	return &pool.Task{SQL: sql, Callbacks: site.Callbacks.List, Result: []types.Type{call.Result}, Ordered: true}
}

func TestCallbacksPassEveryTypeAndNull(t *testing.T) {
	p, store := pooltest.New(t, memory), newStore(t)
	for _, typ := range slices.DeleteFunc(batchtest.Types(), func(t types.Type) bool { return !function.Comparable(t) }) {
		ts := []types.Type{typ}
		rows := rapid.Custom(func(r *rapid.T) [][]types.Value { return batchtest.DrawRows(r, ts, 60) }).
			Filter(func(rows [][]types.Value) bool { return len(rows) > 20 }).Example(1)
		task := calling(resolve(t, "nullif", typ, typ), "FROM t", "c0", "NULL")
		task.Inputs = inputOf(t, store, ts, batchtest.Build(ts, rows...))
		got, err := p.Rows(task)
		require.NoError(t, err, typ)
		require.Equal(t, rows, got, typ)
	}
}

func TestCallbackRunsOnManyThreads(t *testing.T) {
	ts, batches := numbered(20, 3000)
	task := calling(resolve(t, "nullif", text, text), "AS x FROM t", "c1", "c0::VARCHAR")
	task.SQL, task.Inputs = "SELECT count(x) FROM ("+task.SQL+")", inputOf(t, newStore(t), ts, batches...)
	require.EqualValues(t, 20_000, pooltest.New(t, memory).Value(types.Int8, *task).Int())
}

func TestCallbacksErrorArrivesWholeAndOnlyIfItsRowDoes(t *testing.T) {
	p, env := pooltest.New(t, memory), &types.Env{Zone: time.UTC}
	cast, err := function.Cast(text, types.Of(types.Date), function.Explicit)
	require.NoError(t, err)
	_, want := cast.Body()(env, []types.Value{types.NewString("2020-13-45")})
	require.Error(t, want)
	_, err = p.Rows(calling(cast, "", "'2020-13-45'"))
	require.Equal(t, want, err)

	// The engine tries the constant call while planning, and drops its error.
	task := calling(cast, "", "'2020-13-45'")
	call := strings.TrimPrefix(task.SQL, "SELECT ")
	task.SQL = "SELECT CASE WHEN hash(i) = 1 THEN " + call + " ELSE DATE '2020-01-01' + (1 // i)::INT END FROM range(2) t(i)"
	_, err = p.Rows(task)
	require.Equal(t, sqlerr.DivisionByZero, sqlerr.From(err).Code)
}

func TestCallbackSeesTheTasksEnv(t *testing.T) {
	p := pooltest.New(t, memory)
	for _, seconds := range []int64{1, 2} {
		task := calling(resolve(t, "now"), "")
		task.Env.Now = time.Unix(seconds, 0)
		require.Equal(t, seconds*1e6, p.Value(types.Timestamptz, *task).Int())
	}
}

func TestVolatileCallbackRunsForEachRow(t *testing.T) {
	rows, err := pooltest.New(t, memory).Rows(calling(resolve(t, "random"), "FROM range(2)"))
	require.NoError(t, err)
	require.NotEqual(t, rows[0], rows[1])
}

func TestCallbacksPanicCostsOnlyItsQuery(t *testing.T) {
	p := pooltest.New(t, memory)
	call := resolve(t, "gcd", bigint, bigint)
	call.Args = call.Args[:1]
	_, err := p.Rows(calling(call, "", "1"))
	require.Contains(t, sqlerr.From(err).Detail, "panicked")
	require.EqualValues(t, 1, p.Value(types.Int4, pool.Task{SQL: "SELECT 1"}).Int())
}
