package jsonpath

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function/pgregex"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// truth is ordered so that && is the least of its operands and || the greatest.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// predicate is a condition. It gives unknown in place of a mismatch.
type predicate func(s scope) (truth, error)

func unknownIfMismatch(err error) (truth, error) {
	if IsMismatch(err) {
		err = nil
	}
	return unknown, err
}

// connect is && if no decides it, and || if yes does.
func connect(left, right predicate, decisive truth) predicate {
	return func(s scope) (truth, error) {
		a, err := left(s)
		if err != nil || a == decisive {
			return a, err
		}
		b, err := right(s)
		if b == decisive || b == unknown {
			return b, err
		}
		return a, err
	}
}

func (p predicate) mapped(f func(truth) truth) predicate {
	return func(s scope) (truth, error) {
		result, err := p(s)
		return f(result), err
	}
}

func (m mode) exists(q sequence) predicate {
	return func(s scope) (truth, error) {
		found, err := q.exists(s, m.lax)
		if err != nil {
			return unknownIfMismatch(err)
		}
		return truthOf(found), nil
	}
}

// pairTest compares one item of each operand.
type pairTest func(a, b string) (truth, error)

// anyPair is true if some pair passes. In strict mode one that cannot be tested makes it unknown even so.
func (m mode) anyPair(left, right sequence, test pairTest) predicate {
	decisive := unknown
	if m.lax {
		decisive = yes
	}
	return func(s scope) (truth, error) {
		as, err := left.collect(s)
		if err != nil {
			return unknownIfMismatch(err)
		}
		bs, err := right.collect(s)
		if err != nil {
			return unknownIfMismatch(err)
		}
		best := no
		for _, a := range as {
			for _, b := range bs {
				result, err := test(a, b)
				if err == nil {
					err = s.spend()
				}
				if err != nil || result == decisive {
					return result, err
				}
				best = max(best, result)
			}
		}
		return best, nil
	}
}

// comparisons says of each operator whether it holds for less, equal and greater.
var comparisons = map[string][3]truth{
	"==": {no, yes, no}, "!=": {yes, no, yes}, "<>": {yes, no, yes},
	"<": {yes, no, no}, "<=": {yes, yes, no}, ">": {no, no, yes}, ">=": {no, yes, yes},
}

func comparison(holds [3]truth) pairTest {
	return func(a, b string) (truth, error) {
		switch x, y := jsontext.KindOf(a), jsontext.KindOf(b); {
		case x != y && (x == jsontext.Null || y == jsontext.Null):
			return min(holds[0], holds[2]), nil // Null differs from all else, but is neither less nor greater.
		case x != y || x >= jsontext.Array:
			return unknown, nil
		}
		return holds[1+max(-1, min(1, jsontext.Compare(a, b)))], nil
	}
}

func stringOf(item string) (string, bool) {
	if jsontext.KindOf(item) != jsontext.String {
		return "", false
	}
	s, err := jsontext.Unquote(item)
	return s, err == nil
}

func startsWith(a, b string) (truth, error) {
	whole, isString := stringOf(a)
	if prefix, ok := stringOf(b); ok && isString {
		return truthOf(strings.HasPrefix(whole, prefix)), nil
	}
	return unknown, nil
}

func matches(re *pgregex.Regexp) pairTest {
	return func(a, _ string) (truth, error) {
		text, ok := stringOf(a)
		if !ok {
			return unknown, nil
		}
		found := re.Matches(text)
		return truthOf(found), re.Err()
	}
}
