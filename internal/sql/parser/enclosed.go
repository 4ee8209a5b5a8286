package parser

import (
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

// An enclosure, as in DIALECT TD $$SEL 1$$, is a query or an expression in a dialect of its own. It is how a stored
// definition keeps the dialect that it was written in. Stored text without one is PostgreSQL's.

// Enclose returns text in the form in which it is stored, which means the same whoever reads it.
func Enclose(d dialect.Dialect, text string) string {
	if d == dialect.Postgres {
		return text
	}
	return EncloseAlways(d, text)
}

// EncloseAlways is [Enclose] for a place where bare text would not be read as PostgreSQL's.
func EncloseAlways(d dialect.Dialect, text string) string {
	tag := "$$"
	for n := 0; strings.Index(text+tag, tag) < len(text); n++ {
		tag = "$q" + strconv.Itoa(n) + "$"
	}
	return "DIALECT " + d.String() + " " + tag + text + tag
}

// Disclose is the inverse of [Enclose].
func Disclose(stored string) (dialect.Dialect, string) {
	l := lexer{text: stored}
	var word, name, body, end token
	if l.scan(&word); word.key != "dialect" {
		return dialect.Postgres, stored
	}
	l.scan(&name)
	l.scan(&body)
	l.scan(&end)
	if d, ok := l.enclosure(&name, &body); ok && end.kind == endToken {
		return d, body.text
	}
	return dialect.Postgres, stored
}

// enclosure reports whether two tokens, after the word DIALECT, complete an enclosure.
func (l *lexer) enclosure(name, body *token) (dialect.Dialect, bool) {
	d, known := dialect.Named(name.key)
	return d, known && body.kind == stringToken && body.err == nil && l.text[body.start] == '$'
}

func (p *parser) atEnclosure() bool {
	if !p.at("dialect") {
		return false
	}
	_, ok := p.enclosure(&p.ahead, p.third())
	return ok
}

// inside returns a lexer of the body of an enclosure.
func (l *lexer) inside(d dialect.Dialect, body *token) lexer {
	tagBytes := (body.end - body.start - len(body.text)) / 2
	return lexer{
		dialect: d, text: l.text[:body.end-tagBytes], offset: body.start + tagBytes,
		countedBytes: body.start, countedChars: body.pos.Position() - 1,
	}
}

// enclosed parses an enclosure in place, so that positions are those of the whole text.
func enclosed[T any](p *parser, rule func(*parser) T) (T, ast.Enclosure) {
	p.next()
	d, _ := dialect.Named(p.take())
	body, outer := p.tok, *p
	p.lexer = p.inside(d, &body)
	p.nest()
	tree := whole(p, rule)
	p.unnest()
	p.lexer, p.tok, p.ahead = outer.lexer, outer.tok, outer.ahead
	p.next()
	return tree, ast.Enclosure{Dialect: d, Text: body.text}
}

func (p *parser) enclosedExpr() ast.Expr {
	e := &ast.Enclosed{Pos: p.tok.pos}
	e.Operand, e.Enclosure = enclosed(p, (*parser).expr)
	return e
}

func (p *parser) enclosedQuery() *ast.Query {
	q, enclosure := enclosed(p, (*parser).query)
	if q.Enclosure == nil { // Otherwise it is nothing but another enclosure.
		q.Enclosure = &enclosure
	}
	return q
}
