package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// In Oracle and Teradata nothing escapes in a pattern of LIKE unless ESCAPE says so.

// mayHoldBackslash reports whether a pattern, which may be nil for one that is not written out, needs telling that.
func (p *parser) mayHoldBackslash(pattern ast.Expr) bool {
	constant, ok := pattern.(*ast.Literal)
	return (p.isOracle() || p.dialect.Teradata()) && (!ok || strings.Contains(constant.Text, `\`))
}

func withoutEscapes(pos ast.Pos, pattern ast.Expr) ast.Expr {
	return call(pos, "like_escape", pattern, stringLiteral(pos, ""))
}

// quantifiedPatterns parses the ESCAPE that may follow the patterns of LIKE ANY or ALL.
func (p *parser) quantifiedPatterns(e *ast.Quantified) {
	var escape ast.Expr
	if p.at("escape") {
		if e.Array != nil {
			p.refuse("ESCAPE with an array of patterns")
		}
		p.next()
		escape = p.exprFrom(otherLevel)
	}
	escaped := func(pattern ast.Expr) ast.Expr {
		switch {
		case escape != nil:
			return call(e.Pos, "like_escape", pattern, escape)
		case p.mayHoldBackslash(pattern):
			return withoutEscapes(e.Pos, pattern)
		}
		return pattern
	}
	for i, pattern := range e.List {
		e.List[i] = escaped(pattern)
	}
	if e.Query != nil && (escape != nil || p.mayHoldBackslash(nil)) {
		name := ast.Ident{Pos: e.Pos, Name: "pattern"}
		e.Query = &ast.Query{Pos: e.Pos, Body: &ast.Select{
			Pos:   e.Pos,
			Items: []ast.SelectItem{{Expr: escaped(&ast.ColumnRef{Name: ast.Name{Pos: e.Pos, Parts: []string{name.Name}}})}},
			From:  []ast.TableExpr{&ast.DerivedTable{Pos: e.Pos, Query: e.Query, Alias: ast.Alias{Name: "patterns", Columns: []ast.Ident{name}}}},
		}}
	}
}
