package replication

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestTransactionsSpanMembers(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t, 3)
	leader, followers := roles(t, c)
	l, a, b := connect(t, leader), connect(t, followers[0]), connect(t, followers[1])
	process.Run(t, a, "CREATE TABLE account (id int PRIMARY KEY, balance int); INSERT INTO account SELECT i, 0 FROM generate_series(1, 5000) i")

	t.Run("every member reads every row, in either order", func(t *testing.T) {
		for _, m := range c.Members {
			require.Equal(t, "5000|12502500\n4999\n4998\n7\n8\n", process.Answer(t, connect(t, m), `SELECT count(*), sum(id) FROM account
SELECT id FROM account WHERE id < 5000 ORDER BY id DESC LIMIT 2
SELECT id FROM account WHERE id > 6 ORDER BY id LIMIT 2`))
		}
	})
	t.Run("a cached row follows another member's writes", func(t *testing.T) {
		for _, change := range []string{"UPDATE account SET balance = 1 WHERE id <= 16", "DELETE FROM account WHERE id <= 8", "UPDATE account SET balance = 2"} {
			process.Run(t, a, change)
			want := process.Run(t, a, "SELECT sum(balance) FROM account WHERE id <= 16")
			require.Equal(t, want, process.Run(t, b, "SELECT sum(balance) FROM account WHERE id IN (1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16)"))
		}
	})
	t.Run("a deadlock is found", func(t *testing.T) {
		process.Run(t, a, "BEGIN; UPDATE account SET balance = 10 WHERE id = 100")
		process.Run(t, b, "BEGIN; UPDATE account SET balance = 20 WHERE id = 200")
		waiting := background(a, "UPDATE account SET balance = 10 WHERE id = 200")
		awaitWaiters(t, l, 1)
		require.Equal(t, "40P01: deadlock detected\n", process.Answer(t, b, "UPDATE account SET balance = 20 WHERE id = 100\nROLLBACK"))
		require.NoError(t, <-waiting)
		process.Run(t, a, "COMMIT")
		require.Equal(t, "20", process.Run(t, b, "SELECT sum(balance) FROM account WHERE id IN (100, 200)"))
	})
	t.Run("a savepoint and a timeout give locks back", func(t *testing.T) {
		process.Run(t, a, "BEGIN; SELECT * FROM account WHERE id = 300 FOR SHARE; SAVEPOINT s; UPDATE account SET balance = 1 WHERE id IN (300, 301)")
		require.Contains(t, process.Answer(t, b, "SET lock_timeout = 50\nSELECT id FROM account WHERE id = 300 FOR SHARE\nRESET lock_timeout"), "55P03")
		process.Run(t, a, "ROLLBACK TO s")
		require.Equal(t, "300\n301\n", process.Answer(t, b, "SELECT id FROM account WHERE id = 300 FOR SHARE\nSELECT id FROM account WHERE id = 301 FOR UPDATE"))
		require.Contains(t, process.Answer(t, b, "SELECT id FROM account WHERE id = 300 FOR UPDATE NOWAIT"), "55P03")
		process.Run(t, a, "COMMIT; UPDATE account SET balance = 1 WHERE id = 300")
	})
	t.Run("a load is whole or absent", func(t *testing.T) {
		process.Run(t, a, "CREATE TABLE big (id int PRIMARY KEY, body text)")
		process.Run(t, b, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM big WHERE id = 1")
		require.Equal(t, "0", process.Run(t, l, "SELECT count(*) FROM big WHERE id IN (1,2,3,4,5,6,7,8,9)"))
		process.Run(t, a, "INSERT INTO big SELECT i, repeat('x', 500) || i FROM generate_series(1, 20000) i")
		require.Equal(t, "0\n20000\n", process.Answer(t, b, "SELECT count(*) FROM big\nCOMMIT\nSELECT count(DISTINCT body) FROM big"))
		require.Equal(t, "9", process.Run(t, l, "SELECT count(*) FROM big WHERE id IN (1,2,3,4,5,6,7,8,9)"))
	})
	t.Run("locks outlive the leader, but for its own", func(t *testing.T) {
		other := connect(t, followers[1])
		process.Run(t, a, "BEGIN; UPDATE account SET balance = 70 WHERE id = 400")
		process.Run(t, l, "BEGIN; UPDATE account SET balance = 90 WHERE id = 500")
		behindA := background(b, "UPDATE account SET balance = balance + 1 WHERE id = 400")
		leader.Kill()
		process.Run(t, other, "UPDATE account SET balance = balance + 1 WHERE id = 500")
		awaitWaiters(t, other, 1)
		process.Run(t, a, "COMMIT")
		require.NoError(t, <-behindA)
		require.Equal(t, "71\n3", process.Run(t, other, "SELECT balance FROM account WHERE id IN (400, 500) ORDER BY id"))
	})
}

func TestAPausedLeaderServesNothingStale(t *testing.T) {
	t.Parallel()
	leader, followers := roles(t, shared.Cluster(t, 3))
	reader, writer, other := connect(t, leader), connect(t, leader), connect(t, followers[0])
	process.Run(t, reader, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
	require.Equal(t, "1", process.Run(t, reader, "SELECT n FROM t WHERE id = 1"))
	process.Run(t, writer, "BEGIN; UPDATE t SET n = 100 WHERE id = 1")

	require.NoError(t, leader.Pause())
	process.Run(t, other, "UPDATE t SET n = n + 1 WHERE id = 1")
	read, commit := reader.PgConn().Exec(t.Context(), "SELECT n FROM t WHERE id = 1"), writer.PgConn().Exec(t.Context(), "COMMIT")
	require.NoError(t, leader.Resume())

	results, err := read.ReadAll()
	require.NoError(t, err)
	require.Equal(t, "2\n", process.PrintRows(results[0]))
	require.Equal(t, "40001", process.SQLState(commit.Close()))
	require.Equal(t, "2", process.Run(t, other, "SELECT n FROM t"))
}
