package differential

import (
	"slices"
	"strconv"
)

// need is what the reader of a query relies on.
type need int

const (
	anyRows need = iota
	orderedRows
	oneRow
	printedRows // The query is the statement.
)

// statement draws a whole query.
func (g *generator) statement() *node {
	types := make([]*sqlType, 1+g.IntN(3))
	for i := range types {
		types[i] = pick(g.Rand, anyTypes)
	}
	s := &scope{}
	switch g.IntN(20) {
	case 0, 1, 2:
		g.blocks = 0
		return g.expressions(s, types)
	case 3, 4, 5:
		return g.lookup(s, types)
	}
	return g.query(s, types, 1+g.IntN(2), printedRows)
}

// expressions draws deep expressions, over constants or one table.
func (g *generator) expressions(s *scope, types []*sqlType) *node {
	b := block{from: nothing(), where: nothing()}
	if g.oneIn(2) {
		b.sources = []source{g.storedTable()}
		b.from, s.atoms = sql(" FROM {}", b.sources[0].entry), b.sources[0].columns
	}
	items := g.items(s, types, 3, printedRows)
	items.context = func(item *node, wide bool) *node { return b.compute(item, nothing(), wide) }
	return asQuery(sql("SELECT {}{}", items, b.from))
}

// lookup draws a query that indexes can answer.
func (g *generator) lookup(s *scope, types []*sqlType) *node {
	b := block{sources: []source{g.storedTable()}}
	from := b.sources[0].entry
	test := g.indexed(b.sources[0])
	for g.oneIn(3) {
		test = sql("({} "+g.word("AND", "AND", "OR")+" {})", test, g.indexed(b.sources[0])).of(boolean)
	}
	for s.key = []*node{b.sources[0].key}; len(b.sources) < 3 && g.oneIn(3); {
		right := g.storedTable()
		from = sql(hole+g.word(" JOIN ", " LEFT JOIN ")+"{} ON {}", from, right.entry, g.equality(columnsOf(b.sources), right.columns))
		b.sources, s.key = append(b.sources, right), append(s.key, right.key)
	}
	if s.atoms = columnsOf(b.sources); g.oneIn(3) {
		test = sql("({} AND {})", test, g.lenient(s, 2)).of(boolean)
	}
	b.from, b.where = sql(" FROM {}", from), sql(" WHERE {}", condition(test, b.sources))
	return g.finish(s, b, types, g.IntN(3), printedRows)
}

// indexed compares a column with constants.
func (g *generator) indexed(src source) *node {
	c := pick(g.Rand, src.columns)
	if c.typ == json || g.oneIn(3) {
		c = pick(g.Rand, src.columns[:2])
	}
	constant := func() *node {
		if g.oneIn(4) {
			return g.literal(pick(g.Rand, c.typ.family()))
		}
		return g.leaf(&scope{}, c.typ)
	}
	switch g.IntN(8) {
	case 0:
		return sql("({} BETWEEN {} AND {})", c, constant(), constant()).of(boolean)
	case 1:
		return sql("({} IN ({}, {}, {}))", c, constant(), constant(), constant()).of(boolean)
	case 2:
		switch c.typ {
		case integer:
			return sql("({} = ANY ({}))", c, g.literal(integers)).of(boolean)
		case text, varchar, char:
			return sql("({} LIKE "+g.word(vocabularies["like"]...)+")", c).of(boolean)
		}
		return sql("({} IS NULL)", c).of(boolean)
	}
	return sql("({} "+g.word(vocabularies["compare"]...)+" {})", c, constant()).of(boolean)
}

func asQuery(n *node) *node {
	n.query = true
	return n
}

// query draws a query whose columns have these types.
func (g *generator) query(outer *scope, types []*sqlType, depth int, need need) *node {
	g.blocks--
	s := &scope{outer: outer.outer, common: outer.common}
	switch {
	case g.blocks > 0 && len(s.common) == 0 && g.oneIn(6):
		return g.with(s, types, depth, need)
	case g.blocks > 0 && g.oneIn(5) && !slices.Contains(types, json):
		return g.setOperation(s, types, depth, need)
	}
	b := block{where: nothing()}
	b.from, b.sources = g.from(s, depth)
	var tests []*node
	if s.outer != nil && len(s.outer.atoms) > 0 && !g.oneIn(3) {
		tests = append(tests, g.equality(s.outer.atoms, s.atoms))
	}
	if g.oneIn(2) {
		tests = append(tests, g.lenient(s, depth))
	}
	if len(tests) > 0 {
		b.where = optional(" WHERE {}", condition(joined(" AND ", tests), b.sources))
	}
	return g.finish(s, b, types, depth, need)
}

