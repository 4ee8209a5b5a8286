//go:build interop

package models

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// dataSet is what quality.py prints of one. A row has its number, its response and then its features.
type dataSet struct {
	Rows         [][]any
	Classes      int
	Scores       map[string]float64 // By trainer: accuracy, or for a regression the RMSE, on held-out rows.
	Inertia      float64
	Coefficients []float64
}

func TestModelsAreAsGoodAsScikitLearns(t *testing.T) {
	const folds, margin = 5, 0.02
	peer := exec.CommandContext(t.Context(), process.Peer(t, "TARN_TEST_SKLEARN"), "quality.py")
	peer.Env, peer.Stderr = append(peer.Environ(), "OMP_NUM_THREADS=1"), t.Output()
	printed, err := peer.Output()
	require.NoError(t, err)
	var sets map[string]dataSet
	require.NoError(t, json.Unmarshal(printed, &sets))

	for name, set := range sets {
		t.Run(name, func(t *testing.T) {
			conn := process.Connect(t, process.NewDatabase(t, shared.URL("tarn")))
			columns := []string{"id", "y"}
			for len(columns) < len(set.Rows[0]) {
				columns = append(columns, "x"+strconv.Itoa(len(columns)))
			}
			process.Run(t, conn, "CREATE TABLE data ("+strings.Join(columns, " float8, ")+" float8)")
			_, err := conn.CopyFrom(t.Context(), pgx.Identifier{"data"}, columns, pgx.CopyFromRows(set.Rows))
			require.NoError(t, err)
			numbers := func(format string, args ...any) []float64 {
				rows, _ := conn.Query(t.Context(), fmt.Sprintf(format, args...)) // The rows have its error.
				all, err := pgx.CollectRows(rows, pgx.RowTo[float64])
				require.NoError(t, err)
				return all
			}

			inertia := numbers("SELECT sum(td_withinss_kmeans) FROM TD_KMeans (ON data USING IdColumn('id') TargetColumns('[2:]') NumClusters(%d) NumInit(10) MaxIterNum(300)) m", max(set.Classes, 3))[0]
			t.Logf("TD_KMeans: %.1f against %.1f", inertia, set.Inertia)
			assert.Less(t, inertia, set.Inertia*(1+margin))

			kind, family, loss := "Classification", "Binomial", "(prediction = y)::int"
			if set.Classes == 0 {
				kind, family, loss = "Regression", "Gaussian", "(prediction - y) ^ 2"
			}
			arguments := map[string]string{
				"TD_DecisionForest": fmt.Sprintf("ModelType('%s') MaxDepth(8) Mtry(%d)", kind, int(math.Sqrt(float64(len(columns)-2)))),
				"TD_XGBoost":        fmt.Sprintf("ModelType('%s') MaxDepth(3) NumBoostRounds(30) LearningRate(0.2)", kind),
				"TD_GLM":            fmt.Sprintf("Family('%s')", family),
			}
			train := func(trainer, rows string) string {
				return fmt.Sprintf("SELECT * FROM %s (ON (SELECT * FROM data WHERE %s) USING InputColumns('[2:]') ResponseColumn('y') %s) m", trainer, rows, arguments[trainer])
			}
			for trainer, theirs := range set.Scores {
				ours := 0.0
				for fold := range folds {
					held := fmt.Sprintf("id::int %% %d = %d", folds, fold)
					ours += numbers("SELECT sum(%s)::float8 FROM %sPredict (ON (SELECT * FROM data WHERE %s) AS InputTable ON (%s) AS ModelTable DIMENSION USING IDColumn('id') Accumulate('y')) p",
						loss, trainer, held, train(trainer, "NOT "+held))[0] / float64(len(set.Rows))
				}
				if set.Classes == 0 {
					ours = math.Sqrt(ours)
					assert.Less(t, ours, theirs*(1+margin), trainer)
				} else {
					assert.Greater(t, ours, theirs*(1-margin), trainer)
				}
				t.Logf("%s: %.4f against %.4f", trainer, ours, theirs)
			}
			if set.Coefficients != nil {
				assert.InDeltaSlice(t, set.Coefficients, numbers("SELECT estimate FROM (%s) s WHERE attribute >= 0 ORDER BY attribute", train("TD_GLM", "true")), 1e-4)
			}
		})
	}
}
