package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALongTransactionSeesItsWritesAmongThoseOfOthers(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	long, other := connect(t, url), connect(t, url)
	run(t, long, "CREATE TABLE t (id int, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
	run(t, long, "BEGIN")
	for i := 1; i <= 12; i++ {
		run(t, long, "UPDATE t SET n = n + 1 WHERE id = 1")
		run(t, other, "UPDATE t SET n = n + 1 WHERE id = 2")
		if i%3 == 0 { // The undone write is read, and the next takes its place.
			require.Equal(t, "0", run(t, long, "SAVEPOINT s; DELETE FROM t WHERE id = 1; SELECT count(*) FROM t WHERE id = 1"))
			run(t, long, "ROLLBACK TO s; INSERT INTO t VALUES (3, 0)")
		}
		if i%5 == 0 {
			run(t, other, "VACUUM t")
		}
		require.Equal(t, fmt.Sprintf("%d|%d", 2+i/3, 2*i), run(t, long, "SELECT count(*), sum(n) FROM t"))
	}
	run(t, long, "COMMIT")
	require.Equal(t, "6|24", run(t, other, "SELECT count(*), sum(n) FROM t"))
}

func TestSmallLoadsOfOneTransactionMayPassItsBuffer(t *testing.T) {
	t.Parallel()
	conn := connect(t, ownServer(t, "--memory", "512MiB").URL("tarn"))
	run(t, conn, "BEGIN; CREATE TABLE t (s text)")
	rows := strings.Repeat(strings.Repeat("x", 1000)+"\n", 3000)
	for range 8 {
		_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(rows), "COPY t FROM STDIN")
		require.NoError(t, err)
	}
	require.Equal(t, "24000", run(t, conn, "COMMIT; SELECT count(*) FROM t"))
}
