//go:build interop

package clients

import (
	"testing"

	"github.com/tarn-db/tarn/test/process"
)

func psql(t *testing.T, a account, script string, args ...string) string {
	t.Helper()
	// Each server has its own names for the ways in which it stores a table.
	args = append([]string{"--no-psqlrc", "--set", "HIDE_TABLEAM=on"}, args...)
	return a.run(t, script, peerProgram(t, "postgres/bin/psql"), args...)
}

func TestPsqlDescribes(t *testing.T) { inShop(t, "psql_describe", describeWithPsql) }

func describeWithPsql(t *testing.T, a account) string {
	return psql(t, a, a.read(t, "psql/describe.sql"))
}

func TestPsqlMovesRows(t *testing.T) {
	inShop(t, "psql_rows", func(t *testing.T, a account) string { return psql(t, a, a.read(t, "psql/rows.sql")) })
}

func TestPostgresDumpRestores(t *testing.T) {
	dumpAndRestore(t, process.Peer(t, "TARN_TEST_POSTGRES"))
}

func TestTarnDumpRestores(t *testing.T) {
	dumpAndRestore(t, shared.URL("tarn"), "--exclude-schema=dbc", "--no-table-access-method")
}

// dumpAndRestore dumps the shop from one server, and restores it into each.
func dumpAndRestore(t *testing.T, sourceURL string, args ...string) {
	// The dump names the roles of its source, so the accounts share an id.
	id := newID()
	source := newAccount(t, sourceURL, id)
	source.openShop(t)
	dump := source.run(t, "", peerProgram(t, "postgres/bin/pg_dump"), args...)
	admin := process.Connect(t, sourceURL)
	process.Run(t, admin, source.named("drop database shop_xxxxxxxx with (force)"))
	process.Run(t, admin, source.named("drop role owner_xxxxxxxx, clerk_xxxxxxxx"))

	onBothServers(t, "pg_dump", id, func(t *testing.T, a account) string {
		return "== restore\n" + psql(t, a, dump, "--quiet", "--set", "ON_ERROR_STOP=1") + psql(t, a, a.read(t, "psql/restored.sql"))
	})
}

func TestPsycopg(t *testing.T) {
	inShop(t, "psycopg", func(t *testing.T, a account) string {
		return a.run(t, "", peerProgram(t, "python-clients/bin/python"), testdata(t, "python/use_psycopg.py"))
	})
}

func TestSQLAlchemyAndPandas(t *testing.T) { inShop(t, "sqlalchemy", useSQLAlchemy) }

func useSQLAlchemy(t *testing.T, a account) string {
	return a.run(t, "", peerProgram(t, "python-clients/bin/python"), testdata(t, "python/use_sqlalchemy.py"))
}

func TestPsqlODBC(t *testing.T) { inShop(t, "psqlodbc", useODBC) }

func useODBC(t *testing.T, a account) string {
	return a.run(t, "", peerProgram(t, "odbc/bin/python"), testdata(t, "python/use_odbc.py"), peerProgram(t, "odbc/lib/psqlodbcw.so"))
}

func TestPgJDBC(t *testing.T) { inShop(t, "pgjdbc", useJDBC) }

func useJDBC(t *testing.T, a account) string {
	return a.run(t, "", peerProgram(t, "java/bin/java"), "-XX:TieredStopAtLevel=1",
		"--class-path", peerProgram(t, "jdbc/usr/share/java/postgresql.jar"), testdata(t, "java/UseJdbc.java"))
}

func TestNodePostgres(t *testing.T) {
	inShop(t, "node-postgres", func(t *testing.T, a account) string {
		return a.run(t, "", peerProgram(t, "node/bin/node"), testdata(t, "node/use-pg.ts"))
	})
}
