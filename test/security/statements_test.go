package security

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// In the estate, each value and each name that the user is never told holds the word "hush".
const estate = `
	create table rows (id int primary key, hush_text text default 'hush', n int check (n <> 4242));
	create table lake (id int, hush_text text, n int);
	create table ranged (id int, d int) primary index (id) partition by range_n(d between 1 and 9 each 3);
	create table gone (id int, hush_text text);
	insert into rows values (1, 'hush one', 1), (2, 'hush two', 2);
	insert into lake select * from rows;
	insert into gone values (1, 'hush gone');
	drop table gone;
	create index rows_n on rows (n);
	create join index totals as select n, count(*) from rows group by n;
	create join index covering as select id, hush_text from lake primary index (id);
	create view seen as select id, hush_text from rows;
	create materialized view kept as select id, hush_text from rows;
	create sequence counter start 4242;
	create macro fetch_all as (select hush_text from rows;);
	create function reader() returns text language sql return (select max(hush_text) from rows);
	create function definer() returns text language sql security definer return (select max(hush_text) from rows);
	revoke execute on function definer from public;
	create policy rule on lake using (hush_text <> 'hush');
	comment on table rows is 'hush comment';
	create schema vault;
	create table vault.hush_table (hush_column int);
	create table vault.t (id int);
	grant all on vault.t to @other;
	create profile @other as connection limit 5;
	alter role @other set app.key = 'hush setting';
	create table open (id int);
	grant all on open to @user`

// forbidden holds a statement of every kind that reaches an object or a role.
const forbidden = `
	-- Queries
	select * from rows
	select count(*) from lake
	select 1 from rows where id = 1
	select n, count(*) from rows group by n
	select 1 from lake where id = 1
	select * from lake as of 1
	select * from lake as of timestamp '2000-01-01'
	select * from ranged partition for (1)
	select * from seen
	select * from kept
	select * from counter
	select * from vault.t
	select * from vault.absent
	table rows
	select (select max(id) from rows)
	select 1 where exists (select from lake)
	select 1 from open, lateral (select * from rows where false) r
	with r as (select * from rows) select 1
	with recursive r as (select id from rows union select id from r) select * from r
	select id from open union select id from rows
	select 1 from rows for update
	select nextval('counter')
	select currval('counter')
	select setval('counter', 1)
	select nextval(name) from (values ('counter')) v (name)
	select reader()
	select definer()
	exec fetch_all
	execute fetch_all
	copy rows to stdout
	copy (select * from lake) to stdout
	prepare p as select * from rows
	begin; declare c cursor for select * from rows
	declare c cursor with hold for select * from lake
	explain select * from rows
	explain analyze select * from lake
	explain verbose select * from seen
	explain exec fetch_all
	explain delete from rows
	explain create table c as select * from rows

	-- Changes
	insert into rows values (9)
	insert into lake default values
	insert into open select id from rows
	insert into rows values (1) on conflict do nothing
	insert into seen values (9)
	update rows set n = 0
	update lake set n = 0
	update rows set n = 0 where id = 9 else insert into rows values (9)
	update open set id = (select 1 from rows)
	update open set id = 1 from rows
	delete from rows
	delete from lake
	delete from seen
	delete from open using lake
	delete from open returning (select 1 from rows)
	merge into rows using open on false when matched then do nothing
	merge into open using rows on false when matched then do nothing
	with d as (delete from rows returning *) select 1
	copy rows (id) from stdin
	copy lake (id) from stdin
	truncate rows
	truncate open, lake
	delete from pg_catalog.pg_class
	update pg_catalog.pg_authid set rolsuper = true

	-- Locks
	begin; lock table rows
	begin; lock table rows in access share mode
	locking table rows for read select 1
	locking table rows for access select 1
	locking view seen for write select 1
	locking database public for write select 1
	locking row for write select * from rows

	-- Definitions
	create table mine (a int)
	create view mine as select 1
	create materialized view mine as select 1
	create sequence mine
	create macro mine as (select 1;)
	create function mine() returns int language sql return 1
	create schema mine
	create schema authorization @user
	create database mine
	create table vault.mine (a int)
	select 1 into mine
	create temp table mine as select * from rows
	create temp table mine as select * from rows with no data
	create temp table mine (like rows)
	create temp table mine (a int references rows)
	create temp view mine as select * from rows
	create index on rows (id)
	create index on open (id)
	create join index mine as select id from rows
	create join index mine as select id, count(*) from open group by id
	create or replace view seen as select 1 as id
	create or replace function reader() returns text language sql return 'x'
	replace macro fetch_all as (select 1;)
	alter table rows add a int
	alter table open add a int
	alter table rows rename to mine
	alter table rows set schema vault
	alter table rows owner to @user
	alter table lake set storage = td_ndsstorage
	alter table lake disable row level security
	alter table ranged modify primary index drop range between 1 and 3 each 3 with delete
	alter view seen rename to mine
	alter index rows_n rename to mine
	alter sequence counter restart
	alter function reader rename to mine
	alter materialized view kept owner to @user
	alter schema vault rename to mine
	alter schema public owner to @user
	alter database @database set search_path = vault
	alter database @database owner to @user
	alter database @database connection limit 0
	alter database tarn rename to mine
	drop table rows
	drop table if exists open
	drop view seen
	drop materialized view kept
	drop index rows_n
	drop index (n) on rows
	drop join index totals
	drop join index covering
	drop sequence counter
	drop macro fetch_all
	drop function reader
	drop schema vault cascade
	drop database tarn
	drop database tarn with (force)
	drop table pg_catalog.pg_class
	restore table lake to as of 0
	undrop table gone
	refresh materialized view kept
	reindex table rows
	reindex index rows_n
	analyze rows
	vacuum lake
	collect statistics column (n) on rows
	comment on table rows is 'x'
	comment on column rows.n is 'x'
	comment on schema vault is 'x'
	comment on database tarn is 'x'
	comment on role @other is 'x'

	-- Roles and privileges
	grant select on rows to @user
	grant select (n) on rows to public
	grant execute on fetch_all to @user
	grant execute on function definer to @user
	grant usage on counter to @user
	grant usage on schema vault to @user
	grant select on all tables in schema public to @user
	grant select on all tables in schema vault to @user
	revoke all on vault.t from @other
	grant @other to @user
	grant pg_read_all_data to @user
	grant admin to @user
	revoke @other from admin
	alter default privileges for role admin grant select on tables to @user
	create role mine
	create user mine as perm = 0, password = pw
	alter role @user superuser
	alter role @user createdb
	alter role @user bypassrls
	alter role @user connection limit -1
	alter role @user valid until 'infinity'
	alter role @user rename to mine
	modify user @user as profile = null
	alter role admin password 'pw'
	alter role @other set search_path = public
	drop role @other
	create profile mine
	modify profile @other as connection limit 1
	drop profile @other
	reassign owned by @other to @user
	drop owned by @other
	create policy mine on open using (true)
	alter policy rule on lake using (true)
	drop policy rule on lake
	set role admin
	set local role @other
	set session authorization admin
	select set_config('role', 'admin', false)
	select set_config('session_authorization', 'admin', false)
	select pg_terminate_backend(pid) from pg_stat_activity where usename = 'admin'
	select pg_cancel_backend(pid) from pg_stat_activity where usename = 'admin'`

