package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// maxFunctionParams is PostgreSQL's limit on the inputs of a function.
const maxFunctionParams = 100

// ParseFunctionBody parses a function's stored body. RETURN x is SELECT x.
func ParseFunctionBody(body string) ([]ast.Statement, error) {
	d, body := Disclose(body)
	return run(d, body, func(p *parser) (all []ast.Statement) {
		for p.semicolons(); p.tok.kind != endToken; {
			if all = append(all, p.functionStatement()); !p.semicolons() {
				break
			}
		}
		return all
	})
}

func (p *parser) semicolons() (found bool) {
	for p.accept(";") {
		found = true
	}
	return found
}

func (p *parser) functionStatement() ast.Statement {
	pos := p.tok.pos
	if p.accept("return") {
		return &ast.Query{Pos: pos, Body: &ast.Select{Pos: pos, Items: []ast.SelectItem{{Expr: p.expr()}}}}
	}
	if p.at("create") || p.at("replace") { // Before it is parsed, since it could hold a body of its own.
		p.refuse("a definition in a function")
	}
	s := p.statement()
	switch s.(type) {
	case *ast.Query, *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge, *ast.Truncate, *ast.Refresh:
	default:
		p.fail(pos, sqlerr.Unsupported("this kind of statement in a function").
			WithHint("A function can hold queries, INSERT, UPDATE, DELETE, MERGE, TRUNCATE and REFRESH."))
	}
	return s
}

func (p *parser) createFunction(pos ast.Pos, orReplace, procedure bool) ast.Statement {
	s := &ast.CreateFunction{Pos: pos, OrReplace: orReplace, Name: p.functionName(), Procedure: procedure}
	if procedure && p.atSPL() {
		return p.createSPL(s)
	}
	if s.Params = p.functionParams(); procedure {
		s.Returns = &ast.TypeName{Pos: pos, Name: "void"}
	} else if p.ahead.key != "null" && p.accept("returns") {
		p.functionResult(s)
	}
	var language ast.Ident
	for written := false; !written; {
		switch pos := p.tok.pos; {
		case p.functionTrait(&s.Options), p.functionOption(&s.Options):
			continue
		case p.accept("language"):
			language = ast.Ident{Pos: pos, Name: strings.ToLower(p.optionValue())}
			if isInterpreted(language.Name) {
				s.Language = language.Name
			} else if language.Name != "sql" {
				p.fail(pos, sqlerr.Unsupported("the language %s", QuoteIdent(language.Name)).WithHint("Write the function in SQL or PL/pgSQL."))
			}
			continue
		case p.at("as"), p.at("return"), p.at("begin"), p.atEnclosure():
			if s.BodyPos != 0 {
				p.fail(pos, sqlerr.New(sqlerr.InvalidFunctionDefinition, "the function has two bodies"))
			}
			if written = !p.at("as"); written && s.Language != "" {
				p.fail(pos, sqlerr.New(sqlerr.InvalidFunctionDefinition, "a body in %s is a string, after AS", s.Language))
			}
			p.functionBody(s)
			continue
		case p.at("window"), p.at("transform"), p.at("support"):
			p.refuse("a function with " + strings.ToUpper(p.tok.key))
		case !p.atStatementEnd():
			p.expected("LANGUAGE, AS, RETURN, BEGIN ATOMIC or an option of the function")
		case s.BodyPos == 0:
			p.fail(pos, sqlerr.New(sqlerr.InvalidFunctionDefinition, "the function has no body"))
		case language.Name == "":
			p.fail(pos, sqlerr.New(sqlerr.InvalidFunctionDefinition, "the function names no language").WithHint("Add LANGUAGE SQL."))
		}
		break
	}
	p.checkLanguage(s)
	return s
}

// checkLanguage refuses what the language of a routine cannot have.
func (p *parser) checkLanguage(s *ast.CreateFunction) {
	for _, param := range s.Params {
		if s.Procedure && param.Out && s.Language == "" {
			p.refuseAt(param.Pos, "an OUT parameter of a procedure in LANGUAGE SQL")
		}
	}
	if s.Language == ast.SPL && !s.Procedure {
		p.fail(s.Pos, sqlerr.New(sqlerr.InvalidFunctionDefinition, "only a procedure can be written in SPL"))
	}
}

func (p *parser) functionBody(s *ast.CreateFunction) {
	if s.Quoted = p.accept("as"); s.Quoted {
		s.BodyPos = p.tok.pos
		if s.Body = p.stringConstant(); p.at(",") {
			p.refuse("a function in a shared library")
		}
		return
	}
	if s.BodyPos = p.tok.pos; p.atEnclosure() {
		statement, enclosure := enclosed(p, (*parser).functionStatement)
		s.Body, s.Quoted = Enclose(enclosure.Dialect, enclosure.Text), ast.Changes(statement)
		return
	}
	if p.at("return") {
		start := p.tok.start
		p.functionStatement()
		s.Body = p.storedText(start)
		return
	}
	p.expect("begin", "atomic")
	p.semicolons()
	start, count := p.tok.start, 0
	for s.BodyPos = p.tok.pos; !p.at("end"); p.semicolons() {
		s.Quoted = ast.Changes(p.functionStatement()) || s.Quoted
		s.Body, count = p.storedText(start), count+1
		p.expect(";")
	}
	p.next()
	// Only a body that is inlined is tied to what it names.
	s.Quoted = s.Quoted || count != 1 || s.Returns != nil && s.Returns.Name == "void"
}

