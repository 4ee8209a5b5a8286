//go:build interop

package analytics

import (
	"encoding/json"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestResultsEqualScikitLearns(t *testing.T) {
	peer := exec.CommandContext(t.Context(), process.Peer(t, "TARN_TEST_SKLEARN"), "expected.py")
	peer.Env, peer.Stderr = append(peer.Environ(), "OMP_NUM_THREADS=1"), t.Output()
	printed, err := peer.Output()
	require.NoError(t, err)
	var expected struct {
		Tables map[string]struct {
			Columns string
			Rows    [][]any
		}
		Cases map[string][]float64
	}
	require.NoError(t, json.Unmarshal(printed, &expected))

	conn := process.Connect(t, shared.URL("tarn"))
	for name, table := range expected.Tables {
		var columns []string
		for definition := range strings.SplitSeq(table.Columns, ",") {
			columns = append(columns, strings.Fields(definition)[0])
		}
		process.Run(t, conn, "CREATE TABLE "+name+" ("+table.Columns+")")
		_, err := conn.CopyFrom(t.Context(), pgx.Identifier{name}, columns, pgx.CopyFromRows(table.Rows))
		require.NoError(t, err)
	}
	for query, want := range expected.Cases {
		results, err := conn.PgConn().Exec(t.Context(), query).ReadAll()
		if !assert.NoError(t, err, query) {
			continue
		}
		fields := slices.Concat(results[len(results)-1].Rows...)
		require.Equal(t, len(want), len(fields), query)
		for i, field := range fields {
			got, err := strconv.ParseFloat(string(field), 64)
			if !assert.NoError(t, err, query) || !assert.InDelta(t, want[i], got, 1e-9*max(1, math.Abs(want[i])), "value %d of %s", i, query) {
				break
			}
		}
	}
	t.Logf("compared %d results", len(expected.Cases))
}
