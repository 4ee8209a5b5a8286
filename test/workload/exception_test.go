package workload

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// watch runs the endless query until a view shows it in a workload, and then cancels it.
func (s *site) watch(sql, until string) {
	s.t.Helper()
	conn := s.connect()
	ended := s.start(conn, sql)
	s.await("select CurrentWDName from DBC.WorkloadRequestsV where UserName = '@'", until)
	require.NoError(s.t, conn.PgConn().CancelRequest(s.t.Context()))
	require.Equal(s.t, "57014", s.outcome(ended))
}

func TestAShortEstimateSinks(t *testing.T) {
	s := newSite(t)
	s.watch("select count(*) from big where (select count(*) from generate_series(1, n * 1000) g where g % 7 = 3) > 5", "WD_LOW")
	require.Equal(t, "WD_TOP|WD_LOW|t|0", s.last("WDName, FinalWDName, AMPCPUTime >= 0.5, TacticalCPUException"))
}

func TestTacticalExceptions(t *testing.T) {
	s := newSite(t)
	s.run("create workload @_slow using priority('LOW'); create workload @ using priority('TACTICAL') user('@') max_cpu_seconds(0.05) on_exception('@_slow')")
	s.watch(endless, "@_slow")
	require.Equal(t, "@|@_slow|1|0", s.last("WDName, FinalWDName, TacticalCPUException, TacticalIOException"))
	s.run("modify workload @ using max_cpu_seconds(null) max_io_mb(0.001)")
	run(t, s.connect(), "select sum(n) from big")
	require.Equal(t, "@|@_slow|0|1|t", s.last("WDName, FinalWDName, TacticalCPUException, TacticalIOException, ReqIOKB > 1"))
}

func TestEachLimitAborts(t *testing.T) {
	s := newSite(t)
	conn := s.connect()
	s.run("create macro @_macro as (select 1; " + endless + ";); grant execute on macro @_macro to @")
	s.run("create table note (id int primary key, body text); grant all on note to @")
	for _, c := range [][2]string{
		{"max_cpu_seconds(0.05)", endless},
		{"max_cpu_seconds(0.05)", "exec @_macro"},
		{"max_cpu_seconds(0.05)", "explain analyze " + endless},
		{"max_cpu_seconds(0.05)", "copy (" + endless + ") to stdout"},
		{"max_cpu_seconds(0.05)", "create table kept as " + endless},
		{"max_cpu_seconds(0.05)", "begin; declare c cursor for " + endless + "; fetch c"},
		{"max_cpu_seconds(0.05)", "select sum(length(md5(repeat('x', 1000000 + g)))) from generate_series(1, 900) g"},
		{"max_io_mb(1)", "insert into note values (1, repeat('x', 2000000))"},
		{"max_spool_mb(1)", "select a.n, b.n from big a, big b"},
		{"max_elapsed_seconds(0.05)", "select pg_sleep(3600)"},
		{"max_elapsed_seconds(0.05)", "select pg_advisory_lock(5)"},
	} {
		s.run("select pg_advisory_lock(5); create workload @ using user('@') on_exception('ABORT') " + c[0])
		_, err := conn.PgConn().Exec(t.Context(), s.named(c[1])).ReadAll()
		require.Equal(t, "57014", process.SQLState(err), c)
		require.ErrorContains(t, err, s.named(`aborted by workload "@"`))
		run(t, conn, "rollback")
		s.run("drop workload @")
	}
	require.Equal(t, "T|57014", s.last("AbortFlag, SQLState"))
	require.Equal(t, "0", s.run("select count(*) from note"))
}

func TestAnAbortedLoadLeavesNothing(t *testing.T) {
	s := newSite(t)
	s.run("create workload @ using user('@') statement_type('LOAD') max_io_mb(0.01) on_exception('ABORT')")
	_, err := s.connect().PgConn().CopyFrom(t.Context(), strings.NewReader(strings.Repeat("12345\n", 500_000)), "copy big from stdin")
	require.Equal(t, "57014", process.SQLState(err))
	require.Equal(t, "20000", s.run("select count(*) from big"))
}

func TestExceptRulesNeedAllTheirThresholds(t *testing.T) {
	s := newSite(t)
	s.run(`create except rule @_both with (elapsedtime = 0.01, allcputime = 1000, action = 'abort');
		create except rule @_slow with (elapsedtime = 0.02, action = 'penalty');
		create except rule @_stop with (elapsedtime = 0.2, action = 'abort');
		create resource pool @ with (control_group = 'Rush', except_rule = '@_both, @_slow, @_stop'); alter user @ resource pool '@'`)
	require.Equal(t, "57014", s.state(s.connect(), "select pg_sleep(3600)"))
	require.Equal(t, "@|WD_LOW|t", s.last("WDName, FinalWDName, ErrorText like '%0.2 seconds of elapsed time'"))
}

func TestATacticalLimitIsEachNodes(t *testing.T) {
	s := newSite(t)
	for _, sql := range process.CreateGroup(s.name, 2) {
		s.run(sql)
	}
	defer s.run("drop compute group @")
	s.run(`grant compute group @ to @; alter user @ compute group = @;
		insert into big select g from generate_series(20001, 40000) g;
		create workload @ using priority('TACTICAL') user('@') max_cpu_seconds(0.1)`)
	s.watch("set compute_split = always; select count(*) from big a join big b on a.n % 4 = b.n % 4 join big c on c.n % 4 = b.n % 4 where (a.n::bigint * b.n) % c.n = 3", "WD_LOW")
	require.Equal(t, "@|WD_LOW|t|t", s.last("WDName, FinalWDName, TacticalCPUException between 1 and 2, AMPCPUTime > 0.2"))
}
