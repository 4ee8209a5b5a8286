package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

// holes gives the literals that a template's <name> may stand for.
var holes = map[string][]string{
	"<int>":   {"0", "1", "2", "3", "7", "19", "-1", "-5", "40000", "2147483647", "2147483648", "-2147483648", "99999999999999999999"},
	"<small>": {"0", "1", "2", "3"},
	"<num>":   {"0.5", "1.50", "2.25", "7.0", "12.125", "-3.75", "1234567.5", "0.000000000000000001", "3"},
	"<text>":  {"'n1'", "'n2'", "'n1 '", "''", "'it''s'", "'3'", "'n%'", "'_3'", "'é'", `'\'`},
	"<day>":   {"'2027-01-03'", "'2027-01-09'", "'2027-02-30'", "'infinity'", "'epoch'"},
	"<field>": {"'year'", "'epoch'", "'second'", "'dow'", "'nonsense'"},
}

var templates = []string{
	"SELECT name, price FROM item WHERE id = <int>",
	"SELECT id FROM item WHERE id = <num>",
	"SELECT id FROM item WHERE id = <text>",
	"SELECT id FROM item WHERE id BETWEEN <int> AND <int> ORDER BY id DESC LIMIT <small> OFFSET <small>",
	"SELECT id FROM item WHERE id IN (<int>, <int>, <num>) ORDER BY 1",
	"SELECT id, name, kind FROM item WHERE id < 9 ORDER BY <small> DESC, id",
	"SELECT kind + <small>, count(*) FROM item WHERE id < <int> GROUP BY kind + <small> ORDER BY 1",
	"SELECT (SELECT max(id) + <small> FROM item) FROM item WHERE id = 3 GROUP BY (SELECT max(id) + <small> FROM item)",
	"SELECT price * <num>, price / <num>, price - <int>, loose * <int>, loose / <int>, loose * <num> FROM item WHERE id = <small>",
	"SELECT round(price, <small>), trunc(loose, <small> + 1), price::numeric(9, <small>) FROM item WHERE id = 3",
	"SELECT coalesce(NULL, <num>, price), CASE WHEN id = <small> THEN <num> ELSE <int> END FROM item WHERE id = <small>",
	"SELECT id FROM item WHERE name = <text> OR code = <text> ORDER BY id",
	"SELECT id FROM item WHERE name LIKE <text> ORDER BY id",
	"SELECT id FROM item WHERE kind = <small> AND price > <num> ORDER BY id",
	"SELECT id FROM item WHERE id % 5 = <small> AND id % <small> = 0 ORDER BY id",
	"SELECT id, made + interval '1' day FROM item WHERE made = <day> OR made > date <day> ORDER BY id",
	"SELECT extract(<field> FROM made::timestamp), date_part(<field>, made::timestamp) FROM item WHERE id = 2",
	"SELECT <text>, <int>, <num>, - <int>, 1 -<int>, <text> IS NULL, <text>::varchar(<small>), to_number(<text>, '9.9')",
	"SELECT name || $$-$$ || E'\\t', 1e2 FROM item WHERE id = <small>",
	"SELECT count(*), sum(price) FROM cheap WHERE kind = <small>",
	"LOCKING ROW FOR ACCESS SELECT name FROM item WHERE id = <int>",
	"SELECT <small>; SELECT name::char(<small>) FROM item WHERE id = <small>",
	"UPDATE item SET price = price + <num>, code = <text> WHERE id = <int> RETURNING price, code",
	"INSERT INTO item (id, name, price, loose, made) VALUES (<int>, <text>, <num>, <num>, <day>) RETURNING *",
	"INSERT INTO item (id, kind) VALUES (<int>, 1) ON CONFLICT (id) DO UPDATE SET kind = item.kind + <int> RETURNING kind",
	"UPDATE item SET kind = <int> WHERE id = 40000 ELSE INSERT INTO item (id, kind) VALUES (40000, <int>)",
	"DELETE FROM item WHERE id = <int> RETURNING name",
	"WITH gone AS (DELETE FROM item WHERE id = <small> RETURNING id, name) SELECT gone.*, i.kind FROM gone JOIN item i USING (id)",
	"WITH made AS (INSERT INTO item (id) VALUES (<int>) RETURNING id) INSERT INTO tag SELECT id + <small>, <text> FROM made RETURNING *",
	"WITH first AS (INSERT INTO tag VALUES (<int>, <text>)) INSERT INTO item (id) VALUES (40000)",
}

