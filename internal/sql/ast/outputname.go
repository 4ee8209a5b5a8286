package ast

// Name returns the name of the item's output column.
func (item SelectItem) Name() string {
	if item.Alias != "" {
		return item.Alias
	}
	name, _ := impliedName(item.Expr)
	return name
}

// impliedName follows PostgreSQL, where a column's or function's name is firm and outlives a cast.
func impliedName(e Expr) (name string, firm bool) {
	inherit := func(from Expr, otherwise string) (string, bool) {
		if name, firm := impliedName(from); firm {
			return name, true
		}
		return otherwise, false
	}
	switch e := e.(type) {
	case *ColumnRef:
		return e.Last(), true
	case *Call:
		return e.Name.Last(), true
	case *Field:
		return e.Name, true
	case *Exists:
		return "exists", true
	case *Row:
		return "row", true
	case *Array:
		return "array", true
	case *Subscript:
		return impliedName(e.Operand)
	case *Collate:
		return impliedName(e.Operand)
	case *Cast:
		if e.Named != nil {
			return *e.Named, true
		} else if e.Type.Name == "" {
			return impliedName(e.Operand)
		}
		return inherit(e.Operand, e.Type.Name)
	case *Case:
		return inherit(e.Else, "case")
	case *Subquery:
		if sel, ok := e.Query.Body.(*Select); ok && len(sel.Items) == 1 {
			return sel.Items[0].Name(), true
		}
	}
	return "?column?", false
}
