package test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// awkwardColumns hold values that are extreme, or equal without being alike.
var awkwardColumns = []struct {
	name, of       string
	stored, sought []string // Those that are sought have other types too.
	aggregates     []string
}{
	{
		"i", "smallint", []string{"-32768", "-1", "0", "1", "2", "32767"},
		[]string{"1.5", "2.0", "-0.5", "40000", "-5000000000", "32766.5", "1e30"}, []string{"sum", "avg"},
	},
	{
		"b", "bigint", []string{"-9223372036854775808", "0", "7", "9223372036854775807"},
		[]string{"7", "6.5", "9223372036854775808"}, []string{"sum", "avg"},
	},
	{
		"n", "numeric(7,2)", []string{"-99999.99", "0", "0.01", "1.25", "99999.99"},
		[]string{"0.005", "1.250", "1", "99999.995", "100000"}, []string{"sum", "avg"},
	},
	{"w", "numeric(38,0)", []string{"3e37", "1"}, []string{"1", "0"}, []string{"sum", "avg"}},
	{
		"r", "real", []string{"-1.5", "0", "0.25", "NaN", "Infinity"},
		[]string{"0.25::float8", "0.2500000001::float8", "'-0'::float8", "1e300::float8", "1e-300::float8"}, []string{"sum", "avg"},
	},
	{
		"d", "date", []string{"1999-12-31", "2000-01-01", "2000-01-02", "infinity"},
		[]string{"timestamp '2000-01-01'", "timestamp '2000-01-01 12:00'", "timestamp 'infinity'"}, nil,
	},
	{
		"s", "timestamp(0)", []string{"1999-12-31 23:59:59", "2000-01-01", "infinity"},
		[]string{"date '2000-01-01'", "date 'infinity'", "timestamp '1999-12-31 23:59:59.7'"}, nil,
	},
	{"c", "char(3)", []string{"", "a", "ab", "b"}, []string{"'a '::text", "'a'::varchar", "'abcd'"}, nil},
	{"v", "interval", []string{"1 day", "-1 hour", "2 days"}, []string{"interval '24 hours'"}, nil},
	{"f", "boolean", []string{"true", "false"}, []string{"true"}, []string{"bool_and", "bool_or"}},
}

type awkwardQueries struct{ *rand.Rand }

func (g awkwardQueries) one(of ...string) string { return of[g.IntN(len(of))] }

func (g awkwardQueries) stored(column int) string {
	if g.IntN(6) == 0 {
		return "NULL::" + awkwardColumns[column].of
	}
	return fmt.Sprintf("'%s'::%s", g.one(awkwardColumns[column].stored...), awkwardColumns[column].of)
}

func (g awkwardQueries) condition(column int) string {
	c := awkwardColumns[column]
	value := func() string { return g.one(g.stored(column), g.one(c.sought...)) }
	values := make([]string, 1+g.IntN(12))
	for i := range values {
		values[i] = g.stored(column)
	}
	return "x." + c.name + g.one(
		" = "+value(), " IS NULL", g.one(" < ", " <= ", " > ", " >= ")+value(), " BETWEEN "+value()+" AND "+value(),
		" IN ("+value()+", "+value()+")", " IN ("+strings.Join(values, ", ")+")", " = ANY (ARRAY["+strings.Join(values, ", ")+"])",
		g.one(" IN ", " NOT IN ", " > ANY ", " <= ALL ")+fmt.Sprintf("(SELECT %s FROM $t WHERE id < %d)", c.name, g.IntN(4)),
	)
}

func (g awkwardQueries) query() string {
	first := g.IntN(len(awkwardColumns))
	where := g.condition(first)
	if g.IntN(2) == 0 {
		where += " AND " + g.condition((first+1)%len(awkwardColumns))
	}
	key, other := awkwardColumns[first].name, awkwardColumns[g.IntN(len(awkwardColumns))]
	direction := g.one("", " DESC", " NULLS FIRST", " DESC NULLS LAST")
	measure := g.one(append([]string{"count", "min", "max"}, other.aggregates...)...) + "(" + g.one("", "DISTINCT ") + other.name + ")" +
		g.one("", " FILTER (WHERE id % 2 = 0)")
	return g.one(
		fmt.Sprintf("SELECT id FROM $t x WHERE %s ORDER BY id", where),
		fmt.Sprintf("SELECT %s FROM $t x WHERE %s ORDER BY 1%s LIMIT 5 OFFSET %d", key, where, direction, g.IntN(3)),
		fmt.Sprintf("SELECT id FROM $t x WHERE %s ORDER BY %s%s, id LIMIT %d", where, other.name, direction, g.IntN(9)),
		fmt.Sprintf("SELECT count(*), %s FROM $t x WHERE %s", measure, where),
		fmt.Sprintf("SELECT %s, %s FROM $t x WHERE x.id < %d GROUP BY 1 ORDER BY 1", key, measure, g.IntN(40)),
		fmt.Sprintf("SELECT x.id, y.id FROM $t x %s JOIN $t y ON y.%s = x.%[2]s AND y.id > 25 WHERE x.id < 9 ORDER BY 1, 2", g.one("", "LEFT"), key),
		fmt.Sprintf("SELECT id, (SELECT %s FROM $t y WHERE y.%s = x.%[2]s) FROM $t x WHERE id < 5 ORDER BY 1", measure, key),
	)
}

