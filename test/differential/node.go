// Package differential generates typed queries from a seed, and compares Tarn's answers with PostgreSQL's.
//
// A query is a function of the seed and its number alone, and SQL determines its answer: whatever picks
// among rows orders them completely. A difference is allowed only on evidence from further queries (see
// allowed.go). Any other is shrunk and reported. docs/compatibility.md is the manual.
package differential

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// node is a piece of SQL. One node can stand in several places, as a grouping key does.
type node struct {
	parts []string // The text around args.
	args  []*node
	typ   *sqlType // Set if the node is an expression.

	value             *literal
	column            bool
	aggregate, window bool
	query             bool
	ordered           bool // An ORDER BY that determines the order of all rows.
	// optional is set if the node can be left out, and fixed if the answer is determined only with it.
	optional, fixed bool
	// looseScale is set on a numeric whose scale PostgreSQL takes from each value.
	looseScale bool

	// rewrite takes an allowed difference out of this node.
	rewrite *rewrite
	// guard confines an expression to the rows for which argument i is computed.
	guard func(i int, item *node) *node
	// context returns a query that computes an expression from this clause. If wide, it ignores the conditions.
	context func(item *node, wide bool) *node
}

// literal is a constant, which a query may send as a parameter.
type literal struct {
	text    string
	null    bool
	untyped bool
	bound   bool // It is a parameter if the protocol has them.
}

const hole = "{}"

// sql fills the holes of a format.
func sql(format string, args ...*node) *node {
	return &node{parts: strings.SplitN(format, hole, len(args)+1), args: args}
}

// of makes n an expression.
func (n *node) of(t *sqlType) *node {
	n.typ = t
	n.looseScale = n.looseScale || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.looseScale })
	return n
}

func optional(format string, args ...*node) *node {
	n := sql(format, args...)
	n.optional = true
	return n
}

func nothing() *node { return sql("") }

func joined(separator string, items []*node) *node {
	return sql(strings.TrimSuffix(strings.Repeat(hole+separator, len(items)), separator), items...)
}

func list(items []*node) *node { return joined(", ", items) }

// all visits n and what it holds, parents first.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.walk(yield) }
}

func (n *node) walk(yield func(*node) bool) bool {
	return yield(n) && !slices.ContainsFunc(n.args, func(arg *node) bool { return !arg.walk(yield) })
}

// holds reports whether n or anything in it matches.
func (n *node) holds(match func(*node) bool) bool {
	return !n.walk(func(part *node) bool { return !match(part) })
}

func (n *node) String() string { return (&renderer{}).render(n) }

// renderer writes nodes for one server.
type renderer struct {
	postgres   bool
	without    []allowance // The differences to rewrite away.
	parameters bool
	declared   bool // Parse states the parameters' types, so the text need not.
	bound      []*node
}

func (r *renderer) render(n *node) string {
	text := r.plain(n)
	if n.rewrite != nil && slices.Contains(r.without, n.rewrite.allowance) {
		format := n.rewrite.tarn
		if r.postgres {
			format = n.rewrite.postgres
		}
		text = strings.ReplaceAll(format, hole, text)
	}
	if r.postgres && (n.typ == numeric || n.typ == interval) && slices.Contains(r.without, narrowerRange) {
		return rangeCheck + "(CAST(" + text + " AS " + n.typ.name + "))"
	}
	return text
}

func (r *renderer) plain(n *node) string {
	if n.value != nil {
		return r.literal(n)
	}
	var text strings.Builder
	for i, part := range n.parts {
		if text.WriteString(part); i < len(n.args) {
			text.WriteString(r.render(n.args[i]))
		}
	}
	return text.String()
}

func (r *renderer) literal(n *node) string {
	v, text := n.value, "NULL"
	switch {
	case r.parameters && v.bound:
		if !slices.Contains(r.bound, n) {
			r.bound = append(r.bound, n)
		}
		if text = fmt.Sprintf("$%d", slices.Index(r.bound, n)+1); r.declared && !v.untyped {
			return text
		}
	case v.null:
	case !v.untyped && (n.typ == integer || n.typ == numeric && strings.Contains(v.text, ".")):
		if strings.HasPrefix(v.text, "-") {
			return "(" + v.text + ")"
		}
		return v.text
	default:
		text = quoted(v.text)
	}
	if v.untyped {
		return text
	}
	return text + "::" + n.typ.name
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
