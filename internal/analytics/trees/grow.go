package trees

import (
	"context"
	"math"
	"math/rand/v2"
	"unsafe"

	"github.com/tarn-db/tarn/internal/analytics/sample"
)

// MaxDepth is the deepest that a tree may be.
const MaxDepth = 64

// Shape limits a tree.
type Shape struct {
	MaxDepth    int
	MinNodeSize int     // A node with no more rows than this is a leaf.
	MinImpurity float64 // So is one whose Gini impurity, or the variance of its targets, is no more than this.
}

// term is what a row adds to a histogram. Integers make every sum, and so every split, the same in any order of rows.
type term struct {
	target int64 // Already weighted. If the criterion counts classes, it is the class.
	weight int64
}

// criterion says what the sums in a histogram mean. Each bin has either a weight for each class, or a sum of terms.
type criterion struct {
	classes                  int     // Zero, unless it counts classes.
	targetScale, weightScale float64 // What the terms were multiplied by.
	lambda, minWeight, rate  float64
	offset                   float64 // Added to each leaf's value.
}

func (c *criterion) width() int { return max(c.classes, 2) }

// merit is what a split should raise, for a node with these sums.
func (c *criterion) merit(sums []int64) (merit, weight float64) {
	if c.classes == 0 {
		target, weight := float64(sums[0])/c.targetScale, float64(sums[1])/c.weightScale
		return target * target / (weight + c.lambda), weight
	}
	for _, count := range sums {
		merit += float64(count) * float64(count)
		weight += float64(count)
	}
	return merit / weight, weight
}

func (c *criterion) leaf(sums []int64) []float64 {
	_, weight := c.merit(sums)
	if c.classes == 0 {
		return []float64{c.offset + c.rate*float64(sums[0])/c.targetScale/(weight+c.lambda)}
	}
	shares := make([]float64, len(sums))
	for k, count := range sums {
		shares[k] = float64(count) / weight
	}
	return shares
}

// grower grows trees one at a time, depth first. The rows are divided into shards, one for each core, and a node has a
// run of each shard's row numbers. Only the smaller child's histogram is counted; the other is what is left of the parent's.
type grower struct {
	*binned
	Shape
	criterion
	terms    []term
	features []int // Those that the tree may use.
	tries    int   // How many of them, chosen at random, a node tries.
	random   *rand.Rand

	order, spare []uint32
	shards       []run
	partials     [][]int64 // A histogram for each shard.
	free         [][]int64
	nodes        int64 // In all trees so far.
	tree         *Tree
}

type run struct{ from, to int }

// worthSharing is the fewest rows for which it pays to wake other cores.
const worthSharing = 1 << 14

func newGrower(d *binned, shape Shape, c criterion) (_ *grower, err error) {
	g := &grower{binned: d, Shape: shape, criterion: c, tries: d.width}
	shards := min(d.Cores(), d.Rows/worthSharing+1)
	if err := d.Afford(int64(d.width*maxBins*c.width())*8*int64(shards+shape.MaxDepth), "so many input columns and classes at this MaxDepth"); err != nil {
		return nil, err
	}
	for s := range shards {
		g.shards, g.partials = append(g.shards, run{s * d.Rows / shards, (s + 1) * d.Rows / shards}), append(g.partials, g.newHistogram())
	}
	for f := range d.width {
		g.features = append(g.features, f)
	}
	if g.terms, err = sample.Make[term](d.Space, d.Rows); err != nil {
		return nil, err
	}
	if g.order, err = sample.Make[uint32](d.Space, d.Rows); err != nil {
		return nil, err
	}
	g.spare, err = sample.Make[uint32](d.Space, d.Rows)
	return g, err
}

func (g *grower) newHistogram() []int64 {
	if last := len(g.free) - 1; last >= 0 {
		histogram := g.free[last]
		g.free = g.free[:last]
		return histogram
	}
	return make([]int64, g.binned.width*maxBins*g.criterion.width())
}

func rowsIn(runs []run) (rows int) {
	for _, r := range runs {
		rows += r.to - r.from
	}
	return rows
}

// eachRun does some work for each shard's run, on several cores if there are enough rows.
func (g *grower) eachRun(ctx context.Context, runs []run, work func(shard int, r run)) error {
	if rowsIn(runs) >= worthSharing {
		return g.Spread(ctx, len(runs), func(_, shard int) { work(shard, runs[shard]) })
	}
	for shard, r := range runs {
		work(shard, r)
	}
	return ctx.Err()
}

