package workload

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func throttled(t *testing.T, options string) *site {
	s := newSite(t)
	s.run("create workload @ using user('@') max_concurrency(1) " + options)
	return s
}

func TestDelayedRequestsRunInOrder(t *testing.T) {
	s := throttled(t, "")
	release := s.occupy()
	first := s.start(s.connect(), "update account set balance = balance * 10 + 1 where id = 1 returning balance")
	s.awaitRequests("RUNNING", "DELAYED")
	second := s.start(s.connect(), "select sum(n) from big")
	s.awaitRequests("RUNNING", "DELAYED", "DELAYED")
	s.await("select DelayedBy, QueryText from DBC.WorkloadRequestsV where UserName = '@' and DelayTime > 0.1 and QueryText like '%big'", "CONCURRENCY|select sum(n) from big")
	require.Equal(t, "2", s.run("select count(*) from pg_stat_activity where usename = '@' and wait_event_type = 'Workload' and wait_event = 'CONCURRENCY'"))
	require.Equal(t, "1|2", s.run("select Running, Delayed from DBC.WorkloadStatusV where WDName = '@'"))
	release()
	require.Empty(t, s.outcome(first))
	require.Empty(t, s.outcome(second))
	require.Equal(t, "t|t", s.last("DelayTime > 0.1, WDDelayTime > 0.1"))
	s.await("select Running, Delayed, Requests, Delays from DBC.WorkloadStatusV where WDName = '@'", "0|0|3|2")
}

func TestRejectionAndAFullQueue(t *testing.T) {
	s := throttled(t, "on_limit('REJECT')")
	release, conn := s.occupy(), s.connect()
	require.Equal(t, "53000", s.state(conn, "select 1"))
	s.run("modify workload @ using on_limit('DELAY') max_queue(1)")
	queued := s.start(s.connect(), "select 1")
	s.awaitRequests("RUNNING", "DELAYED")
	_, err := conn.Exec(t.Context(), "select 1")
	require.ErrorContains(t, err, "already has 1 requests delayed (SQLSTATE 53000)")
	release()
	require.Empty(t, s.outcome(queued))
	require.Empty(t, s.state(conn, "select 1"))
}

func TestADelayCanBeEnded(t *testing.T) {
	s := throttled(t, "")
	release := s.occupy()
	defer release()
	conn := s.connect()
	require.Equal(t, "57014", s.state(conn, "set statement_timeout = 50; select 1"))
	ended := s.start(conn, "select 1")
	s.awaitRequests("RUNNING", "DELAYED")
	require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
	require.Equal(t, "57014", s.outcome(ended))
	s.run("modify workload @ using max_delay_seconds(0.05)")
	require.Equal(t, "57014", s.state(conn, "select 1"))
	s.run("modify workload @ using max_delay_seconds(null)")

	ended = s.start(conn, "select 1")
	s.awaitRequests("RUNNING", "DELAYED")
	s.run("modify workload @ using max_concurrency(2)")
	require.Empty(t, s.outcome(ended))
	s.run("modify workload @ using max_concurrency(1)")
	ended = s.start(conn, "select 1")
	s.awaitRequests("RUNNING", "DELAYED")
	s.run("drop workload @")
	require.Empty(t, s.outcome(ended))
}

func TestASlotAndALockDoNotDeadlock(t *testing.T) {
	s := throttled(t, "")
	owner, between := s.connect(), process.Connect(t, s.url)
	run(t, owner, "begin; update account set balance = 1 where id = 1")
	run(t, between, "begin; update account set balance = 1 where id = 2")
	passedOn := s.start(between, "update account set balance = 2 where id = 1; commit")
	blocked := s.start(s.connect(), "update account set balance = 3 where id = 2")
	s.awaitRequests("RUNNING")
	bystander := s.start(s.connect(), "select 1")
	s.awaitRequests("RUNNING", "DELAYED")
	require.Empty(t, s.state(owner, "select sum(n) from big"), "it runs in the place of the one that waits for it")
	s.awaitRequests("RUNNING", "DELAYED")
	run(t, owner, "commit")
	for _, ended := range []<-chan string{passedOn, blocked, bystander} {
		require.Empty(t, s.outcome(ended))
	}
}

func TestACursorHoldsASlotOnlyWhileItsQueryRuns(t *testing.T) {
	s := throttled(t, "")
	conn := s.connect()
	require.Empty(t, s.state(conn, "begin; declare a cursor for select * from big; declare b cursor for select * from big; fetch a; select 1"))
	require.Empty(t, s.state(s.connect(), "select 1"))
	run(t, conn, "declare c cursor for "+endless)
	ended := s.start(s.connect(), "select 1")
	s.awaitRequests("RUNNING", "DELAYED")
	run(t, conn, "close c")
	require.Empty(t, s.outcome(ended))
}

func TestAPoolHasALaneForShortRequests(t *testing.T) {
	s := newSite(t)
	s.run("create resource pool @ with (active_statements = 1, max_dop = 1); alter user @ resource pool '@'")
	release := s.occupy()
	require.Empty(t, s.state(s.connect(), "select sum(n) from big"))
	short := s.start(s.connect(), "select balance from account where id = 1")
	s.awaitRequests("RUNNING", "DELAYED")
	release()
	require.Empty(t, s.outcome(short))
}
