// Package glm fits linear and logistic regressions. It minimises
//
//	mean loss + Lambda * (Alpha * |w|₁ + (1 - Alpha) / 2 * |w|₂²)
//
// where the loss is half the squared error, or the log loss, and w leaves out the intercept. The method is proximal Newton:
// a pass over the rows gives the loss's gradient and curvature, and the penalised quadratic is then solved without them.
package glm

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tarn-db/tarn/internal/analytics/sample"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Options say what to fit.
type Options struct {
	Binomial      bool
	Intercept     bool
	Lambda, Alpha float64
	ClassWeights  [2]float64 // Of the responses 0 and 1, if Binomial.
	MaxIterations int
	Tolerance     float64 // It has converged when a step promises less than the square of this, as a share of the objective.
}

// Model is a fitted regression.
type Model struct {
	Intercept float64
	Weights   []float64
}

// Fit is a model, and how it came about.
type Fit struct {
	Model
	Loss       float64 // The mean, without the penalty.
	Iterations int
	Converged  bool
}

// Linear computes the linear predictor of each row.
func (m Model) Linear(rows sample.Block, into []float64) {
	for i := range into {
		into[i] = m.Intercept
	}
	for c, weight := range m.Weights {
		floats.AddScaled(into, weight, rows[c][:len(into)])
	}
}

// Logistic turns a linear predictor into a probability.
func Logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// Train fits the last column of a set, which has rows, to the others.
func Train(ctx context.Context, set *sample.Set, o Options) (*Fit, error) {
	width := len(set.Names) // The features and the intercept, which comes last.
	if err := set.Afford(int64(width)*int64(width+sample.BlockRows)*8*int64(set.Cores()+2), "so many input columns"); err != nil {
		return nil, err
	}
	t := &trainer{Options: o, set: set}
	if err := t.survey(ctx); err != nil {
		return nil, err
	}
	start, err := t.guess(ctx)
	if err != nil {
		return nil, err
	}
	fit, err := t.descend(ctx, start)
	if err != nil {
		return nil, err
	}
	fit.Intercept -= floats.Dot(fit.Weights, t.centres)
	return fit, nil
}

type trainer struct {
	Options
	set     *sample.Set
	centres []float64 // Subtracted from the features, so that a large mean costs no precision.
}

// survey checks the response, and finds the features' centres.
func (t *trainer) survey(ctx context.Context) error {
	ranges, err := t.set.Ranges(ctx)
	if err != nil {
		return err
	}
	features := len(ranges) - 1
	sums, strays := make([][]float64, t.set.Cores()), make([]float64, t.set.Cores())
	for core := range sums {
		sums[core] = make([]float64, features)
	}
	err = t.set.Scan(ctx, func(core, _ int, rows sample.Block) {
		for c := range features {
			sums[core][c] += floats.Sum(rows[c])
		}
		for _, y := range rows[features] {
			if t.Binomial && y*(1-y) != 0 {
				strays[core] = y
			}
		}
	})
	name := t.set.Names[features]
	if i := slices.IndexFunc(strays, func(y float64) bool { return y != 0 }); i >= 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "ResponseColumn %q holds %v, but the Binomial family takes only 0 and 1", name, strays[i])
	}
	if r := ranges[features]; t.Binomial && r.Min == r.Max {
		return sqlerr.New(sqlerr.InvalidParameterValue, "ResponseColumn %q holds only %v, but the Binomial family needs both 0 and 1", name, r.Min)
	}
	t.centres = make([]float64, features)
	for c := 0; c < features && t.Intercept; c++ {
		for _, part := range sums {
			t.centres[c] += part[c] / float64(t.set.Rows)
		}
		t.centres[c] = min(max(t.centres[c], ranges[c].Min), ranges[c].Max) // A constant column becomes exactly zero.
	}
	return err
}

// guess returns coefficients to start from. Those of a sample save a large logistic regression most of its passes.
func (t *trainer) guess(ctx context.Context) ([]float64, error) {
	const drawn, rowsForEachColumn = 1 << 16, 100
	zeros := make([]float64, len(t.set.Names))
	if !t.Binomial || t.set.Rows < 8*drawn {
		return zeros, nil
	}
	rows, err := t.set.Draw(ctx, drawn)
	if err != nil || len(rows) < rowsForEachColumn*len(zeros) {
		return zeros, err
	}
	small := *t
	if small.set, err = t.set.Subset(rows); err != nil {
		return nil, err
	}
	small.MaxIterations = 10 // A sample that needs more is nearly separable, and would mislead.
	fit, err := small.descend(ctx, zeros)
	if err != nil || !fit.Converged {
		return zeros, err
	}
	return append(fit.Weights, fit.Intercept), nil
}

