package sqlgen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

func (g *generator) node(n plan.Node) source {
	switch n := n.(type) {
	case *plan.Scan:
		if g.trino != nil {
			return g.trinoScan(n)
		}
		if n.ReadsTree() {
			return g.feed(n)
		}
		return g.scan(n)
	case *plan.PartScan:
		return g.part(n)
	case *plan.Values:
		return g.values(n)
	case *plan.Project:
		return g.project(n)
	case *plan.Filter:
		src := g.open(n.Input)
		src.where = append(src.where, g.condition(n.Condition))
		return src
	case *plan.Join:
		return g.join(n)
	case *plan.Aggregate:
		return g.aggregate(n)
	case *plan.Window:
		src := g.open(n.Input)
		return g.derive(src, n.Output(), append(g.columns(n.Input.Output()), g.measures(n.Measures)...))
	case *plan.Unnest:
		return g.unnest(n)
	case *plan.Sort:
		return g.sort(n)
	case *plan.SetOp:
		query, values := g.setOp(n, g.columnsSQL)
		return g.table(query, n.Columns, values)
	case *plan.With:
		return g.with(n)
	default:
		return g.commonScan(n.(*plan.CommonScan))
	}
}

// open returns n as a source to which any clause can still be added.
func (g *generator) open(n plan.Node) source {
	src := g.node(n)
	if src.tail != "" {
		return g.close(src, n)
	}
	return src
}

func (g *generator) close(src source, n plan.Node) source {
	columns := n.Output()
	return g.derive(src, columns, g.columns(columns))
}

// entry returns n as a source that is nothing but an entry of FROM.
func (g *generator) entry(n plan.Node) source {
	src := g.node(n)
	if src.with != "" || src.from == "" || src.where != nil || src.tail != "" {
		return g.close(src, n)
	}
	return src
}

func (g *generator) scan(n *plan.Scan) source {
	name := "s" + strconv.Itoa(len(g.scans))
	defineAll := func(qualifier string) {
		for i, c := range n.Columns {
			g.define(c, qualifier+g.fieldName(n.Fields[i]), storedOperand(c.Of, n.Statistics, n.Fields[i]))
		}
	}
	defineAll("")
	conditions := make([]string, len(n.Conditions))
	for i, condition := range n.Conditions {
		conditions[i] = g.condition(condition)
	}
	defineAll(name + ".")
	g.scans = append(g.scans, Scan{Scan: n, Name: name, Filter: strings.Join(conditions, " AND "), Coded: g.offerCodes(n, name+".")})
	return source{from: name}
}

func (g *generator) feed(n *plan.Scan) source {
	name := "feed" + strconv.Itoa(len(g.feeds))
	g.feeds = append(g.feeds, Scan{Scan: n, Name: name})
	src := g.input(name, n.Columns)
	for i, c := range n.Columns {
		g.define(c, g.operands[c].SQL, storedOperand(c.Of, n.Statistics, n.Fields[i]))
	}
	return src
}

func (g *generator) part(n *plan.PartScan) source {
	at := slices.IndexFunc(g.parts, func(p Part) bool { return p.Part == n.Part })
	if at < 0 {
		at = len(g.parts)
		g.parts = append(g.parts, Part{n.Part, "part" + strconv.Itoa(at)})
	}
	src := g.input(g.parts[at].Name, n.Columns)
	for i, digits := range n.Part.Digits {
		o := g.operands[n.Columns[i]]
		o.Digits = digits
		g.operands[n.Columns[i]] = o
	}
	return src
}

// input reads a spool that the step is given.
func (g *generator) input(name string, columns []*plan.Column) source {
	alias := g.alias()
	for i, c := range columns {
		g.define(c, alias+".c"+strconv.Itoa(i), storedOperand(c.Of, nil, 0))
	}
	return source{from: name + " AS " + alias}
}

func isComputed(e plan.Expr) bool {
	_, constant := e.(*plan.Const)
	return !constant
}

