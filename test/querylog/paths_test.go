package querylog

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestEachStatementOfASimpleRequestHasARow(t *testing.T) {
	w := watch(t)
	run(t, w.conn, " select id from account where id < 4 ;\n update account set balance = 1 where id < 3; show timezone")
	run(t, w.conn, "\n select 1;")
	require.Equal(t, "23505", state(t, w.conn, "select 2; insert into account values (1, 1); select 3"))
	require.Equal(t, "42601", state(t, w.conn, "select 4; selec 5"))
	require.Empty(t, state(t, w.conn, ";"))
	require.Equal(t, "42P01", state(t, w.conn, "begin; table absent"))
	require.Equal(t, "25P02", state(t, w.conn, "select 6"))
	run(t, w.conn, "commit")
	w.requireLog("RequestNum, QueryText, NumResultRows, SQLState",
		"1|select id from account where id < 4|3|NULL", "2|update account set balance = 1 where id < 3|2|NULL", "3|show timezone|1|NULL",
		"4|select 1|1|NULL", "5|select 2|1|NULL", "6|insert into account values (1, 1)|0|23505", "7|select 4; selec 5|0|42601",
		"8|begin|0|NULL", "9|table absent|0|42P01", "10|select 6|0|25P02", "11|commit|0|NULL")
}

func TestEveryKeyedReadHasARow(t *testing.T) {
	const reads = 5000
	w := watch(t)
	_, err := w.conn.PgConn().Prepare(t.Context(), "read", "select balance from account where id = $1", nil)
	require.NoError(t, err)
	var batch pgconn.Batch
	for range reads {
		batch.ExecPrepared("read", [][]byte{[]byte("3")}, nil, nil)
	}
	_, err = w.conn.PgConn().ExecBatch(t.Context(), &batch).ReadAll()
	require.NoError(t, err)
	require.Equal(t, "select balance from account where id = $1|Select|5000|5000|5000|t|t", flushed(t, w.admin, `
		select QueryText, StatementType, count(distinct QueryID), count(distinct StartTime), sum(NumResultRows),
			count(*) filter (where CacheFlag = 'T' and LogClass = 'keyed') > 4990, bool_and(RequestNum = place)
		from (select *, row_number() over (order by StartTime) as place from DBC.QryLogV
			where DatabaseName = current_database() and SessionID <> pg_backend_pid()) s group by 1, 2`))
}

func TestFailuresOfTheExtendedProtocol(t *testing.T) {
	w := watch(t)
	for _, sql := range []string{"selec $1", "select $1::int from absent", "select $1::date", "select 1 / ($1::int - 7)"} {
		require.Error(t, w.conn.PgConn().ExecParams(t.Context(), sql, [][]byte{[]byte("7")}, nil, nil, nil).Read().Err)
	}
	w.requireLog("QueryText, left(SQLState, 2)", "selec $1|42", "select $1::int from absent|42", "select $1::date|22", "select 1 / ($1::int - 7)|22")
}

func TestAFailedCommitIsItsStatementsFailure(t *testing.T) {
	w := watch(t)
	run(t, w.admin, "create table payment (id int primary key, account int references account deferrable initially deferred)")
	const insert = "insert into payment values (1, 99)"
	require.Equal(t, "23503", state(t, w.conn, insert))
	var batch pgconn.Batch
	batch.ExecParams(insert, nil, nil, nil, nil)
	_, err := w.conn.PgConn().ExecBatch(t.Context(), &batch).ReadAll()
	require.Equal(t, "23503", process.SQLState(err))
	require.Equal(t, "23503", state(t, w.conn, "begin; "+insert+"; commit"))
	w.requireLog("left(QueryText, 6), SQLState", "insert|23503", "insert|23503", "begin|NULL", "insert|NULL", "commit|23503")
}

func TestAPortalEndsWhenItIsClosed(t *testing.T) {
	w := watch(t)
	run(t, w.conn, "begin")
	wire := w.conn.PgConn().Frontend()
	exchange := func(messages ...pgproto3.FrontendMessage) {
		for _, m := range append(messages, &pgproto3.Sync{}) {
			wire.Send(m)
		}
		require.NoError(t, wire.Flush())
		for ready := false; !ready; {
			m, err := wire.Receive()
			require.NoError(t, err)
			_, ready = m.(*pgproto3.ReadyForQuery)
		}
	}
	exchange(&pgproto3.Parse{Query: "table account"}, &pgproto3.Bind{DestinationPortal: "p"}, &pgproto3.Execute{Portal: "p", MaxRows: 2})
	run(t, w.conn, "select 1")
	exchange(&pgproto3.Execute{Portal: "p", MaxRows: 3})
	w.requireLog("QueryText", "begin", "select 1")
	exchange(&pgproto3.Close{ObjectType: 'P', Name: "p"})
	w.requireLog("QueryText, NumResultRows, lead(StartTime) over (order by StartTime) between FirstRespTime and LastRespTime - interval '1 microsecond'",
		"begin|0|f", "table account|5|t", "select 1|1|NULL")
}

