// Package summary is the body of TD_UnivariateStatistics, for the statistics that need sorted values.
package summary

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/analytics"
	declared "github.com/tarn-db/tarn/internal/sql/operator/summary"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// ends is how many distinct values TOP5 and BOTTOM5 give.
const ends = 5

func init() { analytics.Register(declared.Body, run) }

func run(_ context.Context, r *analytics.Run, spec *declared.Spec) error {
	last := len(r.Input) - 1
	values, out := &series{folder: r.Scratch, most: int(r.Memory / 32)}, r.NewWriter(last)
	defer values.close()
	var keyBatch *analytics.Batch
	var keyRow int
	finish := func() (err error) {
		if keyBatch != nil {
			describe(values, spec, func(name string, value types.Value) {
				if err == nil {
					err = out.Carry(keyBatch, keyRow, types.NewString(name), value)
				}
			})
		}
		if values.err != nil {
			return values.err
		}
		values.reset()
		return err
	}
	err := r.Each(func(b *analytics.Batch) error {
		starts, column := b.Starts, &b.Columns[last]
		for row, x := range b.Floats(last) {
			if len(starts) > 0 && starts[0] == row {
				if err := finish(); err != nil {
					return err
				}
				keyBatch, keyRow, starts = b, row, starts[1:]
			}
			if !column.IsNull(row) {
				values.add(x)
			}
		}
		return nil
	})
	if err == nil {
		err = finish()
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// shape is what two passes over sorted values find.
type shape struct {
	distinct      int
	mode          float64
	lowest        []float64
	highest       []float64 // In ascending order.
	trimmed       float64
	m2, m3, m4, n float64 // The sums of powers of the deviations, and the count.
}

func shapeOf(values *series, trim float64) (s shape) {
	count := values.len()
	cut := min(int(float64(count)*trim/100), (count-1)/2)
	var sum, previous float64
	var place, streak, longest int
	values.each(func(x float64) {
		if streak++; place == 0 || x != previous && !math.IsNaN(previous) {
			s.distinct, streak = s.distinct+1, 1
			if len(s.lowest) < ends {
				s.lowest, s.highest = append(s.lowest, x), append(s.highest, x)
			} else {
				copy(s.highest, s.highest[1:])
				s.highest[ends-1] = x
			}
		}
		if streak > longest {
			s.mode, longest = x, streak
		}
		if place >= cut && place < count-cut {
			s.trimmed += x
		}
		sum, previous, place = sum+x, x, place+1
	})
	s.n, s.trimmed = float64(count), s.trimmed/float64(count-2*cut)
	mean := sum / s.n
	values.each(func(x float64) {
		d := x - mean
		s.m2, s.m3, s.m4 = s.m2+d*d, s.m3+d*d*d, s.m4+d*d*d*d
	})
	return s
}

// describe visits the statistics that a spec asks for. One that too few values define is NULL.
func describe(values *series, spec *declared.Spec, visit func(name string, value types.Value)) {
	s := shapeOf(values, spec.Trim)
	n, variance := s.n, s.m2/(s.n-1)
	give := func(name string, defined bool, x float64) {
		if defined {
			visit(name, types.NewFloat(x))
		} else {
			visit(name, types.Null)
		}
	}
	ranked := func(name string, xs []float64) {
		for i, x := range xs {
			give(fmt.Sprintf("%s(%d)", name, i+1), true, x)
		}
		if len(xs) == 0 {
			give(name+"(1)", false, 0)
		}
	}
	for i, stat := range spec.Stats {
		switch name := spec.Names[i]; stat {
		case "SKW":
			give(name, n > 2 && s.distinct > 1, n/((n-1)*(n-2))*s.m3/math.Pow(variance, 1.5))
		case "KUR":
			give(name, n > 3 && s.distinct > 1, (n*(n+1)/(n-1)*s.m4/(variance*variance)-3*(n-1)*(n-1))/((n-2)*(n-3)))
		case "MODE":
			give(name, n > 0, s.mode)
		case "MED":
			give(name, n > 0, values.percentile(50))
		case "UEC":
			give(name, true, float64(s.distinct))
		case "IQR":
			give(name, n > 0, values.percentile(75)-values.percentile(25))
		case "TM":
			give(name, n > 0, s.trimmed)
		case "PRC":
			for _, p := range spec.Centiles {
				give(fmt.Sprintf("%s(%g)", name, p), n > 0, values.percentile(p))
			}
		case "TOP":
			slices.Reverse(s.highest)
			ranked(name, s.highest)
		case "BTM":
			ranked(name, s.lowest)
		}
	}
}
