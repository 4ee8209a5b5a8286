package rowexec

import (
	"iter"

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
	var merger *merger
	var partners step
	if n.Merge != nil {
		merger = f.newMerger(n, pair)
		partners = merger.partners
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
			right.setNull()
			return next()
		}
	}
	left := f.node(n.Left, each)
	if merger == nil {
		return left
	}
	return func() error {
		defer merger.end()
		return left()
	}
}

// readAhead is how many rows of its right side a merge join reads at a time.
const readAhead = 64

// merger finds the partners of each left row of a merge join. Two inputs cannot both drive, so the right
// runs as a coroutine. Only the rows with the current key, and those read ahead, are kept.
type merger struct {
	frame   *Frame
	leftKey Eval
	compare func(right, left types.Value) int
	columns slots // Of the right side.
	pair    step

	rows  *buffer // Each is its columns and then its key.
	first int     // The first whose key is not below the last left row's.
	fill  step
	yield func(error) bool
	pull  func() (error, bool) // Nil until a left row needs the right side.
	stop  func()
}

func (f *Frame) newMerger(n *plan.Join, pair step) *merger {
	m := &merger{
		frame: f, leftKey: f.eval(n.Merge.Left), columns: f.slotsOf(n.Right.Output()), pair: pair,
		compare: function.Comparator(n.Merge.Right.Type(), n.Merge.Left.Type()),
	}
	keyAt := len(m.columns)
	m.rows = f.newBuffer(keyAt + 1)
	rightKey, row, ended := f.eval(n.Merge.Right), f.scratch(keyAt+1), &stop{}
	right := f.node(n.Right, func() (err error) {
		if row[keyAt], err = rightKey(); err != nil || row[keyAt].IsNull() {
			return err
		}
		m.columns.get(row)
		if err = m.rows.add(row); err == nil && m.rows.rows%readAhead == 0 && !m.yield(nil) {
			return ended
		}
		return err
	})
	m.fill = func() error { return ended.absorb(right()) }
	return m
}

// more reads further right rows, and reports whether there may have been any.
func (m *merger) more() (bool, error) {
	if m.pull == nil {
		m.pull, m.stop = iter.Pull(func(yield func(error) bool) {
			m.yield = yield
			yield(m.fill())
		})
	}
	err, some := m.pull()
	return some, err
}

func (m *merger) end() {
	if m.pull != nil {
		m.stop()
	}
	m.pull, m.first = nil, 0
	m.rows.release()
}

func (m *merger) partners() error {
	key, err := m.leftKey()
	if err != nil || key.IsNull() {
		return err
	}
	for i, some := m.first, true; some && err == nil; {
		if i == m.rows.rows {
			m.rows.dropFirst(m.first)
			i, m.first = i-m.first, 0
			some, err = m.more()
			continue
		}
		row := m.rows.row(i)
		switch order := m.compare(row[len(m.columns)], key); {
		case order > 0:
			return nil
		case order < 0:
			m.first++
		default:
			m.columns.set(row)
			if err = m.frame.examine(); err == nil {
				err = m.pair()
			}
		}
		i++
	}
	return err
}
