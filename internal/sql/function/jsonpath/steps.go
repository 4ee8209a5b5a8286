package jsonpath

import (
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// step is an accessor, a method or a filter: it hands what it makes of one item to emit.
type step func(s scope, item string, emit sink) error

// mode says how a part of a path treats a document of the wrong shape.
type mode struct {
	lax      bool // An array stands for its elements, and any other item for an array of one.
	tolerant bool // What is missing gives no items rather than an error.
}

func (m mode) mismatch(code sqlerr.Code, format string, args ...any) error {
	if m.tolerant {
		return nil
	}
	return sqlerr.New(code, format, args...)
}

func (m mode) notArray(item string) error {
	return m.mismatch(sqlerr.JSONArrayNotFound, "the JSON path needs an array, not a JSON %s", jsontext.KindOf(item))
}

func isArray(item string) bool { return jsontext.KindOf(item) == jsontext.Array }

func each(items iter.Seq[string], emit sink) error {
	for item := range items {
		if err := emit(item); err != nil {
			return err
		}
	}
	return nil
}

func values(object string) iter.Seq[string] {
	return func(yield func(string) bool) {
		jsontext.Members(object)(func(_, value string) bool { return yield(value) })
	}
}

// unwrapped replaces each array by its elements, in lax mode.
func (m mode) unwrapped(q sequence) sequence {
	if m.lax {
		return q.then(m.allElements)
	}
	return q
}

func (m mode) member(key string) step {
	return func(_ scope, item string, emit sink) error {
		if value := jsontext.UniqueField(item, key); value != "" {
			return emit(value)
		}
		return m.mismatch(sqlerr.JSONMemberNotFound, "the JSON %s has no member %q", jsontext.KindOf(item), key)
	}
}

func (m mode) allMembers(_ scope, item string, emit sink) error {
	if kind := jsontext.KindOf(item); kind != jsontext.Object {
		return m.mismatch(sqlerr.JSONObjectNotFound, "the JSON path needs an object, not a JSON %s", kind)
	}
	return each(values(item), emit)
}

func (m mode) allElements(_ scope, item string, emit sink) error {
	switch {
	case isArray(item):
		return each(jsontext.Elements(item), emit)
	case m.lax:
		return emit(item)
	}
	return m.notArray(item)
}

// descendants gives an item and then all that it holds, at any depth.
func descendants(s scope, item string, emit sink) error {
	if err := s.spend(); err != nil {
		return err
	}
	if err := emit(item); err != nil {
		return err
	}
	parts := values(item)
	if isArray(item) {
		parts = jsontext.Elements(item)
	}
	return each(parts, func(part string) error { return descendants(s, part, emit) })
}

// span is a subscript. A single index has no to.
type span struct{ from, to sequence }

func (m mode) elements(spans []span) step {
	return func(s scope, item string, emit sink) error {
		elements := []string{item}
		if isArray(item) {
			elements = slices.Collect(jsontext.Elements(item))
		} else if !m.lax {
			return m.notArray(item)
		}
		s.last = len(elements) - 1
		for _, span := range spans {
			from, err := span.from.index(s)
			to := from
			if err == nil && span.to != nil {
				to, err = span.to.index(s)
			}
			if err == nil && (from < 0 || from > to || to > s.last) {
				err = m.mismatch(sqlerr.InvalidJSONSubscript, "a subscript of the JSON path is outside the array")
			}
			for i := max(from, 0); err == nil && i <= min(to, s.last); i++ {
				if err = s.spend(); err == nil {
					err = emit(elements[i])
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (q sequence) index(s scope) (int, error) {
	items, err := q.collect(s)
	if err != nil {
		return 0, err
	}
	if len(items) == 1 {
		if f, err := strconv.ParseFloat(items[0], 64); err == nil && math.Abs(f) <= math.MaxInt32 {
			return int(f), nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidJSONSubscript, "a subscript of the JSON path must be one number in the range of integer")
}

func (m mode) size(_ scope, item string, emit sink) error {
	switch {
	case isArray(item):
		return emit(strconv.Itoa(jsontext.Len(item)))
	case m.lax:
		return emit("1")
	}
	return m.notArray(item)
}

func typeName(_ scope, item string, emit sink) error {
	return emit(`"` + jsontext.KindOf(item).String() + `"`)
}

func filter(test predicate) step {
	return func(s scope, item string, emit sink) error {
		s.current = item
		result, err := test(s)
		if err != nil || result != yes {
			return err
		}
		return emit(item)
	}
}
