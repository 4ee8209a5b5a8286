// Package tuning tests that a real server arranges column tables for their queries, and that no answer changes.
package tuning

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// The table plain is a twin of sale that stays as it was loaded.
const fixture = `
	CREATE TABLE sale AS SELECT g AS id, date '2020-01-01' + (g::bigint * 7919 % 1461)::int AS sold,
		(ARRAY['rail', 'Air', 'sea ', 'it''s', '', NULL, 'ü'])[1 + g % 7] AS mode, (g % 5)::text::char(3) AS grade, g % 1000 AS shop
		FROM generate_series(1, 250000) g;
	CREATE TABLE plain WITH (self_tuning = off) AS SELECT * FROM sale;
	CREATE TABLE shop AS SELECT g AS id, g % 10 AS region FROM generate_series(0, 999) g`

var workload = []string{
	"SELECT count(*), sum(id) FROM sale WHERE sold BETWEEN '2021-03-01' AND '2021-03-31'",
	"SELECT mode, grade, count(*) FROM sale WHERE sold >= '2023-10-01' GROUP BY 1, 2 ORDER BY 1, 2",
	"SELECT region, min(sold), sum(sale.id) FROM sale JOIN shop ON shop.id = sale.shop WHERE sold < '2020-02-01' GROUP BY 1 ORDER BY 1",
	"SELECT count(*) FROM sale a JOIN sale b ON a.id = b.id WHERE a.sold = '2022-02-02' AND b.sold > '2022-01-01' AND b.sold < '2022-03-01'",
}

// probes use the coded columns in every way that codes must not disturb.
var probes = append([]string{
	"SELECT count(*) FILTER (WHERE mode = 'it''s'), count(*) FILTER (WHERE mode <> 'absent'), count(*) FILTER (WHERE mode IN ('', 'ü', 'air', NULL)) FROM sale",
	"SELECT count(*) FROM sale WHERE mode NOT IN ('sea', 'rail') AND grade = '1  ' OR mode = 'absent' OR mode IS NULL",
	"SELECT mode, grade, grouping(mode, grade), count(*) FROM sale GROUP BY CUBE (mode, grade) ORDER BY 3, 1, 2",
	"SELECT coalesce(mode, 'none'), lag(mode, 1, 'first') OVER (ORDER BY mode), to_json(mode), upper(mode) FROM sale GROUP BY mode ORDER BY mode",
	"SELECT array_agg(mode ORDER BY mode), min(mode), max(grade) FROM (SELECT DISTINCT mode, grade FROM sale WHERE grade = '2') d WHERE mode <> 'Air'",
	"SELECT mode FROM sale GROUP BY 1 UNION SELECT grade FROM sale GROUP BY 1 UNION SELECT 'other' ORDER BY 1",
	"SELECT s.mode, count(*) FROM shop LEFT JOIN (SELECT * FROM sale ORDER BY id LIMIT 20) s ON s.id = shop.id GROUP BY 1 HAVING s.mode <> 'ü' OR s.mode IS NULL ORDER BY 1",
	"WITH RECURSIVE r(m, n) AS (SELECT mode, 1 FROM sale GROUP BY 1 UNION ALL SELECT m || '!', n + 1 FROM r WHERE n < 2) SELECT * FROM r ORDER BY 1, 2",
	"SELECT mode, (SELECT count(*) FROM shop WHERE s.mode = 'rail' AND id < 5) FROM sale s GROUP BY mode ORDER BY 1",
}, workload...)

func runAll(t *testing.T, conn *pgx.Conn, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		process.Run(t, conn, sql)
	}
}

func twin(sql string) string { return strings.ReplaceAll(sql, "sale", "plain") }

func requireTwinsAgree(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	for _, sql := range probes {
		require.Equal(t, process.Run(t, conn, twin(sql)), process.Run(t, conn, sql), sql)
	}
}

func tuningOf(t *testing.T, conn *pgx.Conn, table, columns string) string {
	return process.Run(t, conn, "SELECT "+columns+" FROM dbc.TableTuningV WHERE TableName = '"+table+"'")
}