// unseen holds the statements that answer as if the object were absent, or refuse.
const unseen = `
	show table rows
	show view seen
	show macro fetch_all
	show join index totals
	show table vault.t
	help table rows
	help column rows.*
	help index rows
	help macro fetch_all
	help database vault
	help statistics rows
	select pg_get_viewdef('seen'), pg_get_viewdef('kept'::regclass)
	select obj_description('rows'::regclass), pg_get_indexdef('rows_n'::regclass)
	select pg_get_serial_sequence('rows', 'hush_' || 'text')
	select n::regclass, pg_get_viewdef(n), pg_get_indexdef(n), pg_get_constraintdef(n), obj_description(n), col_description(n, 2) from (select n::oid from generate_series(16384, 20000) n) ids (n)
	select hush from rows
	select "HUSH_TEXT" from open`

func TestEveryKindOfStatementIsRefused(t *testing.T) {
	s := newSite(t, estate)
	const state = `select (select string_agg(r::text, ',' order by id) from rows r), (select count(*) from lake), (select last_value from counter),
		(select string_agg(concat(relname, relowner, relacl, relrowsecurity), ',' order by oid) from pg_class),
		(select string_agg(r::text, ',' order by oid) from pg_roles r where rolname in ('admin', '@user', '@other'))`
	before := s.do(state)
	for name, send := range protocols {
		for _, sql := range lines(forbidden) {
			a := send(s.user, sql)
			assert.Equal(t, denied, a.state, "%s: %s\n%s", name, sql, a.heard)
			assert.NotContains(t, a.heard, "hush", "%s: %s", name, sql)
		}
		for _, sql := range lines(unseen) {
			heard := strings.NewReplacer(`"hush_text\"`, "", `"hush\"`, "").Replace(send(s.user, sql).heard) // What the user wrote comes back in quotes.
			assert.NotContains(t, heard, "hush", "%s: %s", name, sql)
		}
	}
	require.Equal(t, before, s.do(state))
}

func TestNoSystemRelationShowsWhatIsHidden(t *testing.T) {
	s := newSite(t, estate)
	s.logIn("@other").gets("select 'hush statement' is null", "f")
	relations := lines(s.do(`select format('%I.%I', nspname, relname) from pg_class c join pg_namespace n on n.oid = relnamespace
		where nspname in ('pg_catalog', 'information_schema', 'dbc') and relkind in ('r', 'v')`))
	require.Greater(t, len(relations), 100)
	var toAdmin string
	for _, relation := range relations {
		toAdmin += s.do("select * from " + relation)
		a := s.user.simple("select * from " + relation)
		assert.Contains(t, []string{"", denied}, a.state, a.heard)
		for _, secret := range []string{"hush", "4242 ", "|4242|", "SCRAM-SHA-256$", "'pw'", "fetch_all"} {
			assert.NotContains(t, a.heard, secret, relation)
		}
	}
	for _, shown := range []string{"hush_column", "hush comment", "hush statement", "hush setting", "fetch_all"} {
		assert.Contains(t, toAdmin, shown)
	}
	assert.NotContains(t, toAdmin, "SCRAM-SHA-256$")
	assert.NotContains(t, toAdmin+shared.Log(), "'pw'")
}
