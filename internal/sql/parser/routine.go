package parser

import (
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

// This file has what the grammars of routines share. A routine's words are not SQL's, so the end of each
// piece of SQL is found by its tokens, and the piece is then parsed by itself.

// ParseRoutine parses the stored text of a routine in one of the languages that are interpreted.
func ParseRoutine(language, stored string) (*ast.Routine, error) {
	d, text := Disclose(stored)
	return run(d, text, func(p *parser) *ast.Routine {
		r := p.routine(language)
		r.Text = text
		p.semicolons()
		return r
	})
}

// Keep is [Enclose] for a routine's body, which a dump gives with its enclosure.
func Keep(d dialect.Dialect, body string) string {
	if _, inner := Disclose(body); inner != body {
		return body
	}
	return Enclose(d, body)
}

// Reparse returns a new tree for a fragment that has been parsed in that dialect, which the caller may change.
func Reparse(d dialect.Dialect, f *ast.Fragment) ast.Statement {
	return whole(&parser{lexer: lexer{dialect: d, text: f.Text, countedChars: f.Offset}}, (*parser).statement)
}

// routineParser reads one routine.
type routineParser struct {
	*parser
	*ast.Routine
	step func() ast.Step
}

func (p *parser) routine(language string) *ast.Routine {
	r := &routineParser{parser: p, Routine: &ast.Routine{Language: language, Dialect: p.dialect}}
	if language == ast.SPL {
		r.splHeader()
		r.splBody()
	} else {
		r.plpgsqlRoutine()
	}
	return r.Routine
}

// doBlock parses DO [LANGUAGE name] 'text' [LANGUAGE name].
func (p *parser) doBlock() ast.Statement {
	s := &ast.Do{Pos: p.next()}
	language := func() {
		if pos := p.tok.pos; p.accept("language") {
			if name := strings.ToLower(p.optionValue()); name != ast.PLpgSQL {
				p.refuseAt(pos, "DO in the language "+QuoteIdent(name))
			}
		}
	}
	language()
	s.Body = p.stringConstant()
	language()
	return s
}

func isInterpreted(language string) bool {
	return language == ast.PLpgSQL || language == ast.SPL
}

// steps parses statements, each with its semicolon, up to one of some words.
func (p *routineParser) steps(ends ...string) (all []ast.Step) {
	p.nest()
	defer p.unnest()
	for !p.atAny(ends) {
		if p.tok.kind == endToken {
			p.expected(describe(ends...))
		}
		if step := p.step(); step != nil {
			all = append(all, step)
		}
		p.expect(";")
	}
	return all
}

func (p *parser) atAny(keys []string) bool {
	for _, key := range keys {
		if p.at(key) {
			return true
		}
	}
	return false
}

// endLabel parses the label that may follow END.
func (p *routineParser) endLabel(label string) {
	if p.tok.isName() {
		if end := p.ident(); end.Name != label {
			p.invalid(end.Pos, "the label %q after END is not that of its block or loop", end.Name)
		}
	}
}

// piece is the text of a [ast.Fragment] as it is gathered. Each character keeps its position.
type piece struct {
	pos     ast.Pos
	text    []byte
	copied  int // The byte of the routine's text up to which it goes.
	marked  []ast.Pos
	changes bool // It is an UPDATE or a DELETE by itself, and so may have WHERE CURRENT OF.
	cursor  ast.Ident
}

func (p *routineParser) newPiece() *piece { return &piece{pos: p.tok.pos, copied: p.tok.start} }

// catchUp adds the text of the tokens that have been consumed.
func (p *routineParser) catchUp(c *piece) {
	if p.consumed > c.copied {
		c.text, c.copied = append(c.text, p.text[c.copied:p.consumed]...), p.consumed
	}
}

// blank leaves out of a piece whatever read consumes.
func (p *routineParser) blank(c *piece, read func()) {
	p.catchUp(c)
	read()
	c.text = append(c.text, strings.Repeat(" ", utf8.RuneCountInString(p.text[c.copied:p.consumed]))...)
	c.copied = p.consumed
}

// gather consumes SQL up to a semicolon or, outside parentheses and CASE, one of some keys.
func (p *routineParser) gather(c *piece, ends ...string) {
	for depth, brackets, previous := 0, 0, ""; p.tok.kind != endToken && !p.at(";"); {
		key := p.tok.key
		isCall := key == "end" && p.ahead.key == "(" && takesOperand[previous] // The end of a period.
		if depth == 0 && previous != "." && !isCall && (p.atAny(ends) || key == ")" || key == "]") {
			break
		}
		switch {
		case previous == "." || isCall:
		case key == "(" || key == "case":
			depth++
		case key == ")" || key == "end" && depth > 0:
			depth--
		case key == "[":
			depth, brackets = depth+1, brackets+1
		case key == "]":
			depth, brackets = depth-1, brackets-1
		case key == "where" && depth == 0 && c.changes && p.ahead.key == "current" && p.third().key == "of":
			p.blank(c, func() {
				p.expect("where", "current", "of")
				c.cursor = p.ident()
			})
			continue
		case key == ":" && brackets == 0 && p.ahead.isLabel() && p.Language == ast.SPL:
			c.marked = append(c.marked, p.ahead.pos)
			p.blank(c, func() { p.next() })
			continue
		}
		if previous = key; p.tok.kind != wordToken && p.tok.kind != punctuationToken && p.tok.kind != operatorToken {
			previous = "value"
		}
		p.next()
	}
	p.catchUp(c)
}

// takesOperand holds the keys after which an expression starts, and so END cannot close a CASE.
var takesOperand = wordSet("( , = <> < <= > >= + - || case when then else and or not between select where")

// finish parses a piece as a statement, between two texts that the routine does not have.
func (p *routineParser) finish(c *piece, before, after string) *ast.Fragment {
	if strings.TrimSpace(string(c.text)) == "" {
		p.expected("an expression or a statement")
	}
	f := &ast.Fragment{Pos: c.pos, Text: before + string(c.text) + after, Offset: int(c.pos) - 1 - len(before), Marked: c.marked, CurrentOf: c.cursor}
	own := &parser{lexer: lexer{dialect: p.dialect, text: f.Text, countedChars: f.Offset}, nesting: p.nesting, tokens: p.tokens}
	f.Statement = whole(own, (*parser).statement)
	return f
}

// value parses an expression that ends before a semicolon or one of some keys.
func (p *routineParser) value(ends ...string) *ast.Fragment {
	c := p.newPiece()
	p.gather(c, ends...)
	f := p.finish(c, "SELECT ", "")
	if q, ok := f.Statement.(*ast.Query); ok {
		if s, ok := q.Body.(*ast.Select); !ok || len(s.Items) == 1 && s.Items[0].Alias == "" {
			return f
		}
	}
	p.invalid(c.pos, "syntax error: this is not one expression")
	return nil
}

func (p *routineParser) values(ends ...string) []*ast.Fragment {
	ends = append(ends, ",")
	return commaList(p.parser, func() *ast.Fragment { return p.value(ends...) })
}

// sql parses a statement that ends before a semicolon or one of some keys.
func (p *routineParser) sql(ends ...string) *ast.Fragment {
	c := p.newPiece()
	p.gather(c, ends...)
	return p.finish(c, "", "")
}

// takesInto holds the first words of the statements in which INTO can name variables.
var takesInto = wordSet("select sel with values ( insert update delete merge show explain locking lock current as validtime nonsequenced sequenced")

// intoFollows holds the words after which INTO names a table.
var intoFollows = wordSet("insert ins merge ignore")

// sqlStep parses a statement of SQL, with the INTO that it may have anywhere outside parentheses.
func (p *routineParser) sqlStep() *ast.Run {
	s, c := &ast.Run{Pos: p.tok.pos}, p.newPiece()
	if c.changes = p.atAny([]string{"update", "upd", "delete", "del"}); !c.changes && !takesInto[p.tok.key] {
		s.Static = p.sql()
		return s
	}
	for p.gather(c, "into", "insert", "ins", "merge"); !p.at(";") && !p.at(")") && !p.at("]") && p.tok.kind != endToken; p.gather(c, "into", "insert", "ins", "merge") {
		if p.at("into") {
			p.once(s.Into != nil, "INTO")
			p.blank(c, func() { p.intoClause(s) })
			continue
		}
		for intoFollows[p.tok.key] {
			p.next()
		}
		p.accept("into")
	}
	s.Static = p.finish(c, "", "")
	return s
}

func (p *routineParser) intoClause(s *ast.Run) {
	p.expect("into")
	s.Strict = p.Language == ast.PLpgSQL && p.accept("strict")
	s.Into = p.targets()
}

func (p *routineParser) targets() []ast.Target { return commaList(p.parser, p.target) }

func (p *routineParser) target() (t ast.Target) {
	if p.tok.kind == paramToken {
		t.Pos = p.tok.pos
		t.Parts = []string{"$" + p.take()}
	} else {
		p.accept(":")
		pos := p.tok.pos
		t.Name = p.nameFrom(pos, p.label())
	}
	if p.accept("[") {
		if t.Index = p.value(":"); p.at(":") {
			p.refuse("assigning to a slice")
		}
		if p.expect("]"); p.at("[") {
			p.refuse("an array of more than one dimension")
		}
	}
	return t
}

// ifStep parses IF up to its semicolon.
func (p *routineParser) ifStep() ast.Step {
	s := &ast.If{Pos: p.next()}
	for more := true; more; more = p.acceptOne("elsif", "elseif") != "" {
		condition := p.value("then")
		p.expect("then")
		s.Arms = append(s.Arms, ast.Arm{Condition: condition, Body: p.steps("elsif", "elseif", "else", "end")})
	}
	if p.accept("else") {
		s.Else = p.steps("end")
	}
	p.expect("end", "if")
	return s
}

func (p *routineParser) caseStep() ast.Step {
	s := &ast.If{Pos: p.next()}
	before, after := "SELECT ", ""
	if !p.at("when") {
		s.Operand, before, after = p.value("when"), `SELECT "`+ast.CaseOperand+`" IN (`, ")"
		if p.dialect == dialect.MySQL {
			before = strings.ReplaceAll(before, `"`, "`")
		}
	}
	for len(s.Arms) == 0 || p.at("when") {
		p.expect("when")
		c := p.newPiece()
		p.gather(c, "then")
		condition := p.finish(c, before, after)
		p.expect("then")
		s.Arms = append(s.Arms, ast.Arm{Condition: condition, Body: p.steps("when", "else", "end")})
	}
	if s.MustMatch = !p.accept("else"); !s.MustMatch {
		s.Else = p.steps("end")
	}
	p.expect("end", "case")
	return s
}

// loopBody parses a loop's statements, and END, a word and the label after them.
func (p *routineParser) loopBody(s *ast.Loop, word string) ast.Step {
	s.Body = p.steps("end")
	p.expect("end", word)
	p.endLabel(s.Label)
	return s
}

// fetchStep parses FETCH or MOVE.
func (p *routineParser) fetchStep() ast.Step {
	s := &ast.FetchCursor{Fetch: ast.Fetch{Move: p.at("move"), Count: 1}}
	s.Pos = p.next()
	switch {
	case p.ahead.key == "into" || p.ahead.key == ";":
	case p.at("absolute") || p.at("relative"):
		s.Jump, s.Amount = p.take(), p.value("from", "in")
	default:
		p.fetchDirection(&s.Fetch)
	}
	p.acceptOne("from", "in")
	if s.Name = p.ident().Name; s.Move {
		return s
	}
	if s.Jump == "" && s.Count != 1 && s.Count != -1 {
		p.refuseAt(s.Pos, "FETCH of several rows in a routine")
	}
	p.expect("into")
	s.Into = p.targets()
	return s
}

func (p *routineParser) diagnosticsStep() ast.Step {
	s := &ast.Diagnostics{Pos: p.next()}
	s.Stacked = p.acceptOne("current", "stacked") == "stacked"
	p.expect("diagnostics")
	if p.Language == ast.SPL && p.ahead.key != "=" && p.acceptOne("exception", "condition") != "" {
		c := p.newPiece()
		if p.at(":") {
			p.blank(c, func() { p.next() })
		}
		p.next()
		p.catchUp(c)
		s.Stacked, s.Number = true, p.finish(c, "SELECT ", "")
	}
	s.Readings = commaList(p.parser, func() ast.Reading {
		target := p.target()
		p.expectOne("=", ":=")
		return ast.Reading{Target: target, Item: ast.Ident{Pos: p.tok.pos, Name: p.label()}}
	})
	return s
}

// IsState reports whether a text is a SQLSTATE that can be raised.
func IsState(text string) bool {
	return len(text) == 5 && strings.Trim(text, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "" && !strings.HasPrefix(text, "00")
}

// state parses what follows SQLSTATE.
func (p *routineParser) state() string {
	p.accept("value")
	pos := p.tok.pos
	state := p.stringConstant()
	if !IsState(state) {
		p.invalid(pos, "a SQLSTATE is five digits or capital letters, and does not start with 00")
	}
	return state
}

// conditionName parses SQLSTATE 'code' or a name.
func (p *routineParser) conditionName() ast.Condition {
	c := ast.Condition{Pos: p.tok.pos}
	switch {
	case p.accept("sqlstate"):
		c.State = p.state()
	case p.acceptPhrase("not", "found"):
		c.Name = "not found"
	case p.tok.kind == numberToken:
		p.refuse("an error number as a condition")
	default:
		c.Name = p.label()
	}
	return c
}
