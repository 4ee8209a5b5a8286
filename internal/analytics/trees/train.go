package trees

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tarn-db/tarn/internal/analytics/sample"
)

// ForestOptions say how to grow a forest.
type ForestOptions struct {
	Shape
	Classify      bool
	Trees         int
	Tries         int // How many features each split tries.
	Seed, TrySeed uint64
}

// TrainForest fits a random forest to a set that has rows, and whose last column is the response.
func TrainForest(ctx context.Context, set *sample.Set, o ForestOptions) (*Model, error) {
	d, err := binSet(ctx, set, o.Classify)
	if err != nil {
		return nil, err
	}
	c := criterion{
		classes: len(d.classes), weightScale: 1, rate: 1, offset: min(max(0, d.span.Min), d.span.Max),
		targetScale: sample.FixedScale(d.span.Max-d.span.Min, d.Rows*maxCopies),
	}
	g, err := newGrower(d, o.Shape, c)
	if err != nil {
		return nil, err
	}
	bag, err := newBag(ctx, set, true)
	if err != nil {
		return nil, err
	}
	g.tries = o.Tries
	m := &Model{Kind: Forest, Features: set.Names[:d.width], Classes: d.classes}
	for member := range o.Trees {
		bag.refill(o.Seed, member)
		err := set.Scan(ctx, func(_, first int, rows sample.Block) {
			for row := first; row < first+rows.Rows(); row++ {
				copies := bag.copies(row)
				g.terms[row] = term{int64(d.responses[row]), copies}
				if !o.Classify {
					g.terms[row].target = copies * int64((d.responses[row]-c.offset)*c.targetScale)
				}
			}
		})
		if err != nil {
			return nil, err
		}
		g.random = rand.New(rand.NewPCG(o.TrySeed, bag.salt))
		tree, err := g.grow(ctx)
		if err != nil {
			return nil, err
		}
		m.Members = append(m.Members, []*Tree{tree})
	}
	return m, nil
}

// bag is a bootstrap sample, in which the number of copies of each row has a Poisson distribution.
type bag struct {
	identities []uint64 // If it is nil, there is one copy of each row.
	salt       uint64
}

const maxCopies = 8

// poisson holds, for each count, the chance that a row has no more copies than that, out of 2⁶⁴.
var poisson = func() (limits [maxCopies]uint64) {
	chance, sum := 1/math.E, 0.0
	for k := range limits {
		sum, chance = sum+chance, chance/float64(k+1)
		limits[k] = uint64(math.Ldexp(sum, 64))
	}
	return limits
}()

func newBag(ctx context.Context, set *sample.Set, resample bool) (b bag, err error) {
	if resample {
		b.identities, err = set.Identities(ctx)
	}
	return b, err
}

// refill draws the sample of one member of a model. It is never empty.
func (b *bag) refill(seed uint64, member int) {
	for b.salt = sample.Mix(sample.Mix(0, seed), uint64(member)); ; b.salt++ {
		for row := range max(len(b.identities), 1) {
			if b.copies(row) > 0 {
				return
			}
		}
	}
}

func (b *bag) copies(row int) (n int64) {
	if b.identities == nil {
		return 1
	}
	lot := sample.Mix(sample.Mix(b.identities[row], b.salt), 0)
	for _, limit := range &poisson {
		n += int64(one(lot > limit))
	}
	return n
}

// BoostOptions say how to boost.
type BoostOptions struct {
	Shape
	Classify       bool
	Members        int // If there are several, each is fitted to a bootstrap sample.
	Rounds         int
	Rate, Lambda   float64
	ColumnSampling float64  // The share of the features that each tree may use.
	Base           *float64 // The first prediction, a probability for a classifier. If it is nil, it is the mean response.
	Seed           uint64
}

// TrainBoosted fits gradient-boosted trees, by Newton steps, to a set that has rows, and whose last column is the response.
func TrainBoosted(ctx context.Context, set *sample.Set, o BoostOptions) (*Model, error) {
	const minWeight = 1e-3 // A leaf with less curvature would take a wild step.
	d, err := binSet(ctx, set, o.Classify)
	if err != nil {
		return nil, err
	}
	m := &Model{Kind: Boosted, Features: set.Names[:d.width], Classes: d.classes}
	b := booster{outputs: m.TreesInRound(), most: d.Rows}
	if o.Members > 1 {
		b.most *= maxCopies
	}
	c := criterion{weightScale: sample.FixedScale(1, b.most), lambda: o.Lambda, minWeight: minWeight, rate: o.Rate}
	if b.grower, err = newGrower(d, o.Shape, c); err != nil {
		return nil, err
	}
	if b.bag, err = newBag(ctx, set, o.Members > 1); err != nil {
		return nil, err
	}
	if b.scores, err = sample.Make[float64](set.Space, d.Rows*b.outputs); err != nil {
		return nil, err
	}
	if b.outputs > 1 {
		if b.normalisers, err = sample.Make[float64](set.Space, d.Rows); err != nil {
			return nil, err
		}
	}
	m.Base = b.baseScores(o.Base)
	for member := range o.Members {
		b.bag.refill(o.Seed, member)
		b.random = rand.New(rand.NewPCG(o.Seed, uint64(member)))
		trees, err := b.boost(ctx, m.Base, o)
		if err != nil {
			return nil, err
		}
		m.Members = append(m.Members, trees)
	}
	return m, nil
}

