package dml

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// step is what a change of a row does to its entry in one index.
type step uint8

const (
	keep    step = iota
	refresh      // The key stays, and the stored columns change.
	replace      // The old entry goes, if there is one, and the new one comes, if it is wanted.
)

// index keeps the entries of one index.
type index struct {
	*plan.Index
	table   *table
	tree    *tree.Tree
	primary bool

	inputs    inputs
	evals     []rowexec.Eval
	condition rowexec.Eval
	reads     []int // The places of the columns that decide a row's key, and whether it has one.
	included  []int
	ids       *finder
	temporal  *temporalKey
	digest    *digester // Set if that of the row is the key.

	// These are the plan for the row at hand.
	step          step
	wanted        bool
	keys, oldKeys []types.Value

	// last is at or after every key in the tree, so that later ones need no lookup. It is kept only if the table is alone.
	last bfs.Key
}

func newIndex(t *table, bound *plan.Index) (*index, error) {
	n, exprs := len(bound.Exprs), append(slices.Clone(bound.Exprs), bound.Condition)
	evals, in, err := t.compileOver(t.target.Row, exprs...)
	if err != nil {
		return nil, err
	}
	x := &index{
		Index: bound, table: t, tree: t.Trees.Tree(t.def, bound.Index), primary: t.def.InBFS() && t.def.Primary.Tree == bound.Tree,
		inputs: in, evals: evals[:n], condition: evals[n], reads: plan.PlacesRead(t.target.Row, exprs...),
		included: t.def.PlacesOf(bound.Include), keys: make([]types.Value, n), oldKeys: make([]types.Value, n),
	}
	if x.temporal = newTemporalKey(x); bound.Kind == schema.WholeRows {
		x.digest, x.keys, x.oldKeys = &digester{columns: t.def.Columns}, x.keys[:1], x.oldKeys[:1]
	}
	return x, nil
}

// evaluate reports whether a row has an entry, and if so computes its keys.
func (x *index) evaluate(row, keys []types.Value) (bool, error) {
	if x.digest != nil {
		keys[0] = x.digest.of(row)
		return true, nil
	}
	x.inputs.load(row)
	if x.condition != nil {
		if holds, err := x.condition(); err != nil || !holds.Bool() {
			return false, err
		}
	}
	return true, evalAll(x.evals, keys)
}

func (x *index) planInsert(row []types.Value) (err error) {
	x.step = replace
	x.wanted, err = x.evaluate(row, x.keys)
	return err
}

// planUpdate is told whether the row has a new id.
func (x *index) planUpdate(old, row []types.Value, moved bool) (err error) {
	if x.step = keep; x.primary || differ(old, row, x.included) {
		x.step = refresh
	}
	sameInputs := !differ(old, row, x.reads)
	switch {
	case moved:
		return x.planInsert(row)
	case sameInputs && (x.primary || x.step == keep): // A primary entry is found by its id.
		x.wanted = true
		return nil
	}
	if x.wanted, err = x.evaluate(row, x.keys); err != nil || sameInputs {
		return err
	}
	had, err := x.evaluate(old, x.oldKeys)
	if had != x.wanted || had && !slices.Equal(x.oldKeys, x.keys) {
		x.step = replace
	}
	return err
}

// exclusive reports whether no other entry may have these keys.
func (x *index) exclusive(keys []types.Value) bool {
	return x.Unique && (x.NullsNotDistinct || !slices.ContainsFunc(keys, types.Value.IsNull))
}

// remove deletes the entry of a locked row.
func (x *index) remove(id types.Value, row []types.Value) error {
	t := x.table
	if !x.primary {
		if has, err := x.evaluate(row, x.oldKeys); err != nil || !has {
			return err
		}
		if x.temporal != nil {
			if err := x.temporal.note(x.oldKeys); err != nil {
				return err
			}
		} else if x.exclusive(x.oldKeys) && !t.alone {
			if err := t.locks.Key(x.tree.Key(x.oldKeys, id), ast.ForNoKeyUpdate); err != nil {
				return err
			}
		}
	}
	x.tree.Delete(t.run.Txn, x.oldKeys, id)
	return nil
}

// claim locks the key of the planned entry if it must be unique, and reports whether it is free.
func (x *index) claim(id types.Value) (free bool, err error) {
	if x.temporal != nil && x.step != keep && x.wanted {
		return true, x.temporal.note(x.keys)
	}
	if x.step != replace || !x.wanted || !x.exclusive(x.keys) {
		return true, nil
	}
	t, key := x.table, x.tree.Key(x.keys, id)
	if t.alone {
		free, err = x.isPastEnd(key)
	} else {
		err = t.locks.Key(key, ast.ForNoKeyUpdate)
	}
	if free || err != nil {
		return free, err
	}
	_, taken, err := t.run.Txn.Latest().Get(key)
	return !taken, err
}

func (x *index) isPastEnd(key bfs.Key) (bool, error) {
	if x.last == nil {
		stem := tree.Stem(x.Tree)
		x.last = slices.Clone(stem)
		err := x.table.run.Txn.Latest().Range(bfs.Range{Low: stem, High: stem.PrefixEnd(), Reverse: true}, func(last bfs.Key, _ []byte) (bool, error) {
			x.last = slices.Clone(last)
			return false, nil
		})
		if err != nil {
			return false, err
		}
	}
	past := key.Compare(x.last) > 0
	if past {
		x.last = key
	}
	return past, nil
}

// holder returns the id of the row that has the planned keys, or NULL.
func (x *index) holder() (types.Value, error) {
	if x.ids == nil {
		x.ids = newFinder(x.tree)
	}
	return x.ids.first(x.table.run.Txn.Latest(), x.keys)
}

func (x *index) duplicate() error {
	if x.digest != nil {
		return x.table.duplicateRow()
	}
	def := x.table.def
	var names []string
	var ts []types.Type
	var values []types.Value
	for i, key := range x.Keys {
		switch {
		case key.Partition:
			continue
		case key.Expression != nil:
			names = append(names, key.Expression.SQL)
		default:
			names = append(names, def.Columns[def.IndexOfField(key.Column)].Name)
		}
		ts, values = append(ts, key.Type), append(values, x.keys[i])
	}
	name := "the unique primary index"
	if x.Name != "" {
		name = fmt.Sprintf("unique key %q", x.Name)
	}
	err := sqlerr.New(sqlerr.UniqueViolation, "a duplicate key breaks %s of table %q", name, def.Name).
		WithDetail("Key (%s)=(%s) is taken.", strings.Join(names, ", "), describe(ts, values, x.table.run.Env))
	if x.primary || x.Kind == schema.UniquePrimaryIndex {
		err.Cause = sqlerr.DuplicatePrimaryIndexKey
	}
	return veil(x.table.target.Veiled, x.table.breaking(def, x.Name, err))
}

// finder looks up the ids of rows in a tree.
type finder struct {
	*tree.Reader
	id   types.Value
	stop func(row []types.Value) (bool, error)
}

func newFinder(in *tree.Tree) *finder {
	f := &finder{Reader: in.Reader([]schema.FieldID{schema.RowIDField})}
	f.stop = func(row []types.Value) (bool, error) {
		f.id = row[0]
		return false, nil
	}
	return f
}

// first returns the id in the first entry with these keys, or NULL.
func (f *finder) first(from txn.Reader, keys []types.Value) (types.Value, error) {
	f.id = types.Null
	err := f.Read(from, tree.Span{Prefix: keys}, f.stop)
	return f.id, err
}
