package pgregex

import (
	"fmt"
	"slices"
	"time"

	"github.com/dlclark/regexp2"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// searchTime bounds the search of one text by backtracking, which can take exponential time.
const searchTime = 2 * time.Second

var errSearchTime = sqlerr.New(sqlerr.ProgramLimitExceeded, "the regular expression took more than %s on one value", searchTime).
	WithHint("A pattern without back references and lookaround runs in linear time.")

// boundaries spells each word boundary for the backtracker, whose own would count letters beyond ASCII.
var boundaries = map[byte]string{
	'm': `(?<![[:word:]])(?=[[:word:]])`,
	'M': `(?<=[[:word:]])(?![[:word:]])`,
	'y': `(?:(?<=[[:word:]])(?![[:word:]])|(?<![[:word:]])(?=[[:word:]]))`,
	'Y': `(?:(?<=[[:word:]])(?=[[:word:]])|(?<![[:word:]])(?![[:word:]]))`,
}

// backtracker runs the patterns that RE2 cannot.
type backtracker struct {
	re *regexp2.Regexp
	// longer holds, by length, the pattern made to match more than that many characters
	// from where its search starts. It is nil if the first match found is the one wanted.
	longer map[int]*regexp2.Regexp
}

func compileBacktracking(source string) (*regexp2.Regexp, error) {
	re, err := regexp2.Compile(source, regexp2.RE2)
	if err != nil {
		return nil, malformed("it is too complex")
	}
	re.MatchTimeout = searchTime
	return re, nil
}

func (b *backtracker) matches(text string) (bool, error) {
	found, err := b.re.MatchString(text)
	if err != nil {
		return false, errSearchTime
	}
	return found, nil
}

// finder returns a function that finds the first match in text at or after a byte offset.
func (b *backtracker) finder(text string) func(from int) (Match, error) {
	runes, deadline := []rune(text), time.Now().Add(searchTime)
	offsets := make([]int, 0, len(runes)+1)
	for at := range text {
		offsets = append(offsets, at)
	}
	offsets = append(offsets, len(text))
	return func(from int) (Match, error) {
		start, _ := slices.BinarySearch(offsets, from)
		found, err := b.find(runes, start, deadline)
		if found == nil {
			return nil, err
		}
		var m Match
		for _, g := range found.Groups() {
			if len(g.Captures) == 0 {
				m = append(m, -1, -1)
			} else {
				m = append(m, offsets[g.Index], offsets[g.Index+g.Length])
			}
		}
		return m, nil
	}
}

// find takes the first match, and then asks for a longer one at its place until there is none.
func (b *backtracker) find(text []rune, start int, deadline time.Time) (best *regexp2.Match, err error) {
	for re := b.re; ; start = best.Index {
		found, timedOut := re.FindRunesMatchStartingAt(text, start)
		switch {
		case timedOut != nil || time.Now().After(deadline):
			return nil, errSearchTime
		case found == nil:
			return best, nil
		case b.longer == nil || found.Index+found.Length == len(text):
			return found, nil
		}
		best = found
		if re, err = b.longerThan(best.Length); err != nil {
			return nil, err
		}
	}
}

func (b *backtracker) longerThan(length int) (re *regexp2.Regexp, err error) {
	const capacity = 64
	if re = b.longer[length]; re != nil {
		return re, nil
	}
	if len(b.longer) == capacity {
		clear(b.longer)
	}
	re, err = compileBacktracking(fmt.Sprintf(`\G(?:%s)(?<=\G(?s:.){%d,})`, b.re, length+1))
	b.longer[length] = re
	return re, err
}
