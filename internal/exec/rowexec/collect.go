package rowexec

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// collector computes an aggregate that needs all of a group's rows at once, such as array_agg.
// A row is kept as its group's place, its sort keys, the number of its arrival, and its arguments.
type collector struct {
	frame      *Frame
	body       function.Body
	filter     Eval
	keys, args []Eval
	distinct   func(a, b []types.Value) int // Compares arguments; nil unless repeats are dropped.
	result     *types.Value

	row    []types.Value
	rows   *sorter
	next   int     // The first row of the next group to finish.
	values *buffer // The arguments of the group at hand.
}

func (f *Frame) newCollector(m *plan.Measure, body function.Body) *collector {
	c := &collector{frame: f, body: body, filter: f.evalOr(m.Filter, types.NewBool(true)), result: f.Slot(m.Column)}
	keys := m.OrderBy
	if m.Distinct {
		if slices.ContainsFunc(m.Args, func(e plan.Expr) bool { return !function.Comparable(e.Type()) }) ||
			len(keys) > 0 && slices.ContainsFunc(m.Args[1:], readsRow) {
			panic(refuse("this use of DISTINCT in %s here", m.Call.Func.Name))
		}
		keys, c.distinct = slices.Concat(keys, ascending(m.Args)), keyOrder(ascending(m.Args))
	}
	c.keys = f.sortKeys(keys)
	c.args, _ = f.exprs(m.Args)
	c.row, c.values = f.scratch(1+len(keys)+1+len(c.args)), f.newBuffer(len(c.args))
	group := plan.SortKey{Expr: &plan.Const{Of: types.Of(types.Int8)}}
	c.rows = f.newSorter(len(c.row), rowOrder(append([]plan.SortKey{group}, keys...)))
	return c
}

func readsRow(e plan.Expr) bool {
	return plan.Contains(e, func(part plan.Expr) bool {
		_, ok := part.(*plan.Column)
		return ok
	})
}

func (c *collector) release() {
	c.rows.release()
	c.next = 0
}

func (c *collector) take(group int) error {
	if holds, err := c.filter(); err != nil || !holds.Bool() {
		return err
	}
	arrivalAt := 1 + len(c.keys)
	c.row[0], c.row[arrivalAt] = types.NewInt(int64(group)), types.NewInt(int64(len(c.rows.places)))
	if err := evalAll(c.keys, c.row[1:]); err != nil {
		return err
	}
	if err := evalAll(c.args, c.row[arrivalAt+1:]); err != nil {
		return err
	}
	return c.rows.keep(c.row)
}

// finish must be called for each group in turn.
func (c *collector) finish(group int) (err error) {
	if group == 0 {
		c.rows.sort()
	}
	c.values.release()
	for ; c.next < len(c.rows.places) && c.rows.row(c.next)[0].Int() == int64(group); c.next++ {
		args := c.rows.row(c.next)[len(c.row)-len(c.args):]
		if c.distinct != nil && c.values.rows > 0 && c.distinct(c.values.row(c.values.rows-1), args) == 0 {
			continue
		}
		if err := c.values.add(args); err != nil {
			return err
		}
	}
	if *c.result = types.Null; c.values.rows > 0 {
		*c.result, err = c.body(c.frame.run.Env, c.values.values)
	}
	return err
}
