package function

import (
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// ViewShows is [PolicyHolds] for the condition of a view WITH CHECK OPTION.
const ViewShows = "view shows"

func init() {
	define(ViewShows + "(bool, text) bool").hidden().volatile().seesNulls().does(func(_ *types.Env, args []types.Value) (types.Value, error) {
		if args[0].Bool() {
			return args[0], nil
		}
		return types.Null, sqlerr.New(sqlerr.WithCheckOptionViolation, "a new row violates the check option of view %q", args[1].Str())
	})
}