// lenient draws a condition that more often than not leaves some rows.
func (g *generator) lenient(s *scope, depth int) *node {
	test := g.expr(s, boolean, max(depth, 1))
	switch g.IntN(5) {
	case 0, 1:
		return sql("({} OR {})", test, g.expr(s, boolean, 1)).of(boolean)
	case 2:
		return sql("({} IS NOT "+g.word("TRUE", "FALSE")+")", test).of(boolean)
	}
	return test
}

// block is the rows of a SELECT, before they are grouped.
type block struct {
	from, where *node
	sources     []source
}

// finish draws the select list and the clauses that follow WHERE.
func (g *generator) finish(s *scope, b block, types []*sqlType, depth int, need need) *node {
	groupBy, having, sortable := nothing(), nothing(), !slices.Contains(types, json)
	lone := need == oneRow && (g.oneIn(2) || !sortable)
	if lone || g.oneIn(4) {
		s, groupBy = g.group(s, depth, lone)
		if g.oneIn(4) {
			having = optional(" HAVING {}", g.lenient(s, 1))
		}
	}
	rows := s.withoutWindows()
	s.windows = g.oneIn(6)
	choosing := sortable && (need == oneRow || need == orderedRows || g.oneIn(3))
	head, tail, distinct := sql("SELECT "), nothing(), sortable && g.oneIn(8)
	items := g.items(s, types, depth, need)
	if choosing || distinct {
		makeCanonical(items)
	}
	if lone && !items.holds(isAggregate) {
		groupBy = sql(" GROUP BY ()")
	}
	switch {
	case distinct && choosing && g.oneIn(2):
		key := g.varying(rows, g.typeIn(rows), 0)
		head, tail = sql("SELECT DISTINCT ON ({}) ", key), g.ordering([]*node{key}, len(types), need)
		tail.optional = false
	case distinct && choosing:
		head, tail = sql("SELECT {}", optional("DISTINCT ")), g.ordering(nil, len(types), need)
	case distinct:
		head = sql("SELECT {}", optional("DISTINCT "))
	case choosing:
		tail = g.ordering(g.keys(rows, 1, 0), len(types), need)
	}
	clause := func(n *node) *node {
		n.context = func(item *node, wide bool) *node { return b.compute(item, groupBy, wide) }
		return n
	}
	return asQuery(sql("{}{}{}{}{}{}{}", clause(head), clause(items), b.from, b.where, clause(groupBy), clause(having), clause(tail)))
}

// compute returns a query for an expression over the block's rows or its groups.
func (b block) compute(item, groupBy *node, wide bool) *node {
	if !item.holds(isAggregate) {
		groupBy = nothing()
	}
	if wide {
		return product(item, b.sources, groupBy)
	}
	return sql("SELECT {}{}{}{}", item, b.from, b.where, groupBy)
}

func isAggregate(n *node) bool { return n.aggregate }

func (g *generator) items(s *scope, types []*sqlType, depth int, need need) *node {
	items := make([]*node, len(types))
	for i, t := range types {
		if tableForms[t] != nil && need != oneRow && g.oneIn(40) {
			items[i] = g.tableFunction(s.withoutWindows(), t)
		} else {
			items[i] = g.typed(s, t, depth)
		}
		if need == printedRows {
			items[i] = printed(items[i])
		}
	}
	return list(items)
}

func makeCanonical(items *node) {
	for i, item := range items.args {
		items.args[i] = canonical(item)
	}
}

// group returns the scope of a grouped query, and its GROUP BY.
func (g *generator) group(s *scope, depth int, lone bool) (*scope, *node) {
	grouped := &scope{input: s, outer: s.outer, common: s.common}
	if lone || g.oneIn(5) {
		return grouped, nothing()
	}
	keys := make([]*node, 1+g.IntN(3))
	for i := range keys {
		if keys[i] = pick(g.Rand, s.atoms); keys[i].typ == json || g.oneIn(2) {
			keys[i] = g.varying(&scope{atoms: s.atoms}, g.typeIn(s), g.IntN(depth+1))
			keys[i].fixed = true
		}
		grouped.atoms = append(grouped.atoms, canonical(keys[i]))
	}
	// Tarn folds a constant key, and so cannot tell it from an equal constant. docs/compatibility.md says so.
	if !g.oneIn(4) || slices.ContainsFunc(keys, (*node).isConstant) {
		grouped.key = keys
		return grouped, sql(" GROUP BY {}", list(keys))
	}
	flags := sql("grouping({})", list(keys)).of(integer)
	flags.aggregate = true
	grouped.atoms = append(grouped.atoms, flags)
	switch g.IntN(4) {
	case 0:
		return grouped, sql(" GROUP BY GROUPING SETS (({}), ({}), ())", list(keys), keys[0])
	case 1:
		return grouped, sql(" GROUP BY "+g.word("", "DISTINCT ")+"{}, ROLLUP ({})", keys[0], list(keys))
	}
	return grouped, sql(" GROUP BY "+g.word("ROLLUP", "CUBE")+" ({})", list(keys))
}

