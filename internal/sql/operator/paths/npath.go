package paths

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/operator/paths/pattern"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// NPathBody names the Go body. The first column of its input has a bit for each symbol that a row satisfies.
// It emits a row for each match, with a column for each measure.
const NPathBody = "npath"

// NPath is what the body is told.
type NPath struct {
	Pattern     string
	Symbols     []string
	Overlapping bool
	Measures    []Measure
}

// Measure is an [ast.MatchMeasure] as the body needs it.
type Measure struct {
	Function, Distinct, Delimiter string
	Args                          []int // Columns of the input.
	Nth                           int
	Symbols                       int64 // A bit for each.
}

func init() {
	operator.Register(&operator.Function{
		Name:   "nPath",
		Inputs: []operator.Input{{Role: "InputTable", Shape: operator.Partitioned}},
		Arguments: []operator.Argument{
			{Name: "Mode", Required: true, Choices: "OVERLAPPING NONOVERLAPPING"},
			{Name: "Pattern", Required: true},
			{Name: "Symbols", Kind: operator.Syntax, Required: true},
			{Name: "Filter", Kind: operator.Syntax},
			{Name: "Result", Kind: operator.Syntax, Required: true},
		},
		Expand: npath,
	})
}

func npath(c *operator.Call) *operator.Table {
	symbols, result := c.Syntax("Symbols").(*ast.MatchSymbols), c.Syntax("Result").(*ast.MatchItems)
	filter := &ast.MatchItems{}
	if c.Has("Filter") {
		filter = c.Syntax("Filter").(*ast.MatchItems)
	}
	spec := &NPath{Pattern: c.String("Pattern"), Symbols: symbolNames(c, symbols), Overlapping: c.String("Mode") == "OVERLAPPING"}
	if _, err := pattern.Compile(spec.Pattern, spec.Symbols); err != nil {
		c.Fail("Pattern", sqlerr.From(err).Code, "%v", err)
	}
	measures := slices.Concat(result.Measures, filter.Measures)
	if len(measures) == 0 {
		c.Invalid("Result", "needs an aggregate, such as COUNT(* OF symbol)")
	}
	var args []ast.Expr
	for _, m := range measures {
		measure, wanted := describeMeasure(c, m, symbols, spec.Symbols)
		for _, arg := range m.Args {
			// An argument that can fail is computed only for the rows that could need it.
			if _, plain := arg.(*ast.ColumnRef); !plain {
				arg = &ast.Case{Pos: m.Pos, Whens: []ast.When{{Condition: wanted, Result: arg}}}
			}
			args, measure.Args = append(args, arg), append(measure.Args, len(args)+1)
		}
		spec.Measures = append(spec.Measures, measure)
	}

	rows := classifyRows(c, symbols, args)
	items := []string{symbolBits(c, rows.Columns[:len(spec.Symbols)], spec.Symbols)}
	var columns []operator.Column
	for i, m := range measures {
		sql, t := measureArguments(c, m, operands(rows.Columns[len(spec.Symbols):], spec.Measures[i].Args))
		items, columns = append(items, sql...), append(columns, operator.Column{Name: m.Column, Type: t})
	}
	body := c.Partitioned(rows, items, "true")
	body.Name, body.Spec, body.Result = NPathBody, spec, columns

	matches := &ast.Select{Pos: result.Pos, Items: result.Items, From: []ast.TableExpr{c.Run(body).Ref(result.Pos, "match")}}
	for _, item := range filter.Items {
		matches.Where = joined("and", matches.Where, item.Expr)
	}
	return c.Bind(&ast.Query{Pos: result.Pos, Body: matches})
}

func operands(all []operator.Column, places []int) (some []operator.Column) {
	for _, place := range places {
		some = append(some, all[place-1])
	}
	return some
}

func joined(op string, left, right ast.Expr) ast.Expr {
	if left == nil {
		return right
	}
	return &ast.Operator{Pos: ast.Pos(right.Position()), Op: op, Left: left, Right: right}
}

func symbolNames(c *operator.Call, symbols *ast.MatchSymbols) (names []string) {
	if len(symbols.Names) > pattern.MaxSymbols {
		c.Fail("Symbols", sqlerr.ProgramLimitExceeded, "it can have at most %d Symbols", pattern.MaxSymbols)
	}
	for _, symbol := range symbols.Names {
		name := strings.ToLower(symbol.Name)
		if slices.Contains(names, name) {
			c.Invalid("Symbols", "defines %q more than once", symbol.Name)
		}
		names = append(names, name)
	}
	return names
}

