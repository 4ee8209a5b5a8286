package workload

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestDefaults(t *testing.T) {
	s := newSite(t)
	conn := s.connect()
	for _, c := range [][2]string{
		{"select balance from account where id = 7", "WD_TACTICAL|1"},
		{"select balance from account where id = 777", "WD_TACTICAL|1"},
		{"update account set balance = 1 where id = 7", "WD_TACTICAL|1"},
		{"insert into big values (1)", "WD_TACTICAL|1"},
		{"select 1", "WD_TACTICAL|0"},
		{"select count(*) from pg_class c join pg_attribute a on a.attrelid = c.oid", "WD_TACTICAL|0"},
		{"select sum(n) from big", "WD_TOP|8"},
		{"create table copied as select * from big", "WD_TOP|8"},
	} {
		run(t, conn, c[0])
		require.Equal(t, c[1], s.last("WDName, NumOfActiveAMPs"), c[0])
	}
	_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader("1\n2\n"), "copy big from stdin")
	require.NoError(t, err)
	require.Equal(t, "WD_MEDIUM|t", s.last("WDName, WDID = FinalWDID"))
	s.watch(endless, "WD_LOW")
	require.Equal(t, "WD_LOW|t", s.last("WDName, EstProcTime > 10"))
	s.watch("select count(*) from pg_class, generate_series(1, 10000000000)", "WD_LOW")
	require.Equal(t, "WD_LOW", s.last("WDName"))
}

func TestAnAddressThatNothingCouldMatchIsRefused(t *testing.T) {
	s := newSite(t)
	for _, pattern := range []string{"localhost", "*.example.com", "10.0.0.0/33", "10.*/8", "10.1"} {
		require.Equal(t, "22023", s.state(s.admin, "create workload @ using client_address('"+pattern+"')"), pattern)
	}
}

func TestAKeyedRequestIsMeasured(t *testing.T) {
	s := newSite(t)
	conn := s.connect()
	for range 3 {
		run(t, conn, "select sum(balance) from account where id in (1, 2, 3, 4)")
	}
	amps := s.run("select count(distinct hashamp(hashbucket(hashrow(id)))) from account where id <= 4")
	require.Equal(t, "T|"+amps+"|t|t|1|0|0|0", s.last(`CacheFlag, NumOfActiveAMPs, coalesce(AMPCPUTime < 0.1, true), ReqIOKB between 0.05 and 1,
		TotalIOCount, DelayTime, SpoolUsage, TacticalCPUException`))
}

func TestAWaitForALockIsNotCPU(t *testing.T) {
	s := newSite(t)
	holder := s.connect()
	run(t, holder, "begin; update account set balance = 1 where id = 1")
	ended := s.start(s.connect(), "update account set balance = 2 where id = 1")
	s.await("select count(*) from DBC.WorkloadRequestsV where UserName = '@' and RunTime > 0.2", "1")
	run(t, holder, "commit")
	require.Empty(t, s.outcome(ended))
	require.Equal(t, "t|t", s.last("LockDelay > 0.1, coalesce(AMPCPUTime < 0.1, true)"))
}

func TestEachCriterion(t *testing.T) {
	s := newSite(t)
	s.run(`create role @_readers; create role @_inner; grant @_readers to @_inner; grant @_inner to @;
		create profile @_profile; alter user @ profile = @_profile account = 'dept7';
		create view @_view as select * from account; grant select on @_view to @`)
	conn := s.connect()
	run(t, conn, "set application_name = 'Month End'")
	run(t, conn, "set query_band = 'app=shop;step=pay-1;' for session")
	const keyed, scan = "select balance from account where id = 1", "select sum(n) from big"
	for _, c := range []struct {
		criteria, sql string
		matches       bool
	}{
		{"role('@_read*')", keyed, true},
		{"role('other')", keyed, false},
		{"exclude_role('@_inner')", keyed, false},
		{"profile('other', '@_pro????')", keyed, true},
		{"account('DEPT?')", keyed, true},
		{"application('month*')", keyed, true},
		{"application('month')", keyed, false},
		{"client_address('127.*')", keyed, true},
		{"client_address('127.0.0.1')", keyed, true},
		{"client_address('127.0.0.0/8')", keyed, true},
		{"client_address('10.0.0.0/8', '::1')", keyed, false},
		{"exclude_client_address('127.0.0.0/24')", keyed, false},
		{"database('tarn')", keyed, false},
		{"query_band('App=SHOP;step=pay*')", keyed, true},
		{"query_band('app=shop;job=*')", keyed, false},
		{"query_band('app=till', 'step=*')", keyed, true},
		{"object('public.acc*')", keyed, true},
		{"object('other.account')", keyed, false},
		{"object('account')", "select * from @_view where id = 1", true},
		{"object('@_view')", "select * from @_view where id = 1", true},
		{"object('@_view')", keyed, false},
		{"object('dbc.*')", "select count(*) from DBC.TablesV", true},
		{"object('*') exclude_object('account')", keyed, false},
		{"exclude_object('account')", "select count(*) from account, big where n = -1", true},
		{"statement_type('update', 'delete')", keyed, false},
		{"statement_type('DELETE')", "with gone as (delete from account where id = -1 returning id) select * from gone", true},
		{"exclude_statement_type('SELECT')", keyed, false},
		{"max_amps(1)", keyed, true},
		{"max_amps(2)", scan, false},
		{"min_amps(8)", scan, true},
		{"min_estimated_seconds(1)", scan, false},
		{"max_estimated_seconds(1)", scan, true},
	} {
		s.run("create workload @ using priority('HIGH') user('@') " + c.criteria)
		for run := range 3 { // The last has a cached plan, if it can.
			require.Empty(t, s.state(conn, c.sql))
			if run != 1 {
				require.Equal(t, c.matches, s.last("WDName") == "@", "%s: %s", c.criteria, c.sql)
			}
		}
		s.run("drop workload @")
	}
}

