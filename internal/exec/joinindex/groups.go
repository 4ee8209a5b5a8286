package joinindex

import (
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/joinindex"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// groups stores an aggregate index, with an entry for each group that has rows.
type groups struct {
	entries
	reader *tree.Reader
	bodies map[operation]function.Body
	// stale has the keys of the groups that may have lost their least or greatest value.
	stale map[string][]types.Value
	// allStale says that they came to tailRows, which takes a change so large that the whole index is locked.
	allStale bool
}

type operation struct {
	operator string
	of       types.Type
}

func newGroups(e *editor) *groups {
	g := &groups{entries: newEntries(e), bodies: map[operation]function.Body{}, stale: map[string][]types.Value{}}
	var fields []schema.FieldID
	for _, c := range e.index.Relation.Columns {
		fields = append(fields, c.ID)
	}
	g.reader = g.tree.Reader(append(fields, schema.RowIDField))
	return g
}

func (g *groups) identity(row []types.Value) string {
	return string(g.tree.Key(g.keysOf(row), types.Null))
}

// find returns nil if there is no such group.
func (g *groups) find(keys []types.Value) (group []types.Value, id types.Value, err error) {
	err = g.reader.Read(g.run.Txn.Latest(), tree.Span{Prefix: keys}, func(row []types.Value) (bool, error) {
		group, id = slices.Clone(row[:len(row)-1]), row[len(row)-1]
		return false, nil
	})
	return group, id, err
}

func (g *groups) add(row []types.Value) error {
	keys := g.keysOf(row)
	group, id, err := g.find(keys)
	if err != nil {
		return err
	}
	if group == nil {
		return g.insert(row)
	}
	for i, m := range g.index.Measures {
		at := len(g.index.Values) + i
		switch name := m.Call.Func.Name; {
		case row[at].IsNull():
		case group[at].IsNull():
			group[at] = row[at]
		case name == "count" || name == "sum":
			if group[at], err = g.arithmetic("+", i, group[at], row[at]); err != nil {
				return err
			}
		case g.reaches(i, row[at], group[at]):
			group[at] = row[at]
		}
	}
	return g.tree.Put(g.run.Txn, keys, group, id)
}

func (g *groups) remove(row []types.Value) error {
	keys, first := g.keysOf(row), len(g.index.Values)
	group, id, err := g.find(keys)
	switch {
	case err != nil:
		return err
	case group == nil || group[first].Int() < row[first].Int():
		return missingRow(g.index.Relation)
	case group[first].Int() == row[first].Int():
		g.delete(keys, id)
		delete(g.stale, g.identity(row))
		return nil
	}
	for i, m := range g.index.Measures {
		at := first + i
		switch name := m.Call.Func.Name; {
		case row[at].IsNull():
		case name == "sum" && group[first+joinindex.FindMeasure(g.index.Measures, "count", m.Args...)].Int() == 0:
			group[at] = types.Null // The count precedes the sum, and so is up to date.
		case name == "count" || name == "sum":
			if group[at], err = g.arithmetic("-", i, group[at], row[at]); err != nil {
				return err
			}
		case g.reaches(i, row[at], group[at]):
			g.markStale(row)
		}
	}
	return g.tree.Put(g.run.Txn, keys, group, id)
}

func (g *groups) markStale(row []types.Value) {
	if len(g.stale) < tailRows {
		g.stale[g.identity(row)] = slices.Clone(row[:len(g.index.Values)])
	}
	g.allStale = g.allStale || len(g.stale) == tailRows
}

// arithmetic applies an operator to two values of a measure, in the measure's own type.
func (g *groups) arithmetic(operator string, measure int, a, b types.Value) (types.Value, error) {
	t := g.index.Measures[measure].Column.Of
	body := g.bodies[operation{operator, t}]
	if body == nil {
		call, err := function.Resolve(operator, []function.Arg{{Type: t}, {Type: t}})
		if err != nil {
			return types.Null, err
		}
		body = (&function.Call{Func: call.Func, Args: []types.Type{t, t}, Result: t}).Body()
		g.bodies[operation{operator, t}] = body
	}
	return body(g.run.Env, []types.Value{a, b})
}

// reaches reports whether v is at least as extreme as the value of a min or max.
func (g *groups) reaches(measure int, v, extreme types.Value) bool {
	m := g.index.Measures[measure]
	order := types.Compare(m.Column.Of, v, extreme)
	return order == 0 || (order < 0) == (m.Call.Func.Name == "min")
}

func (g *groups) finish() error {
	if g.allStale || len(g.stale) > 0 {
		if err := g.run.Txn.AtLatest(g.recompute); err != nil {
			return err
		}
	}
	return g.count()
}

// recompute reads the stale groups from the tables. Their locks keep their rows still.
func (g *groups) recompute() error {
	q := joinindex.Contents(g.index)
	if !g.allStale {
		q = joinindex.Groups(g.index, slices.Collect(maps.Values(g.stale)))
	}
	return g.query(g.run, q, nil, func(row []types.Value) error {
		if !g.allStale && g.stale[g.identity(row)] == nil {
			return nil
		}
		keys := g.keysOf(row)
		id, err := g.tree.NewID(keys)
		if err != nil {
			return err
		}
		return g.tree.Put(g.run.Txn, keys, row, id)
	})
}
