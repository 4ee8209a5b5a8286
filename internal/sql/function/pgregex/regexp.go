// Package pgregex runs PostgreSQL's regular expressions.
//
// A pattern becomes RE2 syntax that both Go and the column engine accept, and
// runs in time linear in the text. One that RE2 cannot do (back references,
// lookahead and lookbehind) backtracks instead, and fails with 54000 if that
// takes too long. A malformed pattern fails with 2201B. Classes and word
// boundaries are those of the C locale; ignoring case covers all of Unicode.
//
// PostgreSQL takes the longest match, or the shortest if the pattern's first
// quantifier is non-greedy. The longest is found exactly; the shortest by making
// every quantifier non-greedy. Where several divisions of one match into groups
// exist, the first that backtracking would find is taken.
package pgregex

import (
	"errors"
	"iter"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Regexp is a compiled pattern. It is not safe for concurrent use.
type Regexp struct {
	// Global is the flag g.
	Global bool
	// Portable says that RE2's own rules, under which the first alternative wins
	// and empty matches are stepped over, find the same matches.
	Portable bool
	// EmptyCapture says that the first group, or the whole if there is none, can match no characters.
	EmptyCapture bool

	groups int
	slow   *backtracker // Set in place of the rest.
	err    error

	re         *regexp.Regexp
	longest    bool
	looksBack  bool           // Whether a match depends on the character before it.
	afterFirst *regexp.Regexp // One character, then the pattern as a group; compiled on first use.
}

// Compile translates a pattern with the flags that the regexp functions take.
func Compile(pattern, flags string) (*Regexp, error) {
	t := translator{rest: pattern, boundaries: map[int]byte{}}
	for _, flag := range strings.ReplaceAll(flags, "g", "") {
		if err := t.setFlag(flag, sqlerr.InvalidParameterValue); err != nil {
			return nil, err
		}
	}
	whole, err := t.translate()
	if err != nil {
		return nil, err
	}
	firstIsBest := whole.anchored || whole.preference == shortest || t.choices <= 1 && !t.alternates
	r := &Regexp{
		Global:       strings.Contains(flags, "g"),
		Portable:     !whole.empty && firstIsBest && !t.backtracks,
		groups:       t.groups,
		EmptyCapture: t.groups == 0 && whole.empty || t.emptyFirstGroup,
		longest:      whole.preference != shortest,
		looksBack:    t.looksBack,
	}
	if !t.backtracks {
		r.re, err = r.compile(strings.Join(t.out, ""))
		return r, err
	}
	for at, letter := range t.boundaries {
		t.out[at] = boundaries[letter]
	}
	if r.slow = new(backtracker); !firstIsBest || t.refers && r.longest {
		r.slow.longer = map[int]*regexp2.Regexp{}
	}
	r.slow.re, err = compileBacktracking(strings.Join(t.out, ""))
	return r, err
}

func (r *Regexp) compile(source string) (*regexp.Regexp, error) {
	re, err := regexp.Compile(source)
	if cause, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, malformed("it is too complex").WithDetail("The matcher reports: %s.", cause.Code)
	}
	if err == nil && r.longest {
		re.Longest()
	}
	return re, err
}

// Linear reports whether RE2 runs the pattern. Only a search for another can fail.
func (r *Regexp) Linear() bool { return r.slow == nil }

// Err returns the error that ended the last search, if one did.
func (r *Regexp) Err() error { return r.err }

// String returns a linear pattern in RE2's syntax.
func (r *Regexp) String() string { return r.re.String() }

// Groups counts the capturing groups.
func (r *Regexp) Groups() int { return r.groups }

// Matches reports whether the pattern matches anywhere in text.
func (r *Regexp) Matches(text string) (found bool) {
	if r.Linear() {
		return r.re.MatchString(text)
	}
	found, r.err = r.slow.matches(text)
	return found
}

// Match is the byte offsets of a match and of its groups, in pairs; -1 for a group that took no part.
type Match []int

// Group returns what group n matched in text; group 0 is the whole.
func (m Match) Group(text string, n int) (string, bool) {
	if 2*n >= len(m) || m[2*n] < 0 {
		return "", false
	}
	return text[m[2*n]:m[2*n+1]], true
}

// All yields the matches that start at or after a byte offset, without overlap.
func (r *Regexp) All(text string, from int) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		find := func(from int) (Match, error) { return r.find(text, from), nil }
		if !r.Linear() {
			find = r.slow.finder(text)
		}
		for from <= len(text) {
			var m Match
			if m, r.err = find(from); m == nil || !yield(m) {
				return
			}
			if from = m[1]; m[0] == m[1] {
				_, size := utf8.DecodeRuneInString(text[from:])
				from += max(size, 1)
			}
		}
	}
}

func (r *Regexp) find(text string, from int) Match {
	re, skipped := r.re, 0
	if from > 0 && r.looksBack {
		// Go cannot start a search in the middle of a text, so the search includes the character before.
		if r.afterFirst == nil {
			r.afterFirst, _ = r.compile("(?s:.)(" + r.String() + ")")
		}
		if r.afterFirst != nil {
			_, size := utf8.DecodeLastRuneInString(text[:from])
			re, skipped, from = r.afterFirst, 2, from-size
		}
	}
	m := re.FindStringSubmatchIndex(text[from:])
	if m == nil {
		return nil
	}
	for i := range m {
		if m[i] >= 0 {
			m[i] += from
		}
	}
	return m[skipped:]
}

// Replacement yields the parts of a replacement text: literal text with group -1,
// and the groups that \1 to \9 and \& name.
func Replacement(text string) iter.Seq2[string, int] {
	return func(yield func(literal string, group int) bool) {
		for rest := text; rest != ""; {
			literal, group, size := rest, -1, 2
			switch at := strings.IndexByte(rest, '\\'); {
			case at < 0 || len(rest) == 1:
				size = len(rest)
			case at > 0:
				literal, size = rest[:at], at
			case rest[1] == '&':
				literal, group = "", 0
			case rest[1] >= '1' && rest[1] <= '9':
				literal, group = "", int(rest[1]-'0')
			case rest[1] == '\\':
				literal = `\`
			default:
				literal, size = `\`, 1
			}
			if !yield(literal, group) {
				return
			}
			rest = rest[size:]
		}
	}
}

func malformed(cause string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidRegularExpression, "the regular expression is not valid: %s", cause)
}