// functionName is name, but also takes the keywords that can name only a function or a type.
func (p *parser) functionName() ast.Name {
	if !p.tok.isLabel() || p.tok.class == reserved {
		p.expectedName("the name of a function")
	}
	pos := p.tok.pos
	return p.nameFrom(pos, p.take())
}

// functionSignature parses a function's name and, if they are given, its parameters.
func (p *parser) functionSignature() ast.Name {
	name := p.functionName()
	if name.Signature = (&ast.Signature{Listed: p.at("(")}); name.Signature.Listed {
		for _, param := range p.functionParams() {
			if param.In {
				name.Signature.Types = append(name.Signature.Types, param.Type)
			}
		}
	}
	return name
}

func (p *parser) functionParams() []ast.FunctionParam {
	if p.acceptPhrase("(", ")") {
		return nil
	}
	params, inputs := parenList(p, p.functionParam), 0
	for _, param := range params {
		if param.In {
			if inputs++; inputs > maxFunctionParams {
				p.fail(param.Pos, sqlerr.New(sqlerr.TooManyArguments, "a function can have at most %d arguments", maxFunctionParams))
			}
		}
	}
	return params
}

// functionParam parses [mode] [name] [mode] type [DEFAULT value].
func (p *parser) functionParam() ast.FunctionParam {
	param := ast.FunctionParam{Pos: p.tok.pos}
	p.paramMode(&param)
	if p.atParamName() {
		if param.Name = p.take(); !param.In && !param.Out {
			p.paramMode(&param)
		}
	}
	param.In = param.In || !param.Out
	if param.Type = p.paramType(); p.acceptOne("default", "=") != "" {
		param.Default = p.storedExpr(orLevel)
	}
	return param
}

func (p *parser) paramMode(param *ast.FunctionParam) {
	if p.accept("variadic") {
		param.In, param.Variadic = true, true
		return
	}
	both := p.accept("inout")
	param.In, param.Out = both || p.accept("in"), both || p.accept("out")
}

// typeContinuations holds the words that can follow the first of a type's name, or the whole of it.
var typeContinuations = wordSet("default array precision varying with without")

// atParamName tells a parameter's name from its type. A keyword that starts a type cannot be such a name.
func (p *parser) atParamName() bool {
	return p.tok.isLabel() && p.tok.class != reserved && p.tok.class != columnName && p.ahead.isLabel() && !typeContinuations[p.ahead.key]
}

func (p *parser) paramType() ast.TypeName {
	t := p.typeName()
	t.OfColumn = p.acceptPhrase("%", "type")
	return t
}

func (p *parser) functionResult(s *ast.CreateFunction) {
	if s.ReturnsTable = p.accept("table"); !s.ReturnsTable {
		s.ReturnsSet = p.accept("setof")
		s.Returns = new(p.paramType())
		return
	}
	for _, param := range s.Params {
		if param.Out {
			p.invalid(param.Pos, "a function that RETURNS TABLE cannot also have OUT parameters")
		}
	}
	s.ReturnsSet = true
	s.Params = append(s.Params, parenList(p, func() ast.FunctionParam {
		return ast.FunctionParam{Pos: p.tok.pos, Name: p.ident().Name, Out: true, Type: p.paramType()}
	})...)
}

// functionOption parses an option of CREATE or ALTER FUNCTION, and reports whether there was one.
// The planner sees a function's body, so it needs neither its COST, its ROWS nor a promise that it is LEAKPROOF.
func (p *parser) functionOption(o *ast.FunctionOptions) bool {
	switch p.tok.key {
	case "immutable", "stable", "volatile":
		p.once(o.Volatility != "", "the volatility")
		o.Volatility = p.take()
	case "strict", "called", "returns":
		p.once(o.Strict != nil, "the treatment of NULL")
		if o.Strict = new(!p.at("called")); !p.accept("strict") {
			if p.take() == "returns" {
				p.expect("null")
			}
			p.expect("on", "null", "input")
		}
	case "external", "security":
		p.once(o.Definer != nil, "SECURITY")
		p.accept("external")
		p.expect("security")
		o.Definer = new(p.expectOne("definer", "invoker") == "definer")
	case "parallel":
		p.once(o.Parallel != "", "PARALLEL")
		p.next()
		o.Parallel = p.expectOne("safe", "restricted", "unsafe")
	case "cost", "rows":
		if p.next(); p.tok.kind != numberToken {
			p.expected("a positive number")
		}
		p.next()
	case "not", "leakproof":
		p.accept("not")
		p.expect("leakproof")
	case "set", "reset":
		o.SearchPath = p.functionSetting()
	default:
		return false
	}
	return true
}

func (p *parser) functionSetting() *ast.SearchPath {
	pos, path := p.tok.pos, &ast.SearchPath{}
	reset := p.take() == "reset"
	if reset && p.accept("all") {
		return path
	}
	if name := p.settingName(); name != "search_path" {
		p.refuseAt(pos, "a function that sets "+name)
	}
	if reset {
		return path
	}
	if path.FromCurrent = p.acceptPhrase("from", "current"); !path.FromCurrent {
		if p.expectOne("to", "="); !p.accept("default") {
			path.Schemas = commaList(p, p.optionValue)
		}
	}
	return path
}

// alterFunction parses the options after ALTER FUNCTION and a signature.
func (p *parser) alterFunction() ast.AlterAction {
	action, found := &ast.AlterFunction{}, false
	for !p.atPair("set", "schema") && p.functionOption(&action.Options) {
		found = true
	}
	if !found {
		p.expected("RENAME TO, SET SCHEMA, OWNER TO or an option of the function")
	}
	p.accept("restrict")
	return action
}
