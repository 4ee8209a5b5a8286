package test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestPreparedCallCommitsAndReturnsItsOutputs(t *testing.T) {
	conn := freshConn(t)
	run(t, conn, "CREATE TABLE t (n int PRIMARY KEY)")
	run(t, conn, `CREATE PROCEDURE add(k int, OUT total bigint) LANGUAGE plpgsql AS
		'BEGIN INSERT INTO t VALUES (k); COMMIT; SELECT sum(n) INTO total FROM t; END'`)
	for k, want := range []int64{0, 1, 3} {
		var total int64
		require.NoError(t, conn.QueryRow(t.Context(), "CALL add($1, $2)", k, nil).Scan(&total))
		require.Equal(t, want, total)
	}
}

func TestCallReturnsOutputsAndThenResultSets(t *testing.T) {
	conn := connect(t, newDatabase(t, shared.URL("tarn"), "DBCOMPATIBILITY 'TD'"))
	run(t, conn, `CREATE PROCEDURE p (OUT n INTEGER) DYNAMIC RESULT SETS 2 BEGIN
		DECLARE a CURSOR WITH RETURN FOR SELECT 'second'; DECLARE b CURSOR WITH RETURN FOR SELECT 'first';
		OPEN b; OPEN a; SET n = 1; END`)
	results, err := conn.PgConn().Exec(t.Context(), "CALL p(n)").ReadAll()
	require.NoError(t, err)
	var printed string
	for _, result := range results {
		printed += printRows(result)
	}
	require.Equal(t, "1\nfirst\nsecond\n", printed)
}

func TestPreparedCallReturnsItsResultSet(t *testing.T) {
	conn := connect(t, newDatabase(t, shared.URL("tarn"), "DBCOMPATIBILITY 'TD'"))
	run(t, conn, `CREATE PROCEDURE p (IN n INTEGER) DYNAMIC RESULT SETS 1 BEGIN
		DECLARE c CURSOR WITH RETURN ONLY FOR SELECT :n + 1; IF n > 0 THEN OPEN c; END IF; END`)
	for n, want := range map[string]string{"0": "", "1": "2\n"} {
		result := conn.PgConn().ExecParams(t.Context(), "CALL p($1)", [][]byte{[]byte(n)}, nil, nil, nil).Read()
		require.NoError(t, result.Err)
		require.Equal(t, want, printRows(result))
	}
}

// A procedure in Teradata mode must not keep an earlier statement's change from others while it waits.
func TestProcedureCommitsBeforeItWaits(t *testing.T) {
	database := newDatabase(t, shared.URL("tarn"), "DBCOMPATIBILITY 'TD'")
	caller, other := connect(t, database), connect(t, database)
	run(t, caller, "CREATE TABLE t (k INTEGER NOT NULL, n INTEGER) UNIQUE PRIMARY INDEX (k)")
	run(t, caller, "INS t (1, 0); INS t (2, 0)")
	run(t, caller, "CREATE PROCEDURE p () BEGIN UPDATE t SET n = n + 1 WHERE k = 1; UPDATE t SET n = n + 1 WHERE k = 2; END")
	run(t, caller, "CALL p()")
	run(t, caller, "CALL p()")
	run(t, other, "BT; UPDATE t SET n = n + 10 WHERE k = 2")
	called := make(chan error)
	go func() {
		_, err := caller.PgConn().Exec(t.Context(), "CALL p()").ReadAll()
		called <- err
	}()
	require.Eventually(t, func() bool { return play(t, other, "sql", "SEL n FROM t WHERE k = 1") == "3\n" }, process.Patience, 5*time.Millisecond)
	run(t, other, "UPDATE t SET n = n + 10 WHERE k = 1; ET")
	require.NoError(t, <-called)
	require.Equal(t, "13\n13\n", play(t, other, "sql", "SEL n FROM t"))
}
