package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// serverStatement parses a statement about a foreign server or a stream, and returns nil at any other.
func (p *parser) serverStatement() ast.Statement {
	pos, verb := p.tok.pos, p.tok.key
	switch {
	case p.atPair("help", "foreign"):
		return p.helpForeign()
	case verb == "comment" && p.ahead.key == "on":
		if kind := serverKind(p.third(), p.peek(2)); kind != "" && p.peek(2).key != "is" {
			p.expect("comment", "on")
			s := &ast.Comment{Pos: pos, Kind: kind, Name: p.kindAndName(kind)}
			if p.expectOne("is", "as"); !p.accept("null") {
				s.Text = p.stringConstant()
			}
			return s
		}
		return nil
	case p.ahead.key != "foreign" && p.ahead.key != "stream", verb != "create" && verb != "alter" && verb != "drop" && verb != "show":
		return nil
	}
	kind := serverKind(&p.ahead, p.third())
	if kind == "" {
		return nil
	}
	if p.next(); verb == "show" {
		return ask(pos, "show "+string(kind), spelled(p.kindAndName(kind)))
	}
	p.serverWords(kind)
	conditional := verb == "create" && p.ifNotExists() || verb != "create" && p.ifExists()
	if verb == "drop" {
		return &ast.Drop{Pos: pos, Kind: kind, IfExists: conditional, Names: commaList(p, func() ast.Name { return p.serverName(kind) }), Cascade: p.cascade()}
	}
	name := p.serverName(kind)
	alter := &ast.Alter{Pos: pos, Kind: kind, IfExists: conditional, Name: name}
	switch {
	case verb == "alter" && p.acceptPhrase("owner", "to"):
		alter.Actions = []ast.AlterAction{&ast.SetOwner{Owner: p.roleName()}}
		return alter
	case verb == "alter" && p.atPair("rename", "to") && kind == ast.ServerObject:
		p.refuse("renaming a foreign server")
	case verb == "alter" && p.acceptPhrase("rename", "to"):
		alter.Actions = []ast.AlterAction{&ast.Rename{To: p.ident()}}
		return alter
	case kind == ast.ServerObject:
		return p.defineServer(&ast.DefineServer{Pos: pos, Name: name, Create: verb == "create", Conditional: conditional})
	}
	return p.defineStream(&ast.DefineStream{Pos: pos, Name: name, Create: verb == "create", Conditional: conditional})
}

// serverKind returns the kind of object that two tokens start, or "".
func serverKind(first, second *token) ast.ObjectKind {
	switch {
	case first.key == "foreign" && second.key == "server":
		return ast.ServerObject
	case first.key == "stream" && second.isLabel():
		return ast.StreamObject
	}
	return ""
}

func (p *parser) serverWords(kind ast.ObjectKind) {
	if p.next(); kind == ast.ServerObject {
		p.next()
	}
}

func (p *parser) kindAndName(kind ast.ObjectKind) ast.Name {
	p.serverWords(kind)
	return p.serverName(kind)
}

func (p *parser) serverName(kind ast.ObjectKind) ast.Name {
	name := p.name()
	if kind != ast.ServerObject {
		return name
	}
	return p.inServerSchema(name, "a foreign server")
}

// inServerSchema gives a name the schema that holds all foreign servers and datalakes.
func (p *parser) inServerSchema(name ast.Name, what string) ast.Name {
	if len(name.Parts) > 2 || len(name.Parts) == 2 && name.Parts[0] != schema.ServerSchema {
		p.invalid(name.Pos, "%s is in no schema but %s", what, schema.ServerSchema)
	}
	return ast.Name{Pos: name.Pos, Parts: []string{schema.ServerSchema, name.Last()}}
}

