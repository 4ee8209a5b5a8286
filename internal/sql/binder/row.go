package binder

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// No type holds a row. A row is taken apart here, by each construct that can use one.

func rowAsValue(at ast.Node) failure {
	return unsupported(at, "a row as a value").hint("Select its columns, pass it to to_jsonb, or cast it to text.")
}

// wholeTable returns the entry of FROM that e names as t or t.*, if it does.
func (s *scope) wholeTable(e ast.Expr) *ast.Star {
	switch e := e.(type) {
	case *ast.Star:
		if len(e.Qualifier) > 0 {
			return e
		}
	case *ast.ColumnRef:
		if len(e.Parts) > 1 || slices.Contains(fieldNames(s.aliases), e.Last()) {
			return nil
		}
		if _, _, isColumn := s.lookup(e.Last(), e); isColumn || !s.hasTable(e.Last()) {
			return nil
		}
		if _, t := s.table(e.Parts, e); !t.scalar {
			return &ast.Star{Pos: e.Pos, Qualifier: e.Parts}
		}
	}
	return nil
}

func (s *scope) isRow(e ast.Expr) bool {
	_, written := e.(*ast.Row)
	return written || s.wholeTable(e) != nil
}

// rowFields binds an expression for which [scope.isRow] holds.
func (b *Binder) rowFields(e ast.Expr, s *scope) []field {
	if star := s.wholeTable(e); star != nil {
		return s.star(star)
	}
	var fields []field
	for _, part := range e.(*ast.Row).Fields {
		var values []plan.Expr
		if star, ok := part.(*ast.Star); ok {
			values = fieldExprs(s.star(star))
		} else {
			values = append(values, b.expr(part, s))
		}
		for _, value := range values {
			fields = append(fields, field{name: "f" + strconv.Itoa(len(fields)+1), expr: value})
		}
	}
	for i, name := range e.(*ast.Row).Names {
		fields[i].name = name
	}
	return fields
}

func fieldExprs(fields []field) []plan.Expr {
	exprs := make([]plan.Expr, len(fields))
	for i, f := range fields {
		exprs[i] = f.expr
	}
	return exprs
}

// row binds the fields of a row, or a value as a row of one.
func (b *Binder) row(e ast.Expr, s *scope) []plan.Expr {
	if !s.isRow(e) {
		return []plan.Expr{b.expr(e, s)}
	}
	fields := b.rowFields(e, s)
	if len(fields) == 0 {
		panic(unsupported(e, "a row of no values"))
	}
	return fieldExprs(fields)
}

// comparedRow is as row, but a subquery that stands opposite a row is one too.
func (b *Binder) comparedRow(e, opposite ast.Expr, s *scope) []plan.Expr {
	if q, ok := e.(*ast.Subquery); ok && s.isRow(opposite) {
		return b.subqueryRow(q, s)
	}
	return b.row(e, s)
}

// subqueryRow returns a scalar subquery for each of q's columns.
func (b *Binder) subqueryRow(q *ast.Subquery, s *scope) []plan.Expr {
	var values []plan.Expr
	for i, width := 0, 1; i < width; i++ {
		// Each has a plan of its own, because the planner prunes plans in place.
		rows := b.settle(b.subquery(q.Query, s))
		if width = len(rows.Columns); width == 0 {
			panic(errorAt(q, sqlerr.SyntaxError, "this subquery must return a column"))
		}
		if width > 1 && plan.Uses(rows.Input, plan.IsVolatile) {
			panic(unsupported(q, "a volatile subquery as a row"))
		}
		values = append(values, &plan.Subquery{Input: rows.Input, Columns: rows.Columns[i : i+1], Of: rows.Columns[i].Of})
	}
	return values
}

// unlessPadding returns value, or NULL where an outer join made up the row e.
func (s *scope) unlessPadding(e ast.Expr, value plan.Expr) plan.Expr {
	star := s.wholeTable(e)
	if star == nil {
		return value
	}
	_, t := s.table(star.Qualifier, star)
	return t.unlessPadding(value, e)
}

func (t table) unlessPadding(value plan.Expr, at ast.Node) plan.Expr {
	if t.present != nil {
		return choose([]plan.Expr{t.present(at)}, []plan.Expr{value}, &plan.Const{Of: value.Type()})
	}
	return value
}

// pad notes that an outer join can make up rows for the tables of *side.
// The column that tells them apart is added only if something asks for it.
func (b *Binder) pad(side *plan.Node, tables []table) {
	var marker *plan.Column
	present := func(ast.Node) plan.Expr {
		if marker == nil {
			marked := b.extend(*side)
			marker = marked.add("row", boolean(true))
			*side = marked.node()
		}
		return marker
	}
	for i, t := range tables {
		if t.present == nil {
			tables[i].present = present
		}
	}
}

// sealed returns n for use above a node that has already listed its input's columns.
func (n names) sealed() names {
	n.tables = slices.Clone(n.tables)
	for i, t := range n.tables {
		if t.present != nil {
			n.tables[i].present = func(at ast.Node) plan.Expr { panic(rowAsValue(at)) }
		}
	}
	return n
}

func (b *Binder) rowAsText(e ast.Expr, s *scope) plan.Expr {
	return s.unlessPadding(e, b.apply(function.RowText, e, fieldExprs(b.rowFields(e, s))...))
}

func (b *Binder) rowAsJSON(e ast.Expr, s *scope) plan.Expr {
	var pairs []plan.Expr
	for _, f := range b.rowFields(e, s) {
		pairs = append(pairs, text(f.name), f.expr)
	}
	return s.unlessPadding(e, b.apply(function.RowJSON, e, pairs...))
}

