package parser

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// maxMacroParams keeps the search for a parameter's name short.
const maxMacroParams = 2048

// ParseMacro parses a macro's stored body, in which :name is the [ast.Param] of that name's place in params.
func ParseMacro(d dialect.Dialect, body string, params []ast.MacroParam) ([]ast.Statement, error) {
	return run(d, body, func(p *parser) []ast.Statement { return p.macroBody(params) })
}

// macroScope is what the parser knows inside a macro's body.
type macroScope struct {
	open    bool
	params  []ast.MacroParam
	lastUse int // The byte at which the latest mention of a parameter ends.
}

func (p *parser) createMacro(pos ast.Pos, replace bool) ast.Statement {
	if p.macro.open {
		p.refuseAt(pos, "defining a macro inside a macro")
	}
	s := &ast.CreateMacro{Pos: pos, Replace: replace, Name: p.name()}
	if !p.acceptPhrase("(", ")") && p.at("(") {
		s.Params = parenList(p, p.macroParam)
	}
	if len(s.Params) > maxMacroParams {
		p.fail(s.Params[maxMacroParams].Name.Pos, sqlerr.New(sqlerr.ProgramLimitExceeded, "a macro has more than %d parameters", maxMacroParams))
	}
	for i, param := range s.Params {
		if placeOfParam(s.Params, param.Name.Name) < i {
			p.fail(param.Name.Pos, sqlerr.New(sqlerr.InvalidObjectDefinition, "parameter %q is defined more than once", param.Name.Name))
		}
	}
	p.expect("as", "(")
	if start := p.tok.start; p.atEnclosure() && p.peek(2).key == ")" {
		s.Statements, s.Enclosure = enclosed(p, func(p *parser) []ast.Statement { return p.macroBody(s.Params) })
	} else {
		s.Statements = p.macroBody(s.Params)
		s.Enclosure = ast.Enclosure{Dialect: p.dialect, Text: p.textFrom(start)}
	}
	s.Body = Enclose(s.Enclosure.Dialect, s.Enclosure.Text)
	p.expect(")")
	return s
}

func (p *parser) macroParam() ast.MacroParam {
	param := ast.MacroParam{Name: p.ident(), Type: p.typeName()}
	for {
		switch {
		case p.acceptPhrase("not", "null"):
			param.NotNull = true
		case p.caseAttribute(&param.Type), p.characterSet():
		case p.at("format") && p.ahead.kind == stringToken:
			if p.next(); !strings.EqualFold(p.tok.text, "YYYY-MM-DD") {
				param.Format = p.tok.text
			}
			p.next()
		case p.at("default"):
			p.once(param.Default != nil, "DEFAULT")
			p.next()
			param.Default = p.defaultValue(isLevel)
		default:
			return param
		}
	}
}

func (p *parser) macroBody(params []ast.MacroParam) []ast.Statement {
	p.macro = macroScope{open: true, params: params}
	all := withoutTransactions(p.statements())
	if all == nil {
		p.expected("a statement")
	}
	p.macro = macroScope{}
	return all
}

// withoutTransactions drops each BT and its ET, since a macro is all or nothing anyway.
func withoutTransactions(body []ast.Statement) (kept []ast.Statement) {
	depth := 0
	for _, st := range body {
		if begin, ok := st.(*ast.Begin); ok && begin.Nests {
			depth++
		} else if end, ok := st.(*ast.Commit); ok && end.Nests && depth > 0 {
			depth--
		} else {
			kept = append(kept, st)
		}
	}
	if depth > 0 {
		return body
	}
	return kept
}

func placeOfParam(params []ast.MacroParam, name string) int {
	return slices.IndexFunc(params, func(p ast.MacroParam) bool { return p.Name.Name == name })
}

// atMacroParam tells :name from the colon of a slice.
func (p *parser) atMacroParam() bool {
	return p.at(":") && p.ahead.isLabel() && placeOfParam(p.macro.params, p.ahead.text) >= 0
}

func (p *parser) macroParamRef() ast.Expr {
	pos := p.next()
	name := p.label()
	i := placeOfParam(p.macro.params, name)
	if i < 0 {
		p.fail(pos, sqlerr.New(sqlerr.UndefinedParameter, "the macro has no parameter %q", name))
	}
	p.macro.lastUse = p.consumed
	param := &ast.Param{Pos: pos, Number: i + 1}
	if format := p.macro.params[i].Format; format != "" && p.dialect.Teradata() {
		return &ast.Cast{Pos: pos, Operand: param, Style: ast.PostfixCast, Attributes: ast.Attributes{Format: &format}}
	}
	return p.subscripts(param)
}

// execute parses EXEC or EXECUTE. What only a macro's call can say makes the latter an [ast.Exec] too.
func (p *parser) execute() ast.Statement {
	s := &ast.Exec{Pos: p.tok.pos}
	isMacro := p.take() == "exec"
	if s.Name = p.name(); len(s.Name.Parts) > 1 {
		isMacro = true
	}
	if p.acceptPhrase("(", ")") {
		return s
	}
	if p.accept("(") {
		named := p.atNamedArgument()
		for more := true; more; more = p.accept(",") {
			if p.atNamedArgument() != named {
				p.invalid(p.tok.pos, "either every argument of a macro has a name, or none has")
			}
			if named {
				s.ArgNames = append(s.ArgNames, p.take())
				p.next()
			}
			if !named && (p.at(",") || p.at(")")) {
				isMacro, s.Args = true, append(s.Args, &ast.Default{Pos: p.tok.pos})
			} else {
				s.Args = append(s.Args, p.expr())
			}
		}
		p.closeList()
	}
	if isMacro || s.ArgNames != nil {
		return s
	}
	return &ast.Execute{Pos: s.Pos, Name: s.Name.Last(), Args: s.Args}
}

func (p *parser) atNamedArgument() bool {
	return p.tok.isName() && (p.ahead.key == "=" || p.ahead.key == "=>")
}