func (g *generator) values(n *plan.Values) source {
	switch {
	case plan.IsOneRow(n):
		return source{}
	case len(n.Rows) == 1:
		return g.derive(source{}, n.Columns, g.exprs(n.Rows[0]))
	case len(n.Rows) > plan.LongList && len(n.Columns) > 0 && !plan.Uses(n, isComputed):
		name := g.alias() + "_list"
		g.lists = append(g.lists, List{n, name})
		return g.input(name, n.Columns)
	case len(n.Rows) == 0:
		nulls := make([]function.Operand, len(n.Columns))
		for i, c := range n.Columns {
			nulls[i] = g.expr(&plan.Const{Of: c.Of})
		}
		return g.derive(source{where: []string{"false"}}, n.Columns, nulls)
	}
	rows, byColumn := make([]string, len(n.Rows)), make([][]function.Operand, len(n.Columns))
	for r, row := range n.Rows {
		values := g.exprs(row)
		rows[r] = "(" + list(sqlOf(values)) + ")"
		for i, v := range values {
			byColumn[i] = append(byColumn[i], v)
		}
	}
	alias := g.alias()
	for i, c := range n.Columns {
		g.define(c, alias+"."+columnName(c), oneOf(byColumn[i]))
	}
	return source{from: fmt.Sprintf("(VALUES %s) AS %s(%s)", list(rows), alias, list(columnNames(n.Columns)))}
}

func columnNames(columns []*plan.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = columnName(c)
	}
	return names
}

var joinWords = [...]string{
	ast.InnerJoin: " JOIN ", ast.LeftJoin: " LEFT JOIN ", ast.RightJoin: " RIGHT JOIN ", ast.FullJoin: " FULL JOIN ",
}

func (g *generator) join(n *plan.Join) source {
	if unnested := withoutLateralJoin(n); unnested != nil {
		return g.node(unnested)
	}
	n = lateralIfEntangled(n)
	left := g.entry(n.Left)
	rightNode, on := n.Right, n.On
	if n.Kind == ast.LeftJoin && on != nil && n.Lateral {
		// The engine takes only simple conditions on a lateral outer join.
		rightNode, on = &plan.Filter{Input: rightNode, Condition: on}, nil
	}
	right := g.entry(rightNode)
	if right.joined && n.Lateral {
		right = g.close(right, rightNode)
	} else if right.joined {
		right.from = "(" + right.from + ")"
	}
	switch {
	case on != nil && n.Lateral && plan.Contains(on, plan.IsSubquery): // The engine takes none in the ON of such a join.
		return source{from: left.from + " CROSS JOIN " + right.from, where: []string{g.condition(on)}, joined: true}
	case on != nil:
		return source{from: left.from + joinWords[n.Kind] + right.from + " ON " + g.condition(on), joined: true}
	case n.Kind == ast.InnerJoin:
		return source{from: left.from + " CROSS JOIN " + right.from, joined: true}
	}
	return source{from: left.from + joinWords[n.Kind] + right.from + " ON true", joined: true}
}

// lateralIfEntangled makes a lateral join of an outer one that has several subqueries in its
// condition, of which one reads both sides or compares another. The engine cannot always plan it otherwise.
func lateralIfEntangled(n *plan.Join) *plan.Join {
	subqueries := plan.Subqueries(n)
	entangled := func(s *plan.Subquery) bool {
		return plan.Reads(s, n.Left.Output()) && plan.Reads(s, n.Right.Output()) ||
			slices.ContainsFunc(s.Args, func(e plan.Expr) bool { return plan.Contains(e, plan.IsSubquery) })
	}
	switch {
	case len(subqueries) < 2 || !slices.ContainsFunc(subqueries, entangled):
	case n.Kind == ast.LeftJoin:
		return &plan.Join{Kind: ast.LeftJoin, Left: n.Left, Right: n.Right, On: n.On, Lateral: true}
	case n.Kind == ast.RightJoin:
		return &plan.Join{Kind: ast.LeftJoin, Left: n.Right, Right: n.Left, On: n.On, Lateral: true}
	}
	return n
}

func (g *generator) aggregate(n *plan.Aggregate) source {
	src := g.open(n.Input)
	keysOf := func(columns []*plan.Column) string { return list(g.groupKeys(g.columns(columns))) }
	values := g.columns(n.Keys)
	for i, key := range g.groupKeys(values) {
		switch {
		case key == values[i].SQL:
		case key == g.codes[values[i].SQL]:
			values[i] = g.decoded(values[i])
		case n.Sets == nil:
			values[i].SQL = "first(" + values[i].SQL + ")"
		default:
			values[i].SQL = fmt.Sprintf("CASE WHEN GROUPING(%s) = 0 THEN first(%s) END", key, values[i].SQL)
		}
	}
	values = append(values, g.measures(n.Measures)...)
	for _, grouping := range n.Groupings {
		values = append(values, function.Operand{SQL: cast("GROUPING("+keysOf(grouping.Keys)+")", grouping.Column.Of)})
	}
	switch {
	case n.Sets != nil:
		sets := make([]string, len(n.Sets))
		for i, set := range n.Sets {
			sets[i] = "(" + keysOf(set) + ")"
		}
		src.tail = " GROUP BY GROUPING SETS (" + list(sets) + ")"
	case len(n.Keys) > 0:
		src.tail = " GROUP BY " + keysOf(n.Keys)
	case len(n.Measures) == 0:
		src.tail = " GROUP BY ()"
	}
	return g.derive(src, n.Output(), values)
}

