//go:build trino

package trino

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/bench/tpc"
	"github.com/tarn-db/tarn/test/process"
)

func TestWithTrino(t *testing.T) {
	trino := process.StartTrino(t, shared)
	for name, test := range map[string]func(*testing.T, *session){
		"TPC-H": testTPCH, "operators": testOperators, "snapshots": testSnapshots, "errors": testErrors, "beside our nodes": testBesideOurNodes,
	} {
		t.Run(name, func(t *testing.T) { test(t, newSession(t, shared, trino.URL)) })
	}
	t.Run("cancel and death", func(t *testing.T) { testCancelAndDeath(t, newSession(t, shared, trino.URL), trino) })
	require.NotContains(t, shared.Log(), "Trino could not run a step")
}

// steps returns the answer to a query, and the steps that it took. One that failed has a question mark.
func (s *session) steps(query string) (answer, steps string) {
	mark := rand.Text()
	s.run(process.Band(mark))
	answer = s.answer(strings.ReplaceAll(query, "\n", " "))
	s.run("SET QUERY_BAND = NONE FOR SESSION")
	watcher := s.another()
	defer watcher.conn.Close(s.t.Context())
	watcher.run("FLUSH QUERY LOGGING WITH ALL")
	return answer, watcher.run(`SELECT string_agg(StepName || CASE WHEN StepName = 'trino' AND s.ComputeGroupName IS NULL THEN '?' ELSE '' END, ' ' ORDER BY StepLev1Num)
		FROM dbc.DBQLogTbl q JOIN dbc.QryLogStepsV s USING (QueryID) WHERE QueryBand LIKE '%=` + mark + `;%' AND QueryText NOT LIKE 'SET%'`)
}

// same checks that Trino takes part in a query, and that our own nodes alone answer alike.
func (s *session) same(query string) {
	s.t.Helper()
	answer, steps := s.steps(query)
	assert.Regexp(s.t, `^trino( |$)[^?]*$`, steps, query)
	s.run("SET SESSION COMPUTE GROUP NONE")
	assert.Equal(s.t, s.answer(strings.ReplaceAll(query, "\n", " ")), answer, query)
	assert.NotRegexp(s.t, `^\w{5}: `, answer, query)
	s.run("SET SESSION COMPUTE GROUP $g")
}

var ownWork = regexp.MustCompile(`all-rows scan|Not sent to Trino`)

func testTPCH(t *testing.T, s *session) {
	data, err := tpc.TPCH.Generate(t.Context(), 0.05, t.TempDir())
	require.NoError(t, err)
	require.NoError(t, data.Load(t.Context(), s.conn))
	for _, table := range data.Tables {
		s.run("VACUUM " + table.Name)
	}
	for _, q := range data.Queries {
		assert.NotRegexp(t, ownWork, s.run("EXPLAIN "+q.SQL), "query %d must scan and join in Trino alone", q.Number)
		s.same(q.SQL)
	}
}

