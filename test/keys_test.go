package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var createTable = regexp.MustCompile(`create table (\w+) \(`)

func inOFS(sql string) string {
	return createTable.ReplaceAllString(sql, "create table $1, storage = TD_OFSSTORAGE (")
}

// inBothStores runs a test in a new database for each store, which place states for the tables in some SQL.
func inBothStores(t *testing.T, test func(t *testing.T, url string, place func(sql string) string)) {
	t.Run("BFS", func(t *testing.T) { test(t, newDatabase(t, shared.URL("tarn")), strings.Clone) })
	t.Run("OFS", func(t *testing.T) { test(t, newDatabase(t, shared.URL("tarn")), inOFS) })
}

// TestKeysInOFS plays the files about keys again, with every table in OFS, for the same answers.
func TestKeysInOFS(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"postgres/unique_keys", "postgres/foreign_keys", "postgres/on_conflict", "tarn/keyed_changes"} {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(name)), []byte(inOFS(string(text))), 0o600))
	}
	playFiles(t, dir, serverForFiles(t))
}

// keyRace is a statement that meets what an open transaction has done.
type keyRace struct {
	first, second string
	waits         bool
	// These are what the second gives if the first commits, under each level, and if it rolls back.
	committed, repeatable, rolledBack string
}

const keyRaceTables = `
	drop table if exists child, follower, parent;
	create table parent (id int primary key, code int unique, n int);
	create table child (parent int references parent);
	create table follower (parent int references parent on delete cascade);
	insert into parent values (1, 10, 0), (-1, -10, 0);
	insert into child values (-1)`

const countOrphans = "select count(*) from (table child union all table follower) c where parent not in (select id from parent)"

var keyRaces = []keyRace{
	{"insert into parent values (2, 20)", "insert into parent values (2, 21)", true, "23505", "23505", "INSERT 0 1"},
	{"insert into parent values (2, 20)", "update parent set code = 20 where id = 1", true, "23505", "23505", "UPDATE 1"},
	{"delete from parent where id = 1", "insert into parent values (1, 11)", true, "INSERT 0 1", "INSERT 0 1", "23505"},
	{"update parent set code = 11 where id = 1", "insert into parent values (2, 10)", true, "INSERT 0 1", "INSERT 0 1", "23505"},
	{"insert into parent values (2, 20)", "insert into parent values (2) on conflict do nothing", true, "INSERT 0 0", "40001", "INSERT 0 1"},
	{"delete from parent where id = 1", "insert into parent values (1) on conflict do nothing", true, "INSERT 0 1", "INSERT 0 1", "INSERT 0 0"},
	{"insert into parent values (1) on conflict do nothing", "update parent set n = 1 where id = 1", false, "UPDATE 1", "UPDATE 1", "UPDATE 1"},
	{"insert into parent values (2, 20, 5)", "insert into parent values (2, 21, 0) on conflict (id) do update set n = parent.n + 1 returning n", true, "6", "40001", "0"},
	{"update parent set n = 5 where id = 1", "insert into parent values (2, 10) on conflict (code) do update set n = parent.n + 1 returning n", true, "6", "40001", "1"},
	{"delete from parent where id = 1", "insert into child values (1)", true, "23503", "40001", "INSERT 0 1"},
	{"update parent set id = 2 where id = 1", "insert into child values (1)", true, "23503", "40001", "INSERT 0 1"},
	{"insert into parent values (2)", "insert into child values (2)", false, "23503", "23503", "23503"},
	{"insert into child values (1)", "delete from parent where id = 1", true, "23503", "23503", "DELETE 1"},
	{"delete from child", "delete from parent where id = -1", true, "DELETE 1", "40001", "23503"},
	{"insert into follower values (1)", "delete from parent where id = 1", true, "DELETE 1", "40001", "DELETE 1"},
	{"insert into child values (1)", "update parent set n = 1 where id = 1", false, "UPDATE 1", "UPDATE 1", "UPDATE 1"},
	{"update parent set n = 1 where id = 1", "insert into child values (1)", false, "INSERT 0 1", "INSERT 0 1", "INSERT 0 1"},
	{"insert into child select 1 from generate_series(0, 10000)", "update parent set n = 1 where id = 1", false, "UPDATE 1", "UPDATE 1", "UPDATE 1"},
	{"insert into child select 1 from generate_series(0, 10000)", "delete from parent where id = 1", true, "23503", "23503", "DELETE 1"},
	{"insert into parent select generate_series(2, 10002)", "insert into parent values (7)", true, "23505", "23505", "INSERT 0 1"},
}

