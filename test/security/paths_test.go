package security

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestCachedPlansHeedEveryLossOfRights(t *testing.T) {
	const setUp = `
		create schema app; grant usage on schema app to @other; grant @other to @user;
		create table app.t (id int primary key, v text); insert into app.t values (1, 'x');
		create view app.w as select * from app.t;
		create macro app.m (k int) as (select v from app.t where id = :k;);
		create function app.f(k int) returns text language sql security definer return (select v from app.t where id = k);
		revoke execute on function app.f from public;
		create sequence app.s;
		grant select, update on app.t, app.w, app.s to @other; grant execute on app.m to @other; grant execute on function app.f to @other`
	statements := []struct{ sql, revoke string }{
		{"select v from app.t where id = 1", "revoke select on app.t from @other"},
		{"select v from app.t where id = 1", "revoke select on app.t from @other; grant select (id) on app.t to @other"},
		{"update app.t set v = 'x' where id = 1 returning v", "revoke update on app.t from @other"},
		{"select v from app.w where id = 1", "revoke select on app.w from @other"},
		{"exec app.m (1)", "revoke execute on app.m from @other"},
		{"select app.f(1)", "revoke execute on function app.f from @other"},
		{"select 'x' where nextval('app.s') > 0", "revoke all on app.s from @other"},
	}
	for i, st := range statements {
		for _, loss := range []string{st.revoke, "revoke @other from @user", "revoke usage on schema app from @other", "drop owned by @other"} {
			t.Run(fmt.Sprint(i, " ", loss), func(t *testing.T) {
				s := newSite(t, setUp)
				pg := s.user.conn.PgConn()
				_, err := pg.Prepare(t.Context(), "named", st.sql, nil)
				require.NoError(t, err)
				named := func() answer {
					result := pg.ExecPrepared(t.Context(), "named", nil, nil, nil).Read()
					return s.user.answer(result.Err, result)
				}
				for range 3 {
					require.Equal(t, "x", s.do(st.sql))
					s.user.gets(st.sql, "x")
					require.Equal(t, "x", named().rows)
				}
				s.do(loss)
				assert.Equal(t, denied, named().state)
				s.user.fails(st.sql, denied)
			})
		}
	}
}

func TestCachedPlansHeedPoliciesAndRoles(t *testing.T) {
	s := newSite(t, `create table t (id int primary key, owner text); insert into t values (1, '@other');
		grant select on t to public; grant @other to @user with inherit false`)
	const keyed = "select count(*) from t where id = 1"
	expect := func(rows string) {
		t.Helper()
		for range 3 {
			s.user.gets(keyed, rows)
		}
	}
	expect("1")
	s.do("alter table t enable row level security; create policy own on t using (owner = current_user)")
	expect("0")
	s.user.gets("set role @other", "")
	expect("1")
	s.user.gets("reset role", "")
	expect("0")
	s.do("alter role @user bypassrls")
	expect("1")
	s.do("alter role @user nobypassrls superuser")
	expect("1")
	s.do("alter role @user nosuperuser")
	expect("0")

	s.do("revoke select on t from public; grant select on t to @other")
	s.user.gets("set role @other", "")
	expect("1")
	s.do("revoke @other from @user")
	s.user.fails(keyed, denied)
}

// A table in each store, of which the user may read the even rows, and not column "note".
const screened = `
	create table rows (id int primary key, shop int, amount int, code text, note text);
	insert into rows select n, n % 4, n, case when n % 2 = 0 then n::text else 'hush' end, 'hush' from generate_series(1, 777) n;
	create table lake as select * from rows;
	create index on rows (code);
	create join index by_shop as select shop, sum(amount), count(*) from rows group by shop;
	create join index lake_by_shop as select shop, sum(amount), count(*) from lake group by shop;
	create join index by_id as select id, code, note from lake primary index (id);
	create view rows_view as select id, shop, amount, code from rows where id % 2 = 0;
	create view lake_view as select id, shop, amount, code from lake where id in (select id from rows where id % 2 = 0);
	alter table rows enable row level security; create policy even on rows using (id % 2 = 0);
	alter table lake enable row level security; create policy even on lake using (id % 2 = 0);
	grant select (id, shop, amount, code), insert, update, delete on rows, lake to @user;
	grant select on rows_view, lake_view to @user`

var screenedSources = []string{"rows", "lake", "rows_view", "lake_view"}