// inDateOrder reports whether the first rows that a scan gives are all from the earlier years.
func inDateOrder(t *testing.T, conn *pgx.Conn) bool {
	return process.Run(t, conn, "SELECT max(sold) < '2023-01-01' FROM (SELECT sold FROM sale LIMIT 1000) s") == "t"
}

func awaitOrder(t *testing.T, conn *pgx.Conn, byDate bool) {
	t.Helper()
	process.Await(t, "the segment to be rebuilt", func() bool { return inDateOrder(t, conn) == byDate })
}

func TestATableIsArrangedForItsQueries(t *testing.T) {
	server := shared.Another(t, "--no-self-tuning=false")
	conn := process.Connect(t, server.URL("tarn"))
	runAll(t, conn, fixture)
	require.False(t, inDateOrder(t, conn))
	for _, sql := range workload {
		runAll(t, conn, sql, twin(sql))
	}
	runAll(t, conn, "VACUUM sale, plain, shop")
	require.Regexp(t, `^sold.*\|mode, grade\|id$`, tuningOf(t, conn, "sale", "RowOrder, CodedColumns, ProvenKeys"))
	require.Equal(t, "|id", tuningOf(t, conn, "shop", "RowOrder, ProvenKeys"), "a small table has only its keys proved")
	require.Empty(t, tuningOf(t, conn, "plain", "Scans"))
	awaitOrder(t, conn, true)
	requireTwinsAgree(t, conn)

	grouped := process.Connect(t, server.URL("tarn"))
	runAll(t, grouped, append(process.CreateGroup("team", 1), "SET SESSION COMPUTE GROUP team", "SET compute_split = always")...)
	requireTwinsAgree(t, grouped)
	awaitOrder(t, grouped, true)
	requireTwinsAgree(t, grouped)

	both := func(sql string) { runAll(t, conn, sql, twin(sql)) }
	both("DELETE FROM sale WHERE id % 1000 = 3")
	requireTwinsAgree(t, conn)

	runAll(t, conn, "BEGIN", "INSERT INTO shop SELECT 5, 5 FROM generate_series(1, 20000)")
	require.Empty(t, tuningOf(t, conn, "shop", "ProvenKeys"), "a proof does not cover a transaction's own objects")
	runAll(t, conn, "ROLLBACK", "INSERT INTO shop VALUES (5, 6)")
	require.Empty(t, tuningOf(t, conn, "shop", "ProvenKeys"), "nor any new row")

	both("INSERT INTO sale VALUES (7, '2023-12-01', 'new', 'z', 5)")
	requireTwinsAgree(t, conn)

	runAll(t, conn, "ALTER TABLE sale SET (self_tuning = off)", "VACUUM sale")
	require.Empty(t, tuningOf(t, conn, "sale", "RowOrder"))
	awaitOrder(t, conn, false)
}

func TestCompactionKeepsTheOrderInObjects(t *testing.T) {
	server := shared.Another(t, "--no-self-tuning=false", "--cache-size", "1KiB") // No segment fits.
	conn := process.Connect(t, server.URL("tarn"))
	runAll(t, conn, fixture)
	runAll(t, conn, workload...)
	runAll(t, conn, "VACUUM sale")
	runAll(t, conn, "DELETE FROM sale WHERE id % 1000 = 3", "DELETE FROM plain WHERE id % 1000 = 3", "VACUUM FULL sale")
	require.True(t, inDateOrder(t, conn))
	require.Equal(t, "id", tuningOf(t, conn, "sale", "ProvenKeys"), "a proof outlasts deletes and compaction")
	requireTwinsAgree(t, conn)

	runAll(t, conn, "ALTER TABLE sale DROP COLUMN sold", "DELETE FROM sale WHERE id = 1", "VACUUM FULL sale")
	require.Equal(t, "249749", process.Run(t, conn, "SELECT count(DISTINCT id) FROM sale"))
}