func (g *generator) columnsSQL(columns []*plan.Column) []string { return sqlOf(g.columns(columns)) }

func (g *generator) sort(n *plan.Sort) source {
	src := g.open(n.Input)
	src.tail = prefixed(" ORDER BY ", g.sortKeys(n.Keys))
	if g.trino != nil {
		src.tail += trinoLimits(n)
		return src
	}
	if n.Limit != nil {
		src.tail += " LIMIT " + g.expr(n.Limit).SQL
	}
	if n.Offset != nil {
		src.tail += " OFFSET " + g.expr(n.Offset).SQL
	}
	return src
}

func (g *generator) sortKeys(keys []plan.SortKey) string {
	items := make([]string, len(keys))
	for i, key := range keys {
		direction, nulls := " ASC", " NULLS LAST"
		if key.Descending {
			direction = " DESC"
		}
		if key.NullsFirst {
			nulls = " NULLS FIRST"
		}
		items[i] = function.SortKey(g.expr(key.Expr), &g.callbacks) + direction + nulls
	}
	return list(items)
}

// setOp returns the query, with the select lists that items writes, and what is known of each column.
func (g *generator) setOp(n *plan.SetOp, items func([]*plan.Column) []string) (string, []function.Operand) {
	queries, byColumn := make([]string, len(n.Branches)), make([][]function.Operand, len(n.Columns))
	for b, branch := range n.Branches {
		src := g.node(branch.Input)
		named := items(branch.Columns)
		for i, c := range n.Columns {
			named[i] += " AS " + columnName(c)
			byColumn[i] = append(byColumn[i], g.expr(branch.Columns[i]))
		}
		queries[b] = "(" + src.query(named) + ")"
	}
	values := make([]function.Operand, len(n.Columns))
	for i := range values {
		values[i] = oneOf(byColumn[i])
	}
	word := " " + strings.ToUpper(n.Op) + " "
	if n.All {
		word += "ALL "
	}
	return strings.Join(queries, word), values
}

func commonName(t *plan.CommonTable) string { return "w" + strconv.Itoa(t.ID) }

func (g *generator) with(n *plan.With) source {
	definitions := make([]string, len(n.Tables))
	for i, t := range n.Tables {
		definitions[i] = g.commonTable(t)
	}
	src := g.node(n.Input)
	if len(definitions) == 0 {
		return src
	}
	if src.with != "" {
		src = g.close(src, n.Input)
	}
	src.with = "WITH "
	if slices.ContainsFunc(n.Tables, func(t *plan.CommonTable) bool { return t.Recursive }) {
		src.with += "RECURSIVE "
	}
	src.with += list(definitions) + " "
	return src
}

func (g *generator) commonTable(t *plan.CommonTable) string {
	if t.Recursive {
		for _, c := range t.Body.Columns {
			g.define(c, "", storedOperand(c.Of, nil, 0))
		}
		return commonName(t) + " AS (" + g.recursiveUnion(t) + ")"
	}
	src := g.node(t.Body.Input)
	var items []string
	for i, c := range t.Body.Columns {
		if !slices.Contains(t.Body.Columns[:i], c) {
			items = append(items, g.expr(c).SQL+" AS "+columnName(c))
		}
	}
	mode := ""
	switch {
	case t.Materialized != nil && *t.Materialized, t.Readers > 1 && plan.Uses(t.Body.Input, plan.IsVolatile):
		mode = "MATERIALIZED "
	case t.Materialized != nil:
		mode = "NOT MATERIALIZED "
	}
	return commonName(t) + " AS " + mode + "(" + src.query(items) + ")"
}

func (g *generator) commonScan(n *plan.CommonScan) source {
	alias := g.alias()
	for i, c := range n.Columns {
		g.define(c, alias+"."+columnName(n.Sources[i]), g.expr(n.Sources[i]))
	}
	return source{from: commonName(n.Table) + " AS " + alias}
}
