package worker

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIDSets(t *testing.T) {
	for _, members := range [][]int64{nil, {0}, {70, 7, 134}, {5, 5 + 1<<11, 1 << 40}, {1 << 62, 0}} {
		var probes []int64
		for _, id := range append(slices.Clone(members), 0) {
			probes = append(probes, id-1, id, id+1, id+64, id+1<<11, id+1<<30)
		}
		lacks := make([]bool, len(probes))
		newIDSet(slices.Clone(members)).lacks(probes, lacks)
		for i, id := range probes {
			require.Equal(t, !slices.Contains(members, id), lacks[i], "%d in %v", id, members)
		}
	}
}
