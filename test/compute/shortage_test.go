package compute_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

func TestANodesShortageNamesItsOwnFlag(t *testing.T) {
	w, pool := newPool(t)
	w.join(pool, "--memory", "256MiB", "--spool-size", "1MiB")
	w.createGroup("g", "instance = TD_COMPUTE_XSMALL")
	w.await("Active", "select CurrentState from dbc.ComputeStatusV")
	conn := w.connect("g")
	for _, c := range []struct{ sql, code, flag string }{
		{"select length(string_agg(repeat(id::text, 500), ',' order by id)) from sale", "53200", "joined node's --memory"},
		{"create table wide as select id, repeat(id::text, 100) from sale", "53100", "joined node's --spool-size"},
	} {
		_, err := conn.Exec(t.Context(), c.sql)
		failure, ok := errors.AsType[*pgconn.PgError](err)
		require.True(t, ok, "%s: %v", c.sql, err)
		require.Equal(t, c.code, failure.Code)
		require.Contains(t, failure.Hint, c.flag)
	}
	require.Equal(t, 1, w.report(conn))
}
