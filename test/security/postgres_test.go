//go:build interop

package security

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var rounds = flag.Int("rounds", 6, "how many seeded scripts to play on both servers")

// TestPostgresAllowsTheSame plays seeded scripts of grants, policies and changes, by several roles, on both servers.
func TestPostgresAllowsTheSame(t *testing.T) {
	for seed := range *rounds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			tarn := process.Connect(t, process.NewDatabase(t, shared.URL("tarn")))
			postgres := process.Connect(t, process.NewDatabase(t, process.Peer(t, "TARN_TEST_POSTGRES")))
			g := script{rand.New(rand.NewPCG(uint64(seed), 0)), postgres.Config().Database}
			var played []string
			for _, sql := range g.statements(seed%2 == 0) {
				played = append(played, sql)
				require.Equal(t, outcome(t, postgres, sql), outcome(t, tarn, sql), strings.Join(played, ";\n"))
			}
		})
	}
}

func outcome(t *testing.T, conn *pgx.Conn, sql string) string {
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		return process.SQLState(err)
	}
	last := results[len(results)-1]
	return fmt.Sprint(last.CommandTag, slices.Sorted(strings.Lines(process.PrintRows(last))))
}

type script struct {
	*rand.Rand
	prefix string
}

func (g script) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g script) role() string { return g.prefix + g.pick("a", "b", "c") }

func (g script) statements(keyed bool) []string {
	all := []string{
		fmt.Sprintf("create role %[1]sa; create role %[1]sb; create role %[1]sc in role %[1]sb; create role %[1]so in role %[1]sa", g.prefix),
		"create table t (id int, n int, m int); insert into t select i, i % 3, i % 4 from generate_series(1, 24) i",
		"create table list (n int); insert into list values (1); grant select on list to public",
		"create view v as select * from t where m < 3; grant all on v to public; alter view v owner to " + g.prefix + "o",
		"grant select on t to " + g.prefix + "o",
		"grant all on t to " + g.role() + ", " + g.role(),
	}
	if keyed {
		all = append(all, "alter table t add primary key (id)")
	}
	for i := range 150 {
		if g.IntN(3) == 0 {
			all = append(all, "reset role; "+g.administration(i))
		} else {
			all = append(all, "set role "+g.role()+"; "+g.use(100+i, keyed))
		}
	}
	return append(all, "reset role; table t", fmt.Sprintf("drop view v; drop table t; drop role %[1]sa, %[1]sb, %[1]sc, %[1]so", g.prefix))
}

func (g script) condition() string {
	return g.pick("n = 0", "n <> 1", "m < 2", "id > 6", "true", "n in (select n from list)", "nullif(m, 1) >= 0", "current_user::text like '%a'")
}

func (g script) administration(i int) string {
	privilege := g.pick("select", "select", "insert", "update", "delete", "select (id, n)", "update (n)", "insert (id)")
	policy := fmt.Sprintf("create policy p%d on t as %s ", i, g.pick("permissive", "permissive", "permissive", "restrictive"))
	to := " to " + g.pick(g.role(), "public")
	return g.pick(
		"grant "+privilege+" on t"+to, "grant "+privilege+" on t"+to, "revoke "+privilege+" on t from "+g.role(),
		"alter table t "+g.pick("enable", "enable", "enable", "disable")+" row level security",
		policy+"for "+g.pick("all", "select", "update", "delete")+to+" using ("+g.condition()+")",
		policy+"for "+g.pick("all", "update")+to+" using ("+g.condition()+") with check ("+g.condition()+")",
		policy+"for insert"+to+" with check ("+g.condition()+")",
		fmt.Sprintf("drop policy if exists p%d on t", g.IntN(i+1)),
	)
}

func (g script) use(id int, keyed bool) string {
	source, value, some := g.pick("t", "t", "v"), g.IntN(3), g.IntN(24)
	where, returning := fmt.Sprintf(" where id %s %d", g.pick("=", "<"), some), g.pick("", "", " returning id", " returning 1")
	choices := []string{
		"select " + g.pick("*", "id, n", "count(*)") + " from " + source + g.pick("", where),
		"select id from " + source + where + " for update",
		fmt.Sprintf("insert into %s values (%d, %d, %d)%s", source, id, value, g.IntN(4), returning),
		fmt.Sprintf("insert into %s (id) values (%d)%s", source, id, returning),
		fmt.Sprintf("update %s set n = %d%s%s", source, value, g.pick("", where, where), returning),
		fmt.Sprintf("delete from %s where id = %d%s", source, some, returning),
		fmt.Sprintf("merge into t using (values (%d)) s (k) on id = k when matched then %s when not matched then insert values (%d, %d, 0)",
			some, g.pick("delete", fmt.Sprint("update set n = ", value)), id, value),
	}
	if keyed {
		choices = append(choices, fmt.Sprintf("insert into t values (%d, %d, 1) on conflict (id) do %s%s",
			some, value, g.pick("nothing", "update set n = excluded.n", "update set n = 1"), returning))
	}
	return g.pick(choices...)
}