// The same rows lie in an indexed row table, which the row executor reads, and in a column table, which only a worker can.
func TestRowExecutorAndWorkerAgree(t *testing.T) {
	const rows, queries = 40, 400
	conn, g := connect(t, newDatabase(t, shared.URL("tarn"))), awkwardQueries{rand.New(rand.NewPCG(*seed, 0))}
	var columns, indexes, tuples []string
	for i, c := range awkwardColumns {
		columns = append(columns, c.name+" "+c.of)
		indexes = append(indexes, fmt.Sprintf("CREATE INDEX ON keyed (%s%s, %s%s)", c.name, g.one("", " DESC", " NULLS FIRST"),
			awkwardColumns[(i+1)%len(awkwardColumns)].name, g.one("", " DESC")))
	}
	for id := range rows {
		tuple := fmt.Sprint(id)
		for i := range awkwardColumns {
			tuple += ", " + g.stored(i)
		}
		tuples = append(tuples, "("+tuple+")")
	}
	run(t, conn, fmt.Sprintf(`CREATE TABLE keyed (id int PRIMARY KEY, %s); CREATE TABLE lake (id int, %[1]s); %s;
		INSERT INTO keyed VALUES %s; INSERT INTO lake VALUES %[3]s`, strings.Join(columns, ", "), strings.Join(indexes, "; "), strings.Join(tuples, ", ")))

	inRows := 0
	for range queries {
		query := g.query()
		keyed := strings.ReplaceAll(query, "$t", "keyed")
		require.Equal(t, answerOf(t, conn, strings.ReplaceAll(query, "$t", "lake")), answerOf(t, conn, keyed), keyed)
		if !strings.Contains(play(t, conn, "sql", "EXPLAIN "+keyed), "A worker") {
			inRows++
		}
	}
	require.Greater(t, inRows, queries*3/4, "too few of the queries ran in the row executor")
}

func answerOf(t *testing.T, conn *pgx.Conn, query string) string {
	answer := play(t, conn, "sql", query)
	require.NotRegexp(t, "^ERROR (42|XX)", answer, query)
	return answer
}

func TestQueueGivesEachJobOnce(t *testing.T) {
	const clients, jobs = 4, 200
	url := newDatabase(t, shared.URL("tarn"))
	run(t, connect(t, url), fmt.Sprintf(`CREATE TABLE jobs (id int PRIMARY KEY, state text, runs int); CREATE INDEX ON jobs (state, id);
		INSERT INTO jobs SELECT n, 'new', 0 FROM generate_series(1, %d) n`, jobs))
	var group errgroup.Group
	for range clients {
		conn := connect(t, url)
		group.Go(func() error {
			for {
				tag, err := conn.Exec(t.Context(), `UPDATE jobs SET state = 'done', runs = runs + 1
					WHERE id = (SELECT id FROM jobs WHERE state = 'new' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)`)
				if err != nil || tag.RowsAffected() == 0 {
					return err
				}
			}
		})
	}
	require.NoError(t, group.Wait())
	require.Equal(t, fmt.Sprintf("done|1|%d", jobs), run(t, connect(t, url), "SELECT state, runs, count(*) FROM jobs GROUP BY 1, 2"))
}

func TestForUpdateWaitsAndReadsTheNewRow(t *testing.T) {
	const clients, increments = 4, 15
	for _, key := range []string{"PRIMARY KEY", ""} {
		url := newDatabase(t, shared.URL("tarn"))
		run(t, connect(t, url), "CREATE TABLE t (id int "+key+", n int); INSERT INTO t VALUES (1, 0), (2, 0)")
		increment := func(tx pgx.Tx) error {
			var n int
			err := tx.QueryRow(t.Context(), "SELECT n FROM t WHERE id = $1 FOR UPDATE", 1).Scan(&n)
			if err == nil {
				_, err = tx.Exec(t.Context(), "UPDATE t SET n = $1 WHERE id = 1", n+1)
			}
			return err
		}
		var group errgroup.Group
		for range clients {
			conn := connect(t, url)
			group.Go(func() (err error) {
				for i := 0; i < increments && err == nil; i++ {
					err = pgx.BeginFunc(t.Context(), conn, increment)
				}
				return err
			})
		}
		require.NoError(t, group.Wait())
		conn := connect(t, url)
		for range 3 { // Enough for the plan to be cached.
			require.Equal(t, fmt.Sprint(clients*increments), run(t, conn, "SELECT n FROM t WHERE id = 1 FOR UPDATE"))
		}
		run(t, conn, "BEGIN READ ONLY")
		require.Equal(t, "ERROR 25006\n", play(t, conn, "sql", "SELECT n FROM t WHERE id = 1 FOR UPDATE"))
	}
}
