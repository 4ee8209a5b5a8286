package parser

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

func (p *parser) definition() ast.Statement {
	if s := p.accessStatement(); s != nil {
		return s
	}
	if p.ahead.key == "compute" && computeVerbs[p.tok.key] {
		return p.computeDefinition()
	}
	if p.atWorkloadDefinition() {
		return p.workloadDefinition()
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
	case "rename":
		pos := p.next()
		s := &ast.Alter{Pos: pos, Kind: ast.ObjectKind(p.expectOne("table", "view", "macro", "procedure"))}
		s.Name = p.objectName(s.Kind)
		p.expectOne("to", "as")
		to := p.name()
		moves := len(to.Parts) > 1 && !slices.Equal(to.Parts[:len(to.Parts)-1], s.Name.Parts[:len(s.Name.Parts)-1])
		if !moves || to.Last() != s.Name.Last() {
			s.Actions = []ast.AlterAction{&ast.Rename{To: ast.Ident{Pos: to.Pos, Name: to.Last()}}}
		}
		if moves {
			s.Actions = append(s.Actions, &ast.SetSchema{Schema: ast.Ident{Pos: to.Pos, Name: to.Parts[len(to.Parts)-2]}})
		}
		return s
	case "refresh":
		return p.refresh()
	case "reindex":
		return p.reindex()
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
	"group": false, "language": false, "operator": false, "owned": false,
	"policy": false, "publication": false, "role": false, "rule": false,
	"server": false, "statistics": false, "subscription": false, "system": false,
	"tablespace": false, "transform": false, "trigger": false, "type": false, "user": false,
	"access": true, "constraint": true, "default": true, "event": true, "foreign": true, "large": true,
	"procedural": true, "set": true, "text": true, "trusted": true,
	"error": true, "glop": true, "map": false, "method": false, "ordering": false, "replication": true, "zone": false,
}

// objectKind parses the kind of object after a verb, which started at pos.
func (p *parser) objectKind(pos ast.Pos, verb string) ast.ObjectKind {
	if p.acceptPhrase("foreign", "table") {
		return ast.ForeignTableObject
	}
	if twoWords, ok := unsupportedObjects[p.tok.key]; ok {
		kind := p.tok.key
		if twoWords && p.ahead.kind == wordToken {
			kind += " " + p.ahead.key
		}
		p.refuseAt(pos, verb+" "+strings.ToUpper(kind))
	}
	switch {
	case p.acceptPhrase("join", "index"):
		return ast.JoinIndexObject
	case verb == "DROP" && p.acceptPhrase("hash", "index"):
		return ast.IndexObject
	case p.acceptPhrase("materialized", "view"):
		return ast.MaterializedViewObject
	case verb != "CREATE" && p.accept("routine"):
		return ast.RoutineObject
	}
	return ast.ObjectKind(p.expectOne("table", "view", "index", "sequence", "function", "procedure", "macro", "authorization", "schema", "database"))
}

func (p *parser) create() ast.Statement {
	pos := p.tok.pos
	orReplace := p.take() == "replace" || p.acceptPhrase("or", "replace")
	if !orReplace && p.acceptPhrase("unique", "index") {
		return p.createIndex(pos, true)
	}
	beforeModifiers := p.tok.pos
	modifiers := p.modifiers()
	temporary := modifiers.isTemporary()
	if p.acceptPhrase("hash", "index") {
		return p.createHashIndex(pos)
	}
	if p.acceptPhrase("recursive", "view") {
		return p.createView(&ast.CreateView{Pos: pos, Temporary: temporary, OrReplace: orReplace}, true)
	}
	kindPos := p.tok.pos
	kind := p.objectKind(pos, "CREATE")
	if kindPos != beforeModifiers && kind != ast.TableObject && kind != ast.ViewObject && kind != ast.SequenceObject &&
		(kind != ast.ForeignTableObject || temporary) || modifiers.duplicates == ast.DuplicatesRefused && kind != ast.TableObject {
		p.invalid(kindPos, "only a table, view or sequence can be temporary or unlogged, and only a table a set")
	}
	if orReplace && kind != ast.ViewObject && kind != ast.MacroObject && kind != ast.AuthorizationObject && !kind.IsRoutine() {
		p.refuseAt(pos, "CREATE OR REPLACE "+strings.ToUpper(string(kind)))
	}
	switch kind {
	case ast.TableObject:
		return p.modifiedTable(pos, modifiers)
	case ast.ForeignTableObject:
		return p.createForeignTable(pos)
	case ast.MaterializedViewObject:
		return p.createMaterializedView(pos)
	case ast.FunctionObject, ast.ProcedureObject:
		return p.createFunction(pos, orReplace, kind == ast.ProcedureObject)
	case ast.ViewObject:
		return p.createView(&ast.CreateView{Pos: pos, Temporary: temporary, OrReplace: orReplace}, false)
	case ast.IndexObject:
		return p.createIndex(pos, false)
	case ast.JoinIndexObject:
		return p.createJoinIndex(pos)
	case ast.SequenceObject:
		return p.createSequence(pos, temporary)
	case ast.AuthorizationObject:
		return p.createAuthorization(pos, orReplace)
	case ast.MacroObject:
		return p.createMacro(pos, orReplace)
	case ast.SchemaObject:
		return p.createSchema(pos)
	default:
		return p.createDatabase(pos)
	}
}

func (p *parser) createView(s *ast.CreateView, recursive bool) ast.Statement {
	if s.Name, s.Columns = p.name(), p.optionalIdents(); recursive && s.Columns == nil {
		p.expected("the columns of the recursive view")
	}
	if p.accept("with") {
		s.Options = parenList(p, p.option)
	}
	p.expect("as")
	p.viewLocks()
	start := p.tok.start
	s.Query = p.query()
	if s.Text = p.storedText(start); recursive {
		s.Text = Enclose(p.dialect, recursiveText(s, p.dialect, p.textFrom(start)))
	}
	if s.Query.Enclosure != nil && s.Columns == nil && p.accept("as") { // A dump has no other place for the names.
		s.Columns = parenList(p, p.ident)
	}
	p.readOnlyView(s)
	if pos := p.tok.pos; p.accept("with") {
		s.Options = append(s.Options, ast.Option{Pos: pos, Name: "check_option", Value: cmp.Or(p.acceptOne("local", "cascaded"), "cascaded")})
		p.expect("check", "option")
	}
	return s
}

// recursiveText spells a recursive view as the ordinary one that it stands for.
func recursiveText(s *ast.CreateView, d dialect.Dialect, query string) string {
	columns := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		columns[i] = QuoteIdentIn(d, c.Name)
	}
	return fmt.Sprintf("WITH RECURSIVE %s (%s) AS (%s) SELECT %[2]s FROM %[1]s", QuoteIdentIn(d, s.Name.Last()), strings.Join(columns, ", "), query)
}

