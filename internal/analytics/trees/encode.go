package trees

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
)

// format is the version of a tree's text.
const format = 1

// document is the text of one tree. The first of a model also has what the trees share.
type document struct {
	Format int           `json:"format"`
	Model  *header       `json:"model,omitempty"`
	Nodes  []encodedNode `json:"nodes"` // The root comes first, and children after their parent.
}

type header struct {
	Kind     Kind      `json:"kind"`
	Members  int       `json:"members"`
	Rounds   int       `json:"rounds"`
	Features []string  `json:"features"`
	Classes  []int32   `json:"classes,omitempty"`
	Base     []float64 `json:"base,omitempty"`
}

// encodedNode is a leaf, with a value, or a split, whose right child follows its left.
type encodedNode struct {
	Feature   *uint16   `json:"feature,omitempty"`
	Threshold *float64  `json:"threshold,omitempty"`
	Left      int       `json:"left,omitempty"`
	Value     []float64 `json:"value,omitempty"`
}

// Encode returns the JSON text of one of a member's trees.
func (m *Model) Encode(member, tree int) ([]byte, error) {
	d, t := document{Format: format}, m.Members[member][tree]
	if member == 0 && tree == 0 {
		d.Model = &header{m.Kind, len(m.Members), len(m.Members[0]) / m.TreesInRound(), m.Features, m.Classes, m.Base}
	}
	for at := range t.nodes {
		if n := &t.nodes[at]; t.values[at] == nil {
			d.Nodes = append(d.Nodes, encodedNode{Feature: &n.feature, Threshold: &n.threshold, Left: int(n.left)})
		} else {
			d.Nodes = append(d.Nodes, encodedNode{Value: t.values[at]})
		}
	}
	return json.Marshal(d)
}

// Decode rebuilds a model from the texts of all its trees, in order. Its errors say what is wrong with them.
func Decode(texts [][]byte) (*Model, error) {
	var m *Model
	var inMember int
	for i, text := range texts {
		var d document
		if err := json.Unmarshal(text, &d); err != nil || d.Format == 0 {
			return nil, fmt.Errorf("tree %d is not a tree in Tarn's JSON form", i+1)
		}
		if d.Format != format {
			return nil, fmt.Errorf("its trees have format %d, and this server reads format %d", d.Format, format)
		}
		if (d.Model != nil) != (i == 0) {
			return nil, errors.New("it does not hold exactly one first tree")
		}
		if h := d.Model; h != nil {
			m = &Model{Kind: h.Kind, Features: h.Features, Classes: h.Classes, Base: h.Base}
			if !h.describes(m) {
				return nil, errors.New("the description in its first tree is not valid")
			}
			if inMember = h.Rounds * m.TreesInRound(); h.Members*inMember != len(texts) {
				return nil, fmt.Errorf("it has %d trees, but was trained with %d", len(texts), h.Members*inMember)
			}
		}
		tree := m.decodeTree(d.Nodes)
		if tree == nil {
			return nil, fmt.Errorf("the nodes of tree %d do not form a tree of this model", i+1)
		}
		if i%inMember == 0 {
			m.Members = append(m.Members, nil)
		}
		m.Members[i/inMember] = append(m.Members[i/inMember], tree)
	}
	if m == nil {
		return nil, errors.New("it has no rows")
	}
	return m, nil
}

func (h *header) describes(m *Model) bool {
	const most = 1 << 20
	sized := min(h.Members, h.Rounds, len(h.Features)) > 0 && max(h.Members, h.Rounds) <= most && len(h.Features) <= math.MaxUint16
	classed := h.Classes == nil || len(h.Classes) >= 2 && len(h.Classes) <= MaxClasses && slices.IsSorted(h.Classes)
	return sized && classed && (h.Kind == Forest && h.Rounds == 1 || h.Kind == Boosted && len(h.Base) == m.TreesInRound())
}

// decodeTree returns nil unless every path through the nodes ends at a leaf.
func (m *Model) decodeTree(nodes []encodedNode) *Tree {
	width := 1
	if m.Kind == Forest {
		width = max(len(m.Classes), 1)
	}
	t, depths := &Tree{nodes: make([]node, len(nodes)), values: make([][]float64, len(nodes))}, make([]int, len(nodes))
	for at, n := range nodes {
		switch {
		case len(n.Value) == width:
			t.setLeaf(at, depths[at], n.Value)
		case n.Feature == nil || n.Threshold == nil || int(*n.Feature) >= len(m.Features) || n.Left <= at || n.Left >= len(nodes)-1:
			return nil
		case depths[at] == MaxDepth || depths[n.Left]+depths[n.Left+1] > 0:
			return nil
		default:
			t.nodes[at] = node{threshold: *n.Threshold, left: int32(n.Left), feature: *n.Feature}
			depths[n.Left], depths[n.Left+1] = depths[at]+1, depths[at]+1
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	return t
}
