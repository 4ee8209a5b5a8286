package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

func call(pos ast.Pos, name string, args ...ast.Expr) *ast.Call {
	return &ast.Call{Pos: pos, Name: ast.Name{Pos: pos, Parts: []string{name}}, Args: args}
}

// call parses the arguments and clauses after a function's name.
func (p *parser) call(name ast.Name) *ast.Call {
	c := &ast.Call{Pos: name.Pos, Name: name}
	if usual := aggregateSpellings[name.Last()]; usual != "" && p.dialect.Teradata() && len(name.Parts) == 1 {
		c.Name.Parts = []string{usual}
	}
	p.expect("(")
	if c.Star = p.accept("*"); !c.Star && !p.at(")") {
		c.Distinct = p.acceptOne("distinct", "unique") != ""
		if !c.Distinct {
			p.accept("all")
		}
		p.arguments(c)
		p.nullTreatment(c)
		c.OrderBy = p.orderBy()
	}
	if name.Last() == "json_object" && (p.at(":") || p.at("value")) {
		p.refuseAt(c.Pos, "JSON_OBJECT with keys and values")
	}
	p.closeList()
	if p.acceptPhrase("within", "group", "(", "order", "by") {
		if c.Distinct || c.OrderBy != nil {
			p.invalid(c.Pos, "a call with WITHIN GROUP cannot also have DISTINCT or ORDER BY")
		}
		c.WithinGroup = commaList(p, p.orderItem)
		p.closeList()
	}
	if p.acceptPhrase("filter", "(", "where") {
		c.Filter = p.expr()
		p.expect(")")
	}
	p.nullTreatment(c)
	if p.accept("over") {
		if p.at("(") {
			c.Over = p.openWindow()
			p.rankTies(c)
			p.expect(")")
		} else {
			base := p.ident()
			c.Over = &ast.Window{Pos: base.Pos, Base: base.Name, Bare: true}
		}
	}
	return c
}

func (p *parser) arguments(c *ast.Call) {
	for !p.argument(c) && p.accept(",") {
		continue
	}
}

// argument reports whether it was one that must be the last.
func (p *parser) argument(c *ast.Call) (last bool) {
	if p.at("variadic") {
		c.Args = append(c.Args, &ast.Variadic{Pos: p.next(), Array: p.expr()})
		if c.ArgNames != nil {
			p.refuseAt(c.Pos, "VARIADIC after a named argument")
		}
		return true
	}
	if p.tok.isLabel() && (p.ahead.key == "=>" || p.ahead.key == ":=") {
		if c.ArgNames == nil {
			c.ArgNames = make([]string, len(c.Args))
		}
		c.ArgNames = append(c.ArgNames, p.take())
		p.next()
	} else if c.ArgNames != nil {
		p.invalid(p.tok.pos, "an argument without a name cannot follow a named one")
	}
	c.Args = append(c.Args, p.expr())
	p.nullTreatment(c)
	return false
}

func (p *parser) nullTreatment(c *ast.Call) {
	if !p.acceptPhrase("respect", "nulls") && p.acceptPhrase("ignore", "nulls") {
		c.IgnoreNulls = true
	}
}

// valueFunctions maps the functions that are called without parentheses to their usual names.
var valueFunctions = map[string]string{
	"current_date": "current_date", "current_time": "current_time", "current_timestamp": "current_timestamp",
	"localtime": "localtime", "localtimestamp": "localtimestamp",
	"current_user": "current_user", "current_role": "current_user", "user": "current_user",
	"session_user": "session_user", "system_user": "system_user",
	"current_catalog": "current_database", "current_schema": "current_schema",
}

var unsupportedCalls = wordSet(`json_array json_arrayagg json_exists json_objectagg json_query json_scalar
	json_serialize json_table json_value treat xmlconcat xmlelement xmlexists xmlforest xmlparse xmlpi xmlroot
	xmlserialize xmltable`)

