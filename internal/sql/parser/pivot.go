package parser

import (
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

// atReshape tells PIVOT and UNPIVOT from an alias with a list of columns.
func (p *parser) atReshape() bool {
	switch {
	case p.atPair("unpivot", "include"), p.atPair("unpivot", "exclude"):
		return true
	case p.atPair("pivot", "("), p.atPair("unpivot", "("):
		after := p.peek(2).key
		return after != "," && after != ")"
	}
	return false
}

// reshaped parses any PIVOT and UNPIVOT clauses after a table.
func (p *parser) reshaped(table ast.TableExpr) ast.TableExpr {
	for p.atReshape() {
		if p.nest(); p.at("pivot") {
			table = p.pivot(table)
		} else {
			table = p.unpivot(table)
		}
		defer p.unnest()
	}
	return table
}

func (p *parser) pivot(input ast.TableExpr) ast.TableExpr {
	t := &ast.Pivot{Pos: p.next(), Input: input}
	p.expect("(")
	if t.Spreads = commaList(p, p.spread); p.accept("with") {
		t.Totals = commaList(p, p.selectItem)
	}
	p.expect(")")
	t.Alias = p.alias()
	return t
}

func (p *parser) spread() ast.Spread {
	s := ast.Spread{Aggregates: commaList(p, p.selectItem)}
	p.expect("for")
	s.For = oneOrList(p, func() ast.Expr { return &ast.ColumnRef{Name: p.name()} })
	if p.expect("in", "("); p.atQuery() || p.at("any") {
		p.refuse("PIVOT over values that the statement does not list")
	}
	s.Cases = commaList(p, func() ast.PivotCase {
		pos, c := p.tok.pos, ast.PivotCase{}
		var written []string
		value := func() ast.Expr {
			start := p.tok.start
			e := p.exprFrom(otherLevel)
			written = append(written, p.textFrom(start))
			return e
		}
		if c.Values = oneOrList(p, value); len(c.Values) != len(s.For) {
			p.invalid(pos, "this entry has %d values for the %d columns after FOR", len(c.Values), len(s.For))
		}
		if c.Name = strings.Join(written, "_"); p.accept("as") || p.tok.isLabel() {
			c.Name = p.label()
		} else if p.dialect.Teradata() {
			c.Name = foldName(c.Name)
		}
		return c
	})
	p.closeList()
	return s
}

func (p *parser) unpivot(input ast.TableExpr) ast.TableExpr {
	t := &ast.Unpivot{Pos: p.next(), Input: input}
	if t.IncludeNulls = p.acceptPhrase("include", "nulls"); !t.IncludeNulls {
		p.acceptPhrase("exclude", "nulls")
	}
	p.expect("(")
	t.Values = oneOrList(p, p.ident)
	p.expect("for")
	t.For = oneOrList(p, p.ident)
	p.expect("in")
	t.Cases = parenList(p, func() ast.UnpivotCase {
		pos := p.tok.pos
		c := p.unpivotCase()
		if len(c.Columns) != len(t.Values) || len(c.Labels) != len(t.For) {
			p.invalid(pos, "each entry of this UNPIVOT needs %s and %s", counted(len(t.Values), "column"), counted(len(t.For), "label"))
		}
		return c
	})
	p.expect(")")
	t.Alias = p.alias()
	return t
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// unpivotCase labels a case that has no label with the names of its columns, in the dialect's letter case.
func (p *parser) unpivotCase() ast.UnpivotCase {
	var names []string
	c := ast.UnpivotCase{Columns: oneOrList(p, func() ast.Ident {
		name := p.spelling()
		if p.tok.kind == wordToken && p.dialect == dialect.Oracle {
			name = strings.ToUpper(name)
		} else if p.tok.kind == wordToken && p.dialect.Teradata() {
			name = p.text[p.tok.start:p.tok.end]
		}
		names = append(names, name)
		return p.ident()
	})}
	if p.at(",") || p.at(")") {
		c.Labels = []ast.Expr{stringLiteral(c.Columns[0].Pos, strings.Join(names, "_"))}
		return c
	}
	p.accept("as")
	c.Labels = oneOrList(p, func() ast.Expr {
		if pos := p.tok.pos; p.tok.isName() && (p.ahead.key == "," || p.ahead.key == ")") {
			name := p.spelling()
			p.next()
			return stringLiteral(pos, name)
		}
		return p.exprFrom(otherLevel)
	})
	return c
}

// oneOrList parses an item, or several in parentheses.
func oneOrList[T any](p *parser, item func() T) []T {
	if p.at("(") {
		return parenList(p, item)
	}
	return []T{item()}
}
