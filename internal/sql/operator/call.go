package operator

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Binder makes plans for one call. It reports its own errors, by panicking. [Call] explains its methods.
type Binder interface {
	Input(*ast.AnalyticInput) *Table
	// Parameter returns the text of a parameter's value. That is not known if the statement is only described.
	Parameter(e ast.Expr, as types.Type) (text string, known bool)
	Query(sql string) *Table
	Bind(*ast.Query) *Table
	Run(body *Body, function string, spec []byte) *Table
	Read(*Table) [][]types.Value
	Store(*Table, *ast.AnalyticOutput) *Table
	Type(ast.TypeName) types.Type
	TextType() types.Type
	Notify(*sqlerr.Error)
}

// Call is one use of a function, whose inputs and arguments have been matched to the declaration.
type Call struct {
	Written *ast.AnalyticCall

	function *Function
	binder   Binder
	clauses  map[string]*ast.AnalyticInput // By declared name, as are the rest.
	inputs   map[string]*Table
	given    map[string]*ast.AnalyticArgument
	values   map[string][]string
}

// Body is work for a Go function of package analytics.
type Body struct {
	Name string // That under which it is registered.
	Spec any    // It reaches the body as JSON.
	// Input is streamed. If it has PartitionBy, each partition comes whole, in one run of the body.
	Input       *Table
	PartitionBy []Column
	OrderBy     []Order
	Whole       bool     // One run sees all the rows. Otherwise any number of runs share them, and some may get none.
	Dimensions  []*Table // Each run has all their rows, in memory and in no order.
	Analytic    bool     // It runs only on an ANALYTIC compute group.
	Result      []Column // Their names and types.
	// Carried is how many of Input's first columns the body only copies to the start of Result. The planner
	// drops those that the query does not read, and the body is told how many are left.
	Carried int
}

// Name returns that of the function.
func (c *Call) Name() string { return c.function.Name }

// Binder returns the binder, for a function that has a part of its own there.
func (c *Call) Binder() Binder { return c.binder }

// Input returns the rows of an ON clause, or nil if there is none in that role.
func (c *Call) Input(role string) *Table { return c.inputs[role] }

// Clause returns an ON clause as it was written, or nil.
func (c *Call) Clause(role string) *ast.AnalyticInput { return c.clauses[role] }

// Query returns the rows of some SQL, in which a [Table] or a [Column] can be printed with %s.
// Its columns are named as in its select list.
func (c *Call) Query(format string, args ...any) *Table {
	return c.binder.Query(fmt.Sprintf(format, args...))
}

// Bind returns the rows of a query that holds the user's expressions, in the user's dialect. See [Table.Ref].
func (c *Call) Bind(q *ast.Query) *Table { return c.binder.Bind(q) }

// Run returns the rows that a body emits.
func (c *Call) Run(body Body) *Table {
	spec, err := json.Marshal(body.Spec)
	if err != nil {
		c.Fail("", sqlerr.InvalidParameterValue, "%v", err)
	}
	return c.binder.Run(&body, c.Name(), spec)
}

// Partitioned returns a body, as yet without a name, that is given some items of an input's rows which meet a
// condition. They are partitioned and ordered as the ON clause asks.
func (c *Call) Partitioned(in *Table, items []string, where string) Body {
	items, width := slices.Clone(items), len(items)
	placeOf := func(key Column) int {
		if !slices.Contains(items, key.Item()) {
			items = append(items, key.Item())
		}
		return slices.Index(items, key.Item())
	}
	for _, key := range in.PartitionBy {
		placeOf(key)
	}
	for _, key := range in.OrderBy {
		placeOf(key.Column)
	}
	rows := c.Query("SELECT %s FROM %s WHERE %s", List(items), in, where)
	body := Body{Input: &Table{SQL: rows.SQL, Columns: rows.Columns[:width]}}
	for _, key := range in.PartitionBy {
		body.PartitionBy = append(body.PartitionBy, rows.Columns[placeOf(key)])
	}
	for _, key := range in.OrderBy {
		key.Column = rows.Columns[placeOf(key.Column)]
		body.OrderBy = append(body.OrderBy, key)
	}
	return body
}

// Read returns the rows of a small input now, for a function whose plan or columns depend on them. It fails if there are none.
func (c *Call) Read(t *Table) [][]types.Value {
	rows := c.binder.Read(t)
	if len(rows) == 0 {
		c.Fail(t.Role, sqlerr.DataException, "%s has no rows", t.Role)
	}
	return rows
}

// Out has the statement store a small table, if it has OUT TABLE in that role. The result stands for t from then on, and is computed once.
func (c *Call) Out(role string, t *Table) *Table {
	if out := c.output(role); out != nil {
		return c.binder.Store(t, out)
	}
	return t
}

// HasOut reports whether the call has OUT TABLE in a role.
func (c *Call) HasOut(role string) bool { return c.output(role) != nil }

func (c *Call) output(role string) *ast.AnalyticOutput {
	if at := slices.IndexFunc(c.Written.Outputs, func(out ast.AnalyticOutput) bool { return strings.EqualFold(out.Role, role) }); at >= 0 {
		return &c.Written.Outputs[at]
	}
	return nil
}

// Type resolves the name of a type, as in RETURNS.
func (c *Call) Type(name ast.TypeName) types.Type { return c.binder.Type(name) }

// TextType is that of text that the function makes up. It compares as the user's dialect does.
func (c *Call) TextType() types.Type { return c.binder.TextType() }

// Text returns SQL for a value as [Call.TextType].
func (c *Call) Text(sql string) string { return Cast(sql, c.TextType()) }

// Require returns a condition that holds where another does, and fails the statement elsewhere.
func (c *Call) Require(condition, format string, args ...any) string {
	return fmt.Sprintf("%s(%s, %s)", Name(function.Require), condition, Literal(c.Name()+": "+fmt.Sprintf(format, args...)))
}

// RequireRows is [Call.Require] for a count of an input's rows.
func (c *Call) RequireRows(count string, of *Table) string {
	return c.Require(count+" > 0", "%s has no rows", of.Role)
}

// Fail ends the statement. It blames the argument or the input of a name, or else the whole call.
func (c *Call) Fail(blamed string, code sqlerr.Code, format string, args ...any) {
	panic(failure{c.errorAt(c.place(blamed), code, format, args...)})
}

// Invalid is [Call.Fail] for a value that an argument cannot have. The message goes on from the argument's name.
func (c *Call) Invalid(argument, format string, args ...any) {
	c.Fail(argument, sqlerr.InvalidParameterValue, "%s %s", argument, fmt.Sprintf(format, args...))
}

// Refuse is [Call.Fail] for something that is not supported.
func (c *Call) Refuse(blamed, format string, args ...any) {
	panic(failure{sqlerr.Unsupported("%s of %s", fmt.Sprintf(format, args...), c.Name()).At(c.place(blamed).Position())})
}

func (c *Call) place(name string) ast.Node {
	if argument := c.given[name]; argument != nil {
		return argument
	} else if in := c.clauses[name]; in != nil {
		return in
	}
	return c.Written
}

func (c *Call) errorAt(at ast.Node, code sqlerr.Code, format string, args ...any) *sqlerr.Error {
	return sqlerr.New(code, "%s: %s", c.Name(), fmt.Sprintf(format, args...)).At(at.Position())
}
