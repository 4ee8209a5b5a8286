package plan

import "slices"

// Inputs returns the nodes that n reads, other than those of its subqueries.
func Inputs(n Node) []Node {
	switch n := n.(type) {
	case *Project:
		return []Node{n.Input}
	case *Filter:
		return []Node{n.Input}
	case *Join:
		return []Node{n.Left, n.Right}
	case *Aggregate:
		return []Node{n.Input}
	case *Window:
		return []Node{n.Input}
	case *Unnest:
		return []Node{n.Input}
	case *Sort:
		return []Node{n.Input}
	case *Lock:
		return []Node{n.Input}
	case *Operate:
		return n.inputs()
	case *SetOp:
		var inputs []Node
		for _, b := range n.Branches {
			inputs = append(inputs, b.Input)
		}
		return inputs
	case *With:
		var inputs []Node
		for _, t := range n.Tables {
			inputs = append(inputs, t.Body.Input)
		}
		return append(inputs, n.Input)
	}
	return nil
}

// Exprs returns the expressions that n itself evaluates.
func Exprs(n Node) []Expr {
	var exprs []Expr
	add := func(e *Expr) {
		if *e != nil {
			exprs = append(exprs, *e)
		}
	}
	switch n := n.(type) {
	case *Scan:
		if n.Access != nil {
			n.Access.eachExpr(add)
		}
	case *Lock:
		for _, row := range n.Rows {
			exprs = append(exprs, row.ID)
		}
	case *Operate:
		return n.exprs()
	case *Values:
		return slices.Concat(n.Rows...)
	case *Project:
		return n.Exprs
	case *Filter:
		add(&n.Condition)
	case *Join:
		add(&n.On)
	case *Aggregate:
		for _, key := range n.Keys {
			exprs = append(exprs, key)
		}
		for _, m := range n.Measures {
			m.EachExpr(add)
		}
	case *Window:
		for _, m := range n.Measures {
			m.EachExpr(add)
		}
	case *Unnest:
		for _, s := range n.Series {
			exprs = append(exprs, s.Call)
		}
	case *Sort:
		eachKey(n.Keys, add)
		add(&n.Limit)
		add(&n.Offset)
	}
	return exprs
}

// EachExpr visits the place of each expression that m evaluates for a row.
func (m *Measure) EachExpr(visit func(*Expr)) {
	for i := range m.Args {
		visit(&m.Args[i])
	}
	eachKey(m.OrderBy, visit)
	if m.Filter != nil {
		visit(&m.Filter)
	}
	if m.Over != nil {
		for i := range m.Over.PartitionBy {
			visit(&m.Over.PartitionBy[i])
		}
		eachKey(m.Over.OrderBy, visit)
	}
}

func eachKey(keys []SortKey, visit func(*Expr)) {
	for i := range keys {
		visit(&keys[i].Expr)
	}
}

// Uses reports whether match holds for any part of any expression at or under n.
func Uses(n Node, match func(Expr) bool) bool {
	return slices.ContainsFunc(Exprs(n), func(e Expr) bool { return Contains(e, match) }) ||
		slices.ContainsFunc(Inputs(n), func(input Node) bool { return Uses(input, match) })
}

// Subqueries returns the subqueries in n's own expressions, without those nested in them.
func Subqueries(n Node) []*Subquery {
	var found []*Subquery
	var search func(exprs []Expr)
	search = func(exprs []Expr) {
		for _, e := range exprs {
			if s, ok := e.(*Subquery); ok {
				found = append(found, s)
			}
			search(Args(e))
		}
	}
	search(Exprs(n))
	return found
}

// Walk visits n and then every node under it, those of subqueries included.
func Walk(n Node, visit func(Node)) {
	visit(n)
	for _, s := range Subqueries(n) {
		Walk(s.Input, visit)
	}
	for _, input := range Inputs(n) {
		Walk(input, visit)
	}
}

// EachScan visits the scans at or under root.
func EachScan(root Node, visit func(*Scan)) {
	Walk(root, func(n Node) {
		if scan, ok := n.(*Scan); ok {
			visit(scan)
		}
	})
}

// AtMostOneRow reports whether n is sure to produce no more than one row.
func AtMostOneRow(n Node) bool {
	switch n := n.(type) {
	case *Values:
		return len(n.Rows) <= 1
	case *Aggregate:
		return len(n.Keys) == 0 && n.Sets == nil
	case *Project, *Filter, *Window, *Lock:
		return AtMostOneRow(Inputs(n)[0])
	case *With:
		return AtMostOneRow(n.Input)
	case *Sort:
		limit, ok := n.Limit.(*Const)
		return ok && limit.Value.Int() <= 1 || AtMostOneRow(n.Input)
	}
	return false
}

// OuterCommons returns the ids of the common tables that root reads and that are defined outside it.
func OuterCommons(root Node) (ids []int) {
	defined := map[int]bool{}
	Walk(root, func(n Node) {
		switch n := n.(type) {
		case *With:
			for _, t := range n.Tables {
				defined[t.ID] = true
			}
		case *CommonScan:
			if !defined[n.Table.ID] {
				ids = append(ids, n.Table.ID)
			}
		}
	})
	return ids
}
