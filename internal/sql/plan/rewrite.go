package plan

import "slices"

// Rebuild returns a copy of n with other inputs, given in the order of [Inputs], and with what
// expr makes of each of its expressions. The copy has the same columns, in slices of its own.
func Rebuild(n Node, inputs []Node, expr func(Expr) Expr) Node {
	change := func(e *Expr) {
		if *e != nil {
			*e = expr(*e)
		}
	}
	switch n := n.(type) {
	case *Scan:
		c := *n
		c.Columns, c.Fields = slices.Clone(n.Columns), slices.Clone(n.Fields)
		if n.Access != nil {
			c.Access = n.Access.clone()
			c.Access.eachExpr(change)
		}
		return &c
	case *Values:
		c := &Values{Columns: slices.Clone(n.Columns), Rows: make([][]Expr, len(n.Rows))}
		for i, row := range n.Rows {
			c.Rows[i] = changed(row, change)
		}
		return c
	case *Project:
		return &Project{Input: inputs[0], Columns: slices.Clone(n.Columns), Exprs: changed(n.Exprs, change)}
	case *Filter:
		return &Filter{Input: inputs[0], Condition: expr(n.Condition)}
	case *Join:
		c := *n
		c.Left, c.Right = inputs[0], inputs[1]
		change(&c.On)
		return &c
	case *Aggregate:
		c := *n
		c.Input, c.Keys, c.Measures = inputs[0], slices.Clone(n.Keys), changedMeasures(n.Measures, change)
		return &c
	case *Window:
		return &Window{Input: inputs[0], Measures: changedMeasures(n.Measures, change)}
	case *Unnest:
		return &Unnest{Input: inputs[0], Ordinality: n.Ordinality, Series: changed(n.Series, func(s *Series) {
			s.Call = &Call{Call: s.Call.Call, Args: changed(s.Call.Args, change)}
		})}
	case *Sort:
		c := &Sort{Input: inputs[0], Keys: slices.Clone(n.Keys), Limit: n.Limit, Offset: n.Offset}
		eachKey(c.Keys, change)
		change(&c.Limit)
		change(&c.Offset)
		return c
	case *Lock:
		c := *n
		c.Input = inputs[0]
		return &c
	case *Operate:
		return n.over(inputs)
	case *SetOp:
		c := &SetOp{Op: n.Op, All: n.All, Columns: slices.Clone(n.Columns), Recurs: n.Recurs}
		for i, b := range n.Branches {
			c.Branches = append(c.Branches, Branch{Input: inputs[i], Columns: slices.Clone(b.Columns)})
		}
		return c
	case *With:
		c := &With{Input: inputs[len(n.Tables)]}
		for i, t := range n.Tables {
			table := *t
			table.Body = Branch{Input: inputs[i], Columns: slices.Clone(t.Body.Columns)}
			c.Tables = append(c.Tables, &table)
		}
		return c
	case *CommonScan:
		return &CommonScan{Table: n.Table, Columns: slices.Clone(n.Columns), Sources: slices.Clone(n.Sources)}
	}
	part := n.(*PartScan)
	return &PartScan{Part: part.Part, Columns: slices.Clone(part.Columns)}
}

func changed[T any](items []T, change func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		change(&items[i])
	}
	return items
}

func changedMeasures(measures []*Measure, change func(*Expr)) []*Measure {
	return changed(measures, func(place **Measure) {
		m := **place
		m.Args, m.OrderBy = slices.Clone(m.Args), slices.Concat(m.OrderBy)
		if m.Over != nil {
			m.Over = &Over{PartitionBy: slices.Clone(m.Over.PartitionBy), OrderBy: slices.Clone(m.Over.OrderBy), Frame: m.Over.Frame}
		}
		m.EachExpr(change)
		*place = &m
	})
}

// Rewriter copies plans, subqueries and all. Any of its parts may be nil.
type Rewriter struct {
	// Columns gives the expressions to read in place of some columns, which are defined outside of what is copied.
	Columns map[*Column]Expr
	// Before returns what stands for an original node and all under it, or nil to have it copied.
	Before func(Node) Node
	// After returns what stands for a node that has just been copied, which it may change.
	After func(Node) Node
}

// Node returns the copy of n.
func (r Rewriter) Node(n Node) Node {
	if r.Before != nil {
		if replacement := r.Before(n); replacement != nil {
			return replacement
		}
	}
	inputs := Inputs(n)
	for i, input := range inputs {
		inputs[i] = r.Node(input)
	}
	if n = Rebuild(n, inputs, r.Expr); r.After != nil {
		return r.After(n)
	}
	return n
}

// Expr returns the copy of e, which is e itself if it has no subquery and none of Columns.
func (r Rewriter) Expr(e Expr) Expr {
	return Replace(e, func(part Expr) Expr {
		switch part := part.(type) {
		case *Column:
			return r.Columns[part]
		case *Subquery:
			c := *part
			c.Input, c.Args = r.Node(part.Input), changed(part.Args, func(arg *Expr) { *arg = r.Expr(*arg) })
			return &c
		}
		return nil
	})
}

// Query returns the copy of q. Its parts are shared.
func (r Rewriter) Query(q *Query) *Query {
	c := *q
	c.Input = r.Node(q.Input)
	return &c
}

// Correlated reports whether anything at or under root reads a column that is defined outside it.
func Correlated(root Node) bool {
	defined := map[*Column]bool{}
	Walk(root, func(n Node) {
		switch n := n.(type) {
		case *Filter, *Join, *Sort, *Lock, *With:
		case *Project:
			for i, c := range n.Columns {
				defined[c] = defined[c] || n.Exprs[i] != Expr(c)
			}
		default:
			for _, c := range n.Output() {
				defined[c] = true
			}
		}
	})
	return Uses(root, func(e Expr) bool {
		if form, ok := e.(*Form); ok && form.Var != nil {
			defined[form.Var] = true
		}
		column, ok := e.(*Column)
		return ok && !defined[column]
	})
}
