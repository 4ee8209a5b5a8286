package parser

import (
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/dialect"
)

// MaxShapeBytes is the longest text that has a shape.
const MaxShapeBytes = 8 << 10

// The bytes that stand for literals in a shape. None occurs in UTF-8.
const (
	IntegerMarker byte = 0xfd + iota
	DecimalMarker
	StringMarker
)

// Lifted is a number or string that [Shape] took out of a text.
//
// If the text's tree has an [ast.Literal] at Position, that literal has this Text. It may have none
// there: the 10 of varchar(10) is no literal, and the literal of -(5) starts at its sign. The tree
// then depends on Text in some other way, and serves only texts in which Text is the same.
type Lifted struct {
	Position int
	Text     string
	Number   bool
}

// plainBytes marks the bytes that start no word, literal, quote or comment.
var plainBytes, nameBytes = func() (plain, name [256]bool) {
	for c := range byte(255) {
		name[c] = isNamePart(c)
		plain[c] = !name[c] && strings.IndexByte(`'"-/.&`, c) < 0
	}
	return plain, name
}()

// Shape appends sql to dst with a marker in place of each plain number and string, and appends those
// to literals. Texts of one shape have the same tokens but for those values. It does not parse, and
// allocates only for a string with a doubled quote. It gives up on rarer spellings of a literal.
//
// A minus sign stays in the shape. Where the parser would fold it into the number, as in a + -5,
// the lifted number starts at the sign too.
func Shape(d dialect.Dialect, dst []byte, literals []Lifted, sql string) (shape []byte, _ []Lifted, ok bool) {
	if len(sql) > MaxShapeBytes || strings.IndexByte(sql, 0) >= 0 {
		return dst, literals, false
	}
	ascii := isASCII(sql)
	if !ascii && !utf8.ValidString(sql) {
		return dst, literals, false
	}
	l := lexer{dialect: d, text: sql}
	if l.isVendor() {
		return l.shapeByTokens(dst, literals)
	}
	first, copied := len(literals), 0
	for i := 0; i < len(sql); {
		c := sql[i]
		if plainBytes[c] {
			i++
			continue
		}
		if nameBytes[c] && c > '9' {
			for i < len(sql) && nameBytes[sql[i]] {
				i++
			}
			continue
		}
		l.offset = i
		var lifted Lifted
		var marker byte
		switch {
		case c == '\'':
			marker = StringMarker
			if lifted, ok = l.liftString(); d.Teradata() && strings.IndexByte(lifted.Text, '\\') >= 0 {
				marker = 0 // See [parser.mayHoldBackslash].
			}
		case isDigit(c), c == '.' && isDigit(l.byteAt(i+1)):
			lifted, marker, ok = l.liftNumber()
		default:
			ok = l.skipVerbatim()
		}
		if !ok {
			return dst, literals, false
		}
		if marker != 0 {
			dst, copied = append(append(dst, sql[copied:i]...), marker), l.offset
			literals = append(literals, lifted)
		}
		i = l.offset
	}
	if !ascii {
		countCharacters(sql, literals[first:])
	}
	return append(dst, sql[copied:]...), literals, true
}

func isASCII(s string) bool {
	var seen uint64
	for ; len(s) >= 8; s = s[8:] {
		seen |= uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
	}
	for i := range len(s) {
		seen |= uint64(s[i])
	}
	return seen&0x8080808080808080 == 0
}

// countCharacters turns positions that count bytes into those that count characters.
func countCharacters(sql string, literals []Lifted) {
	bytes, characters := 0, 0
	for i := range literals {
		end := literals[i].Position - 1
		bytes, characters = end, characters+utf8.RuneCountInString(sql[bytes:end])
		literals[i].Position = characters + 1
	}
}

func (l *lexer) liftString() (lifted Lifted, ok bool) {
	start := l.offset
	if word := l.wordBefore(start); len(word) == 1 && strings.ContainsAny(word, "bBeEnNxX") {
		return lifted, false
	}
	text, closed := l.scanQuoted(false)
	return Lifted{Position: start + 1, Text: text}, closed && !l.skipToContinuation()
}

func (l *lexer) liftNumber() (lifted Lifted, marker byte, ok bool) {
	start, end, marker := l.offset, l.digitsEnd(l.offset), IntegerMarker
	if l.byteAt(end) == '.' {
		end, marker = l.digitsEnd(end+1), DecimalMarker
	}
	if start > 0 && l.text[start-1] == '-' && l.operandMayStart(start-1) && l.byteAt(end) != ':' {
		start--
	}
	l.offset = end
	return Lifted{Position: start + 1, Text: l.text[start:end], Number: true}, marker, !nameBytes[l.byteAt(end)] && l.byteAt(end) != '.'
}

func (l *lexer) digitsEnd(offset int) int {
	for isDigit(l.byteAt(offset)) {
		offset++
	}
	return offset
}

func (l *lexer) wordBefore(end int) string {
	start := end
	for start > 0 && nameBytes[l.text[start-1]] {
		start--
	}
	return l.text[start:end]
}

// operandMayStart guesses from the text before it that a minus sign is a prefix. A wrong guess leaves
// no literal at the lifted position, which costs a cached plan but no correctness.
func (l *lexer) operandMayStart(offset int) bool {
	for offset > 0 && isSpace(l.text[offset-1]) {
		offset--
	}
	if offset > 0 && strings.IndexByte("(,[=<>+*/-", l.text[offset-1]) >= 0 {
		return true
	}
	word := l.wordBefore(offset)
	for _, keyword := range [...]string{"and", "between", "select", "then", "else", "when"} {
		if len(word) == len(keyword) && strings.EqualFold(word, keyword) {
			return true
		}
	}
	return false
}

// skipVerbatim passes a quoted name, a parameter, a comment or else one byte.
func (l *lexer) skipVerbatim() (ok bool) {
	switch c, following := l.text[l.offset], l.byteAt(l.offset+1); {
	case c == '"':
		length := strings.IndexByte(l.text[l.offset+1:], '"')
		l.offset += length + 2
		return length >= 0
	case c == '$':
		l.offset = l.digitsEnd(l.offset + 1)
		return isDigit(following) && !nameBytes[l.byteAt(l.offset)]
	case c == '-' && following == '-', c == '/' && following == '*':
		return l.skipBlanks()
	default:
		l.offset++
		return (c != '.' || following != '.') && (c != '&' || following != '\'' && following != '"')
	}
}
