package compute_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// children returns the processes that any thread of a process has started.
func children(t *testing.T, parent int) (pids []int) {
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	require.NoError(t, err)
	for _, list := range lists {
		text, _ := os.ReadFile(list) // Its thread may have ended.
		for _, field := range strings.Fields(string(text)) {
			pid, err := strconv.Atoi(field)
			require.NoError(t, err)
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestKillingANodeInMidQuery(t *testing.T) {
	w := newWarehouse(t)
	w.createGroup("g", "instance = TD_COMPUTE_SMALL")
	conn := w.connect("g")
	require.Equal(t, 2, w.report(conn))
	awaitReplacement := func(pid int) {
		w.await("2", fmt.Sprintf("select count(*) from dbc.ComputeNodesV where PID <> %d", pid))
	}

	// A node that is stopped holds the query until it is killed.
	victim := w.pids()[1]
	workers := children(t, victim)
	require.NoError(t, syscall.Kill(victim, syscall.SIGSTOP))
	outcome := start(conn, report)
	w.await("1", "select ActiveRequests from dbc.ComputeStatusV")
	require.NoError(t, syscall.Kill(victim, syscall.SIGKILL))
	require.Equal(t, reportAnswer, <-outcome)
	w.awaitEnd(workers)
	awaitReplacement(victim)

	load := w.startLoad("g", 3)
	for _, slots := range [][]int{{0}, {1}, {0, 1}} {
		load.awaitMore(4)
		pids := w.pids()
		for _, slot := range slots {
			require.NoError(t, syscall.Kill(pids[slot], syscall.SIGKILL))
		}
		for _, slot := range slots {
			awaitReplacement(pids[slot])
		}
	}
	load.stop()
	require.Equal(t, 2, w.report(conn))
}

func TestCancelFreesEveryNode(t *testing.T) {
	w := newWarehouse(t)
	w.createGroup("g", "instance = TD_COMPUTE_SMALL")
	conn := w.connect("g")
	outcome := start(conn, endless)
	w.await("t", "select sum(RunningTasks) > 0 and sum(SpoolBytes) > 0 from dbc.ComputeNodesV")
	require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
	require.Contains(t, <-outcome, "57014")
	w.await("0|0|0", "select sum(RunningTasks), sum(SpoolBytes), sum(ActiveRequests) from dbc.ComputeNodesV, dbc.ComputeStatusV")
	require.Equal(t, 2, w.report(conn))
}

// family returns the server's nodes, and their workers, once a query has run on them.
func (w *warehouse) family() (nodes, workers []int) {
	require.Equal(w.t, 2, w.report(w.connect("g")))
	for _, node := range w.pids() {
		nodes, workers = append(nodes, node), append(workers, children(w.t, node)...)
	}
	return nodes, workers
}

func TestNoNodeOutlivesItsServer(t *testing.T) {
	w := newWarehouse(t)
	w.createGroup("g", "instance = TD_COMPUTE_SMALL")
	for _, end := range []func(){w.Kill, func() { require.NoError(t, w.Stop()) }} {
		nodes, workers := w.family()
		outcome := start(w.connect("g"), endless)
		w.await("t", "select sum(RunningTasks) > 0 and sum(SpoolBytes) > 0 from dbc.ComputeNodesV")
		end()
		<-outcome
		w.awaitEnd(append(nodes, workers...))
		w.restart()
	}
}

func TestTheSecretStaysInItsFile(t *testing.T) {
	w := newWarehouse(t)
	w.createGroup("g", "instance = TD_COMPUTE_SMALL")
	read := func(path string) string {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(content)
	}
	file := filepath.Join(w.Data, "cluster-secret")
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())

	secret := strings.TrimSpace(read(file))
	nodes, workers := w.family()
	require.NotEmpty(t, workers)
	seen := w.Log() + w.run("select * from dbc.ComputeNodesV, dbc.ComputeProfilesV")
	for _, pid := range nodes {
		seen += read(fmt.Sprintf("/proc/%d/cmdline", pid))
	}
	for _, pid := range workers {
		seen += read(fmt.Sprintf("/proc/%d/environ", pid))
	}
	require.False(t, strings.Contains(seen, secret))
}
