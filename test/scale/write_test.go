package scale

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

const (
	writers = 4
	// sourceRows gives each of the writers more rows than go to the delta, of a table and of each action of a MERGE.
	sourceRows = 160_000
	columns    = "id bigint NOT NULL, k int, d date, amount numeric(12,2), s text, tags int[]"
)

var objectsPattern = regexp.MustCompile(`objects=(\d+) of`)

// fillSource makes the table src, whose buckets give each node a share. One row in 97 is NULL but for its id.
func fillSource(t *testing.T, conn *pgx.Conn) {
	runAll(t, conn, "CREATE TABLE src ("+columns+") DISTRIBUTE BY HASH (id)", fmt.Sprintf(`
		INSERT INTO src SELECT g, n %% 1000, date '2026-01-01' + n %% 120, n / 100.0, 'row ' || n, ARRAY[n %% 3, n %% 5]
		FROM (SELECT g, CASE WHEN g %% 97 <> 0 THEN g END AS n FROM generate_series(1, %d) g) x`, sourceRows))
}

// digest stands for all the rows of a table with src's columns.
func digest(t *testing.T, conn *pgx.Conn, table string) string {
	return process.Run(t, conn, `SELECT count(*), count(DISTINCT id), sum(id), sum(id % 89 * k), sum(id % 83 * (d - date '2026-01-01')),
		sum(id % 79 * amount), sum(id % 73 * length(s)), min(s), max(s), sum(id % 71 * tags[2]) FROM `+table)
}

// twins are two sessions of one database, each with a table t of its own: one on the primary, and one in a group.
type twins struct {
	primary, grouped *pgx.Conn
	url, group       string
}

func newTwins(t *testing.T) *twins {
	url := process.NewDatabase(t, shared.URL("tarn"))
	w := &twins{primary: process.Connect(t, url), grouped: process.Connect(t, url), url: url, group: newGroup(t, writers)}
	fillSource(t, w.primary)
	runAll(t, w.primary, "CREATE SCHEMA alone", "SET search_path = alone, public")
	runAll(t, w.grouped, "CREATE SCHEMA spread", "SET search_path = spread, public")
	enter(t, w.grouped, w.group)
	return w
}

func (w *twins) both(t *testing.T, statements ...string) {
	t.Helper()
	runAll(t, w.primary, statements...)
	runAll(t, w.grouped, statements...)
}

// change runs a statement in both sessions, checks that it does the same in each, and returns how the group ran it.
func (w *twins) change(t *testing.T, sql string) process.Request {
	t.Helper()
	want, err := w.primary.Exec(t.Context(), sql)
	require.NoError(t, err, sql)
	requests := logged(t, w.grouped, func() {
		got, err := w.grouped.Exec(t.Context(), sql)
		require.NoError(t, err, sql)
		require.Equal(t, want.String(), got.String(), sql)
	})
	require.Equal(t, digest(t, w.primary, "alone.t"), digest(t, w.primary, "spread.t"), sql)
	return requests[0]
}

func (w *twins) stored(t *testing.T, column string) string {
	return process.Run(t, w.primary, "SELECT "+column+" FROM dbc.OFSTablesV WHERE databasename = 'spread' AND tablename = 't'")
}

// merge updates 70,000 of src's rows, deletes 10,000 and inserts 80,000.
const merge = `MERGE INTO t USING (SELECT id * 2 AS id, k, d FROM src) u ON t.id = u.id
	WHEN MATCHED AND t.id % 16 = 0 THEN DELETE
	WHEN MATCHED THEN UPDATE SET k = u.k, d = u.d + 3, s = t.s || '!'
	WHEN NOT MATCHED THEN INSERT (id, k, d, s) VALUES (u.id, u.k, u.d, 'new')`

