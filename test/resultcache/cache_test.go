// Package resultcache tests that the result cache answers when it may, and only then.
//
// Only a test with a server of its own is parallel, since each reads the server's count of hits.
package resultcache

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared, process.NoAutovacuum) }

// session has the cache on.
type session struct {
	*pgx.Conn
	t     *testing.T
	url   string
	admin *pgx.Conn
}

func open(t *testing.T, databaseURL string) *session {
	return &session{process.Connect(t, databaseURL+"&result_cache=on"), t, databaseURL, process.Connect(t, databaseURL)}
}

func newSession(t *testing.T, setup string) *session {
	s := open(t, process.NewDatabase(t, shared.URL("tarn")))
	s.run(setup)
	return s
}

func (s *session) as(user string) *session {
	parsed, err := url.Parse(s.url)
	require.NoError(s.t, err)
	parsed.User = url.UserPassword(user, "mountain-lake")
	return &session{process.Connect(s.t, parsed.String()+"&result_cache=on"), s.t, s.url, s.admin}
}

func (s *session) run(sql string) string {
	s.t.Helper()
	return process.Run(s.t, s.Conn, sql)
}

func (s *session) figure(name string) string {
	return process.Run(s.t, s.admin, "select sum("+name+") from dbc.ResultCacheV")
}

// ask returns the rows, or the SQLSTATE and message, and whether the cache gave them.
func (s *session) ask(sql string) (answer string, hit bool) {
	before := s.figure("hits")
	answer = strings.TrimSuffix(process.Answer(s.t, s.Conn, sql), "\n")
	return answer, s.figure("hits") != before
}

func (s *session) expect(wantHit bool, want, sql string) {
	s.t.Helper()
	got, hit := s.ask(sql)
	require.Equal(s.t, want, got, sql)
	require.Equal(s.t, wantHit, hit, "whether the cache answered %s", sql)
}

// fresh requires a query to run, and then to be served.
func (s *session) fresh(want, sql string) {
	s.t.Helper()
	s.expect(false, want, sql)
	s.expect(true, want, sql)
}

// never requires a query to run each time.
func (s *session) never(want, sql string) {
	s.t.Helper()
	s.expect(false, want, sql)
	s.expect(false, want, sql)
}

// total needs a worker in either store, since only a worker has its aggregate.
const total = "select count(*), sum(a) from t having count(*) >= 0 or corr(a, a) > 0"

func TestEveryChangeIsSeen(t *testing.T) {
	for _, store := range []string{"row", "column"} {
		t.Run(store, func(t *testing.T) {
			create := "create table t (a int, b text) with (orientation = " + store + ")"
			s := newSession(t, create+"; create table other (a int)")
			s.fresh("0|NULL", total)
			for _, c := range [][2]string{
				{"insert into t values (1), (2)", "2|3"},
				{"update t set a = 5 where a = 2", "2|6"},
				{"delete from t where a = 1", "1|5"},
				{"insert into t select 1 from generate_series(1, 20000)", "20001|20005"},
				{"update t set a = a + 1", "20001|40006"},
				{"truncate t", "0|NULL"},
				{"drop table t; " + create + "; insert into t values (7)", "1|7"},
				{"alter table t alter a type bigint using a * 2", "1|14"},
				{"alter table t drop a; alter table t add a int default 3", "1|3"},
				{"alter table t rename to u; create view t as select a + 1 as a from u", "1|4"},
				{"create or replace view t as select a + 2 as a from u", "1|5"},
				{"create temp table t as select 9 as a", "1|9"},
			} {
				s.run(c[0])
				s.fresh(c[1], total)
				s.run("insert into other values (1)")
				s.expect(true, c[1], total)
			}
			open(t, s.url).expect(true, "1|5", total) // It has no temporary table.
		})
	}
}

