package binder

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func functionName(e *ast.Call) string {
	parts := e.Name.Parts
	if len(parts) == 2 && parts[0] == "pg_catalog" {
		return parts[1]
	}
	return strings.Join(parts, ".")
}

func (b *Binder) standardCall(e *ast.Call, s *scope) plan.Expr {
	e = b.withoutVoids(e)
	if f := b.recordedFunction(e); f != nil {
		return b.routineValue(b.chooseRoutine(e, []*schema.Relation{f}, b.routineArgs(e, s)), s)
	}
	name := functionName(e)
	if column := trueTypeColumn(name, e); column != nil {
		return b.expr(column, s)
	}
	kind, known := function.Lookup(name)
	if !known && endsInVariadic(e) {
		if candidates := b.functionsNamed(e); candidates != nil {
			return b.routineValue(b.chooseRoutine(e, candidates, b.routineArgs(e, s)), s)
		}
	}
	switch {
	case e.Over != nil && known:
		return b.windowCall(e, kind, s)
	case known && (kind == function.Window || kind == function.Aggregate || kind == function.OrderedSet):
		return b.aggregateCall(e, kind, s)
	case known || name == "coalesce":
		refuseAggregateSyntax(e)
	}
	if kind == function.SetReturning {
		columns := b.series(e, s)
		if len(columns) > 1 {
			panic(unsupported(e, "a row as a value").hint("Call %s in FROM, or write (%[1]s(...)).*.", name))
		}
		return columns[0]
	}
	if name == "grouping" {
		return b.groupingCall(e, s)
	}
	if name == "merge_action" && len(e.Args) == 0 {
		return s.action(e)
	}
	if call := b.sequenceCall(e, s); call != nil {
		b.pin(plan.Args(call)[0]) // So that the sequence is found once.
		return call
	}
	name, args := b.arguments(e, s)
	if result := b.ruledCall(e, name, args); result != nil {
		return result
	}
	if result := b.specialCall(name, args, e); result != nil {
		refuseAggregateSyntax(e)
		return result
	}
	if t, err := types.Named(name, nil); err == nil && !known && len(args) == 1 {
		return b.cast(args[0], t, function.Explicit, e)
	}
	return b.builtInOrStored(e, name, args, s)
}

var trueTypeColumns = map[string]string{"information_schema._pg_truetypid": "atttypid", "information_schema._pg_truetypmod": "atttypmod"}

// trueTypeColumn returns what one of those functions gives for a row of pg_attribute and one
// of pg_type, or nil for any other call. They look through domains, of which there are none.
func trueTypeColumn(name string, e *ast.Call) ast.Expr {
	column := trueTypeColumns[name]
	if column == "" || len(e.Args) != 2 {
		return nil
	}
	refuseAggregateSyntax(e)
	var row []string
	switch arg := e.Args[0].(type) {
	case *ast.Star:
		row = arg.Qualifier
	case *ast.ColumnRef:
		row = arg.Parts
	default:
		return nil
	}
	return &ast.ColumnRef{Name: ast.Name{Pos: e.Pos, Parts: append(slices.Clip(row), column)}}
}

// withoutVoids drops the arguments that are parameters of type void. JDBC and ODBC send one for each result of a call.
func (b *Binder) withoutVoids(e *ast.Call) *ast.Call {
	isVoid := func(arg ast.Expr) bool {
		p, ok := arg.(*ast.Param)
		switch {
		case !ok || p.Number < 1:
			return false
		case b.Describing:
			return p.Number <= len(b.Params) && b.Params[p.Number-1].Is(types.Void)
		}
		return p.Number <= len(b.Args) && b.Args[p.Number-1].Of.Is(types.Void)
	}
	if e.ArgNames != nil || !slices.ContainsFunc(e.Args, isVoid) {
		return e
	}
	shorter := *e
	shorter.Args = slices.DeleteFunc(slices.Clone(e.Args), isVoid)
	return &shorter
}