type booster struct {
	*grower
	bag         bag
	outputs     int
	most        int       // No sample has more rows.
	scores      []float64 // Each output's, one after another.
	normalisers []float64 // With several outputs, the logarithm of the sum of each row's exponentials.
	worstError  float64   // In a regression, the greatest residual.
}

func (b *booster) baseScores(given *float64) []float64 {
	classes := b.binned.classes
	switch {
	case given != nil && classes == nil:
		return []float64{*given}
	case given != nil:
		return slices.Repeat([]float64{math.Log(*given / (1 - *given))}, b.outputs)
	case classes == nil:
		scale, sum := sample.FixedScale(b.span.Magnitude(), b.Rows), int64(0)
		for _, y := range b.responses {
			sum += int64(y * scale)
		}
		return []float64{float64(sum) / scale / float64(b.Rows)}
	}
	counts := make([]int, len(classes))
	for _, y := range b.responses {
		counts[int(y)]++
	}
	var scores []float64
	for _, count := range counts[len(counts)-b.outputs:] {
		scores = append(scores, math.Log(float64(count)/float64(counts[0])))
	}
	return scores
}

func (b *booster) boost(ctx context.Context, base []float64, o BoostOptions) (trees []*Tree, _ error) {
	for k, score := range base {
		for row := range b.Rows {
			b.scores[k*b.Rows+row] = score
		}
	}
	for round := range o.Rounds {
		if err := b.advance(ctx, trees[max(round-1, 0)*b.outputs:]); err != nil {
			return nil, err
		}
		for k := range b.outputs {
			if err := b.differentiate(ctx, k); err != nil {
				return nil, err
			}
			width := b.binned.width
			b.features = b.random.Perm(width)[:max(1, int(math.Round(o.ColumnSampling*float64(width))))]
			tree, err := b.grow(ctx)
			if err != nil {
				return nil, err
			}
			trees = append(trees, tree)
		}
	}
	return trees, nil
}

// advance adds the last round's trees, if any, to the scores.
func (b *booster) advance(ctx context.Context, round []*Tree) error {
	worst := make([]float64, b.Cores())
	err := b.Scan(ctx, func(core, first int, rows sample.Block) {
		n, width := rows.Rows(), b.binned.width
		for k, tree := range round {
			tree.addBinned(b.bins[first*width:], width, b.scores[k*b.Rows+first:][:n])
		}
		switch {
		case b.binned.classes == nil:
			most := worst[core]
			for row := first; row < first+n; row++ {
				if residual := math.Abs(b.responses[row] - b.scores[row]); residual > most {
					most = residual
				}
			}
			worst[core] = most
		case b.outputs > 1:
			for row := first; row < first+n; row++ {
				b.normalisers[row] = logSumExp(b.scores[row:], b.Rows)
			}
		}
	})
	b.worstError = slices.Max(worst)
	return err
}

// differentiate sets the terms for output k: the loss's downward slope, and its curvature.
func (b *booster) differentiate(ctx context.Context, k int) error {
	classify, class := b.binned.classes != nil, float64(k)
	if b.targetScale = b.weightScale; !classify {
		b.targetScale = sample.FixedScale(b.worstError, b.most)
	} else if b.outputs == 1 {
		class = 1
	}
	return b.Scan(ctx, func(_, first int, rows sample.Block) {
		for i, score := range b.scores[k*b.Rows+first:][:rows.Rows()] {
			row := first + i
			slope, bend := b.responses[row]-score, 1.0
			if classify {
				var chance float64
				if b.outputs == 1 {
					chance = 1 / (1 + math.Exp(-score))
				} else {
					chance = math.Exp(score - b.normalisers[row])
				}
				slope, bend = float64(one(b.responses[row] == class))-chance, chance*(1-chance)
			}
			copies := b.bag.copies(row)
			b.terms[row] = term{copies * int64(slope*b.targetScale), copies * max(int64(bend*b.weightScale), 1)}
		}
	})
}

// logSumExp returns the logarithm of the sum of the exponentials of every stride-th score.
func logSumExp(scores []float64, stride int) float64 {
	top, sum := math.Inf(-1), 0.0
	for i := 0; i < len(scores); i += stride {
		top = max(top, scores[i])
	}
	for i := 0; i < len(scores); i += stride {
		sum += math.Exp(scores[i] - top)
	}
	return top + math.Log(sum)
}
