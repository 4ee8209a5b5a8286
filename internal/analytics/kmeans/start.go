package kmeans

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tarn-db/tarn/internal/analytics/sample"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// drawCandidates returns the distinct rows among which the first centroids are chosen.
func drawCandidates(ctx context.Context, set *sample.Set, clusters int) (*sample.Set, error) {
	const usual = 1 << 15
	rows, err := set.Draw(ctx, max(usual, 8*clusters))
	if err != nil {
		return nil, err
	}
	if len(rows) < clusters {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "NumClusters is %d, but the number of distinct rows is %d", clusters, len(rows))
	}
	return set.Subset(rows)
}

func pointAt(set *sample.Set, row int) []float64 {
	point := make([]float64, len(set.Names))
	for c := range point {
		point[c] = set.At(row, c)
	}
	return point
}

func chooseUniformly(_ context.Context, candidates *sample.Set, clusters int, random *rand.Rand) (chosen Centroids, _ error) {
	for _, row := range random.Perm(candidates.Rows)[:clusters] {
		chosen = append(chosen, pointAt(candidates, row))
	}
	return chosen, nil
}

// chooseApart is greedy k-means++: a few rows are drawn, each with a chance in proportion to its squared distance from
// the centroids so far, and the one that lowers the sum of those distances most is the next.
func chooseApart(ctx context.Context, candidates *sample.Set, clusters int, random *rand.Rand) (chosen Centroids, _ error) {
	n := candidates.Rows
	squares := slices.Repeat([]float64{math.Inf(1)}, n)
	trial, best, cumulative := make([]float64, n), make([]float64, n), make([]float64, n)
	for draws := []int{random.IntN(n)}; len(chosen) < clusters; {
		var next []float64
		least := math.Inf(1)
		for _, row := range draws {
			point := pointAt(candidates, row)
			err := candidates.Scan(ctx, func(_, first int, rows sample.Block) {
				squaredDistances(rows, point, trial[first:][:rows.Rows()])
				for i := first; i < first+rows.Rows(); i++ {
					trial[i] = min(trial[i], squares[i])
				}
			})
			if err != nil {
				return nil, err
			}
			if sum := floats.CumSum(cumulative, trial)[n-1]; sum < least {
				least, next, best, trial = sum, point, trial, best
			}
		}
		chosen, squares, best = append(chosen, next), best, squares
		floats.CumSum(cumulative, squares)
		draws = draws[:0]
		for range 2 + int(math.Log(float64(clusters))) {
			row, _ := slices.BinarySearch(cumulative, (1-random.Float64())*least)
			draws = append(draws, min(row, n-1))
		}
	}
	return chosen, nil
}
