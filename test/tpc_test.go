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
