package pgregex

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// FromSimilar turns a SIMILAR TO pattern into a regular expression in PostgreSQL's
// syntax. The part between two escaped double quotes becomes its only group.
// Escape is one character, or empty for none.
func FromSimilar(pattern, escape string) (string, error) {
	markers := []string{"){1,1}?(", "){1,1}(?:"}
	var out strings.Builder
	out.WriteString("^(?:")
	escaped := false
	brackets, firstMember := 0, 0 // A closing bracket is a member when it comes first.
	for at, r := range pattern {
		switch {
		case escaped && r == '"' && brackets == 0:
			if len(markers) == 0 {
				return "", sqlerr.New(sqlerr.InvalidUseOfEscapeCharacter, "the pattern has more than two escaped double quotes")
			}
			out.WriteString(markers[0])
			markers, escaped = markers[1:], false
			continue
		case escaped:
			out.WriteByte('\\')
			escaped = false
		case string(r) == escape:
			escaped = true
			continue
		case r == '[':
			if brackets++; brackets == 1 {
				firstMember = len(pattern) - len(strings.TrimPrefix(pattern[at+1:], "^"))
			}
		case r == ']' && brackets > 0 && at > firstMember:
			brackets--
		case r == '\\' || brackets == 0 && strings.ContainsRune(".^$", r):
			out.WriteByte('\\')
		case brackets == 0 && wildcards[r] != "":
			out.WriteString(wildcards[r])
			continue
		}
		out.WriteRune(r)
	}
	return out.String() + ")$", nil
}

var wildcards = map[rune]string{'%': ".*", '_': ".", '(': "(?:"}
