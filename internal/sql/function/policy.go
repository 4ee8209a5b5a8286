package function

import (
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// PolicyHolds names the entry that is true if its condition is, and otherwise fails. It also takes a table's name.
const PolicyHolds = "policy holds"

// It is volatile so that a condition that is always false fails only if there is a row.
func init() {
	define(PolicyHolds + "(bool, text) bool").hidden().volatile().seesNulls().does(func(_ *types.Env, args []types.Value) (types.Value, error) {
		if args[0].Bool() {
			return args[0], nil
		}
		return types.Null, sqlerr.New(sqlerr.InsufficientPrivilege, "a row violates the row-level security policy of table %q", args[1].Str())
	})
}
