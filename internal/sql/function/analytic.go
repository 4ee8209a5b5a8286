package function

import (
	"crypto/md5"
	"encoding/binary"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Require names the entry that is true unless a condition is false, and then fails with a message.
const Require = "required condition"

// Lot names the entry that makes a number of some text, as if by chance. Seeded splits rest on it, so it is frozen.
const Lot = "drawn lot"

func init() {
	define("%s(text) int8", Lot).hidden().safe().sql("CAST(md5_number_lower($1) >> 1 AS BIGINT)").does(try1(func(text string) (int64, error) {
		digest := md5.Sum([]byte(text))
		return int64(binary.LittleEndian.Uint64(digest[8:]) >> 1), nil
	}))
	define("%s(bool, text) bool", Require).hidden().sql("CASE WHEN NOT $1 THEN " + raiseWith(sqlerr.DataException, "$2") + " ELSE $1 END").
		does(try2(func(holds bool, message string) (bool, error) {
			if !holds {
				return false, sqlerr.New(sqlerr.DataException, "%s", message)
			}
			return true, nil
		}))
}