func TestEachChangeInEachLayout(t *testing.T) {
	w := newTwins(t)
	for name, layout := range map[string]string{
		"plain":       "",
		"hashed":      "DISTRIBUTE BY HASH (k)",
		"ordered":     "ORDER BY (d DESC, id)",
		"partitioned": "PARTITION BY (month(d), bucket(3, s))",
	} {
		t.Run(name, func(t *testing.T) {
			w.both(t, "DROP TABLE IF EXISTS t", "CREATE TABLE t ("+columns+", CHECK (amount >= 0)) "+layout)
			for _, sql := range []string{
				"INSERT INTO t SELECT * FROM src",
				merge,
				"UPDATE t SET k = k + 7, d = d + 20, tags = ARRAY[1, k] WHERE id % 5 <> 0",
				"DELETE FROM t WHERE id % 3 = 0",
			} {
				require.Greater(t, w.change(t, sql).Writers, 1, sql)
			}
			require.Equal(t, "4|0", w.stored(t, "version, deltarows"), "each statement commits once, in objects")

			// A row that shared its id or its address with another would now be changed with it.
			w.change(t, "UPDATE t SET amount = 1 WHERE id % 101 = 1")
			w.both(t, "VACUUM FULL t")
			w.change(t, "DELETE FROM t WHERE k = 8 OR d = '2026-02-03'")
		})
	}
}

func TestRowsStayOnTheirNodes(t *testing.T) {
	w := newTwins(t)
	const fewBytes = 64 << 10
	for _, sql := range []string{
		"CREATE TABLE t AS SELECT * FROM src",
		"INSERT INTO t SELECT -id, k, d, amount, upper(s), tags FROM src",
	} {
		request := w.change(t, sql)
		require.Equal(t, writers, request.Writers, sql)
		require.Less(t, request.MovedBytes, int64(fewBytes), sql)
	}
	request := w.change(t, "UPDATE t SET s = s || s")
	const idBytes = 3 * 8 // An id comes to the primary. If its object has been compacted, it goes back and its address comes.
	require.Less(t, request.MovedBytes, int64(2*sourceRows*idBytes+fewBytes), "only ids move")

	other := process.Connect(t, w.url)
	enter(t, other, newGroup(t, 2))
	require.Equal(t, digest(t, w.primary, "alone.t"), digest(t, other, "spread.t"), "another group sees the commit at once")
}

func TestLayoutsHold(t *testing.T) {
	w := newTwins(t)
	objectsRead := func(condition string) string {
		plan := process.Run(t, w.primary, "EXPLAIN SELECT * FROM spread.t WHERE "+condition)
		found := objectsPattern.FindStringSubmatch(plan)
		require.NotNil(t, found, plan)
		return found[1]
	}
	for _, c := range []struct{ layout, objects, condition string }{
		{"DISTRIBUTE BY HASH (k)", "17", "k = 5"}, // NULL has a partition of its own.
		{"PARTITION BY (month(d))", "5", "d = '2026-02-03'"},
		{"ORDER BY (amount DESC)", fmt.Sprint(writers), "amount = 800.01"},
	} {
		w.both(t, "DROP TABLE IF EXISTS t", "CREATE TABLE t ("+columns+") "+c.layout)
		w.change(t, "INSERT INTO t SELECT * FROM src")
		require.Equal(t, c.objects, w.stored(t, "objects"), c.layout)
		require.Equal(t, "1", objectsRead(c.condition), c.layout)
	}
	sameOrder := process.Run(t, w.primary, "SELECT amount FROM alone.t") == process.Run(t, w.primary, "SELECT amount FROM spread.t")
	require.True(t, sameOrder, "the objects of an ordered table follow one another")
}

func TestSmallChangesGoToTheDelta(t *testing.T) {
	w := newTwins(t)
	w.both(t, "CREATE TABLE t ("+columns+")")
	require.Zero(t, w.change(t, "INSERT INTO t SELECT * FROM src WHERE id <= 500").Writers)
	require.Equal(t, "0|500", w.stored(t, "objects, deltarows"))

	// The inserts of this one are many, and its updates and deletes few.
	require.Equal(t, writers, w.change(t, merge).Writers)
	require.Equal(t, "500", w.stored(t, "deltarows + 31"))
	require.Zero(t, w.change(t, "UPDATE t SET k = 0 WHERE id < 100").Writers)
}