func TestKeysWaitForOtherWriters(t *testing.T) { inBothStores(t, playKeyRaces) }

func playKeyRaces(t *testing.T, url string, place func(string) string) {
	one, two, watcher := connect(t, url), connect(t, url), connect(t, url)
	for _, race := range keyRaces {
		for _, end := range []struct{ level, how, want string }{
			{"read committed", "commit", race.committed},
			{"repeatable read", "commit", race.repeatable},
			{"read committed", "rollback", race.rolledBack},
		} {
			about := fmt.Sprintf("%s; %s (%s, %s)", race.first, race.second, end.level, end.how)
			run(t, one, place(keyRaceTables))
			run(t, one, "begin; "+race.first)
			run(t, two, "begin isolation level "+end.level+"; select 1")
			answer := make(chan string, 1)
			go func() { answer <- outcomeOf(t.Context(), two, race.second) }()
			var got string
			if race.waits {
				requireBlocked(t, watcher, two, answer, about)
				run(t, one, end.how)
				got = <-answer
			} else {
				process.Await(t, about, func() bool { return len(answer) > 0 })
				got = <-answer
				run(t, one, end.how)
			}
			require.Equal(t, end.want, got, about)
			run(t, two, "commit")
			require.Equal(t, "0", run(t, one, countOrphans), about)
		}
	}
}

// outcomeOf returns a statement's SQLSTATE, or its rows, or else its tag.
func outcomeOf(ctx context.Context, conn *pgx.Conn, sql string) string {
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	switch {
	case err != nil:
		return sqlState(err)
	case len(results[0].Rows) > 0:
		return strings.TrimSpace(printRows(results[0]))
	}
	return results[0].CommandTag.String()
}

func TestConcurrentUpsertsLoseNothing(t *testing.T) {
	const clients, keys = 4, 25
	const orElse, onConflict = "update t set n = n + 1 where k = %[1]d else insert into t values (%[1]d, 1)",
		"insert into t values (%d, 1) on conflict (k) do update set n = t.n + 1"
	check := func(t *testing.T, url, table, upsert string) {
		conn := connect(t, url)
		run(t, conn, "drop table if exists t; "+table)
		together(t, url, clients, func(ctx context.Context, conn *pgx.Conn, _ int) (err error) {
			for k := 0; k < keys && err == nil; k++ {
				_, err = conn.Exec(ctx, fmt.Sprintf(upsert, k))
			}
			return err
		})
		require.Equal(t, fmt.Sprintf("%d|%d|%[2]d", keys, clients), run(t, conn, "select count(*), min(n), max(n) from t"), upsert)
	}
	inBothStores(t, func(t *testing.T, url string, place func(string) string) {
		check(t, url, place("create table t (k int primary key, n int)"), orElse)
		check(t, url, place("create table t (k int primary key, n int)"), onConflict)
	})
	check(t, newDatabase(t, shared.URL("tarn")), "create table t (k int, n int) primary index (k)", orElse)
	check(t, newDatabase(t, shared.URL("tarn")), "create table t (k int, n int) with (orientation = column) primary index (k)", orElse)
}

func TestRacingWritersLeaveNoOrphans(t *testing.T) {
	statements := []string{
		"insert into parent values (%d) on conflict do nothing",
		"insert into child values (%d)",
		"insert into follower values (%d)",
		"update parent set id = %[1]d %% 4 + 1 where id = %[1]d",
		"delete from child where parent = %d",
		"delete from parent where id = %d",
	}
	inBothStores(t, func(t *testing.T, url string, place func(string) string) {
		run(t, connect(t, url), place(keyRaceTables)+"; create index on follower (parent)")
		together(t, url, 4, func(ctx context.Context, conn *pgx.Conn, client int) error {
			random := rand.New(rand.NewPCG(1, uint64(client)))
			for range 100 {
				sql := fmt.Sprintf(statements[random.IntN(len(statements))], 1+random.IntN(4))
				if _, err := conn.Exec(ctx, sql); err != nil && !slices.Contains([]string{"23503", "23505", "40P01"}, sqlState(err)) {
					return fmt.Errorf("%s: %w", sql, err)
				}
			}
			return nil
		}, func(ctx context.Context, conn *pgx.Conn) error {
			if n := outcomeOf(ctx, conn, countOrphans); n != "0" {
				return fmt.Errorf("a snapshot shows orphans: %s", n)
			}
			return nil
		})
	})
}

