package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Each statement and query below runs twice: with @ left out, and with a prefix that names unindexed copies.
const copyPrefix = "plain_"

var joinIndexChecks = []struct{ index, definition, query string }{
	{
		"open_sales", "SELECT item, id, amount FROM sale WHERE amount > 0 PRIMARY INDEX (item)",
		"SELECT id, amount FROM @sale WHERE amount > 0 AND item = 2 ORDER BY 1, 2",
	},
	{
		"sale_kinds", "SELECT i.kind, s.shop, s.amount FROM sale s JOIN item i ON s.item = i.code WHERE s.shop < 3",
		"SELECT i.kind, s.shop, s.amount FROM @sale s, @item i WHERE i.code = s.item AND s.shop < 2 ORDER BY 1, 2, 3",
	},
	{
		"by_shop_item", "SELECT shop, item, avg(amount), min(amount), max(id) FROM sale GROUP BY shop, item",
		"SELECT shop, count(*), count(amount), sum(amount), avg(amount), min(amount), max(id) FROM @sale GROUP BY shop ORDER BY 1",
	},
	{
		"by_region_kind", `SELECT region, kind, sum(amount * weight), max(amount) FROM sale s
			JOIN item i ON s.item = i.code JOIN shop h ON s.shop = h.code GROUP BY region, kind`,
		`SELECT region, kind, count(*), sum(amount * weight), max(amount) FROM @shop h, @item i, @sale s
			WHERE s.item = i.code AND h.code = s.shop GROUP BY region, kind ORDER BY 1, 2`,
	},
}

func bothCopies(sql string) (indexed, plain string) {
	return strings.ReplaceAll(sql, "@", ""), strings.ReplaceAll(sql, "@", copyPrefix)
}

// randomChange changes only rows of one client, so that no failure is excusable. Their join values and groups are everyone's.
func randomChange(random *rand.Rand, client int) string {
	id := client*10000 + random.IntN(6)
	value := func(n int) string {
		if random.IntN(8) == 0 {
			return "NULL"
		}
		return fmt.Sprint(random.IntN(n))
	}
	amount := func() string { return value(9) + " - 2.5" }
	switch table := []string{"@sale", "@item", "@shop"}[random.IntN(3)]; random.IntN(12) {
	case 0, 1, 2:
		return fmt.Sprintf("INSERT INTO @sale VALUES (%d, %s, %s, %s)", id, value(4), value(4), amount())
	case 3, 4:
		return fmt.Sprintf("INSERT INTO @item VALUES (%d, %s, %s::text, %s)", id, value(4), value(3), value(5))
	case 5:
		return fmt.Sprintf("INSERT INTO @shop VALUES (%d, %s, %s)", id, value(4), value(2))
	case 6:
		return fmt.Sprintf("UPDATE @sale SET amount = %s, shop = %s WHERE id = %d", amount(), value(4), id)
	case 7:
		return fmt.Sprintf("UPDATE @item SET code = %s, weight = weight + 1 WHERE id = %d", value(4), id)
	case 8:
		return fmt.Sprintf("WITH gone AS (DELETE FROM @item WHERE id = %d RETURNING id, code) INSERT INTO @shop SELECT id, code, 1 FROM gone", id)
	default:
		return fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, id)
	}
}

func randomTransaction(random *rand.Rand, client int) []string {
	statements := []string{"BEGIN ISOLATION LEVEL " + []string{"READ COMMITTED", "REPEATABLE READ"}[random.IntN(2)]}
	for range 1 + random.IntN(3) {
		indexed, plain := bothCopies(randomChange(random, client))
		if random.IntN(5) == 0 {
			statements = append(statements, "SAVEPOINT s", indexed, plain, "ROLLBACK TO s")
		} else {
			statements = append(statements, indexed, plain)
		}
	}
	return statements
}

// compareCopies runs one of the checks within the connection's transaction.
func compareCopies(ctx context.Context, conn *pgx.Conn, check int) error {
	indexed, plain := bothCopies(joinIndexChecks[check].query)
	results, err := conn.PgConn().Exec(ctx, indexed+";"+plain).ReadAll()
	if err != nil {
		return err
	}
	if got, want := printRows(results[0]), printRows(results[1]); got != want {
		return fmt.Errorf("%s gives\n%s\nand the copies give\n%s", joinIndexChecks[check].index, got, want)
	}
	return nil
}