func TestRowsThatPassThroughThePrimary(t *testing.T) {
	w := newTwins(t)
	const hashed = " DISTRIBUTE BY HASH (id)"
	for _, c := range []struct{ definition, change string }{
		{"t (" + columns + ")" + hashed, "INSERT INTO t SELECT * FROM src RETURNING id"},
		{"t (" + columns + ")" + hashed, "INSERT INTO t (id, s) SELECT g, 'g' || g FROM generate_series(1, 30000) g"},
		{"t (" + columns + ", n int GENERATED ALWAYS AS IDENTITY)" + hashed, "INSERT INTO t SELECT * FROM src WHERE id < 30000"},
		{"t, STORAGE = TD_OFSSTORAGE (" + columns + ", UNIQUE (id))" + hashed, "INSERT INTO t SELECT * FROM src WHERE id < 30000"},
	} {
		w.both(t, "DROP TABLE IF EXISTS t", "CREATE TABLE "+c.definition)
		require.Equal(t, writers, w.change(t, c.change).Writers, c.change)
	}
	w.change(t, "UPDATE t SET id = -id")
	require.Equal(t, "row 5", process.Run(t, w.grouped, "SELECT s FROM t WHERE id = -5"))

	w.both(t, "DROP TABLE t", "CREATE TABLE t AS SELECT * FROM src")
	w.change(t, "UPDATE t SET k = -1 FROM src WHERE src.id / 2 = t.id") // It finds each row twice.

	w.both(t, "DROP TABLE t", "CREATE TABLE t ("+columns+") WITH (colversion = 2.0)")
	require.Zero(t, w.change(t, "INSERT INTO t SELECT * FROM src").Writers, "no node can reach the primary's disk")
}

func TestCopy(t *testing.T) {
	w := newTwins(t)
	var text strings.Builder
	_, err := w.primary.PgConn().CopyTo(t.Context(), &text, "COPY src TO STDOUT")
	require.NoError(t, err)
	process.Run(t, w.grouped, "CREATE TABLE t ("+columns+") DISTRIBUTE BY HASH (k)")
	requests := logged(t, w.grouped, func() {
		_, err := w.grouped.PgConn().CopyFrom(t.Context(), strings.NewReader(text.String()), "COPY t FROM STDIN")
		require.NoError(t, err)
	})
	require.Equal(t, writers, requests[0].Writers)
	require.Equal(t, digest(t, w.primary, "src"), digest(t, w.primary, "spread.t"))
	require.Equal(t, "17", w.stored(t, "objects"))
}

func TestErrorsAreThePrimarys(t *testing.T) {
	w := newTwins(t)
	w.both(t, "CREATE TABLE t, STORAGE = TD_OFSSTORAGE ("+columns+", CONSTRAINT cheap CHECK (amount < 5000), CHECK (10 / (k + 1) >= 0)) "+
		"PARTITION BY RANGE_N(id BETWEEN 1 AND 1000000 EACH 100000)", "INSERT INTO t SELECT * FROM src")
	role := w.group + "_clerk"
	runAll(t, w.primary, "CREATE ROLE "+role, "GRANT COMPUTE GROUP "+w.group+" TO "+role,
		"GRANT USAGE ON SCHEMA alone, spread TO "+role, "GRANT ALL ON src, alone.t, spread.t TO "+role)
	w.both(t, "ALTER TABLE t ENABLE ROW LEVEL SECURITY", "CREATE POLICY polite ON t USING (true) WITH CHECK (s IS DISTINCT FROM 'rude')")
	before := digest(t, w.primary, "spread.t")

	fail := func(code, sql string) {
		var failures []*pgconn.PgError
		for _, conn := range []*pgx.Conn{w.primary, w.grouped} {
			_, err := conn.Exec(t.Context(), sql)
			failure, _ := errors.AsType[*pgconn.PgError](err)
			require.Equal(t, code, process.SQLState(err), "%s: %v", sql, err)
			failure.SchemaName = ""
			failures = append(failures, failure)
		}
		require.Equal(t, failures[0], failures[1], sql)
	}
	fail("23502", "INSERT INTO t SELECT nullif(id, 777), k, d, amount, s, tags FROM src")
	fail("23514", "UPDATE t SET amount = CASE id WHEN 90001 THEN 5000 ELSE 1 END")
	fail("23514", "INSERT INTO t SELECT id - 1, k, d, amount, s, tags FROM src")
	fail("22012", "UPDATE t SET k = CASE id WHEN 5 THEN -1 ELSE k END")
	fail("22012", "INSERT INTO t (id, k) SELECT id, 1 / (id - 4321) + 1 FROM src")
	fail("23502", strings.Replace(merge, "VALUES (u.id,", "VALUES (nullif(u.id, 200000),", 1))
	fail("21000", "MERGE INTO t USING src ON t.id = greatest(src.id, 2) WHEN MATCHED THEN UPDATE SET k = 1")
	w.both(t, "SET ROLE "+role)
	fail("42501", "UPDATE t SET s = CASE id WHEN 31 THEN 'rude' ELSE s END")
	w.both(t, "RESET ROLE")
	require.Equal(t, before, digest(t, w.primary, "spread.t"))
}

