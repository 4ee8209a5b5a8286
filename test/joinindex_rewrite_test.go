package test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// randomJoinIndexQuery returns a query that one of the indexes below may or may not be able to answer.
func randomJoinIndexQuery(random *rand.Rand) string {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	some := func(most int, from []string) (chosen []string) {
		for range random.IntN(most + 1) {
			chosen = append(chosen, pick(from))
		}
		return chosen
	}
	from := pick([]string{"@fact f", "(SELECT * FROM @fact WHERE day > 0) f"})
	keys := []string{"f.dim", "f.day", "f.day", "f.day % 2", "f.code", "f.qty"}
	conditions := []string{
		"f.day = 2", "f.day > 1", "f.day >= 0", "f.day IS NULL", "f.dim IN (1, 2)", "f.dim = 9", "f.code = 'a'", "(f.day = 1 OR f.dim = 2)",
		"f.day IN (SELECT day FROM @other)", "NOT EXISTS (SELECT FROM @other x WHERE x.day = f.day)",
	}
	measures := []string{
		"count(*)", "count(1)", "count(f.qty)", "sum(f.qty)", "avg(f.qty)", "sum(f.price)", "avg(f.price)", "sum(f.big)", "avg(f.big)",
		"avg(f.qty * f.price)", "min(f.price)", "max(f.code)", "max(f.day)", "count(DISTINCT f.day)", "sum(f.qty) FILTER (WHERE f.day = 1)", "sum(f.day)",
	}
	if random.IntN(2) == 0 {
		from += pick([]string{" JOIN @dim d ON d.id = f.dim", " JOIN @dim d ON f.dim = d.id", " JOIN @dim d ON f.day = d.id", " LEFT JOIN @dim d ON d.id = f.dim"})
		keys, conditions = append(keys, "d.id", "d.name", "upper(d.name)"), append(conditions, "d.name <> 'n1'", "d.id = 1")
		measures = append(measures, "min(d.name)", "sum(d.id)")
	}
	if random.IntN(4) == 0 {
		from += pick([]string{" JOIN", " LEFT JOIN", " FULL JOIN"}) + " @other o ON o.day = f.day"
		keys, measures = append(keys, "o.note"), append(measures, "max(o.note)", "count(o.note)")
	}
	where := strings.Join(append(some(2, conditions), "true"), " AND ")
	if random.IntN(4) == 0 {
		return fmt.Sprintf("SELECT %s %s FROM %s WHERE %s", pick([]string{"ALL", "DISTINCT"}), strings.Join(append(some(2, keys), pick(keys)), ", "), from, where)
	}
	groups := some(2, keys)
	query := fmt.Sprintf("SELECT %s FROM %s WHERE %s", strings.Join(slices.Concat(groups, some(2, measures), []string{pick(measures)}), ", "), from, where)
	if len(groups) > 0 {
		query += fmt.Sprintf(pick([]string{" GROUP BY %s", " GROUP BY %s", " GROUP BY CUBE (%s)"}), strings.Join(groups, ", "))
	}
	return query
}

func TestJoinIndexesChangeNoAnswerOrType(t *testing.T) {
	t.Parallel()
	const queries = 120
	conn := connect(t, newDatabase(t, shared.URL("tarn")))
	indexed, plain := bothCopies(`
		CREATE TABLE @fact (dim int, day int, code char(3), qty smallint, price numeric(12, 3), big bigint);
		CREATE TABLE @dim (id int, name varchar(9));
		CREATE TABLE @other (day int, note text);
		INSERT INTO @fact SELECT nullif(g % 5, 4), nullif(g % 7, 6) % 4, chr(97 + g % 3), nullif(g % 11, 0), nullif(g % 5, 1) * g / 7.0, g * 90000000000000001
			FROM generate_series(1, 100) g;
		INSERT INTO @dim VALUES (0, 'n0'), (1, 'n1'), (1, 'n1'), (2, NULL), (NULL, 'n0');
		INSERT INTO @other VALUES (1, 'x'), (1, 'y'), (3, NULL), (8, 'z')`)
	run(t, conn, indexed+";"+plain+`;
		CREATE JOIN INDEX ji_totals AS SELECT dim, day, sum(qty), sum(price), sum(big), sum(qty * price), min(price), max(code) FROM fact GROUP BY 1, 2;
		CREATE JOIN INDEX ji_late AS SELECT code, day % 2, sum(qty), min(price) FROM fact WHERE day > 0 GROUP BY 1, 2;
		CREATE JOIN INDEX ji_named AS SELECT name, id, day, sum(qty), avg(price) FROM fact JOIN dim ON dim = id GROUP BY 1, 2, 3;
		CREATE JOIN INDEX ji_joined AS SELECT id, upper(name), name, day, qty, code FROM fact JOIN dim ON dim = id WHERE day >= 0`)

	answer := func(query string) []string {
		return append(slices.Sorted(strings.Lines(play(t, conn, "sql", query))), play(t, conn, "describe", query))
	}
	random, rewritten := rand.New(rand.NewPCG(1, 2)), 0
	for range queries {
		indexed, plain := bothCopies(randomJoinIndexQuery(random))
		if !strings.Contains(run(t, conn, "EXPLAIN "+indexed), "ji_") {
			continue
		}
		rewritten++
		require.Equal(t, answer(plain), answer(indexed), indexed)
	}
	require.Greater(t, rewritten, queries/4)
}
