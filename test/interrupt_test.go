package test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

// repeatUntilDone runs sql, and calls poke until it ends: no client can see the moment that a statement starts.
func repeatUntilDone(t *testing.T, conn *pgx.Conn, sql string, poke func()) error {
	t.Helper()
	done, giveUp := make(chan error, 1), time.After(patience)
	go func() {
		_, err := conn.Exec(t.Context(), sql)
		done <- err
	}()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(100 * time.Millisecond):
			poke()
		case <-giveUp:
			t.Fatalf("nothing ended %s", sql)
		}
	}
}

func TestCancelAndTimeoutEndOnlyTheStatement(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	holder := connect(t, url)
	run(t, holder, "CREATE TABLE t (a bigint); INSERT INTO t VALUES (1)")
	run(t, holder, "BEGIN; UPDATE t SET a = 2")
	for name, sql := range map[string]string{
		"a query": endless, "a write": "INSERT INTO t " + endless, "a new table": "CREATE TABLE u AS " + endless,
		"a wait for a row": "DELETE FROM t", "a wait for a table": "DROP TABLE t",
	} {
		t.Run(name, func(t *testing.T) {
			conn := connect(t, url)
			err := repeatUntilDone(t, conn, sql, func() { require.NoError(t, conn.PgConn().CancelRequest(t.Context())) })
			require.Equal(t, "57014", sqlState(err), "%v", err)

			refusal := failure(t, conn, "SET statement_timeout = '50ms'; "+sql)
			require.Equal(t, "57014", refusal.Code)
			require.Contains(t, refusal.Message, "statement_timeout")
			require.Equal(t, "1", run(t, conn, "SELECT a FROM t"))
		})
	}
}

func TestCancelNeedsTheSecretAndAStatement(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	holder, conn := connect(t, url), connect(t, url)
	run(t, holder, "CREATE TABLE t (a int); INSERT INTO t VALUES (1)")
	run(t, holder, "BEGIN; UPDATE t SET a = 2")
	require.NoError(t, conn.PgConn().CancelRequest(t.Context()))

	wrong := []byte(string(conn.PgConn().SecretKey()))
	wrong[0]++
	request, tries := &pgproto3.CancelRequest{ProcessID: conn.PgConn().PID(), SecretKey: wrong}, 0
	require.NoError(t, repeatUntilDone(t, conn, "DELETE FROM t", func() {
		dial(t).send(request).expect("closed")
		if tries++; tries == 3 {
			run(t, holder, "COMMIT")
		}
	}))
}

func TestCancelStopsRowsThatAreAlreadyComputed(t *testing.T) {
	conn := freshConn(t)
	rows, _ := conn.Query(t.Context(), "SELECT n, repeat('x', 100) FROM generate_series(1, 1000000) n")
	require.True(t, rows.Next())
	require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
	rows.Close()
	require.Equal(t, "57014", sqlState(rows.Err()))
	require.Equal(t, "1", run(t, conn, "SELECT 1"))
}

func TestTimeoutSparesAPortalBetweenFetches(t *testing.T) {
	w := loggedIn(t, shared.URL("tarn"))
	w.query("BEGIN; SET statement_timeout = '1s'").expect("BEGIN, SET, Ready T")
	w.send(&pgproto3.Parse{Query: "VALUES (1), (2)"}, &pgproto3.Bind{}, &pgproto3.Execute{MaxRows: 1}).sync().
		expect("ParseComplete, BindComplete, (1), PortalSuspended, Ready T")
	// The same timeout passes on another connection.
	require.Equal(t, "57014", failure(t, connect(t, shared.URL("tarn")), "SET statement_timeout = '1s'; "+endless).Code)
	w.send(&pgproto3.Execute{}).sync().expect("(2), SELECT 1, Ready T")
}

func TestCancelAndTimeoutEndACopyThatWaitsForItsClient(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	conn := connect(t, url)
	run(t, conn, "CREATE TABLE t (a int)")
	loader := connect(t, url).PgConn()
	require.NoError(t, loader.SyncConn(t.Context()))
	hijacked, err := loader.Hijack()
	require.NoError(t, err)
	w := newWire(t, hijacked.Conn)

	w.query("COPY t FROM STDIN").expect("CopyInResponse")
	w.send(copyData("1\n"))
	dial(t).send(&pgproto3.CancelRequest{ProcessID: hijacked.PID, SecretKey: hijacked.SecretKey}).expect("closed")
	w.expect("ERROR 57014, Ready I")

	// This time the wait is for the rest of a message.
	w.query("SET statement_timeout = '1s'; COPY t FROM STDIN").expect("SET, CopyInResponse")
	message, err := copyData("2\n3\n").Encode(nil)
	require.NoError(t, err)
	_, err = w.socket.Write(message[:7])
	require.NoError(t, err)
	w.expect("ERROR 57014, Ready I")
	_, err = w.socket.Write(message[7:])
	require.NoError(t, err)
	w.send(&pgproto3.CopyDone{}).query("SELECT count(*) FROM t").expect("RowDescription, (0), SELECT 1, Ready I")
}

func TestAStatementEndsWhenItsClientHangsUp(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	conn := connect(t, url)
	run(t, conn, "CREATE TABLE t (a int); INSERT INTO t VALUES (1)")
	for _, start := range []func(*wire, string) *wire{(*wire).query, (*wire).start} {
		w := loggedIn(t, url)
		w.query("BEGIN; DELETE FROM t").expect("BEGIN, DELETE 1, Ready T")
		require.NoError(t, start(w, endless).socket.Close())
		require.Equal(t, "1", run(t, conn, "SET statement_timeout = '1min'; UPDATE t SET a = 1 RETURNING a"))
	}
}