// descend takes Newton steps from some coefficients, halving any that does not lower the objective.
func (t *trainer) descend(ctx context.Context, at []float64) (*Fit, error) {
	const maxHalvings, negligible = 40, 1e-13
	p := penalty{l1: t.Lambda * t.Alpha, l2: t.Lambda * (1 - t.Alpha)}
	here, err := t.expand(ctx, at, nil)
	if err != nil {
		return nil, err
	}
	fit, floor := &Fit{}, negligible*here.loss
	for fit.Iterations < t.MaxIterations && !fit.Converged {
		fit.Iterations++
		next, err := here.minimise(ctx, at, p)
		if err != nil {
			return nil, err
		}
		objective, promised := here.loss+p.of(at), here.estimate(at, next)
		if !t.Binomial && fit.Iterations == 1 {
			floor *= negligible // The next pass measures a perfect fit's loss, which the estimate only rounds to.
		}
		if objective-promised-p.of(next) <= max(t.Tolerance*t.Tolerance, negligible)*objective+floor {
			at, here.loss, fit.Converged = next, max(promised, 0), true
			break
		}
		for halvings := 0; ; halvings++ {
			there, err := t.expand(ctx, next, here)
			if err != nil {
				return nil, err
			}
			if there.loss+p.of(next) < objective {
				at, here = next, there
				break
			}
			if fit.Converged = halvings == maxHalvings || !t.Binomial; fit.Converged {
				break // Only rounding is left.
			}
			floats.Add(next, at)
			floats.Scale(0.5, next)
		}
	}
	last := len(at) - 1
	fit.Model, fit.Loss = Model{Intercept: at[last], Weights: at[:last]}, here.loss
	return fit, nil
}

// expand makes one pass, and returns the mean loss as a quadratic around some coefficients.
func (t *trainer) expand(ctx context.Context, at []float64, earlier *quadratic) (*quadratic, error) {
	width := len(at)
	curved := t.Binomial || earlier == nil // Squared error has the same curvature everywhere.
	parts, designs := make([]*quadratic, t.set.Cores()), make([]sample.Block, t.set.Cores())
	for core := range parts {
		parts[core] = &quadratic{gradient: make([]float64, width), curvature: make([]float64, width*width)}
	}
	err := t.set.Scan(ctx, func(core, _ int, rows sample.Block) {
		var buffers [3][sample.BlockRows]float64
		n, part := rows.Rows(), parts[core]
		slopes, bends, weighted := buffers[0][:n], buffers[1][:n], buffers[2][:n]
		designs[core] = t.design(rows, designs[core])
		design := designs[core]
		Model{Weights: at}.Linear(design, slopes)
		part.loss += t.differentiate(rows[width-1], slopes, bends)
		for a, column := range design {
			part.gradient[a] += floats.Dot(column, slopes)
			if curved {
				floats.MulTo(weighted, column, bends)
				for b := range a + 1 {
					part.curvature[a*width+b] += floats.Dot(weighted, design[b])
				}
			}
		}
	})
	whole, share := parts[0], 1/float64(t.set.Rows)
	for _, part := range parts[1:] {
		whole.loss += part.loss
		floats.Add(whole.gradient, part.gradient)
		floats.Add(whole.curvature, part.curvature)
	}
	whole.loss *= share
	floats.Scale(share, whole.gradient)
	floats.Scale(share, whole.curvature)
	for a := range width {
		for b := range a {
			whole.curvature[b*width+a] = whole.curvature[a*width+b]
		}
	}
	if !curved {
		whole.curvature = earlier.curvature
	}
	return whole, err
}

// design returns the centred features and the intercept's column, which is all zeros if there is to be none.
func (t *trainer) design(rows, reuse sample.Block) sample.Block {
	if reuse == nil {
		for range rows {
			reuse = append(reuse, make([]float64, sample.BlockRows))
		}
		if t.Intercept {
			floats.AddConst(1, reuse[len(rows)-1])
		}
	}
	for c := range reuse {
		reuse[c] = reuse[c][:rows.Rows()]
	}
	for c, centre := range t.centres {
		copy(reuse[c], rows[c])
		floats.AddConst(-centre, reuse[c])
	}
	return reuse
}

// differentiate replaces linear predictors by the loss's first derivatives, stores the second in bends, and returns the sum of the losses.
func (t *trainer) differentiate(responses, linear, bends []float64) (loss float64) {
	if !t.Binomial {
		for i, y := range responses {
			linear[i], bends[i] = linear[i]-y, 1
		}
		return floats.Dot(linear, linear) / 2
	}
	// A row's loss is log(1 + exp(-|x|)), plus |x| if x has the wrong sign. Each factor is at most 2, so a block's
	// product cannot overflow, and one logarithm serves for it.
	products := [2]float64{1, 1}
	for i, y := range responses {
		x, class := linear[i], int(y)&1
		small, weight := math.Exp(-math.Abs(x)), t.ClassWeights[class]
		likelier := 1 / (1 + small)
		products[class] *= 1 + small
		loss += weight * ((x+math.Abs(x))/2 - x*y)
		linear[i], bends[i] = weight*(0.5+math.Copysign(likelier-0.5, x)-y), weight*small*likelier*likelier
	}
	return loss + t.ClassWeights[0]*math.Log(products[0]) + t.ClassWeights[1]*math.Log(products[1])
}