// outcome runs a request, undoes it, and returns all that the client heard.
func outcome(t *testing.T, conn *pgx.Conn, sql string) string {
	run(t, conn, "BEGIN")
	defer run(t, conn, "ROLLBACK")
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		return fmt.Sprintf("%#v", err)
	}
	var heard strings.Builder
	for _, result := range results {
		fmt.Fprintln(&heard, result.FieldDescriptions, printRows(result), result.CommandTag)
	}
	return heard.String()
}

// A text that the server has not seen before is bound as written, and so is the oracle for a cached plan.
func TestCachedPlansAnswerAsFreshOnesDo(t *testing.T) {
	conn := freshConn(t)
	run(t, conn, `
		CREATE TABLE item (id int PRIMARY KEY, name text, code char(3), kind int, price numeric(9,2), loose numeric, made date);
		CREATE TABLE tag (id int REFERENCES item, label text);
		CREATE INDEX ON item (name);
		CREATE INDEX ON item (price) WHERE kind = 1;
		CREATE INDEX ON item ((id % 5));
		CREATE VIEW cheap AS SELECT * FROM item WHERE price < 7.5;
		CREATE JOIN INDEX by_kind AS SELECT kind, count(*) AS n, sum(price) AS total FROM item WHERE price < 7.5 GROUP BY kind;
		INSERT INTO item SELECT g, 'n' || g % 4, 'n' || g % 3, g % 3, g * 1.25, g / 7.0, date '2027-01-01' + g FROM generate_series(1, 20) g`)
	random, hole := rand.New(rand.NewPCG(3, 3)), regexp.MustCompile(`<[a-z]+>`)
	for _, template := range templates {
		for i := range 60 {
			sql := hole.ReplaceAllStringFunc(template, func(name string) string { return holes[name][random.IntN(len(holes[name]))] })
			require.Equal(t, outcome(t, conn, fmt.Sprintf("%s -- never%d", sql, i)), outcome(t, conn, sql), sql)
		}
	}
}

// thrice runs a query until it must be in the cache, and requires one answer.
func thrice(t *testing.T, conn *pgx.Conn, sql, want string) {
	t.Helper()
	for range 3 {
		require.Equal(t, want, run(t, conn, sql), sql)
	}
}

func TestCachedPlansFollowDefinitionsAndSettings(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	a, b := connect(t, url), connect(t, url)
	run(t, a, `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'public');
		CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY, v text); INSERT INTO s.t VALUES (1, 's')`)
	const read = "SELECT * FROM t WHERE id = 1"
	thrice(t, b, read, "1|public")

	run(t, a, "BEGIN; ALTER TABLE t ADD COLUMN w int DEFAULT 5")
	thrice(t, a, read, "1|public|5")
	thrice(t, b, read, "1|public")
	run(t, a, "ROLLBACK")
	thrice(t, a, read, "1|public")

	run(t, b, "BEGIN ISOLATION LEVEL REPEATABLE READ")
	thrice(t, b, read, "1|public")
	run(t, a, "DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'second')")
	thrice(t, a, read, "1|second")
	thrice(t, b, read, "1|public")
	run(t, b, "COMMIT")
	thrice(t, b, read, "1|second")

	require.Equal(t, "1|s", run(t, b, "SET search_path = s; "+read))
	thrice(t, b, read, "1|s")
	run(t, b, "CREATE TEMP TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'temporary')")
	thrice(t, b, read, "1|temporary")
	thrice(t, a, read, "1|second")

	const local = "SELECT timestamptz '2027-01-01 00:00' = '2027-01-01 00:00+00', current_setting('timezone') FROM t WHERE id = 1"
	thrice(t, a, local, "t|UTC")
	run(t, a, "SET TIME ZONE 'Asia/Tokyo'")
	thrice(t, a, local, "f|Asia/Tokyo")

	const write = "UPDATE t SET v = 'x' WHERE id = 1 RETURNING v"
	thrice(t, a, write, "x")
	run(t, a, "BEGIN READ ONLY")
	require.Equal(t, "25006", failure(t, a, write).Code)
}