func testOperators(_ *testing.T, s *session) {
	s.expect("", `CREATE TABLE t (id int, k smallint, n numeric(9,2), big bigint, f float8, r real, c char(3), s text, y bytea, b bool,
  d date, tm time, ts timestamp, tz timestamptz, j jsonb) WITH (orientation = column)
INSERT INTO t SELECT i, nullif(i % 5, 4), (i * 7919 % 2001 - 1000) / 8.0, 9223372036854775807 - i, (ARRAY['NaN', '-0', '0', '1.5', '-Infinity', NULL])[i % 6 + 1]::float8,
  i / 4.0, (ARRAY['a', 'ab', '', 'é', NULL])[i % 5 + 1], (ARRAY['a ', 'a', '🙂', 'ｚ', E'a\nb', NULL, 'B'])[i % 7 + 1], decode(to_hex(128 + i), 'hex'), i % 3 = 0,
  date '0001-01-01' + i * 60000, time '00:00:00.000001' + i * interval '23 min', timestamp '1582-10-10 01:02:03.456789' + i * interval '3000 days',
  timestamptz '1969-12-31 23:59:59.999999+00' + (i - 30) * interval '700 days', to_jsonb(i) FROM generate_series(1, 60) i
CREATE TABLE u DISTRIBUTE BY HASH (id) AS SELECT * FROM t WHERE id % 4 = 0
CREATE TABLE parted (id int, c char(3), n numeric(9,2), d date, ts timestamp, s text) PARTITION BY (c, year(ts), bucket(3, n), truncate(1, s))
INSERT INTO parted SELECT id, c, n, d, ts, s FROM t WHERE id < 15
CREATE TABLE by_value (id int, y bytea, b bool, tm time, tz timestamptz, n numeric(9,2), k smallint) PARTITION BY (y, b, tm, tz, n, k)
INSERT INTO by_value SELECT id, y, b, tm, tz, n, k FROM t WHERE id < 8
VACUUM by_value
CREATE TABLE crossed AS SELECT id AS f2, -id AS f1 FROM t
VACUUM crossed
CREATE TABLE renamed AS SELECT i AS id, -i AS tarn_field_1 FROM generate_series(1, 200000) i
ALTER TABLE renamed RENAME tarn_field_1 TO z
CREATE TABLE keyed (id int PRIMARY KEY, name text)
INSERT INTO keyed VALUES (4, 'four'), (5, 'five')
VACUUM t
VACUUM u
VACUUM parted`)
	for query := range strings.Lines(`SELECT * FROM t ORDER BY id
SELECT * FROM parted WHERE c = 'a' OR c = '' OR s > 'a' OR n = 103.5 ORDER BY id
SELECT * FROM by_value ORDER BY id
SELECT count(*) FROM crossed WHERE f2 > 5 AND f1 < -9
SELECT count(*), sum(z) FROM renamed WHERE id > 5
SELECT id FROM parted WHERE ts < '1600-01-01' AND s >= 'a ' ORDER BY id
SELECT id FROM t ORDER BY s DESC, c, y DESC LIMIT 20 OFFSET 3
SELECT id FROM t WHERE s > 'ｚ' OR y > '\xb0' OR d < '0500-01-01' OR tm > '22:00' ORDER BY id
SELECT id FROM t WHERE tz = '1969-12-31 23:59:59.999999+00' OR ts < '1591-01-01' ORDER BY id
SELECT count(*) FILTER (WHERE f > 1), count(*) FILTER (WHERE f = 0), count(*) FILTER (WHERE NOT f < 'NaN'), max(f), min(f), sum(r), avg(r) FROM t
SELECT id FROM t WHERE f >= 0 AND c LIKE 'a__' AND s LIKE 'a%' ORDER BY id
SELECT k, b, grouping(k, b), sum(big), avg(big), avg(n), avg(DISTINCT k), count(DISTINCT s), max(c), bool_or(b) FROM t GROUP BY CUBE (k, b) ORDER BY 3, 1, 2
SELECT sum(n), avg(n), count(*) FROM t WHERE id < 0
SELECT id, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, sum(n) OVER w, avg(n) OVER w FROM t WINDOW w AS (PARTITION BY b ORDER BY k DESC) ORDER BY id
SELECT id, row_number() OVER w, ntile(7) OVER w, lag(n) OVER w, lead(s, 2, 'none') OVER w, lag(k, 0) OVER w FROM t WINDOW w AS (ORDER BY id) ORDER BY id
SELECT id, first_value(s) OVER w, last_value(d) OVER w, count(k) OVER w, min(n) OVER w FROM t WINDOW w AS (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING) ORDER BY id
SELECT DISTINCT ON (k) k, id FROM t ORDER BY k, id DESC
SELECT k FROM t EXCEPT ALL SELECT k FROM u ORDER BY 1
SELECT c FROM t INTERSECT SELECT c FROM u UNION SELECT 'z' ORDER BY 1
SELECT t.id, u.id FROM t FULL JOIN u ON t.k = u.id AND t.b ORDER BY 1, 2
SELECT id, k IN (SELECT k FROM u), id NOT IN (SELECT k FROM u), k NOT IN (SELECT k FROM u WHERE id < 0), k IN (1, NULL) FROM t ORDER BY id
SELECT id, (SELECT count(*) FROM u WHERE u.k = t.k), (SELECT coalesce(sum(1), -1) FROM u WHERE u.id < t.id), NOT EXISTS (SELECT FROM u WHERE u.k = t.k AND u.id <> t.id) FROM t ORDER BY id
WITH w AS (SELECT k, sum(n) AS total FROM t GROUP BY k) SELECT k FROM w WHERE total = (SELECT max(total) FROM w)
SELECT string_agg(id::text, ',') FROM (SELECT id FROM t WHERE b ORDER BY n) sorted
SELECT id FROM (SELECT id, n FROM t ORDER BY n) sorted WHERE id > 9 LIMIT 3
SELECT name, t.n FROM t, keyed, u WHERE t.id = keyed.id AND u.id = t.id
SELECT name, u.n FROM keyed LEFT JOIN u ON u.id = keyed.id AND u.n <> 0 ORDER BY 1
SELECT count(*), sum(length(t.s)) FROM (SELECT t.s, random() FROM t, t AS t2, t AS t3 WHERE t.id + t2.id + t3.id > 9) t WHERE random < 2`) {
		s.same(query)
	}
}

func testBesideOurNodes(t *testing.T, s *session) {
	s.expect("", `CREATE TABLE t AS SELECT i AS id, i % 7 AS k FROM generate_series(1, 5000) i
CREATE TABLE spans AS SELECT i AS k, i * interval '1 day' AS span FROM generate_series(0, 6) i
VACUUM t
CREATE COMPUTE PROFILE own, INSTANCE = TD_COMPUTE_SMALL
SET compute_split = always`)
	s.same("SELECT span, count(*) FROM t JOIN spans USING (k) WHERE id > 9 GROUP BY 1 ORDER BY 1")
	s.same("SELECT ARRAY(SELECT id FROM t ORDER BY k DESC, id), max(span) FROM spans")
	require.Regexp(t, `(?s)Trino, as profile.*nodes of compute group`, s.run("EXPLAIN SELECT span FROM t JOIN spans USING (k)"))
}