func TestOrderOfEvaluation(t *testing.T) {
	s := newSite(t)
	conn := s.connect()
	claimedBy := func(change string) string {
		s.run(change)
		run(t, conn, "select 1")
		return s.last("WDName")
	}
	require.Equal(t, "@_a", claimedBy("create workload @_a using user('@'); create workload @_b using user('@')"))
	require.Equal(t, "@_a", claimedBy("begin; modify workload @_b using eval_order(1)"), "not before the commit")
	require.Equal(t, "@_b", claimedBy("commit"))
	require.Equal(t, "@_p", claimedBy("create resource pool @_p; create profile @_profile resource pool '@_p'; alter user @ profile = @_profile"))
	require.Equal(t, "@_q", claimedBy("create resource pool @_q; alter user @ resource pool '@_q'"))
	require.Equal(t, "@_q", claimedBy("create workload @_f using filter('LOG') user('@')"))
	require.Equal(t, "1", s.run("select Logged from DBC.WorkloadStatusV where WDName = '@_f'"))
	s.run("modify workload @_f using filter('REJECT')")
	require.Equal(t, "42501", s.state(conn, "select 1"))
}

// waysToRead reach the table big, which the session has read through each before.
func waysToRead(s *site) []string {
	s.run(`create view @_view as select * from big;
		create macro @_macro as (select 1; select count(*) from big;);
		create function @_inline() returns bigint stable language sql as 'select count(*) from big';
		create function @_definer() returns bigint security definer language sql as 'select 1; select count(*) from big';
		create procedure @_procedure() language sql as 'insert into account select -n, 0 from big where n < 0';
		grant select on @_view to @; grant execute on macro @_macro to @`)
	return []string{
		"select count(*) from big",
		"select count(*) from @_view",
		"select (select count(*) from big) from account where id = 1",
		"exec @_macro",
		"select @_inline()",
		"select @_definer()",
		"call @_procedure()",
		"execute counting",
		"begin; declare c cursor for select * from big; fetch c; commit",
		"copy big to stdout",
		"explain analyze select count(*) from big",
		"explain analyze exec @_macro",
		"create temporary table kept on commit drop as select * from big",
		"insert into account select -n, 0 from big where n < 0",
		"locking table big for access select count(*) from big",
	}
}

func TestNoWayRoundARule(t *testing.T) {
	s := newSite(t)
	conn, ways := s.connect(), waysToRead(s)
	run(t, conn, "prepare counting as select count(*) from big")
	s.run("create workload @ using user('@') object('big') on_limit('REJECT')")
	for _, c := range [][2]string{{"priority('LOW')", ""}, {"max_concurrency(0)", "53000"}, {"filter('REJECT')", "42501"}} {
		s.run("modify workload @ using " + c[0])
		for _, sql := range ways {
			require.Equal(t, c[1], s.state(conn, sql), "%s: %s", c[0], sql)
			run(t, conn, "rollback")
		}
	}
	_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader("1\n"), "copy big from stdin")
	require.Equal(t, "42501", process.SQLState(err))
	require.Equal(t, "42501", s.state(conn, "truncate big"))
	require.Empty(t, s.state(conn, "explain select count(*) from big; select count(*) from account"))
}

func TestAPlanThatOutgrowsTheRowExecutorIsClassifiedAgain(t *testing.T) {
	s := newSite(t)
	conn := s.connect()
	run(t, conn, "with recursive r(n) as (select 1 union all select n * 2 + b from r, (values (0), (1)) v(b) where n < 100000) select count(*) from r")
	require.Equal(t, "WD_TOP|0", s.last("WDName, TacticalCPUException"))
}

func TestAnAdministratorIsNeverLockedOut(t *testing.T) {
	s := newSite(t)
	s.run("grant manage workload to @")
	conn := s.connect()
	for _, rule := range []string{"filter('REJECT')", "max_concurrency(0)", "max_elapsed_seconds(0.001) on_exception('ABORT')"} {
		run(t, conn, s.named("create workload @ using user('@') "+rule))
		require.Equal(t, "1", run(t, conn, s.named("select count(*) from DBC.WorkloadsV where WDName = '@'")))
		require.Equal(t, "f", run(t, conn, "select pg_cancel_backend(0)"))
		run(t, conn, s.named("alter user @ password '"+password+"'; drop workload @"))
	}
}

func TestRulesSurviveARestart(t *testing.T) {
	server := shared.Another(t)
	run(t, process.Connect(t, server.URL("tarn")), `create workload barred using filter('REJECT') application('barred');
		modify workload wd_low using max_concurrency(3)`)
	server.Kill()
	require.NoError(t, server.Start())
	conn := process.Connect(t, server.URL("tarn"))
	require.Equal(t, "3", run(t, conn, "select MaxConcurrency from DBC.WorkloadsV where WDName = 'WD_LOW'"))
	_, err := conn.PgConn().Exec(t.Context(), "set application_name = 'barred'; select 1").ReadAll()
	require.Equal(t, "42501", process.SQLState(err))
}