// ordering sorts by some keys and then by every column, so that rows which tie are alike.
func (g *generator) ordering(keys []*node, columns int, need need) *node {
	for _, i := range g.Perm(columns) {
		keys = append(keys, sql(strconv.Itoa(i+1)))
	}
	limit := nothing()
	switch count := (&node{typ: integer, fixed: true, value: &literal{text: strconv.Itoa(g.values.IntN(6)), bound: g.oneIn(2)}}); {
	case need == oneRow:
		limit = sql(" LIMIT 1" + g.word("", "", " OFFSET 1"))
	case g.oneIn(3):
		limit = optional(" LIMIT {}"+g.word("", "", " OFFSET 2"), count)
	case g.oneIn(6):
		limit = optional(g.word(" OFFSET {}", " FETCH FIRST ({}) ROWS ONLY", " FETCH FIRST ({}) ROWS WITH TIES"), count)
	}
	n := optional("{}{}", g.orderBy(keys), limit)
	n.ordered = true
	return n
}

func (g *generator) setOperation(s *scope, types []*sqlType, depth int, need need) *node {
	branch := func(types []*sqlType) *node {
		src := derived(g.name("r"), sql("({})", g.query(s, types, depth, anyRows)), types)
		items := make([]*node, len(types))
		for i, c := range src.columns {
			items[i] = padded(canonical(c))
		}
		if !slices.ContainsFunc(types, func(t *sqlType) bool { return t.canonical != "" || t == char }) {
			return src.entry.args[0]
		}
		return sql("(SELECT {} FROM {})", list(items), src.entry)
	}
	narrower := make([]*sqlType, len(types))
	for i, t := range types {
		narrower[i] = pick(g.Rand, t.narrower())
	}
	operator := func() string { return g.word(" UNION ", " UNION ", " INTERSECT ", " EXCEPT ") + g.word("", "ALL ") }
	body := sql(hole+operator()+hole, branch(types), branch(narrower))
	if g.oneIn(4) {
		body = sql("{}{}", body, optional(operator()+hole, branch(types)))
	}
	if need == printedRows && slices.Contains(types, numeric) {
		src := derived(g.name("r"), sql("({})", body), types)
		for i, c := range src.columns {
			src.columns[i] = printed(c)
		}
		body = sql("SELECT {} FROM {}", list(src.columns), src.entry)
	}
	if need == oneRow || need == orderedRows || g.oneIn(3) {
		return asQuery(sql("{}{}", body, g.ordering(nil, len(types), need)))
	}
	return asQuery(body)
}

func (g *generator) with(s *scope, types []*sqlType, depth int, need need) *node {
	common := relation{g.name("w"), g.columnTypes()}
	head := common.name + columnNames(len(common.types)) + " AS "
	var definition *node
	if g.oneIn(4) {
		definition = sql("WITH RECURSIVE "+head+"({}) ", g.recursion(common))
	} else {
		definition = sql("WITH "+head+g.word("", "", "MATERIALIZED ", "NOT MATERIALIZED ")+"({}) ", g.query(s, common.types, depth, anyRows))
	}
	s.common = append(slices.Clone(s.common), common)
	body := g.query(s, types, depth, need)
	n := asQuery(sql("{}{}", definition, body))
	n.context = func(item *node, _ bool) *node { return sql("{}SELECT {}", definition, item) }
	return n
}

// recursion counts its rounds in its first column.
func (g *generator) recursion(common relation) *node {
	seed, last := g.storedTable(), derived(g.name("r"), sql(common.name), common.types)
	first, next := []*node{seed.columns[1]}, []*node{sql("{} + 1", last.columns[0])}
	for _, t := range common.types[1:] {
		declared := t.name
		if t == numeric {
			declared = "numeric(20,4)"
		}
		value := func(src source) *node {
			return fixed("CAST({} AS "+declared+")", canonical(g.typed(&scope{atoms: src.columns}, t, 1)))
		}
		first, next = append(first, value(seed)), append(next, value(last))
	}
	start := sql("SELECT {} FROM {} WHERE {} < 4", list(first), seed.entry, seed.key)
	start.context = func(item *node, _ bool) *node { return product(item, []source{seed}, nothing()) }
	step := sql("SELECT {} FROM {} WHERE {} < 5", list(next), last.entry, last.columns[0])
	return sql("{} UNION "+g.word("", "ALL ")+hole, start, step)
}
