package rowexec

import (
	"encoding/binary"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
)

// grouper keeps a row for each group: its keys, and then each measure's total and count.
type grouper struct {
	keys       slots
	keyTypes   []types.Type
	measures   []measure
	collectors []*collector
	groups     *buffer
	fresh      []types.Value // The row of a new group.

	places *keyTable // Of the groups.
	seen   *keyTable // The values that each DISTINCT measure has had in each group.
	key    []byte
}

type measure struct {
	*function.Fold
	filter, value Eval // The filter may be nil.
	distinct      bool
	of            types.Type
	result        *types.Value
}

func (f *Frame) aggregate(n *plan.Aggregate, next step) step {
	if len(n.Sets)+len(n.Groupings) > 0 {
		panic(refuse("grouping sets here"))
	}
	g := &grouper{keys: f.slotsOf(n.Keys), keyTypes: plan.TypesOf(n.Keys), places: f.newKeyTable(), seen: f.newKeyTable()}
	for _, m := range n.Measures {
		if body := m.Call.Collector(); body != nil {
			g.collectors = append(g.collectors, f.newCollector(m, body))
		} else {
			g.measures = append(g.measures, f.measure(m))
		}
	}
	width := len(g.keys) + 2*len(g.measures)
	g.groups, g.fresh = f.newBuffer(width), f.scratch(width)
	fill := f.node(n.Input, g.take)
	return func() error {
		if err := g.start(); err != nil {
			return err
		}
		err := fill()
		for i := 0; i < g.groups.rows && err == nil; i++ {
			if err = g.finish(i); err == nil {
				err = f.pass(next)
			}
		}
		return err
	}
}

func (f *Frame) measure(m *plan.Measure) measure {
	fold := m.Call.Fold()
	if fold == nil || len(m.OrderBy) > 0 {
		panic(refuse("the aggregate %s here", m.Call.Func.Name))
	}
	compiled := measure{Fold: fold, distinct: m.Distinct, result: f.Slot(m.Column)}
	if len(m.Args) == 0 {
		compiled.value = f.evalOr(nil, types.NewBool(true))
	} else {
		compiled.value, compiled.of = f.eval(m.Args[0]), m.Args[0].Type()
	}
	if m.Filter != nil {
		compiled.filter = f.eval(m.Filter)
	}
	return compiled
}

func (g *grouper) start() error {
	g.groups.release()
	g.places.release()
	g.seen.release()
	for _, c := range g.collectors {
		c.release()
	}
	if len(g.keys) == 0 {
		return g.groups.add(g.fresh)
	}
	return nil
}

func (g *grouper) take() error {
	place, err := g.place()
	if err != nil {
		return err
	}
	for _, c := range g.collectors {
		if err := c.take(place); err != nil {
			return err
		}
	}
	states := g.groups.row(place)[len(g.keys):]
	for i := range g.measures {
		m, total, count := &g.measures[i], &states[2*i], &states[2*i+1]
		v, err := m.input()
		if err == nil && m.distinct && !v.IsNull() {
			v, err = g.ifUnseen(place, i, v)
		}
		if err == nil {
			err = m.add(total, count, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *measure) add(total, count *types.Value, v types.Value) (err error) {
	if !v.IsNull() {
		*count = types.NewInt(count.Int() + 1)
		*total, err = m.Add(*total, v)
	}
	return err
}

// input returns NULL for a row that the measure leaves out.
func (m *measure) input() (types.Value, error) {
	if m.filter != nil {
		if holds, err := m.filter(); err != nil || !holds.Bool() {
			return types.Null, err
		}
	}
	return m.value()
}

// place returns that of the current row's group, which it adds if need be.
func (g *grouper) place() (int, error) {
	if len(g.keys) == 0 {
		return 0, nil
	}
	g.key = g.key[:0]
	for i, slot := range g.keys {
		g.key = keys.Append(g.key, g.keyTypes[i], *slot, keys.Order{})
	}
	place, added, err := g.places.number(g.key)
	if added && err == nil {
		g.keys.get(g.fresh)
		err = g.groups.add(g.fresh)
	}
	return place, err
}

// ifUnseen returns v, or NULL if the measure has had it before in that group.
func (g *grouper) ifUnseen(group, measure int, v types.Value) (types.Value, error) {
	g.key = binary.AppendUvarint(g.key[:0], uint64(group*len(g.measures)+measure))
	g.key = keys.Append(g.key, g.measures[measure].of, v, keys.Order{})
	_, added, err := g.seen.number(g.key)
	if !added {
		v = types.Null
	}
	return v, err
}

// finish puts a group's results in the frame. The groups must come in order.
func (g *grouper) finish(place int) (err error) {
	for _, c := range g.collectors {
		if err := c.finish(place); err != nil {
			return err
		}
	}
	group := g.groups.row(place)
	g.keys.set(group)
	states := group[len(g.keys):]
	for i, m := range g.measures {
		if *m.result, err = m.Finish(states[2*i], states[2*i+1].Int()); err != nil {
			return err
		}
	}
	return nil
}

// keyTable numbers distinct keys from 0, at most until the run ends.
type keyTable struct {
	account
	numbers map[string]int
}

func (f *Frame) newKeyTable() *keyTable {
	t := &keyTable{account: account{frame: f}}
	f.kept = append(f.kept, t)
	return t
}

func (t *keyTable) number(key []byte) (n int, added bool, err error) {
	const entryBytes = 48
	if n, found := t.numbers[string(key)]; found {
		return n, false, nil
	}
	if t.numbers == nil {
		t.numbers = map[string]int{}
	}
	n = len(t.numbers)
	t.numbers[string(key)] = n
	return n, true, t.charge(len(key) + entryBytes)
}

func (t *keyTable) release() {
	if len(t.numbers) > retained {
		t.numbers = nil
	}
	clear(t.numbers)
	t.settle()
}
