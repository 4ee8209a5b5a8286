package test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const modelDays, modelKeys = 24, 3

// calendar is a valid-time table as its amounts, by key and day.
type calendar [modelKeys][modelDays][]int

func (c *calendar) change(key, from, to int, apply func(amounts []int) []int) {
	for day := from; day < to; day++ {
		c[key][day] = apply(slices.Clone(c[key][day]))
	}
}

// lines gives "key|day|value" for each value that show makes of a day's amounts.
func (c *calendar) lines(show func(amounts []int) []int) (lines []string) {
	for key := range c {
		for day, amounts := range c[key] {
			for _, value := range show(amounts) {
				lines = append(lines, fmt.Sprintf("%d|%d|%d", key, day, value))
			}
		}
	}
	return lines
}

// byDay expands the k, v and VALIDTIME of a query as [calendar.lines] does.
func byDay(t *testing.T, conn *pgx.Conn, query string) []string {
	return strings.Fields(run(t, conn, "NONSEQUENCED VALIDTIME SEL k, BEGIN(d) - DATE '2020-01-01', v FROM ("+query+") q (k, v, p) EXPAND ON p AS d"))
}

func TestTemporalTableAgreesWithEachDay(t *testing.T) {
	conn := connect(t, newDatabase(t, shared.URL("tarn"), "DBCOMPATIBILITY 'td'"))
	run(t, conn, `CREATE TABLE fact (k INTEGER, v INTEGER, vt PERIOD(DATE) AS VALIDTIME,
		tt PERIOD(TIMESTAMP(6) WITH TIME ZONE) NOT NULL AS TRANSACTIONTIME) PRIMARY INDEX (k)`)
	random, all := rand.New(rand.NewPCG(*seed, 8)), func(amounts []int) []int { return amounts }
	var model calendar
	past := map[string]calendar{}
	for step := range 80 {
		key, from, amount := random.IntN(modelKeys), random.IntN(modelDays), random.IntN(4)
		to := from + 1 + random.IntN(modelDays-from)
		statement := fmt.Sprintf("VALIDTIME PERIOD '(2020-01-%02d, 2020-01-%02d)' ", from+1, to+1)
		switch random.IntN(3) {
		case 0:
			statement += fmt.Sprintf("INS fact (%d, %d)", key, amount)
			model.change(key, from, to, func(amounts []int) []int { return append(amounts, amount) })
		case 1:
			statement += fmt.Sprintf("UPD fact SET v = (v + %d) MOD 4 WHERE k = %d", amount, key)
			model.change(key, from, to, func(amounts []int) []int {
				for i := range amounts {
					amounts[i] = (amounts[i] + amount) % 4
				}
				return amounts
			})
		default:
			statement += fmt.Sprintf("DEL fact WHERE k = %d AND v = %d", key, amount)
			model.change(key, from, to, func(amounts []int) []int { return slices.DeleteFunc(amounts, func(v int) bool { return v == amount }) })
		}
		if run(t, conn, statement); step%20 != 19 {
			continue
		}
		past[run(t, conn, "SEL TEMPORAL_TIMESTAMP")] = model
		require.ElementsMatch(t, model.lines(func(amounts []int) []int { return slices.Compact(slices.Sorted(slices.Values(amounts))) }),
			byDay(t, conn, "VALIDTIME SEL NORMALIZE k, v FROM fact"))
		require.ElementsMatch(t, model.lines(func(amounts []int) []int {
			total := 0
			for _, v := range amounts {
				total += 100 + v
			}
			return []int{total}[:min(len(amounts), 1)]
		}), byDay(t, conn, "VALIDTIME SEL k, 100 * COUNT(*) + SUM(v) FROM fact GROUP BY k HAVING COUNT(*) > 0"))
		require.ElementsMatch(t, model.lines(func(amounts []int) (pairs []int) {
			for _, a := range amounts {
				for _, b := range amounts {
					pairs = append(pairs, 10*a+b)
				}
			}
			return pairs
		}), byDay(t, conn, "VALIDTIME SEL a.k, 10 * a.v + b.v FROM fact a JOIN fact b ON a.k = b.k"))
	}
	for moment, then := range past {
		require.ElementsMatch(t, then.lines(all), byDay(t, conn, "VALIDTIME AND TRANSACTIONTIME AS OF '"+moment+"' SEL k, v FROM fact"))
	}
}

func TestConcurrentTemporalChanges(t *testing.T) {
	const clients, rounds = 4, 15
	database := newDatabase(t, shared.URL("tarn"), "DBCOMPATIBILITY 'td'")
	conn := connect(t, database)
	run(t, conn, `CREATE TABLE tally (k INTEGER, n INTEGER, vt PERIOD(TIMESTAMP(6) WITH TIME ZONE) AS VALIDTIME,
		tt PERIOD(TIMESTAMP(6) WITH TIME ZONE) NOT NULL AS TRANSACTIONTIME, SEQUENCED VALIDTIME UNIQUE (k)) PRIMARY INDEX (k)`)
	run(t, conn, "INS tally (0, 0)")
	var running sync.WaitGroup
	for range clients {
		own := connect(t, database)
		running.Go(func() {
			for round := range rounds {
				_, err := own.PgConn().Exec(t.Context(), "UPD tally SET n = n + 1 WHERE k = 0").ReadAll()
				assert.NoError(t, err)
				if _, err = own.PgConn().Exec(t.Context(), fmt.Sprintf("INS tally (%d, 0)", round+1)).ReadAll(); err != nil {
					assert.Equal(t, "23505", sqlState(err))
				}
			}
		})
	}
	running.Wait()
	require.Equal(t, fmt.Sprint(rounds+1, "|", clients*rounds), run(t, conn, "SEL COUNT(*), SUM(n) FROM tally"))
	require.Equal(t, fmt.Sprint(clients*rounds), run(t, conn, `NONSEQUENCED VALIDTIME SEL COUNT(*) FROM tally a, tally b
		WHERE a.k = 0 AND b.k = 0 AND b.n = a.n + 1 AND END(a.vt) = BEGIN(b.vt)`), "each value must follow the one before")
}

func TestCopyKeepsHistory(t *testing.T) {
	conn := connect(t, newDatabase(t, shared.URL("tarn")))
	load := func(statement, rows string) error {
		_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(rows), statement)
		return err
	}
	unload := func(statement string) string {
		var rows strings.Builder
		_, err := conn.PgConn().CopyTo(t.Context(), &rows, statement)
		require.NoError(t, err)
		return rows.String()
	}
	for _, name := range []string{"kept", "restored"} {
		run(t, conn, "CREATE TABLE "+name+" (k int PRIMARY KEY, tt period(timestamptz)) WITH (periods = 'tt AS TRANSACTIONTIME')")
	}
	require.NoError(t, load("COPY kept FROM STDIN", "1\n2\n"))
	require.Equal(t, "23505", sqlState(load("COPY kept FROM STDIN", "2\n")))
	run(t, conn, "DELETE FROM kept WHERE k = 1")
	require.Equal(t, "2\n", unload("COPY kept TO STDOUT"))
	dump := unload("COPY kept (k, tt) TO STDOUT")
	require.Equal(t, 2, strings.Count(dump, "\n"))
	require.Equal(t, "428C9", sqlState(load("COPY kept (k, tt) FROM STDIN", dump)))
	require.NoError(t, load("COPY restored (k, tt) FROM STDIN", dump))
	require.ElementsMatch(t, strings.Split(dump, "\n"), strings.Split(unload("COPY restored (k, tt) TO STDOUT"), "\n"))
}
