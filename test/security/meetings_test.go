package security

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// This file tests the places where two features meet.

// withWorkshop is the estate, in which the user may also create objects.
const withWorkshop = estate + "; grant create on schema public to @user"

// does runs statements once, and requires that they succeed.
func (v *visitor) does(sql string) string {
	v.t.Helper()
	return process.Run(v.t, v.conn, v.names.Replace(sql))
}

func TestASequenceCannotBeReadByItsID(t *testing.T) {
	s := newSite(t, estate)
	id := s.do("select 'counter'::regclass::oid")
	for _, sql := range []string{`select "sequence value"(%s)`, `select * from pg_catalog."sequence called"(%s)`} {
		s.user.fails(fmt.Sprintf(sql, id), "42883")
	}
	s.user.fails(fmt.Sprintf("select nextval(%s::bigint)", id), "42P01")
	s.user.gets(fmt.Sprintf("select pg_sequence_last_value(%s) is null", id), "t")
}

func TestNoErrorNamesAHiddenColumn(t *testing.T) {
	s := newSite(t, withWorkshop+`;
		create table derived (id int, hush_twice int generated always as (id * 2) stored);
		create table mine (id int); alter table mine owner to @user;
		grant select (id), insert (id), update (id) on rows, seen, derived to @user`)
	for _, sql := range lines(`
		insert into rows (hus_text) values ('x')
		insert into rows values (9, 'x')
		insert into rows select 9, 'x'
		insert into seen values (9, 'x')
		insert into derived values (9, 9)
		insert into derived select 9, 9
		insert into rows (id) values (9) on conflict (hus_text) do nothing
		update rows set hus_text = 'x'
		update seen set hus_text = 'x'
		merge into rows using mine on false when not matched then insert values (9, 'x')
		copy rows from stdin
		create join index j as select id from mine where id in (select hus_text from lake)
		create join index j as select id from mine union select hus_text from lake
		create join index j as with w as (select 1) (select n, count(*) from lake group by n)
		create function f() returns setof lake language sql as 'select 1, 2, 3'
		create function f() returns rows language sql as 'select 1, 2, 3'`) {
		a := s.user.simple(sql)
		assert.NotEmpty(t, a.state, sql)
		assert.NotContains(t, a.heard, "hush", sql)
	}
}

func TestRefreshLendsNothingToTheViewsOwner(t *testing.T) {
	s := newSite(t, withWorkshop)
	s.user.does(fmt.Sprintf(`
		create table names (name text);
		create materialized view loot as
			select pg_get_viewdef(%s) as found union all select attname::text from pg_attribute union all
			select statement from dbc.AuditV union all select query from pg_stat_activity union all
			select 'number ' || nextval(name) from names`, s.do("select 'seen'::regclass::oid")))
	s.do("refresh materialized view loot /* hush */")
	require.NotContains(t, s.user.does("table loot"), "hush")
	require.Equal(t, "1", s.do("select count(*) from pg_class where relname = 'seen'"))

	s.user.does("insert into names values ('counter')")
	_, err := s.admin.Exec(t.Context(), "refresh materialized view loot")
	require.ErrorContains(t, err, denied)
}

func TestACascadeLendsNothingToTheChildsOwner(t *testing.T) {
	s := newSite(t, withWorkshop+`;
		create table parent (id text primary key); insert into parent values ('old'), ('@user');
		grant references on parent to @user`)
	s.user.does("create table child (id text references parent on delete set default); insert into child values ('old')")
	for _, value := range []string{
		fmt.Sprintf("pg_get_viewdef(%s)", s.do("select 'seen'::regclass::oid")), "nextval('counter' || left(random()::text, 0))", "pg_cancel_backend(0)",
	} {
		s.user.does("alter table child alter id set default (" + value + ")::text")
		_, err := s.admin.Exec(t.Context(), "delete from parent where id = 'old'")
		require.ErrorContains(t, err, "0A000", value)
	}
	s.user.does("alter table child alter id set default current_user")
	s.do("delete from parent where id = 'old'")
	s.user.gets("select id = current_user from child", "t")
}

