// Package pgformat implements the template patterns of to_char, to_date, to_timestamp
// and to_number, with PostgreSQL's meanings in the C locale.
//
// A template is compiled once, into a [TimeFormat] or a [NumberFormat], and then used
// for many values, from any goroutine. Whatever is not a pattern is literal text, as is
// anything in double quotes. Failures carry PostgreSQL's SQLSTATEs.
package pgformat

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// cutLiteral takes one character, or a run in double quotes, off the front of a template.
func cutLiteral(template string) (literal string, quoted bool, rest string) {
	if strings.HasPrefix(template, `\"`) {
		return `"`, false, template[2:]
	}
	if template[0] != '"' {
		rest = skipCharacter(template)
		return template[:len(template)-len(rest)], false, rest
	}
	var text []byte
	for i := 1; i < len(template); i++ {
		if template[i] == '"' {
			return string(text), true, template[i+1:]
		}
		if template[i] == '\\' && i+1 < len(template) {
			i++
		}
		text = append(text, template[i])
	}
	return string(text), true, ""
}

func skipCharacter(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return text[size:]
}

// startsWithPattern reports whether template starts with name, as given or in lower case.
func startsWithPattern(template, name string) bool {
	return hasPrefixFold(template, name) && (template[:len(name)] == name || template[:len(name)] == strings.ToLower(name))
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func isDigit(c byte) bool { return c-'0' <= 9 }
func isLower(c byte) bool { return c-'a' < 26 }
func isUpper(c byte) bool { return c-'A' < 26 }
func isBlank(c byte) bool { return c == ' ' || c-'\t' < 5 }

// first returns the first byte of text, or 0.
func first(text string) byte {
	if text == "" {
		return 0
	}
	return text[0]
}

// letterCase is how a pattern is written, and so how its words print.
type letterCase uint8

const (
	upper letterCase = iota
	lower
	capitalized
)

func caseOf(pattern string) letterCase {
	switch {
	case isLower(pattern[0]):
		return lower
	case len(pattern) > 1 && isLower(pattern[1]):
		return capitalized
	}
	return upper
}

func (c letterCase) append(dst []byte, word string) []byte {
	for _, letter := range []byte(word) {
		if c == upper && isLower(letter) || c == lower && isUpper(letter) {
			letter ^= 'a' - 'A'
		}
		dst = append(dst, letter)
	}
	return dst
}

// ordinalSuffix returns the ending, such as "nd", of the number that ends with digits.
func ordinalSuffix(digits []byte) string {
	last := digits[len(digits)-1]
	if last < '1' || last > '3' || len(digits) > 1 && digits[len(digits)-2] == '1' {
		return "th"
	}
	return [...]string{"st", "nd", "rd"}[last-'1']
}

func appendRepeated(dst []byte, c byte, count int) []byte {
	for range count {
		dst = append(dst, c)
	}
	return dst
}

// appendNumber prints n with at least so many digits.
func appendNumber(dst []byte, n int64, digits int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	if digits == 2 && n < 100 {
		return append(dst, '0'+byte(n/10), '0'+byte(n%10))
	}
	for rest := n; rest >= 10; rest /= 10 {
		digits--
	}
	return strconv.AppendInt(appendRepeated(dst, '0', digits-1), n, 10)
}

const maxRoman = 3999

var romanPlaces = [...][]string{
	{"", "M", "MM", "MMM"},
	{"", "C", "CC", "CCC", "CD", "D", "DC", "DCC", "DCCC", "CM"},
	{"", "X", "XX", "XXX", "XL", "L", "LX", "LXX", "LXXX", "XC"},
	{"", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"},
}

func roman(n int) string {
	return romanPlaces[0][n/1000] + romanPlaces[1][n/100%10] + romanPlaces[2][n/10%10] + romanPlaces[3][n%10]
}

// longestPrefix finds the longest of words that text starts with, in any letter case; -1 if none.
func longestPrefix(text string, words []string) int {
	best := -1
	for i, word := range words {
		if hasPrefixFold(text, word) && (best < 0 || len(word) > len(words[best])) {
			best = i
		}
	}
	return best
}
