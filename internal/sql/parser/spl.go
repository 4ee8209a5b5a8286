package parser

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// This file is the grammar of SPL, which is Teradata's form of the standard's procedures. MySQL's is the same.

// maxResultSets is Teradata's limit.
const maxResultSets = 15

// atSPL reports whether the name of a procedure is followed by a definition in SPL.
func (p *parser) atSPL() bool {
	scout := lexer{dialect: p.dialect, text: p.text, offset: p.tok.start, countedBytes: p.tok.start}
	likely := p.dialect.Teradata() || p.dialect == dialect.MySQL
	var t, previous token
	for depth := 0; ; previous = t {
		switch scout.scan(&t); {
		case t.kind == endToken || t.key == ";":
			return likely
		case t.key == "(":
			depth++
		case t.key == ")":
			depth--
		case depth > 0:
		case previous.key == "begin":
			return t.key != "atomic"
		case previous.key == "language" && isInterpreted(strings.ToLower(t.text)):
			return false
		case previous.key == "language" && strings.EqualFold(t.text, "sql"):
			likely = false
		}
	}
}

// createSPL parses what follows a procedure's name. The text from there on is what is stored.
func (p *parser) createSPL(s *ast.CreateFunction) ast.Statement {
	r := &routineParser{parser: p, Routine: &ast.Routine{Language: ast.SPL}}
	start := p.tok.start
	s.BodyPos = p.tok.pos
	r.splHeader()
	if header := p.textFrom(start); p.accept("as") || p.tok.kind == stringToken {
		// A client that would cut the body at its semicolons sends it as a string.
		s.BodyPos = p.tok.pos
		s.Body = Enclose(p.dialect, header+" "+p.stringConstant())
		if _, err := ParseRoutine(ast.SPL, s.Body); err != nil {
			unplaced := *sqlerr.From(err)
			unplaced.Position = 0
			p.fail(s.BodyPos, &unplaced)
		}
	} else {
		r.splBody()
		s.Body = p.storedText(start)
	}
	s.Options.Definer = new(!r.Invoker)
	s.Language, s.Params, s.Quoted, s.Returns = ast.SPL, r.Params, true, &ast.TypeName{Pos: s.Pos, Name: "void"}
	return s
}

func (p *routineParser) splHeader() {
	if p.Wins = ast.ColumnWins; p.dialect == dialect.MySQL {
		p.Wins = ast.VariableWins
	}
	if !p.acceptPhrase("(", ")") && p.at("(") {
		p.Params = parenList(p.parser, p.splParam)
	}
	for {
		switch pos := p.tok.pos; {
		case p.acceptPhrase("dynamic", "result", "sets"):
			if p.ResultSets = p.integer(); p.ResultSets < 0 || p.ResultSets > maxResultSets {
				p.invalid(pos, "a procedure can return from 0 to %d result sets", maxResultSets)
			}
		case p.acceptPhrase("sql", "security"):
			p.Invoker = p.expectOne("definer", "creator", "owner", "invoker") == "invoker"
		case p.accept("language"):
			if language := p.label(); language != "sql" {
				p.refuseAt(pos, "a procedure in the language "+strings.ToUpper(language))
			}
		case p.at("external"), p.atPair("parameter", "style"):
			p.refuse("an external procedure")
		case p.acceptPhrase("contains", "sql"), p.acceptPhrase("no", "sql"), p.acceptPhrase("reads", "sql", "data"),
			p.acceptPhrase("modifies", "sql", "data"), p.acceptPhrase("not", "deterministic"), p.accept("deterministic"):
		case p.dialect == dialect.MySQL && p.accept("comment"):
			p.stringConstant()
		default:
			return
		}
	}
}

func (p *routineParser) splParam() ast.FunctionParam {
	param := ast.FunctionParam{Pos: p.tok.pos}
	mode := p.acceptOne("in", "out", "inout")
	param.In, param.Out = mode != "out", mode == "out" || mode == "inout"
	param.Name, param.Type = p.ident().Name, p.splType()
	return param
}

// splType parses a type and the attributes that a variable may have.
func (p *routineParser) splType() ast.TypeName {
	t := p.typeName()
	for {
		switch {
		case p.atCaseAttribute():
			p.caseAttribute(&t)
		case p.atPair("character", "set"):
			p.characterSet()
		case p.at("format"):
			p.refuse("FORMAT on a parameter or a variable")
		default:
			return t
		}
	}
}

func (p *routineParser) splBody() {
	p.step = p.splStep
	pos := p.tok.pos
	step := p.splStep()
	if p.Body, _ = step.(*ast.Block); p.Body == nil {
		p.Body = &ast.Block{Pos: pos, Body: []ast.Step{step}}
	}
}

// sqlBegins holds the words after BEGIN that start no block.
var sqlBegins = wordSet("transaction work ; ( query logging isolated")

