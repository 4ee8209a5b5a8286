package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// rowLimits says how many rows meet ROWNUM op a. A row that fails takes no number, so all after it fail too. NULL is for all.
var rowLimits = map[string]callRule{
	"<=": formula("greatest(floor(a), 0)::int8"),
	"<":  formula("greatest(ceil(a) - 1, 0)::int8"),
	"=":  formula("CASE WHEN a = 1 THEN 1 ELSE 0 END::int8"),
	">":  formula("CASE WHEN a < 1 THEN NULL ELSE 0 END::int8"),
	">=": formula("CASE WHEN a <= 1 THEN NULL ELSE 0 END::int8"),
	"<>": formula("CASE WHEN a < 1 OR a <> floor(a) THEN NULL ELSE coalesce(a - 1, 0) END::int8"),
}

// countedRows binds a WHERE that also counts rows, and adds to s the columns that it computes.
func (b *Binder) countedRows(node plan.Node, sel *ast.Selection, s *scope) plan.Node {
	keys := orderOf(node)
	if node = b.where(node, sel.Condition, s); sel.OrderBy != nil {
		sorted := b.extend(node)
		keys = b.byChoices(b.sortKeys(sel.OrderBy, s.in("ORDER BY", 0)))
		for i, key := range keys {
			keys[i].Expr = sorted.column(key.Expr)
		}
		node = sorted.node()
	}
	switch limit := b.selectionLimit(sel, s.parent); {
	case limit == nil:
	case readsColumn(limit):
		node = b.numberedRange(node, keys, limit, nil, sel)
	default:
		node = &plan.Sort{Input: node, Keys: slices.Clone(keys), Limit: limit}
	}
	s.tables = slices.Clip(s.tables)
	if sel.Numbered {
		var number *plan.Column
		if node, number = b.numberRows(node, "row_number", &plan.Over{OrderBy: slices.Clone(keys)}); keys != nil {
			node = &plan.Sort{Input: node, Keys: []plan.SortKey{{Expr: number}}}
		}
		s.tables = append(s.tables, pseudoTable(ast.PseudoTable, "rownum", number))
	}
	drawn := b.extend(node)
	for _, c := range sel.Shared {
		s.tables = append(s.tables, pseudoTable(c.Table, c.Name, drawn.add(c.Name, b.expr(c.Args[0], s.in("WHERE", 0)))))
	}
	return drawn.node()
}

func pseudoTable(name, column string, value plan.Expr) table {
	return single(name, []field{{name: column, expr: value}}).tables[0]
}

func (b *Binder) selectionLimit(sel *ast.Selection, parent *scope) plan.Expr {
	var limits []plan.Expr
	for _, count := range sel.Counts {
		bound := b.oracleNumber(b.expr(count.Bound, &scope{parent: parent, clause: "a condition on ROWNUM"}), count.Bound)
		limits = append(limits, rowLimits[count.Op](b, []plan.Expr{bound}, count.Bound))
	}
	if limits == nil {
		return b.rowCount(sel.Limit, "LIMIT", sqlerr.InvalidRowCountInLimit, parent)
	}
	return b.apply("least", sel, limits...)
}

// orderOf returns the keys that a subquery has sorted a node's rows by, if the node still has them.
func orderOf(node plan.Node) []plan.SortKey {
	var keys []plan.SortKey
	renamed := func(now []*plan.Column, was []plan.Expr) []plan.SortKey {
		keys = slices.Clone(keys)
		for i, key := range keys {
			place := slices.Index(was, key.Expr)
			if place < 0 {
				return nil
			}
			keys[i].Expr = now[place]
		}
		return keys
	}
	switch n := node.(type) {
	case *plan.Sort:
		if len(n.Keys) > 0 {
			return n.Keys
		}
		return orderOf(n.Input)
	case *plan.Filter:
		return orderOf(n.Input)
	case *plan.With:
		return orderOf(n.Input)
	case *plan.Project:
		keys = orderOf(n.Input)
		return renamed(n.Columns, n.Exprs)
	case *plan.CommonScan:
		keys = orderOf(n.Table.Body.Input)
		return renamed(n.Columns, asExprs(n.Sources))
	}
	return nil
}
