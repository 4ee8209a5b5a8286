package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// selectedFrom binds the tables that a SELECT reads.
func (b *Binder) selectedFrom(sel *ast.Select, orderBy []ast.OrderItem, parent *scope) (plan.Node, names) {
	if !b.Dialect.Teradata() {
		return b.from(sel.From, nil, names{}, parent)
	}
	var node plan.Node
	var visible names
	if sel.From != nil {
		node, visible = b.from(sel.From, nil, names{}, &scope{parent: parent, joining: sel})
	}
	return b.from(b.impliedTables(visible, parent, sel.Items, sel.Where, sel.GroupBy, sel.Having, sel.Qualify, orderBy), node, visible, parent)
}

// joinImplied joins to the rows of a change the tables that its clauses imply, and returns the names that they can then use.
func (b *Binder) joinImplied(c *change, visible names, parent *scope, clauses ...any) names {
	if implied := b.impliedTables(visible, parent, clauses...); implied != nil {
		c.input, visible = b.from(implied, c.input, visible, parent)
		c.repeats = true
	}
	return visible
}

// impliedTables returns the tables that qualify names in clauses, and that neither visible nor parent has.
// Teradata joins those as if FROM listed them.
func (b *Binder) impliedTables(visible names, parent *scope, clauses ...any) (tables []ast.TableExpr) {
	if !b.Dialect.Teradata() {
		return nil
	}
	s := &scope{names: visible, parent: parent}
	var seen []string
	note := func(pos ast.Pos, qualifier []string) {
		if len(qualifier) == 0 {
			return
		}
		name := qualifier[len(qualifier)-1]
		if s.hasTable(name) || slices.Contains(seen, name) {
			return
		}
		seen = append(seen, name)
		if ref := (&ast.TableRef{Name: ast.Name{Pos: pos, Parts: qualifier}}); b.isReadable(ref, s) {
			tables = append(tables, ref)
		}
	}
	ast.Inspect(clauses, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.ColumnRef:
			if n.Keys == nil && n.Variable == nil {
				note(n.Pos, n.Parts[:len(n.Parts)-1])
			}
		case *ast.Star:
			note(n.Pos, n.Qualifier)
		case *ast.Query: // It joins what it lacks by itself.
		default:
			return true
		}
		return false
	})
	return tables
}

// isReadable reports whether ref names anything. If not, the column that it qualifies has the better error.
func (b *Binder) isReadable(ref *ast.TableRef, s *scope) bool {
	if s.common(ref.Name) != nil || b.recordedSource(ref) != nil {
		return true
	}
	if b.view != nil && !b.view.defining {
		return false
	}
	relation, err := b.Catalog.Relation(ref.Parts)
	return err == nil && relation != nil
}
