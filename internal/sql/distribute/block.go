package distribute

import (
	"math/bits"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// items is a set of a block's tables and tests, a bit for each.
type items uint64

// maxItems bounds the tables, and the tests, of one block. More make nested blocks.
const maxItems = 32

// block is a run of inner joins and filters, which may be done in any order.
type block struct {
	*global
	root   plan.Node
	tables []*relation
	stored []float64 // The rows of each before its filters.
	links  []link
	tests  []test
	// equal holds sets of keys, each of one table, that the links make equal.
	equal   [][]key
	carried []carried
	testing map[plan.Node]bool // The filters that have been built for tests.
}

// link is a condition on several tables.
type link struct {
	condition plan.Expr
	tables    items
	share     float64 // Of the rows that pass, unless it equates two keys.
}

// test is a condition that has subqueries. It is placed by cost, like a table.
type test struct {
	filter *plan.Filter
	tables items
	needs  []need
}

type key struct {
	plan.Expr
	table int
}

func inBlock(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Filter:
		return !varies(n.Condition) && len(plan.Subqueries(n)) <= maxItems
	case *plan.Join:
		return n.Kind == ast.InnerJoin && !n.Lateral && (n.On == nil || !varies(n.On) && len(plan.Subqueries(n)) <= maxItems)
	}
	return false
}

func (p *global) block(root plan.Node) *relation {
	var leaves []plan.Node
	var conditions []plan.Expr
	joins, subqueries := 0, 0
	var gather func(n plan.Node)
	gather = func(n plan.Node) {
		if !inBlock(n) || joins+1 >= maxItems || subqueries+len(plan.Subqueries(n)) > maxItems {
			leaves = append(leaves, n)
			return
		}
		joins, subqueries = joins+len(plan.Inputs(n))-1, subqueries+len(plan.Subqueries(n))
		for _, input := range plan.Inputs(n) {
			gather(input)
		}
		for _, e := range plan.Exprs(n) {
			conditions = append(conditions, plan.Conjuncts(e)...)
		}
	}
	gather(root)
	b := &block{global: p, root: root, testing: map[plan.Node]bool{}}
	for _, leaf := range leaves {
		r := p.relation(leaf)
		b.tables, b.stored = append(b.tables, r), append(b.stored, r.rows)
	}
	b.sortOut(conditions)
	r := b.order()
	r.columns = root.Output()
	return r
}

// sortOut makes each condition a filter of one table, a link or a test.
func (b *block) sortOut(conditions []plan.Expr) {
	var columns []*plan.Column
	for _, t := range b.tables {
		columns = append(columns, t.columns...)
	}
	own := make([][]plan.Expr, len(b.tables))
	for _, e := range conditions {
		tables := b.tablesOf(e)
		switch {
		case plan.Contains(e, plan.IsSubquery):
			filter := &plan.Filter{Condition: e}
			b.tests = append(b.tests, test{filter, tables, b.needsOf(filter, columns)})
		case bits.OnesCount64(uint64(tables)) > 1:
			b.addLink(e, tables)
		default: // A constant goes to every table, as it may be what keeps their conditions from failing.
			for i := range own {
				if tables == 0 || tables.has(i) {
					own[i] = append(own[i], e)
				}
			}
		}
	}
	b.surveyColumns()
	for i, t := range b.tables {
		if own[i] != nil {
			filter := &plan.Filter{Condition: plan.Logic(plan.And, own[i]...)}
			b.tables[i] = &relation{columns: t.columns, rows: max(t.rows*b.sizes.Share(filter.Condition).Rows, 1)}
			b.apply(b.tables[i], filter, t, nil, nil)
		}
		b.tables[i].width = b.widthOf(1 << i)
	}
}

func (s items) has(i int) bool          { return s&(1<<i) != 0 }
func (s items) covers(other items) bool { return s&other == other }

func (b *block) tablesOf(e plan.Expr) (tables items) {
	for i, t := range b.tables {
		if plan.Reads(e, t.columns) {
			tables |= 1 << i
		}
	}
	return tables
}

func (b *block) addLink(e plan.Expr, tables items) {
	l := link{condition: e, tables: tables, share: b.sizes.Share(e).Rows}
	if len(plan.Disjuncts(e)) > 1 {
		l.share = max(l.share, 0.3) // The tables have been filtered by what it implies.
	}
	first, last := bits.TrailingZeros64(uint64(tables)), bits.Len64(uint64(tables))-1
	for _, keys := range pairsIn([]plan.Expr{e}, b.tables[first].columns, b.tables[last].columns) {
		b.equate(key{keys.near, first}, key{keys.far, last})
		l.share = 1
	}
	b.links = append(b.links, l)
}

func (b *block) equate(x, y key) {
	merged := []key{x, y}
	b.equal = slices.DeleteFunc(b.equal, func(set []key) bool {
		is := func(k key) bool { return plan.Equal(k.Expr, x.Expr) || plan.Equal(k.Expr, y.Expr) }
		joins := slices.ContainsFunc(set, is)
		if joins {
			merged = append(merged, slices.DeleteFunc(set, is)...)
		}
		return joins
	})
	b.equal = append(b.equal, merged)
}

// carried is a column of one of the tables, and the items that must have met before it can be dropped.
type carried struct {
	width        float64
	table, until items
}

func (b *block) surveyColumns() {
	for i, t := range b.tables {
		for j, c := range t.columns {
			column, one := carried{width: widthOf(t.columns[j:j+1], nil), table: 1 << i}, t.columns[j:j+1]
			for _, l := range b.links {
				if l.tables.has(i) && plan.Reads(l.condition, one) {
					column.until |= l.tables
				}
			}
			for k, test := range b.tests {
				if test.tables.has(i) && plan.Reads(test.filter.Condition, one) {
					column.until |= 1 << (len(b.tables) + k)
				}
			}
			if b.readAbove(b.root)(c) {
				column.until = ^items(0)
			}
			b.carried = append(b.carried, column)
		}
	}
}

// widthOf is the bytes in a row of some items that are still to be read.
func (b *block) widthOf(s items) (width float64) {
	for _, c := range b.carried {
		if s.covers(c.table) && !s.covers(c.until) {
			width += c.width
		}
	}
	return width
}
