package pseudo

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// Find returns the first expression under some roots that matches, or nil. It leaves subqueries alone.
func Find(match func(ast.Expr) bool, roots ...any) (found ast.Expr) {
	ast.Inspect(roots, func(n ast.Node) bool {
		if e, ok := n.(ast.Expr); ok && found == nil && match(e) {
			found = e
		}
		_, isQuery := n.(*ast.Query)
		return found == nil && !isQuery
	})
	return found
}

// ReadsColumnOrQuery reports whether e reads a pseudo-column or holds a subquery.
func ReadsColumnOrQuery(e ast.Expr) bool {
	return Find(func(part ast.Expr) bool {
		ref, ok := part.(*ast.ColumnRef)
		return HoldsQuery(part) || ok && strings.HasPrefix(ref.Parts[0], ast.PseudoTable)
	}, e) != nil
}

// CountsRows matches ROWNUM within CONNECT BY.
func CountsRows(e ast.Expr) bool {
	ref, ok := e.(*ast.ColumnRef)
	return ok && ref.Parts[0] == LevelTable && ref.Last() == "rownum"
}

// HoldsQuery matches the expressions that have a subquery as an operand.
func HoldsQuery(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.Subquery, *ast.Exists:
		return true
	case *ast.In:
		return e.Query != nil
	case *ast.Quantified:
		return e.Query != nil
	}
	return false
}

// Bare returns the name of a column that has no qualifier, and "" for anything else.
func Bare(e ast.Expr) string {
	if ref, ok := e.(*ast.ColumnRef); ok && len(ref.Parts) == 1 {
		return ref.Last()
	}
	return ""
}
