// Package trees grows random forests and gradient-boosted trees from histograms, and predicts with them.
//
// Each feature is cut into at most 256 bins. A model is exactly the same for any order of its rows and any number of cores.
package trees

import (
	"math"

	"github.com/tarn-db/tarn/internal/analytics/sample"
)

// Kind is how a model's trees combine.
type Kind string

// In a forest each member is one tree, whose leaves are predictions. A boosted member's trees add up to scores.
const (
	Forest  Kind = "forest"
	Boosted Kind = "boosted"
)

// Model predicts the mean of what its members predict.
type Model struct {
	Kind     Kind
	Features []string
	Classes  []int32   // In rising order; nil for a regression.
	Base     []float64 // The scores from which a boosted member starts.
	Members  [][]*Tree // Each has its trees by round, and within a round by class.
}

// TreesInRound is how many trees a member gains at a time.
func (m *Model) TreesInRound() int {
	if m.Kind == Boosted && len(m.Classes) > 2 {
		return len(m.Classes)
	}
	return 1
}

// Tree is a decision tree.
type Tree struct {
	nodes  []node
	values [][]float64 // Of each leaf; nil for other nodes.
	depth  int
}

// node sends a row to left, or if its feature is above the threshold, to left+1. A leaf sends every row to itself,
// so all rows can take the same number of steps, without a branch.
type node struct {
	threshold float64
	left      int32
	feature   uint16
	bin       uint8 // The threshold as a bin, while the model is trained.
}

func (t *Tree) setLeaf(at, depth int, value []float64) {
	t.nodes[at], t.values[at] = node{threshold: math.Inf(1), left: int32(at), bin: maxBins - 1}, value
	t.depth = max(t.depth, depth)
}

func (t *Tree) setSplit(at, feature int, bin uint8, threshold float64) (left int) {
	left = len(t.nodes)
	t.nodes[at] = node{threshold, int32(left), uint16(feature), bin}
	t.nodes, t.values = append(t.nodes, node{}, node{}), append(t.values, nil, nil)
	return left
}

// addBinned adds the tree's value for each of some binned rows to its score.
func (t *Tree) addBinned(bins []uint8, width int, scores []float64) {
	var buffer [sample.BlockRows]int32
	places, nodes := buffer[:len(scores)], t.nodes
	for range t.depth {
		for i, at := range places {
			n := &nodes[at]
			places[i] = n.left + int32(one(bins[i*width+int(n.feature)] > n.bin))
		}
	}
	for i, at := range places {
		scores[i] += t.values[at][0]
	}
}

// add adds the tree's values for each row to its scores, a column for each.
func (t *Tree) add(rows, scores sample.Block) {
	var buffer [sample.BlockRows]int32
	places, nodes := buffer[:scores.Rows()], t.nodes
	for range t.depth {
		for i, at := range places {
			n := &nodes[at]
			places[i] = n.left + int32(one(rows[n.feature][i] > n.threshold))
		}
	}
	for k, column := range scores {
		for i, at := range places {
			column[i] += t.values[at][k]
		}
	}
}

// Predict takes at most [sample.BlockRows] rows. For a classifier it returns a column of probabilities for each class.
// For a regression it returns the predictions, and their standard errors across the members.
func (m *Model) Predict(rows sample.Block) sample.Block {
	width, n := max(len(m.Classes), 1), rows.Rows()
	means, scores, squares := newBlock(width, n), newBlock(width, n), make([]float64, n)
	for seen, trees := range m.Members {
		m.predictMember(trees, rows, scores)
		share := 1 / float64(seen+1)
		for k, column := range scores {
			for i, x := range column {
				step := x - means[k][i]
				means[k][i] += step * share
				squares[i] += step * (x - means[k][i])
			}
		}
	}
	if m.Classes != nil {
		return means
	}
	members := float64(len(m.Members))
	for i, sum := range squares {
		squares[i] = math.Sqrt(max(sum, 0) / max(members-1, 1) / members)
	}
	return append(means, squares)
}

func (m *Model) predictMember(trees []*Tree, rows, scores sample.Block) {
	for _, column := range scores {
		clear(column)
	}
	if m.Kind == Forest {
		trees[0].add(rows, scores)
		return
	}
	outputs := scores[len(scores)-len(m.Base):] // Of two classes, the first keeps a score of zero.
	for k, column := range outputs {
		for i := range column {
			column[i] = m.Base[k]
		}
	}
	for i, tree := range trees {
		tree.add(rows, outputs[i%len(outputs):][:1])
	}
	switch len(m.Classes) {
	case 0:
	case 2:
		for i, score := range scores[1] {
			scores[1][i] = 1 / (1 + math.Exp(-score))
			scores[0][i] = 1 - scores[1][i]
		}
	default:
		row := make([]float64, len(scores))
		for i := range scores[0] {
			for k := range row {
				row[k] = scores[k][i]
			}
			normaliser := logSumExp(row, 1)
			for k, score := range row {
				scores[k][i] = math.Exp(score - normaliser)
			}
		}
	}
}

func newBlock(columns, rows int) (block sample.Block) {
	for range columns {
		block = append(block, make([]float64, rows))
	}
	return block
}
