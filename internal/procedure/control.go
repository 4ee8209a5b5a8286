package procedure

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	// pauseTurns is how often loops heed cancellation and other requests.
	pauseTurns = 64
	// maxReturnedRows bounds the result of a function, which is held in memory.
	maxReturnedRows = 100_000
)

// jump is a transfer of control on its way out, which its block or loop knows by its address.
type jump struct{ _ byte }

func (*jump) Error() string { return "a jump has left its routine" }

func (j *jump) is(err error) bool { return err == error(j) } //nolint:errorlint // A jump is never wrapped.

var returning = &jump{}

// exit is a block or a loop that can be left, and those around it.
type exit struct {
	outer        *exit
	label        string
	loop         bool
	leave, again jump
}

func (c *compiler) newExit(label string, loop bool) *exit {
	c.exits = &exit{outer: c.exits, label: label, loop: loop}
	return c.exits
}

// steps compiles statements in a row. Each condition is raised here, at the statement that met it.
func (c *compiler) steps(written []ast.Step) step {
	steps, handlers := make([]step, len(written)), c.handlers
	for i, s := range written {
		steps[i] = c.step(s)
	}
	return func(a *activation) error {
		for i, s := range steps {
			if err := s(a); err != nil {
				if err = a.met(err, written[i], handlers); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func (c *compiler) step(s ast.Step) step {
	switch s := s.(type) {
	case *ast.Block:
		return c.block(s)
	case *ast.Group:
		return c.group(s)
	case *ast.Assign:
		return c.assign(s)
	case *ast.If:
		return c.branch(s)
	case *ast.Loop:
		return c.loop(s)
	case *ast.Jump:
		return c.jump(s)
	case *ast.Return:
		return c.returnStep(s)
	case *ast.Run:
		return c.run(s)
	case *ast.PrepareText:
		return c.prepare(s)
	case *ast.OpenCursor:
		return c.openCursor(s)
	case *ast.FetchCursor:
		return c.fetch(s)
	case *ast.CloseCursor:
		return c.closeCursor(s)
	case *ast.Raise:
		return c.raise(s)
	case *ast.Diagnostics:
		return c.diagnostics(s)
	}
	panic(unsupported(s, "this statement in a routine"))
}

func (c *compiler) block(s *ast.Block) step {
	defer c.enter(s.Label)()
	out, firstCursor := c.newExit(s.Label, false), c.cursors
	var starts []step
	for _, d := range s.Declarations {
		if start := c.declare(d); start != nil {
			starts = append(starts, start)
		}
	}
	pastCursors := c.cursors
	var body step
	switch {
	case s.Handlers == nil:
		body = c.steps(s.Body)
	case c.isSPL():
		c.declareHandlers(s.Handlers, out)
		body = c.steps(s.Body)
	default:
		body = c.guarded(s)
	}
	run := sequence(append(starts, body))
	return func(a *activation) error {
		err := run(a)
		for i := firstCursor; i < pastCursors; i++ {
			if !a.open[i].returns {
				a.open[i].close()
			}
		}
		if out.leave.is(err) {
			return nil
		}
		return err
	}
}

func (c *compiler) branch(s *ast.If) step {
	defer c.enter("")()
	var start step
	if s.Operand != nil {
		start = c.assignment(&target{declaration: c.variable(ast.CaseOperand, anyType)}, s.Operand)
	}
	conditions, bodies := make([]*fragment, len(s.Arms)), make([]step, len(s.Arms))
	for i, arm := range s.Arms {
		conditions[i], bodies[i] = c.fragment(arm.Condition), c.steps(arm.Body)
	}
	otherwise := c.steps(s.Else)
	return func(a *activation) error {
		if start != nil {
			if err := start(a); err != nil {
				return err
			}
		}
		for i, condition := range conditions {
			if holds, err := condition.holds(a); err != nil {
				return err
			} else if holds {
				return bodies[i](a)
			}
		}
		if s.MustMatch {
			return sqlerr.New(caseNotFound, "case not found").WithHint("Give the CASE statement an ELSE.")
		}
		return otherwise(a)
	}
}

func (c *compiler) jump(s *ast.Jump) step {
	to := c.exits
	for to != nil && (s.Label == "" && !to.loop || s.Label != "" && to.label != s.Label) {
		to = to.outer
	}
	switch {
	case to == nil && s.Label == "":
		panic(mistakeAt(s, sqlerr.SyntaxError, "this statement needs a loop around it"))
	case to == nil:
		panic(mistakeAt(s, sqlerr.SyntaxError, "no block or loop around this statement has the label %q", s.Label))
	case s.Continues && !to.loop:
		panic(mistakeAt(s, sqlerr.SyntaxError, "the label %q is that of a block, which cannot be repeated", s.Label))
	}
	taken, when := &to.leave, c.fragment(s.When)
	if s.Continues {
		taken = &to.again
	}
	return func(a *activation) error {
		if when != nil {
			if holds, err := when.holds(a); !holds || err != nil {
				return err
			}
		}
		return taken
	}
}

func (c *compiler) returnStep(s *ast.Return) step {
	f, adds := c.function, s.Next || s.Rows != nil
	takesValue := c.outputs == nil && !f.Result.Is(types.Void) && s.Next == f.ReturnsSet
	switch {
	case adds && !f.ReturnsSet:
		panic(mistakeAt(s, sqlerr.DatatypeMismatch, "RETURN NEXT and RETURN QUERY need a function that returns a set"))
	case s.Rows != nil:
		return c.returnQuery(s.Rows)
	case s.Value != nil && f.Procedure && c.function.Name != "":
		panic(mistakeAt(s.Value, sqlerr.SyntaxError, "RETURN cannot have a value in a procedure"))
	case s.Value != nil && !takesValue:
		panic(mistakeAt(s.Value, sqlerr.DatatypeMismatch, "RETURN cannot have a value in a function that returns void or a set, or has OUT parameters"))
	case s.Value == nil && takesValue:
		panic(mistakeAt(s, sqlerr.SyntaxError, "RETURN needs a value"))
	}
	var add step
	switch {
	case s.Value != nil && f.RowOf != 0:
		value := c.rowValue(s.Value)
		add = func(a *activation) error {
			r, err := value(a)
			if err != nil {
				return err
			} else if r.types == nil {
				r.types = a.Result
			}
			return a.emit(r)
		}
	case s.Value != nil:
		value := c.fragment(s.Value)
		add = func(a *activation) error {
			v, err := value.value(a, f.Result)
			if err != nil {
				return err
			}
			return a.add(v, f.Result)
		}
	case s.Next:
		add = func(a *activation) error { return a.emit(a.outputValues()) }
	default:
		return func(*activation) error { return returning }
	}
	return func(a *activation) error {
		if err := add(a); err != nil || s.Next {
			return err
		}
		a.returned = true
		return returning
	}
}

func (c *compiler) returnQuery(written *ast.Source) step {
	query := c.query(written)
	return func(a *activation) error {
		rows, err := query(a)
		if err != nil {
			return err
		}
		defer rows.Close()
		ts := rows.Types()
		for i := 0; i < len(ts) && len(ts) == len(a.Result); i++ {
			if want := a.Result[i]; ts[i].Array != want.Array || ts[i].Kind != want.Kind && (!ts[i].IsString() || !want.IsString()) {
				return sqlerr.New(sqlerr.DatatypeMismatch, "column %d of the query has type %s, but the function returns %s", i+1, ts[i].Name(), want.Name())
			}
		}
		for n := range rows.Len() {
			r, err := rowAt(rows, n)
			if err == nil {
				err = a.emit(r)
			}
			if err != nil {
				return err
			}
		}
		a.rowCount = rows.Len()
		a.setFound(a.rowCount > 0)
		return nil
	}
}

func (a *activation) outputValues() row {
	values := make([]plan.Const, len(a.outputs))
	for i, d := range a.outputs {
		values[i] = a.variables[d.slot].Const
	}
	return rowOf(values)
}

// emit adds a row to the result.
func (a *activation) emit(r row) error {
	if len(r.types) != len(a.Result) {
		return sqlerr.New(sqlerr.DatatypeMismatch, "the row has %d columns, but the function returns %d", len(r.types), len(a.Result))
	}
	before := a.result
	for i, declared := range a.Result {
		v, err := a.convert(r.at(i), declared)
		if err == nil {
			err = a.add(v, declared)
		}
		if err != nil {
			a.result = before
			return err
		}
	}
	return nil
}

// add adds one value of a row. Those of a set all have their column's type.
func (a *activation) add(v plan.Const, declared types.Type) (err error) {
	if a.Exact || a.function.ReturnsSet {
		if v, err = a.exactly(v, declared); err != nil {
			return err
		}
	}
	if len(a.result.Values) >= maxReturnedRows*len(a.Result) {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a function in PL/pgSQL can return at most %d rows", maxReturnedRows)
	}
	if a.result.Values = append(a.result.Values, v.Value); !a.function.ReturnsSet {
		a.result.Types = append(a.result.Types, v.Of)
	}
	return nil
}
