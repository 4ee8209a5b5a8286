package connection

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// about puts a connection's process id in a statement.
func about(conn *pgx.Conn, sql string) string { return fmt.Sprintf(sql, conn.PgConn().PID()) }

func (p *place) awaitWait(conn *pgx.Conn, kind string) {
	p.t.Helper()
	p.await(about(conn, "SELECT state, wait_event_type, wait_event FROM pg_stat_activity WHERE pid = %d"), "active|Lock|"+kind)
}

func TestWhoSeesASessionsActivity(t *testing.T) {
	p := newPlace(t)
	user := p.user("")
	conn := p.as(user)
	look := about(conn, "SELECT application_name, state, query, client_addr, xact_start <= query_start FROM pg_stat_activity WHERE pid = %d")
	run(t, conn, "SET application_name = 'till'")
	require.Equal(t, "till|idle|SET application_name = 'till'|127.0.0.1|NULL", p.run(look))
	run(t, conn, "BEGIN")
	_, err := conn.Exec(t.Context(), "SELECT $1::int", 1)
	require.NoError(t, err)
	for _, viewer := range []*pgx.Conn{p.admin, p.as(user), p.as(p.user("IN ROLE pg_read_all_stats"))} {
		require.Equal(t, "till|idle in transaction|SELECT $1::int|127.0.0.1|t", run(t, viewer, look))
		require.Equal(t, user+"|public", run(t, viewer, about(conn, "SELECT UserName, DefaultDatabase FROM dbc.SessionInfoV WHERE SessionNo = %d")))
	}
	stranger := p.as(p.user(""))
	require.Equal(t, "till|NULL|<insufficient privilege>|NULL|NULL", run(t, stranger, look))
	require.Equal(t, "1|1", run(t, stranger, "SELECT (SELECT count(*) FROM dbc.SessionInfoV), (SELECT count(*) FROM pg_stat_ssl)"))

	requireState(t, "42601", exec(t, conn, "ALTER USER me PASSWORD 'it's "+password+"'"))
	require.Equal(t, "till|idle in transaction (aborted)|ALTER USER me '********'|127.0.0.1|t", p.run(look))
}

func TestWhoMaySignalASession(t *testing.T) {
	p := newPlace(t)
	user := p.user("")
	victim, stranger, operator := p.as(user), p.as(p.user("")), p.as(p.user("IN ROLE pg_signal_backend"))
	for _, call := range []string{"SELECT pg_cancel_backend(%d)", "SELECT pg_terminate_backend(%d)"} {
		requireState(t, "42501", exec(t, stranger, about(victim, call)))
		requireState(t, "42501", exec(t, operator, about(p.admin, call)))
		require.Equal(t, "f", run(t, stranger, fmt.Sprintf(call, 0)))
	}
	p.run("SELECT pg_advisory_lock(1)")
	for _, signaler := range []*pgx.Conn{p.as(user), operator, p.admin} {
		waiting := start(t, victim, "SELECT pg_advisory_lock(1)")
		p.awaitWait(victim, "advisory")
		require.Equal(t, "t", run(t, signaler, about(victim, "SELECT pg_cancel_backend(%d)")))
		requireState(t, "57014", <-waiting)
	}
	waiting := start(t, victim, "SELECT pg_advisory_lock(2), pg_advisory_lock(1)")
	p.awaitWait(victim, "advisory")
	require.Equal(t, "t", run(t, operator, about(victim, "SELECT pg_terminate_backend(%d, 30000)")))
	requireState(t, "57P01", <-waiting)
	require.Equal(t, "t", p.run("SELECT pg_try_advisory_lock(2)"))

	requireState(t, "57014", exec(t, stranger, "SELECT pg_cancel_backend(pg_backend_pid())"))
	requireState(t, "57P01", exec(t, stranger, "SELECT pg_terminate_backend(pg_backend_pid())"))
}

