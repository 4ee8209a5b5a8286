// Package sqlgen writes a plan as SQL for the column engine.
//
// Every name in that SQL is generated and qualified, and every constant goes
// through [types.Literal], so no text of a user's is ever read as SQL. Joins and
// their filters stay in one SELECT, where the engine is free to reorder them.
package sqlgen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// SQL is a generated query, which does not start with WITH, and what it needs.
type SQL struct {
	Text      string
	Scans     []Scan
	Feeds     []Scan // Those whose rows come from BFS, as columns c0, c1 and so on.
	Parts     []Part
	Lists     []List
	Callbacks []function.Callback
	// Dimensions name those of Parts that a table operator at the root has. Text is then its input.
	Dimensions []string
	Digits     []int // What is proved of each column of the result; see [function.Operand].
}

// Scan is a table that the query reads by Name.
type Scan struct {
	*plan.Scan
	Name   string
	Filter string           // The scan's conditions, over unqualified columns; empty if it has none.
	Coded  []schema.FieldID // Those whose [schema.FieldID.Codes] the query may read too.
}

// Part is a part that the query reads by Name, as columns c0, c1 and so on.
type Part struct {
	Part *plan.Part
	Name string
}

// List is rows of constants that the query reads by Name, as columns c0, c1 and so on.
type List struct {
	*plan.Values
	Name string
}

// Generate writes q. A scan's columns are called by fieldName.
func Generate(q *plan.Query, env *types.Env, fieldName func(schema.FieldID) string) SQL {
	g := &generator{env: env, fieldName: fieldName, operands: map[*plan.Column]function.Operand{}, guards: map[*plan.Call]string{}, codes: map[string]string{}}
	var src source
	var dimensions []string
	columns := q.Columns
	if n, ok := q.Input.(*plan.Operate); ok {
		src, columns, dimensions = g.operate(n)
	} else {
		src = g.node(q.Input)
	}
	if strings.Contains(src.tail, " ORDER BY ") { // The engine would sort a key's cast beside the key.
		src = g.derive(src, columns, g.columns(columns))
	}
	text := src.query(g.exactly(columns))
	if src.with != "" {
		text = "SELECT * FROM (" + text + ")"
	}
	var digits []int
	for _, o := range g.columns(q.Columns) {
		digits = append(digits, o.Digits)
	}
	return SQL{Text: text, Digits: digits, Scans: g.scans, Feeds: g.feeds, Parts: g.parts, Lists: g.lists, Callbacks: g.callbacks.List, Dimensions: dimensions}
}

type generator struct {
	env       *types.Env
	fieldName func(schema.FieldID) string
	operands  map[*plan.Column]function.Operand // How the SELECT being written reads each column.
	codes     map[string]string                 // From the SQL of a column to that of its codes.
	scans     []Scan
	feeds     []Scan
	parts     []Part
	lists     []List
	callbacks function.Callbacks
	aliases   int
	trino     *trino // Nil if the SQL is for the engine.
	// conditional is set inside an expression that may not use all of its arguments.
	conditional bool
	// branch holds the tests that lead to the CASE branch being written, in the current SELECT.
	branch []string
	// guards holds the condition under which a call in a subquery is needed.
	guards map[*plan.Call]string
}

// source is a SELECT without its select list.
type source struct {
	with   string
	from   string
	where  []string
	tail   string // GROUP BY, ORDER BY or LIMIT.
	joined bool
}

func (s source) query(items []string) string {
	if len(items) == 0 {
		items = []string{"1"}
	}
	return s.with + "SELECT " + list(items) + prefixed(" FROM ", s.from) +
		prefixed(" WHERE ", strings.Join(s.where, " AND ")) + s.tail
}

func list(items []string) string { return strings.Join(items, ", ") }

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func columnName(c *plan.Column) string { return "c" + strconv.Itoa(c.ID) }

func (g *generator) alias() string {
	g.aliases++
	return "t" + strconv.Itoa(g.aliases)
}

// define makes column readable as sql, with what is known of the value that it holds.
func (g *generator) define(column *plan.Column, sql string, like function.Operand) {
	g.operands[column] = function.Operand{SQL: sql, Type: column.Of, Digits: like.Digits, Narrow: like.Narrow, Spelling: like.Spelling}
}

// derive closes src as a subquery that computes columns from values.
func (g *generator) derive(src source, columns []*plan.Column, values []function.Operand) source {
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = values[i].SQL + " AS " + columnName(c)
	}
	codes, arrive := g.carryCodes(columns, values)
	defer arrive()
	return g.table(src.query(append(items, codes...)), columns, values)
}

// table reads a query whose columns are named for columns, and hold values.
func (g *generator) table(query string, columns []*plan.Column, values []function.Operand) source {
	alias := g.alias()
	for i, c := range columns {
		g.define(c, alias+"."+columnName(c), values[i])
	}
	return source{from: "(" + query + ") AS " + alias}
}

func (g *generator) columns(columns []*plan.Column) []function.Operand {
	values := make([]function.Operand, len(columns))
	for i, c := range columns {
		values[i] = g.expr(c)
	}
	return values
}

// exactly returns the columns in precisely their engine types.
func (g *generator) exactly(columns []*plan.Column) []string {
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = cast(g.expr(c).SQL, c.Of)
	}
	return items
}

func cast(sql string, t types.Type) string { return fmt.Sprintf("CAST(%s AS %s)", sql, t.Engine()) }

// keys returns what the engine must compare for values to be ordered and equal as in PostgreSQL.
func (g *generator) keys(values []function.Operand) []string {
	sql := make([]string, len(values))
	for i, v := range values {
		sql[i] = function.SortKey(v, &g.callbacks)
	}
	return sql
}

func sqlOf(values []function.Operand) []string {
	sql := make([]string, len(values))
	for i, v := range values {
		sql[i] = v.SQL
	}
	return sql
}
