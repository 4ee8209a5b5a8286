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

// CollationNamed finds a collation by any of its names.
func CollationNamed(name string) (c Collation, ok bool) {
	if slices.Contains([]string{"POSIX", "default", "ucs_basic", "C.utf8", "pg_c_utf8"}, name) {
		return Bytewise, true
	}
	place := slices.Index(collationNames, name)
	return Collation(max(place, 0)), place >= 0
}

// Collatable reports whether t, or its element, is char, varchar or text.
func (t Type) Collatable() bool { return t.Kind == Char || t.Kind == Varchar || t.Kind == Text }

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
	return strings.ToUpper(s)
}

// Compare orders two strings as their keys are ordered.
func (c Collation) Compare(a, b string) int {
	if c != Bytewise {
		a, b = trimBlanks(a), trimBlanks(b)
	}
	if c != CaseBlind {
		return strings.Compare(a, b)
	}
	for a != "" && b != "" {
		x, xSize := utf8.DecodeRuneInString(a)
		y, ySize := utf8.DecodeRuneInString(b)
		if x != y {
			if order := cmp.Compare(unicode.ToUpper(x), unicode.ToUpper(y)); order != 0 {
				return order
			}
		}
		a, b = a[xSize:], b[ySize:]
	}
	return cmp.Compare(len(a), len(b))
}
