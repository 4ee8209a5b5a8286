//go:build interop

package differential

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// The planner reshapes no query of small tables, so its rules have tables and a grammar of their own.
// In dim an id is a declared key; in twice most ids have two rows. Some facts match neither.
var ruleTables = []string{
	`CREATE TABLE fact (id int8, k int4, j int4, q int4, x numeric(9,2), r float8, s text, day date) WITH (orientation = column)`,
	`INSERT INTO fact SELECT i, nullif(i * 7 % 311, 5), i % 3, nullif(i * 13 % 41, 7), nullif(i * 31 % 1009, 9) * 0.25 - 40,
		CASE WHEN i = 77 THEN 'NaN'::float8 ELSE i % 17 END, repeat('z', 33) || i % 5, date '2026-01-01' + i % 90 FROM generate_series(1, 60000) i`,
	`INSERT INTO fact SELECT i, i % 300, 1, i % 41, NULL, 1, 'a', date '2026-06-01' + i % 9 FROM generate_series(60001, 61000) i`,
	`CREATE TABLE dim (id int4, kind int4, name text) WITH (orientation = column)`,
	`INSERT INTO dim SELECT i, i % 100, nullif('n' || i % 7, 'n6') FROM generate_series(1, 300) i`,
	`CREATE UNIQUE INDEX ON dim (id)`,
	`CREATE TABLE twice (id int8, kind int4, name text) WITH (orientation = column)`,
	`INSERT INTO twice SELECT nullif(i % 300, 3), i % 150, nullif('n' || i % 7, 'n6') FROM generate_series(1, 500) i`,
	`VACUUM fact`, `VACUUM dim`, `VACUUM twice`, `ANALYZE`,
}

// ruleChanges leave, in turn, rows in the delta, rows that the delta hides, and deleted rows. Those have a q of 0.
var ruleChanges = [][]string{
	nil,
	{`INSERT INTO fact VALUES (-1, 1, 1, 99, 999, 0, '', '2025-01-01'), (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`},
	{`DELETE FROM fact WHERE id IN (1, 61000)`, `UPDATE fact SET x = -99 WHERE id = 2`},
	{`DELETE FROM fact WHERE q = 0`, `VACUUM fact`},
}

