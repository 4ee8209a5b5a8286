package rowexec

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
)

// common is a table of WITH. The planner admits only those that stream, or have the same rows throughout a run.
type common struct {
	*plan.CommonTable
	rows *buffer // Nil if it streams; while its recursive branch is compiled, the rows of the last round.
	fill Eval    // Nil if the rows need no filling.
}

func (f *Frame) define(n *plan.With, next step) step {
	if f.commons == nil {
		f.commons = map[int]*common{}
	}
	for _, t := range n.Tables {
		c := &common{CommonTable: t}
		if f.commons[t.ID] = c; !t.Streams() {
			rows := f.newBuffer(len(t.Body.Columns))
			c.rows, c.fill = rows, f.refill(rows, true, f.collect(t.Body, rows))
		}
	}
	return f.node(n.Input, next)
}

func (f *Frame) commonScan(n *plan.CommonScan, next step) step {
	if f.shallow {
		return nothing
	}
	c := f.commons[n.Table.ID]
	if c == nil {
		panic(refuse("a table of WITH that is defined elsewhere"))
	}
	if c.rows == nil {
		return f.node(c.Body.Input, f.rename(n.Sources, n.Columns, next))
	}
	columns, places := f.slotsOf(n.Columns), make([]int, len(n.Sources))
	for i, source := range n.Sources {
		places[i] = slices.Index(c.Body.Columns, source)
	}
	return func() (err error) {
		if c.fill != nil {
			_, err = c.fill()
		}
		for i := 0; i < c.rows.rows && err == nil; i++ {
			for at, place := range places {
				*columns[at] = c.rows.row(i)[place]
			}
			if err = f.examine(); err == nil {
				err = next()
			}
		}
		return err
	}
}

// recursion runs a union's first branch, and then its second over the rows of the last round, until there are none.
func (f *Frame) recursion(n *plan.SetOp, next step) step {
	if f.shallow {
		return nothing
	}
	columns, row := f.slotsOf(n.Columns), f.scratch(len(n.Columns))
	table, found, seen := f.commons[n.Recurs], f.newBuffer(len(row)), f.newKeyTable()
	last := &common{CommonTable: table.CommonTable, rows: f.newBuffer(len(row))}
	var key []byte
	take := func() error {
		if columns.get(row); !n.All {
			key = key[:0]
			for i, v := range row {
				key = keys.Append(key, n.Columns[i].Of, v, keys.Order{})
			}
			if _, added, err := seen.number(key); !added || err != nil {
				return err
			}
		}
		if err := found.add(row); err != nil {
			return err
		}
		return next()
	}
	first := f.node(n.Branches[0].Input, f.rename(n.Branches[0].Columns, n.Columns, take))
	f.commons[n.Recurs] = last
	again := f.node(n.Branches[1].Input, f.rename(n.Branches[1].Columns, n.Columns, take))
	f.commons[n.Recurs] = table
	return func() error {
		found.release()
		seen.release()
		err := first()
		for found.rows > 0 && err == nil {
			last.rows.release()
			last.rows, found = found, last.rows
			err = again()
		}
		return err
	}
}
