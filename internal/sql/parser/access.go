package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// accessStatement parses a statement about roles, privileges or policies. It returns nil at any other.
func (p *parser) accessStatement() ast.Statement {
	switch verb, noun := p.tok.key, p.ahead.key; {
	case verb == "grant", verb == "revoke":
		return p.grant()
	case verb == "reassign", verb == "drop" && noun == "owned":
		return p.reassignOwned()
	case verb != "create" && verb != "alter" && verb != "modify" && verb != "drop":
	case noun == "user" && p.third().key == "mapping":
		p.refuse(strings.ToUpper(verb) + " USER MAPPING")
	case noun == "role", noun == "user", noun == "group", noun == "profile":
		return p.roleStatement()
	case noun == "policy" && verb != "modify":
		return p.policy()
	case verb == "alter" && noun == "default":
		return p.defaultPrivileges()
	}
	return nil
}

func (p *parser) grant() ast.Statement {
	pos, revoke := p.tok.pos, p.take() == "revoke"
	if revoke && p.ahead.key == "option" && !p.at("grant") {
		option := ast.Option{Pos: p.tok.pos, Name: p.expectOne("admin", "inherit", "set"), Value: "false"}
		p.expect("option", "for")
		return p.grantRole(&ast.GrantRole{Pos: pos, Revoke: true, Roles: commaList(p, p.roleName), Options: []ast.Option{option}})
	}
	s := &ast.Grant{Pos: pos}
	if p.grantDirection(&s.Privileges, revoke); p.atComputePrivilege() {
		return p.grantCompute(s)
	}
	if p.atPair("manage", "workload") || p.atPair("execute", "script") {
		return p.grantOnSystem(s)
	}
	if s.SchemasFirst = p.dialect.Teradata(); s.SchemasFirst {
		p.teradataPrivileges(&s.Privileges)
	} else {
		p.privileges(&s.Privileges)
	}
	if !p.at("on") && !s.GrantOption {
		roles := &ast.GrantRole{Pos: pos, Revoke: revoke}
		for _, name := range s.Privileges.Privileges {
			if name.Columns != nil || name.Name == "ALL" {
				p.expected(describe("on"))
			}
			roles.Roles = append(roles.Roles, ast.RoleName{Ident: name.Ident})
		}
		return p.grantRole(roles)
	}
	p.expect("on")
	capitalize(s.Privileges.Privileges)
	p.grantedObjects(s)
	p.grantees(&s.Privileges)
	return s
}

func (p *parser) grantDirection(s *ast.Privileges, revoke bool) {
	s.Revoke, s.GrantOption = revoke, revoke && p.acceptPhrase("grant", "option", "for")
}

// privileges parses a list that may yet prove to be of roles, so only ALL is in capitals.
func (p *parser) privileges(s *ast.Privileges) {
	s.Privileges = commaList(p, p.privilege)
}

func (p *parser) privilege() ast.Privilege {
	name := ast.Ident{Pos: p.tok.pos}
	if p.accept("all") {
		p.accept("privileges")
		name.Name = "ALL"
	} else if name.Name = p.label(); p.tok.kind == wordToken && !p.at("on") && !p.at("to") && !p.at("from") {
		p.refuseAt(name.Pos, "the privilege "+strings.ToUpper(name.Name+" "+p.tok.key))
	}
	return ast.Privilege{Ident: name, Columns: p.optionalIdents()}
}

func capitalize(privileges []ast.Privilege) {
	for i := range privileges {
		privileges[i].Name = strings.ToUpper(privileges[i].Name)
	}
}

var unsupportedGrants = wordSet("domain foreign language large parameter tablespace type")

func (p *parser) grantedObjects(s *ast.Grant) {
	named := p.ahead.isLabel() && p.ahead.key != "to" && p.ahead.key != "from" // Otherwise the word is itself a name.
	switch {
	case p.accept("all"):
		if singular := ast.ObjectKind(strings.TrimSuffix(p.tok.key, "s")); singular.IsRoutine() {
			s.Routines = singular
		}
		s.Every, s.Kind = true, ast.ObjectKind(p.objectsInPlural())
		p.expect("in", "schema")
		s.Objects = commaList(p, func() ast.Name { return p.objectName(ast.SchemaObject) })
		return
	case p.acceptPhrase("foreign", "server"):
		s.Kind, s.Objects = ast.ServerObject, commaList(p, func() ast.Name { return p.serverName(ast.ServerObject) })
		return
	case named && unsupportedGrants[p.tok.key]:
		p.refuse("a privilege ON " + strings.ToUpper(p.tok.key))
	case named && p.accept("datalake"):
		s.Kind, s.Objects = ast.DatalakeObject, commaList(p, p.datalakeName)
		return
	case named:
		s.Kind = ast.ObjectKind(p.expectOne("table", "view", "sequence", "macro", "authorization", "function", "procedure", "routine", "schema", "database"))
	}
	s.Objects = commaList(p, func() ast.Name { return p.objectName(s.Kind) })
}

