package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

func (p *parser) atQuantifier() bool { return p.at("any") || p.at("some") || p.at("all") }

// quantified parses ANY, SOME or ALL with a subquery, an array or a list.
func (p *parser) quantified(pos ast.Pos, op string, left ast.Expr) ast.Expr {
	e := &ast.Quantified{Pos: pos, Op: op, Left: left}
	word := p.take()
	if word == "all" {
		e.Quantifier = ast.All
	}
	if e.Query, e.List = p.queryOrList(); len(e.List) > 1 && p.dialect == dialect.Postgres {
		p.invalid(ast.Pos(e.List[1].Position()), "%s takes a subquery or one array, such as ARRAY[1, 2]", strings.ToUpper(word))
	}
	if len(e.List) == 1 && (!p.dialect.Teradata() || !isPlainValue(e.List[0])) {
		e.Array, e.List = e.List[0], nil
	}
	if strings.Contains(op, "~~") {
		p.quantifiedPatterns(e)
	}
	if all := e.Quantifier == ast.All; e.List != nil && (op == "=" && !all || op == "<>" && all) {
		return &ast.In{Pos: pos, Operand: left, List: e.List, Not: all}
	}
	return e
}

// isPlainValue reports whether e is a literal that spells no array.
func isPlainValue(e ast.Expr) bool {
	literal, ok := e.(*ast.Literal)
	return ok && !strings.HasPrefix(literal.Text, "{")
}

// membership parses what follows [NOT] IN. Teradata allows a quantifier, or one value without parentheses.
func (p *parser) membership(pos ast.Pos, left ast.Expr, not bool) ast.Expr {
	e := &ast.In{Pos: pos, Operand: left, Not: not}
	switch {
	case p.atQuantifier() && not:
		return p.quantified(pos, "<>", left)
	case p.atQuantifier():
		return p.quantified(pos, "=", left)
	case p.dialect.Teradata() && !p.at("("):
		e.List = []ast.Expr{p.rightOperand(patternLevel)}
	default:
		e.Query, e.List = p.queryOrList()
	}
	return e
}