// specialCall parses a call to which SQL gives a syntax of its own, or returns nil.
func (p *parser) specialCall() *ast.Call {
	pos, word := p.tok.pos, p.tok.key
	if name, ok := valueFunctions[word]; ok {
		c := call(p.next(), name)
		if !p.atPostfixCast(false) && p.accept("(") {
			if p.tok.kind == numberToken {
				c.Args = []ast.Expr{p.primary()}
			}
			p.expect(")")
		}
		return c
	}
	if p.atPair("collation", "for") {
		p.refuse("COLLATION FOR")
	}
	if p.ahead.key != "(" {
		return nil
	}
	var arguments func(*parser, *ast.Call)
	switch word {
	case "extract":
		arguments = (*parser).extractArguments
	case "position":
		arguments = (*parser).positionArguments
	case "substring":
		arguments = (*parser).substringArguments
	case "overlay":
		arguments = (*parser).overlayArguments
	case "trim":
		arguments = (*parser).trimArguments
	case "normalize":
		arguments = (*parser).normalizeArguments
	case "coalesce", "nullif", "greatest", "least", "grouping":
		arguments = func(p *parser, c *ast.Call) { c.Args = commaList(p, p.expr) }
	default:
		if unsupportedCalls[word] {
			p.refuse(strings.ToUpper(word))
		}
		return nil
	}
	c := call(pos, word)
	p.expect(word, "(")
	arguments(p, c)
	p.expect(")")
	return c
}

func (p *parser) extractArguments(c *ast.Call) {
	if p.tok.kind != stringToken && !p.tok.isName() {
		p.expected("a field, such as YEAR")
	}
	pos := p.tok.pos
	field := stringLiteral(pos, p.take())
	p.expect("from")
	c.Args = []ast.Expr{field, p.expr()}
}

func (p *parser) positionArguments(c *ast.Call) {
	needle := p.exprFrom(otherLevel)
	p.expect("in")
	c.Args = []ast.Expr{p.expr(), needle}
}

func (p *parser) substringArguments(c *ast.Call) {
	if p.arguments(c); len(c.Args) > 1 {
		return
	}
	switch p.acceptOne("from", "for", "similar") {
	case "from":
		if c.Args = append(c.Args, p.expr()); p.accept("for") {
			c.Args = append(c.Args, p.expr())
		}
	case "for":
		if length := p.expr(); p.accept("from") {
			c.Args = append(c.Args, p.expr(), length)
		} else {
			c.Args = append(c.Args, one(c.Pos), length)
		}
	case "similar":
		c.Args = append(c.Args, p.expr())
		p.expect("escape")
		c.Args = append(c.Args, p.expr())
	default:
		return
	}
	c.ArgNames = nil
}

func (p *parser) overlayArguments(c *ast.Call) {
	if p.arguments(c); len(c.Args) > 1 || c.ArgNames != nil || !p.accept("placing") {
		return
	}
	c.Args = append(c.Args, p.expr())
	p.expect("from")
	if c.Args = append(c.Args, p.expr()); p.accept("for") {
		c.Args = append(c.Args, p.expr())
	}
}

var trimFunctions = map[string]string{"": "btrim", "both": "btrim", "leading": "ltrim", "trailing": "rtrim"}

func (p *parser) trimArguments(c *ast.Call) {
	c.Name.Parts[0] = trimFunctions[p.acceptOne("both", "leading", "trailing")]
	if !p.at("from") {
		c.Args = commaList(p, p.expr)
	}
	if len(c.Args) <= 1 && p.accept("from") {
		c.Args = append(commaList(p, p.expr), c.Args...)
	}
}

func (p *parser) normalizeArguments(c *ast.Call) {
	if c.Args = []ast.Expr{p.expr()}; p.accept(",") {
		pos := p.tok.pos
		c.Args = append(c.Args, stringLiteral(pos, strings.ToUpper(p.expectOne("nfc", "nfd", "nfkc", "nfkd"))))
	}
}
