package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// anomalies are interleavings of up to three transactions over t (id, n), which holds (1, 10) and (2, 20).
// A line is "transaction: statement => answer". An answer of "a / b" is a under READ COMMITTED and b under
// REPEATABLE READ. A statement that waits gives its answer at the transaction's next line, which has none.
// The answers are PostgreSQL's (see TestPostgresHasTheSameAnomalies).
var anomalies = map[string]string{
	"dirty write": `
		1: update t set n = 11 where id = 1
		2: update t set n = 12 where id = 1 => waits
		1: update t set n = 21 where id = 2
		1: commit
		2: => UPDATE 1 / 40001
		2: update t set n = 22 where id = 2 => UPDATE 1 / 25P02
		2: commit
		3: select n from t order by id => 12 22 / 11 21`,
	"aborted read": `
		1: update t set n = 99 where id = 1
		2: select n from t where id = 1 => 10
		1: rollback
		2: select n from t where id = 1 => 10`,
	"intermediate read": `
		1: update t set n = 99 where id = 1
		2: select sum(n) from t => 30
		1: update t set n = 11 where id = 1
		1: commit
		2: select sum(n) from t => 31 / 30`,
	"circular information flow": `
		1: update t set n = 11 where id = 1
		2: update t set n = 22 where id = 2
		1: select n from t where id = 2 => 20
		2: select n from t where id = 1 => 10
		1: commit => COMMIT
		2: commit => COMMIT`,
	"an observed transaction does not vanish": `
		1: update t set n = n + 1
		2: update t set n = 12 where id = 1 => waits
		1: commit
		2: => UPDATE 1 / 40001
		3: select n from t where id = 1 => 11
		2: update t set n = 22 where id = 2 => UPDATE 1 / 25P02
		3: select n from t where id = 2 => 21
		2: commit
		3: select n from t order by id => 12 22 / 11 21`,
	"phantom": `
		1: select count(*) from t where n >= 20 => 1
		2: insert into t values (3, 30)
		2: commit
		1: select count(*) from t where n >= 20 => 2 / 1
		1: update t set n = 0 where n >= 20 => UPDATE 2 / UPDATE 1`,
	"lost update": `
		1: select n from t where id = 1 => 10
		2: select n from t where id = 1 => 10
		1: update t set n = 11 where id = 1
		2: update t set n = 11 where id = 1 => waits
		1: commit
		2: => UPDATE 1 / 40001`,
	"an increment is never lost": `
		1: update t set n = n + 1 where id = 1
		2: update t set n = n + 1 where id = 1 returning n => waits
		1: commit
		2: => 12 / 40001`,
	"a rollback causes no conflict": `
		1: update t set n = n + 1 where id = 1
		2: update t set n = n + 5 where id = 1 returning n => waits
		1: rollback
		2: => 15`,
	"a waiting update tests its condition again": `
		1: update t set n = n - 10 where id = 1 and n >= 10
		2: update t set n = n - 10 where id = 1 and n >= 10 => waits
		1: commit
		2: => UPDATE 0 / 40001`,
	"update of a deleted row": `
		1: delete from t where id = 1
		2: update t set n = 0 where id = 1 => waits
		1: commit
		2: => UPDATE 0 / 40001`,
	"update of a row whose key changed": `
		1: update t set id = 7 where id = 1
		2: update t set n = n + 1 where n = 10 returning id => waits
		1: commit
		2: => 7 / 40001`,
	"read skew": `
		1: select n from t where id = 1 => 10
		2: update t set n = 30 - n
		2: commit
		1: select n from t where id = 2 => 10 / 20
		1: delete from t where n = 20 returning id => 1 / 40001`,
	"write skew": `
		1: select sum(n) from t => 30
		2: select sum(n) from t => 30
		1: update t set n = n - 30 where id = 1
		2: update t set n = n - 30 where id = 2
		1: commit => COMMIT
		2: commit => COMMIT
		3: select sum(n) from t => -30`,
	"write skew over a predicate": `
		1: insert into t select 3, 30 where not exists (select from t where n = 30) => INSERT 0 1
		2: insert into t select 4, 30 where not exists (select from t where n = 30) => INSERT 0 1
		1: commit => COMMIT
		2: commit => COMMIT`,
	"FOR UPDATE prevents a lost update": `
		1: select n from t where id = 1 for update => 10
		2: select n from t where id = 1 for update => waits
		1: update t set n = 11 where id = 1
		1: commit
		2: => 11 / 40001`,
	"a lock alone causes no conflict": `
		1: select n from t where id = 1 for share => 10
		3: select n from t order by id for update skip locked => 20
		2: update t set n = 11 where id = 1 => waits
		1: commit
		2: => UPDATE 1`,
	"the snapshot is the first statement's": `
		2: update t set n = 11 where id = 1
		2: commit
		1: select n from t where id = 1 => 11`,
	"a savepoint frees later locks and keeps earlier ones": `
		1: select n from t where id = 2 for share => 20
		1: savepoint s
		1: update t set n = 0
		2: update t set n = 12 where id = 1 => waits
		3: select n from t where id = 2 for share => waits
		1: rollback to s
		2: => UPDATE 1
		3: => 20
		3: commit
		2: update t set n = 22 where id = 2 => waits
		1: commit
		2: => UPDATE 1`,
	"an error frees the locks since the savepoint": `
		1: savepoint s
		1: update t set n = 11 where id = 1
		1: insert into t values (2, 0) => 23505
		2: update t set n = 12 where id = 1 => UPDATE 1`,
	"DO NOTHING keeps no lock": `
		1: insert into t values (1, 0) on conflict do nothing => INSERT 0 0
		2: insert into t values (1, 0) on conflict do nothing => INSERT 0 0
		1: select n from t where id = 1 for update => 10
		1: commit
		3: delete from t where id = 1 => DELETE 1`,
	"large inserts pass other writers": `
		1: update t set n = 11 where id = 1
		2: update t set n = 22 where id = 2
		1: insert into t select g, 0 from generate_series(10, 10100) g
		2: insert into t select -g, 0 from generate_series(10, 10100) g
		1: commit => COMMIT
		2: commit => COMMIT
		3: select count(*) + sum(n) from t => 20217`,
	"a deferred foreign key waits for a child's deletion": `
		3: create table child (id int references t deferrable initially deferred)
		3: insert into child values (1)
		3: commit
		2: delete from child
		1: delete from t where id = 1
		1: commit => waits
		2: commit
		1: => COMMIT / 40001`,
	"a savepoint undoes writes and an error": `
		1: update t set n = 11 where id = 1
		1: savepoint s
		1: update t set n = 12 where id = 1
		1: insert into t values (2, 0) => 23505
		1: rollback to s
		1: commit
		2: select n from t order by id => 11 20`,
}

