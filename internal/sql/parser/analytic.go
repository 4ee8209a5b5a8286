package parser

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// argumentSyntax parses what is in the parentheses of the arguments that have a grammar of their own, by "function.argument".
var argumentSyntax = map[string]func(*parser) ast.Node{}

// operatorLibraries are the databases in which Teradata keeps its table operators.
var operatorLibraries = wordSet("td_sysfnlib syslib td_mldb pg_catalog")

// analyticCall parses what follows the name of a table operator, if that reads nothing outside.
func (p *parser) analyticCall(name ast.Name) *ast.AnalyticCall {
	if qualifier := name.Parts[:len(name.Parts)-1]; len(qualifier) > 1 || len(qualifier) == 1 && !operatorLibraries[qualifier[0]] {
		p.refuseAt(name.Pos, "the table operator "+strings.ToUpper(strings.Join(name.Parts, ".")))
	}
	call := &ast.AnalyticCall{Pos: name.Pos, Name: strings.ToLower(name.Last())}
	for p.expect("("); p.at("on"); {
		if call.Name == "npath" && call.Inputs != nil {
			p.refuse("more than one input of nPath")
		}
		call.Inputs = append(call.Inputs, p.analyticInput())
	}
	for p.at("out") {
		call.Outputs = append(call.Outputs, p.analyticOutput())
	}
	if p.accept("returns") {
		call.Returns = parenList(p, p.foreignColumn)
	}
	if p.accept("using") {
		for p.tok.isLabel() {
			call.Arguments = append(call.Arguments, p.analyticArgument(call.Name))
			p.accept(",")
		}
	}
	p.expect(")")
	call.Alias = p.alias()
	return call
}

func (p *parser) analyticInput() (in ast.AnalyticInput) {
	var op ast.TableOperator
	in.Pos = p.next()
	p.operatorInput(&op)
	clauses := []string{"on", "partition", "hash", "local", "order", "dimension", "out", "returns", "using"}
	if in.Query = op.On; p.accept("as") || p.tok.isName() && !slices.Contains(clauses, p.tok.key) {
		in.Role = strings.ToLower(p.label())
	}
	switch {
	case p.accept("dimension"):
		in.Dimension = true
	case p.acceptPhrase("partition", "by"), p.acceptPhrase("hash", "by"):
		if in.Any = p.accept("any"); !in.Any {
			in.PartitionBy = p.analyticKeys()
		}
	}
	if p.accept("local") || p.at("order") {
		p.expect("order", "by")
		in.OrderBy = commaList(p, p.analyticOrder)
	}
	in.Dimension = in.Dimension || !in.Any && in.PartitionBy == nil && p.accept("dimension")
	return in
}

func (p *parser) analyticKeys() []ast.Expr {
	keys := commaList(p, p.expr)
	if row, ok := keys[0].(*ast.Row); ok && len(keys) == 1 {
		return row.Fields
	}
	return keys
}

// analyticOrder parses a key of ORDER BY, after which USING begins the arguments.
func (p *parser) analyticOrder() ast.OrderItem {
	return p.directed(p.expr(), p.acceptOne("asc", "desc") == "desc")
}

func (p *parser) analyticOutput() ast.AnalyticOutput {
	out := ast.AnalyticOutput{Pos: p.next(), Volatile: p.acceptOne("permanent", "volatile") == "volatile"}
	p.expect("table")
	out.Role = strings.ToLower(p.label())
	p.expect("(")
	out.Table = p.name()
	p.expect(")")
	return out
}

func (p *parser) analyticArgument(function string) ast.AnalyticArgument {
	argument := ast.AnalyticArgument{Pos: p.tok.pos, Name: strings.ToLower(p.label())}
	p.expect("(")
	if own := argumentSyntax[function+"."+argument.Name]; own != nil {
		argument.Syntax = own(p)
	} else if !p.at(")") {
		argument.Values = commaList(p, p.analyticValue)
	}
	p.expect(")")
	return argument
}

func (p *parser) analyticValue() ast.Expr {
	if p.tok.kind == paramToken || p.at(":") {
		return p.primary()
	}
	return &ast.Literal{Pos: p.tok.pos, Kind: ast.StringLiteral, Text: p.optionValue()}
}