// createMaterializedView takes the clauses of CREATE TABLE AS, so that it too can choose its store and layout.
func (p *parser) createMaterializedView(pos ast.Pos) ast.Statement {
	s := &ast.CreateTable{Pos: pos, Materialized: true}
	if p.createTable(s); s.ViewText == "" {
		p.invalid(s.Name.Pos, "a materialized view needs AS and a query")
	}
	return s
}

func (p *parser) refresh() ast.Statement {
	s := &ast.Refresh{Pos: p.next()}
	p.expect("materialized", "view")
	concurrently := p.accept("concurrently") // No refresh keeps readers waiting.
	if s.Name = p.name(); p.accept("with") {
		s.NoData = p.accept("no")
		p.expect("data")
	}
	if concurrently && s.NoData {
		p.invalid(s.Pos, "REFRESH cannot be both CONCURRENTLY and WITH NO DATA")
	}
	return s
}

func (p *parser) reindex() ast.Statement {
	s := &ast.Reindex{Pos: p.next()}
	if p.at("(") {
		for _, o := range parenList(p, p.option) {
			if o.Name != "verbose" && o.Name != "concurrently" {
				p.refuseAt(o.Pos, "the option "+strings.ToUpper(o.Name)+" of REINDEX")
			}
			p.isOn(o)
		}
	}
	if p.at("schema") || p.at("database") || p.at("system") {
		p.refuseAt(s.Pos, "REINDEX "+strings.ToUpper(p.tok.key))
	}
	s.Kind = ast.ObjectKind(p.expectOne("index", "table"))
	p.accept("concurrently")
	s.Name = p.name()
	return s
}

// objectName parses a name that has qualifiers only if its kind of object can.
func (p *parser) objectName(kind ast.ObjectKind) ast.Name {
	if kind.IsRoutine() {
		return p.functionSignature()
	}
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
		if s.Cascade = p.cascade(); s.Kind == ast.TableObject {
			s.Cascade = s.Cascade || p.dialect.Teradata() && p.accept("all")
			s.Purge = p.purge()
		}
		return s
	}
	s.Names = []ast.Name{p.objectName(s.Kind)}
	if s.Force = p.accept("with") || p.at("("); s.Force {
		p.expect("(", "force", ")")
	} else if p.dialect.Teradata() { // A script that means a schema must never drop a whole database.
		s.Kind = ast.SchemaObject
	}
	return s
}

// tablespace parses the clause, if it is next. It takes the name of PostgreSQL's default, which tools write out.
func (p *parser) tablespace() {
	if pos := p.tok.pos; p.accept("tablespace") && p.ident().Name != "pg_default" && !p.isOracle() {
		p.refuseAt(pos, "a TABLESPACE other than pg_default")
	}
}
