package sqlgen

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// project writes no SELECT for a projection that only renames, since the engine takes long to parse and plan each.
func (g *generator) project(n *plan.Project) source {
	src, values := g.open(n.Input), g.exprs(n.Exprs)
	if src.with != "" || !onlyRenames(n) {
		return g.derive(src, n.Columns, values)
	}
	for i, c := range n.Columns {
		g.define(c, values[i].SQL, values[i])
	}
	return src
}

// onlyRenames is false for a column of an enclosing query, which an outer join could not
// make NULL, and for a repeated one, which grouping sets could not tell from its twin.
func onlyRenames(n *plan.Project) bool {
	unused := map[plan.Expr]bool{}
	for _, c := range n.Input.Output() {
		unused[c] = true
	}
	return !slices.ContainsFunc(n.Exprs, func(e plan.Expr) bool {
		defer delete(unused, e)
		return !unused[e]
	})
}
