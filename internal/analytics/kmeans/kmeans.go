// Package kmeans clusters rows by Lloyd's algorithm.
package kmeans

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tarn-db/tarn/internal/analytics/sample"
)

// Options say how to cluster.
type Options struct {
	Clusters      int
	Initial       Centroids // If it is nil, they are chosen from the rows.
	Uniform       bool      // Choose them uniformly, rather than by k-means++.
	Starts        int       // How often to choose. The best outcome is kept.
	Seed          uint64
	MaxIterations int
	Threshold     float64 // It has converged when no centroid moves further.
}

// Centroids are the centres of clusters.
type Centroids [][]float64

// Model is a clustering of some rows.
type Model struct {
	Centroids  Centroids
	Sizes      []int64
	Within     []float64 // For each cluster, the sum of its rows' squared distances from the centroid.
	Between    float64   // The sum, over rows, of the squared distance from their centroid to the mean of all centroids.
	Iterations int
	Converged  bool
}

// Train clusters a set that has rows.
func Train(ctx context.Context, set *sample.Set, o Options) (*Model, error) {
	if err := set.Afford(int64(o.Clusters)*int64(len(set.Names)+8)*8*int64(set.Cores()+3), "so many clusters"); err != nil {
		return nil, err
	}
	ranges, err := set.Ranges(ctx)
	if err != nil {
		return nil, err
	}
	t := trainer{set: set, Options: o}
	for _, r := range ranges {
		t.scales = append(t.scales, sample.FixedScale(r.Magnitude(), set.Rows))
	}
	if o.Initial != nil {
		return t.refine(ctx, o.Initial)
	}
	candidates, err := drawCandidates(ctx, set, o.Clusters)
	if err != nil {
		return nil, err
	}
	choose := chooseApart
	if o.Uniform {
		choose = chooseUniformly
	}
	var best *Model
	for start := range o.Starts {
		centroids, err := choose(ctx, candidates, o.Clusters, rand.New(rand.NewPCG(o.Seed, uint64(start))))
		if err != nil {
			return nil, err
		}
		model, err := t.refine(ctx, centroids)
		if err != nil {
			return nil, err
		}
		const clearly = 1 - 1e-9 // Rounding must not choose between two numberings of one clustering.
		if best == nil || floats.Sum(model.Within) < clearly*floats.Sum(best.Within) {
			best = model
		}
	}
	return best, nil
}

type trainer struct {
	Options
	set    *sample.Set
	scales []float64 // Of each column's sums.
}

// refine moves centroids until they rest. The model's figures are those of its final centroids.
func (t *trainer) refine(ctx context.Context, centroids Centroids) (*Model, error) {
	m := &Model{Centroids: centroids}
	for {
		means, err := t.assign(ctx, m)
		if err != nil {
			return nil, err
		}
		if m.Converged || m.Iterations == t.MaxIterations {
			break
		}
		moved := 0.0
		for k, mean := range means {
			moved = max(moved, floats.Distance(mean, m.Centroids[k], 2))
		}
		m.Centroids, m.Iterations, m.Converged = means, m.Iterations+1, moved <= t.Threshold
		if moved == 0 {
			break
		}
	}
	centre := make([]float64, len(t.scales))
	for k, centroid := range m.Centroids {
		floats.AddScaled(centre, float64(m.Sizes[k])/float64(t.set.Rows), centroid)
	}
	for k, centroid := range m.Centroids {
		m.Between += float64(m.Sizes[k]) * math.Pow(floats.Distance(centroid, centre, 2), 2)
	}
	return m, nil
}

// assign gives each row to its nearest centroid, sets the model's sizes and sums of squares, and returns the clusters' means.
// An empty cluster stays where it is.
func (t *trainer) assign(ctx context.Context, m *Model) (Centroids, error) {
	type tally struct {
		sizes, sums []int64
		within      []float64
	}
	const apart = 8 // Spare values, so that two cores' tallies share no line of the cache.
	clusters, width := len(m.Centroids), len(t.scales)
	parts := make([]tally, t.set.Cores())
	for core := range parts {
		parts[core] = tally{make([]int64, clusters, clusters+apart), make([]int64, clusters*width, clusters*width+apart), make([]float64, clusters, clusters+apart)}
	}
	err := t.set.Scan(ctx, func(core, _ int, rows sample.Block) {
		var nearest [sample.BlockRows]int32
		var squares [sample.BlockRows]float64
		part, n := parts[core], rows.Rows()
		m.Centroids.Nearest(rows, nearest[:n], squares[:n])
		for i, k := range nearest[:n] {
			part.sizes[k]++
			part.within[k] += squares[i]
		}
		for c, column := range rows {
			sums, scale := part.sums[c*clusters:][:clusters], t.scales[c]
			for i, k := range nearest[:len(column)] {
				sums[k] += int64(column[i] * scale)
			}
		}
	})
	m.Sizes, m.Within = make([]int64, clusters), make([]float64, clusters)
	means := make(Centroids, clusters)
	for k := range means {
		for _, part := range parts {
			m.Sizes[k] += part.sizes[k]
			m.Within[k] += part.within[k]
		}
		means[k] = slices.Clone(m.Centroids[k])
		for c := 0; c < width && m.Sizes[k] > 0; c++ {
			var sum int64
			for _, part := range parts {
				sum += part.sums[c*clusters+k]
			}
			means[k][c] = float64(sum) / t.scales[c] / float64(m.Sizes[k])
		}
	}
	return means, err
}

// Nearest finds each row's nearest centroid, the first of equals, and its squared distance. There are at most [sample.BlockRows] rows.
func (cs Centroids) Nearest(rows sample.Block, nearest []int32, squares []float64) {
	var buffer [sample.BlockRows]float64
	trial, squares := buffer[:len(nearest)], squares[:len(nearest)]
	clear(nearest)
	squaredDistances(rows, cs[0], squares)
	for k := 1; k < len(cs); k++ {
		squaredDistances(rows, cs[k], trial)
		for i, square := range trial {
			// Floats that are not negative sort as their bits do, and a choice between integers needs no branch.
			best, which, bits := math.Float64bits(squares[i]), nearest[i], math.Float64bits(square)
			if bits < best {
				best, which = bits, int32(k)
			}
			squares[i], nearest[i] = math.Float64frombits(best), which
		}
	}
}

func squaredDistances(rows sample.Block, point, squares []float64) {
	clear(squares)
	n, c := len(squares), 0
	for ; c+4 <= len(point); c += 4 {
		x0, x1, x2, x3 := rows[c][:n], rows[c+1][:n], rows[c+2][:n], rows[c+3][:n]
		p0, p1, p2, p3 := point[c], point[c+1], point[c+2], point[c+3]
		for i := range squares {
			d0, d1, d2, d3 := x0[i]-p0, x1[i]-p1, x2[i]-p2, x3[i]-p3
			squares[i] += (d0*d0 + d1*d1) + (d2*d2 + d3*d3)
		}
	}
	for ; c < len(point); c++ {
		p := point[c]
		for i, x := range rows[c][:n] {
			squares[i] += (x - p) * (x - p)
		}
	}
}
