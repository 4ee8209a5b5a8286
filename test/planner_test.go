package test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestKeyedPlansAgreeWithWorkers asks random questions of indexed row tables, and of column tables
// with the same rows, for which the planner chooses nothing.
func TestKeyedPlansAgreeWithWorkers(t *testing.T) {
	conn := connect(t, newDatabase(t, shared.URL("tarn")))
	run(t, conn, `
		create schema lake;
		create table lake.p as select g id, nullif(g % 7, 3) a, nullif(g * 5 % 11, 4)::bigint b, (g % 13 / 2.0)::numeric(4,1) c, 'k' || nullif(g % 23, 0) s from generate_series(0, 59) g;
		create table lake.q as select * from lake.p where id % 3 > 0;
		create table lake.r as select * from lake.p where id % 4 > 0;
		create schema keyed;
		create table keyed.p (id int primary key, a int, b bigint, c numeric(4,1), s text);
		create index on keyed.p (a, b desc);
		create index on keyed.p (c nulls first) include (id);
		create index on keyed.p (s);
		create index on keyed.p (b) where a > 2;
		create table keyed.q (id int not null, a int, b bigint, c numeric(4,1), s text) primary index (a);
		create unique index on keyed.q (b, id);
		create index on keyed.q ((id % 5));
		create table keyed.r (id int not null, a int, b bigint, c numeric(4,1), s text) primary index (id)
			partition by range_n(a between 0 and 5 each 2, no range or unknown);
		insert into keyed.p select * from lake.p;
		insert into keyed.q select * from lake.q;
		insert into keyed.r select * from lake.r`)
	lake := connect(t, conn.Config().ConnString())
	run(t, lake, "set search_path = lake")
	run(t, conn, "set search_path = keyed")

	g, byRow := questions{rand.New(rand.NewPCG(3, 1))}, 0
	const count = 400
	for range count {
		query := g.query()
		plan, want := run(t, conn, "explain "+query), run(t, lake, query)
		if !strings.Contains(plan, "worker") {
			byRow++
		}
		for range 3 { // The later runs may use a cached plan.
			require.Equal(t, want, run(t, conn, query), "%s\n%s", query, plan)
		}
	}
	require.Greater(t, byRow, count*3/4, "too few questions tested the row executor's plans")
}

type questions struct{ *rand.Rand }

func (g questions) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g questions) table() string { return g.oneOf("p", "p", "q", "r") }

func (g questions) column(alias string) string { return alias + "." + g.oneOf("id", "a", "b", "c") }

func (g questions) number() string {
	return fmt.Sprint(g.IntN(9)) + g.oneOf("", "", "", "", ".5", "::bigint")
}

func (g questions) condition(alias string, depth int) string {
	column, op := g.column(alias), g.oneOf("<", "<=", ">", ">=")
	switch kind := g.IntN(14); {
	case kind < 3 && depth > 0:
		return "(" + g.condition(alias, depth-1) + g.oneOf(" and ", " and ", " or ") + g.condition(alias, depth-1) + ")"
	case kind == 3 && depth > 0:
		inner := alias + "i"
		return fmt.Sprintf("%s %s (select %s from %s %s where %s)", column, g.oneOf("in", "in", "not in"), g.column(inner), g.table(), inner, g.condition(inner, 0))
	case kind == 4 && depth > 0:
		inner := alias + "e"
		return fmt.Sprintf("%s (select from %s %s where %s = %s and %s)", g.oneOf("exists", "exists", "not exists"), g.table(), inner, g.column(inner), column, g.condition(inner, 0))
	}
	return g.oneOf(
		column+" = "+g.number(), column+" = "+g.number(), column+" "+op+" "+g.number(), g.number()+" "+op+" "+column,
		column+" between "+g.number()+" and 2"+g.number(), column+" in ("+g.number()+", null, "+g.number()+")",
		column+" is "+g.oneOf("null", "not null", "not distinct from "+g.number()),
		fmt.Sprintf("(%[1]s.a, %[1]s.b) %s (%s, %s)", alias, op, g.number(), g.number()),
		fmt.Sprintf("(%[1]s.b, %[1]s.id) %s (%s, 30)", alias, op, g.number()),
		fmt.Sprintf("%s.s like 'k%d%%'", alias, g.IntN(3)), fmt.Sprintf("%s.id %% 5 = %d", alias, g.IntN(5)),
	)
}

