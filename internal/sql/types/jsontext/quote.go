package jsontext

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The letters that may follow a backslash, and the characters that they stand for.
const (
	escapeLetters = `"\bfnrt/`
	escapedBytes  = "\"\\\b\f\n\r\t/"
)

// AppendQuoted appends s as a JSON string, escaping only what must be escaped.
func AppendQuoted(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := skipPlain(s, 0); i < len(s); i = skipPlain(s, i+1) {
		c := s[i]
		dst = append(dst, s[start:i]...)
		start = i + 1
		if at := strings.IndexByte(escapedBytes, c); at >= 0 {
			dst = append(dst, '\\', escapeLetters[at])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, s[start:]...), '"')
}

// Unquote decodes a JSON string. It allocates only if there are escapes, and
// fails on those that text cannot hold: a zero and half a surrogate pair.
func Unquote(quoted string) (string, error) {
	rest := strings.TrimSuffix(strings.TrimPrefix(quoted, `"`), `"`)
	var out strings.Builder
	for {
		at := strings.IndexByte(rest, '\\')
		if at < 0 || at == len(rest)-1 {
			if out.Len() == 0 {
				return rest, nil
			}
			out.WriteString(rest)
			return out.String(), nil
		}
		out.Grow(len(rest))
		out.WriteString(rest[:at])
		r, size, err := unescape(rest[at:])
		if err != nil {
			return "", err
		}
		out.WriteRune(r)
		rest = rest[at+size:]
	}
}

func unescape(text string) (r rune, size int, err error) {
	if at := strings.IndexByte(escapeLetters, text[1]); at >= 0 {
		return rune(escapedBytes[at]), 2, nil
	}
	r, _ = hexEscape(text)
	if r == 0 {
		return 0, 0, sqlerr.New(sqlerr.UntranslatableCharacter, `the JSON escape \u0000 cannot be held as text`)
	}
	if !utf16.IsSurrogate(r) {
		return r, 6, nil
	}
	low, _ := hexEscape(text[6:])
	if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
		return 0, 0, sqlerr.New(sqlerr.InvalidTextRepresentation, "the JSON escape %s is half of a surrogate pair", text[:6])
	}
	return r, 12, nil
}

// hexEscape reads \uXXXX from the start of text.
func hexEscape(text string) (rune, bool) {
	if len(text) < 6 || text[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(n), err == nil
}