func TestHiddenRowsMeetNoExpressionOfTheUsers(t *testing.T) {
	s := newSite(t, screened+"; create sequence probe; grant all on probe to @user")
	for _, source := range screenedSources {
		for sql, rows := range map[string]string{
			"select count(*) from %s where code::int > 0":                                        "388",
			"select count(*) from %s where id = 1 and code::int > 0":                             "0",
			"select count(*) from %s where id between 1 and 4 and code::int > 0":                 "2",
			"select count(*) from %s where code = 'hush' and 1 / (id - id) = 1":                  "0",
			"select count(*) from %s where case code when 'hush' then 1 / (id - id) end is null": "388",
			"select sum(code::int) from %s":                                                      "150932",
			"select count(*) from (select code::int as v from %s) d where v < 9":                 "4",
			"select count(*) from (select distinct code::int as v from %s) d where v < 9":        "4",
			"select code::int from %s order by 1 limit 1":                                        "2",
			"select count(*) from %[1]s a join %[1]s b on b.id = a.code::int":                    "388",
			"select count(*) from (values (1), (2)) v (k) join %s on id = k and code::int = k":   "1",
			"select count(*) from (values (1), (2)) v (k) where k in (select code::int from %s)": "1",
			"select count(*) from %s t where (select t.code::int) = 2":                           "1",
			"select count(*) from %s, generate_series(code::int, 2)":                             "1",
			"select count(*) from %s group by code having code::int = 2":                         "1",
			"select count(*) from %s where code = 'hush' and nextval('probe') > 0":               "0",
		} {
			s.user.gets(fmt.Sprintf(sql, source), rows)
		}
	}
	require.Equal(t, "f", s.do("select is_called from probe"))
}

func TestJoinIndexesShowNoMoreThanTheirTables(t *testing.T) {
	s := newSite(t, screened)
	for _, table := range []string{"rows", "lake"} {
		totals := fmt.Sprintf("select shop, count(*) from %s group by shop order by shop", table)
		require.Contains(t, s.do("explain "+totals), "by_shop")
		s.user.gets(totals, "0|194\n2|194")
		s.user.gets(fmt.Sprintf("select code from %s where id = 1", table), "")
		s.user.fails(fmt.Sprintf("select note from %s where id = 2", table), denied)
	}
	s.user.fails("select * from by_shop", "42809")

	// They follow the user's changes all the same.
	process.Run(t, s.user.conn, "delete from rows where shop = 2")
	require.Equal(t, "0|194\n1|195\n3|194", s.do("select shop, count(*) from rows group by shop order by shop"))
}

func TestThePastIsReadWithTodaysRights(t *testing.T) {
	s := newSite(t, `create table t (id int, owner text, dropped text, pay text); grant select on t to @user`)
	s.do("insert into t values (1, '@user', 'hush', 'hush'), (2, '@other', 'hush', 'hush')")
	past := fmt.Sprintf("t as of timestamp '%s'", s.do("select clock_timestamp()"))
	s.user.gets("select count(dropped) from "+past, "2")

	s.do("alter table t drop dropped; revoke select on t from @user; grant select (id, owner) on t to @user")
	s.user.gets("select count(id) from "+past, "2")
	for _, column := range []string{"pay", "dropped", "*"} {
		s.user.fails("select "+column+" from "+past, denied)
	}
	s.do("alter table t enable row level security; create policy own on t using (owner = current_user)")
	s.user.gets("select id from "+past, "1")
	s.do("alter table t add secret bool; create policy plain on t using (secret is null)")
	s.user.fails("select id from "+past, denied)
	s.do("revoke all on t from @user")
	s.user.fails("select count(*) from "+past, denied)
}

func TestExplainGivesNoFigureOfHiddenRows(t *testing.T) {
	s := newSite(t, screened)
	s.do("vacuum analyze")
	figures := regexp.MustCompile(`(?i)(gave|read|kept) \d|rows=|objects=|777|389|estimated`)
	for _, source := range screenedSources {
		for _, where := range []string{"true", "id = 1", "code = 'hush'", "amount > 700"} {
			sql := fmt.Sprintf("explain (analyze, verbose, summary off) select count(*) from %s where %s", source, where)
			require.Regexp(t, figures, s.do(sql))
			a := s.user.simple(sql)
			require.Empty(t, a.state, a.heard)
			assert.NotRegexp(t, figures, a.heard, sql)
		}
	}
	s.user.gets("select count(*) from pg_stats where tablename in ('rows', 'lake')", "0")
	s.user.gets("select count(*) from pg_class where relname in ('rows', 'lake') and reltuples > 0", "0")
	s.user.gets("select count(*) from dbc.BFSTablesV where rowcount > 0", "0")
}