// grow returns a tree fitted to the terms that have a weight, of which there must be one.
func (g *grower) grow(ctx context.Context) (*Tree, error) {
	root := make([]run, len(g.shards))
	err := g.eachRun(ctx, g.shards, func(shard int, r run) {
		end := r.from
		for row := r.from; row < r.to; row++ {
			g.order[end] = uint32(row)
			end += int(one(g.terms[row].weight > 0))
		}
		root[shard] = run{r.from, end}
	})
	if err != nil {
		return nil, err
	}
	histogram, err := g.count(ctx, root)
	if err != nil {
		return nil, err
	}
	sums := make([]int64, g.criterion.width())
	for i, sum := range histogram[:maxBins*len(sums)] {
		sums[i%len(sums)] += sum
	}
	g.tree = &Tree{nodes: make([]node, 1), values: make([][]float64, 1)}
	if err := g.develop(ctx, 0, 0, root, sums, histogram); err != nil {
		return nil, err
	}
	return g.tree, nil
}

// develop makes a node into a leaf or a subtree. It takes over the histogram.
func (g *grower) develop(ctx context.Context, at, depth int, runs []run, sums, histogram []int64) error {
	const bytesForNode = 160 // With its text in the model table.
	g.nodes++
	if err := g.Afford(g.nodes*int64(bytesForNode+16*g.criterion.classes), "so many trees at this MaxDepth"); err != nil {
		return err
	}
	var best split
	if depth < g.MaxDepth && rowsIn(runs) > g.MinNodeSize && !g.isPure(runs, sums) {
		best = g.bestSplit(sums, histogram)
	}
	if best.left == nil {
		g.tree.setLeaf(at, depth, g.leaf(sums))
		g.free = append(g.free, histogram)
		return nil
	}
	left := g.tree.setSplit(at, best.feature, best.bin, g.edges[best.feature][best.bin])
	childSums := [2][]int64{best.left, sums}
	subtract(sums, best.left)
	if depth+1 == g.MaxDepth {
		g.tree.setLeaf(left, depth+1, g.leaf(childSums[0]))
		g.tree.setLeaf(left+1, depth+1, g.leaf(childSums[1]))
		g.nodes, g.free = g.nodes+2, append(g.free, histogram)
		return nil
	}
	children, err := g.divide(ctx, runs, best)
	if err != nil {
		return err
	}
	small := int(one(rowsIn(children[1]) < rowsIn(children[0])))
	counted, err := g.count(ctx, children[small])
	if err != nil {
		return err
	}
	subtract(histogram, counted)
	if err := g.develop(ctx, left+small, depth+1, children[small], childSums[small], counted); err != nil {
		return err
	}
	return g.develop(ctx, left+1-small, depth+1, children[1-small], childSums[1-small], histogram)
}

func subtract(from, some []int64) {
	for i, n := range some[:len(from)] {
		from[i] -= n
	}
}

func (g *grower) isPure(runs []run, sums []int64) bool {
	merit, weight := g.merit(sums)
	if g.criterion.classes > 0 {
		return 1-merit/weight <= g.MinImpurity
	}
	if g.MinImpurity == 0 {
		return false // No split of equal targets gains anything.
	}
	mean, squares := float64(sums[0])/g.targetScale/weight, 0.0
	for _, r := range runs {
		for _, row := range g.order[r.from:r.to] {
			w := float64(g.terms[row].weight) / g.weightScale
			squares += w * math.Pow(float64(g.terms[row].target)/g.targetScale/w-mean, 2)
		}
	}
	return squares/weight <= g.MinImpurity
}

// count returns the histogram of some rows.
func (g *grower) count(ctx context.Context, runs []run) ([]int64, error) {
	whole, shared := g.newHistogram(), rowsIn(runs) >= worthSharing
	clear(whole)
	err := g.eachRun(ctx, runs, func(shard int, r run) {
		into := whole
		if shared {
			into = g.partials[shard]
			clear(into)
		}
		if g.criterion.classes > 0 {
			g.countClasses(g.order[r.from:r.to], into)
		} else {
			g.sumTerms(g.order[r.from:r.to], into)
		}
	})
	for shard := 0; shared && shard < len(runs); shard++ {
		for i, n := range g.partials[shard] {
			whole[i] += n
		}
	}
	return whole, err
}