func testSnapshots(t *testing.T, s *session) {
	const query = "SELECT count(*), sum(a), sum(b), max(n) FROM t WHERE a > 1"
	s.expect("", `CREATE TABLE t (a int, b int, n numeric(5,1)) WITH (orientation = column)
INSERT INTO t SELECT i, -i, i % 100 FROM generate_series(1, 100000) i
DELETE FROM t WHERE a % 1000 = 0
VACUUM t`)
	s.same(query)
	first, then := s.answer(query), s.run("SELECT now()")

	// An open transaction keeps its rows, whatever becomes of the table and its name.
	other := s.another()
	s.run("BEGIN ISOLATION LEVEL REPEATABLE READ; " + query)
	other.expect("", "UPDATE t SET b = 0 WHERE a < 50000\nVACUUM t")
	answer, steps := s.steps(query)
	require.Equal(t, first+"trino", answer+steps)
	s.run("COMMIT")
	s.same(query)
	s.same("SELECT count(*), sum(b) FROM t AS OF TIMESTAMP '" + then + "'")

	for _, change := range []string{
		"ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b",
		"ALTER TABLE t ALTER b TYPE bigint; ALTER TABLE t ALTER n TYPE numeric(25,1)",
		"ALTER TABLE t DROP a; ALTER TABLE t ADD a int",
		"ALTER TABLE t DROP a; ALTER TABLE t ADD a int DEFAULT 7",
		"ALTER TABLE t RENAME TO old; CREATE TABLE t AS SELECT * FROM old WHERE b < 10",
	} {
		s.run(change)
		s.run("VACUUM t")
		s.same(query)
		s.same("SELECT count(*) FROM t WHERE a IS NULL AND b = 5 AND n = 5")
	}
	s.expect("", "CREATE TABLE copied (b bigint, total bigint)")
	_, steps = s.steps("INSERT INTO copied SELECT b % 3, count(*) FROM old GROUP BY 1")
	require.Regexp(t, "^trino", steps)
	s.expect("99900", "SELECT sum(total) FROM copied")
}

func testErrors(t *testing.T, s *session) {
	s.expect("", `CREATE TABLE t (a int, n numeric(38,0)) WITH (orientation = column)
INSERT INTO t VALUES (0, 9e37), (2147483647, 9e37)
VACUUM t`)
	for query, want := range map[string]string{
		"SELECT 1 / a FROM t": "22012", "SELECT a + 1 FROM t": "22003", "SELECT sum(n) FROM t": "22003", "SELECT (SELECT a FROM t)": "21000",
		"SELECT n / n FROM t": "1.000000", // Trino has no room for the places, and we have.
	} {
		answer, steps := s.steps(query)
		assert.True(t, strings.HasPrefix(answer, want), "%s: %s", query, answer)
		assert.Equal(t, "trino? worker", steps, query)
	}
}

func testCancelAndDeath(t *testing.T, s *session, trino *process.Trino) {
	s.expect("", "CREATE TABLE t AS SELECT i AS a FROM generate_series(1, 100000) i\nVACUUM t")
	running := func() string {
		rows, err := trino.Query(t.Context(), "SELECT count(*) FROM system.runtime.queries WHERE source = 'tarn' AND state = 'RUNNING'")
		require.NoError(t, err)
		return fmt.Sprint(rows[0][0])
	}
	answer := make(chan string)
	go func() { answer <- s.answer("SELECT count(*) FROM t, t AS u, t AS v WHERE t.a % u.a = v.a % t.a + u.a") }()
	eventually(t, func() bool { return running() == "1" })
	require.NoError(t, s.conn.PgConn().CancelRequest(t.Context()))
	require.Contains(t, <-answer, "57014")
	eventually(t, func() bool { return running() == "0" })

	trino.Stop()
	s.expect("100000", "SELECT count(*) FROM t")
	require.Contains(t, s.run(profileState), "Failed|cannot use the Trino cluster")
}

// TestWithTrinoOnACluster has Trino read the catalog of one member, for requests to each.
func TestWithTrinoOnACluster(t *testing.T) {
	members := shared.Cluster(t, 3).Members
	trino := process.StartTrino(t, &members[0].Server)
	for _, m := range members {
		s := newSession(t, &m.Server, trino.URL)
		s.expect("", "CREATE TABLE t (a int) WITH (orientation = column)\nINSERT INTO t VALUES (1), (2), (3)\nVACUUM t")
		s.same(query)
		s.expect("Running|NULL", profileState)
	}
}
