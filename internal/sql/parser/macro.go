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
func ParseMacro(d dialect.Dialect, body string, params []string) ([]ast.Statement, error) {
	return run(d, body, func(p *parser) []ast.Statement { return p.macroBody(params) })
}

// macroScope is what the parser knows inside a macro's body.
type macroScope struct {
	open    bool
	params  []string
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
	var names []string
	for _, param := range s.Params {
		if slices.Contains(names, param.Name.Name) {
			p.fail(param.Name.Pos, sqlerr.New(sqlerr.InvalidObjectDefinition, "parameter %q is defined more than once", param.Name.Name))
		}
		names = append(names, param.Name.Name)
	}
	p.expect("as", "(")
	if start := p.tok.start; p.atEnclosure() && p.peek(2).key == ")" {
		s.Statements, s.Enclosure = enclosed(p, func(p *parser) []ast.Statement { return p.macroBody(names) })
	} else {
		s.Statements = p.macroBody(names)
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
				p.refuse("a FORMAT of a macro's parameter, other than that of every date,")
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

func (p *parser) macroBody(params []string) []ast.Statement {
	p.macro = macroScope{open: true, params: params}
	all := p.statements()
	if all == nil {
		p.expected("a statement")
	}
	p.macro = macroScope{}
	return all
}

// atMacroParam tells :name from the colon of a slice.
func (p *parser) atMacroParam() bool {
	return p.at(":") && p.ahead.isLabel() && slices.Contains(p.macro.params, p.ahead.text)
}

func (p *parser) macroParamRef() ast.Expr {
	pos := p.next()
	name := p.label()
	i := slices.Index(p.macro.params, name)
	if i < 0 {
		p.fail(pos, sqlerr.New(sqlerr.UndefinedParameter, "the macro has no parameter %q", name))
	}
	p.macro.lastUse = p.consumed
	return p.subscripts(&ast.Param{Pos: pos, Number: i + 1})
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