func (p *routineParser) splStep() ast.Step {
	pos, label := p.tok.pos, ""
	if p.tok.isName() && p.ahead.key == ":" && slices.Contains([]string{"begin", "loop", "while", "repeat", "for"}, p.third().key) {
		label = p.take()
		p.next()
	}
	loop := &ast.Loop{Pos: pos, Label: label}
	switch {
	case p.acceptPhrase("begin", "request"):
		s := &ast.Group{Pos: pos, Body: p.steps("end")}
		p.expect("end", "request")
		return s
	case p.at("begin") && !sqlBegins[p.ahead.key]:
		return p.splBlock(label)
	case p.accept("loop"):
		return p.loopBody(loop, "loop")
	case p.accept("while"):
		loop.While = p.value("do")
		p.expect("do")
		return p.loopBody(loop, "while")
	case p.accept("repeat"):
		loop.Body = p.steps("until")
		p.next()
		loop.Until = p.value("end")
		p.expect("end", "repeat")
		p.endLabel(label)
		return loop
	case p.accept("for"):
		return p.splFor(loop)
	}
	return p.splSimpleStep()
}

func (p *routineParser) splSimpleStep() ast.Step {
	switch pos := p.tok.pos; p.tok.key {
	case "if":
		return p.ifStep()
	case "case":
		return p.caseStep()
	case "leave", "iterate":
		return &ast.Jump{Pos: pos, Continues: p.take() == "iterate", Label: p.ident().Name}
	case "set":
		if p.atAssignment() {
			return p.splSet()
		}
	case "declare":
		p.invalid(pos, "DECLARE must come before the other statements of its block")
	case "open":
		p.next()
		return &ast.OpenCursor{Ident: p.ident(), Source: ast.Source{Using: p.using()}}
	case "fetch":
		return p.fetchStep()
	case "close":
		p.next()
		return &ast.CloseCursor{Ident: p.ident()}
	case "prepare":
		p.next()
		s := &ast.PrepareText{Ident: p.ident()}
		p.expect("from")
		s.Text = p.value()
		return s
	case "deallocate":
		p.expect("deallocate", "prepare")
		return &ast.PrepareText{Ident: p.ident()}
	case "execute":
		if p.ahead.key == "immediate" || p.third().key != "(" && p.third().key != "." {
			return p.splExecute()
		}
	case "call":
		if p.ahead.text == "sysexecsql" || p.ahead.text == "dbc" && p.peek(2).text == "sysexecsql" {
			p.next()
			p.name()
			p.expect("(")
			s := &ast.Run{Pos: pos, Source: ast.Source{Dynamic: p.value()}}
			p.expect(")")
			return s
		}
	case "signal", "resignal":
		return p.splSignal()
	case "get":
		return p.diagnosticsStep()
	case "allocate":
		p.refuse("ALLOCATE of a cursor for another procedure's results")
	case "position":
		p.refuse("POSITION of a cursor")
	}
	return p.sqlStep()
}

// atAssignment tells SET variable = from SQL's own statements that start with SET.
func (p *routineParser) atAssignment() bool {
	third := p.third().key
	return p.ahead.key == ":" || p.ahead.key != "query_band" && (strings.HasPrefix(third, "=") || third == "." || third == ":=")
}

func (p *routineParser) splSet() ast.Step {
	pos := p.next()
	all := commaList(p.parser, func() ast.Step {
		target := p.target()
		p.expectOne("=", ":=")
		return &ast.Assign{Target: target, Value: p.value(",")}
	})
	if len(all) == 1 {
		return all[0]
	}
	return &ast.Block{Pos: pos, Body: all}
}

func (p *routineParser) using(ends ...string) []*ast.Fragment {
	if !p.accept("using") {
		return nil
	}
	return p.values(ends...)
}

func (p *routineParser) splExecute() ast.Step {
	s := &ast.Run{Pos: p.next()}
	if p.accept("immediate") {
		s.Dynamic = p.value("into", "using")
	} else {
		s.Prepared = p.ident().Name
	}
	p.intoAndUsing(s)
	return s
}

// intoAndUsing parses the clauses of EXECUTE, in either order.
func (p *routineParser) intoAndUsing(s *ast.Run) {
	if s.Using = p.using("into"); p.at("into") {
		p.intoClause(s)
	}
	if s.Using == nil {
		s.Using = p.using()
	}
}

func (p *routineParser) splFor(s *ast.Loop) ast.Step {
	s.Targets, s.Declares = []ast.Target{p.target()}, true
	if p.expect("as"); p.ahead.key == "cursor" {
		s.Cursor = p.ident()
		p.expect("cursor", "for")
	}
	s.Rows = &ast.Source{Static: p.cursorQuery("do")}
	p.expect("do")
	return p.loopBody(s, "for")
}

// cursorQuery parses a query, and any FOR READ ONLY.
func (p *routineParser) cursorQuery(ends ...string) *ast.Fragment {
	c := p.newPiece()
	for p.gather(c, append(ends, "for")...); p.at("for"); p.gather(c, append(ends, "for")...) {
		if p.ahead.key == "read" && p.third().key == "only" {
			p.blank(c, func() { p.expect("for", "read", "only") })
		} else {
			p.next()
		}
	}
	return p.finish(c, "", "")
}

