package parser

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// inquiry parses HELP, COMMENT, the SHOW of a definition, and Teradata's statements about
// statistics. It returns nil at any other statement.
func (p *parser) inquiry() ast.Statement {
	switch pos := p.tok.pos; {
	case p.accept("help"):
		return p.help(pos)
	case p.accept("comment"):
		return p.comment(pos)
	case p.accept("collect"):
		return p.collectStatistics(pos)
	case p.atShowStatistics():
		return p.showStatistics()
	case p.at("show") && p.ahead.kind == wordToken:
		return p.showDefinition()
	case p.at("drop") && statisticsWords[p.ahead.key]:
		p.next()
		p.next()
		s := p.statisticsSubject(pos)
		s.Drop = true
		return s
	}
	return p.teradataStatement()
}

// ask returns SELECT * FROM function(args). Package sysviews/dbc defines a function for each
// HELP and SHOW, so that the rest of the system sees an ordinary query.
func ask(pos ast.Pos, function string, args ...ast.Expr) *ast.Query {
	call := &ast.Call{Pos: pos, Name: ast.Name{Pos: pos, Parts: []string{"pg_catalog", function}}, Args: args}
	return &ast.Query{Pos: pos, Body: &ast.Select{
		Pos: pos, Items: []ast.SelectItem{{Expr: &ast.Star{Pos: pos}}}, From: []ast.TableExpr{&ast.TableFunction{Pos: pos, Call: call}},
	}}
}

// spelled returns a name as a string constant, in the form that regclass reads.
func spelled(name ast.Name) ast.Expr {
	parts := make([]string, len(name.Parts))
	for i, part := range name.Parts {
		parts[i] = QuoteIdent(part)
	}
	return stringLiteral(name.Pos, strings.Join(parts, "."))
}

// splitLast parts table.column.
func (p *parser) splitLast(name ast.Name, noun string) (table, last ast.Expr) {
	n := len(name.Parts) - 1
	if n == 0 {
		p.invalid(name.Pos, "the name of the %s must follow that of its table and a dot", noun)
	}
	return spelled(ast.Name{Pos: name.Pos, Parts: name.Parts[:n]}), stringLiteral(name.Pos, name.Last())
}

var unsupportedHelp = wordSet("authorization cast error foreign function hash method online specific transform trigger type")

func (p *parser) help(pos ast.Pos) ast.Statement {
	switch {
	case p.tok.kind == stringToken:
		p.refuseAt(pos, "HELP on a topic")
	case unsupportedHelp[p.tok.key]:
		p.refuseAt(pos, "HELP "+strings.ToUpper(p.tok.key))
	case p.acceptPhrase("join", "index"):
		return ask(pos, "help join index", spelled(p.name()))
	case p.acceptPhrase("volatile", "table"):
		if p.atStatementEnd() {
			return ask(pos, "help volatile table")
		}
		return ask(pos, "help table", spelled(ast.Name{Pos: p.tok.pos, Parts: []string{"pg_temp", p.ident().Name}}))
	case statisticsWords[p.tok.key], statisticsWords[p.ahead.key] && p.accept("current"):
		p.next()
		return ask(pos, "help statistics", spelled(p.statisticsSubject(pos).Tables[0]))
	}
	switch kind := p.expectOne("table", "view", "macro", "procedure", "index", "column", "constraint", "database", "schema", "user", "session"); kind {
	case "column":
		return p.helpColumn(pos)
	case "constraint":
		table, name := p.splitLast(p.name(), kind)
		return ask(pos, "help constraint", table, name)
	case "database", "schema", "user":
		return ask(pos, "help database", stringLiteral(p.tok.pos, p.ident().Name))
	case "session":
		return ask(pos, "help session", &ast.Call{Pos: pos, Name: ast.Name{Pos: pos, Parts: []string{"session_user"}}})
	default:
		name := p.name()
		if kind == "index" && p.at("(") {
			p.refuse("HELP INDEX of chosen columns")
		}
		return ask(pos, "help "+kind, spelled(name))
	}
}

// helpColumn parses a list of t.c and t.*, or one of c and * with FROM t.
func (p *parser) helpColumn(pos ast.Pos) ast.Statement {
	names := commaList(p, func() ast.Name {
		if at := p.tok.pos; p.accept("*") {
			return ast.Name{Pos: at, Parts: []string{""}} // No column has this name, so it stands for all.
		}
		name := p.name()
		if p.acceptPhrase(".", "*") {
			name.Parts = append(name.Parts, "")
		}
		return name
	})
	var from ast.Name
	if p.accept("from") {
		from = p.name()
	}
	if len(names) > maxHelpColumns {
		p.refuseAt(pos, "HELP COLUMN of so long a list")
	}
	var all ast.QueryBody
	for _, name := range names {
		if len(name.Parts) == 1 {
			name.Parts = slices.Concat(from.Parts, name.Parts)
		}
		table, column := p.splitLast(name, "column")
		if one := ask(pos, "help column", table, column).Body; all == nil {
			all = one
		} else {
			all = &ast.SetOp{Pos: pos, Op: "union", All: true, Left: all, Right: one}
		}
	}
	return &ast.Query{Pos: pos, Body: all}
}

