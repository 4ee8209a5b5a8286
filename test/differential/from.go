package differential

import (
	"slices"
	"strconv"
	"strings"
)

// relation is a table of WITH. Its columns are c1, c2 and so on.
type relation struct {
	name  string
	types []*sqlType
}

// source is an entry of FROM.
type source struct {
	alias   string
	entry   *node
	columns []*node
	key     *node // Nil unless it is a stored table.
	lateral bool
}

func column(alias, name string, t *sqlType, looseScale bool) *node {
	n := sql(alias + "." + name).of(t)
	n.column, n.looseScale = true, looseScale && t == numeric
	return n
}

func columnNames(count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = "c" + strconv.Itoa(i+1)
	}
	return "(" + strings.Join(names, ", ") + ")"
}

func derived(alias string, body *node, types []*sqlType) source {
	src := source{alias: alias, entry: sql("{} AS "+alias+columnNames(len(types)), body)}
	for i, t := range types {
		src.columns = append(src.columns, column(alias, "c"+strconv.Itoa(i+1), t, true))
	}
	return src
}

func (g *generator) storedTable() source {
	alias := g.name("r")
	src := source{alias: alias, entry: sql(g.word(drawnTables...) + " AS " + alias), key: column(alias, "id", integer, false)}
	src.columns = []*node{src.key, column(alias, "k", integer, false)}
	for _, c := range tableColumns {
		src.columns = append(src.columns, column(alias, c.name, c.typ, c.declared == ""))
	}
	return src
}

// columnTypes starts with an integer, on which the table can be joined.
func (g *generator) columnTypes() []*sqlType {
	types := []*sqlType{integer}
	for range g.IntN(3) {
		types = append(types, pick(g.Rand, orderedTypes))
	}
	return types
}

// source draws an entry of FROM, which can be lateral to those before it.
func (g *generator) source(s *scope, before []source, depth int) source {
	inner, lateral := &scope{outer: s.outer, common: s.common}, ""
	if len(before) > 0 && g.oneIn(2) {
		inner.outer, lateral = &scope{atoms: columnsOf(before), outer: s.outer}, "LATERAL "
	}
	var body *node
	types := g.columnTypes()
	switch {
	case len(s.common) > 0 && g.oneIn(2):
		common := pick(g.Rand, s.common)
		return derived(g.name("r"), sql(common.name), common.types)
	case g.blocks > 0 && g.oneIn(3):
		body = sql(lateral+"({})", g.query(inner, types, depth, anyRows))
	case g.oneIn(25):
		body = sql(lateral+"({})", g.valuesList(inner, types))
	case g.oneIn(15):
		types = []*sqlType{pick(g.Rand, []*sqlType{integer, integer, text, text, jsonb})}
		body = g.tableFunction(inner, types[0])
		if g.oneIn(3) {
			body, types = sql("{} WITH ORDINALITY", body), append(types, bigint)
		}
		body = sql(lateral+hole, body)
	default:
		return g.storedTable()
	}
	body.context = func(item *node, _ bool) *node { return product(item, before, nothing()) }
	src := derived(g.name("r"), body, types)
	src.lateral = lateral != ""
	return src
}

func (g *generator) tableFunction(s *scope, t *sqlType) *node {
	call := g.form(s, t, pick(g.Rand, tableForms[t]), 0)
	call.fixed = true
	return call
}

func (g *generator) valuesList(s *scope, types []*sqlType) *node {
	rows := make([]*node, 1+g.IntN(4))
	for r := range rows {
		values := make([]*node, len(types))
		for i, t := range types {
			values[i] = padded(g.typed(s, t, g.IntN(2)))
		}
		rows[r] = sql("({})", list(values))
	}
	n := sql("VALUES {}", list(rows))
	n.context = func(item *node, _ bool) *node { return sql("SELECT {}", item) }
	return n
}

func columnsOf(sources []source) (columns []*node) {
	for _, src := range sources {
		columns = append(columns, src.columns...)
	}
	return columns
}

// from draws a FROM clause, and adds its columns to s.
func (g *generator) from(s *scope, depth int) (clause *node, sources []source) {
	clause = nothing()
	for range pick(g.Rand, []int{1, 1, 1, 1, 1, 1, 2, 2, 2, 3}) {
		if len(sources) > 0 {
			if g.joins--; g.joins < 0 {
				break
			}
		}
		right := g.source(s, sources, depth)
		if len(sources) == 0 {
			clause = right.entry
		} else {
			clause = g.join(s, clause, sources, right, depth)
		}
		sources = append(sources, right)
	}
	s.atoms = columnsOf(sources)
	if !slices.ContainsFunc(sources, func(src source) bool { return src.key == nil }) {
		for _, src := range sources {
			s.key = append(s.key, src.key)
		}
	}
	return sql(" FROM {}", clause), sources
}

func (g *generator) join(s *scope, clause *node, left []source, right source, depth int) *node {
	kind := g.word(" JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN ")
	if right.lateral {
		kind = g.word(" JOIN ", " LEFT JOIN ")
	}
	both := append(slices.Clone(left), right)
	s = &scope{atoms: columnsOf(both), outer: s.outer, common: s.common}
	on := g.equality(columnsOf(left), right.columns)
	switch {
	case g.products > 0 && g.oneIn(8):
		g.products--
		return sql("{} CROSS JOIN {}", clause, right.entry)
	case len(left) == 1 && left[0].key != nil && right.key != nil && g.oneIn(8):
		return sql(hole+kind+"{} USING ("+g.word("k", "id", "k, b", "s", "n", "c", "d")+")", clause, right.entry)
	case g.products > 0 && g.oneIn(5) && kind != " FULL JOIN ": // PostgreSQL needs an equality there.
		g.products--
		on = g.lenient(s, depth)
	case g.oneIn(3):
		on = sql("{}{}", on, optional(" AND {}", g.lenient(s, depth)))
	}
	return sql(hole+kind+"{} ON {}", clause, right.entry, condition(on, both))
}

// equality compares a column of each side, most often those that are made to match.
func (g *generator) equality(left, right []*node) *node {
	a, b := pick(g.Rand, left), pick(g.Rand, right[:min(len(right), 2)])
	if g.oneIn(3) {
		b = pick(g.Rand, right)
	}
	matches := slices.DeleteFunc(slices.Clone(left), func(c *node) bool { return b.typ == json || !slices.Contains(b.typ.family(), c.typ) })
	switch {
	case len(matches) == 0:
		return sql("({} IS NULL) = ({} IS NULL)", a, b)
	case g.oneIn(3):
		return sql("{} = {}", pick(g.Rand, matches), b)
	}
	return sql("{} = {}", pick(g.Rand, matches[:min(len(matches), 2)]), b)
}

// condition marks a test that a server may apply to any rows of the sources, before it joins them.
func condition(test *node, sources []source) *node {
	n := sql(hole, test)
	n.context = func(item *node, _ bool) *node { return product(item, sources, nothing()) }
	return n
}

// product computes item for every combination of the rows of those sources that it reads.
func product(item *node, sources []source, tail *node) *node {
	joins := nothing()
	for _, src := range slices.Backward(sources) {
		if strings.Contains(item.String()+joins.String()+tail.String(), src.alias+".") {
			joins = sql(" LEFT JOIN {} ON true{}", src.entry, joins)
		}
	}
	return sql("SELECT {} FROM (SELECT 1) AS one{}{}", item, joins, tail)
}
