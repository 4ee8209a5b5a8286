package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"strings"
)

var workloadVerbs = wordSet("create modify alter drop")

func (p *parser) atWorkloadDefinition() bool {
	noun := p.ahead.key
	return workloadVerbs[p.tok.key] && (noun == "workload" || noun == "resource" && p.third().key == "pool" || noun == "except" && p.third().key == "rule")
}

// workloadDefinition parses a statement about a workload, a resource pool or an except rule.
func (p *parser) workloadDefinition() ast.Statement {
	pos, verb := p.tok.pos, p.take()
	s := &ast.DefineWorkload{Pos: pos, Kind: ast.WorkloadObject, Create: verb == "create", Drop: verb == "drop"}
	switch {
	case p.acceptPhrase("resource", "pool"):
		s.Kind = ast.ResourcePoolObject
	case p.acceptPhrase("except", "rule"):
		s.Kind = ast.ExceptRuleObject
	default:
		p.next()
	}
	s.Conditional = s.Create && p.ifNotExists() || !s.Create && p.ifExists()
	switch s.Name = p.ident(); {
	case s.Drop:
	case s.Kind == ast.WorkloadObject:
		p.accept("as")
		for p.expect("using"); s.Options == nil || !p.atStatementEnd(); {
			s.Options = append(s.Options, p.workloadOption())
		}
	case !s.Create || s.Kind == ast.ExceptRuleObject || !p.atStatementEnd():
		p.expect("with")
		s.Options = parenList(p, p.option)
	}
	return s
}

// workloadOption parses "name(value, ...)".
func (p *parser) workloadOption() ast.Option {
	if p.tok.kind != wordToken {
		p.expected("an option, as in PRIORITY('HIGH'), with no comma before it")
	}
	o := ast.Option{Pos: p.tok.pos, Name: p.take()}
	p.expect("(")
	if o.Bare = p.accept("null"); !o.Bare {
		o.List = commaList(p, p.optionValue)
	}
	p.expect(")")
	return o
}

// grantOnSystem parses the grant of a privilege that has two words and no object.
func (p *parser) grantOnSystem(s *ast.Grant) ast.Statement {
	s.Kind, s.Privileges.Privileges = ast.SystemObject, []ast.Privilege{{Ident: ast.Ident{Pos: p.tok.pos, Name: strings.ToUpper(p.tok.key + " " + p.ahead.key)}}}
	p.expect(p.tok.key, p.ahead.key)
	p.grantees(&s.Privileges)
	return s
}
