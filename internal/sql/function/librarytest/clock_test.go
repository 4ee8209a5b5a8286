package librarytest_test

import (
	"context"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func TestClocks(t *testing.T) {
	location, err := types.LoadZone(zone)
	require.NoError(t, err)
	began := time.Date(2024, 3, 1, 2, 3, 4, 0, time.UTC)
	env := &types.Env{Zone: location, Now: began, StatementStart: began.Add(time.Second)}
	e := evaluator{t: t, workers: pooltest.New(t, 1<<30).Pool, env: env, callbacks: &function.Callbacks{}}
	bind := func(text string) *function.Site {
		expr, err := parser.ParseExpr(text)
		require.NoError(t, err)
		site, err := e.site(expr)
		require.NoError(t, err)
		return site
	}

	for text, want := range map[string]string{
		"now()":                       "‹2024-02-29 21:03:04-05› timestamp with time zone",
		"statement_timestamp()":       "‹2024-02-29 21:03:05-05› timestamp with time zone",
		`"localtimestamp"()`:          "‹2024-02-29 21:03:04› timestamp without time zone",
		`"localtime"()`:               "‹21:03:04› time without time zone",
		`"current_date"()`:            "‹2024-02-29› date",
		"age(timestamp '2023-01-01')": "‹1 year 1 mon 28 days› interval",
		"pg_sleep(0.001)":             "‹› void",
		"pg_sleep(-1)":                "‹› void",
	} {
		assert.Equal(t, want, e.inEngine(*bind(text), 0), text)
	}

	bigint := []types.Type{types.Of(types.Int8)}
	assert.Equal(t, "‹5000› bigint", e.query("SELECT count(DISTINCT "+function.Emit(bind("gen_random_uuid()")).SQL+") FROM range(5000)", bigint))
	clock := function.Emit(bind("clock_timestamp()")).SQL
	assert.Equal(t, "‹2› bigint", e.query("SELECT least(count(DISTINCT "+clock+"), 2) FROM range(5000)", bigint))

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	sleep := &pool.Task{SQL: "SELECT " + function.Emit(bind("pg_sleep(3600)")).SQL, Result: []types.Type{types.Of(types.Text)}, Env: *env}
	err = e.workers.Run(ctx, sleep, func(arrow.RecordBatch) error { return nil })
	require.Error(t, err)
	assert.Equal(t, sqlerr.QueryCanceled, sqlerr.From(err).Code)
}