func TestLocksShowHoldersAndWaiters(t *testing.T) {
	p := newPlace(t)
	p.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
	holder, writer, definer := p.connect(), p.connect(), p.connect()
	run(t, holder, "BEGIN; UPDATE t SET n = 1 WHERE id = 1; UPDATE t SET n = 1 WHERE id = 2")
	written := start(t, writer, "UPDATE t SET n = 2 WHERE id = 1")
	p.awaitWait(writer, "tuple")
	defined := start(t, definer, "ALTER TABLE t ADD m int")
	p.awaitWait(definer, "relation")

	locks := func(conn *pgx.Conn) string {
		return p.run(about(conn, `SELECT locktype, mode, granted, waitstart IS NULL FROM pg_locks
			WHERE pid = %d AND relation = 't'::regclass ORDER BY 1, 2`))
	}
	require.Equal(t, "relation|RowExclusiveLock|t|t\ntuple|ExclusiveLock|t|t", locks(holder))
	require.Equal(t, "relation|RowExclusiveLock|t|t\ntuple|ExclusiveLock|f|f", locks(writer))
	require.Equal(t, "relation|AccessExclusiveLock|f|f", locks(definer))
	require.Equal(t, "{}", p.run(about(holder, "SELECT pg_blocking_pids(%d)")))
	require.Equal(t, about(holder, "{%d}"), p.run(about(writer, "SELECT pg_blocking_pids(%d)")))
	require.Equal(t, about(holder, "{%d,")+about(writer, "%d}"), p.run(about(definer, "SELECT pg_blocking_pids(%d)")))
	require.Equal(t, "0", run(t, p.as(p.user("")), "SELECT count(*) FROM pg_locks"), "the table is hidden")

	run(t, holder, "COMMIT")
	require.NoError(t, <-written)
	require.NoError(t, <-defined)
}

func TestOneDetectorSeesAdvisoryAndRowLocks(t *testing.T) {
	p := newPlace(t)
	p.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")
	const update, lock = "UPDATE t SET n = n + 1 WHERE id = 1", "SELECT pg_advisory_lock(7)"
	for _, order := range [][3]string{{update, lock, "advisory"}, {lock, update, "tuple"}} {
		first, second := p.connect(), p.connect()
		run(t, first, "BEGIN; "+order[0])
		run(t, second, "BEGIN; "+order[1])
		waiting := start(t, first, order[1])
		p.awaitWait(first, order[2])
		requireState(t, "40P01", exec(t, second, order[0]))
		require.NoError(t, second.Close(t.Context()))
		require.NoError(t, <-waiting)
		require.NoError(t, first.Close(t.Context()))
	}
}

func TestAdvisoryLocksBelongToADatabase(t *testing.T) {
	here, there := newPlace(t), newPlace(t)
	here.run("SELECT pg_advisory_lock(1)")
	require.Equal(t, "t", there.run("SELECT pg_try_advisory_lock(1)"))
	requireState(t, "55P03", exec(t, here.connect(), "SET lock_timeout = 20; SELECT pg_advisory_lock(1)"))
}

func TestTimeoutsEndSessions(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	for sql, state := range map[string]string{
		"SET idle_session_timeout = 50":                       "57P05",
		"SET idle_in_transaction_session_timeout = 50; BEGIN": "25P03",
		"BEGIN; SET LOCAL transaction_timeout = 500":          "25P04",
	} {
		conn := p.connect()
		err := exec(t, conn, sql+"; SELECT pg_advisory_lock(1)")
		if err == nil { // Or else the time ran out even sooner.
			err = farewell(t, conn)
		}
		requireState(t, state, err)
	}
	p.run("SELECT pg_advisory_lock(1)")
	requireState(t, "25P04", exec(t, p.connect(), "SET transaction_timeout = 50; SELECT pg_advisory_lock(1)"))

	spared := []*pgx.Conn{p.connect(), p.connect()}
	run(t, spared[0], "SET idle_session_timeout = 50; BEGIN")
	run(t, spared[1], "SET idle_in_transaction_session_timeout = 50; SET transaction_timeout = 2000")
	time.Sleep(2100 * time.Millisecond)
	for _, conn := range spared {
		require.Equal(t, "1", run(t, conn, "SELECT 1"))
	}
}

func TestDroppingADatabaseByForce(t *testing.T) {
	p, doomed := newPlace(t), newPlace(t)
	owner := p.user("CREATEDB")
	p.run("ALTER DATABASE " + doomed.name + " OWNER TO " + owner)
	doomed.run("CREATE TEMP TABLE scratch (a int); CREATE TABLE t (a int); COMMIT; BEGIN; INSERT INTO t VALUES (1)")
	requireState(t, "55006", exec(t, p.admin, "DROP DATABASE "+doomed.name))
	requireState(t, "42501", exec(t, p.as(owner), "DROP DATABASE "+doomed.name+" WITH (FORCE)"))
	doomed.run("SELECT 1")
	p.run("DROP DATABASE " + doomed.name + " WITH (FORCE)")
	requireState(t, "57P01", farewell(t, doomed.admin))
	requireState(t, "3D000", tryLogin(t, doomed.url))
}
