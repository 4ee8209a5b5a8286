package pool_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// private is the memory that a process shares with no other.
func private(t *testing.T, pid int) int64 {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	require.NoError(t, err)
	var size, resident, shared int64
	_, err = fmt.Sscan(string(statm), &size, &resident, &shared)
	require.NoError(t, err)
	return (resident - shared) * int64(os.Getpagesize())
}

func TestIdleWorkerReturnsItsBuffersWhenTheyAreNeeded(t *testing.T) {
	p := pooltest.New(t, 512*mib)
	p.Value(types.Int8, pool.Task{
		Setup: []string{"ATTACH 'segment' AS new"}, Cleanup: []string{"DETACH new"},
		SQL: "CREATE TABLE new.t AS SELECT hash(i) h FROM range(16000000) t(i)",
	})
	p.Value(types.Bool, pool.Task{Attach: map[string]string{"s": "segment"}, SQL: "SELECT bit_xor(h) > 0 FROM s.t"})
	warm := newest(p)
	require.Greater(t, private(t, warm), int64(120*mib))

	// Only a retry is granted enough to need it, and only a background one leaves this worker idle.
	require.NoError(t, p.Run(t.Context(), &pool.Task{SQL: "SELECT " + failsWithLessThan(200), Background: true}, discard))
	require.Less(t, private(t, warm), int64(60*mib))
}

func TestMemoryThatTheEngineDoesNotCountIsBounded(t *testing.T) {
	p := pooltest.New(t, pool.MinMemory)
	err := p.Run(t.Context(), &pool.Task{SQL: "SELECT max(length(upper(repeat('x', 500000 + i)))) FROM range(1000000) t(i)"}, discard)
	require.Equal(t, sqlerr.OutOfMemory, sqlerr.From(err).Code)
	answers(t, p)
}
