package dbc

import "github.com/tarn-db/tarn/internal/sql/types"

// caseFlag is the UpperCaseFlag of a string. B stands for both UPPERCASE and CASESPECIFIC.
func caseFlag(t types.Type) string {
	switch blind := t.Collation == types.CaseBlind; {
	case t.Uppercase && blind:
		return "U"
	case t.Uppercase:
		return "B"
	case blind:
		return "N"
	}
	return "C"
}
