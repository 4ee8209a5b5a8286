package rowexec

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// batchBytes is the size at which a batch of the result is handed on.
const batchBytes = 4 << 20

// Program runs a query once.
type Program func(ctx context.Context, emit func(arrow.RecordBatch) error) error

// rows calls visit once for each row, with the row's values in the frame.
type rows func(visit func() error) error

// Compile returns a program for q, or nil if q is work for a worker.
func Compile(q *plan.Query, env *types.Env) Program {
	f := NewFrame(env)
	each := f.node(q.Input)
	if each == nil || plan.Uses(q.Input, isApproximate) {
		return nil
	}
	slots := f.slotsOf(q.Columns)
	return func(ctx context.Context, emit func(arrow.RecordBatch) error) error {
		out := batch.NewBuilder(q.Types())
		row := make([]types.Value, len(slots))
		err := each(func() error {
			for i, slot := range slots {
				row[i] = *slot
			}
			if out.AppendRow(row); out.Size() >= batchBytes {
				return emit(out.Finish())
			}
			return context.Cause(ctx)
		})
		if err != nil {
			return err
		}
		return emit(out.Finish())
	}
}

func isApproximate(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && call.Func.Approximate
}

func (f *Frame) slotsOf(columns []*plan.Column) []*types.Value {
	slots := make([]*types.Value, len(columns))
	for i, c := range columns {
		slots[i] = f.Slot(c)
	}
	return slots
}

// node returns nil for a plan that the row executor does not run.
func (f *Frame) node(n plan.Node) rows {
	switch n := n.(type) {
	case *plan.Values:
		return f.values(n)
	case *plan.Project:
		input := f.node(n.Input)
		if input == nil {
			return nil
		}
		evals, err := f.compileAll(n.Exprs)
		if err != nil {
			return nil
		}
		slots := f.slotsOf(n.Columns)
		return func(visit func() error) error { return input(func() error { return store(evals, slots, visit) }) }
	case *plan.Filter:
		input := f.node(n.Input)
		if input == nil {
			return nil
		}
		condition, err := f.Compile(n.Condition)
		if err != nil {
			return nil
		}
		return func(visit func() error) error {
			return input(func() error {
				if holds, err := condition(); err != nil || !holds.Bool() {
					return err
				}
				return visit()
			})
		}
	}
	return nil
}

func (f *Frame) values(n *plan.Values) rows {
	compiled := make([][]Eval, len(n.Rows))
	for i, row := range n.Rows {
		var err error
		if compiled[i], err = f.compileAll(row); err != nil {
			return nil
		}
	}
	slots := f.slotsOf(n.Columns)
	return func(visit func() error) error {
		for _, evals := range compiled {
			if err := store(evals, slots, visit); err != nil {
				return err
			}
		}
		return nil
	}
}

func store(evals []Eval, slots []*types.Value, visit func() error) (err error) {
	for i, eval := range evals {
		if *slots[i], err = eval(); err != nil {
			return err
		}
	}
	return visit()
}