func TestExecuteGivesNoRightToLock(t *testing.T) {
	s := newSite(t, `create table t (id int primary key, n int); insert into t values (1, 0);
		create function ids() returns setof int language sql security definer as 'select id from t'`)
	s.do("set lock_timeout = '1s'")
	for _, sql := range []string{"select * from ids() for update", "locking row for write select count(*) from ids()"} {
		require.Equal(t, "1", s.user.does("begin; "+sql))
		s.do("update t set n = n + 1")
		s.user.does("rollback")
	}
}

func TestACallerCannotChooseWhatADefinerNames(t *testing.T) {
	s := newSite(t, `create table t (v text); insert into t values ('owner'); grant create on schema public to @user;
		set check_function_bodies = off;
		create function by_maker() returns text language sql security definer as 'select v from t';
		create function by_path() returns text language sql security definer set search_path = '', "$user", public as 'select v from t';
		create function no_table() returns text language sql security definer set search_path = '' as 'select v from t';
		create function no_function() returns text language sql security definer set search_path = '' as 'select planted()'`)
	s.user.does("create temp table t as select 'caller' as v; create function planted() returns text language sql return 'caller'")
	s.user.gets("select by_maker(), by_path()", "owner|owner")
	s.user.fails("select no_table()", "42P01")
	s.user.fails("select no_function()", "42883")
}

func TestARoleThatIsLostMakesNothing(t *testing.T) {
	s := newSite(t, "grant @other to @user; grant create on schema public to public")
	s.user.does("set role @other")
	s.do("revoke @other from @user")
	s.user.fails("create function back() returns int language sql security definer return 1", denied)
	s.user.does("reset role; create table mine (a int)")
}

func TestChangesOfAccessAreRecordedWhole(t *testing.T) {
	s := newSite(t, withWorkshop)
	padding := "/*" + strings.Repeat(" ", 5000) + "*/"
	s.user.does("create table mine (a int); grant select on mine " + padding + " to @other; alter role @user " + padding + " password 'pw'")
	s.user.gets("select kind from dbc.AuditV where statement like '% to @other'", "GRANT")
	s.user.gets("select right(statement, 19) from dbc.AuditV where kind = 'ALTER ROLE'", "password '********'")

	s.user.fails("grant insert on mine "+strings.Repeat(padding, 60)+" to @other", "54000")
	require.Equal(t, "f", s.do("select has_table_privilege('@other', 'mine', 'insert')"))
}

func TestAnAssignedElementIsARead(t *testing.T) {
	s := newSite(t, `create table t (mine bool, a int[]); insert into t values (true, '{1}'), (false, '{1}');
		alter table t enable row level security; grant all on t to @user;
		create policy reads on t for select using (mine); create policy writes on t for update using (true)`)
	s.user.does("update t set a[1] = 2")
	require.Equal(t, "{1}\n{2}", s.do("select a from t order by mine"))
}

func TestLeastPrivilegeIsNotRefused(t *testing.T) {
	s := newSite(t, estate+`;
		insert into ranged values (1, 1), (2, 2), (3, 5), (4, 5);
		alter table ranged enable row level security; create policy even on ranged using (id % 2 = 0);
		grant select, delete on ranged to @user`)
	s.user.gets("select id, partition from ranged order by id", "2|1\n4|2")
	s.user.gets("select id from ranged partition for (5)", "4")
	require.Equal(t, "4", s.user.does("delete from ranged where partition = 2 returning id"))

	s.user.gets("select has_table_privilege('rows', 'select'), has_sequence_privilege('counter', 'usage')", "f|f")
	s.user.fails("select has_table_privilege('absent', 'select')", "42P01")
}

