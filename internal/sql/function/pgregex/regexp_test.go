package pgregex

import (
	"regexp"
	"slices"
	"strings"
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
		`(a|ab)(?=.)\1?`, `(?<![a-z])\m.`,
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
		if re.Err() != nil {
			return
		}
		if matched := re.Matches(text); re.Err() == nil {
			require.Equal(t, matched, found != nil)
		}
		if re.Portable {
			require.Equal(t, regexp.MustCompile(re.String()).FindAllStringSubmatchIndex(text, -1), found)
		}
	})
}

func TestBacktrackingIsBoundedInTime(t *testing.T) {
	re, err := Compile(`^(a|aa)+(?=b)`, "")
	require.NoError(t, err)
	require.False(t, re.Matches(strings.Repeat("a", 200)))
	require.Equal(t, sqlerr.ProgramLimitExceeded, sqlerr.From(re.Err()).Code)
	require.True(t, re.Matches("aab"))
	require.NoError(t, re.Err())
}