func TestTransactionsSeeTheirOwnRows(t *testing.T) {
	for _, store := range []string{"row", "column"} {
		s := newSession(t, "create table t (a int) with (orientation = "+store+"); insert into t values (1)")
		other := open(t, s.url)
		s.fresh("1|1", total)
		for insert, want := range map[string]string{"values (2)": "2|3", "select 1 from generate_series(1, 20000)": "20001|20001"} {
			s.run("begin; savepoint p; insert into t " + insert)
			s.never(want, total)
			other.expect(true, "1|1", total)
			s.run("rollback to p")
			got, _ := s.ask(total)
			require.Equal(t, "1|1", got)
			s.run("commit")
		}
		s.run("begin isolation level repeatable read")
		s.expect(true, "1|1", total)
		other.run("insert into t values (10)")
		other.fresh("2|11", total)
		s.expect(false, "1|1", total)
		s.run("commit")
		got, _ := s.ask(total)
		require.Equal(t, "2|11", got)
	}
}

func TestHistory(t *testing.T) {
	s := newSession(t, "create table t (a int)")
	s.run("insert into t values (1)")
	s.run("insert into t values (2)")
	s.fresh("2|3", total)
	s.fresh("1", "select sum(a) from t as of 1")
	s.fresh("3", "select sum(a) from t as of 2")
	s.run("vacuum t")
	s.expect(true, "2|3", total)
	s.run("restore table t to as of 1")
	s.fresh("1|1", total)
	s.run("drop table t; create table t (a int)")
	s.fresh("0|NULL", total)
	s.run("alter table t rename to u; undrop table t")
	got, _ := s.ask(total)
	require.Equal(t, "1|1", got)
}

func TestPlansAreToldApart(t *testing.T) {
	s := newSession(t, "create table t (a int, b int, s text, at timestamptz); insert into t values (1, 2, 'abc', '2026-01-01 00:00+00')")
	for _, c := range [][2]string{
		{"a - b", "-1"}, {"b - a", "1"}, {"a + 1", "2"}, {"a + 1.0", "2.0"}, {"a + null::int", "NULL"}, {"s || ''", "abc"}, {"s || null", "NULL"},
		{"s = any('{abc,d}')", "t"}, {"s = any('{abd,d}')", "f"}, {"s = any('{NULL,d}')", "NULL"}, {"s::varchar(2)", "ab"}, {"s::varchar(1)", "a"},
		{"count(a) over ()", "1"}, {"sum(b) over ()", "2"}, {"at = '2026-01-01'", "t"}, {"at", "2026-01-01 00:00:00+00"},
	} {
		s.fresh(c[1], "select "+c[0]+" from t")
	}
	s.expect(true, "-1", "SELECT  a-b /* again */ FROM t")
	s.run("set timezone = 'Asia/Tokyo'; set my.factor = 3; prepare p as select a * $1 from t")
	s.fresh("f", "select at = '2026-01-01' from t")
	s.expect(true, "2026-01-01 09:00:00+09", "select at from t")
	s.fresh("3", "select a * current_setting('my.factor')::int from t")
	s.run("set my.factor = 4")
	s.fresh("4", "select a * current_setting('my.factor')::int from t")
	s.fresh("5", "execute p(5)")
	s.fresh("6", "execute p(6)")
}

func TestWhatIsNeverKept(t *testing.T) {
	s := newSession(t, `create table t (a int, at timestamptz); insert into t values (1, now()); create sequence q;
		create table k (id int primary key); insert into k values (1);
		create function f(int) returns int language plpgsql immutable as 'begin return $1; end'`)
	for _, sql := range []string{
		"select a from t where random() < 2", "select a from t where age(at) < interval '9 days'", "select a from t where nextval('q') > 0",
		"select a from t tablesample bernoulli (100)", "select a from t for update", "select f(a) from t", "select id from k where id = 1",
		"select a from t, pg_class where relname = 't'", "select a from t where (a + 1258)::regclass::text = 'pg_class'",
		"with d as (delete from k where id = 2) select a from t",
	} {
		s.never("1", sql)
	}
	failure, _ := s.ask("select 1 / (a - 1) from t")
	require.Contains(t, failure, "22012")
	s.never(failure, "select 1 / (a - 1) from t")

	s.run("set result_cache = off")
	s.never("1|1", total)
	s.run("reset result_cache")
	s.fresh("1|1", total)
	s.run("set result_cache = off")
	s.expect(false, "1|1", total)
}

