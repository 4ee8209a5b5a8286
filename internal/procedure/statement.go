package procedure

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/tderror"
)

// maxResultSets bounds those of a procedure that declares no number, as MySQL's do not.
const maxResultSets = 1000

// source runs a statement, with the values of its parameters if it is dynamic.
type source func(a *activation, using []*fragment) (Outcome, error)

func (c *compiler) source(s *ast.Source) source {
	if s.Static != nil {
		static := c.fragment(s.Static)
		if static.CurrentOf.Name != "" {
			return c.positioned(static)
		}
		return func(a *activation, _ []*fragment) (Outcome, error) { return static.run(a) }
	}
	dynamic := c.fragment(s.Dynamic)
	return func(a *activation, using []*fragment) (_ Outcome, err error) {
		statement := a.prepared[s.Prepared]
		if dynamic != nil {
			statement, err = a.parse(dynamic)
		} else if statement == nil {
			err = sqlerr.New(sqlerr.InvalidStatementName, "there is no prepared statement named %q", s.Prepared)
		}
		args := make([]plan.Const, len(using))
		for i := 0; err == nil && i < len(using); i++ {
			args[i], err = using[i].value(a, anyType)
		}
		if err != nil {
			return Outcome{}, err
		}
		return a.host.Run(statement, args)
	}
}

func (a *activation) parse(written *fragment) (Prepared, error) {
	v, err := written.required(a, textType, "the text of a dynamic statement")
	if err != nil {
		return nil, err
	} else if a.isSPL() {
		return a.host.Parse(parser.NumberMarkers(a.Dialect, v.Value.Str()))
	}
	return a.host.Parse(v.Value.Str())
}

func (c *compiler) prepare(s *ast.PrepareText) step {
	written := c.fragment(s.Text)
	return func(a *activation) error {
		if delete(a.prepared, s.Name); written == nil {
			return nil
		}
		statement, err := a.parse(written)
		if err != nil {
			return err
		} else if a.prepared == nil {
			a.prepared = map[string]Prepared{}
		}
		a.prepared[s.Name] = statement
		a.succeeded(0)
		return nil
	}
}

// query compiles a source of rows.
func (c *compiler) query(s *ast.Source) func(*activation) (Rows, error) {
	if s.Cursor != "" {
		d := c.cursorNamed(ast.Ident{Name: s.Cursor})
		open := c.ownQuery(d, s, ast.Pos(0))
		return func(a *activation) (Rows, error) {
			if a.open[d.slot].rows != nil {
				return nil, a.alreadyOpen(d)
			}
			return open(a)
		}
	}
	return rowsOf(c.source(s), c.fragments(s.Using))
}

func rowsOf(run source, using []*fragment) func(*activation) (Rows, error) {
	return func(a *activation) (Rows, error) {
		out, err := run(a, using)
		if closeSets(out.Sets); err == nil && out.Rows == nil {
			err = sqlerr.New(sqlerr.InvalidCursorDefinition, "the statement returns no rows to read")
		}
		return out.Rows, err
	}
}

func (c *compiler) run(s *ast.Run) step {
	if s.Static != nil {
		if _, isCall := s.Static.Statement.(*ast.CallProcedure); isCall {
			return c.call(s.Static)
		}
	}
	run, using, targets := c.source(&s.Source), c.fragments(s.Using), c.targets(s.Into)
	return func(a *activation) error {
		out, err := run(a, using)
		if err != nil {
			return err
		}
		if a.succeeded(out.Count); out.Counted && s.Static != nil {
			a.setFound(out.Count > 0)
		}
		if err := a.passOn(out.Sets); err != nil || out.Rows == nil {
			return a.withoutRows(out, targets != nil, err)
		}
		if targets == nil && a.isSPL() && a.Dialect == dialect.MySQL { // A query's rows go to the client.
			return a.passOn([]ResultSet{{Rows: out.Rows, ToTop: true}})
		}
		defer out.Rows.Close()
		switch {
		case targets != nil:
			return a.into(targets, out, s)
		case s.Discard || s.Static == nil && (!a.isSPL() || out.Outputs != nil):
			return nil
		}
		return sqlerr.New(sqlerr.SyntaxError, "the query has no destination for its rows").WithHint("Give it INTO, or open a cursor for it.")
	}
}

func (a *activation) withoutRows(out Outcome, wantsRows bool, err error) error {
	switch {
	case out.Rows != nil:
		out.Rows.Close()
	case err != nil:
	case wantsRows:
		err = sqlerr.New(sqlerr.SyntaxError, "INTO needs a statement that returns rows")
	case out.Changed && out.Count == 0 && a.isSPL() && a.Dialect != dialect.MySQL:
		err = noData
	}
	return err
}

func (a *activation) into(targets []*target, out Outcome, s *ast.Run) error {
	switch count := out.Rows.Len(); {
	case count == 0 && a.isSPL():
		return noData
	case count > 1 && a.isSPL():
		return sqlerr.New(sqlerr.CardinalityViolation, "SELECT INTO returned more than one row").Because(tderror.SeveralRowsInto)
	case count == 0 && s.Strict:
		return sqlerr.New(noDataFound, "query returned no rows")
	case count > 1 && (s.Strict || out.Changed && s.Static != nil):
		return sqlerr.New(tooManyRows, "query returned more than one row")
	}
	first, err := rowAt(out.Rows, 0)
	if err != nil {
		return err
	}
	return a.setRow(targets, first)
}

// call compiles CALL, whose OUT parameters go to the variables in their places.
func (c *compiler) call(written *ast.Fragment) step {
	call := c.fragment(written)
	return func(a *activation) error {
		l, err := call.gather(a)
		if err != nil {
			return err
		}
		out, err := l.run(a)
		if err != nil {
			return err
		}
		a.succeeded(0)
		if err := a.passOn(out.Sets); err != nil || out.Rows == nil {
			return a.withoutRows(out, false, err)
		}
		defer out.Rows.Close()
		r, err := rowAt(out.Rows, 0)
		for i := 0; err == nil && i < len(out.Outputs); i++ {
			t := target{}
			switch e := out.Outputs[i].(type) {
			case *ast.ColumnRef:
				t.declaration, t.field = call.names.resolve(e.Parts)
			case *ast.Param:
				t.declaration = l.reads[e.Number-1].declaration
			}
			if t.declaration == nil || t.isRow() {
				return sqlerr.New(sqlerr.SyntaxError, "parameter %q is an output, so its argument must be a variable", r.names[i])
			} else if t.constant {
				return sqlerr.New(errorInAssignment, "%q is a constant or an IN parameter, and cannot take an output", t.name)
			}
			err = a.set(&t, r.at(i))
		}
		return err
	}
}

// passOn keeps those of a callee's result sets that are meant for the client.
func (a *activation) passOn(sets []ResultSet) (err error) {
	for _, set := range sets {
		if set.ToTop && len(a.result.Sets) < maxResultSets {
			a.result.Sets = append(a.result.Sets, set)
			continue
		}
		if set.Close(); set.ToTop {
			err = sqlerr.New(sqlerr.ProgramLimitExceeded, "a call can return at most %d result sets", maxResultSets)
		}
	}
	return err
}

func closeSets(sets []ResultSet) {
	for _, set := range sets {
		set.Close()
	}
}