func refuseAggregateSyntax(e *ast.Call) {
	if e.Star || e.Distinct || e.OrderBy != nil || e.WithinGroup != nil || e.Filter != nil || e.IgnoreNulls || e.Over != nil {
		panic(errorAt(e, sqlerr.WrongObjectType, "%s is called as an aggregate or window function, but is neither", functionName(e)))
	}
}

// specialCall binds the functions that need more than their arguments' values. It returns nil for others.
func (b *Binder) specialCall(name string, args []plan.Expr, at ast.Node) plan.Expr {
	switch {
	case name == "coalesce" && len(args) > 0:
		t := b.unify(args, "COALESCE", at)
		return &plan.Form{Op: plan.Coalesce, Args: args, Of: t}
	case (name == "greatest" || name == "least") && len(args) > 0:
		b.unify(args, strings.ToUpper(name), at)
		return b.apply(name, at, args...)
	case name == "nullif" && len(args) == 2:
		return b.nullIf(args[0], args[1], at)
	case name == "pg_sleep_for" && len(args) == 1:
		return b.apply("pg_sleep", at, b.apply("date_part", at, text("epoch"), b.assignable(args[0], types.Of(types.Interval), name, at)))
	case name == "pg_notify":
		panic(unsupported(at, "pg_notify"))
	case name == "pg_typeof" && len(args) == 1:
		return typeOf(args[0])
	case name == "current_setting" && (len(args) == 1 || len(args) == 2):
		return b.setting(args, at)
	case name == "set_config" && len(args) == 3:
		return b.setConfig(args, at)
	case len(args) == 1 && slices.Contains([]string{"current_timestamp", "localtimestamp", "localtime"}, name):
		return b.roundedClock(name, args[0], at)
	case name == "pg_input_is_valid" && len(args) == 2:
		return b.validInput(args[0], args[1], at)
	case name == "version" && len(args) == 0:
		version, err := b.Catalog.Setting("server_version")
		check(err, at)
		return text("PostgreSQL " + version)
	case len(args) == 0:
		return b.identityCall(name, at)
	}
	return nil
}

// nullIf binds NULLIF, whose result has the type that = takes on its left.
func (b *Binder) nullIf(value, other plan.Expr, at ast.Node) plan.Expr {
	switch left, right := value.Type(), other.Type(); {
	case left.Is(types.Interval) && right.Is(types.Time), left.Is(types.Time) && right.Is(types.Interval):
		value, other = b.convert(value, types.Of(types.Interval), at), b.convert(other, types.Of(types.Interval), at)
	case (left.Is(types.Date) || left.Is(types.Timestamp)) && right.Is(types.Timestamptz): // PostgreSQL compares these without a cast.
		return b.let(value, func(value plan.Expr) plan.Expr {
			return choose([]plan.Expr{b.apply("=", at, value, other)}, []plan.Expr{&plan.Const{Of: left}}, value)
		})
	}
	return b.apply("nullif", at, value, other)
}

// validInput binds pg_input_is_valid, whose second argument spells a type.
func (b *Binder) validInput(input, typeName plan.Expr, at ast.Node) plan.Expr {
	t := textType
	switch spelled := b.assignable(typeName, textType, "pg_input_is_valid", at).(type) {
	case *plan.Const:
		if spelled.Value.IsNull() {
			return &plan.Const{Of: boolType}
		}
		elsewhere(at, func() {
			written, err := parser.ParseExpr("CAST(NULL AS " + spelled.Value.Str() + ")")
			check(err, nil)
			cast, ok := written.(*ast.Cast)
			if !ok {
				panic(errorAt(at, sqlerr.SyntaxError, "%q is not the name of a type", spelled.Value.Str()))
			}
			t = resolveType(cast.Type)
		})
	default:
		if !b.Describing {
			panic(unsupported(at, "pg_input_is_valid for a type that is not constant"))
		}
	}
	return b.apply(function.ValidInput, at, input, &plan.Const{Of: t})
}