// ruleGrammar has the choices for each <word>. A rule's own name gives queries on which it may fire, and some on which it must not.
var ruleGrammar = map[string][]string{
	"answer_from_metadata": {
		`SELECT <tally>, <tally> FROM fact <whole>`,
		`SELECT <tally> FROM fact <whole>`,
		`SELECT count(*) FROM dim WHERE id < (SELECT max(q) FROM fact <whole>)`,
	},
	"tally": {"count(*)", "count(*)", "count(1)", "count(x)", "count(s)", "min(id)", "max(id)", "min(x)", "max(x)", "max(q)", "min(day)", "max(day)", "max(r)", "max(s)"},
	"whole": {
		"", "", "", "WHERE day >= '2026-01-01'", "WHERE day > '2026-01-01'", "WHERE id > 70000", "WHERE id <= 61000", "WHERE id < 60000.5",
		"WHERE q >= 0", "WHERE r < 100", "WHERE j IS NOT NULL", "WHERE s <= 'zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz3'",
	},

	"window_subqueries": {
		`SELECT count(*), sum(x) FROM fact, <dim> d WHERE k = d.id AND <few> AND <versus> (SELECT <statistic> FROM fact WHERE k = d.id)`,
		`SELECT count(*), sum(x) FROM fact, <dim> d WHERE k = d.id AND <few> AND j = 1 AND <versus> (SELECT <statistic> FROM fact WHERE d.id = k AND j = <j>)`,
		`SELECT f.id, name FROM fact f JOIN <dim> d ON d.id = f.k WHERE <few> AND <versus> (SELECT <statistic> FROM fact WHERE k = d.id) AND f.id IN (SELECT id * 9 FROM dim)`,
		`SELECT count(*) FROM fact, <dim> d WHERE k = d.id AND <few> AND q > 20 AND <versus> (SELECT <statistic> FROM fact WHERE k = d.id)`,
	},
	"dim":       {"dim", "twice"},
	"j":         {"1", "1", "2"},
	"few":       {"kind = 3", "kind = 5", "kind = 17", "kind = 1 AND name <> 'n2'"},
	"versus":    {"x <", "q >=", "x =", "q * 100 >"},
	"statistic": {"avg(x)", "0.5 * avg(q)", "min(x)", "max(q) - min(q)", "sum(q)", "count(*)", "count(x) * 10", "avg(DISTINCT q)"},

	"merge_aggregates": {
		`SELECT (<total> <band>), (<total> <band>), (<total> <band>), (<total> <band>), (<total> <band>)`,
		`SELECT * FROM (<joined> <kind>) a, (<joined> <kind>) b, (<joined> <kind>) c, (<joined> <kind>) d`,
		`SELECT (<total> q > 3) UNION ALL SELECT (<total> 3 < q)`,
	},
	"total":   {"SELECT <measure> FROM fact WHERE", "SELECT <measure> FROM fact WHERE", "SELECT <measure> FROM fact WHERE j < 5 AND"},
	"joined":  {"SELECT <measure> FROM fact JOIN twice d ON k = d.id WHERE q < 30 AND"},
	"measure": {"count(*)", "count(x)", "sum(x)", "sum(q)", "avg(x)", "min(x)", "max(q)", "sum(x * q)", "count(*) FILTER (WHERE q > 9)"},
	"band":    {"q BETWEEN 1 AND 20", "q > 15", "q < 30", "q = 99", "q IS NULL", "q > 0 AND 100 / greatest(q, 0.5) > 9"},
	"kind":    {"kind = 1", "kind = 2", "kind IN (1, 3)", "kind = 999", "kind = 4 AND name = 'n4'"},

	"aggregate_early": {
		`SELECT <group>, <pivot>, <pivot>, <pivot>, <pivot>, <measure> FROM fact JOIN <dim> d ON k = d.id GROUP BY 1`,
		`SELECT j, kind % 2, <pivot>, <pivot>, <pivot>, <pivot> FROM fact, <dim> d WHERE k = d.id AND day > '2026-01-02' GROUP BY ROLLUP (1, 2)`,
		`SELECT <pivot>, <pivot>, <pivot>, <pivot> FROM (SELECT k, j, x, q FROM fact UNION ALL SELECT k, 7, x, q FROM fact) f, <dim> d WHERE k = d.id`,
		`SELECT <pivot>, <pivot>, <pivot>, <pivot> FROM fact LEFT JOIN <dim> d ON k = d.id`,
	},
	"group": {"kind", "name", "j", "name IS NULL"},
	"pivot": {
		"sum(CASE WHEN <test> THEN <value> END)", "sum(CASE WHEN <test> THEN <value> ELSE 0 END)", "sum(CASE WHEN <test> THEN 1 ELSE 0 END)",
		"count(CASE WHEN <test> THEN <value> END)", "avg(<value>) FILTER (WHERE <test>)", "count(*) FILTER (WHERE <test>)", "max(CASE WHEN <test> THEN <value> END)",
	},
	"test":  {"name = 'n1'", "name <> 'n2'", "kind < 9", "j = 1", "kind = 999", "j < kind"},
	"value": {"x", "q", "x * q"},

	"reduce_joins": {
		`SELECT <group>, <measure> FROM fact, <dim> d, (SELECT id AS id2, kind AS kind2 FROM <dim>) e WHERE k = d.id AND <few> AND k = id2 AND j = kind2 <also> GROUP BY 1`,
		`SELECT f.id, d.name FROM <dim> d JOIN fact f ON d.id = k JOIN twice e ON e.id = k AND q = e.kind WHERE d.kind IN (1, 2, 3) <also>`,
	},
	"also": {"", "", "AND q > 9", "AND x < d.id"},

	"reduce_subqueries": {
		`SELECT f.id, name FROM fact f, <dim> d WHERE k = d.id AND <few> AND NOT EXISTS (SELECT FROM fact g WHERE g.<key> = f.<key> AND <unequal>)`,
		`SELECT * FROM <dim> f WHERE NOT EXISTS (SELECT FROM fact g WHERE f.id = g.k AND g.q > f.kind) AND EXISTS (SELECT FROM fact WHERE q = kind)`,
	},
	"key":     {"k", "k", "id"},
	"unequal": {"g.x > f.x", "g.q <> f.q AND g.id < 400", "g.id < f.id", "(g.j = f.j) IS NOT TRUE AND g.id < 200"},

	"group_self_joins": {
		`SELECT count(*) FROM <dim> WHERE id <in> (SELECT <side>.x FROM fact a, fact b WHERE <pairs>)`,
		`WITH w AS (SELECT <side>.x, a.q FROM fact a JOIN fact b ON <pairs>) SELECT id FROM dim WHERE id IN (SELECT x FROM w) OR id <in> (SELECT x * 2 FROM w, twice WHERE id = x)`,
		`WITH w AS (SELECT a.x FROM fact a JOIN fact b ON <pairs>) SELECT count(*) FROM w WHERE x IN (SELECT x + 1 FROM w)`,
		`SELECT DISTINCT b.x FROM fact a, fact b WHERE <pairs>`,
	},
	"in":    {"IN", "NOT IN"},
	"side":  {"a", "b"},
	"pairs": {"a.x = b.x AND a.q <> b.q", "b.x = a.x AND a.k = b.k AND b.j <> a.j", "a.x = b.x AND a.day = b.day AND a.q <> b.q", "a.x = b.x AND a.id = b.id AND a.q <> b.q"},
}