func (g *grower) countClasses(rows []uint32, histogram []int64) {
	width, classes := g.binned.width, g.criterion.classes
	for _, row := range rows {
		t := g.terms[row]
		for f, bin := range g.bins[int(row)*width:][:width] {
			histogram[(f*maxBins+int(bin))*classes+int(t.target)] += t.weight
		}
	}
}

func (g *grower) sumTerms(rows []uint32, histogram []int64) {
	// The rows of a deep node lie far apart. A loop that only fetches them lets the processor wait for many at once.
	const stride = 128
	var terms [stride]term
	var firstBins [stride]uint8
	width, bins := g.binned.width, g.bins
	features := unsafe.Slice((*[maxBins]term)(unsafe.Pointer(&histogram[0])), width)
	for ; len(rows) > 0; rows = rows[min(stride, len(rows)):] {
		some := rows[:min(stride, len(rows))]
		for i, row := range some {
			terms[i], firstBins[i] = g.terms[row], bins[int(row)*width]
		}
		for i, row := range some {
			t, rowBins := terms[i], bins[int(row)*width:][:len(features)]
			features[0][firstBins[i]].add(t)
			for f := 1; f < len(rowBins); f++ {
				features[f][rowBins[f]].add(t)
			}
		}
	}
}

func (t *term) add(other term) {
	t.target += other.target
	t.weight += other.weight
}

// split sends the rows up to a bin of a feature to the left.
type split struct {
	feature int
	bin     uint8
	left    []int64 // The sums of those rows; nil if there is no split.
	merit   float64
}

func (g *grower) bestSplit(sums, histogram []int64) split {
	const clearly = 1 + 1e-12
	width := len(sums)
	merit, _ := g.merit(sums)
	best := split{merit: merit * clearly}
	left, right := make([]int64, width), make([]int64, width)
	for tried := 0; tried < len(g.features) && (tried < g.tries || best.left == nil); tried++ {
		// Even if all are tried, chance orders them, so that trees differ in which of two equal splits they take.
		other := tried + g.random.IntN(len(g.features)-tried)
		g.features[tried], g.features[other] = g.features[other], g.features[tried]
		f, last := g.features[tried], -1
		clear(left)
		copy(right, sums)
		for bin := range maxBins {
			cell := histogram[(f*maxBins+bin)*width:][:width]
			if isEmpty(cell) {
				continue
			}
			if last >= 0 {
				leftMerit, leftWeight := g.merit(left)
				rightMerit, rightWeight := g.merit(right)
				if leftMerit+rightMerit > best.merit && min(leftWeight, rightWeight) >= g.minWeight {
					// The cut is in the middle of the bins that no row of this node has.
					best = split{f, uint8((last + bin - 1) / 2), append(best.left[:0], left...), leftMerit + rightMerit}
				}
			}
			for i, n := range cell {
				left[i], right[i] = left[i]+n, right[i]-n
			}
			last = bin
		}
	}
	return best
}

func isEmpty(cell []int64) bool {
	var bits int64
	for _, n := range cell {
		bits |= n
	}
	return bits == 0
}

// divide reorders each run so that the rows that go left come first. Both parts stay in rising order.
func (g *grower) divide(ctx context.Context, runs []run, s split) ([2][]run, error) {
	children := [2][]run{make([]run, len(runs)), make([]run, len(runs))}
	return children, g.eachRun(ctx, runs, func(shard int, r run) {
		const stride = 256 // As in sumTerms.
		var sides [stride]uint8
		rows, rights, bins, width := g.order[r.from:r.to], g.spare[r.from:r.to], g.bins[s.feature:], g.binned.width
		left, right := 0, 0
		for from := 0; from < len(rows); from += stride {
			some := rows[from:min(from+stride, len(rows))]
			for i, row := range some {
				sides[i] = bins[int(row)*width]
			}
			for i, row := range some {
				goesRight := int(one(sides[i] > s.bin))
				rows[left], rights[right] = row, row
				left, right = left+1-goesRight, right+goesRight
			}
		}
		copy(rows[left:], rights[:right])
		children[0][shard], children[1][shard] = run{r.from, r.from + left}, run{r.from + left, r.to}
	})
}