func TestCachedPlansReadTheClockEachTime(t *testing.T) {
	conn := freshConn(t)
	run(t, conn, "CREATE VIEW moment AS SELECT now() AS at")
	for _, sql := range []string{"SELECT now()", "SELECT timestamptz 'now'", "SELECT localtimestamp(6)", "SELECT at FROM moment", "SELECT statement_timestamp()"} {
		seen := map[string]bool{}
		for range 4 {
			seen[run(t, conn, sql)] = true
		}
		require.Len(t, seen, 4, sql)
	}
}

func TestCachedPlanGivesWayWhenItsTableGrows(t *testing.T) {
	conn := freshConn(t)
	run(t, conn, "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (0, 0)")
	const sum = "SELECT count(*), sum(v) FROM t WHERE v >= 0"
	thrice(t, conn, sum, "1|0")
	run(t, conn, "INSERT INTO t SELECT g, 1 FROM generate_series(1, 150000) g")
	thrice(t, conn, sum, "150001|150000")
	const bump = "WITH u AS (UPDATE t SET v = v + 1 WHERE id BETWEEN 1 AND %d RETURNING v, repeat('x', 500)) SELECT count(*) FROM u"
	for _, n := range []int{1, 1, 1, 5000} { // The last gives way after it has written.
		require.Equal(t, fmt.Sprint(n), run(t, conn, fmt.Sprintf(bump, n)))
	}
	thrice(t, conn, sum, "150001|155003")
	for range 3 { // Too many rows to hold as values.
		require.Equal(t, 60000, strings.Count(run(t, conn, "SELECT id, v FROM t WHERE id <= 60000"), "\n"))
	}
}

// Connections take turns with one compiled plan, so a transaction's end must not touch it.
func TestCachedChangesInWithServeManyConnections(t *testing.T) {
	const clients, each = 6, 200
	url := newDatabase(t, shared.URL("tarn"))
	conn := connect(t, url)
	run(t, conn, `CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int REFERENCES parent); CREATE TABLE log (id int)`)
	together(t, url, clients, func(ctx context.Context, conn *pgx.Conn, client int) (err error) {
		for i := 0; i < each && err == nil; i++ {
			_, err = conn.Exec(ctx, fmt.Sprintf(`WITH l AS (INSERT INTO log VALUES (%d)), c AS (INSERT INTO child VALUES (%[1]d))
				INSERT INTO parent VALUES (%[1]d)`, client*each+i))
		}
		return err
	})
	require.Equal(t, fmt.Sprint(clients*each), run(t, conn, "SELECT count(*) FROM parent JOIN child USING (id) JOIN log USING (id)"))
}

// A client may wait for one request's answer before it does what the request behind it waits for.
func TestPipelinedAnswerIsNotHeldBehindAWait(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	holder := connect(t, url)
	run(t, holder, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	run(t, holder, "BEGIN; SELECT * FROM t FOR UPDATE")
	w := loggedIn(t, url).send(&pgproto3.Query{String: "SELECT 7"}, &pgproto3.Query{String: "DELETE FROM t"})
	w.expect("RowDescription, (7), SELECT 1, Ready I")
	run(t, holder, "COMMIT")
	w.expect("DELETE 1, Ready I")
}

func TestMacroGivesAResultForEachStatement(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	conn := connect(t, url)
	run(t, conn, `CREATE TABLE t (id int PRIMARY KEY, n int);
		CREATE MACRO add (id int) AS (INSERT INTO t VALUES (:id, 0); SELECT count(*) FROM t; UPDATE t SET n = n + 1;);
		CREATE MACRO two AS (SELECT 1; SELECT 2;)`)
	w := loggedIn(t, url)
	w.query("EXEC add(1)").expect("INSERT 0 1, RowDescription, (1), SELECT 1, UPDATE 1, Ready I")
	w.query("EXEC two").expect("RowDescription, (1), SELECT 1, RowDescription, (2), SELECT 1, Ready I")
	// The extended protocol has room for one result: the one with rows.
	for id := 2; id < 6; id++ {
		var count int
		require.NoError(t, conn.QueryRow(t.Context(), "EXEC add($1)", id).Scan(&count))
		require.Equal(t, id, count)
	}
	w.start("EXEC two").sync().expect("ERROR 0A000, Ready I")
}
