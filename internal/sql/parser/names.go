package parser

import (
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// isLabel reports whether t is any word or a quoted name.
func (t *token) isLabel() bool { return t.kind == wordToken || t.kind == quotedNameToken }

// isName reports whether t can name a column or table.
func (t *token) isName() bool { return t.isLabel() && t.class <= columnName }

// take consumes the current token and returns its text.
func (p *parser) take() string {
	text := p.tok.text
	p.next()
	return text
}

func (p *parser) ident() ast.Ident {
	if !p.tok.isName() {
		p.expectedName("a name")
	}
	pos := p.tok.pos
	return ast.Ident{Pos: pos, Name: p.take()}
}

// label parses a name in a place where even a reserved word is one.
func (p *parser) label() string {
	if !p.tok.isLabel() {
		p.expected("a name")
	}
	return p.take()
}

// optionalIdents parses names in parentheses, if a parenthesis is next.
func (p *parser) optionalIdents() []ast.Ident {
	if !p.at("(") {
		return nil
	}
	return parenList(p, p.ident)
}

func (p *parser) name() ast.Name {
	start := p.tok.start
	first := p.ident()
	name := p.nameFrom(first.Pos, first.Name)
	p.keepSpelling(&name, start)
	return name
}

// nameFrom parses the rest of a dotted name, and stops before a final ".*".
func (p *parser) nameFrom(pos ast.Pos, first string) ast.Name {
	const maxParts = 4 // database.schema.table.column
	var parts [maxParts]string
	parts[0] = first
	n := 1
	for ; p.at(".") && p.ahead.key != "*"; n++ {
		if n == maxParts {
			p.invalid(pos, "a name has more than %d dotted parts", maxParts)
		}
		p.next()
		parts[n] = p.label()
	}
	return ast.Name{Pos: pos, Parts: append(make([]string, 0, n), parts[:n]...)}
}

// tableName parses a table's name. No table inherits, so ONLY and * select what the name alone does.
func (p *parser) tableName() ast.Name {
	if p.accept("only") && p.accept("(") {
		name := p.name()
		p.expect(")")
		return name
	}
	name := p.name()
	p.accept("*")
	return name
}

// builtinName parses the name of a type or collation, all of which live in pg_catalog.
func (p *parser) builtinName() string {
	pos := p.tok.pos
	return builtin(p.nameFrom(pos, p.label()))
}

func builtin(name ast.Name) string {
	return strings.TrimPrefix(strings.Join(name.Parts, "."), "pg_catalog.")
}

func (p *parser) stringConstant() string {
	if p.tok.kind != stringToken {
		p.expected("a string in single quotes")
	}
	return p.take()
}

func (p *parser) integer() int {
	sign := 1
	if p.accept("-") {
		sign = -1
	}
	n, err := strconv.ParseInt(p.tok.text, 10, 32)
	if p.tok.kind != numberToken || err != nil {
		p.expected("a whole number below 2147483648")
	}
	p.next()
	return sign * int(n)
}

// plainTypes maps SQL's one-word spellings that take no modifiers to pg_type's names.
var plainTypes = map[string]string{
	"int": "int4", "integer": "int4", "smallint": "int2", "bigint": "int8",
	"real": "float4", "boolean": "bool", "json": "json",
}

func (p *parser) typeName() ast.TypeName {
	t := p.scalarType()
	if t.Name == "interval" && t.Modifiers == nil {
		p.intervalFields(&t)
	}
	p.characterSet()
	// As in PostgreSQL, the bounds and the number of dimensions are no part of the type.
	t.Array = p.accept("array")
	for p.accept("[") {
		if t.Array = true; !p.at("]") {
			p.integer()
		}
		p.expect("]")
	}
	return t
}

// scalarType parses a type, up to any interval fields or array bounds.
func (p *parser) scalarType() ast.TypeName {
	if t := p.vendorType(); t.Name != "" {
		return t
	}
	if p.atPair("period", "(") {
		return p.periodType()
	}
	if t, ok := p.teradataType(); ok {
		return t
	}
	t := ast.TypeName{Pos: p.tok.pos, Name: plainTypes[p.tok.key]}
	if t.Name != "" {
		p.next()
		return t
	}
	if p.acceptPhrase("double", "precision") {
		t.Name = "float8"
		return t
	}
	switch p.tok.key {
	case "float":
		t.Name = p.floatType()
	case "decimal", "dec", "numeric":
		p.next()
		t.Name, t.Modifiers = "numeric", p.typeModifiers()
	case "national", "character", "char", "nchar", "varchar":
		p.accept("national")
		t.Name = "bpchar"
		if p.expectOne("character", "char", "nchar", "varchar") == "varchar" || p.accept("varying") {
			t.Name = "varchar"
		}
		// The type of a literal, as in CHAR 'abc', has no implied length.
		if t.Modifiers = p.typeModifiers(); t.Modifiers == nil && t.Name == "bpchar" && p.tok.kind != stringToken {
			t.Modifiers = []int{1}
		}
	case "bit":
		if t.Name = p.take(); p.accept("varying") {
			t.Name = "varbit"
		}
		t.Modifiers = p.typeModifiers()
	case "time", "timestamp":
		t.Name, t.Modifiers = p.take(), p.typeModifiers()
		if !p.acceptPhrase("without", "time", "zone") && p.acceptPhrase("with", "time", "zone") {
			t.Name += "tz"
		}
	case "setof":
		p.refuse("SETOF")
	default:
		if !p.tok.isLabel() || p.tok.class == reserved {
			p.expected("a type")
		}
		t.Name, t.Modifiers = p.builtinName(), p.typeModifiers()
	}
	return t
}

func (p *parser) typeModifiers() []int {
	if !p.at("(") {
		return nil
	}
	return parenList(p, p.integer)
}

func (p *parser) floatType() string {
	pos := p.next()
	if !p.accept("(") {
		return "float8"
	}
	bits := p.integer()
	p.expect(")")
	if bits < 1 || bits > 53 {
		p.fail(pos, sqlerr.New(sqlerr.InvalidParameterValue, "the precision of FLOAT must be from 1 to 53 bits"))
	}
	if bits <= 24 {
		return "float4"
	}
	return "float8"
}

// finerFields lists the fields that may follow each interval field and TO.
var finerFields = map[string][]string{
	"year": {"month"}, "day": {"hour", "minute", "second"}, "hour": {"minute", "second"}, "minute": {"second"},
}

func (p *parser) intervalFields(t *ast.TypeName) {
	t.FromField = p.acceptOne("year", "month", "day", "hour", "minute", "second")
	t.ToField = t.FromField
	p.leadingDigits(t)
	if finer := finerFields[t.FromField]; finer != nil && p.accept("to") {
		t.ToField = p.expectOne(finer...)
	}
	if t.ToField == "second" && t.Modifiers == nil && !p.atPostfixCast(false) {
		t.Modifiers = p.typeModifiers()
	}
}

// atTypedLiteral reports whether a literal such as TIME '10:00' is next, with a type in one
// of SQL's own spellings. Each of those words can also name a column.
func (p *parser) atTypedLiteral() bool {
	if p.tok.class != columnName {
		return p.atPair("double", "precision")
	}
	switch p.tok.key {
	case "national":
		return p.ahead.key == "character" || p.ahead.key == "char"
	case "time", "timestamp":
		if p.ahead.key == "with" || p.ahead.key == "without" {
			return p.third().key == "time"
		}
	case "float", "decimal", "dec", "numeric", "character", "char", "nchar", "varchar", "bit", "interval":
	default:
		return p.ahead.kind == stringToken && plainTypes[p.tok.key] != ""
	}
	return p.ahead.kind == stringToken || p.ahead.key == "(" || p.ahead.key == "varying"
}

// typedLiteral parses the string after a type.
func (p *parser) typedLiteral(t ast.TypeName) ast.Expr {
	pos := p.tok.pos
	operand := stringLiteral(pos, p.stringConstant())
	if t.Name == "interval" && t.Modifiers == nil {
		p.intervalFields(&t)
	}
	return &ast.Cast{Pos: t.Pos, Operand: operand, Type: t}
}
