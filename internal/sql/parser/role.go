package parser

import (
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

func (p *parser) roleName() ast.RoleName {
	pos := p.tok.pos
	switch p.acceptOne("current_user", "current_role", "user", "session_user") {
	case "":
	case "session_user":
		return ast.RoleName{Ident: ast.Ident{Pos: pos}, Special: "session_user"}
	default:
		return ast.RoleName{Ident: ast.Ident{Pos: pos}, Special: "current_user"}
	}
	name := ast.RoleName{Ident: p.ident()}
	if name.Name == "public" {
		name.Special = name.Name
	}
	return name
}

// roleStatement parses CREATE, ALTER, MODIFY or DROP of a role, a user, a group or a profile.
func (p *parser) roleStatement() ast.Statement {
	pos, verb, noun := p.tok.pos, p.take(), p.take()
	if verb == "drop" {
		return &ast.DropRole{Pos: pos, Profile: noun == "profile", IfExists: p.ifExists(), Names: commaList(p, p.roleName), WithSchema: noun == "user" && p.dialect.Teradata()}
	}
	if p.at("all") {
		p.refuseAt(pos, "ALTER ROLE ALL")
	}
	s := &ast.DefineRole{Pos: pos, Create: verb == "create", Profile: noun == "profile", Name: p.roleName()}
	switch {
	case s.Create && noun == "user":
		defer func() { s.Options = append([]ast.Option{{Pos: pos, Name: "user"}}, s.Options...) }()
		if p.at("from") && !p.dialect.Teradata() {
			p.refuse("a user inside a database (FROM)")
		} else if p.accept("from") { // Its parent would only give it space.
			p.ident()
		}
		s.WithSchema = p.dialect.Teradata() && p.at("as")
	case s.Create:
	case noun == "group" && (p.at("add") || p.at("drop")):
		members := &ast.GrantRole{Pos: pos, Revoke: p.take() == "drop", Roles: []ast.RoleName{s.Name}}
		p.expect("user")
		members.Members = commaList(p, p.roleName)
		return members
	case !s.Profile && p.acceptPhrase("rename", "to"):
		s.RenameTo = new(p.ident())
		return s
	case p.atPair("in", "database"):
		p.refuse("a role's setting for one database")
	case p.at("set"), p.at("reset"):
		s.Defaults = *p.setDefault()
		return s
	}
	for p.acceptOne("with", "as"); !p.atStatementEnd(); p.accept(",") {
		p.roleOption(s)
	}
	return s
}

// setDefault parses the SET or RESET of a setting that later connections start with.
func (p *parser) setDefault() *ast.SetDefaults {
	pos := p.tok.pos
	set, ok := p.statement().(*ast.Set)
	if !ok || set.Local {
		p.invalid(pos, "only a setting's value can be stored")
	}
	return &ast.SetDefaults{Settings: []*ast.Set{set}}
}

var roleSwitches = wordSet("superuser createdb createrole inherit login replication bypassrls")

// roleOption parses an option in PostgreSQL's spelling or in Teradata's, which has an equals sign.
func (p *parser) roleOption(s *ast.DefineRole) {
	o := ast.Option{Pos: p.tok.pos, Name: p.tok.key}
	value := func() {
		if p.accept("="); p.accept("null") {
			o.Bare = true
		} else {
			o.Value = p.optionValue()
		}
	}
	setting := func(name string) {
		set := &ast.Set{Pos: o.Pos, Name: name}
		if value(); !o.Bare {
			set.Values = []string{o.Value}
		}
		s.Defaults.Settings = append(s.Defaults.Settings, set)
	}
	switch base, negated := strings.CutPrefix(o.Name, "no"); {
	case roleSwitches[base]:
		p.next()
		o.Name, o.Value = base, strconv.FormatBool(!negated)
	case p.acceptPhrase("connection", "limit"):
		value()
		s.Defaults.Limit = &o
		return
	case p.acceptPhrase("default", "database"):
		setting("search_path")
		return
	case p.acceptPhrase("time", "zone"):
		setting("timezone")
		return
	case p.acceptPhrase("valid", "until"):
		value()
	case p.accept("password"), p.acceptPhrase("encrypted", "password"), p.acceptPhrase("identified", "by"):
		p.password(s, o.Pos)
		return
	case p.acceptPhrase("in", "role"), p.acceptPhrase("in", "group"), p.acceptOne("role", "user", "admin") != "":
		o.Name = strings.Replace(o.Name, "user", "role", 1)
		for _, name := range commaList(p, p.ident) {
			o.List = append(o.List, name.Name)
		}
	case p.dialect.Teradata() && p.spaceOption():
		return
	case p.acceptOne("perm", "permanent", "spool", "temporary") != "":
		value()
		p.accept("bytes")
	case p.acceptOne("profile", "account") != "":
		value()
	case p.acceptPhrase("compute", "group"):
		o.Name = "compute group"
		value()
	case p.acceptPhrase("resource", "pool"):
		o.Name = "resource pool"
		value()
	case p.acceptPhrase("default", "role"):
		// Every role that is granted is in force.
		if p.accept("="); !p.accept("all") {
			p.refuseAt(o.Pos, "a DEFAULT ROLE other than ALL")
		}
		return
	case p.tok.kind == wordToken && (p.ahead.key == "=" || p.third().key == "=" || p.at("resource") || p.at("node") || p.at("sysid")):
		p.refuse("the option " + strings.ToUpper(o.Name) + " of a user or a profile")
	default:
		p.expected("an option, such as LOGIN or PASSWORD")
	}
	s.Options = append(s.Options, o)
}

// password parses a password or, for a profile, the rules for one.
func (p *parser) password(s *ast.DefineRole, pos ast.Pos) {
	o := ast.Option{Pos: pos, Name: "password"}
	p.accept("attributes")
	switch teradata := p.accept("="); {
	case s.Profile:
		s.Options = append(s.Options, parenList(p, p.option)...)
		return
	case teradata && p.at("("):
		p.refuse("a rule for one user's password, which only a profile can have,")
	case p.accept("null"):
		o.Bare = true
	case teradata && p.tok.kind == wordToken: // It keeps its capitals.
		o.Value = p.text[p.tok.start:p.tok.end]
		p.next()
	case teradata && p.tok.kind == quotedNameToken:
		o.Value = p.take()
	default:
		o.Value = p.stringConstant()
	}
	s.Options = append(s.Options, o)
}
