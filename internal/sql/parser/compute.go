package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

var computeVerbs = wordSet("create modify alter drop suspend resume")

// computeDefinition parses a statement about a compute group or a compute profile.
func (p *parser) computeDefinition() ast.Statement {
	pos, verb := p.tok.pos, p.take()
	if p.next(); verb == "suspend" || verb == "resume" {
		p.acceptPhrase("for", "compute")
		return &ast.SuspendCompute{Pos: pos, Resume: verb == "resume", ComputeTarget: p.computeTarget(p.expectOne("group", "profile"))}
	}
	noun := p.expectOne("group", "profile")
	if verb == "drop" {
		s := &ast.DropCompute{Pos: pos, IfExists: p.ifExists(), ComputeTarget: p.computeTarget(noun)}
		if p.at("restrict") {
			p.refuse("DROP COMPUTE " + strings.ToUpper(noun) + " with RESTRICT")
		}
		p.accept("cascade") // What is part of a group always goes with it.
		return s
	}
	s := &ast.DefineCompute{Pos: pos, Create: verb == "create"}
	s.Conditional = s.Create && p.ifNotExists() || !s.Create && p.ifExists()
	s.ComputeTarget = p.computeTarget(noun)
	if p.accept("as"); noun == "profile" {
		s.Options = p.instanceOptions()
	}
	for more := p.accept("using"); more; more = !p.atStatementEnd() {
		s.Options = append(s.Options, p.computeOption())
	}
	if !s.Create && s.Options == nil {
		p.expected("USING, and the options to change")
	}
	return s
}

func (p *parser) computeTarget(noun string) ast.ComputeTarget {
	if noun == "profile" {
		return p.computeProfile()
	}
	return ast.ComputeTarget{Group: new(p.ident())}
}

func (p *parser) computeProfile() ast.ComputeTarget {
	t := ast.ComputeTarget{Profile: new(p.ident())}
	if p.accept("in") {
		p.acceptPhrase("compute", "group")
		t.Group = new(p.ident())
	}
	return t
}

func (p *parser) instanceOptions() (options []ast.Option) {
	for p.at("instance") || p.accept(",") {
		o := ast.Option{Pos: p.tok.pos, Name: "instance"}
		if p.expect("instance"); p.accept("type") {
			o.Name = "instance_type"
		}
		p.accept("=")
		o.Value = p.optionValue()
		options = append(options, o)
	}
	return options
}

// computeOption parses "name(value)".
func (p *parser) computeOption() ast.Option {
	if p.tok.kind != wordToken {
		p.expected("an option, as in MIN_COMPUTE_COUNT(1), with no comma before it")
	}
	o := ast.Option{Pos: p.tok.pos, Name: p.take()}
	p.expect("(")
	switch o.Bare = p.accept("null"); {
	case o.Bare:
	case o.Name == "authorization":
		o.List = p.name().Parts
	default:
		o.Value = p.optionValue()
	}
	p.expect(")")
	return o
}

// sessionGroup parses what SET SESSION COMPUTE GROUP takes.
func (p *parser) sessionGroup() []string {
	switch p.accept("="); p.acceptOne("default", "none", "null") {
	case "":
		return []string{p.optionValue()}
	case "default":
		return []string{"default"}
	}
	return []string{"none"}
}

func (p *parser) atComputePrivilege() bool {
	return p.atPair("compute", "group") || p.atPair("compute", "profile") || p.atPair("create", "compute") || p.atPair("drop", "compute")
}

// grantCompute parses the grant of some groups, or of the privileges to create and drop groups and profiles.
func (p *parser) grantCompute(s *ast.Grant) ast.Statement {
	if p.atPair("compute", "group") && p.third().isName() {
		s.Kind, s.Privileges.Privileges = ast.ComputeGroupObject, []ast.Privilege{{Ident: ast.Ident{Pos: p.next(), Name: "USAGE"}}}
		p.next()
		s.Objects = commaList(p, func() ast.Name { return ast.Name{Pos: p.tok.pos, Parts: []string{p.ident().Name}} })
	} else {
		s.Kind = ast.SystemObject
		for more := true; more; more = p.accept(",") {
			s.Privileges.Privileges = append(s.Privileges.Privileges, p.computePrivileges()...)
		}
	}
	p.grantees(&s.Privileges)
	return s
}

// computePrivileges parses one entry of the list. Without a verb it means both.
func (p *parser) computePrivileges() (privileges []ast.Privilege) {
	pos, stated := p.tok.pos, p.acceptOne("create", "drop")
	p.expect("compute")
	noun := p.expectOne("group", "profile")
	for _, verb := range []string{"create", "drop"} {
		if stated == "" || stated == verb {
			privileges = append(privileges, ast.Privilege{Ident: ast.Ident{Pos: pos, Name: strings.ToUpper(verb + " compute " + noun)}})
		}
	}
	return privileges
}
