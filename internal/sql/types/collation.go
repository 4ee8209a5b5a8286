package types

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Collation says which strings are equal, and how they sort: as the bytes of their [Collation.Key] do.
// Each tells fewer strings apart than the one before it. The numbers are stored in the catalog.
type Collation uint8

// The collations.
const (
	Bytewise  Collation = iota
	PadSpace            // Trailing blanks are ignored.
	CaseBlind           // So is letter case.
)

var collationNames = []string{Bytewise: "C", PadSpace: "pad_space", CaseBlind: "case_blind"}

// String is the collation's name after COLLATE.
func (c Collation) String() string { return collationNames[c] }

// CollationNamed finds a collation by any of its names, in either case.
func CollationNamed(name string) (c Collation, ok bool) {
	matches := func(known string) bool { return strings.EqualFold(known, name) }
	if slices.ContainsFunc([]string{"POSIX", "default", "ucs_basic", "C.utf8", "pg_c_utf8"}, matches) {
		return Bytewise, true
	}
	place := slices.IndexFunc(collationNames, matches)
	return Collation(max(place, 0)), place >= 0
}

// Collatable reports whether t, or its element, is char, varchar or text.
func (t Type) Collatable() bool { return t.Kind == Char || t.Kind == Varchar || t.Kind == Text }

// IsCollated reports whether values of t can be equal without being spelled alike.
func (t Type) IsCollated() bool { return t.Collation != Bytewise }

// Collated returns t with a collation, if it can have one.
func (t Type) Collated(c Collation) Type {
	if t.Collatable() {
		t.Collation = c
	}
	return t
}

// Key returns the one spelling that stands for all that equal s. Stored keys and hashes are made of it, so it is frozen.
func (c Collation) Key(s string) string {
	if c == Bytewise {
		return s
	}
	return c.FoldCase(trimBlanks(s))
}

func trimBlanks(s string) string {
	for s != "" && s[len(s)-1] == ' ' {
		s = s[:len(s)-1]
	}
	return s
}

// FoldCase is [Collation.Key] with the blanks kept. It keeps the number of characters.
func (c Collation) FoldCase(s string) string {
	if c != CaseBlind {
		return s
	}
	return strings.Map(capital, s)
}

// capital is Unicode's simple mapping to upper case, where a letter and its capital both lie in blocks that are full,
// so that no later Unicode changes it. Nothing outside ASCII maps into it: ı and ſ stay as they are.
func capital(r rune) rune {
	if r < utf8.RuneSelf {
		return rune(asciiCapital(byte(r)))
	}
	if upper := unicode.ToUpper(r); isFoldable(r) && isFoldable(upper) {
		return upper
	}
	return r
}

func asciiCapital(b byte) byte {
	if b-'a' <= 'z'-'a' {
		return b - ('a' - 'A')
	}
	return b
}

// isFoldable matches Latin, Greek, Cyrillic and Armenian, and the full-width forms of ASCII.
func isFoldable(r rune) bool {
	return r >= 0x80 && r <= 0x586 || r >= 0x1e00 && r <= 0x1fff || r >= 0xff21 && r <= 0xff5a
}

// Span bounds the bytes of all strings that have a key. None is less than low, and all are less than high.
func (c Collation) Span(key string) (low, high string) {
	const afterBlank = "!"
	if c != CaseBlind {
		return key, key + afterBlank
	}
	outermost := func(direction int) string {
		return strings.Map(func(r rune) rune {
			best := r
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				if capital(other) == r && cmp.Compare(other, best) == direction {
					best = other
				}
			}
			return best
		}, key)
	}
	return outermost(-1), outermost(+1) + afterBlank
}

// Compare orders two strings as their keys are ordered.
func (c Collation) Compare(a, b string) int {
	if c != Bytewise {
		a, b = trimBlanks(a), trimBlanks(b)
	}
	if c != CaseBlind {
		return strings.Compare(a, b)
	}
	for i := range min(len(a), len(b)) {
		if a[i]|b[i] >= utf8.RuneSelf {
			return compareCapitals(a[i:], b[i:])
		}
		if x, y := asciiCapital(a[i]), asciiCapital(b[i]); x != y {
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

func compareCapitals(a, b string) int {
	for a != "" && b != "" {
		x, xSize := utf8.DecodeRuneInString(a)
		y, ySize := utf8.DecodeRuneInString(b)
		if x != y && capital(x) != capital(y) {
			return cmp.Compare(capital(x), capital(y))
		}
		a, b = a[xSize:], b[ySize:]
	}
	return cmp.Compare(len(a), len(b))
}
