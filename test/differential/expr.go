package differential

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// generator draws one query.
type generator struct {
	*rand.Rand
	values *rand.Rand // Draws the literals, so that two queries can differ in those alone.

	extreme bool // Literals can be extreme.
	mistype bool // One expression is yet to be given the wrong type.
	// How many more subqueries, joins and joins without an equality there may be. These keep results small.
	blocks, joins, products int
	lastName                int
}

// scope is what an expression can read.
type scope struct {
	atoms   []*node // Columns, or in a grouped query its keys.
	key     []*node // Expressions that tell all rows apart, or nil.
	outer   *scope
	input   *scope // The rows of a group, if the query is grouped.
	windows bool
	common  []relation // The tables of WITH.
}

func (s scope) withoutWindows() *scope {
	s.windows = false
	return &s
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) word(choices ...string) string { return pick(g.Rand, choices) }

func (g *generator) name(prefix string) string {
	g.lastName++
	return prefix + strconv.Itoa(g.lastName)
}

// expr draws an expression of type t, nested at most depth deep.
func (g *generator) expr(s *scope, t *sqlType, depth int) *node {
	if g.mistype && g.oneIn(4) {
		g.mistype, t = false, pick(g.Rand, allTypes)
	}
	switch {
	case s.windows && g.oneIn(2):
		return g.window(s.withoutWindows(), t, max(depth-1, 0))
	case s.input != nil && (g.oneIn(3) || depth <= 0 && !g.oneIn(4) && len(s.atomsOf(t)) == 0):
		return g.aggregate(s.input, t, max(depth-1, 0), false)
	case depth <= 0 || g.oneIn(5) && t != boolean:
		return g.leaf(s, t)
	case g.blocks > 0 && (g.oneIn(6) || t == boolean && g.oneIn(3)):
		return g.subquery(s, t, depth-1)
	case g.oneIn(6):
		return g.choice(s, t, depth-1)
	}
	n := g.form(s, t, pick(g.Rand, scalarForms[t]), depth-1)
	n.parts[0] = "(" + n.parts[0]
	n.parts[len(n.args)] += ")"
	return n
}

// typed is expr for a place where an untyped literal would change what the query means.
func (g *generator) typed(s *scope, t *sqlType, depth int) *node {
	n := g.expr(s, t, depth)
	if n.value != nil {
		n.value.untyped = false
	}
	return n
}

// varying is expr for GROUP BY and ORDER BY, where a number is a position.
func (g *generator) varying(s *scope, t *sqlType, depth int) *node {
	n := g.typed(s, t, depth)
	if n.value != nil {
		return fixed("CAST({} AS "+n.typ.name+")", n)
	}
	return n
}

func fixed(format string, arg *node) *node {
	n := sql(format, arg).of(arg.typ)
	n.fixed = true
	return n
}

// canonical keeps it from showing which of two equal values, such as 0 and -0, a query has chosen.
func canonical(n *node) *node {
	if n.typ.canonical == "" {
		return n
	}
	return fixed(n.typ.canonical, n)
}

func (s *scope) atomsOf(t *sqlType) []*node {
	return slices.DeleteFunc(slices.Clone(s.atoms), func(atom *node) bool { return atom.typ != t })
}

func (g *generator) leaf(s *scope, t *sqlType) *node {
	for s.outer != nil && (g.oneIn(5) || len(s.atoms) == 0) {
		s = s.outer
	}
	if atoms := s.atomsOf(t); len(atoms) > 0 && !g.oneIn(4) {
		return sql(hole, pick(g.Rand, atoms)).of(t)
	}
	n := g.literal(t)
	n.value.untyped = g.oneIn(12)
	return n
}

func (g *generator) literal(t *sqlType) *node {
	samples := t.usual
	if g.extreme && g.oneIn(2) {
		samples = t.extreme
	}
	v := &literal{text: pick(g.values, samples), null: g.oneIn(16), bound: g.oneIn(2)}
	n := &node{typ: t, value: v, looseScale: t == numeric && (v.bound || v.null || !strings.Contains(v.text, "."))}
	if t == char && v.bound { // A parameter's type has no length.
		return mixed(n)
	}
	return n
}

// small draws an integer that can be a length or a position.
func (g *generator) small(s *scope) *node {
	if atoms := s.atomsOf(integer); len(atoms) > 0 && g.oneIn(3) {
		return fixed("({} % 5)", pick(g.Rand, atoms))
	}
	return &node{typ: integer, fixed: true, value: &literal{text: strconv.Itoa(g.values.IntN(7) - 1), bound: g.oneIn(2)}}
}

var holes = regexp.MustCompile(`\{[^{}]*\}`)

