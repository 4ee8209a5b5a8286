package parser

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var (
	// openOptions are those of an authorization that are not secret.
	openOptions          = []string{"endpoint", "region", "location", "authservicetype", "duration_seconds"}
	authorizationOptions = append([]string{"user", "password", "session_token", "rolename", "externalid"}, openOptions...)
)

func (p *parser) createAuthorization(pos ast.Pos, replace bool) ast.Statement {
	if p.macro.open {
		p.refuseAt(pos, "defining an authorization inside a macro")
	}
	s := &ast.CreateAuthorization{Pos: pos, Replace: replace, Name: p.name()}
	if p.accept("as") {
		if s.Security = p.acceptOne("definer", "invoker"); p.at("default") {
			p.refuse("a DEFAULT authorization")
		}
		if !p.accept("trusted") && s.Security == "" {
			p.expected("DEFINER, INVOKER or TRUSTED")
		}
	}
	for s.Options == nil || !p.atStatementEnd() {
		p.accept("using")
		o := ast.Option{Pos: p.tok.pos, Name: p.acceptOne(authorizationOptions...)}
		if o.Name == "" {
			p.expectedDiscreetly(describe(authorizationOptions...))
		}
		if o.Name != "location" && slices.ContainsFunc(s.Options, func(earlier ast.Option) bool { return earlier.Name == o.Name }) {
			p.invalid(o.Pos, "%s is given twice", strings.ToUpper(o.Name))
		}
		enclosed := p.accept("(")
		if p.tok.kind != stringToken {
			p.expectedDiscreetly("a string in single quotes")
		}
		if o.Value = p.take(); enclosed && !p.accept(")") {
			p.expectedDiscreetly(`")"`)
		}
		s.Options = append(s.Options, o)
	}
	return s
}

// expectedDiscreetly is expected without the quotation of a token, which may be a secret.
func (p *parser) expectedDiscreetly(what string) {
	p.fail(p.tok.pos, sqlerr.New(sqlerr.SyntaxError, "syntax error in the definition of an authorization").WithHint("Expected %s.", what))
}