// roundedClock binds current_timestamp(places) and its like.
func (b *Binder) roundedClock(name string, places plan.Expr, at ast.Node) plan.Expr {
	constant, ok := places.(*plan.Const)
	if !ok || constant.Of != intType {
		panic(errorAt(at, sqlerr.SyntaxError, "the precision of %s must be an integer constant", name))
	}
	now := b.apply(name, at)
	t, err := types.Named(now.Type().Kind.InternalName(), []int{int(constant.Value.Int())})
	check(err, at)
	return b.convert(now, t, at)
}

// measure binds what aggregate and window calls have in common.
func (b *Binder) measure(e *ast.Call, s *scope) *plan.Measure {
	m := &plan.Measure{Distinct: e.Distinct, IgnoreNulls: e.IgnoreNulls}
	name, args := b.arguments(e, s)
	if m.OrderBy = b.sortKeys(spreadRows(e.OrderBy), s); !e.Distinct {
		m.OrderBy = b.byChoices(m.OrderBy)
	}
	m.OrderBy = append(m.OrderBy, b.sortKeys(e.WithinGroup, s)...)
	if e.WithinGroup != nil {
		for _, key := range m.OrderBy {
			args = append(args, key.Expr)
		}
	}
	if name == "count" && len(args) == 0 && !e.Star {
		panic(errorAt(e, sqlerr.WrongObjectType, "count needs an argument").hint("Write count(*) to count rows."))
	}
	call := b.resolve(name, args, e.ArgNames, e)
	m.Call, m.Args = call.Call, call.Args
	if ordered := call.Func.Kind == function.OrderedSet; ordered != (e.WithinGroup != nil) {
		if ordered {
			panic(errorAt(e, sqlerr.WrongObjectType, "%s needs WITHIN GROUP", name))
		}
		panic(errorAt(e, sqlerr.WrongObjectType, "%s does not take WITHIN GROUP", name))
	}
	if e.Filter != nil {
		m.Filter = b.condition(e.Filter, s.in("FILTER", 0), "FILTER")
		// The engine computes the arguments and the sort keys of rows that the filter rejects.
		guard := func(part *plan.Expr) {
			if plan.Contains(*part, plan.CanFail) && !plan.Contains(m.Filter, plan.IsVolatile) {
				*part = choose([]plan.Expr{m.Filter}, []plan.Expr{*part}, &plan.Const{Of: (*part).Type()})
			}
		}
		for i := range m.Args {
			guard(&m.Args[i])
		}
		for i := range m.OrderBy {
			if !e.Distinct { // With DISTINCT they become the arguments.
				guard(&m.OrderBy[i].Expr)
			}
		}
	}
	if e.Distinct {
		for _, arg := range m.Args {
			b.sortable(arg, e)
		}
		for i, key := range m.OrderBy {
			at := slices.IndexFunc(args, func(arg plan.Expr) bool { return plan.Equal(arg, key.Expr) })
			if at < 0 {
				panic(errorAt(e, sqlerr.InvalidColumnReference,
					"with DISTINCT, an aggregate can be ordered only by its arguments"))
			}
			m.OrderBy[i].Expr = m.Args[at]
		}
	}
	m.Column = b.newColumn(name, call.Result)
	return m
}

func (b *Binder) sortKeys(items []ast.OrderItem, s *scope) []plan.SortKey {
	keys := make([]plan.SortKey, len(items))
	for i, item := range items {
		keys[i] = sortKey(item, b.sortable(b.expr(item.Expr, s), item.Expr))
	}
	return keys
}

func sortKey(item ast.OrderItem, e plan.Expr) plan.SortKey {
	return plan.SortKey{Expr: e, Descending: item.Descending, NullsFirst: item.NullsFirst}
}
