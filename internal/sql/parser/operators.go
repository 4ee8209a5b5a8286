package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// precedence is how tightly an operator binds, in PostgreSQL's order.
type precedence uint8

const (
	notInfix precedence = iota
	orLevel
	andLevel
	notLevel
	isLevel
	comparisonLevel
	patternLevel // BETWEEN, IN, LIKE, ILIKE and SIMILAR TO.
	otherLevel   // Every operator without a level of its own.
	additiveLevel
	multiplicativeLevel
	powerLevel
	zoneLevel
	collateLevel
	signLevel
	castLevel
)

func (p *parser) expr() ast.Expr { return p.exprFrom(orLevel) }

// exprFrom parses an expression whose outer operators bind at least as tightly as level.
func (p *parser) exprFrom(level precedence) ast.Expr {
	outer := p.beginTree()
	e := p.infixes(p.overlappingPairs(p.prefixed()), level)
	p.endTree(outer)
	return e
}

func (p *parser) infixes(left ast.Expr, level precedence) ast.Expr {
	for ; ; p.growTree() {
		if found := p.infixLevel(); found >= level {
			left = p.infix(left, found)
		} else if converted := p.conversion(left, level); converted != nil {
			left = converted
		} else {
			return left
		}
	}
}

// infixLevel returns the precedence of the current token after an operand.
func (p *parser) infixLevel() precedence {
	if level := p.vendorLevel(); level != notInfix {
		return level
	}
	if level := p.periodLevel(); level != notInfix {
		return level
	}
	switch p.tok.key {
	case "or":
		return orLevel
	case "and":
		return andLevel
	case "is", "isnull", "notnull":
		return isLevel
	case "=", "<>", "<", "<=", ">", ">=":
		return comparisonLevel
	case "between", "in", "like", "ilike":
		return patternLevel
	case "similar":
		return levelIf(p.ahead.key == "to", patternLevel)
	case "not":
		next := p.ahead.key
		if next == "=" {
			return comparisonLevel
		}
		return levelIf(next == "between" || next == "in" || next == "like" || next == "ilike" || next == "similar", patternLevel)
	case "operator":
		return levelIf(p.ahead.key == "(", otherLevel)
	case "+", "-":
		return additiveLevel
	case "*", "/", "%":
		return multiplicativeLevel
	case "eq", "ne", "lt", "le", "gt", "ge", "^=", "mod", "**":
		return p.spelledLevel()
	case "^":
		return powerLevel
	case "at":
		return levelIf(p.ahead.key == "time" || p.ahead.key == "local" || p.atZoneShift(), zoneLevel)
	case "collate":
		return levelIf(!p.endsDefault(), collateLevel)
	case "::":
		return castLevel
	}
	return levelIf(p.tok.kind == operatorToken, otherLevel)
}

func levelIf(isInfix bool, level precedence) precedence {
	if isInfix {
		return level
	}
	return notInfix
}

// prefixed parses an operand with its prefix operators.
func (p *parser) prefixed() ast.Expr {
	var operandLevel precedence
	switch {
	case p.at("not"):
		operandLevel = notLevel
	case p.at("+"), p.at("-"):
		operandLevel = signLevel
	case p.infixLevel() == otherLevel && !p.isMySQL():
		operandLevel = additiveLevel
	default:
		return p.primary()
	}
	p.nest()
	pos := p.tok.pos
	op := p.operator()
	operand := p.exprFrom(operandLevel)
	p.unnest()
	if number, ok := operand.(*ast.Literal); ok && op == "-" && number.Kind == ast.NumberLiteral {
		digits, negative := strings.CutPrefix(number.Text, "-")
		if number.Pos, number.Text = pos, digits; !negative {
			number.Text = "-" + digits
		}
		return number
	}
	return &ast.Operator{Pos: pos, Op: op, Right: operand}
}

// operator consumes the operator that is next, which may be spelled OPERATOR(pg_catalog.+).
func (p *parser) operator() string {
	wrapped := p.acceptPhrase("operator", "(")
	if wrapped && p.tok.isLabel() {
		if p.tok.text != "pg_catalog" {
			p.refuse("an operator outside pg_catalog")
		}
		p.next()
		p.expect(".")
	}
	if wrapped && p.tok.kind != operatorToken {
		p.expected("an operator")
	}
	op := p.tok.key
	if p.next(); wrapped {
		p.expect(")")
	}
	return op
}