func TestOnlyWholeResultsAreKept(t *testing.T) {
	s := newSession(t, "create table t as select g as a from generate_series(1, 100000) g")
	const all = "select a from t order by a"
	cursor := func(move string) (hit bool) {
		_, hit = s.ask("begin; declare c cursor for " + all + "; move " + move + " in c; commit")
		return hit
	}
	require.False(t, cursor("5"))
	require.False(t, cursor("all"))
	require.True(t, cursor("5"))
	rows, hit := s.ask(all)
	require.True(t, hit)
	require.Equal(t, 100000-1, strings.Count(rows, "\n"))

	before := s.figure("toolarge")
	for range 2 {
		_, hit = s.ask("begin; declare c cursor for select repeat('x', 50) || a::text from t; move all in c; commit")
		require.False(t, hit)
	}
	require.NotEqual(t, before, s.figure("toolarge"))
	for i := range 12 { // Together they are more than the cache holds.
		s.run(fmt.Sprintf("begin; declare c cursor for select repeat('x', 2000) || a::text from t where a <= 1000 + %d; move all in c; commit", i))
	}
	require.Equal(t, "t", s.run("select Bytes between MaxBytes / 2 and MaxBytes from dbc.ResultCacheV"))
}

func TestPrivilegesAndRules(t *testing.T) {
	s := newSession(t, `create table t (a int, who text); insert into t values (1, 'ann'), (2, 'bob');
		create user ann password 'mountain-lake'; create user bob password 'mountain-lake'; grant select on t to ann, bob`)
	ann, bob := s.as("ann"), s.as("bob")
	ann.fresh("2|3", total)
	bob.fresh("2|3", total)
	require.Empty(t, ann.run("select * from dbc.ResultCacheV"))

	s.run("alter table t enable row level security; create policy own on t using (who = current_user)")
	ann.fresh("1|1", total)
	bob.fresh("1|2", total)
	s.run("revoke select on t from ann")
	refusal, _ := ann.ask(total)
	require.Contains(t, refusal, "42501")

	s.run("create workload no_t using filter('REJECT') user('bob') min_amps(8)")
	refusal, _ = bob.ask(total)
	require.Contains(t, refusal, "42501")
	s.run("drop workload no_t; drop table t; drop user ann, bob")
}

func TestAHitIsShown(t *testing.T) {
	s := newSession(t, "create table t (a int); insert into t values (1)")
	const told = "The rows came from the result cache"
	require.NotContains(t, s.run("explain analyze "+total), told)
	s.fresh("1|1", total)
	require.Contains(t, s.run("explain analyze "+total), told)
	require.NotContains(t, s.run("explain "+total), told)
	require.Equal(t, "F|heavy|worker\nT|keyed|cache", s.run(`flush query logging with all;
		select ResultCacheFlag, q.LogClass, StepName from dbc.QryLogV q join dbc.QryLogStepsV using (QueryID)
		where DatabaseName = current_database() and QueryText like 'select count%' order by StartTime`))
}

func TestEachComputeGroupHasItsOwn(t *testing.T) {
	t.Parallel()
	server := shared.Another(t, "--compute-memory", "2GiB")
	s := open(t, server.URL("tarn"))
	s.run("create table t as select g as a from generate_series(1, 20000) g")
	for _, statement := range process.CreateGroup("g", 1) {
		s.run(statement)
	}
	s.fresh("20000|200010000", total)
	s.run("set session compute group g")
	s.fresh("20000|200010000", total)
	s.run("delete from t where a > 1")
	s.fresh("1|1", total)
}

func TestEachMemberSeesTheOthersWrites(t *testing.T) {
	t.Parallel()
	members := shared.Cluster(t, 3).Members
	writer, reader := open(t, members[0].URL("tarn")), open(t, members[2].URL("tarn"))
	require.Equal(t, "3", reader.run("select count(*) from dbc.ResultCacheV"))
	for _, store := range []string{"row", "column"} {
		writer.run("drop table if exists t; create table t (a int) with (orientation = " + store + ")")
		reader.fresh("0|NULL", total)
		for n := 1; n <= 4; n++ { // The rows go to different AMPs.
			writer.run("insert into t values (1)")
			reader.fresh(fmt.Sprintf("%d|%d", n, n), total)
		}
		writer.run("insert into t select 1 from generate_series(1, 20000)")
		reader.fresh("20004|20004", total)
	}
}
