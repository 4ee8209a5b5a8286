package querylog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

const shops = `
	create table sale (id bigint, client int, shop int, sold date, price numeric(9,2), discount numeric(3,2), note varchar(20));
	insert into sale select g, g % 2000, g % 10, date '2026-01-01' + g % 7, g % 100, 0.1, 'n' || g from generate_series(1, 20000) g;
	create table "Shop; --" (id int, "re""gion" varchar(9));
	insert into "Shop; --" select g, 'r' || g % 4 from generate_series(0, 199) g;
	create table client (id int, name varchar(9));
	insert into client select g, 'c' || g from generate_series(0, 1999) g;
	analyze`

func newShops(t *testing.T) (url string, conn *pgx.Conn) {
	url = process.NewDatabase(t, shared.URL("tarn"))
	conn = process.Connect(t, url)
	run(t, conn, shops)
	return url, conn
}

func thrice(t *testing.T, conn *pgx.Conn, query string) (answers string) {
	for n := range 3 {
		answers += run(t, conn, strings.ReplaceAll(query, "?", fmt.Sprint(n+1)))
	}
	return answers
}

func advice(t *testing.T, conn *pgx.Conn, columns string) string {
	run(t, conn, "flush query logging with all")
	return run(t, conn, "select "+columns+" from dbc.JoinIndexAdviceV order by IndexName")
}

func TestAdviceIsTakenAndThenGone(t *testing.T) {
	t.Parallel()
	_, conn := newShops(t)
	for _, c := range []struct{ dialect, query, kind, ddl string }{
		{"PG", "select id, note from sale where client = ? order by id", "single-table",
			"CREATE JOIN INDEX public.sale_by_client AS SELECT client, id, note FROM public.sale PRIMARY INDEX (client)"},
		{"PG", `select "re""gion", sum(price * (1 - discount)) from sale s join "Shop; --" h on h.id = s.shop where sold > date '2026-01-0?' group by 1 order by 1`, "aggregate",
			`CREATE JOIN INDEX public.sale_totals AS SELECT t2."re""gion", t1.sold, count(*) AS count_rows, sum((t1.price * (1 - t1.discount))) AS sum_price ` +
				`FROM public.sale t1, public."Shop; --" t2 WHERE t1.shop = t2.id GROUP BY 1, 2`},
		{"PG", "select s.id from sale s, client c where c.id = s.client and c.name = 'c?' order by 1", "multi-table", ""},
		{"PG", "select extract(month from sold), avg(case when note like 'it''s%' then 0 else price end) from sale where shop in (?, 5) group by 1", "aggregate", ""},
		{"PG", "select max(price) from sale where id = ?", "single-table", ""},
		{"TD", "sel shop, max(discount * 2) from sale where sold = date '2026-01-0?' group by 1 order by 1", "aggregate", ""},
		{"ORA", "select id from client where name = 'c?'", "single-table", ""},
		{"MYSQL", "select count(*), min(id + 1) from sale where discount < ?", "aggregate", ""},
	} {
		run(t, conn, "set dialect = '"+c.dialect+"'")
		answers := thrice(t, conn, c.query)
		require.Equal(t, c.kind+"|3", advice(t, conn, "IndexKind, Queries"), c.query)
		require.Equal(t, "1", advice(t, conn, "case when SavedSeconds between 0 and SpentSeconds and UpkeepSecondsPerRow > 0 and IndexRows > 0 then 1 end"))
		name, ddl, _ := strings.Cut(advice(t, conn, "IndexName, DDL"), "|")
		if c.ddl != "" {
			require.Equal(t, c.ddl, ddl)
		}
		run(t, conn, ddl)
		require.Contains(t, run(t, conn, "explain "+strings.ReplaceAll(c.query, "?", "1")), name, ddl)
		require.Equal(t, answers, thrice(t, conn, c.query))
		require.Empty(t, advice(t, conn, "DDL"))
	}
}

func TestAdviceIsMergedOrWithheld(t *testing.T) {
	t.Parallel()
	_, conn := newShops(t)
	for _, query := range []string{
		"select count(id) from (select id from sale where shop = ? order by price limit 5) s", // It finds too many rows.
		"select count(*) from (select id, sum(price) from sale group by 1) s",
		"select shop, sum(price::float8) from sale group by 1",
		"select shop, sum(price * random()) from sale group by 1",
	} {
		thrice(t, conn, query)
	}
	run(t, conn, "select id from sale where client = 1")
	run(t, conn, "select note from sale where client = 2")
	require.Empty(t, advice(t, conn, "DDL"))
	run(t, conn, "select id from sale where client = 3; alter table sale rename note to remark")
	require.Contains(t, advice(t, conn, "DDL"), "remark")
	run(t, conn, "alter table sale drop remark")
	require.Empty(t, advice(t, conn, "DDL"))
}

func TestAdviceKeepsSecrets(t *testing.T) {
	t.Parallel()
	url, admin := newShops(t)
	owner, reader := newName(), newName()
	run(t, admin, fmt.Sprintf("create user %[1]s%[3]s; create user %[2]s%[3]s; alter table sale owner to %[1]s; grant select on sale to %[2]s", owner, reader, password))
	owns, reads := connectAs(t, url, owner), connectAs(t, url, reader)
	thrice(t, reads, "select id from sale where client = ?")
	require.Empty(t, advice(t, reads, "DDL"), "it may not make the index")
	require.Empty(t, advice(t, owns, "DDL"), "it may not see the queries")
	run(t, admin, "grant pg_read_all_stats to "+owner+", "+reader)
	require.Empty(t, advice(t, reads, "DDL"))
	require.Equal(t, "sale_by_client", advice(t, owns, "IndexName"))

	for range 3 {
		_, err := owns.Exec(t.Context(), "select shop, sum(id * $1) from sale group by 1", 7919)
		require.NoError(t, err)
	}
	run(t, admin, "begin query logging limit sqltext = 0 on "+reader)
	thrice(t, reads, "select sold, sum(id * 7919) from sale group by 1")
	require.Equal(t, "sale_by_client", advice(t, admin, "IndexName"))
}
