package rowexec

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var errManyRows = sqlerr.New(sqlerr.CardinalityViolation, "a subquery that is used as a value returned more than one row")

// shared is an uncorrelated subquery, known by its column. A plan may hold one both in an access and
// in the filter above, and the two must agree even if it locks rows or calls a volatile function.
type shared struct {
	column *plan.Column
	scalar bool
}

// subquery counts an uncorrelated one as fixed even if it is volatile, as PostgreSQL does.
func (f *Frame) subquery(e *plan.Subquery) (Eval, bool) {
	fixed := !plan.Correlated(e.Input)
	switch {
	case e.Kind == plan.Exists:
		return f.exists(e), fixed
	case e.Kind != plan.Any:
		return f.value(e, fixed), fixed
	}
	args, fixedArgs := f.exprs(e.Args)
	if len(args) > 1 || e.Comparison != "=" {
		return f.anyRow(e, args, fixed), fixed && fixedArgs
	}
	set, array := f.newValueSet(e.Columns[0].Of, e.Args[0].Type()), f.value(e, fixed)
	return f.search(args[0], set, fixed, func() error {
		v, err := array()
		for elements := v.Elements(); len(elements) > 0 && err == nil; elements = elements[1:] {
			err = set.add(elements[:1])
		}
		return err
	}), fixed && fixedArgs
}

func (f *Frame) exists(e *plan.Subquery) Eval {
	found := &stop{}
	run := f.node(e.Input, func() error { return found })
	return func() (types.Value, error) {
		err := run()
		return types.NewBool(found.is(err)), found.absorb(err)
	}
}

// value returns the value of a scalar subquery, and an array of the values of any other.
func (f *Frame) value(e *plan.Subquery, fixed bool) Eval {
	key, compile := shared{e.Columns[0], e.Kind == plan.Scalar}, f.allValues
	if key.scalar {
		compile = f.onlyValue
	}
	if !fixed {
		return compile(e)
	}
	if f.subqueries == nil {
		f.subqueries = map[shared]Eval{}
	}
	if f.subqueries[key] == nil {
		f.subqueries[key] = f.oncePerRun(compile(e))
	}
	return f.subqueries[key]
}

func (f *Frame) allValues(e *plan.Subquery) Eval {
	rows := f.newBuffer(1)
	fill := f.refill(rows, false, f.collect(rowsOf(e), rows))
	return then(fill, func(types.Value) (types.Value, error) { return types.NewArray(slices.Clone(rows.values)), nil })
}

func (f *Frame) onlyValue(e *plan.Subquery) Eval {
	column, value := f.Slot(e.Columns[0]), &f.scratch(1)[0]
	var seen bool
	run := f.node(e.Input, func() error {
		if seen {
			return errManyRows
		}
		*value, seen = *column, true
		return nil
	})
	return func() (types.Value, error) {
		*value, seen = types.Null, false
		err := run()
		return *value, err
	}
}

func rowsOf(e *plan.Subquery) plan.Branch { return plan.Branch{Input: e.Input, Columns: e.Columns} }

// collect returns a step that adds a query's rows to a buffer.
func (f *Frame) collect(b plan.Branch, rows *buffer) step {
	columns, row := f.slotsOf(b.Columns), f.scratch(len(b.Columns))
	return f.node(b.Input, func() error {
		columns.get(row)
		return rows.add(row)
	})
}

// anyRow compares args with each row in turn.
func (f *Frame) anyRow(e *plan.Subquery, args []Eval, fixed bool) Eval {
	rows, sought := f.newBuffer(len(args)), f.scratch(len(args))
	fill := f.refill(rows, fixed, f.collect(rowsOf(e), rows))
	holds := make([]func(a, b types.Value) bool, len(args))
	for i, arg := range e.Args {
		holds[i] = function.Comparison(e.Comparison, arg.Type(), e.Columns[i].Of)
	}
	compare := func(row []types.Value) types.Value {
		verdict := types.NewBool(true)
		for i, v := range row {
			if v.IsNull() || sought[i].IsNull() {
				verdict = types.Null
			} else if !holds[i](sought[i], v) {
				return types.NewBool(false)
			}
		}
		return verdict
	}
	return then(fill, func(types.Value) (types.Value, error) {
		result, err := types.NewBool(false), evalAll(args, sought)
		for i := 0; i < rows.rows && err == nil && !result.Bool(); i++ {
			if verdict := compare(rows.row(i)); verdict.IsNull() || verdict.Bool() {
				result = verdict
			}
			err = f.examine()
		}
		return result, err
	})
}
