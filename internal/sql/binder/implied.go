package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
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
	return b.withImplied(b.impliedTables(visible, parent, sel.Items, sel.Where, sel.GroupBy, sel.Having, sel.Qualify, orderBy), node, visible, parent)
}

// joinImplied joins to the rows of a change the tables that its clauses imply, and returns the names that they can then use.
func (b *Binder) joinImplied(c *change, visible names, parent *scope, clauses ...any) names {
	if implied := b.impliedTables(visible, parent, clauses...); implied != nil {
		c.input, visible = b.withImplied(implied, c.input, visible, parent)
		c.repeats = true
	}
	return visible
}

// withImplied is [Binder.from] for tables that give way to a listed one of their name.
func (b *Binder) withImplied(implied []ast.TableExpr, node plan.Node, listed names, parent *scope) (plan.Node, names) {
	node, visible := b.from(implied, node, listed, parent)
	for i := len(listed.tables); i < len(visible.tables); i++ {
		visible.tables[i].home.implied = true
	}
	return node, visible
}

// impliedTables returns the tables that qualify names in clauses, and that neither visible nor parent has.
// Teradata joins those as if FROM listed them.
func (b *Binder) impliedTables(visible names, parent *scope, clauses ...any) (tables []ast.TableExpr) {
	if !b.Dialect.Teradata() {
		return nil
	}
	s := &scope{names: visible, parent: parent}
	note := func(pos ast.Pos, qualifier []string) {
		if len(qualifier) == 0 || s.isAnswered(qualifier) {
			return
		}
		ref := &ast.TableRef{Name: ast.Name{Pos: pos, Parts: qualifier}}
		if relation, ok := b.readable(ref, s); ok {
			tables = append(tables, ref)
			s = &scope{names: b.housed(single(ref.Last(), nil), ref, relation), parent: s}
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

// readable reports whether ref names anything, and which relation if it can tell. If not, the column that it qualifies has the better error.
func (b *Binder) readable(ref *ast.TableRef, s *scope) (schema.ID, bool) {
	switch source := b.recordedSource(ref); {
	case s.common(ref.Name) != nil, source != nil && source.Outside:
		return 0, true
	case source != nil:
		return b.relation(ref, source).ID, true
	case b.inStoredView():
		return 0, false
	}
	relation, err := b.Catalog.Relation(ref.Parts)
	if err != nil || relation == nil {
		return 0, false
	}
	return relation.ID, true
}
