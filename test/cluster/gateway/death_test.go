package gateway

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// blocked waits for a lock that is held until the server dies.
const blocked = "update t set v = v + 1 where id = 1"

// death is what one connection does before its server is killed, what it has in flight, and what it meets afterwards.
type death struct {
	name     string
	before   []string
	inFlight func(*testing.T, *pgx.Conn) string
	want     string
	after    [][2]string
}

func simple(sql string) func(*testing.T, *pgx.Conn) string {
	return func(t *testing.T, conn *pgx.Conn) string { return attempt(t, conn, sql) }
}

// pipelined sends each statement as a request of the extended protocol, all at once.
func pipelined(statements ...string) func(*testing.T, *pgx.Conn) string {
	return func(t *testing.T, conn *pgx.Conn) string {
		pipeline := conn.PgConn().StartPipeline(t.Context())
		defer pipeline.Close()
		for _, sql := range statements {
			pipeline.SendQueryParams(sql, nil, nil, nil, nil)
			pipeline.SendPipelineSync()
		}
		assert.NoError(t, pipeline.Flush())
		var outcomes []string
		for range statements {
			_, failure := pipeline.GetResults()
			sync, err := pipeline.GetResults()
			assert.NoError(t, err)
			assert.IsType(t, &pgconn.PipelineSync{}, sync)
			outcomes = append(outcomes, outcome(conn, failure))
		}
		return strings.Join(outcomes, ", ")
	}
}

var deaths = []death{
	{name: "settings", before: []string{
		"set timezone = 'Asia/Tokyo'", "set search_path = pg_catalog, public", "set app.tenant = 'x'", "set role clerk", "set dialect = td",
		"set query_band = 'job=7;' for session",
	}, after: [][2]string{
		{"sel current_setting('timezone'), current_setting('search_path'), current_setting('app.tenant'), current_user, getqueryband()", "Asia/Tokyo|pg_catalog, public|x|clerk|=S> job=7; I"},
		{"sel * from t", "42501 I"},
	}},
	{name: "prepared statements and sequences", before: []string{
		"select 1; prepare twice (int) as select 2 * $1; prepare gone as select 1", "deallocate gone", "select setval('s', 41)", "select nextval('s')",
	}, after: [][2]string{{"execute twice (4)", "8 I"}, {"execute gone", "26000 I"}, {"select currval('s'), lastval()", "42|42 I"}}},
	{name: "idle in a transaction", before: []string{"set app.v = 'kept'", "begin", "set app.v = 'lost'", "insert into t values (2, 0)"},
		after: [][2]string{{"select 1", "40001 E"}, {"select 1", "25P02 E"}, {"rollback", "I"}, {"show app.v", "kept I"}}},
	{name: "commit of a lost transaction", before: []string{"begin", "insert into t values (3, 0)"}, after: [][2]string{{"commit", "40001 I"}}},
	{name: "rollback of a lost transaction", before: []string{"begin", "insert into t values (4, 0)"}, after: [][2]string{{"rollback", "I"}}},
	{name: "a lost savepoint", before: []string{"begin", "savepoint p"}, after: [][2]string{{"rollback to p", "40001 E"}}},
	{name: "an error ends what BT began", before: []string{"set dialect = td", "bt"}, after: [][2]string{{"sel 1", "40001 I"}, {"bt", "T"}}},
	{name: "a write in a transaction", before: []string{"begin"}, inFlight: simple(blocked), want: "40001 E", after: [][2]string{{"rollback", "I"}}},
	{name: "a write that begins one", inFlight: simple("begin; " + blocked), want: "40001 E"},
	{name: "a commit", before: []string{"begin"}, inFlight: simple(blocked + "; commit"), want: "08007 I"},
	{name: "a write by itself", inFlight: simple(blocked), want: "08007 I", after: [][2]string{{"select 1", "1 I"}}},
	{name: "a write in a query", inFlight: simple("with w as (" + blocked + " returning v) select * from w"), want: "08007 I"},
	{name: "a write in a function", inFlight: simple("select bump()"), want: "08007 I"},
	{name: "a pipeline", before: []string{"begin"}, inFlight: pipelined(blocked, "select 1"), want: "40001 E, 25P02 E"},
	{name: "a pipeline that commits", before: []string{"begin"}, inFlight: pipelined(blocked, "commit"), want: "08007 E, 08007 I"},
	{name: "a temporary table", before: []string{"create temp table mine (a int)"}, after: [][2]string{{"select 1", "08006 closed"}}},
	{name: "a temporary table and a write", before: []string{"create temp table mine (a int)"}, inFlight: simple(blocked), want: "08007 closed"},
	{name: "a dropped temporary table", before: []string{"create temp table mine (a int)", "drop table mine"}, after: [][2]string{{"select 1", "1 I"}}},
	{name: "a held cursor", before: []string{"declare c cursor with hold for select 1"}, after: [][2]string{{"select 1", "08006 closed"}}},
	{name: "an advisory lock", before: []string{"select pg_advisory_lock(1)"}, after: [][2]string{{"select 1", "08006 closed"}}},
}