func (p *parser) objectsInPlural() string {
	if p.at("types") || p.at("large") {
		p.refuse("a privilege ON " + strings.ToUpper(p.tok.key))
	}
	if p.acceptOne("procedures", "routines") != "" {
		return "functions"
	}
	return p.expectOne("tables", "sequences", "functions", "macros", "schemas")
}

// direction parses TO or FROM, and the roles after it. Teradata revokes with either word.
func (p *parser) direction(revoke bool) []ast.RoleName {
	if !revoke || !p.accept("from") {
		p.expect("to")
	}
	return commaList(p, func() ast.RoleName {
		p.accept("group")
		return p.roleName()
	})
}

func (p *parser) grantees(s *ast.Privileges) {
	s.Grantees = p.direction(s.Revoke)
	s.GrantOption = s.GrantOption || !s.Revoke && p.acceptPhrase("with", "grant", "option")
	if p.acceptPhrase("granted", "by") {
		s.GrantedBy = new(p.roleName())
	}
	s.Cascade = s.Revoke && p.cascade()
}

func (p *parser) grantRole(s *ast.GrantRole) ast.Statement {
	if s.Members = p.direction(s.Revoke); !s.Revoke && p.accept("with") {
		s.Options = commaList(p, func() ast.Option {
			o := ast.Option{Pos: p.tok.pos, Name: p.expectOne("admin", "inherit", "set")}
			o.Value = strings.Replace(p.expectOne("option", "true", "false"), "option", "true", 1)
			return o
		})
	}
	if p.acceptPhrase("granted", "by") {
		p.roleName() // A membership lasts whatever becomes of its grantor.
	}
	if s.Revoke && p.at("cascade") {
		p.refuse("revoking a role with CASCADE")
	}
	p.accept("restrict")
	return s
}

func (p *parser) defaultPrivileges() ast.Statement {
	s := &ast.DefaultPrivileges{Pos: p.next()}
	p.expect("default", "privileges")
	for s.Owners == nil && p.at("for") || s.Schemas == nil && p.atPair("in", "schema") {
		if p.take() == "for" {
			p.expectOne("role", "user")
			s.Owners = commaList(p, p.roleName)
		} else {
			p.next()
			s.Schemas = commaList(p, p.ident)
		}
	}
	p.grantDirection(&s.Privileges, p.expectOne("grant", "revoke") == "revoke")
	p.privileges(&s.Privileges)
	capitalize(s.Privileges.Privileges)
	p.expect("on")
	s.Kind = p.objectsInPlural()
	p.grantees(&s.Privileges)
	return s
}

func (p *parser) reassignOwned() ast.Statement {
	pos, drops := p.tok.pos, p.take() == "drop"
	p.expect("owned", "by")
	s := &ast.ReassignOwned{Pos: pos, Roles: commaList(p, p.roleName)}
	if drops {
		s.Cascade = p.cascade()
	} else {
		p.expect("to")
		s.To = new(p.roleName())
	}
	return s
}

func (p *parser) policy() ast.Statement {
	pos, verb := p.tok.pos, p.take()
	if p.next(); verb == "drop" {
		s := &ast.DropPolicy{Pos: pos, IfExists: p.ifExists(), Name: p.ident()}
		p.expect("on")
		s.Table = p.name()
		p.cascade()
		return s
	}
	s := &ast.DefinePolicy{Pos: pos, Create: verb == "create", Name: p.ident()}
	p.expect("on")
	if s.Table = p.name(); !s.Create && p.acceptPhrase("rename", "to") {
		s.RenameTo = new(p.ident())
		return s
	}
	if s.Create && p.accept("as") {
		s.Restrictive = p.expectOne("permissive", "restrictive") == "restrictive"
	}
	if s.Create && p.accept("for") && !p.accept("all") {
		s.Command = strings.ToUpper(p.expectOne("select", "insert", "update", "delete"))
	}
	if p.accept("to") {
		s.Roles = commaList(p, p.roleName)
	}
	if p.accept("using") {
		s.Using = p.policyCondition()
	}
	if p.acceptPhrase("with", "check") {
		s.Check = p.policyCondition()
	}
	return s
}

func (p *parser) policyCondition() *ast.StoredExpr {
	p.expect("(")
	condition := p.storedExpr(orLevel)
	p.expect(")")
	return condition
}
