package trees_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/analytics/sample"
	"github.com/tarn-db/tarn/internal/analytics/trees"
)

func boost(ctx context.Context, t *testing.T, memory int64, cores int) (*trees.Model, error) {
	space := sample.NewSpace(memory, cores, t.TempDir())
	defer space.Close()
	set, rows := sample.NewSet(space, []string{"a", "b", "y"}), make(sample.Block, 3)
	for i := range 70_000 {
		a, b := math.Sin(float64(i)), float64(i%100)
		rows[0], rows[1], rows[2] = append(rows[0], a), append(rows[1], b), append(rows[2], a*b)
	}
	require.NoError(t, set.Append(rows))
	return trees.TrainBoosted(ctx, set, trees.BoostOptions{Shape: trees.Shape{MaxDepth: 4}, Members: 1, Rounds: 2, Rate: 0.5, ColumnSampling: 1})
}

func TestModelDependsOnNeitherMemoryNorCores(t *testing.T) {
	roomy, err := boost(t.Context(), t, 1<<30, 1)
	require.NoError(t, err)
	spilled, err := boost(t.Context(), t, 1<<20, 3)
	require.NoError(t, err)
	require.Equal(t, roomy, spilled)
}

func TestTrainingHeedsCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := boost(ctx, t, 1<<30, 2)
	require.ErrorIs(t, err, context.Canceled)
}

// FuzzDecode requires that whatever is taken for a model can predict.
func FuzzDecode(f *testing.F) {
	const start = `{"format":1,"model":{"members":1,"rounds":1,"features":["x"],`
	f.Add(start + `"kind":"forest","classes":[0,1]},"nodes":[{"feature":0,"threshold":1,"left":1},{"value":[1,0]},{"value":[0,1]}]}`)
	f.Add(start + `"kind":"boosted","base":[0]},"nodes":[{"value":[1]}]}`)
	f.Add(start + `"kind":"boosted","base":[0]},"nodes":[{"feature":0,"threshold":1,"left":0},{"value":[1]}]}`)
	f.Add(start + `"kind":"forest","classes":[]},"nodes":[]}`)
	f.Fuzz(func(_ *testing.T, text string) {
		if m, err := trees.Decode([][]byte{[]byte(text)}); err == nil {
			var rows sample.Block
			for range m.Features {
				rows = append(rows, []float64{0, 2})
			}
			m.Predict(rows)
		}
	})
}