func compareSnapshot(ctx context.Context, conn *pgx.Conn) error {
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(pgx.Tx) (err error) {
		for check := 0; err == nil && check < len(joinIndexChecks); check++ {
			err = compareCopies(ctx, conn, check)
		}
		return err
	})
}

func TestJoinIndexesAgreeWithUnindexedCopies(t *testing.T) {
	t.Parallel()
	const clients = 4
	for _, variant := range []struct {
		name, saleStorage, otherStorage string
		transactions                    int
	}{
		{"rows", "PRIMARY INDEX (id)", "PRIMARY INDEX (id)", 60},
		{"mixed", "WITH (orientation = column)", "PRIMARY INDEX (code)", 12},
		{"columns", "WITH (orientation = column)", "WITH (orientation = column)", 6},
	} {
		t.Run(variant.name, func(t *testing.T) {
			url := newDatabase(t, shared.URL("tarn"))
			conn := connect(t, url)
			runBoth := func(sql string) {
				indexed, plain := bothCopies(sql)
				run(t, conn, indexed+";"+plain)
			}
			runBoth("CREATE TABLE @sale (id int, shop int, item int, amount numeric(7, 2)) " + variant.saleStorage)
			runBoth("CREATE TABLE @item (id int, code int, kind text, weight int) " + variant.otherStorage)
			runBoth("CREATE TABLE @shop (id int, code int, region int) " + variant.otherStorage)
			runBoth("INSERT INTO @item VALUES (-1, 1, 'a', 2); INSERT INTO @shop VALUES (-1, 1, 0); INSERT INTO @sale VALUES (-1, 1, 1, 1)")
			for _, check := range joinIndexChecks {
				run(t, conn, "CREATE JOIN INDEX "+check.index+" AS "+check.definition)
			}
			for _, check := range joinIndexChecks {
				indexed, _ := bothCopies(check.query)
				require.Contains(t, run(t, conn, "EXPLAIN "+indexed), check.index)
			}

			together(t, url, clients, func(ctx context.Context, conn *pgx.Conn, client int) error {
				random := rand.New(rand.NewPCG(1, uint64(client)))
				for range variant.transactions {
					statements := randomTransaction(random, client)
					for _, statement := range statements {
						if _, err := conn.PgConn().Exec(ctx, statement).ReadAll(); err != nil {
							return fmt.Errorf("%s: %w", statement, err)
						}
					}
					if strings.HasSuffix(statements[0], "REPEATABLE READ") && random.IntN(2) == 0 {
						if err := compareCopies(ctx, conn, random.IntN(len(joinIndexChecks))); err != nil {
							return fmt.Errorf("after its own changes: %w", err)
						}
					}
					if _, err := conn.Exec(ctx, []string{"ROLLBACK", "COMMIT"}[min(1, random.IntN(8))]); err != nil {
						return err
					}
				}
				return nil
			}, compareSnapshot)
			require.NoError(t, compareSnapshot(t.Context(), conn))

			// Changes too large to keep as values, some of them undone.
			run(t, conn, "BEGIN")
			runBoth("INSERT INTO @sale SELECT -g, g % 4, g % 1500, g % 11 FROM generate_series(2, 4000) g")
			run(t, conn, "SAVEPOINT s")
			runBoth("DELETE FROM @sale WHERE id % 3 = 0")
			run(t, conn, "ROLLBACK TO s")
			runBoth("INSERT INTO @item SELECT -g, g, 'bulk', 1 FROM generate_series(2, 1200) g")
			run(t, conn, "COMMIT")
			require.NoError(t, compareSnapshot(t.Context(), conn))
			for _, prefix := range []string{"", copyPrefix} {
				_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader("-5000\t1\t1\t-9\n-5001\t\\N\t2\t99\n"), "COPY "+prefix+"sale FROM STDIN")
				require.NoError(t, err)
			}
			runBoth("UPDATE @sale SET amount = amount + 1 WHERE id < -100; DELETE FROM @sale WHERE id > -1400")
			require.NoError(t, compareSnapshot(t.Context(), conn))
		})
	}
}
