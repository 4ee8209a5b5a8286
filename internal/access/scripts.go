package access

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// checkScripts keeps the choice of who may run programs on the nodes to superusers.
func (g *granting) checkScripts() error {
	switch name := g.Privileges.Privileges[0].Name; {
	case schema.PrivilegeNamed(name) != schema.ExecuteScript:
	case !g.Rights.Superuser:
		return denied("%s %s", choose(g.Revoke, "revoke", "grant"), name).WithDetail("It needs a superuser.")
	case g.GrantOption:
		return sqlerr.New(sqlerr.InvalidGrantOperation, "%s has no grant option", name)
	}
	return nil
}