func TestAnomalies(t *testing.T) { inBothStores(t, playAnomalies) }

func playAnomalies(t *testing.T, url string, place func(string) string) {
	watcher, conns := connect(t, url), []*pgx.Conn{connect(t, url), connect(t, url), connect(t, url)}
	for name, script := range anomalies {
		for i, level := range []string{"read committed", "repeatable read"} {
			t.Run(name+", "+level, func(t *testing.T) { playInterleaving(t, watcher, conns, place, script, level, i) })
		}
	}
}

func playInterleaving(t *testing.T, watcher *pgx.Conn, conns []*pgx.Conn, place func(string) string, script, level string, choice int) {
	run(t, conns[0], place("drop table if exists t, child; create table t (id int primary key, n int); insert into t values (1, 10), (2, 20)"))
	answers := make([]chan string, len(conns))
	for i, conn := range conns {
		answers[i] = make(chan string, 1)
		run(t, conn, "begin isolation level "+level)
		defer run(t, conn, "rollback")
	}
	for line := range strings.Lines(strings.TrimSpace(script)) {
		line = strings.TrimSpace(line)
		sql, want, stated := strings.Cut(line[2:], "=> ")
		who := line[0] - '1'
		if sql = strings.TrimSpace(sql); sql != "" {
			go func() { answers[who] <- outcomeOf(t.Context(), conns[who], sql) }()
		}
		if want == "waits" {
			requireBlocked(t, watcher, conns[who], answers[who], line)
			continue
		}
		got := strings.ReplaceAll(<-answers[who], "\n", " ")
		if choices := strings.Split(want, " / "); stated {
			require.Equal(t, choices[min(choice, len(choices)-1)], got, line)
		} else {
			require.Regexp(t, "^[A-Z]", got, line) // A command tag, not an error.
		}
	}
}

// requireBlocked waits until the statement that conn is running waits for a lock. It must give no answer first.
func requireBlocked(t *testing.T, watcher, conn *pgx.Conn, answer chan string, about string) {
	t.Helper()
	blocked := fmt.Sprintf("select cardinality(pg_blocking_pids(%d)) > 0", conn.PgConn().PID())
	process.Await(t, about, func() bool { return len(answer) > 0 || run(t, watcher, blocked) == "t" })
	require.Empty(t, answer, about)
}

// Here PostgreSQL tests again only the row that it waited for, and deletes none.
// Tarn runs the whole statement again, and so gives what the two would one after the other.
func TestWaitingStatementRunsAgainWhole(t *testing.T) {
	inBothStores(t, func(t *testing.T, url string, place func(string) string) {
		playInterleaving(t, connect(t, url), []*pgx.Conn{connect(t, url), connect(t, url)}, place, `
			1: update t set n = n + 10
			2: delete from t where n = 20 returning id => waits
			1: commit
			2: => 1`, "read committed", 0)
	})
}

func TestDeadlockFailsOneTransaction(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	conns, tables := []*pgx.Conn{connect(t, url), connect(t, url)}, []string{"in_bfs", "in_ofs"}
	run(t, conns[0], `create table in_bfs (n int, id int primary key); create table in_ofs (n int);
		insert into in_bfs values (0, 1); insert into in_ofs values (0)`)
	const update = "update %s set n = n + 1"
	for i, conn := range conns {
		run(t, conn, "begin; "+fmt.Sprintf(update, tables[i]))
	}
	answers := make(chan string, 2)
	for i, conn := range conns {
		go func() { answers <- outcomeOf(t.Context(), conn, fmt.Sprintf(update, tables[1-i])) }()
	}
	require.ElementsMatch(t, []string{"40P01", "UPDATE 1"}, []string{<-answers, <-answers})
}
