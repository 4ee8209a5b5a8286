package summary

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpillingChangesNoStatistic(t *testing.T) {
	held, spilling := &series{most: 1000}, &series{most: 7, folder: t.TempDir()}
	defer spilling.close()
	for _, count := range []int{100, 20} {
		held.reset()
		spilling.reset()
		for i := range count {
			held.add(float64(i * i / 9))
			spilling.add(float64(i * i / 9))
		}
		require.Equal(t, shapeOf(held, 20), shapeOf(spilling, 20))
		for p := range 101 {
			require.Equal(t, held.percentile(float64(p)), spilling.percentile(float64(p)))
		}
		require.NoError(t, spilling.err)
	}
}
