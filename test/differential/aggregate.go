package differential

import (
	"slices"
	"strings"
)

// aggregate draws a call over the rows of s. One for a window has no DISTINCT or ORDER BY of its own.
func (g *generator) aggregate(s *scope, t *sqlType, depth int, forWindow bool) *node {
	// An aggregate that reads only outer columns belongs to the outer query, which is then grouped too.
	s = &scope{atoms: s.atoms, input: s.input, key: s.key, common: s.common}
	call := g.aggregateCall(s, t, depth, forWindow)
	if call == nil {
		return g.literal(t)
	}
	if g.oneIn(5) {
		test := g.expr(&scope{atoms: s.atoms, common: s.common}, boolean, 1)
		filter := optional(" FILTER (WHERE {})", test)
		conditions := map[int]*node{}
		for i := range call.args {
			conditions[i] = test
		}
		call.append(filter)
		call.guard = func(i int, item *node) *node {
			if len(filter.args) == 0 {
				return item
			}
			return guards(conditions)(i, item)
		}
	}
	call.aggregate = !forWindow
	return call
}

func (n *node) append(suffix *node) { n.args, n.parts = append(n.args, suffix), append(n.parts, "") }

func (g *generator) aggregateCall(s *scope, t *sqlType, depth int, forWindow bool) *node {
	hasExtremes := !slices.Contains([]*sqlType{boolean, uuid, json, jsonb}, t)
	collects := slices.Contains([]*sqlType{text, integers, texts, json, jsonb}, t)
	switch {
	case collects && !forWindow && !g.oneIn(4):
		return g.collection(s, t, depth)
	case t == bigint && !forWindow && g.oneIn(3):
		if g.oneIn(3) {
			return sql("sum(DISTINCT {})", g.typed(s, integer, depth)).of(t)
		}
		return sql("count(DISTINCT {})", g.typed(s, pick(g.Rand, orderedTypes), depth)).of(t)
	case aggregateForms[t] != nil && !g.oneIn(5) && (t != integer && t != smallint || g.oneIn(5)):
		return g.form(s, t, pick(g.Rand, aggregateForms[t]), depth)
	case t == float8 && !forWindow && g.oneIn(3):
		return sql("percentile_cont("+g.word("0", "0.25", "0.5", "1")+") WITHIN GROUP (ORDER BY {})", canonical(g.typed(s, t, depth))).of(t)
	case t != json && !forWindow && (!hasExtremes || t == varchar || g.oneIn(8)):
		function := g.word("mode()", "percentile_disc(0.5)", "percentile_disc(0.9)")
		return mixed(sql(function+" WITHIN GROUP (ORDER BY {}"+g.word("", " DESC")+")", canonical(g.typed(s, t, depth))).of(t))
	case hasExtremes && t != varchar:
		return mixed(sql(g.word("min", "max")+"({})", canonical(g.typed(s, t, depth))).of(t))
	}
	return nil
}

// collection draws an aggregate that keeps its values, and so needs their order.
func (g *generator) collection(s *scope, t *sqlType, depth int) *node {
	element, call := pick(g.Rand, orderedTypes), t.name+"_agg({}{})"
	switch t {
	case text:
		element, call = text, "string_agg({}, "+g.word("','", "''", "NULL")+"{})"
	case integers:
		element, call = integer, "array_agg({}{})"
	case texts:
		element, call = text, "array_agg({}{})"
	}
	if element == integers || element == texts {
		element = integer
	}
	value := printed(canonical(g.varying(s, element, depth)))
	keys := []*node{value}
	switch g.IntN(3) {
	case 0:
		call = strings.Replace(call, "(", "(DISTINCT ", 1)
	case 1:
		keys = []*node{g.varying(s, pick(g.Rand, orderedTypes), 0), value}
	}
	return sql(call, value, g.orderBy(keys)).of(t)
}

func (g *generator) orderBy(keys []*node) *node {
	if len(keys) == 0 {
		return nothing()
	}
	items := make([]*node, len(keys))
	for i, key := range keys {
		items[i] = sql(hole+g.word("", "", " ASC", " DESC")+g.word("", "", "", " NULLS FIRST", " NULLS LAST"), key)
	}
	return sql(" ORDER BY {}", list(items))
}

func (g *generator) keys(s *scope, most, depth int) []*node {
	keys := make([]*node, g.IntN(most+1))
	for i := range keys {
		keys[i] = g.varying(s, g.typeIn(s), depth)
	}
	return keys
}

