package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// This file is the grammar of PL/pgSQL.

var precedences = map[string]ast.Precedence{"error": ast.NeitherWins, "use_column": ast.ColumnWins, "use_variable": ast.VariableWins}

func (p *routineParser) plpgsqlRoutine() {
	for p.accept("#") {
		if p.expectOne("variable_conflict", "print_strict_params") == "variable_conflict" {
			p.Wins = precedences[p.expectOne("error", "use_column", "use_variable")]
		} else {
			p.expectOne("on", "off")
		}
	}
	p.step = p.plStep
	p.Body = p.plBlock(p.plLabel())
}

func (p *routineParser) plLabel() (label string) {
	if p.accept("<<") {
		label = p.label()
		p.expect(">>")
	}
	return label
}

func (p *routineParser) plBlock(label string) *ast.Block {
	s := &ast.Block{Pos: p.tok.pos, Label: label}
	if p.at("declare") {
		p.plDeclarations(s)
	}
	return p.plBlockBody(s)
}

func (p *routineParser) plDeclarations(s *ast.Block) {
	for !p.at("begin") {
		if !p.accept("declare") {
			s.Declarations = append(s.Declarations, p.plDeclaration())
			p.expect(";")
		}
	}
}

func (p *routineParser) plBlockBody(s *ast.Block) *ast.Block {
	p.expect("begin")
	s.Body = p.steps("exception", "end")
	for more := p.accept("exception"); more; more = p.at("when") {
		h := ast.Handler{Pos: p.tok.pos}
		p.expect("when")
		for another := true; another; another = p.accept("or") {
			h.Conditions = append(h.Conditions, p.conditionName())
		}
		p.expect("then")
		h.Body = p.steps("when", "end")
		s.Handlers = append(s.Handlers, h)
	}
	p.expect("end")
	p.endLabel(s.Label)
	return s
}

// variableName takes any word that the routine's own grammar leaves free.
func (p *routineParser) variableName() ast.Ident {
	if p.tok.kind == wordToken && p.tok.class == functionName {
		return ast.Ident{Pos: p.tok.pos, Name: p.take()}
	}
	return p.ident()
}

func (p *routineParser) plDeclaration() ast.Step {
	name := p.variableName()
	switch {
	case p.acceptPhrase("alias", "for"):
		return &ast.DeclareAlias{Ident: name, For: p.target().Name}
	case p.at("cursor") || p.at("scroll") || p.atPair("no", "scroll"):
		p.accept("no")
		p.accept("scroll")
		p.expect("cursor")
		return p.plCursor(name)
	}
	return p.plVariable(name)
}

func (p *routineParser) plVariable(name ast.Ident) *ast.DeclareVariable {
	s := &ast.DeclareVariable{Pos: name.Pos, Names: []ast.Ident{name}, Constant: p.accept("constant")}
	if s.Type = p.plType(); p.acceptPhrase("%", "rowtype") {
		s.RowOf = true
	}
	if p.accept("collate") {
		s.Type.Collation = p.builtinName()
	}
	if s.NotNull = p.acceptPhrase("not", "null"); p.acceptOne("default", ":=", "=") != "" {
		s.Default = p.value(",")
	} else if s.NotNull {
		p.invalid(name.Pos, "variable %q is NOT NULL, and so needs a default", name.Name)
	}
	return s
}

func (p *routineParser) plType() ast.TypeName {
	if pos := p.tok.pos; p.tok.kind == paramToken && p.ahead.key == "%" {
		t := ast.TypeName{Pos: pos, Name: "$" + p.take(), OfColumn: true}
		p.expect("%", "type")
		return t
	}
	t := p.paramType()
	if t.OfColumn && p.acceptPhrase("[", "]") {
		t.Array = true
	}
	return t
}

func (p *routineParser) plCursor(name ast.Ident) ast.Step {
	s := &ast.DeclareCursor{Ident: name}
	if p.at("(") {
		s.Params = parenList(p.parser, func() *ast.DeclareVariable {
			name := p.variableName()
			p.accept("in")
			return p.plVariable(name)
		})
	}
	p.expectOne("for", "is")
	s.Source.Static = p.cursorQuery()
	return s
}

// atPLAssignment reports whether a target and := are next.
func (p *routineParser) atPLAssignment() bool {
	if !p.tok.isLabel() && p.tok.kind != paramToken {
		return false
	}
	scout, t := p.lexer, p.ahead
	for t.key == "." {
		scout.scan(&t)
		scout.scan(&t)
	}
	return t.key == ":=" || t.key == "=" || t.key == "["
}

func (p *routineParser) plStep() ast.Step {
	label := p.plLabel()
	loop := &ast.Loop{Pos: p.tok.pos, Label: label}
	switch {
	case label == "" && p.atPLAssignment():
		target := p.target()
		p.expectOne(":=", "=")
		return &ast.Assign{Target: target, Value: p.value()}
	case p.at("declare") || p.at("begin"):
		return p.plBlock(label)
	case p.at("loop"):
	case p.accept("while"):
		loop.While = p.value("loop")
	case p.accept("for"):
		p.plFor(loop)
	case p.accept("foreach"):
		if loop.Targets = p.targets(); p.at("slice") {
			p.refuse("FOREACH with SLICE")
		}
		p.expect("in", "array")
		loop.Array = p.value("loop")
	case label != "":
		p.expected("a block or a loop")
	default:
		return p.plSimpleStep()
	}
	p.expect("loop")
	return p.loopBody(loop, "loop")
}

