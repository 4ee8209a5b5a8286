package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

func (p *parser) definition() ast.Statement {
	switch p.tok.key {
	case "create":
		return p.create()
	case "drop":
		return p.drop()
	case "alter":
		return p.alter()
	case "vacuum", "analyze", "analyse":
		return p.maintenance()
	case "truncate":
		s := &ast.Truncate{Pos: p.next()}
		p.accept("table")
		s.Tables = commaList(p, p.tableName)
		// No table has an identity column or a foreign key for these clauses to act on.
		if p.acceptOne("restart", "continue") != "" {
			p.expect("identity")
		}
		p.cascade()
		return s
	case "restore":
		s := &ast.Restore{Pos: p.next()}
		p.expect("table")
		s.Table = p.name()
		p.expect("to")
		s.AsOf = *p.asOf()
		return s
	case "undrop":
		pos := p.next()
		p.expect("table")
		return &ast.Undrop{Pos: pos, Table: p.name()}
	}
	p.refuseAny(unsupportedStatements)
	p.expected("a statement, such as SELECT, INSERT or CREATE")
	return nil
}

func (p *parser) ifExists() bool    { return p.acceptPhrase("if", "exists") }
func (p *parser) ifNotExists() bool { return p.acceptPhrase("if", "not", "exists") }
func (p *parser) cascade() bool     { return p.acceptOne("cascade", "restrict") == "cascade" }

// unsupportedObjects holds the first words of PostgreSQL's other kinds of object,
// each with whether a further word belongs to the kind's name.
var unsupportedObjects = map[string]bool{
	"aggregate": false, "cast": false, "collation": false, "conversion": false, "domain": false, "extension": false,
	"function": false, "group": false, "index": false, "language": false, "operator": false, "owned": false,
	"policy": false, "procedure": false, "publication": false, "role": false, "routine": false, "rule": false,
	"sequence": false, "server": false, "statistics": false, "subscription": false, "system": false,
	"tablespace": false, "transform": false, "trigger": false, "type": false, "user": false,
	"access": true, "constraint": true, "default": true, "event": true, "foreign": true, "large": true,
	"materialized": true, "procedural": true, "recursive": true, "set": true, "text": true, "trusted": true,
	"unique": true,
}

// objectKind parses the kind of object after a verb, which started at pos.
func (p *parser) objectKind(pos ast.Pos, verb string) ast.ObjectKind {
	if twoWords, ok := unsupportedObjects[p.tok.key]; ok {
		kind := p.tok.key
		if twoWords && p.ahead.kind == wordToken {
			kind += " " + p.ahead.key
		}
		p.refuseAt(pos, verb+" "+strings.ToUpper(kind))
	}
	return ast.ObjectKind(p.expectOne("table", "view", "schema", "database"))
}

// persistence parses the words before TABLE or VIEW, and reports whether they make it temporary.
// Every table keeps duplicate rows, as MULTISET asks, and is at least as durable as UNLOGGED asks.
func (p *parser) persistence() (temporary bool) {
	for {
		switch p.acceptOne("global", "local", "temp", "temporary", "volatile", "unlogged", "multiset") {
		case "":
			return temporary
		case "global", "local":
			p.expectOne("temp", "temporary")
			temporary = true
		case "temp", "temporary", "volatile":
			temporary = true
		}
	}
}

func (p *parser) create() ast.Statement {
	pos := p.next()
	orReplace := p.acceptPhrase("or", "replace")
	beforeModifiers := p.tok.pos
	temporary := p.persistence()
	if p.tok.pos != beforeModifiers && (p.at("schema") || p.at("database")) {
		p.expected(describe("table", "view"))
	}
	kind := p.objectKind(pos, "CREATE")
	if orReplace && kind != ast.ViewObject {
		p.refuseAt(pos, "CREATE OR REPLACE "+strings.ToUpper(string(kind)))
	}
	switch kind {
	case ast.TableObject:
		return p.createTable(&ast.CreateTable{Pos: pos, Temporary: temporary})
	case ast.ViewObject:
		return p.createView(&ast.CreateView{Pos: pos, Temporary: temporary, OrReplace: orReplace})
	case ast.SchemaObject:
		return p.createSchema(pos)
	default:
		return p.createDatabase(pos)
	}
}

func (p *parser) createView(s *ast.CreateView) ast.Statement {
	if s.Name, s.Columns = p.name(), p.optionalIdents(); p.at("with") {
		p.refuse("a view with options")
	}
	p.expect("as")
	start := p.tok.start
	s.Query = p.query()
	if s.Text = p.textFrom(start); p.at("with") {
		p.refuse("WITH CHECK OPTION")
	}
	return s
}

var unsupportedSchemaClauses = map[string]string{
	"authorization": "CREATE SCHEMA with AUTHORIZATION",
	"create":        "a statement inside CREATE SCHEMA",
	"grant":         "a statement inside CREATE SCHEMA",
}

func (p *parser) createSchema(pos ast.Pos) ast.Statement {
	s := &ast.CreateSchema{Pos: pos, IfNotExists: p.ifNotExists()}
	p.refuseAny(unsupportedSchemaClauses)
	s.Name = p.ident()
	p.refuseAny(unsupportedSchemaClauses)
	return s
}

func (p *parser) createDatabase(pos ast.Pos) ast.Statement {
	s := &ast.CreateDatabase{Pos: pos, IfNotExists: p.ifNotExists(), Name: p.ident()}
	if p.at("as") || p.at("from") {
		p.refuse("CREATE DATABASE with " + strings.ToUpper(p.tok.key))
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

// objectName parses a name that has qualifiers only if its kind of object can.
func (p *parser) objectName(kind ast.ObjectKind) ast.Name {
	if kind == ast.TableObject || kind == ast.ViewObject {
		return p.tableName()
	}
	name := p.ident()
	return ast.Name{Pos: name.Pos, Parts: []string{name.Name}}
}

func (p *parser) drop() ast.Statement {
	pos := p.next()
	s := &ast.Drop{Pos: pos, Kind: p.objectKind(pos, "DROP"), IfExists: p.ifExists()}
	if s.Kind != ast.DatabaseObject {
		s.Names = commaList(p, func() ast.Name { return p.objectName(s.Kind) })
		s.Cascade = p.cascade()
		return s
	}
	s.Names = []ast.Name{p.objectName(s.Kind)}
	if s.Force = p.accept("with") || p.at("("); s.Force {
		p.expect("(", "force", ")")
	}
	return s
}
