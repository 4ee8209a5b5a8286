package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// serverKind is the kind of a foreign server's tables, which a statement may reach through views.
const serverKind = "querygrid"

// remotePlaces returns the places to which an INSERT into a foreign server gives values. The others get their
// defaults there, which are not known here. So nothing may read the new row, and no column may have both.
func remotePlaces(st *ast.Insert, given []int) []int {
	switch {
	case st.Returning != nil:
		panic(unsupported(st, "RETURNING from a foreign server's table"))
	case st.OnConflict != nil:
		panic(unsupported(st, "ON CONFLICT on a foreign server's table"))
	case st.Overriding != "":
		panic(unsupported(st, "OVERRIDING on a foreign server's table"))
	}
	list := plainValues(st.Source)
	if list == nil {
		return given
	}
	var supplied []int
	for i, place := range given {
		omitted := isDefault(list.Rows[0][i])
		if at := slices.IndexFunc(list.Rows, func(row []ast.Expr) bool { return isDefault(row[i]) != omitted }); at >= 0 {
			panic(unsupported(list.Rows[at][i], "DEFAULT in only some rows for a foreign server's table"))
		}
		if !omitted {
			supplied = append(supplied, place)
		}
	}
	return supplied
}