func TestATenantUpsertsUnderAPolicyThatReadsATable(t *testing.T) {
	for _, store := range []string{"bfs", "ofs"} {
		for _, rule := range []string{"is_member(tenant)", "not exists (select from barred b where b.tenant = t.tenant)"} {
			s := newSite(t, fmt.Sprintf(`
				create table barred (tenant int primary key); insert into barred values (2);
				create function is_member(k int) returns bool language sql security definer return not exists (select from barred where tenant = k);
				create table t (id int primary key, tenant int, n int) using %s; insert into t values (1, 1, 0), (2, 2, 0);
				alter table t enable row level security; create policy own on t using (%s);
				create view small as select * from t where n < 9 with check option; alter view small set (security_invoker = true);
				grant all on t, barred, small to @user`, store, rule))
			const upsert = "insert into t values (%s, 5) on conflict (id) do update set %s returning n"
			s.user.gets(fmt.Sprintf(upsert, "1, 1", "n = excluded.n, tenant = excluded.tenant"), "5")
			s.user.gets(fmt.Sprintf(upsert, "3, 1", "n = 5"), "5")
			s.user.fails(fmt.Sprintf(upsert, "2, 1", "n = 7"), denied)
			s.user.fails(fmt.Sprintf(upsert, "2, 1", "tenant = 1"), denied)
			s.user.fails(fmt.Sprintf(upsert, "2, 2", "n = 7"), denied)
			s.user.fails(fmt.Sprintf(upsert, "1, 1", "tenant = 2"), denied)
			s.user.fails("insert into small values (4, 2, 99)", denied)
			s.user.fails("insert into small values (4, 1, 99)", "44000")
			require.Equal(t, "1|1|5\n2|2|0\n3|1|5", s.do("select * from t order by id"))
		}
	}
}

func TestKeysAndOrderPassAScreen(t *testing.T) {
	s := newSite(t, screened+"; create index on rows (amount)")
	for _, source := range []string{"rows", "rows_view"} {
		page := fmt.Sprintf("select id from %s where amount > 10 and code::int > 0 order by amount limit 2", source)
		s.user.gets(page, "12\n14")
		assert.Contains(t, s.user.does("explain "+page), "spares a sort")

		next := fmt.Sprintf("select b.id from %[1]s a join %[1]s b on b.id = a.amount + 2 where a.id = 2", source)
		s.user.gets(next, "4")
		assert.NotContains(t, s.user.does("explain "+next), "all-rows")

		// An operand fails whether or not a hidden row would have met it, and never where another condition guards it.
		const probe = "select (select 1 from %[1]s b where b.id = %d and b.amount = 1 / a.shop) from %[1]s a where a.id = 4"
		require.Equal(t, s.user.simple(fmt.Sprintf(probe, source, 9999)).state, s.user.simple(fmt.Sprintf(probe, source, 3)).state)
		for range 3 {
			s.user.gets(fmt.Sprintf("select b.id from %[1]s a left join %[1]s b on a.shop <> 0 and b.id = 8 / a.shop where a.id in (2, 4) order by 1", source), "4\nNULL")
			s.user.gets(fmt.Sprintf("select count(*) from %s where id between 2 and 2 + 5", source), "3")
		}
	}
}

func TestARoutineThatChangesDataLendsOnlyItsBody(t *testing.T) {
	s := newSite(t, estate+`;
		create procedure spoil(k int) language sql security definer as 'update rows set n = k where id = 1';
		create procedure as_caller() language sql as 'update rows set n = 0';
		create function echo(v text) returns text language sql security definer as 'update rows set n = n; select v';
		create function classes() returns bigint language sql security definer as $$select 1; select count(*) from pg_class where relname = 'rows'$$`)
	s.user.does("create temp table rows (id int, n int); call spoil(7); drop table rows")
	require.Equal(t, "7", s.do("select n from rows where id = 1"))
	assert.NotContains(t, s.user.fails("call spoil(4242)", "23514"), "hush")
	s.user.fails("call as_caller()", denied)
	s.user.fails("select echo((select hush_text from rows limit 1))", denied)
	s.user.gets(fmt.Sprintf("select echo(pg_get_viewdef(%s))", s.do("select 'seen'::regclass::oid")), "NULL")
	s.user.gets("select classes(), (select count(*) from pg_class where relname = 'rows')", "1|0")
}
