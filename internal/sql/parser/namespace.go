package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
)

var unsupportedSchemaClauses = map[string]string{
	"create": "a statement inside CREATE SCHEMA",
	"grant":  "a statement inside CREATE SCHEMA",
}

func (p *parser) createSchema(pos ast.Pos) ast.Statement {
	s := &ast.CreateSchema{Pos: pos, IfNotExists: p.ifNotExists()}
	if !p.at("authorization") {
		s.Name = p.ident()
	}
	if p.accept("authorization") {
		s.Owner = new(p.roleName())
	}
	p.refuseAny(unsupportedSchemaClauses)
	return s
}

func (p *parser) createDatabase(pos ast.Pos) ast.Statement {
	s := &ast.CreateDatabase{Pos: pos, IfNotExists: p.ifNotExists(), Name: p.ident()}
	if p.at("as") || p.at("from") {
		if p.accept("from") { // Its parent would only give it space.
			p.ident()
		}
		p.spaceOptions()
		return &ast.CreateSchema{Pos: pos, Name: s.Name, IfNotExists: s.IfNotExists, Open: true}
	}
	for p.accept("with"); p.tok.isLabel(); {
		o := ast.Option{Pos: p.tok.pos, Name: "connection_limit"}
		if !p.acceptPhrase("connection", "limit") {
			o.Name = p.take()
		}
		p.accept("=")
		o.Value = p.optionValue()
		s.Options = append(s.Options, o)
	}
	return s
}
