package function

import (
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
)

// OnAMPs takes the id of a row of a row table and a set of AMPs, as bits, and tells whether one of them holds the row.
const OnAMPs = "tarn_on_amps"

func init() {
	define(OnAMPs + "(bytea, int8) bool").hidden().safe().does(func(_ *types.Env, args []types.Value) (types.Value, error) {
		id := args[0].Str()
		if len(id) < 2 {
			return types.NewBool(false), nil
		}
		bucket := (int(id[len(id)-2])<<8 | int(id[len(id)-1])) << (keys.BucketBits - 16)
		return types.NewBool(args[1].Int()>>keys.AMPOf(bucket)&1 != 0), nil
	})
}
