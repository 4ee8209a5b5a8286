package types

import (
	"strings"
	"unicode/utf8"
)

// Spelling is what some strings are known to lack: a bit for each ASCII capital, for each small letter, for characters
// beyond ASCII and for a trailing blank. It spares a comparison the folding of each value. The zero Spelling knows
// nothing, and & gives that of two sets together. Manifests store the bits.
type Spelling uint64

const (
	letters = 26

	noCapitals Spelling = 1<<letters - 1
	noSmall             = noCapitals << letters
	onlyASCII  Spelling = 1 << (2 * letters)
	noEndBlank          = onlyASCII << 1

	// NoStrings is the spelling of no strings at all.
	NoStrings = noEndBlank<<1 - 1
)

// refutes gives the bit that each byte disproves.
var refutes = func() (bits [256]Spelling) {
	for i := range letters {
		bits['A'+i], bits['a'+i] = 1<<i, 1<<(letters+i)
	}
	for b := utf8.RuneSelf; b < len(bits); b++ {
		bits[b] = onlyASCII
	}
	return bits
}()

// SpellingOf returns all that one string lacks.
func SpellingOf(s string) Spelling {
	var has Spelling
	for i := range len(s) {
		has |= refutes[s[i]]
	}
	if strings.HasSuffix(s, " ") {
		has |= noEndBlank
	}
	return NoStrings &^ has
}

// ASCII reports whether every character is in ASCII.
func (s Spelling) ASCII() bool { return s&onlyASCII != 0 }

// Trimmed reports whether no string ends in a blank.
func (s Spelling) Trimmed() bool { return s&noEndBlank != 0 }

// Untrimmed is the spelling of parts of the strings, with any blanks added.
func (s Spelling) Untrimmed() Spelling { return s &^ noEndBlank }

// Capitals reports whether folding their case changes none of the strings.
func (s Spelling) Capitals() bool { return s.ASCII() && s&noSmall == noSmall }

// OneCase reports whether no letter occurs in both cases, so that no two strings differ only in case.
func (s Spelling) OneCase() bool { return s.ASCII() && (s|s>>letters)&noCapitals == noCapitals }

// Respell writes each letter of text in the only case that the strings can have it in. It reports whether
// there was just one for all; a character for which there was not becomes either.
func (s Spelling) Respell(text string, either rune) (_ string, sure bool) {
	sure = true
	text = strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && !s.ASCII() {
			sure = false
			return either
		}
		upper := capital(r)
		if upper < 'A' || upper > 'Z' {
			return r
		}
		switch lower := upper + 'a' - 'A'; {
		case s&refutes[lower] != 0:
			return upper
		case s&refutes[upper] != 0:
			return lower
		}
		sure = false
		return either
	}, text)
	return text, sure
}

// KeySummary describes some strings under a collation.
type KeySummary struct {
	Collation Collation
	Count     int64
	Min, Max  string // Keys, if Count is not 0.
	Spelling  Spelling
}

// NewKeySummary returns the summary of no strings.
func NewKeySummary(c Collation) *KeySummary { return &KeySummary{Collation: c, Spelling: NoStrings} }

// Add takes in one more string, and does not keep it.
func (k *KeySummary) Add(s string) {
	if k.Spelling != 0 {
		k.Spelling &= SpellingOf(s)
	}
	if k.Count == 0 || k.Collation.Compare(s, k.Min) < 0 {
		k.Min = strings.Clone(k.Collation.Key(s))
	}
	if k.Count == 0 || k.Collation.Compare(s, k.Max) > 0 {
		k.Max = strings.Clone(k.Collation.Key(s))
	}
	k.Count++
}
