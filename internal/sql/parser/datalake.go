package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
)

// datalakeStatement parses a statement about a datalake, one of its databases or an alias table. It returns nil at any other.
func (p *parser) datalakeStatement() ast.Statement {
	pos, verb, noun := p.tok.pos, p.tok.key, p.ahead.key
	switch {
	case verb == "create" && noun == "or" && p.peek(2).key == "datalake":
		p.expect("create", "or", "replace", "datalake")
		return p.defineDatalake(&ast.DefineDatalake{Pos: pos, Replace: true})
	case verb == "create" && noun == "alias":
		return p.aliasTable()
	case verb == "drop" && noun == "alias":
		p.expect("drop", "alias", "table")
		return &ast.Drop{Pos: pos, Kind: "foreign table", IfExists: p.ifExists(), Names: commaList(p, p.name), Cascade: p.cascade()}
	case verb == "comment" && noun == "on" && p.third().key == "datalake" && p.peek(2).isName() && p.peek(2).key != "is":
		p.expect("comment", "on", "datalake")
		s := &ast.Comment{Pos: pos, Kind: ast.DatalakeObject, Name: p.datalakeName()}
		if p.expectOne("is", "as"); !p.accept("null") {
			s.Text = p.stringConstant()
		}
		return s
	case noun == "database" && (verb == "create" || verb == "drop" || verb == "help"):
		return p.datalakeDatabase()
	case noun != "datalake" || !datalakeVerbs[verb] || !p.third().isLabel():
		return nil
	}
	p.expect(verb, noun)
	switch verb {
	case "show":
		return ask(pos, "show datalake", spelled(p.datalakeName()))
	case "help":
		return helpDatalake(pos, ast.HelpDatalake, p.datalakeName().Last())
	case "drop":
		return &ast.Drop{Pos: pos, Kind: ast.DatalakeObject, IfExists: p.ifExists(), Names: commaList(p, p.datalakeName), Cascade: p.cascade()}
	case "alter":
		return p.alterDatalake(pos)
	}
	return p.defineDatalake(&ast.DefineDatalake{Pos: pos, Replace: verb == "replace", IfNotExists: verb == "create" && p.ifNotExists()})
}

var datalakeVerbs = wordSet("create replace alter drop show help")

func (p *parser) datalakeName() ast.Name { return p.inServerSchema(p.name(), "a datalake") }

func helpDatalake(pos ast.Pos, operator string, parts ...string) ast.Statement {
	op := &ast.TableOperator{Pos: pos, Name: operator}
	for i, part := range parts {
		op.Options = append(op.Options, ast.UsingOption{Pos: pos, Name: []string{ast.DatalakeOption, ast.DatabaseOption}[i], Value: part})
	}
	return &ast.Query{Pos: pos, Body: &ast.Select{Pos: pos, Items: []ast.SelectItem{{Expr: &ast.Star{Pos: pos}}}, From: []ast.TableExpr{op}}}
}

func (p *parser) defineDatalake(s *ast.DefineDatalake) ast.Statement {
	s.Name = p.datalakeName()
	if p.datalakeSecurity(s); p.accept("using") {
		s.Options = p.usingOptions()
	}
	p.expect("table", "format")
	s.Format = p.ident()
	return s
}

func (p *parser) datalakeSecurity(s *ast.DefineDatalake) {
	for p.accept(","); p.acceptPhrase("external", "security"); p.accept(",") {
		security := &ast.ExternalSecurity{Invoker: p.acceptOne("definer", "invoker") == "invoker"}
		p.accept("trusted")
		clause := &s.Storage
		if p.expectOne("catalog", "storage") == "catalog" {
			clause = &s.Catalog
		}
		p.once(*clause != nil, "each EXTERNAL SECURITY clause")
		security.Name, *clause = p.name(), security
	}
}

func (p *parser) alterDatalake(pos ast.Pos) ast.Statement {
	s := &ast.DefineDatalake{Pos: pos, Alter: true, Name: p.datalakeName()}
	if p.acceptPhrase("owner", "to") {
		return &ast.Alter{Pos: pos, Kind: ast.DatalakeObject, Name: s.Name, Actions: []ast.AlterAction{&ast.SetOwner{Owner: p.roleName()}}}
	} else if p.at("rename") {
		p.refuse("renaming a datalake")
	}
	for p.datalakeSecurity(s); p.at("add") || p.at("drop"); p.accept(",") {
		if p.take() == "drop" {
			s.Dropped = append(s.Dropped, p.ident())
		} else if added := p.usingOptions(); added != nil {
			s.Options = append(s.Options, added...)
		} else {
			p.expected("an option, as in NAME('value')")
		}
	}
	if p.at("table") {
		p.refuse("changing the table format of a datalake")
	} else if s.Catalog == nil && s.Storage == nil && s.Options == nil && s.Dropped == nil {
		p.expected("EXTERNAL SECURITY, ADD, DROP or OWNER TO")
	}
	return s
}

