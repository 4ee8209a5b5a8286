package jsontext

import (
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// Kind is the type of a JSON value. Kinds are in jsonb's sort order.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	String
	Number
	Boolean
	Array
	Object
)

// String is the kind's name, as json_typeof gives it.
func (k Kind) String() string {
	return [...]string{"null", "string", "number", "boolean", "array", "object"}[k]
}

// KindOf returns the kind of a value.
func KindOf(text string) Kind {
	at := skipSpace(text, 0)
	if at == len(text) {
		return Null
	}
	switch c := text[at]; {
	case c == '{':
		return Object
	case c == '[':
		return Array
	case c == '"':
		return String
	case c == 't' || c == 'f':
		return Boolean
	case c == '-' || isDigit(c):
		return Number
	}
	return Null
}

// Trim removes the white space around a value.
func Trim(text string) string { return strings.Trim(text, " \t\r\n") }

// tokenEnd returns the end of the string, number, word or punctuation that starts at text[at].
func tokenEnd(text string, at int) int {
	if text[at] == '"' {
		return stringEnd(text, at)
	}
	if isPunctuation(text[at]) {
		return at + 1
	}
	for at++; at < len(text) && !isPunctuation(text[at]) && !isSpace(text[at]); {
		at++
	}
	return at
}

func stringEnd(text string, at int) int {
	for at = skipPlain(text, at+1); at < len(text) && text[at] != '"'; at = skipPlain(text, at+1) {
		if text[at] == '\\' {
			at++
		}
	}
	return min(at+1, len(text))
}

// skipPlain returns the place of the next quote, backslash or control character. It tests eight bytes at a time.
func skipPlain(text string, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		s := text[at : at+8]
		word := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 | uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		// A subtraction borrows first at the lowest byte that is zero, or below a blank.
		if found := (((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones) | (word - ' '*ones)) &^ word & highs; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] >= ' ' && text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

// containerEnd returns the end of the array or object that starts at text[start], or start if it has none.
func containerEnd(text string, start int) int {
	for at, depth := start, 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
	return start
}

func isPunctuation(c byte) bool {
	return c == ',' || c == ':' || c == '}' || c == ']' || c == '{' || c == '['
}

// A cursor steps through the keys and values directly inside a container.
type cursor struct {
	text string
	at   int
}

// enter returns a cursor inside text, which is empty unless text is of the given kind.
func enter(text string, kind Kind) cursor {
	if KindOf(text) != kind {
		return cursor{}
	}
	return cursor{text, skipSpace(text, 0) + 1}
}

// next returns the next key or value, and "" after the last.
func (c *cursor) next() string {
	text, start := c.text, c.at
	for start < len(text) && (text[start] == ',' || text[start] == ':' || isSpace(text[start])) {
		start++
	}
	switch {
	case start >= len(text) || text[start] == '}' || text[start] == ']':
		return ""
	case text[start] == '"':
		c.at = stringEnd(text, start)
	case text[start] == '{' || text[start] == '[':
		c.at = containerEnd(text, start)
	default:
		c.at = tokenEnd(text, start)
	}
	return text[start:c.at]
}

// Elements yields the elements of an array, and nothing for any other value.
func Elements(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		c := enter(text, Array)
		for element := c.next(); element != "" && yield(element); {
			element = c.next()
		}
	}
}

// Members yields an object's keys, still quoted, with their values, and nothing for any other value.
func Members(text string) iter.Seq2[string, string] {
	return func(yield func(quotedKey, value string) bool) {
		c := enter(text, Object)
		for key := c.next(); key != "" && yield(key, c.next()); {
			key = c.next()
		}
	}
}

// Len counts an array's elements or an object's members.
func Len(text string) (n int) {
	for range Elements(text) {
		n++
	}
	for range Members(text) {
		n++
	}
	return n
}

// IsString reports whether value is the JSON string that holds s.
func IsString(value, s string) bool {
	if len(value) < len(s)+2 || value[0] != '"' {
		return false
	}
	if s != "" && value[1] != s[0] && value[1] != '\\' {
		return false
	}
	decoded, err := Unquote(value)
	return err == nil && decoded == s
}

// Field returns an object's last value for key, or "" if there is none.
func Field(text, key string) (value string) {
	c := enter(text, Object)
	for later := c.find(key); later != ""; later = c.find(key) {
		value = later
	}
	return value
}

// UniqueField is [Field] for jsonb, which has each key once.
func UniqueField(text, key string) string {
	c := enter(text, Object)
	return c.find(key)
}

// find returns the value of the next member that has a key, or "".
func (c *cursor) find(key string) string {
	for quoted := c.next(); quoted != ""; quoted = c.next() {
		if value := c.next(); IsString(quoted, key) {
			return value
		}
	}
	return ""
}

// Index returns an array's element, or "" if there is none. A negative index counts from the end.
func Index(text string, index int) string {
	if index < 0 {
		index += Len(text)
	}
	for element := range Elements(text) {
		if index == 0 {
			return element
		}
		index--
	}
	return ""
}

// Step follows one step of a path, which an array reads as an index; it returns "" if it leads nowhere.
func Step(text, step string) string {
	if KindOf(text) != Array {
		return Field(text, step)
	}
	if index, ok := parseIndex(step); ok {
		return Index(text, index)
	}
	return ""
}

func parseIndex(step string) (int, bool) {
	n, err := strconv.ParseInt(strings.TrimLeft(step, " \t\r\n"), 10, 32)
	return int(n), err == nil
}
