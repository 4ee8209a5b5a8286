package deparse

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// line starts a new one.
func (w *writer) line(indent int) string { return "\n" + strings.Repeat(" ", w.indent+indent) }

func (w *writer) nested(q *ast.Query) (string, source) {
	const step = 8
	w.indent += step
	defer func() { w.indent -= step }()
	return w.query(q, nil)
}

func (w *writer) subquery(q *ast.Query) term {
	text, result := w.nested(q)
	var of types.Type
	if len(result.fields) == 1 {
		of = result.fields[0].of
	}
	return atom("("+text+")", of)
}

// output is an entry of a select list, after * has been expanded.
type output struct {
	term
	name, printed string // As the text knows it, and as the result does.
}

// query prints q and describes its result, whose leading columns are given names.
func (w *writer) query(q *ast.Query, names []string) (text string, result source) {
	outer := w.scope
	defer func() { w.scope = outer }()
	w.scope = &scope{outer: outer}
	if q.With != nil {
		text = w.with(q.With)
	}
	body, columns, open := w.body(q.Body, names)
	text += body
	if q.OrderBy != nil {
		_, simple := q.Body.(*ast.Select)
		text += w.line(2) + "ORDER BY " + list(q.OrderBy, func(item ast.OrderItem) string {
			return w.sortKey(item.Expr, columns, simple) + direction(item.Descending, item.NullsFirst)
		})
	}
	if q.Offset != nil {
		text += w.line(1) + "OFFSET " + w.expr(q.Offset).within(castLevel)
	}
	if q.WithTies {
		text += w.line(1) + "FETCH FIRST (" + w.text(q.Limit) + ") ROWS WITH TIES"
	} else if q.Limit != nil {
		text += w.line(1) + "LIMIT " + w.text(q.Limit)
	}
	w.unprintable = w.unprintable || q.Locks != nil || q.Percent || q.Temporal != nil
	result.open = open
	for _, c := range columns {
		result.fields = append(result.fields, field{name: c.printed, printed: c.printed, of: c.of})
	}
	return text, result
}

func (w *writer) with(with *ast.With) string {
	s := w.scope
	return " WITH " + when(with.Recursive, "RECURSIVE ") + list(with.Tables, func(table ast.CommonTable) string {
		if table.Query == nil {
			w.unprintable = true
			return ""
		}
		common := &source{name: table.Name.Name, fields: outputs(table.Columns), open: true}
		if with.Recursive {
			s.common = append(s.common, common)
		}
		text, result := w.nested(table.Query)
		copy(result.fields, common.fields)
		common.fields, common.open = result.fields, result.open
		s.common = append(s.common, common)
		var materialized string
		if table.Materialized != nil {
			materialized = when(!*table.Materialized, "NOT ") + "MATERIALIZED "
		}
		return Ident(table.Name.Name) + columnAliases(table.Columns) + " AS " + materialized + "(" + w.line(8) + text + w.line(8) + ")"
	}) + w.line(0)
}

// body prints a query without its outer clauses, and leaves in the scope the names that those can use.
func (w *writer) body(body ast.QueryBody, names []string) (text string, columns []output, open bool) {
	switch body := body.(type) {
	case *ast.Select:
		return w.selection(body, names)
	case *ast.Values:
		for i := range body.Rows[0] {
			name := "column" + strconv.Itoa(i+1)
			columns = append(columns, output{name: name, printed: name})
		}
		return " VALUES " + list(body.Rows, func(row []ast.Expr) string { return "(" + list(row, w.text) + ")" }), columns, false
	case *ast.SetOp:
		text, columns, open = w.operand(body.Left, names, body)
		right, _, _ := w.operand(body.Right, names, nil)
		for i := range columns {
			columns[i].term = term{}
		}
		return text + w.line(0) + strings.ToUpper(body.Op) + when(body.All, " ALL") + w.line(0) + right, columns, open
	}
	text, result := w.query(body.(*ast.Query), names)
	for _, f := range result.fields {
		columns = append(columns, output{name: f.name, printed: f.printed})
	}
	return "(" + text + ")", columns, result.open
}

// operand prints a side of a set operation. The left side is given that operation.
func (w *writer) operand(body ast.QueryBody, names []string, leftOf *ast.SetOp) (text string, columns []output, open bool) {
	outer := w.scope
	defer func() { w.scope = outer }()
	w.scope = &scope{outer: outer, qualify: true}
	text, columns, open = w.body(body, names)
	if inner, ok := body.(*ast.SetOp); ok && (leftOf == nil || inner.Op != leftOf.Op) {
		text = "(" + text + ")"
	}
	return text, columns, open
}