const maxHelpColumns = 100

var (
	shownKinds       = wordSet("table view macro authorization function procedure sequence")
	unsupportedShows = wordSet("storage trigger type hash error foreign qualified query specific")
)

// showDefinition returns nil, having consumed nothing, if the statement shows a setting.
func (p *parser) showDefinition() ast.Statement {
	pos, kind, third := p.tok.pos, p.ahead.key, p.third()
	switch {
	case kind == "select" || kind == "insert" && third.isLabel():
		p.refuse("SHOW of a query")
	case !third.isLabel():
		return nil
	case unsupportedShows[kind]:
		if kind == "storage" {
			kind += " " + third.text
		}
		p.refuse("SHOW " + strings.ToUpper(kind))
	case kind == "join" && third.key == "index":
		p.next()
		kind = "join index"
	case kind == "materialized" && third.key == "view", (kind == "temporary" || kind == "volatile") && third.key == "table":
		p.next()
		kind = third.key
	case !shownKinds[kind]:
		return nil
	}
	p.next()
	p.next()
	name := p.name()
	if kind == "function" && p.at("(") {
		p.refuse("SHOW FUNCTION of one overload")
	}
	if p.dialect.Teradata() && (kind == "table" || kind == "view" || kind == "macro" || kind == "join index") {
		kind += " in " + strings.ToLower(p.dialect.String())
	}
	return ask(pos, "show "+kind, spelled(name))
}

var (
	commentedKinds = wordSet("table view column index constraint policy sequence schema database role user profile macro authorization function procedure routine")
	// uncommentedKinds start the names of PostgreSQL's other kinds of object.
	uncommentedKinds = wordSet(`access aggregate cast collation conversion domain event extension foreign language large operator
		procedural publication rule server statistics subscription tablespace text transform trigger type`)
)

// comment parses PostgreSQL's ON kind name IS text, of which Teradata may leave out ON, the kind and IS.
func (p *parser) comment(pos ast.Pos) ast.Statement {
	p.accept("on")
	s := &ast.Comment{Pos: pos, Kind: p.commentedKind(pos)}
	switch s.Kind {
	case "constraint", "policy":
		s.Part = p.ident()
		if p.expect("on"); p.at("domain") && p.ahead.isName() {
			p.refuse("a constraint of a domain")
		}
		s.Name = p.name()
	case ast.ComputeProfileObject:
		target := p.computeProfile()
		if s.Part = *target.Profile; target.Group != nil {
			s.Name = ast.Name{Pos: target.Group.Pos, Parts: []string{target.Group.Name}}
		}
	case "schema", "database", "role", "profile", ast.ComputeGroupObject:
		s.Name = ast.Name{Pos: p.tok.pos, Parts: []string{p.ident().Name}}
	case ast.FunctionObject, ast.ProcedureObject, ast.RoutineObject:
		s.Name = p.objectName(s.Kind)
	default:
		s.Name = p.name()
	}
	if p.atStatementEnd() {
		return p.readComment(s)
	}
	if p.acceptOne("is", "as") == "" || !p.accept("null") {
		s.Text = p.stringConstant()
	}
	return s
}

// readComment is COMMENT without a text, which returns the one that is kept.
func (p *parser) readComment(s *ast.Comment) ast.Statement {
	object, part := spelled(s.Name), ast.Expr(stringLiteral(s.Pos, ""))
	switch s.Kind {
	case "", "table", "view", "macro", ast.JoinIndexObject:
	case "column":
		object, part = p.splitLast(s.Name, "column")
	case "schema":
		object, part = part, stringLiteral(s.Pos, s.Name.Last())
	default:
		p.refuseAt(s.Pos, "reading the comment on a "+string(s.Kind))
	}
	return ask(s.Pos, "help comment", object, part)
}

func (p *parser) commentedKind(pos ast.Pos) ast.ObjectKind {
	switch {
	case p.acceptPhrase("join", "index"):
		return ast.JoinIndexObject
	case p.acceptPhrase("materialized", "view"):
		return ast.MaterializedViewObject
	case p.acceptPhrase("foreign", "table"):
		return ast.ForeignTableObject
	case p.acceptPhrase("compute", "group"):
		return ast.ComputeGroupObject
	case p.acceptPhrase("compute", "profile"):
		return ast.ComputeProfileObject
	case p.ahead.key == "is" || p.ahead.key == "as" || !p.ahead.isLabel() && p.ahead.key != "(":
		return "" // The word is the object's name.
	case uncommentedKinds[p.tok.key]:
		p.refuseAt(pos, "COMMENT ON "+strings.ToUpper(p.tok.key))
	case p.dialect.Teradata() && p.accept("database"):
		return ast.SchemaObject
	case p.accept("user"):
		return "role"
	case !commentedKinds[p.tok.key]:
		p.expected("a kind of object, such as TABLE or COLUMN")
	}
	return ast.ObjectKind(p.take())
}