var (
	ruleWord   = regexp.MustCompile(`<[a-z_]+>`)
	reshapings = []string{"answer_from_metadata", "window_subqueries", "merge_aggregates", "aggregate_early", "reduce_joins", "reduce_subqueries", "group_self_joins"}
)

func derive(random *rand.Rand, word string) string {
	return ruleWord.ReplaceAllStringFunc(pick(random, ruleGrammar[word]), func(inner string) string { return derive(random, strings.Trim(inner, "<>")) })
}

// TestRulesChangeNoAnswer asks each query with all rules, without the one that it was drawn for, and without any of their kind.
func TestRulesChangeNoAnswer(t *testing.T) {
	conn := process.Connect(t, process.NewDatabase(t, shared.URL("tarn")))
	require.NoError(t, execute(t, conn.PgConn(), ruleTables))
	each := int(*queries / 500)
	for round, changes := range ruleChanges {
		require.NoError(t, execute(t, conn.PgConn(), changes))
		for place, rule := range reshapings {
			random, fired := rand.New(rand.NewPCG(*seed, mix(uint64(round*len(reshapings)+place)))), 0
			// Only the first round's metadata is the same whenever the delta is merged.
			for drawn := 0; drawn < each || round == 0 && fired < 3; drawn++ {
				require.Less(t, drawn, each+100, "%s fires too seldom", rule)
				query := derive(random, rule)
				if !strings.Contains(answerWithout(t, conn, "", "EXPLAIN "+query), rule) {
					continue
				}
				fired++
				got := answerWithout(t, conn, "", query)
				require.NotContains(t, answerWithout(t, conn, rule, "EXPLAIN "+query), rule)
				require.Equal(t, answerWithout(t, conn, rule, query), got, query)
				require.Equal(t, answerWithout(t, conn, strings.Join(reshapings, ","), query), got, query)
			}
			t.Logf("round %d: %s fired on %d queries", round, rule, fired)
		}
	}
}

func answerWithout(t *testing.T, conn *pgx.Conn, rules, query string) string {
	process.Run(t, conn, fmt.Sprintf("SET disabled_rules = '%s'", rules))
	result := conn.PgConn().ExecParams(t.Context(), query, nil, nil, nil, nil).Read()
	require.NoError(t, result.Err, query)
	return strings.Join(slices.Sorted(strings.Lines(process.PrintRows(result))), "")
}