// describeMeasure also returns the condition that a row satisfies one of the measure's symbols.
func describeMeasure(c *operator.Call, m ast.MatchMeasure, symbols *ast.MatchSymbols, names []string) (_ Measure, wanted ast.Expr) {
	measure := Measure{Function: m.Function, Distinct: m.Distinct, Nth: m.Nth, Delimiter: ", "}
	if m.Delimiter != nil {
		measure.Delimiter = *m.Delimiter
	}
	for _, symbol := range m.Symbols {
		at := slices.Index(names, strings.ToLower(symbol.Name))
		if at < 0 {
			c.Invalid("Symbols", "does not define %q, which %s reads", symbol.Name, strings.ToUpper(m.Function))
		}
		measure.Symbols, wanted = measure.Symbols|1<<at, joined("or", wanted, symbols.Conditions[at])
	}
	return measure, wanted
}

// classifyRows returns the symbols' conditions and then some expressions, for each row of the input, with its keys.
func classifyRows(c *operator.Call, symbols *ast.MatchSymbols, args []ast.Expr) *operator.Table {
	in, pos := c.Input("InputTable"), symbols.Pos
	items, window := operator.Items(in.Columns), &ast.Window{Pos: pos}
	var keys []ast.Expr
	for i, key := range keysOf(in) {
		name := "key " + strconv.Itoa(i) + " of nPath"
		items, keys = append(items, key.SQL+" AS "+operator.Name(name)), append(keys, &ast.ColumnRef{Name: ast.Name{Pos: pos, Parts: []string{name}}})
	}
	staged := c.Query("SELECT %s FROM %s", operator.List(items), in)
	block, like := &ast.Select{Pos: pos, From: []ast.TableExpr{staged.Ref(pos, inputName(c.Clause("InputTable")))}}, in
	if symbols.Windowed {
		// The body takes rows in the window's own order, so that the two agree on ties.
		window.PartitionBy = keys[:len(in.PartitionBy)]
		for i, key := range in.OrderBy {
			window.OrderBy = append(window.OrderBy, ast.OrderItem{Expr: keys[len(in.PartitionBy)+i], Descending: key.Descending, NullsFirst: key.NullsFirst})
		}
		block.Windows = []ast.NamedWindow{{Name: ast.Ident{Pos: pos, Name: ast.MatchWindow}, Window: window}}
		number := &ast.Call{Pos: pos, Name: ast.Name{Pos: pos, Parts: []string{"row_number"}}, Over: &ast.Window{Pos: pos, Base: ast.MatchWindow, Bare: true}}
		keys, like = append(slices.Clone(window.PartitionBy), number), &operator.Table{PartitionBy: in.PartitionBy, OrderBy: make([]operator.Order, 1)}
	}
	for i, e := range slices.Concat(symbols.Conditions, args, keys) {
		block.Items = append(block.Items, ast.SelectItem{Expr: e, Alias: "item " + strconv.Itoa(i) + " of nPath"})
	}
	return withKeys(c.Bind(&ast.Query{Pos: pos, Body: block}), len(symbols.Conditions)+len(args), like)
}

// inputName returns what qualifies the input's columns: its alias, or the name of its table.
func inputName(in *ast.AnalyticInput) string {
	if _, table, _ := in.Query.OneTable(); in.Role == "" && table != nil {
		return table.Last()
	} else if in.Role == "" {
		return "input"
	}
	return in.Role
}

func symbolBits(c *operator.Call, conditions []operator.Column, names []string) string {
	var bits []string
	for i, condition := range conditions {
		if !condition.Type.Is(types.Bool) {
			c.Fail("Symbols", sqlerr.DatatypeMismatch, "symbol %q is of type %s, and must be a condition", names[i], condition.Type.Name())
		}
		bits = append(bits, fmt.Sprintf("CASE WHEN %s THEN %d::int8 ELSE 0 END", condition, int64(1)<<i))
	}
	return strings.Join(bits, " + ")
}

// Summing resolves SUM or AVG for an argument. It is nil if the body cannot compute that.
func Summing(name string, of types.Type) *function.Call {
	call, err := function.Resolve(name, []function.Arg{{Type: of}})
	if err != nil || call.Fold() == nil {
		return nil
	}
	return call
}

// measureArguments returns the SQL of a measure's arguments as the body takes them, and the type of its result.
func measureArguments(c *operator.Call, m ast.MatchMeasure, args []operator.Column) (sql []string, _ types.Type) {
	sql = operator.Each(args, operator.Column.String)
	switch m.Function {
	case "count":
		return sql, types.Of(types.Int8)
	case "accumulate":
		return sql, c.TextType()
	case "sum", "avg":
		call := Summing(m.Function, args[0].Type)
		if call == nil {
			c.Fail("Result", sqlerr.DatatypeMismatch, "%s cannot take values of type %s", strings.ToUpper(m.Function), args[0].Type.Name())
		}
		return []string{operator.Cast(sql[0], call.Args[0])}, call.Result
	}
	return sql, args[len(args)-1].Type
}