func TestTransactions(t *testing.T) {
	onOwnServer(t, process.NoAutovacuum)
	w := newTwins(t)
	w.both(t, "CREATE TABLE t AS SELECT * FROM src")
	before, files := digest(t, w.primary, "spread.t"), dataFiles(t)
	script := []string{
		"BEGIN", "UPDATE t SET k = k + 1", "SAVEPOINT s", "DELETE FROM t WHERE id % 2 = 0", "INSERT INTO t SELECT * FROM t", "ROLLBACK TO s", merge,
		"WITH moved AS (UPDATE t SET amount = amount + 1) INSERT INTO t SELECT -id, k, d, amount, s, tags FROM t",
	}
	w.both(t, script...)
	require.Equal(t, digest(t, w.primary, "t"), digest(t, w.grouped, "t"), "a transaction reads what its nodes wrote")
	require.Equal(t, before, digest(t, process.Connect(t, w.url), "spread.t"))
	w.both(t, "ROLLBACK")
	require.Equal(t, before, digest(t, w.primary, "spread.t"))
	require.Subset(t, files, dataFiles(t), "a rollback removes its objects")

	w.both(t, append(script, "COMMIT")...)
	require.Equal(t, digest(t, w.primary, "alone.t"), digest(t, w.primary, "spread.t"))
}

func TestConflicts(t *testing.T) {
	w := newTwins(t)
	runAll(t, w.grouped, "CREATE TABLE t AS SELECT * FROM src", "BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT count(*) FROM t")
	process.Run(t, w.primary, "UPDATE spread.t SET k = 1000 WHERE id = 1")
	_, err := w.grouped.Exec(t.Context(), "UPDATE t SET k = k + 1")
	require.Equal(t, "40001", process.SQLState(err))
	process.Run(t, w.grouped, "ROLLBACK")

	// A statement that waits for a lock has no place in the cluster, and then runs again on the new row.
	runAll(t, w.primary, "BEGIN", "UPDATE spread.t SET k = 2000 WHERE id = 1")
	done, watcher := inBackground(t, w.grouped, "UPDATE t SET k = k + 1"), process.Connect(t, w.url)
	await(t, func() bool {
		return process.Run(t, watcher, "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'") == "1"
	})
	require.Equal(t, "0", process.Run(t, watcher, "SELECT ActiveRequests FROM dbc.ComputeStatusV WHERE ComputeGroupName = '"+w.group+"'"))
	process.Run(t, w.primary, "COMMIT")
	require.NoError(t, <-done)
	require.Equal(t, "2001\n3", process.Run(t, w.primary, "SELECT k FROM spread.t WHERE id <= 2 ORDER BY id"))
}
