package jsontext

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Concat joins two jsonb values: objects merge, with b's values winning, and anything else makes an array.
func Concat(a, b string) (string, error) {
	kind := Array
	if KindOf(a) == Object && KindOf(b) == Object {
		kind = Object
	}
	var items []string
	for _, text := range [...]string{a, b} {
		if KindOf(text) == kind && len(text) >= 2 {
			text = text[1 : len(text)-1]
		}
		if text != "" {
			items = append(items, text)
		}
	}
	return Normalize(join(kind, items))
}

func join(kind Kind, items []string) string {
	if kind == Object {
		return "{" + strings.Join(items, ", ") + "}"
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// Remove returns a jsonb container without the keys, or the string elements, that unwanted accepts.
func Remove(text string, unwanted func(string) bool) string {
	keeps := func(value string) bool {
		if KindOf(value) != String {
			return true
		}
		decoded, _ := Unquote(value) // Normalised strings always decode.
		return !unwanted(decoded)
	}
	var items []string
	for element := range Elements(text) {
		if keeps(element) {
			items = append(items, element)
		}
	}
	for key, value := range Members(text) {
		if keeps(key) {
			items = append(items, key+": "+value)
		}
	}
	return join(KindOf(text), items)
}

// Action is what [Edit] does at the end of its path.
type Action uint8

// The actions. Those that add a value do so at the nearer end of an array if the index is out of range.
const (
	Delete Action = iota
	Replace
	ReplaceOrAdd
	InsertBefore
	InsertAfter
)

// Edit changes a jsonb value at a path. A path that leads nowhere before its last step changes nothing.
func Edit(text string, path []string, action Action, value string) (string, error) {
	if len(path) == 0 {
		return text, nil
	}
	edited, err := change{action, value}.apply(text, path)
	if err != nil {
		return "", err
	}
	return Normalize(edited)
}

type change struct {
	action Action
	value  string
}

func (c change) apply(text string, path []string) (string, error) {
	switch KindOf(text) {
	case Object:
		return c.inObject(text, path)
	case Array:
		return c.inArray(text, path)
	}
	return text, nil
}

// inObject adds the new member at the end, for Normalize to put in its place.
func (c change) inObject(text string, path []string) (_ string, err error) {
	old, value := Field(text, path[0]), c.value
	switch {
	case old == "" && (len(path) > 1 || c.action <= Replace):
		return text, nil
	case len(path) > 1:
		if value, err = c.apply(old, path[1:]); err != nil {
			return "", err
		}
	case c.action == Delete:
		return Remove(text, func(key string) bool { return key == path[0] }), nil
	case old != "" && c.action >= InsertBefore:
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "the object already has the key %q", path[0]).
			WithHint("jsonb_set replaces a key's value.")
	}
	opening := strings.TrimSuffix(text, "}")
	if opening != "{" {
		opening += ","
	}
	return opening + string(AppendQuoted(nil, path[0])) + ":" + value + "}", nil
}

func (c change) inArray(text string, path []string) (_ string, err error) {
	at, ok := parseIndex(path[0])
	if !ok {
		return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "the path reaches an array at %q, which is not an integer", path[0])
	}
	elements := slices.Collect(Elements(text))
	if at < 0 {
		at += len(elements)
	}
	switch absent := at < 0 || at >= len(elements); {
	case absent && (len(path) > 1 || c.action <= Replace):
		return text, nil
	case len(path) > 1:
		elements[at], err = c.apply(elements[at], path[1:])
	case absent || c.action == InsertBefore:
		elements = slices.Insert(elements, min(max(at, 0), len(elements)), c.value)
	case c.action == InsertAfter:
		elements = slices.Insert(elements, at+1, c.value)
	case c.action == Delete:
		elements = slices.Delete(elements, at, at+1)
	default:
		elements[at] = c.value
	}
	return join(Array, elements), err
}

// StripNulls returns text without white space, null members and, if asked, null elements, at any depth.
func StripNulls(text string, inArrays bool) (string, error) {
	out, err := appendStripped(nil, Trim(text), inArrays)
	return string(out), err
}

func appendStripped(dst []byte, text string, inArrays bool) (_ []byte, err error) {
	kind := KindOf(text)
	if kind == String {
		decoded, err := Unquote(text)
		return AppendQuoted(dst, decoded), err
	}
	if kind < Array {
		return append(dst, text...), nil
	}
	dst = append(dst, text[0])
	start := len(dst)
	c := enter(text, kind)
	for value := c.next(); value != "" && err == nil; value = c.next() {
		key := value
		if kind == Object {
			value = c.next()
		}
		if value == "null" && (kind == Object || inArrays) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if kind == Object {
			if dst, err = appendStripped(dst, key, inArrays); err != nil {
				break
			}
			dst = append(dst, ':')
		}
		dst, err = appendStripped(dst, value, inArrays)
	}
	return append(dst, text[len(text)-1]), err
}

// Pretty returns a jsonb value with each element and member on an indented line.
func Pretty(text string) (string, error) {
	var out []byte
	depth := 0
	newLine := func() {
		out = append(out, '\n')
		for range depth {
			out = append(out, "    "...)
		}
	}
	for at, previous := 0, byte(0); at < len(text); {
		c, end := text[at], tokenEnd(text, at)
		switch {
		case c == '}' || c == ']':
			depth--
			newLine()
		case previous == ',' || previous == '{' || previous == '[':
			newLine()
		case previous == ':':
			out = append(out, ' ')
		}
		if c == '{' || c == '[' {
			depth++
		}
		if out = append(out, text[at:end]...); len(out) > MaxSize {
			return "", tooLong()
		}
		at, previous = skipSpace(text, end), c
	}
	return string(out), nil
}
