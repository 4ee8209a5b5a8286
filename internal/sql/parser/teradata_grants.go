package parser

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

var (
	privilegeVerbs = wordSet("create drop alter execute")
	privilegeNouns = wordSet("table view macro procedure function trigger database user authorization")
	// shortPrivileges are Teradata's other words for a privilege.
	shortPrivileges = map[string]string{"sel": "select", "retrieve": "select", "ins": "insert", "upd": "update", "del": "delete", "exec": "execute", "stats": "statistics"}
	// rowPrivileges are those that ALL BUT starts from.
	rowPrivileges = []string{"select", "insert", "update", "delete"}
)

// teradataPrivileges is [parser.privileges] where a name may have two words, as in CREATE TABLE.
func (p *parser) teradataPrivileges(s *ast.Privileges) {
	pos := p.tok.pos
	if !p.acceptPhrase("all", "but") {
		s.Privileges = commaList(p, p.teradataPrivilege)
		return
	}
	if s.Revoke {
		p.refuseAt(pos, "REVOKE ALL BUT")
	}
	withheld := commaList(p, p.teradataPrivilege)
	for _, name := range rowPrivileges {
		if !slices.ContainsFunc(withheld, func(w ast.Privilege) bool { return w.Name == name }) {
			s.Privileges = append(s.Privileges, ast.Privilege{Ident: ast.Ident{Pos: pos, Name: name}})
		}
	}
	if s.Privileges == nil {
		p.refuseAt(pos, "ALL BUT every privilege on rows")
	}
}

func (p *parser) teradataPrivilege() ast.Privilege {
	if privilegeVerbs[p.tok.key] && privilegeNouns[p.ahead.key] {
		return ast.Privilege{Ident: ast.Ident{Pos: p.tok.pos, Name: p.take() + " " + p.take()}}
	}
	full := shortPrivileges[p.tok.key]
	privilege := p.privilege()
	if full != "" && !p.at("to") && !p.at("from") { // Otherwise it is a role.
		privilege.Name = full
	}
	return privilege
}
