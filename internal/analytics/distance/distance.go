// Package distance is the body of TD_VectorDistance. It compares every pair.
package distance

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/analytics"
	declared "github.com/tarn-db/tarn/internal/sql/operator/distance"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() { analytics.Register(declared.Body, run) }

// references are in the order of their ids, which decides ties.
type references struct {
	ids      []types.Value
	features [][]float64 // By feature, so that the inner loops run along the references.
	norms    []float64
}

func load(d analytics.Dimension) *references {
	type place struct {
		id    types.Value
		batch *analytics.Batch
		row   int
	}
	var places []place
	for _, b := range d.Batches {
		read := b.Columns[0].Reader()
		for row := range b.Rows {
			places = append(places, place{read(row), b, row})
		}
	}
	slices.SortFunc(places, func(a, b place) int {
		switch {
		case a.id == b.id:
			return 0
		case a.id.IsNull():
			return 1
		case b.id.IsNull():
			return -1
		}
		return types.Compare(d.Types[0], a.id, b.id)
	})
	refs := &references{ids: make([]types.Value, len(places)), norms: make([]float64, len(places))}
	for column := 1; column < len(d.Types); column++ {
		feature := make([]float64, len(places))
		for i, p := range places {
			feature[i] = p.batch.Floats(column)[p.row]
			refs.norms[i] += feature[i] * feature[i]
		}
		refs.features = append(refs.features, feature)
	}
	for i, p := range places {
		refs.ids[i], refs.norms[i] = p.id, math.Sqrt(refs.norms[i])
	}
	return refs
}

// measure gives the distance from a target to each of the references from first on. Euclidean ones are left squared.
func (refs *references) measure(measure string, target []float64, first int, into []float64) {
	clear(into)
	var norm float64
	for f, x := range target {
		feature := refs.features[f][first:][:len(into)]
		switch norm += x * x; measure {
		case declared.Cosine:
			for i, y := range feature {
				into[i] += x * y
			}
		case declared.Euclidean:
			for i, y := range feature {
				into[i] += (x - y) * (x - y)
			}
		default:
			for i, y := range feature {
				into[i] += math.Abs(x - y)
			}
		}
	}
	if norm = math.Sqrt(norm); measure != declared.Cosine {
		return
	}
	for i, other := range refs.norms[first:][:len(into)] {
		if both := norm * other; both != 0 {
			into[i] = min(max(1-into[i]/both, 0), 2)
		} else {
			into[i] = 1
		}
	}
}

type neighbour struct {
	distance float64
	place    int
}

func nearer(a, b neighbour) int {
	return cmp.Or(cmp.Compare(-b.distance, -a.distance), a.place-b.place) // So NaN comes last.
}

// search is the memory of one goroutine.
type search struct {
	*references
	distances [512]float64
	found     []neighbour
}

// fewNeighbours are best kept in order as they are found.
const fewNeighbours = 64

// nearest returns the k nearest references, in order.
func (s *search) nearest(measure string, target []float64, k int) []neighbour {
	found, bar := s.found[:0], math.NaN() // Nothing as far as the bar is wanted.
	for first := 0; first < len(s.ids); first += len(s.distances) {
		distances := s.distances[:min(len(s.distances), len(s.ids)-first)]
		s.measure(measure, target, first, distances)
		for i, d := range distances {
			if d >= bar {
				continue
			}
			found = append(found, neighbour{d, first + i})
			switch {
			case k <= fewNeighbours:
				for at := len(found) - 1; at > 0 && (d < found[at-1].distance || math.IsNaN(found[at-1].distance) && !math.IsNaN(d)); at-- {
					found[at], found[at-1] = found[at-1], found[at]
				}
			case len(found) == 2*k:
				slices.SortFunc(found, nearer)
			default:
				continue
			}
			if len(found) >= k {
				found, bar = found[:k], found[k-1].distance
			}
		}
	}
	if s.found = found; k > fewNeighbours {
		slices.SortFunc(found, nearer)
	}
	return found[:k]
}

func run(ctx context.Context, r *analytics.Run, spec *declared.Spec) error {
	refs := load(r.Dimensions[0])
	k := len(refs.ids)
	if k == 0 {
		return r.Errorf(sqlerr.DataException, "%s has no rows", spec.Role)
	} else if spec.TopK > 0 {
		k = min(k, spec.TopK)
	}
	return r.InParallel(ctx, func() func(*analytics.Batch) error {
		s, out, target := &search{references: refs}, r.NewWriter(1), make([]float64, len(refs.features))
		return func(b *analytics.Batch) error {
			for row := range b.Rows {
				if err := ctx.Err(); err != nil {
					return err
				}
				for f := range target {
					target[f] = b.Floats(1 + f)[row]
				}
				for _, measure := range spec.Measures {
					for _, n := range s.nearest(measure, target, k) {
						if measure == declared.Euclidean {
							n.distance = math.Sqrt(n.distance)
						}
						if err := out.Carry(b, row, refs.ids[n.place], types.NewString(measure), types.NewFloat(n.distance)); err != nil {
							return err
						}
					}
				}
			}
			return out.Flush()
		}
	})
}
