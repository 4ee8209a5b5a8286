package compute_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cli"
	"github.com/tarn-db/tarn/internal/compute"
	"github.com/tarn-db/tarn/internal/compute/provision"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/node/nodetest"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/txn"
)

// TestMain lets the test's own executable serve as a node, and as its workers.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "node" {
		os.Exit(cli.Main())
	}
	nodetest.Main(m)
}

// fixture is a manager of child processes, whose groups the test defines.
type fixture struct {
	*compute.Manager
	t      *testing.T
	config compute.Config
	dir    string

	mu     sync.Mutex
	groups []*catalog.ComputeGroup
}

func newFixture(t *testing.T, options ...func(*provision.Config)) *fixture {
	t.Parallel()
	f := &fixture{t: t, dir: t.TempDir()}
	rows, err := bfs.Open("bfs", bfs.Options{FS: vfs.NewMem()})
	require.NoError(t, err)
	txns := txn.NewManager(rows)
	nodes := provision.Config{
		Credentials: fabric.Credentials{Secret: []byte("a secret for these tests")}, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Dir: f.dir, Memory: 4 << 30, CacheSize: 1 << 30,
	}
	nodes.ObjectStore, err = objstore.FolderURL(t.TempDir())
	require.NoError(t, err)
	nodes.Executable, err = os.Executable()
	require.NoError(t, err)
	for _, option := range options {
		option(&nodes)
	}
	provisioner, err := provision.Open(nodes)
	require.NoError(t, err)
	f.config = compute.Config{Members: txns.Members(), Records: txns, Provisioner: provisioner, Credentials: nodes.Credentials, Log: nodes.Log}
	f.config.Groups = func() ([]*catalog.ComputeGroup, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.groups, nil
	}
	f.open()
	t.Cleanup(func() {
		for _, closePart := range []func() error{func() error { return f.Close() }, provisioner.Close, txns.Close, rows.Close} {
			require.NoError(t, closePart())
		}
	})
	return f
}

func (f *fixture) open() {
	var err error
	f.Manager, err = compute.Open(f.config)
	require.NoError(f.t, err)
}

// define replaces all the groups.
func (f *fixture) define(groups ...*catalog.ComputeGroup) {
	f.mu.Lock()
	f.groups = groups
	f.mu.Unlock()
	f.Changed()
}

func group(id schema.ID, profiles ...catalog.ComputeProfile) *catalog.ComputeGroup {
	return &catalog.ComputeGroup{ID: id, Name: "g", Profiles: profiles}
}

func profile(id schema.ID, nodes, least, most int) catalog.ComputeProfile {
	return catalog.ComputeProfile{ID: id, Name: "p", Nodes: nodes, MinClusters: least, MaxClusters: most}
}

// acquire returns a lease that the group must give.
func (f *fixture) acquire(group schema.ID, tables ...schema.ID) *compute.Lease {
	f.t.Helper()
	lease, err := f.Acquire(f.t.Context(), group, tables)
	require.NoError(f.t, err)
	require.NotNil(f.t, lease, "%+v", f.status(group))
	return lease
}

// fill takes every place of a cluster.
func (f *fixture) fill(group schema.ID) []*compute.Lease {
	leases := []*compute.Lease{f.acquire(group)}
	for range f.status(group).Clusters[0].Admits - 1 {
		leases = append(leases, f.acquire(group))
	}
	return leases
}

func (f *fixture) requirePrimary(group schema.ID) {
	f.t.Helper()
	lease, err := f.Acquire(f.t.Context(), group, nil)
	require.NoError(f.t, err)
	require.Nil(f.t, lease)
	_, nodes := f.Size(group)
	require.Zero(f.t, nodes)
}

func (f *fixture) status(group schema.ID) compute.GroupStatus {
	all, err := f.Status(f.t.Context())
	require.NoError(f.t, err)
	return all[slices.IndexFunc(all, func(s compute.GroupStatus) bool { return s.ID == group })]
}

func (f *fixture) await(what string, done func() bool) {
	f.t.Helper()
	require.Eventually(f.t, done, time.Minute, 5*time.Millisecond, what)
}

// awaitClusters waits until a group's clusters are in these states.
func (f *fixture) awaitClusters(group schema.ID, want ...compute.ClusterState) {
	f.t.Helper()
	f.await("the clusters' states", func() bool {
		return slices.EqualFunc(f.status(group).Clusters, want, func(c compute.ClusterStatus, s compute.ClusterState) bool { return c.State == s })
	})
}

// pids asks each of a lease's nodes for its process.
func (f *fixture) pids(lease *compute.Lease) (pids []int) {
	f.t.Helper()
	for _, node := range lease.Nodes(f.t.Context()) {
		status, err := node.Status(f.t.Context())
		require.NoError(f.t, err)
		pids = append(pids, status.PID)
	}
	require.Len(f.t, pids, lease.Size)
	return pids
}

func (f *fixture) folders() (names []string) {
	paths, err := filepath.Glob(filepath.Join(f.dir, "[0-9]*"))
	require.NoError(f.t, err)
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return names
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }
