package parser

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// scanPrefixedQuote scans a quoted token that starts with E, N, B, X or U&, if one is next.
func (l *lexer) scanPrefixedQuote(t *token) bool {
	prefix, rest := l.text[l.offset]|0x20, l.text[l.offset+1:]
	switch {
	case prefix == 'u' && (strings.HasPrefix(rest, "&'") || strings.HasPrefix(rest, `&"`)):
		l.offset += 2
		l.scanUnicodeQuote(t)
	case rest[0] != '\'':
		return false
	case prefix == 'e', prefix == 'n':
		l.offset++
		l.scanString(t, prefix == 'e')
	case prefix == 'b', prefix == 'x':
		l.offset++
		if l.scanString(t, false); t.err == nil {
			t.err = sqlerr.Unsupported("a bit-string literal").WithHint(`Write bytes as '\x1f'::bytea, and a number as 0x1f.`)
		}
	default:
		return false
	}
	return true
}

// scanQuoted passes the quoted text that opens at the offset, and returns it with each doubled
// quote made single. A backslash, if it escapes, stays in place with the byte after it.
func (l *lexer) scanQuoted(backslashes bool) (body string, closed bool) {
	quote, from := l.text[l.offset], l.offset+1
	var earlier []byte
	for i := from; i < len(l.text); i++ {
		switch c := l.text[i]; {
		case c == '\\' && backslashes:
			i++
		case c != quote:
		case l.byteAt(i+1) == quote:
			i++
			earlier = append(earlier, l.text[from:i]...)
			from = i + 1
		default:
			l.offset = i + 1
			if earlier == nil {
				return l.text[from:i], true
			}
			return string(append(earlier, l.text[from:i]...)), true
		}
	}
	return "", false
}

func (l *lexer) scanQuotedName(t *token) {
	var closed bool
	t.kind = quotedNameToken
	if t.text, closed = l.scanQuoted(false); !closed {
		l.unterminated(t, "quoted name")
	} else if t.text == "" {
		t.err = sqlerr.New(sqlerr.SyntaxError, "a quoted name is empty").WithHint("Strings take single quotes: ''.")
	}
}

func (l *lexer) scanString(t *token, backslashes bool) {
	t.kind = stringToken
	var earlier []byte
	for {
		part, closed := l.scanQuoted(backslashes)
		if !closed {
			l.unterminated(t, "quoted string")
			return
		}
		if backslashes && t.err == nil {
			part, t.err = resolveBackslashes(part)
		}
		if !l.skipToContinuation() {
			t.text = string(earlier) + part
			break
		}
		earlier = append(earlier, part...)
	}
	if backslashes && t.err == nil && (!utf8.ValidString(t.text) || strings.IndexByte(t.text, 0) >= 0) {
		t.err = sqlerr.New(sqlerr.CharacterNotInRepertoire, "the string's escapes make bytes that are not valid in UTF-8 text")
	}
}

// skipToContinuation moves to a quote on a later line, which continues the string just closed.
func (l *lexer) skipToContinuation() bool {
	newLine := false
	for i := l.offset; ; i++ {
		switch c := l.byteAt(i); {
		case isSpace(c):
			newLine = newLine || c == '\n' || c == '\r'
		case c == '-' && l.byteAt(i+1) == '-':
			i = l.lineEnd(i) - 1
		case c == '\'' && newLine:
			l.offset = i
			return true
		default:
			return false
		}
	}
}

// scanDollarString scans $tag$...$tag$, if that is next.
func (l *lexer) scanDollarString(t *token) bool {
	end := l.offset + 1
	for c := l.byteAt(end); c != '$'; c = l.byteAt(end) {
		if !isNamePart(c) {
			return false
		}
		end++
	}
	tag := l.text[l.offset : end+1]
	t.kind = stringToken
	if body, _, closed := strings.Cut(l.text[end+1:], tag); closed {
		t.text = body
		l.offset += len(body) + 2*len(tag)
	} else {
		l.unterminated(t, "dollar-quoted string")
	}
	return true
}

// scanUnicodeQuote scans what follows U&, with any UESCAPE clause.
func (l *lexer) scanUnicodeQuote(t *token) {
	if l.text[l.offset] == '"' {
		l.scanQuotedName(t)
	} else {
		l.scanString(t, false)
	}
	if t.err != nil {
		return
	}
	escape, ok := l.scanEscapeClause()
	if !ok {
		t.err = sqlerr.New(sqlerr.SyntaxError, "UESCAPE needs one quoted character other than a hexadecimal digit, +, a quote or a space")
		return
	}
	if t.text, t.err = resolveUnicodeEscapes(t.text, escape); t.kind == quotedNameToken {
		t.text = truncate(t.text, maxNameBytes)
	}
}

func (l *lexer) scanEscapeClause() (escape byte, ok bool) {
	scout := *l
	scout.skipBlanks()
	t := token{start: scout.offset}
	if scout.scanWord(&t); t.key != "uescape" {
		return '\\', true
	}
	scout.skipBlanks()
	if *l = scout; l.byteAt(l.offset) != '\'' {
		return 0, false
	}
	if l.scanString(&t, false); t.err != nil || len(t.text) != 1 {
		return 0, false
	}
	escape = t.text[0]
	return escape, digitValue(escape) == 16 && !isSpace(escape) && !strings.ContainsAny(t.text, `+'"`)
}

// leadingNumber reads up to limit digits from the start of text.
func leadingNumber(text string, base, limit int) (value, digits int) {
	for ; digits < min(limit, len(text)) && digitValue(text[digits]) < base; digits++ {
		value = value*base + digitValue(text[digits])
	}
	return value, digits
}

// unescaped collects the text of a string that has escapes, and pairs its UTF-16 surrogates.
type unescaped struct {
	bytes   []byte
	high    rune // A surrogate that awaits its partner.
	highEnd int  // The length of bytes when it came.
	err     *sqlerr.Error
}

// addCodePoint reads exactly width hexadecimal digits and returns the text after them.
func (u *unescaped) addCodePoint(text string, width int) string {
	value, digits := leadingNumber(text, 16, width)
	r := rune(min(value, utf8.MaxRune+1))
	switch {
	case digits < width:
		u.err = sqlerr.New(sqlerr.InvalidEscapeSequence, "a Unicode escape needs %d hexadecimal digits", width)
	case r == 0 || r > utf8.MaxRune:
		u.err = sqlerr.New(sqlerr.SyntaxError, "Unicode escape %s is not a character that text can hold", text[:width])
	case u.high == 0 && utf16.IsSurrogate(r):
		u.high, u.highEnd = r, len(u.bytes)
	case u.high == 0:
		u.bytes = utf8.AppendRune(u.bytes, r)
	case u.highEnd == len(u.bytes) && utf16.DecodeRune(u.high, r) != utf8.RuneError:
		u.bytes, u.high = utf8.AppendRune(u.bytes, utf16.DecodeRune(u.high, r)), 0
	default:
		u.highEnd = -1
	}
	return text[digits:]
}

func (u *unescaped) finish(rest string) (string, *sqlerr.Error) {
	if u.err == nil && u.high != 0 {
		u.err = sqlerr.New(sqlerr.SyntaxError, "Unicode escape %04X is half of a surrogate pair", u.high)
	}
	return string(u.bytes) + rest, u.err
}

// resolveBackslashes resolves the escapes of an E string, in which a byte follows every backslash.
func resolveBackslashes(text string) (string, *sqlerr.Error) {
	var u unescaped
	for u.err == nil {
		plain, rest, found := strings.Cut(text, `\`)
		if !found {
			break
		}
		u.bytes, text = append(u.bytes, plain...), rest[1:]
		octal, octalDigits := leadingNumber(rest, 8, 3)
		hex, hexDigits := leadingNumber(text, 16, 2)
		switch c, control := rest[0], strings.IndexByte("bfnrtv", rest[0]); {
		case control >= 0:
			u.bytes = append(u.bytes, "\b\f\n\r\t\v"[control])
		case octalDigits > 0:
			u.bytes, text = append(u.bytes, byte(octal)), rest[octalDigits:]
		case c == 'x' && hexDigits > 0:
			u.bytes, text = append(u.bytes, byte(hex)), text[hexDigits:]
		case c == 'u':
			text = u.addCodePoint(text, 4)
		case c == 'U':
			text = u.addCodePoint(text, 8)
		default:
			u.bytes = append(u.bytes, c)
		}
	}
	return u.finish(text)
}

// resolveUnicodeEscapes resolves the escapes of a U& string or name.
func resolveUnicodeEscapes(text string, escape byte) (string, *sqlerr.Error) {
	var u unescaped
	for i := strings.IndexByte(text, escape); i >= 0 && u.err == nil; i = strings.IndexByte(text, escape) {
		u.bytes, text = append(u.bytes, text[:i]...), text[i+1:]
		switch {
		case text != "" && text[0] == escape:
			u.bytes, text = append(u.bytes, escape), text[1:]
		case text != "" && text[0] == '+':
			text = u.addCodePoint(text[1:], 6)
		default:
			text = u.addCodePoint(text, 4)
		}
	}
	if u.err != nil {
		u.err.Code = sqlerr.SyntaxError
	}
	return u.finish(text)
}