func (p *routineParser) splSignal() ast.Step {
	s := &ast.Raise{Pos: p.tok.pos}
	if s.Again = p.take() == "resignal"; !s.Again || !p.at("set") && !p.atStatementEnd() {
		s.Condition = p.conditionName()
	}
	if p.accept("set") {
		s.Settings = p.raiseSettings()
	}
	return s
}

func (p *routineParser) raiseSettings() []ast.Setting {
	return commaList(p.parser, func() ast.Setting {
		name := ast.Ident{Pos: p.tok.pos, Name: p.label()}
		p.expectOne("=", ":=")
		return ast.Setting{Ident: name, Value: p.value(",")}
	})
}

func (p *routineParser) splBlock(label string) ast.Step {
	p.nest()
	defer p.unnest()
	s := &ast.Block{Pos: p.next(), Label: label}
	if p.at("atomic") {
		p.refuse("BEGIN ATOMIC in SPL")
	}
	for p.at("declare") {
		if pos := p.next(); p.ahead.key == "handler" {
			s.Handlers = append(s.Handlers, p.splHandler(pos))
		} else {
			s.Declarations = append(s.Declarations, p.splDeclaration())
		}
		p.expect(";")
	}
	s.Body = p.steps("end")
	for p.ahead.key == "transaction" { // END TRANSACTION is a statement.
		s.Body = append(s.Body, p.sqlStep())
		p.expect(";")
		s.Body = append(s.Body, p.steps("end")...)
	}
	p.expect("end")
	p.endLabel(label)
	return s
}

func (p *routineParser) splHandler(pos ast.Pos) ast.Handler {
	if p.at("undo") {
		p.refuse("an UNDO handler")
	}
	h := ast.Handler{Pos: pos, Continues: p.expectOne("continue", "exit") == "continue"}
	p.expect("handler", "for")
	h.Conditions = commaList(p.parser, p.conditionName)
	h.Body = []ast.Step{p.splStep()}
	return h
}

var cursorStarts = wordSet("cursor scroll no insensitive")

func (p *routineParser) splDeclaration() ast.Step {
	names := commaList(p.parser, p.ident)
	switch {
	case len(names) == 1 && p.accept("condition"):
		s := &ast.DeclareCondition{Ident: names[0]}
		if p.accept("for") {
			p.expect("sqlstate")
			s.State = p.state()
		}
		return s
	case len(names) == 1 && cursorStarts[p.tok.key]:
		return p.splCursor(names[0])
	}
	s := &ast.DeclareVariable{Pos: names[0].Pos, Names: names, Type: p.splType()}
	if p.accept("default") {
		s.Default = p.value()
	}
	return s
}

func (p *routineParser) splCursor(name ast.Ident) ast.Step {
	s := &ast.DeclareCursor{Ident: name}
	for p.acceptOne("no", "scroll", "insensitive") != "" { // Every cursor can scroll, and none sees later changes.
		continue
	}
	p.expect("cursor")
	for p.at("with") || p.at("without") {
		with := p.take() == "with"
		if p.expectOne("return", "hold") == "return" && with {
			s.Returns = true
			p.accept("only")
			s.ToTop = p.accept("to") && p.expectOne("caller", "client") == "client"
			p.accept("only")
		}
	}
	if p.expect("for"); p.tok.isName() && p.ahead.key == ";" {
		s.Source.Prepared = p.take()
	} else {
		s.Source.Static = p.cursorQuery()
	}
	return s
}

// callStatement parses CALL, in which ? holds the place of an OUT parameter as [ast.Default].
func (p *parser) callStatement() ast.Statement {
	s := &ast.CallProcedure{Pos: p.next()}
	name := p.functionName()
	if s.Call = (&ast.Call{Pos: name.Pos, Name: name}); p.dialect != dialect.Postgres && !p.at("(") {
		return s
	}
	p.expect("(")
	for more := !p.at(")"); more; more = p.accept(",") {
		if p.at("?") || p.at(":") && !p.macro.open && p.ahead.isLabel() {
			s.Call.Args = append(s.Call.Args, &ast.Default{Pos: p.tok.pos})
			if p.accept(":"); s.Call.ArgNames != nil {
				s.Call.ArgNames = append(s.Call.ArgNames, "")
			}
			p.next()
		} else if p.argument(s.Call) {
			break
		}
	}
	p.closeList()
	return s
}

// NumberMarkers returns the text of a dynamic statement with $1, $2 and so on in place of each ?.
func NumberMarkers(d dialect.Dialect, text string) string {
	var numbered strings.Builder
	l, copied, count := lexer{dialect: d, text: text}, 0, 0
	var t token
	for l.scan(&t); t.kind != endToken; l.scan(&t) {
		for i := t.start; t.kind == operatorToken && i < t.end; i++ {
			if text[i] == '?' {
				count++
				numbered.WriteString(text[copied:i] + " $" + strconv.Itoa(count) + " ")
				copied = i + 1
			}
		}
	}
	return numbered.String() + text[copied:]
}