// jsonMakers are the functions that take a row as the JSON object of its fields.
var jsonMakers = strings.Fields(`row_to_json to_json to_jsonb array_to_json json_agg jsonb_agg json_object_agg
	jsonb_object_agg json_build_object jsonb_build_object json_build_array jsonb_build_array`)

// arguments binds those of a call, and returns the function to apply to them.
func (b *Binder) arguments(e *ast.Call, s *scope) (name string, args []plan.Expr) {
	name = functionName(e)
	if last := len(e.Args) - 1; last >= 0 {
		if rest, ok := e.Args[last].(*ast.Variadic); ok {
			return name, b.spreadVariadic(name, b.exprs(e.Args[:last], s), rest, s)
		}
	}
	ofRow := len(e.Args) == 1 && s.isRow(e.Args[0])
	switch {
	case name == "count" && ofRow:
		return function.CountRows, append([]plan.Expr{s.unlessPadding(e.Args[0], boolean(true))}, b.row(e.Args[0], s)...)
	case !slices.Contains(jsonMakers, name):
		return name, b.exprs(e.Args, s)
	}
	for _, arg := range e.Args {
		args = append(args, b.jsonArgument(arg, strings.Contains(name, "jsonb"), s))
	}
	switch {
	case name == "row_to_json" && ofRow:
		name = "to_json"
	case name == "json_agg" && ofRow:
		name = function.RowsJSON
	}
	return name, args
}

func (b *Binder) jsonArgument(e ast.Expr, jsonb bool, s *scope) plan.Expr {
	if call, ok := e.(*ast.Call); ok && functionName(call) == "array_agg" && len(call.Args) == 1 && s.isRow(call.Args[0]) {
		ofObjects := *call
		ofObjects.Args = []ast.Expr{&ast.Call{Pos: call.Pos, Name: ast.Name{Parts: []string{"to_json"}}, Args: call.Args}}
		e = &ofObjects
	}
	switch {
	case !s.isRow(e):
		return b.expr(e, s)
	case jsonb:
		return b.cast(b.rowAsJSON(e, s), types.Of(types.JSONB), function.Explicit, e)
	}
	return b.rowAsJSON(e, s)
}

// selectedFields binds (x).name, or (x).* if the name is empty.
func (b *Binder) selectedFields(e *ast.Field, s *scope) []field {
	var fields []field
	if call, ok := e.Operand.(*ast.Call); ok && isSetReturning(call) {
		for _, c := range b.series(call, s) {
			fields = append(fields, field{name: c.Name, expr: c})
		}
	} else if s.isRow(e.Operand) {
		fields = b.rowFields(e.Operand, s)
	} else if fields = s.members(e.Operand); fields == nil {
		panic(errorAt(e, sqlerr.WrongObjectType, "a value of type %s has no fields", b.expr(e.Operand, s).Type().Name()))
	}
	if e.Name == "" {
		return fields
	}
	f, ok := findField(fields, e.Name, e)
	if !ok {
		panic(suggest(errorAt(e, sqlerr.UndefinedColumn, "the row has no field named %q", e.Name), e.Name, fieldNames(fields)))
	}
	return []field{f}
}

// spreadRows turns ORDER BY (a, b) into ORDER BY a, b. Inside a row, NULL is greatest.
func spreadRows(items []ast.OrderItem) []ast.OrderItem {
	var spread []ast.OrderItem
	for _, item := range items {
		row, ok := item.Expr.(*ast.Row)
		if !ok {
			spread = append(spread, item)
			continue
		}
		for _, e := range row.Fields {
			if _, constant := e.(*ast.Literal); !constant {
				spread = append(spread, ast.OrderItem{Expr: e, Descending: item.Descending, NullsFirst: item.Descending})
			}
		}
	}
	return spread
}

// records binds json_to_record, json_to_recordset and their jsonb forms, whose columns the alias defines.
func (b *Binder) records(f *ast.TableFunction, s *scope) (plan.Node, []field) {
	name := functionName(f.Call)
	kind, shape, _ := strings.Cut(name, "_to_")
	if kind != "json" && kind != "jsonb" || shape != "record" && shape != "recordset" || len(f.Call.Args) != 1 || f.Ordinality {
		panic(errorAt(f, sqlerr.SyntaxError, "this call of %s takes no list of column definitions", name))
	}
	refuseAggregateSyntax(f.Call)
	object := b.assignable(b.expr(f.Call.Args[0], s), resolveType(ast.TypeName{Name: kind}), name, f.Call.Args[0])
	var input plan.Node = plan.OneRow()
	if shape == "recordset" {
		elements := b.newSeries(b.resolve(kind+"_array_elements", []plan.Expr{object}, nil, f), name)
		input, object = &plan.Unnest{Input: input, Series: []plan.Series{elements}}, elements.Columns[0]
	}
	values, columnNames := make([]plan.Expr, len(f.Types)), make([]string, len(f.Types))
	for i, written := range f.Types {
		t, reader := resolveType(written), function.RecordText
		switch {
		case t.Array:
			reader = function.RecordArray
		case t.Kind == types.JSON || t.Kind == types.JSONB:
			reader = function.RecordJSON
		}
		columnNames[i] = f.Alias.Columns[i].Name
		context := function.Explicit
		if t.Element().IsString() {
			context = function.Assignment // What is too long is an error.
		}
		values[i] = b.cast(b.apply(reader, f, object, text(columnNames[i])), t, context, written)
	}
	row := b.project(input, values)
	return row.Input, fieldsOf(columnNames, row.Columns)
}
