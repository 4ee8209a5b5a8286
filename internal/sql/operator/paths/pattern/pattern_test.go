package pattern

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzPattern holds the matches to those of package regexp, over rows that each satisfy one symbol.
func FuzzPattern(f *testing.F) {
	for _, pattern := range []string{
		"A+.B", "^A.(B|C)*.C$", "A|A.B", "(A*)*.B?", "(A.B){2,}", "A{1,3}.B{2}", "(^A|B).C", "(A$|B)+", "(A?){3}.C", "A{0}", "A..B", "((A)", "A{9999999}", "D", "",
	} {
		f.Add(pattern, []byte{0, 0, 1, 0, 1, 0, 1, 1, 2, 1, 2, 0})
	}
	f.Fuzz(func(t *testing.T, pattern string, data []byte) {
		compiled, err := Compile(pattern, []string{"a", "b", "c"})
		if err != nil || len(data) > 40 {
			return
		}
		text, rows := "", []int64{}
		for _, b := range data {
			text, rows = text+string('A'+rune(b%3)), append(rows, 1<<(b%3))
		}
		got := map[int]string{}
		require.NoError(t, NewMatcher(compiled, true, 1<<30).Match(t.Context(), rows, func(first int, symbols []uint8) error {
			for _, s := range symbols {
				got[first] += string('A' + rune(s))
			}
			return nil
		}))
		plain := strings.ToUpper(strings.ReplaceAll(strings.Join(strings.Fields(pattern), ""), ".", ""))
		plain = regexp.MustCompile(`\b0+(\d)`).ReplaceAllString(plain, "$1")
		for first := range text {
			peer, err := regexp.Compile("^" + strings.Repeat(".", first) + "(?:" + plain + ")")
			if err != nil {
				return // Its limits are lower.
			}
			peer.Longest()
			whole := peer.FindString(text)
			require.Equal(t, whole[min(first, len(whole)):], got[first], "from row %d of %s", first, text)
		}
	})
}

func TestAmbiguousPatternTakesLinearTime(t *testing.T) {
	pattern, err := Compile("(A*.A*)*.B", []string{"A", "B"})
	require.NoError(t, err)
	rows := make([]int64, 200_000)
	for i := range rows {
		rows[i] = 1
	}
	require.NoError(t, NewMatcher(pattern, true, 1<<20).Match(t.Context(), rows, nil))
	rows[len(rows)-1] = 2
	require.ErrorContains(t, NewMatcher(pattern, true, 1<<20).Match(t.Context(), rows, nil), "not enough memory")
}
