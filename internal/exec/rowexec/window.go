package rowexec

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// window computes what paging and "the latest of each" need: rankings, neighbours, and folds from the
// start of a partition. Its rows leave in the order of its first measure.
func (f *Frame) window(n *plan.Window, next step) step {
	if len(n.Measures) == 0 {
		return f.node(n.Input, next)
	}
	columns := f.wanted(n.Input.Output())
	for _, m := range n.Measures {
		columns = append(columns, f.Slot(m.Column))
	}
	rows, row := f.newBuffer(len(columns)), f.scratch(len(columns))
	passes := make([]*windowPass, len(n.Measures))
	for i, m := range n.Measures {
		passes[i] = f.newWindowPass(m, rows, len(columns)-len(passes)+i)
	}
	fill := f.node(n.Input, func() error {
		for _, p := range passes {
			if err := p.take(); err != nil {
				return err
			}
		}
		columns.get(row)
		return rows.add(row)
	})
	return func() error {
		rows.release()
		for _, p := range passes {
			p.entries.release()
		}
		err := fill()
		for i := 0; i < len(passes) && err == nil; i++ {
			err = passes[i].compute()
		}
		for i := 0; i < rows.rows && err == nil; i++ {
			columns.set(passes[0].row(i))
			err = f.pass(next)
		}
		return err
	}
}

// windowPass computes one measure. An entry is a row's keys, its place among the rows, and its inputs.
type windowPass struct {
	rows    *buffer
	column  int // Of the rows, for the result.
	keys    []Eval
	inputs  []Eval // The value to fold; or a value, how far off the neighbour is, and what stands for none.
	entry   []types.Value
	entries *sorter

	rank             func(function.Place) int64
	shift            int
	fold             measure                      // Unless it ranks or shifts.
	partition, peers func(a, b []types.Value) int // The second is nil if each row's frame ends with itself.
}

func (f *Frame) newWindowPass(m *plan.Measure, rows *buffer, column int) *windowPass {
	frame := plan.Frame{Start: ast.UnboundedPreceding, End: ast.CurrentRow}
	if m.Over.Frame != nil {
		frame = *m.Over.Frame
	}
	if m.Distinct || m.IgnoreNulls || frame.Exclude != "" || frame.Start != ast.UnboundedPreceding || frame.EndOffset != nil {
		panic(refuse("this window here"))
	}
	partition := ascending(m.Over.PartitionBy)
	keys := slices.Concat(partition, m.Over.OrderBy)
	p := &windowPass{
		rows: rows, column: column, keys: f.sortKeys(keys), rank: m.Call.Func.Rank, shift: m.Call.Func.Shift,
		partition: keyOrder(partition), peers: keyOrder(keys),
	}
	switch {
	case p.shift != 0:
		omitted := []plan.Expr{nil, &plan.Const{Value: types.NewInt(1)}, &plan.Const{}}[len(m.Args):]
		p.inputs, _ = f.exprs(slices.Concat(m.Args, omitted))
	case p.rank == nil:
		p.fold = f.measure(m)
		if p.inputs = []Eval{p.fold.input}; frame.End == ast.UnboundedFollowing {
			p.peers = p.partition
		} else if frame.Unit == "rows" {
			p.peers = nil
		}
	}
	p.entry = f.scratch(len(keys) + 1 + len(p.inputs))
	p.entries = f.newSorter(len(p.entry), rowOrder(keys))
	return p
}

func (p *windowPass) inputsOf(i int) []types.Value { return p.entries.row(i)[len(p.keys)+1:] }

// row returns the row at a place in the pass's order.
func (p *windowPass) row(i int) []types.Value { return p.rows.row(p.entries.places[i]) }

func (p *windowPass) take() error {
	p.entry[len(p.keys)] = types.NewInt(int64(p.rows.rows))
	err := evalAll(p.keys, p.entry)
	if err == nil {
		err = evalAll(p.inputs, p.entry[len(p.keys)+1:])
	}
	if err != nil {
		return err
	}
	return p.entries.keep(p.entry)
}

func (p *windowPass) compute() error {
	p.entries.sort()
	if p.shift != 0 {
		for i := range p.rows.rows {
			p.row(i)[p.column] = p.neighbour(i)
		}
		return nil
	}
	var place function.Place
	var total, count types.Value
	for first, past := 0, 0; first < p.rows.rows; first = past {
		if first > 0 && p.partition(p.entries.row(first-1), p.entries.row(first)) != 0 {
			place, total, count = function.Place{}, types.Null, types.Null
		}
		for past++; past < p.rows.rows && p.peers != nil && p.peers(p.entries.row(first), p.entries.row(past)) == 0; {
			past++
		}
		result, err := p.foldIn(first, past, &total, &count)
		if err != nil {
			return err
		}
		place.FirstPeer, place.Group = place.Row+1, place.Group+1
		for i := first; i < past; i++ {
			if place.Row++; p.rank != nil {
				result = types.NewInt(p.rank(place))
			}
			p.row(i)[p.column] = result
		}
	}
	return nil
}

func (p *windowPass) neighbour(i int) types.Value {
	distance, otherwise := p.inputsOf(i)[1], p.inputsOf(i)[2]
	switch at := i + p.shift*int(distance.Int()); {
	case distance.IsNull():
		return types.Null
	case at >= 0 && at < p.rows.rows && p.partition(p.entries.row(i), p.entries.row(at)) == 0:
		return p.inputsOf(at)[0]
	}
	return otherwise
}

// foldIn adds a group of peers to a total, and returns their result. A ranking has none.
func (p *windowPass) foldIn(first, past int, total, count *types.Value) (types.Value, error) {
	if p.rank != nil {
		return types.Null, nil
	}
	for i := first; i < past; i++ {
		if err := p.fold.add(total, count, p.inputsOf(i)[0]); err != nil {
			return types.Null, err
		}
	}
	return p.fold.Finish(*total, count.Int())
}
