package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

func (p *parser) definition() ast.Statement {
	if s := p.accessStatement(); s != nil {
		return s
	}
	switch p.tok.key {
	case "create", "replace":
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
		if p.at("restart") || p.at("continue") {
			s.RestartIdentity = p.take() == "restart"
			p.expect("identity")
		}
		s.Cascade = p.cascade()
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
	"function": false, "group": false, "language": false, "operator": false, "owned": false,
	"policy": false, "procedure": false, "publication": false, "role": false, "routine": false, "rule": false,
	"server": false, "statistics": false, "subscription": false, "system": false,
	"tablespace": false, "transform": false, "trigger": false, "type": false, "user": false,
	"access": true, "constraint": true, "default": true, "event": true, "foreign": true, "large": true,
	"materialized": true, "procedural": true, "recursive": true, "set": true, "text": true, "trusted": true,
	"hash": true,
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
	if p.acceptPhrase("join", "index") {
		return ast.JoinIndexObject
	}
	return ast.ObjectKind(p.expectOne("table", "view", "index", "sequence", "macro", "schema", "database"))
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
	pos := p.tok.pos
	orReplace := p.take() == "replace" || p.acceptPhrase("or", "replace")
	if !orReplace && p.acceptPhrase("unique", "index") {
		return p.createIndex(pos, true)
	}
	beforeModifiers := p.tok.pos
	temporary := p.persistence()
	kindPos := p.tok.pos
	kind := p.objectKind(pos, "CREATE")
	if kindPos != beforeModifiers && kind != ast.TableObject && kind != ast.ViewObject && kind != ast.SequenceObject {
		p.invalid(kindPos, "only a table, view or sequence can be temporary or unlogged")
	}
	if orReplace && kind != ast.ViewObject && kind != ast.MacroObject {
		p.refuseAt(pos, "CREATE OR REPLACE "+strings.ToUpper(string(kind)))
	}
	switch kind {
	case ast.TableObject:
		return p.createTable(&ast.CreateTable{Pos: pos, Temporary: temporary})
	case ast.ViewObject:
		return p.createView(&ast.CreateView{Pos: pos, Temporary: temporary, OrReplace: orReplace})
	case ast.IndexObject:
		return p.createIndex(pos, false)
	case ast.JoinIndexObject:
		return p.createJoinIndex(pos)
	case ast.SequenceObject:
		return p.createSequence(pos, temporary)
	case ast.MacroObject:
		return p.createMacro(pos, orReplace)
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
	p.viewLocks()
	start := p.tok.start
	s.Query = p.query()
	if s.Text = p.storedText(start); p.at("with") {
		p.refuse("WITH CHECK OPTION")
	}
	return s
}

// objectName parses a name that has qualifiers only if its kind of object can.
func (p *parser) objectName(kind ast.ObjectKind) ast.Name {
	if kind != ast.SchemaObject && kind != ast.DatabaseObject {
		return p.tableName()
	}
	name := p.ident()
	return ast.Name{Pos: name.Pos, Parts: []string{name.Name}}
}

func (p *parser) drop() ast.Statement {
	pos := p.next()
	s := &ast.Drop{Pos: pos, Kind: p.objectKind(pos, "DROP")}
	if s.Kind == ast.IndexObject {
		if on := p.dropIndexOn(pos); on != nil {
			return on
		}
	}
	if s.IfExists = p.ifExists(); s.Kind != ast.DatabaseObject {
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
