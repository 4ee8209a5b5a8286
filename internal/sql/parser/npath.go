package parser

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

func init() {
	argumentSyntax["npath.symbols"] = (*parser).matchSymbols
	argumentSyntax["npath.result"] = func(p *parser) ast.Node { return p.matchItems(p.selectItem) }
	argumentSyntax["npath.filter"] = func(p *parser) ast.Node {
		return p.matchItems(func() ast.SelectItem { return ast.SelectItem{Expr: p.expr()} })
	}
}

func (p *parser) matchSymbols() ast.Node {
	s := &ast.MatchSymbols{Pos: p.tok.pos}
	for more := true; more; more = p.accept(",") {
		s.Conditions = append(s.Conditions, p.expr())
		p.expect("as")
		s.Names = append(s.Names, p.matchSymbol())
	}
	ast.Replace(func(e ast.Expr) ast.Expr {
		if c, ok := e.(*ast.Call); ok && c.Over == nil && (c.Name.Last() == "lag" || c.Name.Last() == "lead") {
			c.Over, s.Windowed = &ast.Window{Pos: c.Pos, Base: ast.MatchWindow, Bare: true}, true
		}
		return nil
	}, s.Conditions)
	return s
}

func (p *parser) matchSymbol() ast.Ident { return ast.Ident{Pos: p.tok.pos, Name: p.label()} }

func (p *parser) matchItems(item func() ast.SelectItem) ast.Node {
	items, outer := &ast.MatchItems{Pos: p.tok.pos}, p.match
	p.match = items
	items.Items = commaList(p, item)
	p.match = outer
	for i, item := range items.Items {
		for _, m := range items.Measures {
			if item.Name() == m.Column {
				items.Items[i].Alias = m.Function
			}
		}
	}
	return items
}

var matchFunctions = wordSet("first last nth count sum avg min max first_notnull last_notnull max_choose min_choose accumulate dupcount dupcountcum")

func (p *parser) atMatchMeasure() bool {
	return p.match != nil && p.ahead.key == "(" && matchFunctions[p.tok.key]
}

// matchMeasure notes an aggregate in nPath's Result or Filter, and returns the column that stands for it.
func (p *parser) matchMeasure() ast.Expr {
	items, m := p.match, ast.MatchMeasure{Pos: p.tok.pos, Function: p.tok.key}
	if strings.HasPrefix(m.Function, "dupcount") {
		p.refuse(strings.ToUpper(m.Function) + " of nPath")
	}
	p.match = nil
	p.expect(m.Function, "(")
	switch m.Function {
	case "count":
		m.Distinct = p.acceptOne("distinct")
	case "accumulate":
		m.Distinct = p.acceptOne("distinct", "cdistinct")
	}
	if m.Function != "count" || m.Distinct != "" || !p.accept("*") {
		m.Args = []ast.Expr{p.expr()}
	}
	switch m.Function {
	case "max_choose", "min_choose":
		p.expect(",")
		m.Args = append(m.Args, p.expr())
	case "nth":
		p.expect(",")
		pos, fromEnd := p.tok.pos, p.accept("-")
		if m.Nth = p.integer(); m.Nth == 0 {
			p.invalid(pos, "NTH counts from 1, or backwards from -1")
		} else if fromEnd {
			m.Nth = -m.Nth
		}
	}
	if p.expect("of"); p.atPair("any", "(") {
		p.next()
		m.Symbols = parenList(p, p.matchSymbol)
	} else {
		m.Symbols = []ast.Ident{p.matchSymbol()}
	}
	if m.Function == "accumulate" && p.accept("delimiter") {
		m.Delimiter = new(p.stringConstant())
	}
	p.expect(")")
	m.Column = fmt.Sprintf("%s at %d", m.Function, m.Pos)
	p.match, items.Measures = items, append(items.Measures, m)
	return &ast.ColumnRef{Name: ast.Name{Pos: m.Pos, Parts: []string{m.Column}}}
}
