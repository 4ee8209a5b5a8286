// Package procedure interprets routines: Teradata's SPL and PL/pgSQL.
//
// A routine is compiled once into closures, with a slot for each variable. Its SQL is never changed as text: a name
// that means a variable is marked in the syntax tree, and the value goes with the statement as an argument. The
// package knows control flow, variables and conditions. Plans, rights and transactions are its [Host]'s.
//
// A [Program] belongs to one session, which may enter it again while it runs.
package procedure

import (
	"context"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Catalog resolves the names in declarations.
type Catalog interface {
	Type(ast.TypeName) (types.Type, error)
	// Table returns a table or a view whose columns may be seen.
	Table(name []string) (*schema.Relation, error)
}

// Host is the session, as one call of a routine uses it.
type Host interface {
	Catalog
	Env() *types.Env
	Notice(severity string, e *sqlerr.Error)

	// Expression returns what Evaluate takes. Evaluate is not done if only a statement can compute the value.
	Expression(ast.Expr) Prepared
	Evaluate(e Prepared, args []plan.Const, to types.Type) (_ plan.Const, done bool, _ error)
	// Convert is the cast of an assignment. Here and above, a numeric without a scale lets a number keep its digits.
	Convert(value plan.Const, to types.Type) (plan.Const, error)

	// Statement and Parse return what Run takes. Statements with one key share their plans.
	Statement(tree ast.Statement, key string) (Prepared, error)
	Parse(text string) (Prepared, error)
	Run(statement Prepared, args []plan.Const) (Outcome, error)

	// Guard undoes what body has done if that fails.
	Guard(body func() error) error
	// Pause is called now and then by a loop, and fails if the call is to stop.
	Pause() error
}

// Prepared is a statement or an expression in the form that the host keeps.
type Prepared any

// Outcome is what a statement gives.
type Outcome struct {
	Count   int64
	Counted bool // It is a query or a change, and not a definition or the like.
	Changed bool
	Rows    Rows       // Nil if it returns none. The caller closes them.
	Outputs []ast.Expr // For CALL, what was written for each column of the one row.
	Sets    []ResultSet
}

// Rows are all those of a statement. They outlast its transaction.
type Rows interface {
	Len() int64
	Names() []string
	Types() []types.Type
	// Row counts from 0. The slice is good until the next call.
	Row(n int64) ([]types.Value, error)
	Close()
}

// ResultSet is the rows that a procedure returns, from one of them on.
type ResultSet struct {
	Rows
	From  int64
	ToTop bool // They pass by any procedure that made the call.
}

// Result is what a call returns: rows, end to end, and result sets, which the caller closes.
type Result struct {
	Types  []types.Type
	Values []types.Value
	Sets   []ResultSet
}

// Program is a compiled routine.
type Program struct {
	*ast.Routine
	function *schema.Function
	title    string // As errors name it.
	body     step
	slots    int
	cursors  int

	params  []*declaration // One for each of the function's Params.
	outputs []*declaration
	status  statusSlots
	tables  []tableUse
}

// tableUse is a table from which a declaration took its type.
type tableUse struct {
	name  []string
	found *schema.Relation
}

// Compile prepares a routine. Stored is nil for a DO block.
func Compile(routine *ast.Routine, stored *schema.Relation, catalog Catalog) (_ *Program, err error) {
	p := &Program{Routine: routine, function: &schema.Function{Procedure: true, Result: types.Of(types.Void)}, title: titleOf(stored)}
	c := &compiler{Program: p, catalog: catalog}
	if stored != nil {
		p.function = stored.Function
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case mistake:
			err = p.placed(r.err, r.err.Position)
		default:
			panic(r)
		}
	}()
	c.label = p.function.Name
	if stored != nil {
		c.declareParams(stored)
	}
	c.declareStatus()
	p.body = c.steps([]ast.Step{routine.Body})
	return p, nil
}

func titleOf(stored *schema.Relation) string {
	if stored == nil {
		return "the block"
	}
	return stored.Kind() + " " + stored.Name
}

// Unparsed places an error in a routine's stored text, which is not the client's.
func Unparsed(err error, text string, stored *schema.Relation) error {
	_, text = parser.Disclose(text)
	e := sqlerr.From(err)
	return (&Program{Routine: &ast.Routine{Text: text}, title: titleOf(stored)}).placed(e, e.Position)
}

func (c *compiler) declareParams(stored *schema.Relation) {
	f := stored.Function
	declare := func(name string, t types.Type) *declaration {
		d := c.variable(name, t)
		c.alias("$"+strconv.Itoa(c.slots), d)
		return d
	}
	var shared []*declaration
	for _, p := range f.Params {
		d := declare(p.Name, p.Type)
		// Teradata lets a procedure only read what it is given.
		d.constant = c.isSPL() && c.Dialect.Teradata() && !p.InOut && !p.Out
		if c.params = append(c.params, d); p.InOut || p.Out {
			shared = append(shared, d)
		}
	}
	for _, column := range stored.Columns {
		if len(shared) > 0 && (shared[0].name == column.Name || shared[0].name == "") {
			c.outputs, shared = append(c.outputs, shared[0]), shared[1:]
		} else {
			c.outputs = append(c.outputs, declare(column.Name, column.Type))
		}
	}
}

// Holds reports whether the tables that gave variables their types are as they were.
func (p *Program) Holds(catalog Catalog) bool {
	for _, use := range p.tables {
		if found, _ := catalog.Table(use.name); found != use.found {
			return false
		}
	}
	return true
}

func (p *Program) isSPL() bool { return p.Language == ast.SPL }

// Call is the inputs of one run.
type Call struct {
	Args   []plan.Const // One for each of the function's Params.
	Result []types.Type // The declared types of the columns that it returns.
	Exact  bool         // A number must have its declared type, and cannot keep its digits.
}

// activation is one run of a program.
type activation struct {
	*Program
	Call
	ctx  context.Context
	host Host

	variables []variable
	open      []cursor
	prepared  map[string]Prepared
	args      []plan.Const // Those of the fragment in hand.
	turns     uint         // Of all its loops.
	opened    int          // How many times it has opened a cursor.

	rowCount int64
	handling *raised // The condition whose handler is running.
	latest   *raised // That of the last statement.

	result   Result
	returned bool
}

// Run calls the program.
func (p *Program) Run(ctx context.Context, host Host, call Call) (_ Result, err error) {
	a := &activation{Program: p, Call: call, ctx: ctx, host: host, variables: make([]variable, p.slots), open: make([]cursor, p.cursors)}
	for _, d := range p.outputs {
		a.variables[d.slot].Const = null(d.of)
	}
	for i, d := range p.params {
		a.variables[d.slot].Const = steadied(call.Args[i], d.of)
	}
	a.resetStatus()
	a.setFound(false)
	kept := false
	defer func() { a.closeAll(kept) }()
	switch ended := p.body(a).(type) { //nolint:errorlint // Steps do not wrap these.
	case nil, *jump:
	case *raised:
		return Result{}, ended.error
	default:
		return Result{}, ended
	}
	if err := a.finish(); err != nil {
		return Result{}, p.placed(sqlerr.From(err), 0)
	}
	a.returnCursors()
	kept = true
	return a.result, nil
}

// finish gives a routine that returns one row its result, unless RETURN has.
func (a *activation) finish() error {
	switch f := a.function; {
	case f.ReturnsSet:
		a.result.Types = a.Result
	case a.outputs != nil:
		return a.emit(a.outputValues())
	case !a.returned && !f.Result.Is(types.Void):
		return sqlerr.New(noReturn, "control reached end of function without RETURN")
	}
	return nil
}