// typeIn draws an ordered type, most often that of something in s.
func (g *generator) typeIn(s *scope) *sqlType {
	if len(s.atoms) > 0 && len(s.atoms) < len(tableColumns) && !g.oneIn(4) {
		if t := pick(g.Rand, s.atoms).typ; t != json {
			return t
		}
	}
	return pick(g.Rand, orderedTypes)
}

// window draws a call with OVER. It tells peers apart only if the scope's key can.
func (g *generator) window(s *scope, t *sqlType, depth int) *node {
	order, total := g.keys(s, 2, 0), s.key != nil && !g.oneIn(3)
	if total {
		order = append(order, s.key...)
	}
	var call *node
	frame := g.frame(total, len(order) > 0)
	switch {
	case t == bigint && g.oneIn(2):
		call = sql(g.word("rank()", "dense_rank()"))
		if total && g.oneIn(2) {
			call = sql("row_number()")
		}
	case t == float8 && g.oneIn(3):
		call = sql(g.word("percent_rank()", "cume_dist()"))
	case total && t == integer && g.oneIn(5):
		call = sql("ntile(" + g.word("1", "3", "20") + ")")
	case total && t == integers && g.oneIn(2):
		call = sql("array_agg({})", g.typed(s, integer, depth))
	case total && t == text && g.oneIn(3):
		call = sql("string_agg({}, '/')", g.typed(s, text, depth))
	case total && g.oneIn(4):
		call = mixed(sql(g.word("lag", "lead")+"({}, {}, {})", g.typed(s, t, depth), g.small(s), g.expr(s, t, 0)).of(t))
	case total && g.oneIn(2):
		call = mixed(sql(g.word("lag({})", "lead({})", "lag({}, 2)", "first_value({})", "last_value({})", "nth_value({}, 2)"), g.typed(s, t, depth)).of(t))
	default:
		if call = g.aggregate(s, t, depth, true); call.value != nil {
			return call
		}
		if g.oneIn(4) {
			order, frame = g.rangeFrame(s)
		}
	}
	partition := nothing()
	if keys := g.keys(s, 2, depth); len(keys) > 0 {
		partition = optional("PARTITION BY {}", list(keys))
	}
	call.append(sql(" OVER ({}{}{})", partition, g.orderBy(order), frame))
	call.window = true
	return call.of(t)
}

func (g *generator) frame(total, ordered bool) *node {
	switch {
	case g.oneIn(2):
		return nothing()
	case total && !g.oneIn(3):
		return g.bounds("ROWS", []string{"0", "1", "2", "5"})
	case ordered && g.oneIn(2):
		return g.bounds("GROUPS", []string{"0", "1", "2"})
	}
	return optional(" RANGE BETWEEN " + g.word("UNBOUNDED PRECEDING", "CURRENT ROW") + " AND " + g.word("CURRENT ROW", "UNBOUNDED FOLLOWING") + g.exclusion())
}

// rangeFrame draws a frame whose bounds are distances between values.
func (g *generator) rangeFrame(s *scope) ([]*node, *node) {
	t, offsets := pick(g.Rand, []*sqlType{smallint, integer, integer, bigint, numeric, float8, date, timestamp, timestamptz, interval, clock}), []string{"0", "1", "3"}
	switch t {
	case numeric, float8:
		offsets = []string{"0", "0.5", "2"}
	case date, timestamp, timestamptz, interval, clock:
		offsets = []string{"'1 day'", "'2 hours'", "interval '1 month'"}
	}
	return []*node{g.varying(s, t, 0)}, g.bounds("RANGE", offsets)
}

func (g *generator) bounds(unit string, offsets []string) *node {
	kinds := []string{"UNBOUNDED PRECEDING", "? PRECEDING", "CURRENT ROW", "? FOLLOWING", "UNBOUNDED FOLLOWING"}
	start := g.IntN(len(kinds) - 1)
	end := max(start+g.IntN(len(kinds)-start), 1)
	bound := func(kind int) string { return strings.Replace(kinds[kind], "?", g.word(offsets...), 1) }
	return optional(" " + unit + " BETWEEN " + bound(start) + " AND " + bound(end) + g.exclusion())
}

func (g *generator) exclusion() string {
	return g.word("", "", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES")
}