func (p *parser) defineServer(s *ast.DefineServer) ast.Statement {
	if !s.Create && p.atStatementEnd() {
		p.expected("EXTERNAL SECURITY, USING, DO or OWNER TO")
	}
	if p.acceptPhrase("external", "security") {
		if s.Security = "none"; !p.accept("none") {
			if s.Security = "invoker"; p.ahead.key == "trusted" {
				s.Security = p.expectOne("definer", "invoker")
			}
			p.accept("trusted")
			s.Authorization = p.name()
		}
	}
	if p.accept("using") {
		s.Options = p.someOptions()
	}
	for more := p.at("do"); more; more = p.accept(",") {
		p.expect("do")
		direction := p.expectOne("import", "export")
		s.Import, s.Export = s.Import || direction == "import", s.Export || direction == "export"
		if p.accept("with") {
			if operator := p.name(); operator.Last() != "qginitiator"+direction {
				p.refuseAt(operator.Pos, "a foreign server with a table operator of its own")
			}
		}
	}
	return s
}

func (p *parser) someOptions() []ast.UsingOption {
	options := p.usingOptions()
	if options == nil {
		p.expected("an option, as in NAME('value')")
	}
	return options
}

func (p *parser) defineStream(s *ast.DefineStream) ast.Statement {
	if s.Create {
		p.expect("from")
		s.Topic = p.stringConstant()
		p.expect("@")
		s.Server = p.ident()
		p.expect("into")
		s.Table, s.Columns = p.name(), p.optionalIdents()
	} else if p.atStatementEnd() {
		p.expected("PAUSE, RESUME, RESTART AT, USING, LOG INTO, REJECT LIMIT, RENAME TO or OWNER TO")
	}
	if p.accept("using") {
		s.Options = p.someOptions()
	}
	if s.Rejects = p.rejectClauses(); s.Create {
		s.Pause = p.accept("paused")
		return s
	}
	if p.acceptPhrase("restart", "at") {
		s.Restart = &ast.UsingOption{Pos: p.tok.pos, Value: p.stringConstant()}
	}
	switch p.acceptOne("pause", "resume") {
	case "pause":
		s.Pause = true
	case "resume":
		s.Resume, s.SkipGaps = true, p.acceptPhrase("skip", "gaps")
	}
	return s
}

// server parses @name, if it is next.
func (p *parser) server() string {
	if !p.accept("@") {
		return ""
	}
	return p.ident().Name
}

func serverOperator(pos ast.Pos, name, server string, args ...string) *ast.TableOperator {
	op := &ast.TableOperator{Pos: pos, Name: name, Options: []ast.UsingOption{{Pos: pos, Name: "server", Value: server}}}
	for _, arg := range args {
		op.Options = append(op.Options, ast.UsingOption{Pos: pos, Name: "argument", Value: arg})
	}
	return op
}

// passThrough parses FOREIGN TABLE (sql)@server. SQL whose quotes or comments are not ours is given as one string.
func (p *parser) passThrough() *ast.TableOperator {
	pos := p.next()
	p.expect("table", "(")
	start, text := p.tok.start, ""
	if p.tok.kind == stringToken && p.ahead.key == ")" {
		text = p.take()
	} else {
		for inside := p.nesting; p.consumed <= start || !p.at(")") || p.nesting > inside; p.next() {
			if p.tok.kind == endToken || p.at(")") && p.nesting == inside {
				p.expected(`the remote SQL, and ")"`)
			}
		}
		text = p.textFrom(start)
	}
	p.expect(")", "@")
	op := serverOperator(pos, ast.PassThrough, p.ident().Name, text)
	op.Alias = p.alias()
	return op
}

func (p *parser) helpForeign() ast.Statement {
	pos := p.next()
	p.next()
	var op *ast.TableOperator
	if kind := p.expectOne("server", "database", "table"); kind == "server" {
		op = serverOperator(pos, ast.HelpServer, p.serverName(ast.ServerObject).Last())
	} else {
		name := p.name()
		if kind == "database" && len(name.Parts) > 1 {
			p.invalid(name.Pos, "the name of a remote database has one part")
		}
		p.expect("@")
		op = serverOperator(pos, "help foreign "+kind, p.ident().Name, name.Parts...)
	}
	return &ast.Query{Pos: pos, Body: &ast.Select{Pos: pos, Items: []ast.SelectItem{{Expr: &ast.Star{Pos: pos}}}, From: []ast.TableExpr{op}}}
}
