package pool_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func TestAWorkerConfinedToOneCoreHasOneThread(t *testing.T) {
	runtime.LockOSThread() // A child inherits the cores of the thread that starts it.
	defer runtime.UnlockOSThread()
	var all, one unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &all))
	for core := 0; one.Count() == 0; core++ {
		if all.IsSet(core) {
			one.Set(core)
		}
	}
	require.NoError(t, unix.SchedSetaffinity(0, &one))
	defer func() { require.NoError(t, unix.SchedSetaffinity(0, &all)) }()
	p := pooltest.New(t, 1024*mib)
	require.Equal(t, types.NewInt(1), p.Value(types.Int8, pool.Task{SQL: "SELECT current_setting('threads')::BIGINT"}))
}