func (g *generator) form(s *scope, t *sqlType, form string, depth int) *node {
	subject, rest, marked := strings.Cut(form, ": ")
	if marked {
		form = rest
	}
	var args []*node
	common := pick(g.Rand, orderedTypes)
	format := holes.ReplaceAllStringFunc(form, func(text string) string {
		var arg *node
		switch name := text[1 : len(text)-1]; {
		case strings.Contains(name, ";"):
			return g.word(strings.Split(name, ";")...)
		case name[0] == '@':
			return g.word(vocabularies[name[1:]]...)
		case name == "small":
			arg = g.small(s)
		case name == "any":
			arg = printed(g.typed(s, pick(g.Rand, anyTypes), depth))
		case name == "int":
			arg = g.typed(s, pick(g.Rand, integerTypes), depth)
		case name == "T":
			arg = g.expr(s, common, depth)
		case name == "~":
			arg = g.expr(s, pick(g.Rand, common.family()), depth)
		case t == boolean:
			arg = g.expr(s, typeNamed(name), depth)
		default: // An untyped operand could give the result another type.
			arg = g.typed(s, typeNamed(name), depth)
		}
		args = append(args, arg)
		return hole
	})
	return sql(format, args...).of(t).subjectTo(subject)
}

// choice draws an expression whose value is one of its arguments. They can have narrower types, and one has t.
func (g *generator) choice(s *scope, t *sqlType, depth int) *node {
	a, b := g.typed(s, t, depth), g.expr(s, pick(g.Rand, t.narrower()), depth)
	var n *node
	switch kind := g.IntN(7); {
	case kind == 0 && t != json:
		n = sql("nullif({}, {})", a, b)
	case kind == 1 && t != json:
		n = canonical(sql(g.word("greatest", "least")+"({}, {})", b, a).of(t))
	case kind <= 3:
		n = sql("coalesce({}, {})", a, b)
		n.guard = guards(map[int]*node{1: sql("{} IS NULL", a)})
	case kind == 4:
		compared := pick(g.Rand, orderedTypes)
		value, first, second := g.typed(s, compared, depth), g.expr(s, compared, 0), g.expr(s, pick(g.Rand, compared.family()), 0)
		n = sql("CASE {} WHEN {} THEN {} WHEN {} THEN {} END", value, first, a, second, b)
		n.guard = guards(map[int]*node{2: sql("{} = {}", value, first), 4: sql("{} = {}", value, second)})
	default:
		test := g.expr(s, boolean, max(depth, 1))
		n = sql("CASE WHEN {} THEN {} ELSE {} END", test, b, a)
		n.guard = guards(map[int]*node{1: test, 2: sql("{} IS NOT TRUE", test)})
	}
	return mixed(n.of(t))
}

func guards(conditions map[int]*node) func(int, *node) *node {
	return func(i int, item *node) *node {
		if conditions[i] == nil {
			return item
		}
		return sql("CASE WHEN {} THEN {} END", conditions[i], item)
	}
}

func (g *generator) subquery(s *scope, t *sqlType, depth int) *node {
	inner := &scope{outer: s, common: s.common}
	if s.input != nil { // Only a key that is a column can be read from a subquery.
		inner.outer = &scope{outer: s.outer, atoms: slices.DeleteFunc(slices.Clone(s.atoms), func(atom *node) bool { return !atom.column })}
	}
	rows := func(types ...*sqlType) *node { return g.query(inner, types, depth, anyRows) }
	s = s.withoutWindows()
	switch compared := pick(g.Rand, orderedTypes); {
	case t == boolean && g.oneIn(3):
		return sql("("+g.word("", "NOT ")+"EXISTS ({}))", rows(compared)).of(t)
	case t == boolean && g.oneIn(6):
		operator := g.word("IN", "IN", "NOT IN", "= ANY", "<> ALL", "< ANY")
		return sql("(({}, {}) "+operator+" ({}))", g.typed(s, integer, depth), g.typed(s, compared, depth), rows(integer, compared)).of(t)
	case t == boolean && !g.oneIn(6):
		operator := g.word("IN", "NOT IN", g.word(vocabularies["compare"]...)+g.word(" ANY", " ALL"))
		return sql("({} "+operator+" ({}))", g.expr(s, pick(g.Rand, compared.family()), depth), rows(compared)).of(t)
	case t == integers && g.oneIn(2):
		return sql("ARRAY({})", g.query(inner, []*sqlType{integer}, depth, orderedRows)).of(t)
	case g.oneIn(10):
		return mixed(sql("({})", rows(t)).of(t))
	}
	return mixed(sql("({})", g.query(inner, []*sqlType{t}, depth, oneRow)).of(t))
}