func TestErrorsShowOnlyValuesThatCouldBeRead(t *testing.T) {
	s := newSite(t, `
		create table parent (id text primary key); insert into parent values ('hush');
		create table t (id int primary key, n int not null check (n > 0), note text references parent, unique (note, n));
		insert into t values (1, 1, 'hush'), (2, 2, 'hush');
		create macro spoil as (update t set n = -1;);
		grant select (id), update (n) on t to @user; grant delete on parent to @user; grant execute on spoil to @user`)
	for sql, state := range map[string]string{
		"update t set n = -1 where id = 1": "23514", "update t set n = null": "23502", "update t set n = 1 where id = 2": "23505",
		"delete from parent": "23503", "exec spoil": "23514",
	} {
		assert.NotContains(t, s.user.fails(sql, state), "hush", sql)
	}
	s.do("grant select on t to @user")
	assert.Contains(t, s.user.fails("update t set n = -1 where id = 1", "23514"), "hush")
}

func TestExecuteAloneRunsAMacro(t *testing.T) {
	s := newSite(t, `
		grant create on schema public to @other; set role @other;
		create table account (id int primary key, holder text, balance int); insert into account values (1, '@user', 5), (2, 'hush', 7);
		create table secret (id int, holder text, balance int); insert into secret values (1, '@user', 4242);
		create macro balance_of (k int) as (select balance from account where id = :k and holder = current_user;);
		create macro deposit (k int, n int) as (update account set balance = balance + :n where id = :k; exec balance_of (:k););
		grant execute on deposit to @user; reset role`)
	require.Equal(t, "6", s.user.simple("exec deposit (1, 1)").rows)
	s.user.gets("exec deposit (2, 0)", "")
	s.user.fails("exec balance_of (1)", denied)
	s.user.fails("select balance from account", denied)

	// The caller's temporary objects do not stand in for the owner's.
	process.Run(t, s.user.conn, "create temp table account (id int, holder text, balance int)")
	s.user.gets("exec deposit (1, 0)", "6")

	s.do("alter table account owner to admin")
	s.user.fails("exec deposit (1, 0)", denied)
}

func TestDroppedTablesAndRolesKeepNoRights(t *testing.T) {
	s := newSite(t, "create table t (id int); insert into t values (1); grant select on t to @user")
	s.do("drop table t")
	s.do("undrop table t")
	s.user.fails("select * from t", denied)

	s.do("grant @other to @user; grant select on t to @other")
	s.user.gets("select * from t", "1")
	s.do("drop role @user; create user @user superuser")
	s.user.fails("select * from t", denied)
	s.user.fails("set role @other", denied)
}

func TestCreateRoleGivesNoMoreThanItHas(t *testing.T) {
	s := newSite(t, "alter role @user createrole")
	process.Run(t, s.user.conn, s.names.Replace("create role @user_made login password 'pw'; alter role @user_made connection limit 1; grant @user_made to @other"))
	for _, sql := range lines(`
		create role @user_more superuser
		create role @user_more createdb
		create role @user_more bypassrls
		create role @user_more in role @other
		create role @user_more in role pg_read_all_data
		alter role @user_made superuser
		alter role @other password 'x'
		alter role admin nologin
		drop role @other
		set role @user_made`) {
		s.user.fails(sql, denied)
	}
	s.do("alter role @user_made superuser")
	for _, sql := range []string{"alter role @user_made password 'x'", "grant @user_made to @user with set true", "drop role @user_made"} {
		s.user.fails(sql, denied)
	}
}

func TestFunctionsThatChangeDataLendOnlyTheirOwnersRights(t *testing.T) {
	s := newSite(t, `
		grant create on schema public to @other; create table vault (note text); insert into vault values ('hush');
		set role @other; create table visit (who text);
		create function sign_in() returns bigint language sql security definer
			as 'insert into visit values (session_user); select count(*) from visit';
		create procedure wipe() language sql as 'delete from visit';
		create function promote() returns void language sql security definer as $$select set_config('role', '@other', false)$$;
		set check_function_bodies = off;
		create function peek() returns text language sql security definer as 'delete from visit; select note from vault';
		reset role`)
	process.Run(t, s.user.conn, "create temp table visit (who text)")
	require.Equal(t, "1", s.user.simple("select sign_in()").rows)
	s.user.gets("select count(*) from visit", "0")
	process.Run(t, s.user.conn, "drop table visit")
	for _, sql := range []string{"call wipe()", "select promote()", "select peek()", "select * from visit"} {
		assert.NotContains(t, s.user.fails(sql, denied), "hush")
	}
	s.user.simple("explain select sign_in()")
	s.user.fails("begin read only; select sign_in()", "25006")
	require.Equal(t, s.names.Replace("@user"), s.do("select who from visit"))

	s.do("revoke execute on function sign_in from public")
	s.user.fails("select sign_in()", denied)
}
