package function

import (
	"github.com/cespare/xxhash/v2"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Require names the entry that is true unless a condition is false, and then fails with a message.
const Require = "required condition"

// Lot names the entry that makes a number of some text, as if by chance. Seeded splits rest on it, so it is frozen.
const Lot = "drawn lot"

func init() {
	define("%s(text) int8", Lot).hidden().safe().does(fn1(func(text string) int64 { return int64(xxhash.Sum64String(text) >> 1) }))
	define("%s(bool, text) bool", Require).hidden().sql("CASE WHEN NOT $1 THEN " + raiseWith(sqlerr.DataException, "$2") + " ELSE $1 END").
		does(try2(func(holds bool, message string) (bool, error) {
			if !holds {
				return false, sqlerr.New(sqlerr.DataException, "%s", message)
			}
			return true, nil
		}))
}