func (p *routineParser) plSimpleStep() ast.Step {
	switch pos := p.tok.pos; p.tok.key {
	case "null":
		p.next()
		return nil
	case "if":
		return p.ifStep()
	case "case":
		return p.caseStep()
	case "exit", "continue":
		s := &ast.Jump{Pos: pos, Continues: p.take() == "continue"}
		if !p.at("when") && !p.at(";") {
			s.Label = p.label()
		}
		if p.accept("when") {
			s.When = p.value()
		}
		return s
	case "return":
		return p.plReturn()
	case "raise":
		return p.plRaise()
	case "assert":
		return p.plAssert()
	case "perform":
		p.next()
		c := p.newPiece()
		p.gather(c)
		return &ast.Run{Pos: pos, Source: ast.Source{Static: p.finish(c, "SELECT ", "")}, Discard: true}
	case "execute":
		p.next()
		s := &ast.Run{Pos: pos, Source: ast.Source{Dynamic: p.value("into", "using")}}
		p.intoAndUsing(s)
		return s
	case "get":
		return p.diagnosticsStep()
	case "open":
		return p.plOpen()
	case "fetch", "move":
		return p.fetchStep()
	case "close":
		p.next()
		return &ast.CloseCursor{Ident: p.ident()}
	}
	return p.sqlStep()
}

// plSource parses a query, or EXECUTE and the text of one.
func (p *routineParser) plSource(ends ...string) *ast.Source {
	if !p.accept("execute") {
		return &ast.Source{Static: p.sql(ends...)}
	}
	return &ast.Source{Dynamic: p.value(append(ends, "using")...), Using: p.using(ends...)}
}

// cursorArguments parses those that may follow a cursor's name.
func (p *routineParser) cursorArguments(s *ast.Source) {
	if p.at("(") {
		s.Using = parenList(p.parser, func() *ast.Fragment {
			name := ""
			if p.tok.isLabel() && (p.ahead.key == ":=" || p.ahead.key == "=>") {
				name = p.take()
				p.next()
			}
			s.Names = append(s.Names, name)
			return p.value(",")
		})
	}
}

func (p *routineParser) plOpen() ast.Step {
	p.next()
	s := &ast.OpenCursor{Ident: p.ident()}
	if p.acceptPhrase("no", "scroll") || p.accept("scroll") || p.at("for") {
		p.expect("for")
		s.Source = *p.plSource()
	} else {
		p.cursorArguments(&s.Source)
	}
	return s
}

// atRange reports whether the two dots of a range come before LOOP.
func (p *routineParser) atRange() bool {
	scout := lexer{dialect: p.dialect, text: p.text, offset: p.tok.start, countedBytes: p.tok.start}
	for t := new(token); ; {
		if scout.scan(t); t.kind == endToken || t.key == "loop" || t.key == ";" || t.key == ".." {
			return t.key == ".."
		}
	}
}

func (p *routineParser) plFor(s *ast.Loop) {
	s.Targets = p.targets()
	p.expect("in")
	switch {
	case p.atRange():
		r := &ast.Range{Reverse: p.accept("reverse")}
		r.From = p.value("..")
		p.expect("..")
		if r.To = p.value("by", "loop"); p.accept("by") {
			r.By = p.value("loop")
		}
		s.Range, s.Declares = r, true
	case p.tok.isName() && !p.at("execute") && !p.atQuery() && (p.ahead.key == "loop" || p.ahead.key == "("):
		s.Rows, s.Declares = &ast.Source{Cursor: p.take()}, true
		p.cursorArguments(s.Rows)
	default:
		s.Rows = p.plSource("loop")
	}
}

func (p *routineParser) plReturn() ast.Step {
	s := &ast.Return{Pos: p.next()}
	if p.accept("query") {
		s.Rows = p.plSource()
		return s
	}
	if s.Next = p.accept("next"); !p.at(";") {
		s.Value = p.value()
	}
	return s
}

func (p *routineParser) plRaise() ast.Step {
	s := &ast.Raise{Pos: p.next()}
	if s.Again = p.at(";"); s.Again {
		return s
	}
	if level := p.acceptOne("debug", "log", "info", "notice", "warning", "exception"); level != "exception" {
		s.Level = strings.ToUpper(level)
	}
	if p.tok.kind == stringToken {
		if s.Format = new(p.take()); p.accept(",") {
			s.Args = p.values("using")
		}
		if places := strings.Count(strings.ReplaceAll(*s.Format, "%%", ""), "%"); places != len(s.Args) {
			p.invalid(s.Pos, "the format of RAISE takes %d values, not %d", places, len(s.Args))
		}
	} else if !p.at("using") {
		s.Condition = p.conditionName()
	}
	if p.accept("using") {
		s.Settings = p.raiseSettings()
	}
	return s
}

func (p *routineParser) plAssert() ast.Step {
	pos := p.next()
	holds := p.value(",")
	failure := &ast.Raise{Pos: pos, Condition: ast.Condition{Name: "assert_failure"}, Format: new("assertion failed")}
	if p.accept(",") {
		failure.Format, failure.Args = new("%"), []*ast.Fragment{p.value()}
	}
	return &ast.If{Pos: pos, Arms: []ast.Arm{{Condition: holds}}, Else: []ast.Step{failure}}
}
