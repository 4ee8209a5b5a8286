// Package catalogs tests pg_catalog as a whole, through a real server.
package catalogs

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// lines runs a query that must succeed.
func lines(t *testing.T, conn *pgx.Conn, sql string) []string {
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err, sql)
	return strings.FieldsFunc(process.PrintRows(results[0]), func(r rune) bool { return r == '\n' })
}

func TestEveryCatalogCanBeRead(t *testing.T) {
	conn := process.Connect(t, process.NewDatabase(t, shared.URL("tarn")))
	process.Run(t, conn, `create table t (id serial primary key, parent int references t check (parent > 0)); create index on t ((id + 1));
		create view v as select * from t; create materialized view m as select 1 as a; create policy p on t using (true);
		create function f(a int) returns int return a; create macro k as (select 1;); grant select (id) on t to pg_read_all_stats`)
	names := lines(t, conn, "select oid::regclass from pg_class where relnamespace = 'pg_catalog'::regnamespace")
	require.Greater(t, len(names), 90)
	for _, name := range names {
		lines(t, conn, "select * from "+name)
	}
	require.Empty(t, lines(t, conn, `select oid::regprocedure from pg_proc
		where pg_get_function_arguments(oid) is null or pg_get_function_result(oid) is null and prokind <> 'p'`))
}

// unrepeatable matches queries whose rows may change between runs, or which print the names of columns.
var unrepeatable = regexp.MustCompile(`(?i)random|clock|json|\bpg_`)

// TestPrintedViewsKeepTheirMeaning makes a view of each query in some files of cases, renames
// all tables and columns, and runs what is then printed in each style.
func TestPrintedViewsKeepTheirMeaning(t *testing.T) {
	for _, file := range []string{"queries", "joins", "grouping", "subqueries", "windows", "expressions"} {
		t.Run(file, func(t *testing.T) {
			conn := process.Connect(t, process.NewDatabase(t, shared.URL("tarn")))
			run := func(sql string) (string, error) {
				results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
				if err != nil {
					return "", err
				}
				return strings.Join(slices.Sorted(strings.Lines(process.PrintRows(results[0]))), ""), nil
			}
			var views []string
			datadriven.RunTest(t, filepath.Join("../testdata/postgres", file), func(_ *testing.T, d *datadriven.TestData) string {
				statements, _ := parser.Split(d.Input + "\n;")
				for _, statement := range statements {
					if name, sql := asView(len(views), statement); sql == "" {
						_, _ = run(statement) // Some of the cases are meant to fail.
					} else if _, err := run(sql); err == nil && !unrepeatable.MatchString(statement) {
						views = append(views, name)
					} else if err == nil {
						process.Run(t, conn, "drop view "+name)
					}
				}
				return d.Expected
			})
			require.NotEmpty(t, views)
			for _, rename := range lines(t, conn, `select format('alter table %s rename %I to %I', attrelid::regclass, attname, 'New ' || attname)
				from pg_attribute join pg_class c on c.oid = attrelid where relkind = 'r' and c.oid >= 16384`) {
				process.Run(t, conn, rename)
			}
			for _, rename := range lines(t, conn, `select format('alter table %s rename to %I', oid::regclass, 'New ' || relname) from pg_class where relkind = 'r' and oid >= 16384`) {
				process.Run(t, conn, rename)
			}
			for _, name := range views {
				want, err := run("select * from " + name)
				if err != nil {
					continue
				}
				for _, inquiry := range []string{"select pg_get_viewdef('%s')", "select pg_get_viewdef('%s', true)", "show view %s"} {
					var definition string
					require.NoError(t, conn.QueryRow(t.Context(), fmt.Sprintf(inquiry, name)).Scan(&definition))
					if _, query, isStatement := strings.Cut(definition, " AS\n"); isStatement {
						definition = query
					}
					got, err := run(definition)
					assert.True(t, err == nil && got == want, "%s\ngives %v\n%s\nand not\n%s", definition, err, got, want)
				}
			}
		})
	}
}

// asView returns a statement that makes a view of a query, or nothing if the text is not one.
func asView(number int, text string) (name, sql string) {
	text = strings.TrimSuffix(strings.TrimSpace(text), ";")
	if _, err := parser.ParseQuery(text); err != nil {
		return "", ""
	}
	name = fmt.Sprint("printed_", number)
	return name, "create view " + name + " as select * from (" + text + "\n) q"
}
