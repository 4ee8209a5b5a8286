package parser

import (
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxNameBytes = 63
	// maxRadixDigits keeps the conversion of 0x, 0o and 0b literals to decimal quick.
	maxRadixDigits = 1000
)

type tokenKind uint8

const (
	endToken  tokenKind = iota
	wordToken           // A keyword or a name without quotes.
	quotedNameToken
	stringToken
	numberToken
	paramToken
	operatorToken
	punctuationToken
)

type token struct {
	kind    tokenKind
	class   wordClass
	needsAs bool
	// key is what the grammar matches: the text of a word, operator or punctuation, else empty.
	key        string
	text       string // Folded, with quotes and escapes resolved.
	pos        ast.Pos
	start, end int // In bytes.
	err        *sqlerr.Error
}

// lexer yields tokens on demand, and may be copied to look ahead. It moves past a
// faulty token too, and past all the text if a quote or comment is left open.
type lexer struct {
	dialect dialect.Dialect
	text    string
	offset  int
	// The first countedBytes of text hold countedChars characters.
	countedBytes, countedChars int
	// Before signsEnd lie only + and -, each an operator of its own.
	signsEnd int
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isNameStart(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf
}
func isNamePart(c byte) bool { return isNameStart(c) || isDigit(c) || c == '$' }
func isSpace(c byte) bool    { return c == ' ' || '\t' <= c && c <= '\r' }
func isOperator(c byte) bool { return strings.IndexByte("=<>+-*/~!@#%^&|`?", c) >= 0 }

// byteAt returns 0 past the end.
func (l *lexer) byteAt(offset int) byte {
	if offset < len(l.text) {
		return l.text[offset]
	}
	return 0
}

func (l *lexer) scan(t *token) {
	closed := l.skipBlanks()
	l.countedChars += utf8.RuneCountInString(l.text[l.countedBytes:l.offset])
	l.countedBytes = l.offset
	*t = token{start: l.offset, pos: ast.Pos(l.countedChars + 1)}
	switch c, following := l.byteAt(l.offset), l.byteAt(l.offset+1); {
	case !closed:
		t.kind = punctuationToken
		l.unterminated(t, "comment")
	case l.offset == len(l.text):
	case l.dialect.Teradata() && l.scanTeradata(t):
	case l.isVendor() && l.scanVendor(t):
	case isNameStart(c):
		if following != '\'' && following != '&' || !l.scanPrefixedQuote(t) {
			l.scanWord(t)
		}
	case isDigit(c), c == '.' && isDigit(following):
		l.scanNumber(t)
	case c == '\'':
		l.scanString(t, false)
	case c == '"':
		l.scanQuotedName(t)
		t.text = truncate(t.text, maxNameBytes)
	case c == '$' && isDigit(following):
		l.offset++
		l.skipDigits(10)
		t.kind, t.text = paramToken, l.text[t.start+1:l.offset]
		l.checkNumberEnd(t)
	case c == '$' && l.scanDollarString(t):
	case c == '$' && l.scanPathName(t):
	case isOperator(c):
		l.scanOperator(t)
	default:
		l.offset++
		if c == ':' && (following == ':' || following == '=') || c == '.' && following == '.' {
			l.offset++
		}
		t.kind, t.key = punctuationToken, l.text[t.start:l.offset]
	}
	t.end = l.offset
}

// skipBlanks passes spaces and comments. It stops at a comment that never closes, and returns false.
func (l *lexer) skipBlanks() bool {
	if l.isVendor() {
		return l.skipVendorBlanks()
	}
	for {
		switch c := l.byteAt(l.offset); {
		case isSpace(c):
			l.offset++
		case c == '-' && l.byteAt(l.offset+1) == '-':
			l.offset = l.lineEnd(l.offset)
		case c == '/' && l.byteAt(l.offset+1) == '*':
			if !l.skipBlockComment() {
				return false
			}
		default:
			return true
		}
	}
}

func (l *lexer) lineEnd(offset int) int {
	if n := strings.IndexAny(l.text[offset:], "\r\n"); n >= 0 {
		return offset + n
	}
	return len(l.text)
}

func (l *lexer) skipBlockComment() bool {
	depth := 0
	for i := l.offset; i+1 < len(l.text); i++ {
		switch l.text[i : i+2] {
		case "/*":
			if depth == 0 || !l.dialect.Teradata() {
				depth++
				i++
			}
		case "*/":
			i++
			if depth--; depth == 0 {
				l.offset = i + 1
				return true
			}
		}
	}
	return false
}

func (l *lexer) unterminated(t *token, what string) {
	l.offset = len(l.text)
	t.err = sqlerr.New(sqlerr.SyntaxError, "unterminated %s", what).WithHint("The text ends before it is closed.")
}

func (l *lexer) scanWord(t *token) {
	hasUpper := false
	for c := l.byteAt(l.offset); isNamePart(c) || c == '#' && l.dialect.Teradata(); c = l.byteAt(l.offset) {
		hasUpper = hasUpper || 'A' <= c && c <= 'Z'
		l.offset++
	}
	word := truncate(l.text[t.start:l.offset], maxNameBytes)
	var known keyword
	if hasUpper {
		var buffer [maxNameBytes]byte
		folded := buffer[:copy(buffer[:], word)]
		for i, c := range folded {
			if 'A' <= c && c <= 'Z' {
				folded[i] = c | 0x20
			}
		}
		if known = keywords[string(folded)]; known.text != "" {
			word = known.text
		} else {
			word = string(folded)
		}
	} else if len(word) <= maxKeywordBytes {
		known = keywords[word]
	}
	t.kind, t.key, t.text, t.class, t.needsAs = wordToken, word, word, known.class, known.needsAs
}

// truncate cuts text to at most limit bytes, between characters.
func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for least := max(limit-utf8.UTFMax, 0); limit > least && !utf8.RuneStart(text[limit]); { // The text may not be UTF-8.
		limit--
	}
	return text[:limit]
}