func TestParallelLoadsOfAKeyedTable(t *testing.T) {
	const clients, rows = 3, 15_000
	inBothStores(t, func(t *testing.T, url string, place func(string) string) {
		conn := connect(t, url)
		run(t, conn, place("create table t (k int primary key, code int unique)"))
		together(t, url, clients, func(ctx context.Context, conn *pgx.Conn, client int) error {
			var input strings.Builder
			for i := range rows {
				fmt.Fprintf(&input, "%d\t-%[1]d\n", i*clients+client)
			}
			_, err := conn.PgConn().CopyFrom(ctx, strings.NewReader(input.String()), "copy t from stdin with (freeze on)")
			return err
		})
		require.Equal(t, fmt.Sprint(clients*rows), run(t, conn, "select count(*) from t"))

		_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader("-1\t1\n-2\t-7\n"), "copy t from stdin")
		require.Equal(t, "23505", sqlState(err))
		require.ErrorContains(t, err, "line 2")
	})
}

func TestManySmallStatementsLockTheTable(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	one, two := connect(t, url), connect(t, url)
	run(t, one, "create table t (k int primary key)")
	run(t, two, "set lock_timeout = '50ms'")
	run(t, one, "begin")
	const rows = 10_000
	for i := range 7 {
		require.Equal(t, "INSERT 0 1", outcomeOf(t.Context(), two, fmt.Sprintf("insert into t values (%d)", -1-i)))
		run(t, one, fmt.Sprintf("insert into t select generate_series(%d, %d)", i*rows, (i+1)*rows-1))
	}
	require.Equal(t, "55P03", outcomeOf(t.Context(), two, "insert into t values (-100)"))
	run(t, one, "commit")
	require.Equal(t, "70007", run(t, two, "select count(*) from t"))
}

// Each run of these statements may lock other rows than the last, or the same in another order.
func TestRepeatedStatementsDoNotDeadlock(t *testing.T) {
	inBothStores(t, func(t *testing.T, url string, place func(string) string) {
		conn := connect(t, url)
		run(t, conn, place("create table t (id int primary key, n int)"))
		run(t, conn, "insert into t select g, 0 from generate_series(1, 4) g")
		together(t, url, 6, func(ctx context.Context, conn *pgx.Conn, _ int) (err error) {
			for i := 0; i < 10 && err == nil; i++ {
				_, err = conn.Exec(ctx, "update t set n = n + 1 where id = (select id from t order by n, id limit 1)")
			}
			return err
		})
		require.Equal(t, "60", run(t, conn, "select sum(n) from t"))
	})
}

func TestSmallWritesToOFSOutgrowMemory(t *testing.T) {
	conn := connect(t, ownServer(t, "--memory", "512MiB").URL("tarn"))
	run(t, conn, "create table t (id int, pad text); insert into t values (0, '')")
	run(t, conn, "begin; update t set pad = 'old'; savepoint outermost")
	for i := range 100 {
		run(t, conn, fmt.Sprintf("savepoint s; insert into t values (%d, repeat('x', 1000000)); release s", i+1))
		run(t, conn, "savepoint s; insert into t values (-1, ''); rollback to s; release s")
	}
	run(t, conn, "commit")
	require.Equal(t, "5050", run(t, conn, "select sum(id) from t"))
	require.Equal(t, "100000003", run(t, conn, "select sum(length(pad)) from t"))
}

func TestViolationsNameTheirConstraint(t *testing.T) {
	conn := connect(t, newDatabase(t, shared.URL("tarn")))
	run(t, conn, "create table t (id int primary key, up int references t, n int not null check (n > 0))")
	run(t, conn, "insert into t values (1, null, 1), (2, 1, 1)")
	for sql, want := range map[string]string{
		"insert into t values (1, 1, 1)":    "t t_pkey ",
		"insert into t values (3, 9, 1)":    "t t_up_fkey ",
		"delete from t where id = 1":        "t t_up_fkey ",
		"insert into t values (3, 1, 0)":    "t t_n_check ",
		"insert into t values (3, 1, null)": "t  n",
	} {
		_, err := conn.Exec(t.Context(), sql)
		var got *pgconn.PgError
		require.ErrorAs(t, err, &got, sql)
		require.Equal(t, want, got.TableName+" "+got.ConstraintName+" "+got.ColumnName, sql)
	}
}
