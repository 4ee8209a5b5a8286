package sessions

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

const (
	liveNodes = "select LiveNodeCount from dbc.ComputeStatusV where CurrentState = 'Active'"
	report    = "select count(*), sum(n) from (select id % 1000, count(*) n from sale group by 1) c"
)

func (s *site) createGroup() {
	s.run(0, "create table sale as select g as id from generate_series(1, 100000) g")
	s.run(0, "create compute group g; create compute profile p in g, instance = TD_COMPUTE_XSMALL")
}

// reportOnGroup runs a query through a member, and returns the process of the node that ran it.
func (s *site) reportOnGroup(member int) int {
	s.t.Helper()
	s.await(member, liveNodes, "1")
	conn := process.Connect(s.t, s.Members[member].URL("tarn"))
	s.on(conn, "set session compute group g; set compute_split = always")
	require.Equal(s.t, "1000|100000", s.on(conn, report))
	require.Equal(s.t, "g", s.on(conn, `flush query logging with all; select ComputeGroupName from dbc.QryLogV
		where SessionID = pg_backend_pid() and QueryText like 'select count%'`))
	pid, err := strconv.Atoi(s.run(member, "select PID from dbc.ComputeNodesV"))
	require.NoError(s.t, err)
	return pid
}

func (s *site) awaitEnd(pid int) {
	require.Eventually(s.t, func() bool { return !process.Alive(pid) }, patience, 10*time.Millisecond)
}

func TestTheLeaderDies(t *testing.T) {
	t.Parallel()
	s := newSite(t, single.Cluster(t, 3))
	s.createGroup()
	leader, second, third := s.roles()
	node := s.reportOnGroup(leader)
	require.Equal(t, node, s.reportOnGroup(second))

	s.run(second, "select pg_advisory_lock(1), pg_advisory_lock(2); create workload @ using user('@') max_concurrency(2)")
	var outcomes []func() string
	states := []string{"RUNNING", "RUNNING", "DELAYED", "DELAYED"}
	for i, request := range []struct{ member, lock int }{{leader, 1}, {second, 1}, {third, 2}, {second, 3}} {
		outcomes = append(outcomes, s.start(s.connect(request.member), blocked(request.lock)))
		s.awaitRequests(third, states[:i+1]...)
	}
	s.await(third, "select NodeSeconds > 0 from dbc.ComputeUsageV", "t")

	s.Members[leader].Kill()
	require.NotEmpty(t, outcomes[0]())
	s.awaitRequests(third, "RUNNING", "RUNNING", "DELAYED")
	s.awaitEnd(node)
	require.Equal(t, s.reportOnGroup(second), s.reportOnGroup(third))
	require.Equal(t, "2", s.run(third, "select count(distinct MemberName) from dbc.SessionInfoV"))
	s.awaitRequests(third, "RUNNING", "RUNNING", "DELAYED")
	s.run(second, "select pg_advisory_unlock_all()")
	require.Empty(t, outcomes[1]()+outcomes[2]()+outcomes[3]())
}

func TestTheLeaderIsGivenUpAndReturns(t *testing.T) {
	t.Parallel()
	s := newSite(t, single.Cluster(t, 3))
	s.createGroup()
	s.run(0, "create database @")
	leader, second, _ := s.roles()
	node := s.reportOnGroup(second)
	holder, bystander, stranded := s.connect(leader), s.connect(leader), process.Connect(t, s.Members[leader].URL(s.name))
	s.on(holder, "select pg_advisory_lock(1)")

	require.NoError(t, s.Members[leader].Pause())
	s.await(second, "select pg_try_advisory_lock(1)", "t")
	s.await(second, "select count(*) from pg_stat_activity where usename = '@'", "0")
	s.run(second, "drop database @")
	s.run(second, "create workload @ using user('@') filter('REJECT')")
	require.NoError(t, s.Members[leader].Resume())

	for _, conn := range []*pgx.Conn{holder, stranded} {
		_, err := conn.PgConn().ReceiveMessage(t.Context())
		require.Equal(t, "57P01", process.SQLState(err))
	}
	require.Eventually(t, func() bool { return s.state(bystander, "select 1") == "42501" }, patience, 10*time.Millisecond)
	s.awaitEnd(node)
	require.Equal(t, s.reportOnGroup(second), s.reportOnGroup(leader))
}

func TestAPoolAndTheKeyOutlastTheLeader(t *testing.T) {
	t.Parallel()
	s := newSite(t, single.Cluster(t, 3, "--compute-pool", "127.0.0.1:0"))
	var pools []string
	keys := map[string]bool{}
	for _, m := range s.Members {
		pools = append(pools, regexp.MustCompile(`pool=(\S+)`).FindStringSubmatch(m.Log())[1])
		key, err := os.ReadFile(filepath.Join(m.Data, "authorization-key"))
		require.NoError(t, err)
		keys[string(key)] = true
	}
	require.Len(t, keys, 1)
	node := exec.CommandContext(t.Context(), s.Executable, "node", "--join", strings.Join(pools, ","), "--dir", t.TempDir(), "--memory", "512MiB")
	node.Env = append(os.Environ(), "TARN_CLUSTER_SECRET="+s.Secret)
	require.NoError(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() }) // It has been killed.
	s.createGroup()
	leader, second, third := s.roles()
	require.Equal(t, node.Process.Pid, s.reportOnGroup(second))

	deposed := s.Members[leader]
	deposed.Kill()
	require.Equal(t, node.Process.Pid, s.reportOnGroup(third))

	other := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(other, []byte("the key of another cluster"), 0o600))
	deposed.Flags = append(deposed.Flags, "--authorization-key", other)
	require.ErrorContains(t, deposed.Start(), "is not the cluster's")
	require.NoError(t, os.Remove(other))
	require.NoError(t, deposed.Start())
	key, err := os.ReadFile(other)
	require.NoError(t, err)
	require.True(t, keys[string(key)])
}
