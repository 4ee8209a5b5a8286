package pgregex

import (
	"regexp"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// FuzzCompile checks that any pattern compiles or fails cleanly, and that a portable one is so.
// What patterns mean is checked against PostgreSQL in package librarytest.
func FuzzCompile(f *testing.F) {
	for _, seed := range []string{
		`\s+`, `^a?(ab)?`, `(?in)\m[a-c[:digit:]]{1,2}\M|é$`, `<.*?>`, `(a|ab)(c|bcd)?$`, `(?:a*){1,1}?b`, `[^\D-]\x41\101`, `***=(`, `a{1`, `\ya`,
	} {
		f.Add(seed, "ab <a> <é>  aabcd")
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if !utf8.ValidString(pattern) || !utf8.ValidString(text) {
			return
		}
		re, err := Compile(pattern, "")
		if err != nil {
			require.Contains(t, []sqlerr.Code{"2201B", "0A000", "54000", "54001"}, sqlerr.From(err).Code)
			return
		}
		var found [][]int
		for m := range re.All(text, 0) {
			found = append(found, slices.Clone(m))
		}
		require.Equal(t, re.Matches(text), found != nil)
		if re.Portable {
			require.Equal(t, regexp.MustCompile(re.String()).FindAllStringSubmatchIndex(text, -1), found)
		}
	})
}
