package glm

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// penalty is the elastic net. It spares the last coefficient, the intercept.
type penalty struct{ l1, l2 float64 }

func (p penalty) of(coefficients []float64) float64 {
	weights := coefficients[:len(coefficients)-1]
	return p.l1*floats.Norm(weights, 1) + p.l2/2*floats.Dot(weights, weights)
}

// quadratic is the loss near a point.
type quadratic struct {
	loss      float64
	gradient  []float64
	curvature []float64 // A symmetric matrix, by rows.
}

func (q *quadratic) row(i int) []float64 { return q.curvature[i*len(q.gradient):][:len(q.gradient)] }

// estimate returns the loss at to, if the quadratic was taken at from.
func (q *quadratic) estimate(from, to []float64) float64 {
	step, loss := floats.SubTo(make([]float64, len(to)), to, from), q.loss
	for i, s := range step {
		loss += s * (q.gradient[i] + floats.Dot(q.row(i), step)/2)
	}
	return loss
}

// minimise returns the point at which the quadratic, taken at from, plus the penalty is least. Sweeps of coordinate descent
// find which coefficients are not zero. They crawl if columns are correlated, so a linear solve for those coefficients follows each.
func (q *quadratic) minimise(ctx context.Context, from []float64, p penalty) ([]float64, error) {
	const maxRounds, negligible = 1000, 1e-20
	s := search{quadratic: q, penalty: p, at: slices.Clone(from), slope: slices.Clone(q.gradient)}
	for range maxRounds {
		if s.sweep() <= negligible*q.loss {
			break
		}
		for blocked := true; blocked; blocked = s.leap() {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
		}
	}
	return s.at, nil
}

type search struct {
	*quadratic
	penalty   penalty
	at, slope []float64 // The slope leaves out the penalty.
}

func (s *search) penaltyOf(i int) penalty {
	if i == len(s.at)-1 {
		return penalty{}
	}
	return s.penalty
}

func (s *search) move(i int, to float64) {
	floats.AddScaled(s.slope, to-s.at[i], s.row(i))
	s.at[i] = to
}

// sweep moves each coefficient in turn to its best value, and returns roughly what that gained.
func (s *search) sweep() (gain float64) {
	for i, was := range s.at {
		p, bend := s.penaltyOf(i), s.row(i)[i]
		if bend+p.l2 == 0 {
			continue
		}
		pull, best := bend*was-s.slope[i], 0.0
		if math.Abs(pull) > p.l1 {
			best = (pull - math.Copysign(p.l1, pull)) / (bend + p.l2)
		}
		s.move(i, best)
		gain += (bend + p.l2) * (best - was) * (best - was)
	}
	return gain
}

// leap moves the coefficients that are not zero towards their joint best. It reports whether it stopped because one reached zero.
func (s *search) leap() (blocked bool) {
	const damping = 1e-11 // It makes a system with redundant columns solvable.
	var active []int
	for i, w := range s.at {
		if w != 0 {
			active = append(active, i)
		}
	}
	if len(active) == 0 {
		return false
	}
	system, step := mat.NewSymDense(len(active), nil), mat.NewVecDense(len(active), nil)
	units := make([]float64, len(active)) // They make the diagonal 1, whatever the columns' scales.
	for a, i := range active {
		p := s.penaltyOf(i)
		units[a] = 1 / math.Sqrt(max(s.row(i)[i]+p.l2, math.SmallestNonzeroFloat64))
		for b, j := range active[:a] {
			system.SetSym(a, b, s.row(i)[j]*units[a]*units[b])
		}
		system.SetSym(a, a, 1+damping)
		step.SetVec(a, -(s.slope[i]+p.l2*s.at[i]+math.Copysign(p.l1, s.at[i]))*units[a])
	}
	var factors mat.Cholesky
	if !factors.Factorize(system) || factors.SolveVecTo(step, step) != nil {
		return false // The sweeps get there alone.
	}
	share, stopper := 1.0, -1
	for a, i := range active {
		if reach := -s.at[i] / (step.AtVec(a) * units[a]); s.penaltyOf(i).l1 > 0 && reach > 0 && reach < share {
			share, stopper = reach, i
		}
	}
	for a, i := range active {
		if i == stopper {
			s.move(i, 0)
		} else {
			s.move(i, s.at[i]+share*step.AtVec(a)*units[a])
		}
	}
	return stopper >= 0
}
