package function

import (
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The entries behind AUTO_INCREMENT.
const (
	// NextUnlessGiven takes a sequence's id and a value. It draws a number if that is NULL, and otherwise moves the sequence past it.
	NextUnlessGiven = "next_unless_given"
	// FirstIdentity is the first number that an identity column drew in the last earlier statement in which one did, or 0.
	FirstIdentity = "first_identity"
)

func init() {
	define(NextUnlessGiven + "(int8, int8) int8").hidden().seesNulls().byID(func(s types.Sequences, id uint64, given []types.Value) (types.Value, error) {
		if given[0].IsNull() {
			return integerOr(s.Next(id))
		}
		return given[0], s.Pass(id, given[0].Int())
	})
	define(FirstIdentity + "() int8").hidden().volatile().connected(func(s types.Sequences, _ []types.Value) (types.Value, error) {
		return types.NewInt(s.FirstIdentity()), nil
	})
}
