package rowexec

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func (f *Frame) join(n *plan.Join, next step) step {
	if n.Kind == ast.RightJoin || n.Kind == ast.FullJoin {
		panic(refuse("a right or full join here"))
	}
	var matched bool
	pair := f.filter(n.On, func() error {
		matched = true
		return next()
	})
	start, partners := step(nothing), step(nil)
	if n.Merge != nil {
		start, partners = f.merge(n, pair)
	} else {
		partners = f.node(n.Right, pair)
	}
	each := partners
	if n.Kind == ast.LeftJoin {
		right := f.slotsOf(n.Right.Output())
		each = func() error {
			matched = false
			if err := partners(); err != nil || matched {
				return err
			}
			for _, slot := range right {
				*slot = types.Null
			}
			return next()
		}
	}
	left := f.node(n.Left, each)
	return func() error {
		if err := start(); err != nil {
			return err
		}
		return left()
	}
}

// merge returns the steps that start a merge join, and that find the partners of a left row. Two
// inputs cannot both drive, so the right is read into a buffer when the first left row needs it.
func (f *Frame) merge(n *plan.Join, pair step) (start, partners step) {
	columns := f.slotsOf(n.Right.Output())
	keyAt := len(columns)
	rows, row := f.newBuffer(keyAt+1), f.scratch(keyAt+1)
	leftKey, rightKey := f.eval(n.Merge.Left), f.eval(n.Merge.Right)
	compare := function.Comparator(n.Merge.Right.Type(), n.Merge.Left.Type())
	fill := f.node(n.Right, func() (err error) {
		if row[keyAt], err = rightKey(); err != nil || row[keyAt].IsNull() {
			return err
		}
		columns.get(row)
		return rows.add(row)
	})

	var filled bool
	var first int // The first right row whose key is not below the last left row's.
	start = func() error {
		rows.release()
		filled, first = false, 0
		return nil
	}
	return start, func() error {
		key, err := leftKey()
		if err != nil || key.IsNull() {
			return err
		}
		if !filled {
			filled, err = true, fill()
		}
		for i := first; i < rows.rows && err == nil; i++ {
			switch order := compare(rows.row(i)[keyAt], key); {
			case order > 0:
				return nil
			case order < 0:
				first++
			default:
				columns.set(rows.row(i))
				if err = f.examine(); err == nil {
					err = pair()
				}
			}
		}
		return err
	}
}
