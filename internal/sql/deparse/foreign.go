package deparse

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// tableOperator prints one as stored text can hold it: with no PARTITION BY or ORDER BY.
func (w *writer) tableOperator(op *ast.TableOperator) (string, []field) {
	var clauses []string
	if op.OnTable != nil {
		name := joined(op.OnTable.Parts, ".", Ident)
		if recorded, r := w.recorded(op.OnTable); r != nil && !recorded.Outside {
			name = w.Name(r)
		}
		clauses = append(clauses, "ON ("+name+")")
	} else if op.On != nil {
		query, _ := w.nested(op.On)
		clauses = append(clauses, "ON ("+query+")")
	}
	if op.Options != nil {
		clauses = append(clauses, "USING")
	}
	recorded, needed := w.recorded(op)
	for _, option := range op.Options {
		value := String(option.Value)
		if option.Object != nil && needed != nil {
			value = w.Name(needed)
		} else if option.Object != nil {
			value = joined(option.Object.Parts, ".", Ident)
		}
		clauses = append(clauses, strings.ToUpper(option.Name)+"("+value+")")
	}
	columns := source{open: recorded == nil}
	for i := 0; recorded != nil && i < len(recorded.Columns); i++ {
		columns.fields = append(columns.fields, field{name: recorded.Columns[i].Name, printed: recorded.Columns[i].Name})
	}
	return w.enter(strings.ToUpper(op.Name)+" ("+strings.Join(clauses, " ")+")", "", cmp.Or(op.Alias.Name, op.Name), op.Alias, columns)
}

// foreignColumn prints $path, $path.$name or payload.key, and returns "" for any other name.
func (w *writer) foreignColumn(e *ast.ColumnRef) string {
	if at := slices.Index(e.Parts, ast.PathColumn); at >= 0 {
		return w.scope.printedName(e.Parts[:at]) + joined(e.Parts[at:], ".", Ident)
	} else if e.Keys == nil || len(e.Keys) == 1 && w.scope.source(ast.PayloadColumn) != nil {
		return ""
	}
	return w.scope.printedName(e.Parts[:len(e.Parts)-len(e.Keys)-1]) + ast.PayloadColumn + "." + joined(e.Keys, ".", Ident)
}
