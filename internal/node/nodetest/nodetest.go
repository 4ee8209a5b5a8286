// Package nodetest gives tests a real node, whose workers are the test binary itself.
package nodetest

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/storage/objstore"
)

// Patience bounds a wait for background work, which has the lowest priority and starves on a busy machine.
const Patience = 3 * time.Minute

// Main is the whole of a TestMain. It runs the tests, or serves as a worker if started as one.
func Main(m *testing.M) { pooltest.Main(m) }

// Config returns the settings of a small node in a new folder, which builds segments promptly.
func Config(t testing.TB, objects *objstore.Store) node.Config {
	t.Helper()
	executable, err := os.Executable()
	require.NoError(t, err)
	return node.Config{
		Executable: executable, Dir: t.TempDir(), Objects: objects,
		Memory: 2 << 30, CacheSize: 1 << 30, Quiet: 200 * time.Millisecond,
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

// Open starts a node that lasts until the test ends.
func Open(t testing.TB, objects *objstore.Store) *node.Node {
	t.Helper()
	return Start(t, Config(t, objects))
}

// Start is [Open] with settings of the caller's.
func Start(t testing.TB, config node.Config) *node.Node {
	t.Helper()
	n, err := node.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	return n
}

// Settle waits until the node has no segment left to build.
func Settle(t testing.TB, n *node.Node) {
	t.Helper()
	require.Eventually(t, func() bool { return n.CacheStatus().PendingBuilds == 0 }, Patience, 2*time.Millisecond)
}
