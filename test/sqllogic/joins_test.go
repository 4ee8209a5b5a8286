package sqllogic

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// TestJoinsOfManyTables writes the tables and the conditions of a chain in any order. A plan that
// follows the text, or that tries every order, does not finish.
func TestJoinsOfManyTables(t *testing.T) {
	t.Parallel()
	const tables, rows = 64, 10
	for _, storage := range storageNames {
		conn := process.Connect(t, process.NewDatabase(t, shared.URL("tarn")))
		play := func(r Record) { require.NoError(t, r.InStorage(storage).Play(t.Context(), conn.PgConn()), r.SQL) }
		for i := range tables {
			play(Record{SQL: fmt.Sprintf(`CREATE TABLE t%d (a%[1]d integer PRIMARY KEY, b%[1]d integer, x%[1]d varchar(40));
				INSERT INTO t%[1]d SELECT n, (n + 1) %% %[2]d, 'row ' || n FROM generate_series(0, %[2]d - 1) n`, i, rows)})
		}
		play(Record{SQL: "SET statement_timeout = '60s'"})
		random := rand.New(rand.NewPCG(1, 1))
		for _, length := range []int{5, 9, 14, 25, 40, tables} {
			chain, known := random.Perm(tables)[:length], random.IntN(length)
			query := Record{Columns: strings.Repeat("T", length)}
			var items, from []string
			conditions := []string{fmt.Sprintf("a%d = %d", chain[known], known%rows)}
			for place, table := range chain {
				items, from = append(items, fmt.Sprint("x", table)), append(from, fmt.Sprint("t", table))
				if query.Want = append(query.Want, fmt.Sprint("row ", place%rows)); place > 0 {
					conditions = append(conditions, fmt.Sprintf("a%d = b%d", table, chain[place-1]))
				}
			}
			for _, list := range [][]string{from, conditions} {
				random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
			}
			query.SQL = fmt.Sprintf("SELECT %s FROM %s WHERE %s", strings.Join(items, ", "), strings.Join(from, ", "), strings.Join(conditions, " AND "))
			play(query)
		}
	}
}
