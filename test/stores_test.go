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

// layouts are ways to keep t, in which id is unique. Each must give the answers of the first.
var layouts = []string{
	"create table t (%s)",
	"create table t (%s, primary key (id)) with (orientation = column); create index on t (a); create unique index on t (id, b)",
	`create table t, storage = TD_OFSSTORAGE (%s) distribute by hash (a);
		create join index by_a as select a, id, b, amount from t primary index (a);
		create join index totals as select a, b, count(*) n, sum(amount) s, min(id) lo, max(id) hi from t group by a, b`,
	"create table t (%s) with (orientation = row) distribute by roundrobin",
	"create table t (%s, primary key (id)) distribute by replication",
	`create table t (%s) unique primary index (id) index (a) index (b, amount);
		create index on t (amount desc) where a = 1; create index on t (lower(b)) include (a)`,
	`create table t (%s) primary index (a) partition by range_n(id between 0 and 199 each 20, no range) unique index (id);
		create join index sparse as select b, id, amount from t where a < 3 primary index (b);
		create join index named as select t.id, t.amount, k.a, k.name from t join kind k on k.a = t.a primary index (name)`,
}

// storeWorkload returns changes, transaction control and questions, with a total order to each answer.
func storeWorkload(random *rand.Rand, steps int) (statements []string) {
	forms := []string{
		"insert into t values (<new>, <a>, <b>, <amount>)",
		"insert into t values (<new>, <a>, <b>, <amount>), (<new>, null, <b>, null)",
		"update t set amount = amount + <amount> where id = <id>",
		"update t set a = <a>, b = <b> where id between <id> and <id>",
		"update t set id = <new> where id = <id>",
		"update t set b = upper(b), amount = -amount where a = <a>",
		"update kind set name = <b> where a = <a>",
		"delete from t where id in (<id>, <id>)",
		"delete from t where b = <b> and amount > <amount> and a = <a>",
		"merge into t using (values (<id>), (<new>)) s(id) on t.id = s.id when matched then update set a = <a> when not matched then insert (id, b) values (s.id, <b>)",
		"select * from t where id = <id>",
		"select id, amount from t where a = <a> order by id",
		"select id, amount from t where b = <b> and a < 2 order by id",
		"select id, a from t where lower(b) = <b> order by id",
		"select id from t where id > <id> order by id limit 5",
		"select amount, id from t where a = 1 order by amount desc, id limit 3",
		"select a, count(*), sum(amount), min(id), max(id) from t group by a order by a",
		"select count(*), sum(amount) from t where a = <a>",
		"select t.id, t.amount from t join kind k on k.a = t.a where k.name = <b> order by 1",
	}
	pick, lastID, open := func(choices ...string) string { return choices[random.IntN(len(choices))] }, 100, false
	for range steps {
		sql, known := forms[random.IntN(len(forms))], lastID
		for strings.Contains(sql, "<new>") {
			lastID++
			sql = strings.Replace(sql, "<new>", fmt.Sprint(lastID), 1)
		}
		for strings.Contains(sql, "<id>") {
			sql = strings.Replace(sql, "<id>", fmt.Sprint(random.IntN(known)), 1)
		}
		statements = append(statements, strings.NewReplacer(
			"<a>", fmt.Sprint(random.IntN(5)), "<b>", pick("'x'", "'y'", "'X'", "''"), "<amount>", pick("1", "2.50", "-7.25", "40"),
		).Replace(sql))
		switch {
		case random.IntN(8) > 0:
		case !open:
			statements, open = append(statements, "begin; savepoint s"), true
		default:
			end := pick("commit", "commit", "rollback", "rollback to s")
			statements, open = append(statements, end), end == "rollback to s"
		}
	}
	// A change in bulk takes other paths in both stores.
	return append(statements, "commit",
		fmt.Sprintf("insert into t select g, g %% 5, 'x', 1 from generate_series(10000, %d) g", 10000+bulk),
		"update t set a = a + 1, amount = amount * 2 where id > 50", "delete from t where id % 7 > 0 and id > 100",
		"select a, count(*), sum(amount), min(id), max(id) from t group by a order by a",
		"select id, amount from t where a = 2 order by id", "select * from t order by id")
}

func TestEveryLayoutGivesTheSameAnswers(t *testing.T) {
	t.Parallel()
	statements := storeWorkload(rand.New(rand.NewPCG(*seed, 0)), 300)
	var want []string
	for _, layout := range layouts {
		url := newDatabase(t, shared.URL("tarn"))
		run(t, connect(t, url), `create table kind (a int primary key, name text); insert into kind values (0, 'x'), (1, 'x'), (2, 'y');`+
			fmt.Sprintf(layout, "id int not null, a int, b text, amount numeric(12,2)")+
			"; insert into t select g, g % 5, chr(120 + g % 2), g / 4.0 from generate_series(1, 100) g")
		var got []string
		progress := make(chan struct{}, 1)
		together(t, url, 1, func(ctx context.Context, conn *pgx.Conn, _ int) error {
			defer close(progress)
			for i, sql := range statements {
				if got = append(got, outcomeOf(ctx, conn, sql)); i%25 == 0 && len(progress) == 0 {
					progress <- struct{}{}
				}
			}
			return nil
		}, func(ctx context.Context, conn *pgx.Conn) error {
			<-progress
			return mergeAndCompact(ctx, conn)
		})
		if want == nil {
			want = got
		}
		for i, sql := range statements {
			require.Equal(t, want[i], got[i], "statement %d: %s\nover: %s", i, sql, layout)
			require.NotRegexp(t, `^(0A|42|XX)\w{3}$`, got[i], sql)
		}
	}
}
