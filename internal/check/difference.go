package check

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/access"
	"github.com/tarn-db/tarn/internal/sql/ast"
)

// difference says how a construct that runs would not do what it does in Teradata, or returns "".
func difference(node ast.Node) string {
	switch n := node.(type) {
	case *ast.Call:
		if name := n.Name.Last(); slices.Contains([]string{"hashrow", "hashbucket", "hashamp"}, name) {
			return strings.ToUpper(name) + " gives Tarn's own values"
		}
	case *ast.Explain:
		return "EXPLAIN describes Tarn's own plan"
	case *ast.Echo:
		return "ECHO prints its text, and does not run it as a command"
	case *ast.Option:
		if slices.Contains([]string{"perm", "permanent", "spool", "temporary"}, n.Name) {
			return strings.ToUpper(n.Name) + " sets no limit"
		}
	case *ast.Locking:
		if slices.ContainsFunc(n.Locks, func(l ast.TableLock) bool { return l.Mode == "access" }) {
			return "LOCKING FOR ACCESS reads a snapshot, and so no uncommitted rows"
		}
	case *ast.CreateForeignTable:
		if slices.ContainsFunc(n.Columns, func(c ast.ColumnDef) bool { return c.NotNull }) {
			return "NOT NULL is not kept on a foreign table"
		}
	case *ast.Grant:
		for _, privilege := range n.Privileges.Privileges {
			if access.OnlyOwnersHave(privilege.Name) {
				return "only an object's owner has the privilege " + privilege.Name
			}
		}
	}
	return ""
}
