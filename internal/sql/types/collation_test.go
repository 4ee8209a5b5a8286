package types

import (
	"hash/crc32"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Stored keys are made of this mapping, so a new version of Unicode must not change it.
func TestCaseFoldingIsFrozen(t *testing.T) {
	sum, folded := crc32.NewIEEE(), 0
	for r := range unicode.MaxRune {
		if upper := capital(r); upper != r {
			require.Equal(t, upper, capital(upper))
			require.Equal(t, r < utf8.RuneSelf, upper < utf8.RuneSelf)
			sum.Write([]byte(string([]rune{r, upper})))
			folded++
		}
	}
	require.Equal(t, [2]int{722, 3187843296}, [2]int{folded, int(sum.Sum32())})
}

var awkwardText = rapid.StringOfN(rapid.RuneFrom([]rune("aAbB \t_`éÉßıIſσςΣÿŸµ世")), 0, 4, -1)

func TestCollationsOrderAsTheirKeysDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := awkwardText.Draw(t, "a"), awkwardText.Draw(t, "b")
		for _, c := range []Collation{Bytewise, PadSpace, CaseBlind} {
			require.Equal(t, strings.Compare(c.Key(a), c.Key(b)), c.Compare(a, b))
		}
	})
}

func TestRespellingFindsTheOnlyEqualString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stored, other := awkwardText.Draw(t, "stored"), awkwardText.Draw(t, "other")
		for _, sought := range []string{other, strings.ToLower(stored), CaseBlind.FoldCase(stored)} {
			if text, sure := SpellingOf(stored).Respell(sought, 0); sure {
				require.Equal(t, CaseBlind.FoldCase(stored) == CaseBlind.FoldCase(sought), stored == text)
			}
		}
	})
}

func TestSpanHoldsEverySpelling(t *testing.T) {
	within := func(c Collation, s string) bool {
		low, high := c.Span(c.Key(s))
		return low <= s && s < high
	}
	for r := range rune(0x10000) {
		require.True(t, within(CaseBlind, string(r)), "%U", r)
	}
	rapid.Check(t, func(t *rapid.T) {
		s := awkwardText.Draw(t, "s")
		require.True(t, within(PadSpace, s) && within(CaseBlind, s))
	})
}
