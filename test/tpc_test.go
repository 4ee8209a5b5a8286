package test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/bench/tpc"
)

func TestTPCAnswers(t *testing.T) {
	t.Parallel()
	for _, suite := range []*tpc.Suite{tpc.TPCH, tpc.TPCDS} {
		t.Run(suite.Name, func(t *testing.T) {
			t.Parallel()
			data, err := suite.Generate(t.Context(), 0.01, t.TempDir())
			require.NoError(t, err)
			conn := freshConn(t)
			require.NoError(t, data.Load(t.Context(), conn))
			require.NoError(t, data.Verify(t.Context(), conn))
		})
	}
}

// TestTPCAnswersInBFS asks twice, as the second round reads columns that the first left decoded.
func TestTPCAnswersInBFS(t *testing.T) {
	t.Parallel()
	data, err := tpc.TPCH.Generate(t.Context(), 0.01, t.TempDir())
	require.NoError(t, err)
	conn := freshConn(t)
	require.NoError(t, data.LoadKeyed(t.Context(), conn))
	for range 2 {
		require.NoError(t, data.Verify(t.Context(), conn))
	}
}