// datalakeDatabase returns nil, having consumed nothing, unless the database's name has two parts.
func (p *parser) datalakeDatabase() ast.Statement {
	dot := 2
	if p.third().key == "if" && p.at("create") {
		dot = 5
	} else if p.third().key == "if" {
		dot = 4
	}
	if p.peek(dot).key != "." {
		return nil
	}
	s := &ast.DatalakeDatabase{Pos: p.tok.pos, Drop: p.at("drop")}
	verb := p.take()
	p.next()
	s.Conditional = s.Drop && p.ifExists() || verb == "create" && p.ifNotExists()
	if s.Name = p.name(); len(s.Name.Parts) != 2 {
		p.invalid(s.Name.Pos, `a datalake's database is named as datalake.database; write a nested one as datalake."a.b"`)
	}
	switch {
	case verb == "help":
		return helpDatalake(s.Pos, ast.HelpDatalakeDatabase, s.Name.Parts...)
	case s.Drop && p.cascade():
		p.refuseAt(s.Pos, "DROP DATABASE with CASCADE")
	case !s.Drop && (p.accept("dbproperties") || p.acceptPhrase("with", "dbproperties")):
		s.Properties = p.properties()
	}
	return s
}

func (p *parser) properties() []ast.Property {
	seen := map[string]bool{}
	return parenList(p, func() ast.Property {
		property := ast.Property{Pos: p.tok.pos, Key: p.stringConstant()}
		if seen[property.Key] {
			p.invalid(property.Pos, "property %q is given more than once", property.Key)
		}
		p.expect("=")
		property.Value, seen[property.Key] = p.optionValue(), true
		return property
	})
}

func (p *parser) aliasTable() ast.Statement {
	s := &ast.CreateForeignTable{Pos: p.next(), Kind: string(ast.DatalakeObject)}
	p.expect("alias", "table")
	s.IfNotExists, s.Name = p.ifNotExists(), p.name()
	p.expect(",", "datalake", "=")
	lake := p.datalakeName()
	p.expect(",", "datalake", "table", "=")
	database := p.ident()
	p.expect(".")
	s.Options = []ast.UsingOption{
		{Pos: lake.Pos, Name: ast.DatalakeOption, Value: lake.Last()},
		{Pos: database.Pos, Name: ast.DatabaseOption, Value: database.Name}, {Pos: p.tok.pos, Name: ast.TableOption, Value: p.label()},
	}
	return s
}

// datalakeClause parses one of the clauses of CREATE TABLE that only a datalake's table has, and reports whether there was one.
func (p *parser) datalakeClause(s *ast.CreateTable) bool {
	pos := p.tok.pos
	switch {
	case p.acceptPhrase("partitioned", "by"):
		p.once(s.PartitionBy != nil, "PARTITIONED BY")
		s.PartitionBy = parenList(p, p.partitionKey)
	case p.acceptPhrase("sorted", "by"):
		p.once(s.OrderBy != nil, "SORTED BY")
		s.OrderBy = p.sortKeys()
	case p.atPair("tblproperties", "("):
		p.once(s.Properties != nil, "TBLPROPERTIES")
		p.next()
		s.Properties = p.properties()
	default:
		return false
	}
	if s.DatalakeOnly == 0 {
		s.DatalakeOnly = pos
	}
	return true
}

// purge parses PURGE ALL or NO PURGE, and returns its first word, or "".
func (p *parser) purge() string {
	if word := p.tok.key; p.acceptPhrase("purge", "all") || p.acceptPhrase("no", "purge") {
		return word
	}
	return ""
}

// snapshotAsOf parses FOR SNAPSHOT AS OF. A date stands for its first moment.
func (p *parser) snapshotAsOf() *ast.AsOf {
	p.expect("for", "snapshot")
	isDate := p.third().key == "date"
	asOf := p.asOf()
	if isDate {
		asOf.Version, asOf.Timestamp = nil, asOf.Version
	}
	return asOf
}