// digitValue returns 16 for a byte that is a digit in no base.
func digitValue(c byte) int {
	switch {
	case isDigit(c):
		return int(c - '0')
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return int(c|0x20-'a') + 10
	}
	return 16
}

// skipDigits passes digits, each of which an underscore may precede.
func (l *lexer) skipDigits(base int) {
	for {
		switch c := l.byteAt(l.offset); {
		case digitValue(c) < base:
			l.offset++
		case c == '_' && digitValue(l.byteAt(l.offset+1)) < base:
			l.offset += 2
		default:
			return
		}
	}
}

func (l *lexer) scanNumber(t *token) {
	t.kind = numberToken
	if l.scanRadixNumber(t) {
		return
	}
	l.skipDigits(10)
	if l.byteAt(l.offset) == '.' && l.byteAt(l.offset+1) != '.' { // Two dots make a range.
		if l.offset++; isDigit(l.byteAt(l.offset)) {
			l.skipDigits(10)
		}
	}
	if l.byteAt(l.offset)|0x20 == 'e' {
		exponent := l.offset + 1
		if c := l.byteAt(exponent); c == '+' || c == '-' {
			exponent++
		}
		if isDigit(l.byteAt(exponent)) {
			l.offset = exponent
			l.skipDigits(10)
		}
	}
	t.text = l.text[t.start:l.offset]
	if strings.IndexByte(t.text, '_') >= 0 {
		t.text = strings.ReplaceAll(t.text, "_", "")
	}
	l.checkNumberEnd(t)
}

func (l *lexer) scanRadixNumber(t *token) bool {
	if l.text[l.offset] != '0' {
		return false
	}
	var base int
	switch l.byteAt(l.offset+1) | 0x20 {
	case 'x':
		base = 16
	case 'o':
		base = 8
	case 'b':
		base = 2
	default:
		return false
	}
	l.offset += 2
	l.skipDigits(base)
	switch digits := strings.ReplaceAll(l.text[t.start+2:l.offset], "_", ""); {
	case digits == "":
		l.offset = t.start
		return false
	case len(digits) > maxRadixDigits:
		t.err = sqlerr.New(sqlerr.NumericValueOutOfRange, "a number has more than %d digits", maxRadixDigits)
	default:
		value, _ := new(big.Int).SetString(digits, base)
		t.text = value.String()
		l.checkNumberEnd(t)
	}
	return true
}

func (l *lexer) checkNumberEnd(t *token) {
	if c := l.byteAt(l.offset); !isNameStart(c) && !isDigit(c) {
		return
	} else if l.dialect.Teradata() && strings.IndexByte("kmg", c|0x20) >= 0 && l.byteAt(l.offset+1) == ')' { // As in CLOB(2M).
		return
	}
	for isNamePart(l.byteAt(l.offset)) {
		l.offset++
	}
	t.err = sqlerr.New(sqlerr.SyntaxError, `syntax error at or near "%s"`, excerpt(l.text[t.start:l.offset])).
		WithHint("Put a space after the number, or double quotes around a name that starts with a digit.")
}

func (l *lexer) scanOperator(t *token) {
	for l.offset++; l.offset > l.signsEnd && isOperator(l.byteAt(l.offset)); l.offset++ {
		if rest := l.text[l.offset:]; strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "/*") {
			break
		}
	}
	op := l.text[t.start:l.offset]
	// So that a<-1 compares, a final sign stands alone unless the operator has a character foreign to SQL.
	if len(op) > 1 && !strings.ContainsAny(op, "~!@#%^&|`?") {
		l.signsEnd = l.offset
		op = op[:max(1, len(strings.TrimRight(op, "+-")))]
		l.offset = t.start + len(op)
	}
	t.kind, t.key = operatorToken, op
	switch {
	case op == "!=":
		t.key = "<>"
	case op == "=>":
		t.kind = punctuationToken
	case len(op) > maxNameBytes:
		t.err = sqlerr.New(sqlerr.SyntaxError, "an operator is longer than %d characters", maxNameBytes)
	}
}
