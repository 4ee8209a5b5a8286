package pgregex

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// classes says of each named class whether it holds only word characters.
var classes = map[string]bool{
	"alnum": true, "alpha": true, "digit": true, "lower": true, "upper": true, "word": true, "xdigit": true,
	"ascii": false, "blank": false, "cntrl": false, "graph": false, "print": false, "punct": false, "space": false,
}

var classEscapes = map[rune]string{'d': "digit", 's': "space", 'w': "word", 'D': "^digit", 'S': "^space", 'W': "^word"}

var characterEscapes = map[rune]rune{
	'a': '\a', 'b': '\b', 'B': '\\', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v',
}

// member is a named class, or else one character.
type member struct {
	class string
	char  rune
}

// escape translates what follows a backslash outside brackets.
func (t *translator) escape() (shape, error) {
	if t.rest != "" && strings.IndexByte("AZmMyY", t.rest[0]) >= 0 {
		return t.constraint(byte(t.next())), nil
	}
	if digits, group := t.namedGroup(); group > 0 {
		if t.looking > 0 || slices.Contains(t.open, group) {
			return shape{}, malformed("a back reference cannot stand in its own group, a lookahead or a lookbehind")
		}
		t.rest, t.backtracks, t.refers = t.rest[len(digits):], true, true
		t.emit(`(?:\` + digits + ")")
		return shape{empty: true, startsOdd: true, endsOdd: true}, nil
	}
	m, err := t.escapedMember()
	if m.class != "" {
		t.emit("[[:" + m.class + ":]]")
		return character(classes[m.class]), err
	}
	t.emit(quote(m.char))
	return character(isWord(m.char)), err
}

func (t *translator) escapedMember() (member, error) {
	if t.rest == "" {
		return member{}, malformed("it ends with a backslash")
	}
	if isDigit(rune(t.rest[0])) {
		return t.digitEscape()
	}
	switch r := t.next(); {
	case classEscapes[r] != "":
		return member{class: classEscapes[r]}, nil
	case characterEscapes[r] != 0:
		return member{char: characterEscapes[r]}, nil
	case r == 'c' && t.rest != "":
		return member{char: t.next() & 0x1f}, nil
	case r == 'u':
		return t.code(16, 4, 4)
	case r == 'U':
		return t.code(16, 8, 8)
	case r == 'x':
		return t.code(16, 1, len(t.rest))
	case isLetter(r):
		return member{}, malformed(fmt.Sprintf(`\%c is not an escape here`, r))
	default:
		return member{char: r}, nil
	}
}

// namedGroup returns the digits that come next, and the group that they name or else 0.
func (t *translator) namedGroup() (digits string, group int) {
	digits = t.rest[:len(t.rest)-len(strings.TrimLeft(t.rest, "0123456789"))]
	if group, _ = strconv.Atoi(digits); group == 0 || digits[0] == '0' || group > t.groups {
		return digits, 0
	}
	return digits, group
}

// digitEscape reads an octal code.
func (t *translator) digitEscape() (member, error) {
	switch digits, group := t.namedGroup(); {
	case group > 0:
		return member{}, malformed("a back reference cannot stand in brackets")
	case digits[0] != '0' && len(digits) == 1:
		return member{}, malformed("there is no group " + digits)
	case digits[0] > '3':
		return t.code(8, 1, 2)
	}
	return t.code(8, 1, 3)
}

// code reads a character's number.
func (t *translator) code(base, fewest, most int) (member, error) {
	digits := "0123456789abcdefABCDEF"
	if base == 8 {
		digits = digits[:8]
	}
	length := min(len(t.rest)-len(strings.TrimLeft(t.rest, digits)), most)
	n, err := strconv.ParseUint(t.rest[:length], base, 32)
	if err != nil || length < fewest || n > unicode.MaxRune {
		return member{}, malformed("an escape does not give a character's code")
	}
	t.rest = t.rest[length:]
	return member{char: rune(n)}, nil
}

// bracket translates what follows an opening bracket.
func (t *translator) bracket() (shape, error) {
	if t.take("[:<:]]") {
		return t.constraint('m'), nil
	}
	if t.take("[:>:]]") {
		return t.constraint('M'), nil
	}
	t.emit("[")
	negated := t.take("^")
	if negated {
		t.emit("^")
	}
	word := !negated
	for first := true; first || !t.take("]"); first = false {
		onlyWord, err := t.bracketItem()
		if err != nil {
			return shape{}, err
		}
		word = word && onlyWord
	}
	if negated && t.stopAtNewline {
		t.emit(`\n`)
	}
	t.emit("]")
	return character(word), nil
}

// bracketItem translates a class, a character or a range, and reports whether it holds only word characters.
func (t *translator) bracketItem() (bool, error) {
	low, err := t.member()
	if err != nil {
		return false, err
	}
	if !t.atRange() {
		if low.class != "" {
			t.emit("[:" + low.class + ":]")
			return classes[low.class], nil
		}
		t.emit(quote(low.char))
		return isWord(low.char), nil
	}
	t.next()
	high, err := t.member()
	if err == nil && (low.class != "" || high.class != "" || high.char < low.char || t.atRange()) {
		err = malformed("a range must run from one character up to another")
	}
	t.emit(quote(low.char) + "-" + quote(high.char))
	for low.char < high.char && isWord(low.char) {
		low.char++
	}
	return isWord(low.char), err
}

func (t *translator) atRange() bool { return len(t.rest) > 1 && t.rest[0] == '-' && t.rest[1] != ']' }

func (t *translator) member() (member, error) {
	switch {
	case t.rest == "":
		return member{}, malformed("a bracket is not closed")
	case t.take(`\`):
		return t.escapedMember()
	case len(t.rest) < 2 || t.rest[0] != '[' || strings.IndexByte(":.=", t.rest[1]) < 0:
		return member{char: t.next()}, nil
	}
	mark := t.rest[1:2]
	name, rest, closed := strings.Cut(t.rest[2:], mark+"]")
	t.rest = rest
	_, known := classes[name]
	switch characters := []rune(name); {
	case !closed:
		return member{}, malformed("a bracket is not closed")
	case mark == ":" && known:
		return member{class: name}, nil
	case mark == ":" || name == "":
		return member{}, malformed(fmt.Sprintf("no class of characters is named %q", name))
	case len(characters) == 1:
		return member{char: characters[0]}, nil
	}
	return member{}, sqlerr.Unsupported("a named collating element in a regular expression")
}

// quote returns RE2's text for one character, inside brackets or out.
func quote(r rune) string {
	if isWord(r) || r == ' ' {
		return string(r)
	}
	return fmt.Sprintf(`\x{%x}`, r)
}

func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
func isLetter(r rune) bool { return 'a' <= r|0x20 && r|0x20 <= 'z' }
func isWord(r rune) bool   { return isLetter(r) || isDigit(r) || r == '_' }
