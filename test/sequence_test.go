package test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func TestSequenceAcrossRestarts(t *testing.T) {
	server := ownServer(t)
	next := func(sql string) int {
		n, err := strconv.Atoi(run(t, connect(t, server.URL("tarn")), sql))
		require.NoError(t, err)
		return n
	}
	last := next("CREATE SEQUENCE s; CREATE SEQUENCE moved; SELECT setval('moved', 500); SELECT max(nextval('s')) FROM generate_series(1, 1000)")
	require.NoError(t, server.Stop())
	require.NoError(t, server.Start())
	require.Equal(t, last+1, next("SELECT nextval('s')"), "a clean stop leaves no gap")

	last = next("SELECT max(nextval('s')) FROM generate_series(1, 1000)")
	run(t, connect(t, server.URL("tarn")), "BEGIN; ALTER SEQUENCE s RESTART; SELECT nextval('s')")
	server.Kill()
	require.NoError(t, server.Start())
	require.Greater(t, next("SELECT nextval('s')"), last, "a crash repeats no number, and undoes an open restart")
	require.Equal(t, 501, next("SELECT nextval('moved')"))
}

func TestSerialColumnUnderConcurrentLoads(t *testing.T) {
	const clients, copied, inserted = 4, 20_000, 50
	url := newDatabase(t, shared.URL("tarn"))
	run(t, connect(t, url), "CREATE TABLE t (id serial, n int)")
	var group errgroup.Group
	for range clients {
		conn := connect(t, url)
		group.Go(func() error {
			_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(strings.Repeat("1\n", copied)), "COPY t (n) FROM STDIN")
			for i := 0; i < inserted && err == nil; i++ {
				_, err = conn.Exec(t.Context(), "INSERT INTO t (n) VALUES ($1)", i)
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.Equal(t, fmt.Sprintf("%d|%[1]d|%[1]d", clients*(copied+inserted)), run(t, connect(t, url), "SELECT count(*), count(DISTINCT id), max(id) FROM t"))
}