// order is total, as the id of each table is unique.
func (g questions) order() string {
	direction := g.oneOf("", " desc")
	keys := g.oneOf("", "x.a@, ", "x.a@, x.b desc, ", "x.a desc, x.b, ", "x.b@, ", "x.c@ nulls first, ", "x.c@ nulls last, ", "x.s@, ")
	return strings.ReplaceAll(keys+"x.id@", "@", direction)
}

func (g questions) source() string {
	table := g.table()
	return g.oneOf(table, table, table,
		fmt.Sprintf("(select id, a + 1 a, b, coalesce(c, 0) c, s from %s v where %s)", table, g.condition("v", 0)),
		fmt.Sprintf("(select min(id) id, a, max(b) b, sum(c) c, min(s) s from %s group by a)", table),
		"(select * from p where id % 3 = 0 union all select * from q)")
}

func (g questions) query() string {
	from, where := g.source()+" x", g.condition("x", 2)
	join := func(alias, to string) string {
		return fmt.Sprintf(" %s %s %s on %s = %s%s", g.oneOf("join", "join", "left join", "right join"), g.source(), alias,
			g.column(alias), g.column(to), g.oneOf("", " and "+g.condition(alias, 0), " and "+g.condition(to, 0)))
	}
	switch g.IntN(10) {
	case 6:
		measure := g.oneOf("row_number()", "dense_rank()", "count(*)", "sum(x.c)", "max(x.s)", "lag(x.s)", "lead(x.b, x.a - 1, 0)")
		return fmt.Sprintf("select * from (select x.*, %s over (partition by %s order by %s), rank() over (partition by x.a order by %s desc) from %s) x where %s order by id",
			measure, g.column("x"), g.order(), g.column("x"), from, where)
	case 7:
		return fmt.Sprintf("select x.a, array_agg(distinct %s), string_agg(x.s, x.b::text order by %s), json_agg(x.c order by x.id) filter (where %s) from %s where %s group by 1 order by 1",
			g.column("x"), g.order(), g.condition("x", 0), from, where)
	case 8:
		return fmt.Sprintf("with w as (select * from %s where %s) select x.id, y.id from w x left join w y on %s = %s order by 1, 2", from, where, g.column("y"), g.column("x"))
	case 9:
		return fmt.Sprintf("with recursive w as (select x.id, x.a from %s where %s union select y.id, y.a from w, %s y where %s = w.a and %s) select * from w order by 1, 2",
			from, where, g.table(), g.column("y"), g.condition("y", 0))
	case 0, 1:
		return fmt.Sprintf("select x.id from %s where %s order by %s limit %d", from, where, g.order(), 1+g.IntN(12))
	case 2:
		return fmt.Sprintf("select min(%s), max(%s) from %s where %s", g.column("x"), g.column("x"), from, where)
	case 3:
		return fmt.Sprintf("select x.id, (select max(%s) from %s y where %s = %s) from %s where %s order by 1", g.column("y"), g.table(), g.column("y"), g.column("x"), from, where)
	case 4:
		return fmt.Sprintf("select x.id, y.id, y.c from %s%s where %s order by 1, 2", from, join("y", "x"), where)
	}
	return fmt.Sprintf("select count(*), sum(x.id), sum(y.id), sum(z.id) from %s%s%s where %s and %s",
		from, join("y", "x"), join("z", g.oneOf("x", "y")), where, g.condition(g.oneOf("y", "z"), 1))
}
