package function

import (
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Require names the entry that is true unless a condition is false, and then fails with a message.
const Require = "required condition"

func init() {
	define("%s(bool, text) bool", Require).hidden().sql("CASE WHEN NOT $1 THEN " + raiseWith(sqlerr.DataException, "$2") + " ELSE $1 END").
		does(try2(func(holds bool, message string) (bool, error) {
			if !holds {
				return false, sqlerr.New(sqlerr.DataException, "%s", message)
			}
			return true, nil
		}))
}
