// Package systemtables tests how a real server plans and runs queries of its system tables.
package systemtables

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// Only a worker can read the table "one", so a join to it moves a query there.
const fixture = `
	CREATE TABLE one AS SELECT 1 AS one;
	CREATE TABLE parent (id int PRIMARY KEY, name text NOT NULL DEFAULT 'x', UNIQUE (name));
	CREATE TABLE child (id bigserial PRIMARY KEY, parent int REFERENCES parent, amount numeric(9, 2) CHECK (amount > 0));
	CREATE INDEX by_parent ON child (parent);
	CREATE VIEW both_of AS SELECT name, amount FROM parent JOIN child ON child.parent = parent.id;
	COMMENT ON COLUMN child.amount IS 'in "euros"'`

func connect(t *testing.T) (conn *pgx.Conn, url string) {
	url = process.NewDatabase(t, shared.URL("tarn"))
	conn = process.Connect(t, url)
	process.Run(t, conn, fixture)
	return conn, url
}

func usesWorker(t *testing.T, conn *pgx.Conn, query string) bool {
	return strings.Contains(process.Run(t, conn, "EXPLAIN ANALYZE "+query), "A worker")
}

func failure(t *testing.T, conn *pgx.Conn, sql string) string {
	_, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	return process.SQLState(err)
}

func TestBothExecutorsGiveTheSameRows(t *testing.T) {
	conn, _ := connect(t)
	for _, query := range []string{
		`SELECT * FROM pg_class WHERE relname IN ('parent', 'by_parent', 'absent')`,
		`SELECT * FROM pg_attribute WHERE attrelid = 'child'::regclass`,
		`SELECT * FROM pg_index WHERE indexrelid = 'parent_pkey'::regclass OR indrelid = 'child'::regclass`,
		`SELECT * FROM information_schema.columns WHERE table_name = 'both_of'`,
		`SELECT oid::regclass, relnamespace::regnamespace, pg_get_userbyid(relowner) FROM pg_class WHERE pg_table_is_visible(oid)`,
		`SELECT conname, pg_get_constraintdef(oid, true), conkey FROM pg_constraint WHERE confrelid IN (SELECT 'parent'::regclass)`,
		`SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod), col_description(c.oid, a.attnum), pg_get_expr(d.adbin, d.adrelid),
			row_number() OVER (PARTITION BY a.attrelid ORDER BY a.attnum)
		FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid JOIN pg_attribute a ON a.attrelid = c.oid
			JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
		WHERE n.nspname = 'public'`,
		`SELECT relname, (SELECT string_agg(attname, ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid) FROM pg_class c WHERE relname ~ '^b'`,
		`SELECT relname, a.* FROM pg_class, aclexplode(relacl) a WHERE relname = 'pg_class'`,
		`SELECT relname, a.* FROM pg_class, pg_partition_ancestors(oid) a WHERE relname = 'child'`,
		`SELECT typname, oid::regtype FROM pg_type WHERE oid = ANY ('{23,25,NULL,25}'::oid[])`,
	} {
		onWorker := "SELECT q.* FROM one, (" + query + ") q"
		require.False(t, usesWorker(t, conn, query), query)
		require.True(t, usesWorker(t, conn, onWorker), query)
		require.ElementsMatch(t, strings.Split(process.Run(t, conn, query), "\n"), strings.Split(process.Run(t, conn, onWorker), "\n"), query)
	}
}

func TestALookupFindsWhatAScanDoes(t *testing.T) {
	conn, _ := connect(t)
	process.Run(t, conn, `CREATE FUNCTION twice(int) RETURNS int RETURN 2 * $1; CREATE POLICY mine ON child USING (true);
		COMMENT ON POLICY mine ON child IS 'a policy'; COMMENT ON CONSTRAINT child_pkey ON child IS 'a key';
		CREATE TABLE borrower (n bigint NOT NULL DEFAULT nextval('child_id_seq') CHECK (twice(n::int) > 0), up int REFERENCES parent)`)
	for table, keys := range map[string]string{
		"pg_class": "oid relname", "pg_constraint": "oid conname confrelid conindid", "pg_depend": "objid refobjid", "pg_attrdef": "oid",
		"pg_rewrite": "oid", "pg_policy": "oid", "pg_description": "objoid", "information_schema.constraint_column_usage": "constraint_name",
	} {
		for key := range strings.FieldsSeq(keys) {
			require.Equal(t,
				process.Run(t, conn, fmt.Sprintf(`SELECT count(*) FROM %s`, table)),
				process.Run(t, conn, fmt.Sprintf(`SELECT sum((SELECT count(*) FROM %s WHERE %s = k)) FROM (SELECT DISTINCT %[2]s AS k FROM %[1]s) q`, table, key)),
				"%s.%s", table, key)
		}
	}
	for _, test := range []string{
		`LIKE 'child'`, `LIKE 'child%'`, `LIKE 'by_parent'`, `LIKE 'by\_parent'`, `LIKE 'pg_cla__'`, `LIKE 'c__ld_%y'`,
		`LIKE lower('%ent')`, `LIKE 'child#_pkey' ESCAPE '#'`,
		`~ '^(child)$'`, `~ '^(child.*)$'`, `~ '^child$'`, `~ '^(child|parent)$'`, `~ '^childs?$'`, `~ '^(chi)(ld)$'`,
	} {
		const names = `SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE `
		scanned := process.Run(t, conn, names+"lower(relname) "+test)
		require.NotEqual(t, "NULL", scanned, test)
		require.Equal(t, scanned, process.Run(t, conn, names+"relname "+test), test)
		require.Equal(t, scanned, process.Run(t, conn, strings.Replace(names, "FROM", "FROM one,", 1)+"relname "+test), test)
	}
	require.Contains(t, process.Run(t, conn, `EXPLAIN SELECT oid FROM pg_class WHERE relname ~ '^(child)$'`), "a lookup")
}

