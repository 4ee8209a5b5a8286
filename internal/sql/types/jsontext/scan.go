// Package jsontext checks, normalises and navigates JSON held as text.
//
// A json value is its text as written; a jsonb value is the text that
// [Normalize] returns, which is what PostgreSQL prints. Only [Validate] and
// [Normalize] check their input. The other functions expect valid text: given
// anything else they return something meaningless, but never panic.
package jsontext

import (
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The limits of a document.
const (
	MaxDepth = 1000      // Arrays and objects within each other.
	MaxSize  = 256 << 20 // Bytes of normalised text.
)

// Validate checks that text is one JSON value, as the json type requires.
func Validate(text string) error {
	s := scanner{text: text}
	return s.document()
}

// A node is a value or a key. A container's descendants follow it, each key before its value.
type node struct {
	text string // A scalar as written, a decoded string, or a container's opening bracket.
	kind Kind
	end  int // The index of the first node that is not a descendant.
}

type scanner struct {
	text  string
	at    int
	keep  bool // Whether to decode strings and collect nodes.
	nodes []node
}

func (s *scanner) document() error {
	if err := s.value(0); err != nil {
		return err
	}
	if s.at = skipSpace(s.text, s.at); s.at < len(s.text) {
		return s.expected("the end of the input")
	}
	return nil
}

func (s *scanner) value(depth int) error {
	s.at = skipSpace(s.text, s.at)
	rest := s.text[s.at:]
	switch kind := KindOf(rest); kind {
	case Object, Array:
		return s.container(kind, depth+1)
	case String:
		return s.quoted()
	case Number:
		return s.number()
	default:
		for _, word := range [...]string{"null", "true", "false"} {
			if strings.HasPrefix(rest, word) {
				s.at += len(word)
				s.add(kind, word)
				return nil
			}
		}
		return s.expected("a value")
	}
}

func (s *scanner) container(kind Kind, depth int) error {
	if depth > MaxDepth {
		return sqlerr.New(sqlerr.StatementTooComplex, "the JSON value is nested more than %d levels deep", MaxDepth)
	}
	self, closing := len(s.nodes), byte(']')
	if kind == Object {
		closing = '}'
	}
	s.add(kind, s.text[s.at:s.at+1])
	s.at++
	for first := true; !s.takeAfterSpace(closing); first = false {
		if !first && !s.take(',') {
			return s.expected(`"," or "` + string(closing) + `"`)
		}
		if kind == Object {
			if err := s.key(); err != nil {
				return err
			}
		}
		if err := s.value(depth); err != nil {
			return err
		}
	}
	if s.keep {
		s.nodes[self].end = len(s.nodes)
	}
	return nil
}

func (s *scanner) key() error {
	if s.at = skipSpace(s.text, s.at); s.at == len(s.text) || s.text[s.at] != '"' {
		return s.expected("a key in double quotes")
	}
	if err := s.quoted(); err != nil {
		return err
	}
	if !s.takeAfterSpace(':') {
		return s.expected(`":"`)
	}
	return nil
}

func (s *scanner) quoted() error {
	start := s.at
	if s.at = skipPlain(s.text, start+1); s.take('"') {
		s.add(String, s.text[start+1:s.at-1])
		return nil
	}
	for ; !s.take('"'); s.at++ {
		if s.at == len(s.text) || s.text[s.at] < ' ' {
			return s.expected("a closing quote or an escaped character")
		}
		if !s.take('\\') {
			continue
		}
		if _, ok := hexEscape(s.text[s.at-1:]); ok {
			s.at += 4
		} else if s.at == len(s.text) || strings.IndexByte(escapeLetters, s.text[s.at]) < 0 {
			return s.expected("an escape sequence")
		}
	}
	if !s.keep {
		return nil
	}
	decoded, err := Unquote(s.text[start:s.at])
	s.add(String, decoded)
	return err
}

func (s *scanner) number() error {
	start := s.at
	s.take('-')
	ok := s.take('0') || s.digits()
	if ok && s.take('.') {
		ok = s.digits()
	}
	if ok && (s.take('e') || s.take('E')) {
		_ = s.take('+') || s.take('-')
		ok = s.digits()
	}
	if !ok {
		return s.expected("a digit")
	}
	s.add(Number, s.text[start:s.at])
	return nil
}

func (s *scanner) digits() bool {
	start := s.at
	for s.at < len(s.text) && isDigit(s.text[s.at]) {
		s.at++
	}
	return s.at > start
}

func (s *scanner) take(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return false
}

func (s *scanner) takeAfterSpace(c byte) bool {
	s.at = skipSpace(s.text, s.at)
	return s.take(c)
}

func (s *scanner) add(kind Kind, text string) {
	if s.keep {
		s.nodes = append(s.nodes, node{text: text, kind: kind, end: len(s.nodes) + 1})
	}
}

func (s *scanner) expected(what string) error {
	err := sqlerr.New(sqlerr.InvalidTextRepresentation, "the text is not valid JSON")
	if s.at == len(s.text) {
		return err.WithDetail("The input ends where %s was expected.", what)
	}
	return err.WithDetail("Expected %s at character %d, but found %.20q.",
		what, utf8.RuneCountInString(s.text[:s.at])+1, s.text[s.at:])
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func skipSpace(text string, at int) int {
	for at < len(text) && text[at] <= ' ' && isSpace(text[at]) {
		at++
	}
	return at
}