func TestSessionsOutliveTheirServer(t *testing.T) {
	t.Parallel()
	server, gateway := fronted(t)
	holder := connect(t, server)
	run(t, holder, `create table t (id int primary key, v int) with (orientation = row); insert into t values (1, 0); create sequence s;
		create table widened (a int) with (orientation = row); create role clerk; create user dropped password 'secret'; create user barred password 'secret';
		create function bump() returns int language sql as '`+blocked+` returning v'`)
	dropped, barred := process.Connect(t, urlFor(gateway, "dropped", "sslmode=disable")), process.Connect(t, urlFor(gateway, "barred", "sslmode=disable"))
	preparer, copier := connect(t, gateway).PgConn(), connect(t, gateway)
	for _, p := range [][2]string{{"all", "select * from widened"}, {"next", "select $1::int + 1"}, {"", "select 'unnamed'"}} {
		_, err := preparer.Prepare(t.Context(), p[0], p[1], nil)
		require.NoError(t, err)
	}
	run(t, holder, "drop user dropped; alter user barred nologin; alter table widened add b int")
	run(t, holder, "begin; "+blocked)

	var flying sync.WaitGroup
	conns, waiters := make([]*pgx.Conn, len(deaths)), 0
	for i, d := range deaths {
		conns[i] = connect(t, gateway)
		for _, sql := range d.before {
			run(t, conns[i], sql)
		}
		if d.inFlight != nil {
			waiters++
			flying.Go(func() { assert.Equal(t, d.want, d.inFlight(t, conns[i]), d.name) })
		}
	}
	rows, moreRows := io.Pipe()
	run(t, copier, "begin")
	flying.Go(func() {
		_, err := copier.PgConn().CopyFrom(t.Context(), rows, "copy widened from stdin")
		assert.Equal(t, "40001 E", outcome(copier, err))
	})
	await(t, holder, "select count(*) from pg_stat_activity where wait_event_type = 'Lock' or query like 'copy%'", fmt.Sprint(waiters+1))

	// These never reach the paused server's session, and leave no trace, so its successor runs them.
	reader, quitter := connect(t, gateway), connect(t, gateway)
	run(t, quitter, "begin")
	require.NoError(t, server.Pause())
	read, quit := reader.PgConn().Exec(t.Context(), "select count(*) from t"), quitter.PgConn().Exec(t.Context(), "rollback")
	server.Kill()
	require.NoError(t, server.Start())
	assert.NoError(t, read.Close())
	assert.NoError(t, quit.Close())

	moreRows.Close()
	flying.Wait()
	for i, d := range deaths {
		for _, step := range d.after {
			assert.Equal(t, step[1], attempt(t, conns[i], step[0]), "%s: %s", d.name, step[0])
		}
	}
	assert.Equal(t, "1|0 I", attempt(t, copier, "rollback; select * from t"))
	assert.Equal(t, "08006 closed", attempt(t, dropped, "select 1"))
	assert.Equal(t, "08006 closed", attempt(t, barred, "select 1"))
	assert.Equal(t, "unnamed\n", process.PrintRows(preparer.ExecPrepared(t.Context(), "", nil, nil, nil).Read()))
	assert.Equal(t, "3\n", process.PrintRows(preparer.ExecPrepared(t.Context(), "next", [][]byte{[]byte("2")}, nil, nil).Read()))
	assert.ErrorContains(t, preparer.ExecPrepared(t.Context(), "all", nil, nil, nil).Read().Err, "cached plan must not change result type")
}
