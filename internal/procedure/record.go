package procedure

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// No type holds a row, so SQL sees a whole record as its fields.

// spellOutRecords puts the fields of a record in the place of r and of r.*, unless the statement gives that name to something else.
func (l *linker) spellOutRecords(root ast.Node) {
	l.taken = namesGiven(root)
	whole := func(e ast.Expr) ast.Expr {
		if ref, ok := e.(*ast.ColumnRef); ok && l.Wins != ast.ColumnWins { // Otherwise only the binder could tell.
			if r := l.fieldsOf(ref.Parts, ref.Pos); r != nil {
				return r
			}
		}
		return nil
	}
	ast.Replace(whole, root)
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Query:
			ast.Replace(whole, n.Body, n.OrderBy)
		case *ast.Row:
			n.Fields = l.spread(n.Fields...)
		case *ast.Values:
			for i, list := range n.Rows {
				n.Rows[i] = l.spread(list...)
			}
		case *ast.Select:
			var items []ast.SelectItem
			for _, item := range n.Items {
				for _, item.Expr = range l.spread(item.Expr) {
					items = append(items, item)
				}
			}
			n.Items = items
		}
		return true
	})
}

func namesGiven(root ast.Node) (names []string) {
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.TableRef:
			names = append(names, n.Last(), n.Alias.Name)
		case *ast.DerivedTable:
			names = append(names, n.Alias.Name)
		case *ast.AnalyticCall:
			names = append(names, n.Alias.Name)
		case *ast.TableFunction:
			names = append(names, n.Alias.Name)
		case *ast.Join:
			names = append(names, n.Alias.Name)
		case *ast.Select:
			for _, item := range n.Items {
				names = append(names, item.Alias)
			}
		}
		return true
	})
	return names
}

// fieldsOf returns nil unless a name is that of a whole record.
func (l *linker) fieldsOf(name []string, pos ast.Pos) *ast.Row {
	d, field := l.names.resolve(name)
	if d == nil || !d.record || field != "" || slices.Contains(l.taken, name[0]) {
		return nil
	}
	s := l.shapeOf(d)
	if s == nil {
		l.err = unassigned(d)
		return nil
	}
	r := &ast.Row{Pos: pos, Names: s.names}
	for i, field := range s.names {
		if slices.Index(s.names, field) < i {
			l.err = sqlerr.Unsupported("a whole record that has two fields named %q", field)
		}
		r.Fields = append(r.Fields, &ast.ColumnRef{Name: ast.Name{Pos: pos, Parts: append(slices.Clip(name), field)}, Variable: &ast.Variable{}})
	}
	return r
}

func (l *linker) spread(list ...ast.Expr) (all []ast.Expr) {
	for _, e := range list {
		var r *ast.Row
		if star, ok := e.(*ast.Star); ok && len(star.Qualifier) > 0 {
			r = l.fieldsOf(star.Qualifier, star.Pos)
		}
		if r == nil {
			all = append(all, e)
		} else {
			all = append(all, r.Fields...)
		}
	}
	return all
}
