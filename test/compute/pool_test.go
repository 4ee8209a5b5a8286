package compute_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/test/process"
)

// newPool returns a server whose nodes must join it, and where.
func newPool(t *testing.T) (w *warehouse, address string) {
	address = process.FreePort(t).String()
	return newWarehouse(t, "--compute-pool", address), address
}

// node returns the command of a node that joins, and ends with the test. Later flags override earlier ones.
func (w *warehouse) node(pool string, flags ...string) *exec.Cmd {
	args := []string{"node", "--join", pool, "--secret-file", filepath.Join(w.Data, "cluster-secret"), "--dir", w.t.TempDir(), "--memory", "512MiB"}
	return exec.CommandContext(w.t.Context(), w.Executable, append(args, flags...)...)
}

func (w *warehouse) join(pool string, flags ...string) *os.Process {
	node := w.node(pool, flags...)
	node.Stderr = w.t.Output()
	require.NoError(w.t, node.Start())
	w.t.Cleanup(func() { _ = node.Wait() }) // It has been killed.
	return node.Process
}

func TestAPoolOfJoinedNodes(t *testing.T) {
	w, pool := newPool(t)
	w.createGroup("g", "instance = TD_COMPUTE_SMALL")
	conn, first := w.connect("g"), w.join(pool)
	w.join(pool, "--analytic")
	const reason = "select StateReason from dbc.ComputeProfilesV"
	w.await("cannot start a cluster: too few standard nodes are free in the pool: 2 wanted, 1 free, 2 joined in all", reason)
	require.Zero(t, w.report(conn))

	second := w.join(pool)
	const live = "select LiveNodeCount from dbc.ComputeStatusV where CurrentState = 'Active'"
	w.await("2", live)
	require.Equal(t, 2, w.report(conn))
	require.ElementsMatch(t, []int{first.Pid, second.Pid}, w.pids())

	require.NoError(t, first.Kill())
	require.Equal(t, 1, w.report(conn), "one node serves both slots")
	w.await("cannot replace a lost node: too few standard nodes are free in the pool: 1 wanted, 0 free, 2 joined in all", reason)
	third := w.join(pool)
	w.await("2", live)

	w.Kill()
	w.restart()
	w.await("2", live)
	require.Equal(t, 2, w.report(w.connect("g")))
	require.ElementsMatch(t, []int{second.Pid, third.Pid}, w.pids())

	w.run("modify compute profile p in g, instance = TD_COMPUTE_XSMALL, instance type = ANALYTIC")
	w.await("1", live)
	require.Equal(t, 1, w.report(w.connect("g")))
}

func TestANodeIsReachedWhereItAdvertises(t *testing.T) {
	w, pool := newPool(t)
	w.createGroup("g", "instance = TD_COMPUTE_XSMALL")
	free := process.FreePort(t)
	advertised := strings.Replace(free.String(), "127.0.0.1", "localhost", 1)
	w.join(pool, "--listen", free.String(), "--advertise", advertised)
	w.await(advertised, "select Address from dbc.ComputeNodesV")
	require.Equal(t, 1, w.report(w.connect("g")))
}

func TestAPoolRefusesStrangers(t *testing.T) {
	w, pool := newPool(t)
	otherSecret := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(otherSecret, []byte("the secret of another cluster"), 0o600))
	otherStore, err := objstore.FolderURL(t.TempDir())
	require.NoError(t, err)
	for want, flags := range map[string][]string{"same cluster secret": {"--secret-file", otherSecret}, "object store": {"--object-store", otherStore}} {
		output, err := w.node(pool, flags...).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), want)
	}
	require.NotContains(t, w.Log(), "has joined")
}
