package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// attribute parses FORMAT, TITLE or NAMED into a, if one is next.
func (p *parser) attribute(a *ast.Attributes) bool {
	if !startsAttribute(&p.tok, &p.ahead) {
		return false
	}
	switch p.take() {
	case "format":
		a.Format = new(p.take())
	case "title":
		a.Title = new(p.take())
	default:
		a.Named = new(p.label())
	}
	return true
}

func startsAttribute(first, second *token) bool {
	return (first.key == "format" || first.key == "title") && second.kind == stringToken || first.key == "named" && second.isLabel()
}

var caseAttributeWords = wordSet("casespecific cs uppercase uc")

// startsAnyAttribute also takes in the attributes of strings.
func startsAnyAttribute(first, second *token) bool {
	return startsAttribute(first, second) || (first.key == "character" || first.key == "char") && second.key == "set" ||
		first.key == "not" && (second.key == "casespecific" || second.key == "cs") ||
		caseAttributeWords[first.key] && (second.key == ")" || second.key == ",")
}

// castTarget parses what follows AS in CAST, or fills the parentheses of a postfix cast.
// Where there are only attributes, the type has no name.
func (p *parser) castTarget(e *ast.Cast) {
	if !p.dialect.Teradata() {
		e.Type = p.typeName()
		return
	}
	e.Type.Pos = p.tok.pos
	for first := true; first || !p.at(")"); first = false {
		if !first && e.Style == ast.PostfixCast {
			p.accept(",")
		}
		switch {
		case p.attribute(&e.Attributes), p.caseAttribute(&e.Type), p.characterSet():
		case e.Type.Name != "" && p.acceptPhrase("at", "local"): // Every conversion is in the connection's zone.
		case e.Type.Name != "" && p.at("at"):
			p.refuse("a cast with AT and a zone")
		case e.Type.Name != "":
			p.expected(`an attribute such as FORMAT, or ")"`)
		default:
			stated := e.Type
			e.Type = p.typeName()
			e.Type.Collation, e.Type.Uppercase = stated.Collation, stated.Uppercase
		}
	}
}

var (
	typeWords = wordSet(`byteint smallint int integer bigint decimal dec numeric number float real double char character varchar
		long clob graphic vargraphic byte varbyte blob date time timestamp interval`)
	secondTypeWords = wordSet("precision varying varchar vargraphic large with without character year month day hour minute second")
)

// atPostfixCast reports whether the parenthesis that is next opens a type or attributes. After a
// name, (DATE) and (TIME) are left to be a function's argument, until the binder finds no function.
func (p *parser) atPostfixCast(afterName bool) bool {
	if !p.at("(") || !p.dialect.Teradata() || p.ahead.kind != wordToken {
		return false
	}
	second := p.third()
	if startsAnyAttribute(&p.ahead, second) {
		return !afterName || p.ahead.key != "cs" && p.ahead.key != "uc" || !p.followsDirectly()
	}
	if !typeWords[p.ahead.key] {
		return false
	}
	switch second.key {
	case ")":
		return !afterName || p.ahead.key != "date" && p.ahead.key != "time"
	case ",":
		return startsAnyAttribute(p.peek(2), p.peek(3))
	case "(":
		return p.peek(2).kind == numberToken || p.peek(2).key == "*"
	}
	return secondTypeWords[second.key] || startsAnyAttribute(second, p.peek(2))
}

// followsDirectly reports whether no blank comes before the current token.
func (p *parser) followsDirectly() bool { return p.tok.start == p.consumed }

// conversion parses a postfix cast or an interval qualifier after left, or returns nil.
// A cast takes in all the arithmetic and concatenation before it.
func (p *parser) conversion(left ast.Expr, level precedence) ast.Expr {
	if !p.dialect.Teradata() {
		return nil
	}
	if level <= otherLevel && p.atPostfixCast(false) {
		e := &ast.Cast{Pos: p.next(), Operand: left, Style: ast.PostfixCast}
		p.castTarget(e)
		p.expect(")")
		return e
	}
	if minus, ok := left.(*ast.Operator); !ok || minus.Op != "-" || minus.Left == nil || types.FieldNamed(p.tok.key) == 0 {
		return nil
	}
	e := &ast.Cast{Pos: p.tok.pos, Operand: left, Type: ast.TypeName{Pos: p.tok.pos, Name: "interval"}, Style: ast.Difference}
	p.intervalFields(&e.Type)
	return e
}

// teradataValue parses an operand that starts with one of Teradata's own words, or returns nil.
func (p *parser) teradataValue() ast.Expr {
	if !p.dialect.Teradata() || p.ahead.key == "." {
		return nil
	}
	pos := p.tok.pos
	switch word := p.tok.key; {
	case (word == "date" || word == "time") && p.ahead.kind != stringToken && !p.atTypeOrCall():
		return call(p.next(), word)
	case (word == "session" || word == "database") && !p.atTypeOrCall():
		return call(p.next(), word)
	case p.acceptPhrase("trycast", "("):
		e := &ast.Cast{Pos: pos, Operand: p.expr(), Style: ast.TryCast}
		p.expect("as")
		p.castTarget(e)
		p.expect(")")
		return e
	case word == "interval" && (p.ahead.key == "-" || p.ahead.key == "+") && p.third().kind == stringToken:
		p.next()
		sign := p.tok.key
		p.next()
		return &ast.Operator{Pos: pos, Op: "*", Left: p.typedLiteral(ast.TypeName{Pos: pos, Name: word}),
			Right: &ast.Literal{Pos: pos, Kind: ast.NumberLiteral, Text: map[string]string{"-": "-1", "+": "1"}[sign]}}
	case (word == "char" || word == "character") && p.ahead.key == "(" && p.third().kind != numberToken:
		return p.call(ast.Name{Pos: p.next(), Parts: []string{"characters"}})
	case word == "translate" && p.ahead.key == "(", word == "translate_chk" && p.ahead.key == "(":
		return p.translateCall()
	}
	return nil
}

// atTypeOrCall reports whether the current word goes on as a type's name does, or as a function's.
func (p *parser) atTypeOrCall() bool {
	if p.ahead.key != "(" {
		return (p.ahead.key == "with" || p.ahead.key == "without") && p.third().key == "time"
	}
	inner := p.third()
	return !startsAnyAttribute(inner, p.peek(2)) && (!typeWords[inner.key] || p.peek(2).kind == stringToken)
}

// translateCall parses TRANSLATE(x USING name [WITH ERROR]) and TRANSLATE_CHK, or PostgreSQL's translate.
func (p *parser) translateCall() ast.Expr {
	pos := p.tok.pos
	c := call(pos, p.take())
	p.expect("(")
	if c.Args = commaList(p, p.expr); len(c.Args) == 1 && p.accept("using") {
		c.Args = append(c.Args, stringLiteral(p.tok.pos, p.label()))
		if p.acceptPhrase("with", "error") {
			c.Args = append(c.Args, &ast.Literal{Pos: pos, Kind: ast.BoolLiteral, Text: "true"})
		}
		c.Name.Parts[0] += "_using"
	}
	p.closeList()
	return c
}
