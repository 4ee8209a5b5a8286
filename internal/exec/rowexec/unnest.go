package rowexec

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// unnest passes the rows of its first series as they come, beside those of the others, which it lists beforehand.
func (f *Frame) unnest(n *plan.Unnest, next step) step {
	ordinal := &f.scratch(1)[0]
	if n.Ordinality != nil {
		ordinal = f.Slot(n.Ordinality)
	}
	type listed struct {
		rows    *buffer
		columns slots
		fill    step
	}
	var others []listed
	for _, s := range n.Series[1:] {
		rows := f.newBuffer(len(s.Columns))
		others = append(others, listed{rows, f.slotsOf(s.Columns), f.series(s.Call, rows.add)})
	}
	var count int
	pass := func() error {
		for _, other := range others {
			if count < other.rows.rows {
				other.columns.set(other.rows.row(count))
			} else {
				other.columns.setNull()
			}
		}
		count++
		*ordinal = types.NewInt(int64(count))
		return next()
	}
	columns := f.slotsOf(n.Series[0].Columns)
	first := f.series(n.Series[0].Call, func(row []types.Value) error {
		columns.set(row)
		return pass()
	})
	return func() error {
		longest := 0
		for _, other := range others {
			other.rows.release()
			if err := other.fill(); err != nil {
				return err
			}
			longest = max(longest, other.rows.rows)
		}
		count = 0
		err := first()
		for count < longest && err == nil {
			columns.setNull()
			err = f.pass(pass)
		}
		return err
	}
}

// series returns a step that visits the rows of a set-returning call.
func (f *Frame) series(call *plan.Call, visit func(row []types.Value) error) step {
	list := call.Lister()
	if list == nil {
		panic(refuse("function %s here", call.Func.Name))
	}
	evals, _ := f.exprs(call.Args)
	args := f.scratch(len(evals))
	examined := func(row []types.Value) error {
		if err := f.examine(); err != nil {
			return err
		}
		return visit(row)
	}
	return func() error {
		if err := evalAll(evals, args); err != nil {
			return err
		}
		return list(f.run.Env, args, examined)
	}
}
