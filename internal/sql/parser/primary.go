package parser

import (
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// maxParams is the most parameters that the protocol can bind.
const maxParams = 65535

func stringLiteral(pos ast.Pos, text string) *ast.Literal {
	return &ast.Literal{Pos: pos, Kind: ast.StringLiteral, Text: text}
}

func one(pos ast.Pos) *ast.Literal {
	return &ast.Literal{Pos: pos, Kind: ast.NumberLiteral, Text: "1"}
}

// primary parses an operand that has no operator outside parentheses.
func (p *parser) primary() ast.Expr {
	if p.atMatchMeasure() {
		return p.matchMeasure()
	}
	if e := p.vendorPrimary(); e != nil {
		return e
	}
	if p.atTeradataString() {
		return p.teradataString()
	}
	pos := p.tok.pos
	switch p.tok.kind {
	case numberToken:
		return &ast.Literal{Pos: pos, Kind: ast.NumberLiteral, Text: p.take()}
	case stringToken:
		return stringLiteral(pos, p.take())
	case paramToken:
		if p.macro.open {
			p.fail(pos, sqlerr.New(sqlerr.UndefinedParameter, "a macro has no parameter $%s", excerpt(p.tok.text)).
				WithHint("Write a colon and the parameter's name."))
		}
		number, err := strconv.Atoi(p.tok.text)
		if err != nil || number < 1 || number > maxParams {
			p.fail(pos, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%s", excerpt(p.tok.text)).
				WithHint("Parameters run from $1 to $%d.", maxParams))
		}
		p.next()
		return p.subscripts(&ast.Param{Pos: pos, Number: number})
	case wordToken, quotedNameToken:
		if p.atEnclosure() {
			return p.enclosedExpr()
		}
		if e := p.periodPrimary(); e != nil {
			return e
		}
		if e := p.constructed(); e != nil {
			return e
		}
		if e := p.teradataValue(); e != nil {
			return e
		}
		if p.atTypedLiteral() {
			return p.typedLiteral(p.scalarType())
		}
		if p.tok.class != anyName {
			if e := p.keywordExpr(); e != nil {
				return e
			}
		}
		return p.namedExpr()
	}
	if p.macro.open && p.at(":") {
		return p.macroParamRef()
	}
	if !p.at("(") {
		p.expected("an expression")
	}
	switch query, list := p.queryOrList(); {
	case query != nil:
		return p.subscripts(&ast.Subquery{Pos: pos, Query: query})
	case len(list) == 1:
		return p.subscripts(list[0])
	default:
		return &ast.Row{Pos: pos, Fields: list}
	}
}

// queryOrList parses parentheses that hold either a query or expressions. Only the token after
// "((SELECT 1)" tells which, so that much is read as an expression and then continued as a query.
func (p *parser) queryOrList() (query *ast.Query, list []ast.Expr) {
	p.expect("(")
	if p.atQuery() {
		query = p.query()
	} else {
		list = commaList(p, p.expr)
		if subquery, ok := list[0].(*ast.Subquery); ok && len(list) == 1 {
			query, list = p.queryFrom(subquery.Query), nil
		}
	}
	p.expect(")")
	return query, list
}

// keywordExpr parses an expression that a keyword introduces, or returns nil.
func (p *parser) keywordExpr() ast.Expr {
	pos := p.tok.pos
	switch p.tok.key {
	case "null":
		return &ast.Literal{Pos: p.next(), Kind: ast.NullLiteral}
	case "true", "false":
		return &ast.Literal{Pos: pos, Kind: ast.BoolLiteral, Text: p.take()}
	case "default":
		return &ast.Default{Pos: p.next()}
	case "case":
		return p.caseExpr()
	case "cast":
		p.expect("cast", "(")
		e := &ast.Cast{Pos: pos, Operand: p.expr()}
		p.expect("as")
		p.castTarget(e)
		p.expect(")")
		return e
	case "array":
		if p.next(); p.at("(") {
			return &ast.Array{Pos: pos, Query: p.parenQuery()}
		}
		return p.subscripts(p.arrayElements(pos))
	}
	if p.atPair("exists", "(") {
		return &ast.Exists{Pos: p.next(), Query: p.parenQuery()}
	}
	if p.acceptPhrase("row", "(") {
		row := &ast.Row{Pos: pos}
		if !p.at(")") {
			row.Fields = commaList(p, p.expr)
		}
		p.closeList()
		return row
	}
	if c := p.specialCall(); c != nil {
		return c
	}
	return nil
}

// namedExpr parses a column, qualifier.*, a call, or a literal after the name of its type.
func (p *parser) namedExpr() ast.Expr {
	if !p.tok.isName() && (p.tok.class == reserved || p.ahead.key != "(") {
		p.expectedName("an expression")
	}
	if p.atOrderedCall() {
		return p.orderedCall()
	} else if p.atPartitionCall() {
		return p.partitionCall()
	} else if ref := p.payloadPath(); ref != nil {
		return ref
	}
	pos := p.tok.pos
	name := p.nameFrom(pos, p.take())
	switch {
	case p.at("(") && !p.atPostfixCast(true):
		return averagingTies(p.call(name))
	case p.tok.kind == stringToken:
		return p.typedLiteral(ast.TypeName{Pos: pos, Name: builtin(name)})
	case p.acceptPhrase(".", "*"):
		return &ast.Star{Pos: pos, Qualifier: name.Parts}
	}
	p.joinLevel(name)
	return p.subscripts(&ast.ColumnRef{Name: name})
}

// subscripts parses any [index], [low:high] and .field after an operand.
func (p *parser) subscripts(operand ast.Expr) ast.Expr {
	for p.at("[") || p.at(".") {
		if p.at(".") {
			operand = p.field(operand)
		} else {
			operand = p.subscript(operand)
		}
		p.growTree()
	}
	return operand
}

func (p *parser) subscript(operand ast.Expr) ast.Expr {
	e := &ast.Subscript{Pos: p.next(), Operand: operand}
	if !p.at(":") || p.atMacroParam() {
		e.Low = p.expr()
	}
	if e.Slice = p.accept(":"); e.Slice && !p.at("]") {
		e.High = p.expr()
	}
	p.expect("]")
	return e
}

func (p *parser) field(operand ast.Expr) ast.Expr {
	e := &ast.Field{Pos: p.next(), Operand: operand}
	if p.tok.kind == wordToken || p.tok.kind == quotedNameToken {
		e.Name = p.take()
	} else {
		p.expect("*")
	}
	return e
}

func (p *parser) arrayElements(pos ast.Pos) ast.Expr {
	array := &ast.Array{Pos: pos}
	if p.expect("["); p.at("[") {
		p.refuse("an array of more than one dimension")
	}
	if !p.at("]") {
		array.Elements = commaList(p, p.expr)
	}
	p.expect("]")
	return array
}

func (p *parser) caseExpr() ast.Expr {
	p.nest()
	e := &ast.Case{Pos: p.next()}
	if !p.at("when") {
		e.Operand = p.expr()
	}
	for len(e.Whens) == 0 || p.at("when") {
		p.expect("when")
		condition := p.expr()
		p.expect("then")
		e.Whens = append(e.Whens, ast.When{Condition: condition, Result: p.expr()})
	}
	if p.accept("else") {
		e.Else = p.expr()
	}
	p.expect("end")
	p.unnest()
	return e
}

var reservedOperandStarts = wordSet(`not case cast array null true false current_date current_time current_timestamp
	localtime localtimestamp current_user current_role session_user user current_catalog current_schema`)

// beginsExpr reports whether an expression can start at t. It tells the clauses that reserve
// no word, QUALIFY and AS OF, from aliases of the same spelling.
func (t *token) beginsExpr() bool {
	switch t.kind {
	case endToken:
		return false
	case punctuationToken:
		return t.key == "(" || t.key == ":"
	case wordToken:
		return t.isName() || reservedOperandStarts[t.key]
	}
	return true
}