func (w *writer) selection(s *ast.Select, names []string) (text string, columns []output, open bool) {
	_, single := first(s.From).(*ast.TableRef)
	w.scope.qualify = w.scope.qualify || len(s.From) > 1 || !single || w.indent > 0
	from := joined(s.From, ","+w.line(4), func(item ast.TableExpr) string {
		text, fields := w.tableExpr(item, false)
		w.scope.fields = slices.Concat(w.scope.fields, fields)
		return text
	})
	columns, open = w.selectList(s.Items)
	for i := range columns {
		if columns[i].printed = columns[i].name; i < len(names) && !open {
			columns[i].printed = names[i]
		}
	}
	text = " SELECT" + when(s.Distinct || s.DistinctOn != nil, " DISTINCT")
	if s.DistinctOn != nil {
		text += " ON (" + list(s.DistinctOn, func(e ast.Expr) string { return w.sortKey(e, columns, true) }) + ")"
	}
	text += " " + joined(columns, ","+w.line(4), func(c output) string {
		return c.text + when(c.printed != "" && (c.column == nil || c.column.printed != c.printed), " AS "+Ident(c.printed))
	})
	clause := func(indent int, keyword string, e ast.Expr) {
		if e != nil {
			text += w.line(indent) + keyword + " " + w.text(e)
		}
	}
	text += when(from != "", w.line(3)+"FROM "+from)
	clause(2, "WHERE", s.Where)
	if s.GroupBy != nil {
		text += w.line(2) + "GROUP BY " + when(s.GroupByDistinct, "DISTINCT ") + w.grouping(s.GroupBy, columns)
	}
	clause(1, "HAVING", s.Having)
	if s.Windows != nil {
		text += w.line(2) + "WINDOW " + list(s.Windows, func(n ast.NamedWindow) string { return Ident(n.Name.Name) + " AS " + w.window(n.Window) })
	}
	clause(1, "QUALIFY", s.Qualify)
	w.unprintable = w.unprintable || s.Normalize != nil || s.Expand != nil || s.GroupByTime != nil
	// QUALIFY may use an output's name, which must then stay.
	w.unprintable = w.unprintable || s.Sample != nil || s.Qualify != nil && slices.ContainsFunc(columns, func(c output) bool { return c.name != c.printed })
	return text, columns, open
}

func first[T any](items []T) (item T) {
	if len(items) > 0 {
		return items[0]
	}
	return item
}

// selectList prints each output. It is open if a * stands for columns that are not known.
func (w *writer) selectList(items []ast.SelectItem) (columns []output, open bool) {
	for _, item := range items {
		star, isStar := item.Expr.(*ast.Star)
		if selected, ok := item.Expr.(*ast.Field); ok && selected.Name == "" {
			columns, open = append(columns, output{term: w.expr(selected)}), true
			continue
		}
		if !isStar {
			columns = append(columns, output{term: w.expr(item.Expr), name: item.Name()})
			continue
		}
		fields, unknown := w.scope.fields, w.scope.isOpen()
		if len(star.Qualifier) > 0 {
			from := w.scope.source(star.Qualifier[len(star.Qualifier)-1])
			if unknown = from == nil || from.open; from != nil {
				fields = from.fields
			}
		}
		if unknown || repeatsAName(fields) {
			columns, open = append(columns, output{term: w.expr(star)}), true
			continue
		}
		for i, f := range fields {
			columns = append(columns, output{term: w.fieldTerm(&fields[i]), name: f.name})
		}
	}
	return columns, open
}

// repeatsAName reports whether some of the columns cannot be told apart by name.
func repeatsAName(fields []field) bool {
	seen := map[string]bool{}
	for _, f := range fields {
		seen[f.qualified()] = true
	}
	return len(seen) < len(fields)
}

// sortKey prints a key of ORDER BY or DISTINCT ON, in which a bare name means an output before a table's column.
func (w *writer) sortKey(e ast.Expr, columns []output, simple bool) string {
	at := outputNamed(e, columns)
	switch {
	case at >= 0 && (!simple || columns[at].column == nil):
		return w.place(e, columns, at)
	case at >= 0:
		return unambiguous(columns[at].term, columns)
	}
	return unambiguous(w.expr(e), columns)
}

// place prints the position of an output, if that is known.
func (w *writer) place(e ast.Expr, columns []output, at int) string {
	if slices.ContainsFunc(columns[:at], func(c output) bool { return c.name == "" }) {
		return Ident(e.(*ast.ColumnRef).Last())
	}
	return strconv.Itoa(at + 1)
}

func outputNamed(e ast.Expr, columns []output) int {
	name, ok := e.(*ast.ColumnRef)
	if !ok || len(name.Parts) > 1 {
		return -1
	}
	return slices.IndexFunc(columns, func(c output) bool { return c.name == name.Last() })
}

// unambiguous qualifies a column whose name is also that of another output.
func unambiguous(t term, columns []output) string {
	if t.column != nil && slices.ContainsFunc(columns, func(c output) bool { return c.printed == t.column.printed && c.text != t.text }) {
		return t.column.qualified()
	}
	return t.text
}

var groupWords = [...]string{ast.GroupRollup: "ROLLUP", ast.GroupCube: "CUBE", ast.GroupSets: "GROUPING SETS "}

func (w *writer) grouping(items []ast.GroupItem, columns []output) string {
	key := func(e ast.Expr) string {
		if at := outputNamed(e, columns); at >= 0 && named(w.scope.fields, columns[at].name) == nil && !w.scope.isOpen() {
			return w.place(e, columns, at)
		}
		return w.text(e)
	}
	return list(items, func(item ast.GroupItem) string {
		switch {
		case item.Kind != ast.GroupExprs:
			return groupWords[item.Kind] + "(" + w.grouping(item.Items, columns) + ")"
		case len(item.Exprs) == 1:
			return key(item.Exprs[0])
		}
		return "(" + list(item.Exprs, key) + ")"
	})
}
