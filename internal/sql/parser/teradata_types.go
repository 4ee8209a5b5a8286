package parser

import (
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// teradataType parses a type that Teradata spells or means otherwise than PostgreSQL, if one is next.
func (p *parser) teradataType() (t ast.TypeName, ok bool) {
	if !p.dialect.Teradata() {
		return t, false
	}
	t.Pos = p.tok.pos
	switch word := p.tok.key; {
	case word == "real", word == "float":
		p.next()
		p.typeModifiers() // Every float is a double.
		t.Name = "float8"
	case word == "decimal", word == "dec", word == "numeric":
		p.next()
		if t.Name, t.Modifiers = "numeric", p.typeModifiers(); t.Modifiers == nil {
			t.Modifiers = []int{5, 0}
		}
	case word == "number":
		p.next()
		t.Name, t.Modifiers, t.Floating = "numeric", p.numberModifiers(), true
	case p.acceptPhrase("long", "varchar"):
		t.Name, t.Modifiers = "varchar", []int{64000}
	case p.acceptPhrase("long", "vargraphic"):
		t.Name, t.Modifiers = "varchar", []int{32000}
	case word == "graphic", word == "vargraphic":
		p.next()
		if t.Name, t.Modifiers = "varchar", p.typeModifiers(); word == "graphic" {
			t.Name = "bpchar"
		}
		if t.Modifiers == nil {
			t.Modifiers = []int{1}
		}
	case p.accept("clob"), p.acceptPhrase("character", "large", "object"), p.acceptPhrase("char", "large", "object"):
		t.Name = "text"
		p.objectSize()
	case word == "byte", word == "varbyte":
		p.next()
		if t.Name, t.Bytes = "bytea", append(p.typeModifiers(), 1)[0]; word == "byte" {
			t.Bytes = -t.Bytes
		}
	case p.accept("blob"), p.acceptPhrase("binary", "large", "object"):
		t.Name = "bytea"
		p.objectSize()
	case p.accept("json"):
		t.Name = "json"
		if p.objectSize(); p.acceptPhrase("inline", "length") {
			p.integer()
		}
		if p.acceptPhrase("storage", "format") {
			p.expectOne("bson", "ubjson")
		}
	default:
		return t, false
	}
	return t, true
}

// numberModifiers parses those of NUMBER, in which * is the greatest precision.
func (p *parser) numberModifiers() []int {
	if !p.atPair("(", "*") {
		return p.typeModifiers()
	}
	p.expect("(", "*")
	var modifiers []int
	if p.accept(",") {
		modifiers = []int{types.MaxPrecision, p.integer()}
	}
	p.expect(")")
	return modifiers
}

// objectSize passes over the size of a large object, such as (64) or (2 M).
func (p *parser) objectSize() {
	if !p.accept("(") {
		return
	}
	if _, err := strconv.ParseUint(p.tok.text, 10, 63); p.tok.kind != numberToken || err != nil {
		p.expected("a size")
	}
	p.next()
	p.acceptOne("k", "m", "g")
	p.expect(")")
}

// characterSet passes over CHARACTER SET, if it is next. Every string is Unicode.
func (p *parser) characterSet() bool {
	if !p.dialect.Teradata() || !p.acceptPhrase("character", "set") && !p.acceptPhrase("char", "set") {
		return false
	}
	p.expectOne("latin", "unicode", "graphic", "kanjisjis", "kanji1")
	return true
}

// leadingDigits parses the precision after an interval's first field. SECOND has its places there too.
func (p *parser) leadingDigits(t *ast.TypeName) {
	if p.isOracle() && t.FromField != "" && t.FromField != "second" {
		p.typeModifiers() // Any field has room for more.
	}
	if !p.dialect.Teradata() || t.FromField == "" {
		return
	}
	if t.LeadingDigits = 2; !p.at("(") || p.ahead.kind != numberToken {
		return
	}
	pos := p.next()
	if t.LeadingDigits = p.integer(); t.LeadingDigits < 1 || t.LeadingDigits > types.MaxLeadingDigits {
		p.fail(pos, sqlerr.New(sqlerr.InvalidParameterValue, "an interval's first field has from 1 to %d digits", types.MaxLeadingDigits))
	}
	if t.FromField == "second" && p.accept(",") {
		t.Modifiers = []int{p.integer()}
	}
	p.expect(")")
}