func TestAWorkerCallsBackForEveryChunk(t *testing.T) {
	conn, _ := connect(t)
	process.Run(t, conn, `CREATE TABLE kinds AS SELECT CASE n % 3 WHEN 0 THEN 23 WHEN 1 THEN 25 END AS kind, 'child' AS name FROM generate_series(1, 30000) n`)
	require.Equal(t, "integer|10000\ntext|10000\nNULL|10000", process.Run(t, conn, `SELECT format_type(kind, NULL), count(*) FROM kinds GROUP BY 1 ORDER BY 1`))
	require.Equal(t, "42P01", failure(t, conn, `SELECT (name || kind)::regclass FROM kinds`))

	process.Run(t, conn, `SET statement_timeout = 200`)
	require.Equal(t, "57014", failure(t, conn, `SELECT max(format_type(a.kind, b.kind + a.kind)) FROM kinds a, kinds b`))
	process.Run(t, conn, `RESET statement_timeout; BEGIN; ALTER TABLE child RENAME TO renamed`)
	require.Equal(t, "30000", process.Run(t, conn, `SELECT count(*) FROM kinds WHERE to_regclass(name) IS NULL`), "it sees its own transaction")
}

func TestACachedPlanReadsTodaysCatalog(t *testing.T) {
	conn, url := connect(t)
	other := process.Connect(t, url)
	const query = `SELECT count(*), to_regclass('later') FROM pg_attribute WHERE attrelid = to_regclass('later') AND attnum > 0`
	expect := func(conn *pgx.Conn, want string) {
		for range 4 {
			require.Equal(t, want, process.Run(t, conn, query))
		}
	}
	expect(conn, "0|NULL")
	process.Run(t, other, `BEGIN; CREATE TABLE later (a int); SAVEPOINT s; ALTER TABLE later ADD b int`)
	expect(other, "2|later")
	expect(conn, "0|NULL")
	process.Run(t, other, `ROLLBACK TO s; COMMIT`)
	expect(conn, "1|later")
}

func TestWhatMustNotChangeRefusesACatalogFunction(t *testing.T) {
	conn, _ := connect(t)
	require.Equal(t, "42P17", failure(t, conn, `CREATE INDEX ON parent (format_type(id, NULL))`))
	require.Equal(t, "42P17", failure(t, conn, `CREATE INDEX ON parent (id) WHERE name = format_type(23, NULL)`))
	require.NotEmpty(t, failure(t, conn, `CREATE JOIN INDEX j AS SELECT id, format_type(23, NULL) AS t, count(*) FROM parent GROUP BY id`))
}

func TestAVolatileFunctionRunsOnlyForTheRowsThatPass(t *testing.T) {
	conn, url := connect(t)
	spared := process.Connect(t, url)
	for _, from := range []string{"pg_stat_activity", "one, pg_stat_activity"} {
		victim := process.Connect(t, url)
		process.Run(t, victim, `SET application_name = 'victim'`)
		require.Equal(t, "t", process.Run(t, conn, fmt.Sprintf(
			`SELECT pg_terminate_backend(pid) FROM %s WHERE pid >= %d AND application_name = 'victim' AND datname = current_database()`, from, victim.PgConn().PID())))
		require.Eventually(t, func() bool { return victim.Ping(t.Context()) != nil }, process.Patience, time.Millisecond)
		require.NoError(t, spared.Ping(t.Context()))
	}
}

func TestACatalogQueryDoesNotQueueBehindAnalytics(t *testing.T) {
	const heavy = 10 // More than the memory has grants for.
	server := shared.Another(t, "--memory", "1200MB")
	var running sync.WaitGroup
	defer running.Wait()
	// Each workload is admitted one query, so together they spend the memory. Low has no reserved worker.
	joinLow := func(conn *pgx.Conn, name string) {
		process.Run(t, conn, fmt.Sprintf(`CREATE WORKLOAD %s USING PRIORITY('LOW') APPLICATION('%[1]s'); SET application_name = %[1]s`, name))
	}
	for i := range heavy {
		busy := process.Connect(t, server.URL("tarn"))
		joinLow(busy, fmt.Sprint("heavy", i))
		running.Go(func() {
			_, _ = busy.Exec(t.Context(), `SELECT max(a # b) FROM generate_series(1, 9000000) a, generate_series(1, 9000000) b`)
		})
		defer func() { require.NoError(t, busy.PgConn().CancelRequest(context.Background())) }()
	}
	conn := process.Connect(t, server.URL("tarn"))
	joinLow(conn, "probe")
	const query = `SELECT count(*) FROM (SELECT %s EXCEPT SELECT 'other') q`
	require.Eventually(t, func() bool {
		return process.Run(t, conn, `SELECT count(*) FROM pg_stat_activity WHERE state = 'active'`) == fmt.Sprint(heavy+1) &&
			failure(t, conn, "SET LOCAL statement_timeout = 300; "+fmt.Sprintf(query, "'x'")) == "57014"
	}, process.Patience, 10*time.Millisecond)

	process.Run(t, conn, `SET statement_timeout = '3min'; RESET application_name`)
	catalogQuery := fmt.Sprintf(query, "nspname::text FROM pg_namespace WHERE nspname = 'public'")
	require.True(t, usesWorker(t, conn, catalogQuery))
	require.Equal(t, "1", process.Run(t, conn, catalogQuery))
}