func TestACursorEndsWhenItIsClosed(t *testing.T) {
	w := watch(t)
	run(t, w.conn, "begin; declare c cursor for select generate_series(1, 1000000); fetch 3 from c")
	w.requireLog("StatementType, NumResultRows", "Begin|0", "Fetch|3")
	run(t, w.conn, "close c")
	w.requireLog("StatementType", "Begin", "Declare Cursor", "Fetch", "Close Cursor")
}

func TestCopyAndMacros(t *testing.T) {
	w := watch(t)
	run(t, w.admin, "create macro two as (update account set balance = 2 where id = 1; select 1; select id from account where id < 3;)")
	_, err := w.conn.PgConn().CopyFrom(t.Context(), strings.NewReader("11\t0\n12\t0\n"), "copy account from stdin")
	require.NoError(t, err)
	_, err = w.conn.PgConn().CopyTo(t.Context(), io.Discard, "copy account to stdout")
	require.NoError(t, err)
	run(t, w.conn, "exec two")
	w.requireLog("StatementType, NumResultRows", "Copy|2", "Copy|12", "Exec|3")
}

func TestStoppedStatements(t *testing.T) {
	const endless = "select count(*) from generate_series(1, 1000000) a, generate_series(1, 1000000) b where (a::bigint * b) % 7 = 3"
	w, outcome := watch(t), make(chan string)
	for _, signal := range []string{"pg_cancel_backend", "pg_terminate_backend"} {
		pid := w.conn.PgConn().PID()
		go func() { outcome <- state(t, w.conn, endless) }()
		await(t, w.admin, fmt.Sprint("select state from pg_stat_activity where pid = ", pid), "active")
		run(t, w.admin, fmt.Sprintf("select %s(%d)", signal, pid))
		require.NotEmpty(t, <-outcome)
	}
	await(t, w.admin, w.query("SQLState, AbortFlag"), "57014|T\n57P01|T") // With no flush.
}

func TestStepsAddUpToTheirStatement(t *testing.T) {
	w := watch(t)
	run(t, w.admin, "create table sale as select g as n from generate_series(1, 400000) g")
	run(t, w.conn, "select n % 3, count(*) from sale group by 1")
	require.Equal(t, "heavy|NULL|t|t|t|3", flushed(t, w.admin, `
		select q.LogClass, q.ComputeGroupName, q.NumSteps = count(*), q.AMPCPUTime > 0 and abs(q.AMPCPUTime - sum(s.CPUTime)) < 1e-6,
			bool_and(s.StepStartTime >= q.FirstStepTime and s.StepStopTime >= s.StepStartTime), min(s.RowCount)
		from DBC.QryLogV q join DBC.QryLogStepsV s on s.ProcID = q.ProcID and s.QueryID = q.QueryID
		where q.DatabaseName = current_database() and q.SessionID <> pg_backend_pid() group by 1, 2, q.NumSteps, q.AMPCPUTime`))
}

func TestWhereABandMayBeSet(t *testing.T) {
	w := watch(t)
	require.Equal(t, "25001", state(t, w.conn, "set query_band = 'a=1;' for session; select 1"))
	require.Equal(t, "25001", state(t, w.conn, "select 1; set query_band = 'a=1;' for transaction"))
	run(t, w.conn, "set query_band = 's=1;' for session")
	run(t, w.conn, "set query_band = 't=1;' for transaction; select 2")
	run(t, w.conn, "begin; set query_band = 't=2;' for transaction; select 3; commit; select 4")
	require.Equal(t, "select 1|NULL\nselect 2|=T> t=1; =S> s=1;\nselect 3|=T> t=2; =S> s=1;\nselect 4|=S> s=1;",
		flushed(t, w.admin, "select * from ("+w.query("QueryText, QueryBand")+") s where QueryText like 'select%' order by 1"))
}