func (p *parser) infix(left ast.Expr, level precedence) ast.Expr {
	if p.vendorLevel() != notInfix {
		return p.vendorInfix(left, level)
	}
	if p.periodLevel() != notInfix {
		return p.periodInfix(left, level)
	}
	pos := p.tok.pos
	switch level {
	case orLevel, andLevel:
		return &ast.Operator{Pos: pos, Op: p.operator(), Left: left, Right: p.exprFrom(level + 1)}
	case isLevel:
		return p.isTest(left)
	case patternLevel:
		return p.patternTest(left)
	case zoneLevel:
		if p.atZoneShift() { // Teradata's result keeps both its instant and its zone, which no type here can.
			p.fail(pos, sqlerr.Unsupported("AT with a time zone").
				WithHint("For the time on a zone's clocks, write timezone('Europe/Paris', CAST(x AS TIMESTAMP WITH TIME ZONE))."))
		}
		if p.acceptPhrase("at", "local") {
			return call(pos, "timezone", call(pos, "current_setting", stringLiteral(pos, "timezone")), left)
		}
		p.expect("at", "time", "zone")
		return call(pos, "timezone", p.exprFrom(level+1), left)
	case collateLevel:
		p.next()
		p.acceptPhrase("pg_catalog", ".")
		p.tok.text = p.spelling()
		return &ast.Collate{Pos: pos, Operand: left, Collation: p.builtinName()}
	case castLevel:
		p.next()
		return &ast.Cast{Pos: pos, Operand: left, Type: p.typeName()}
	}
	op := p.infixOperator()
	if p.atQuantifier() {
		return p.quantified(pos, op, left)
	}
	return &ast.Operator{Pos: pos, Op: op, Left: left, Right: p.rightOperand(level)}
}

// rightOperand parses what follows an infix operator, and rejects chains such as a < b < c.
func (p *parser) rightOperand(level precedence) ast.Expr {
	right := p.exprFrom(level + 1)
	if level <= patternLevel && p.infixLevel() == level && !p.isMySQL() {
		p.fail(p.tok.pos, p.unexpected().WithHint("Comparisons do not chain. Join them with AND, or add parentheses."))
	}
	return right
}

func (p *parser) period(e ast.Expr) []ast.Expr {
	row, ok := e.(*ast.Row)
	if !ok || len(row.Fields) != 2 {
		p.invalid(ast.Pos(e.Position()), "each side of OVERLAPS must be a pair, such as (start, end)")
	}
	return row.Fields
}

var unsupportedTests = map[string]string{
	"json": "IS JSON", "document": "IS DOCUMENT", "normalized": "IS NORMALIZED",
	"nfc": "IS NORMALIZED", "nfd": "IS NORMALIZED", "nfkc": "IS NORMALIZED", "nfkd": "IS NORMALIZED",
}

func (p *parser) isTest(left ast.Expr) ast.Expr {
	pos := p.tok.pos
	if word := p.take(); word != "is" {
		return &ast.Is{Pos: pos, Operand: left, Test: "null", Not: word == "notnull"}
	}
	not := p.accept("not")
	if p.at("until_changed") || p.at("until_closed") {
		return negatedIf(not, call(pos, "is_"+p.take(), left))
	}
	if p.accept("in") {
		return p.membership(pos, left, not)
	}
	p.refuseAny(unsupportedTests)
	if test := p.expectOne("null", "true", "false", "unknown", "distinct"); test != "distinct" {
		return &ast.Is{Pos: pos, Operand: left, Test: test, Not: not}
	}
	p.expect("from")
	distinct := &ast.Operator{Pos: pos, Op: "is distinct from", Left: left, Right: p.rightOperand(isLevel)}
	if not {
		return &ast.Operator{Pos: pos, Op: "not", Right: distinct}
	}
	return distinct
}

var patternOperators = map[string]string{"like": "~~", "ilike": "~~*", "similar": "~"}

func (p *parser) patternTest(left ast.Expr) ast.Expr {
	pos := p.tok.pos
	not := p.accept("not")
	word := p.take()
	switch word {
	case "in":
		return p.membership(pos, left, not)
	case "between":
		e := &ast.Between{Pos: pos, Operand: left, Not: not}
		e.Symmetric = p.acceptOne("symmetric", "asymmetric") == "symmetric"
		e.Low = p.exprFrom(otherLevel)
		p.expect("and")
		e.High = p.rightOperand(patternLevel)
		return e
	}
	op := patternOperators[word]
	if not {
		op = "!" + op
	}
	if word == "similar" {
		p.expect("to")
	} else if p.atQuantifier() {
		return p.quantified(pos, op, left)
	}
	pattern := p.rightOperand(patternLevel)
	switch escaped := p.accept("escape"); {
	case word == "similar" && escaped:
		pattern = call(pos, "similar_to_escape", pattern, p.rightOperand(patternLevel))
	case word == "similar":
		pattern = call(pos, "similar_to_escape", pattern)
	case escaped:
		pattern = call(pos, "like_escape", pattern, p.rightOperand(patternLevel))
	case p.mayHoldBackslash(pattern):
		pattern = withoutEscapes(pos, pattern)
	}
	return &ast.Operator{Pos: pos, Op: op, Left: left, Right: pattern}
}
