// Package pooltest gives tests a pool whose workers are the test's own executable.
package pooltest

import (
	"log/slog"
	"os"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/worker"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Main is a TestMain that also serves as a worker.
func Main(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "worker" {
		os.Exit(worker.Main())
	}
	os.Exit(m.Run())
}

// Pool is a pool that closes when its test ends.
type Pool struct {
	*pool.Pool
	Dir string
	t   testing.TB
}

// New returns a pool with that budget.
func New(t testing.TB, memory int64) *Pool {
	executable, err := os.Executable()
	require.NoError(t, err)
	dir := t.TempDir()
	p, err := pool.New(pool.Config{Executable: executable, Dir: dir, Memory: memory, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return &Pool{Pool: p, Dir: dir, t: t}
}

// Rows runs a task and returns its whole result.
func (p *Pool) Rows(task *pool.Task) ([][]types.Value, error) {
	var batches []arrow.RecordBatch
	err := p.Run(p.t.Context(), task, func(b arrow.RecordBatch) error {
		batches = append(batches, b)
		return nil
	})
	return batchtest.Rows(task.Result, batches...), err
}

// Value runs a task that must give one value of that kind.
func (p *Pool) Value(kind types.Kind, task pool.Task) types.Value {
	p.t.Helper()
	task.Result = []types.Type{types.Of(kind)}
	rows, err := p.Rows(&task)
	require.NoError(p.t, err, "%#v", err)
	require.Len(p.t, rows, 1)
	return rows[0][0]
}
