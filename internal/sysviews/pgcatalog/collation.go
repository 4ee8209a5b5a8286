package pgcatalog

import "github.com/tarn-db/tarn/internal/sql/types"

// PostgreSQL's numbers for its collations, and two that it leaves free for Tarn's own.
const (
	defaultCollation, cCollation, posixCollation, basicCollation uint32 = 100, 950, 951, 962
	padSpaceCollation, caseBlindCollation                        uint32 = 9801, 9802
)

var collations = map[uint32]string{
	defaultCollation: "default", cCollation: "C", posixCollation: "POSIX", basicCollation: "ucs_basic",
	padSpaceCollation: types.PadSpace.String(), caseBlindCollation: types.CaseBlind.String(),
}

// collationOf returns the number of a column's collation, or 0 if its type has none.
func collationOf(t types.Type) uint32 {
	switch t.Collation {
	case types.PadSpace:
		return padSpaceCollation
	case types.CaseBlind:
		return caseBlindCollation
	}
	return typeByOID[t.OID()].collation
}
