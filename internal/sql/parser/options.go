package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// option parses "name [[=] value]", an entry of the lists of COPY, EXPLAIN, VACUUM and WITH.
func (p *parser) option() ast.Option {
	o := ast.Option{Pos: p.tok.pos}
	o.Name = strings.Join(p.nameFrom(o.Pos, p.label()).Parts, ".")
	switch {
	case p.at(","), p.at(")"):
		o.Bare = true
	case p.at("("):
		o.List = parenList(p, p.optionValue)
	case p.accept("*"):
		o.Value = "*"
	default:
		p.accept("=")
		o.Value = p.optionValue()
	}
	return o
}

// optionValue parses a word, a string or a signed number.
func (p *parser) optionValue() string {
	if p.ahead.kind == numberToken {
		if p.accept("-") {
			return "-" + p.take()
		}
		p.accept("+")
	}
	if !p.tok.isLabel() && p.tok.kind != stringToken && p.tok.kind != numberToken {
		p.expected("a word, a string or a number")
	}
	return p.take()
}

func (p *parser) isOn(o ast.Option) bool {
	on, ok := o.Bool()
	if !ok {
		p.fail(o.Pos, sqlerr.New(sqlerr.SyntaxError, "option %s takes ON or OFF", strings.ToUpper(o.Name)))
	}
	return on
}

func (p *parser) copy() ast.Statement {
	s := &ast.Copy{Pos: p.next()}
	if p.at("binary") {
		s.Options = append(s.Options, p.olderCopyOption())
	}
	if p.accept("(") {
		if p.atChange() {
			p.refuse("COPY of the rows that " + strings.ToUpper(p.tok.key) + " returns")
		}
		s.Query = p.query()
		p.expect(")", "to")
	} else {
		s.Table = &ast.TableRef{Name: p.name()}
		s.Columns = p.optionalIdents()
		s.In = p.expectOne("from", "to") == "from"
	}
	if p.at("program") || p.tok.kind == stringToken {
		p.fail(p.tok.pos, sqlerr.Unsupported("COPY with a file or program on the server").
			WithHint(`Use \copy in psql or tarn sql, which reads and writes files on the client.`))
	}
	p.expectOne("stdin", "stdout")
	if p.accept("using") || p.at("delimiters") {
		pos := p.tok.pos
		p.expect("delimiters")
		s.Options = append(s.Options, ast.Option{Pos: pos, Name: "delimiter", Value: p.stringConstant()})
	}
	s.Options = append(s.Options, p.rejectClauses()...)
	if p.accept("with"); p.at("(") {
		s.Options = append(s.Options, parenList(p, p.option)...)
	} else {
		for p.tok.kind == wordToken && !p.at("where") && !p.atRejectClause() {
			s.Options = append(s.Options, p.olderCopyOption())
		}
	}
	if s.Options = append(s.Options, p.rejectClauses()...); p.at("where") {
		p.refuse("COPY with WHERE")
	}
	return s
}

// olderCopyOption parses an option written without parentheses.
func (p *parser) olderCopyOption() ast.Option {
	o := ast.Option{Pos: p.tok.pos}
	o.Name = p.expectOne("csv", "binary", "header", "freeze", "delimiter", "null", "quote", "escape", "encoding", "force")
	switch o.Name {
	case "csv", "binary":
		o.Name, o.Value = "format", o.Name
	case "header", "freeze":
		o.Bare = true
	case "force":
		if p.acceptPhrase("not", "null") {
			o.Name = "force_not_null"
		} else {
			o.Name = "force_" + p.expectOne("quote", "null")
		}
		if o.Value = p.acceptOne("*"); o.Value == "" {
			o.List = commaList(p, func() string { return p.ident().Name })
		}
	default:
		p.accept("as")
		o.Value = p.stringConstant()
	}
	return o
}

func (p *parser) explain() ast.Statement {
	s := &ast.Explain{Pos: p.next()}
	if p.at("(") && !p.atParenQuery() {
		for _, o := range parenList(p, p.option) {
			p.explainOption(s, o)
		}
	} else {
		s.Analyze = p.acceptOne("analyze", "analyse") != ""
		s.Verbose = p.accept("verbose")
	}
	switch p.tok.key {
	case "locking", "lock":
		locking, ok := p.locking().(*ast.Locking)
		if s.Statement = locking; !ok {
			p.refuseAt(s.Pos, "EXPLAIN of a definition after LOCKING")
		}
	case "exec", "execute":
		s.Statement = p.execute()
	case "create":
		table, ok := p.create().(*ast.CreateTable)
		if !ok || table.Query == nil {
			p.invalid(s.Pos, "EXPLAIN takes no CREATE statement but CREATE TABLE AS")
		}
		s.Statement = table
	default:
		s.Statement = p.dataStatement()
	}
	return s
}

func (p *parser) explainOption(s *ast.Explain, o ast.Option) {
	switch o.Name {
	case "analyze", "analyse":
		s.Analyze = p.isOn(o)
	case "verbose":
		s.Verbose = p.isOn(o)
	case "costs", "timing", "summary", "buffers":
		if !p.isOn(o) {
			s.Omit = append(s.Omit, o.Name)
		}
	case "format":
		if !strings.EqualFold(o.Value, "text") {
			p.refuseAt(o.Pos, "EXPLAIN in a format other than TEXT")
		}
	case "settings", "wal", "generic_plan", "memory", "serialize":
		if on, ok := o.Bool(); on || !ok {
			p.refuseAt(o.Pos, "EXPLAIN option "+strings.ToUpper(o.Name))
		}
	default:
		p.invalid(o.Pos, "EXPLAIN has no option %q", o.Name)
	}
}

// maintenance parses VACUUM or ANALYZE.
func (p *parser) maintenance() ast.Statement {
	pos := p.tok.pos
	isVacuum := p.take() == "vacuum"
	var options []ast.Option
	if p.at("(") {
		options = parenList(p, p.option)
	}
	for p.at("full") || p.at("freeze") || p.at("verbose") || p.at("analyze") || p.at("analyse") {
		options = append(options, ast.Option{Pos: p.tok.pos, Name: p.tok.key, Bare: true})
		p.next()
	}
	s := &ast.Vacuum{Pos: pos}
	for _, o := range options {
		switch {
		case isVacuum && o.Name == "full":
			s.Full = p.isOn(o)
		case isVacuum && (o.Name == "analyze" || o.Name == "analyse"):
			s.Analyze = p.isOn(o)
		case o.Name == "verbose", isVacuum && o.Name == "freeze": // Neither changes the outcome.
			p.isOn(o)
		default:
			p.refuseAt(o.Pos, "the option "+strings.ToUpper(o.Name)+" of VACUUM or ANALYZE")
		}
	}
	if !p.atStatementEnd() {
		s.Tables = commaList(p, p.tableName)
	}
	if p.at("(") {
		p.refuse("ANALYZE of chosen columns")
	}
	if isVacuum {
		return s
	}
	return &ast.Analyze{Pos: pos, Tables: s.Tables}
}
