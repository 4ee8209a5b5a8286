package plan

import "slices"

// Operate hands rows to the Go body of a table operator, and gives those that it emits. Only a worker can
// run one, and only as the root of a step, in which each of Dimensions is a [PartScan].
type Operate struct {
	Function, Body string
	Spec           []byte
	Input          Branch
	Dimensions     []Branch // Each run of the body has all their rows.
	// Rows that agree in PartitionBy go to one run, one after another, in the order of OrderBy. Each key is a column.
	PartitionBy []*Column
	OrderBy     []SortKey
	Whole       bool // There is just one run.
	Analytic    bool // It needs a node of an ANALYTIC group.
	Columns     []*Column
	Carried     int // How many of the first Columns are copies of the input's first.
}

// Output implements [Node].
func (n *Operate) Output() []*Column { return n.Columns }

// Branches returns the input and then the dimensions.
func (n *Operate) Branches() []Branch { return append([]Branch{n.Input}, n.Dimensions...) }

// Order returns the keys by which the body's input is sorted.
func (n *Operate) Order() (keys []SortKey) {
	for _, c := range n.PartitionBy {
		keys = append(keys, SortKey{Expr: c})
	}
	return append(keys, n.OrderBy...)
}

// Streamed returns the input's columns, followed by the keys of its partitions that are not among them.
func (n *Operate) Streamed() []*Column {
	columns := slices.Clone(n.Input.Columns)
	for _, key := range n.PartitionBy {
		if !slices.Contains(columns, key) {
			columns = append(columns, key)
		}
	}
	return columns
}

func (n *Operate) inputs() (inputs []Node) {
	for _, b := range n.Branches() {
		inputs = append(inputs, b.Input)
	}
	return inputs
}

func (n *Operate) exprs() (exprs []Expr) {
	for _, b := range n.Branches() {
		exprs = append(exprs, AsExprs(b.Columns)...)
	}
	for _, key := range n.Order() {
		exprs = append(exprs, key.Expr)
	}
	return exprs
}

func (n *Operate) over(inputs []Node) *Operate {
	c := *n
	c.Input.Input, c.Dimensions = inputs[0], slices.Clone(n.Dimensions)
	for i := range c.Dimensions {
		c.Dimensions[i].Input = inputs[i+1]
	}
	return &c
}

// Operators returns those at or under root.
func Operators(root Node) (found []*Operate) {
	Walk(root, func(n Node) {
		if op, ok := n.(*Operate); ok {
			found = append(found, op)
		}
	})
	return found
}
