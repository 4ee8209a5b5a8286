package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// This file has Teradata's rarer forms of expression and statement.

// constructed parses NEW type(...) or DEFAULT(column), or returns nil.
func (p *parser) constructed() ast.Expr {
	if !p.dialect.Teradata() {
		return nil
	} else if p.atPair("default", "(") {
		p.refuse("DEFAULT of a named column")
	}
	if !p.at("new") || !p.ahead.isLabel() || p.ahead.class > columnName || p.third().key != "(" || operatorSpellings[p.ahead.key] != "" {
		return nil
	}
	if p.ahead.key != "json" {
		p.refuse("the constructor NEW " + strings.ToUpper(p.ahead.text))
	}
	p.expect("new", "json", "(")
	text := p.expr()
	if p.accept(",") {
		p.expectOne("latin", "unicode", "bson", "ubjson")
	}
	p.expect(")")
	return castTo(text, "json")
}

// atZoneShift reports whether AT and a time zone are next. Teradata leaves out the words TIME ZONE.
func (p *parser) atZoneShift() bool {
	if !p.dialect.Teradata() || p.ahead.key == "local" {
		return false
	}
	next := &p.ahead
	return next.kind == stringToken || next.kind == numberToken || next.key == "time" || next.key == "interval" || next.key == "source" ||
		next.isName() && p.third().key == "("
}

// afterAlias parses the conversions that Teradata allows after the alias of a select item.
func (p *parser) afterAlias(e ast.Expr) ast.Expr {
	for ; p.atPostfixCast(false); p.growTree() {
		e = p.conversion(e, orLevel)
	}
	return e
}

// echo parses ECHO 'text'.
func (p *parser) echo() ast.Statement {
	return &ast.Echo{Pos: p.next(), Text: p.stringConstant()}
}

// functionTrait parses one of those of Teradata's SQL functions, and reports whether there was one.
// Such a function is an expression that reads no table, so whose rights it has changes nothing.
func (p *parser) functionTrait(o *ast.FunctionOptions) bool {
	switch {
	case !p.dialect.Teradata():
		return false
	case p.accept("deterministic"):
		o.Volatility = "stable"
	case p.acceptPhrase("not", "deterministic"):
		o.Volatility = "volatile"
	case p.accept("specific"):
		p.name()
	case p.acceptPhrase("inline", "type"):
		p.integer()
	case p.acceptPhrase("contains", "sql"), p.acceptPhrase("sql", "security", "definer"), p.acceptPhrase("collation", "invoker"):
	case p.atPair("no", "sql"), p.atPair("class", "aggregate"), p.atPair("parameter", "style"), p.atPair("external", "name"):
		p.refuse("an external function")
	default:
		return false
	}
	return true
}
