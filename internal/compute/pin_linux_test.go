package compute_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tarn-db/tarn/internal/compute/provision"
)

func TestPinnedNodesHaveACoreEach(t *testing.T) {
	f := newFixture(t, func(c *provision.Config) { c.Pin = true })
	f.define(group(1, profile(10, 2, 1, 1)))
	cores := map[unix.CPUSet]bool{}
	for _, pid := range f.pids(f.acquire(1)) {
		var set unix.CPUSet
		require.NoError(t, unix.SchedGetaffinity(pid, &set))
		require.Equal(t, 1, set.Count())
		cores[set] = true
	}
	require.Len(t, cores, min(2, runtime.NumCPU()))
}
