package dml

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/exec/rowlock"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// side says which table of a foreign key a statement changes.
type side uint8

const (
	childSide side = iota
	parentSide
)

// link enforces a foreign key against the changes on one side. Its keys have the child's types.
//
// A change on either side puts a key in doubt, and one test settles it: a parent has the key, or no
// child does. The test takes a share in the parent's key, and whoever removes a key must wait for
// those who share it. So the remover, reading the latest commits, sees every child.
type link struct {
	*plan.Reference
	*statement
	side side

	childPlaces, parentPlaces []int
	types                     []types.Type
	toParent, toChild         conversion

	parentIndex *schema.Index
	order       []int // For each key of parentIndex, its place in the foreign key.
	parentIDs   *finder
	parentLocks *rowlock.Table

	partition       rowexec.Eval // Set if parentIndex starts with it.
	partitionInputs inputs

	doubtful               queue
	key, converted, sought []types.Value
	previous               []types.Value // The last key that was put in doubt.
	parentOpen, childOpen  bool

	actions *actions // Nil on the child's side.
}

func (s *statement) newLinks(references []*plan.Reference, on side) ([]*link, error) {
	var links []*link
	for _, r := range references {
		l, err := s.newLink(r, on)
		if err == nil && on == parentSide {
			l.actions, err = newActions(l)
		}
		if err != nil {
			return nil, err
		}
		links = append(links, l)
	}
	return links, nil
}

func (s *statement) newLink(r *plan.Reference, on side) (_ *link, err error) {
	l := &link{
		Reference: r, statement: s, side: on, parentLocks: rowlock.For(r.ParentTable),
		childPlaces: r.ChildTable.PlacesOf(r.Columns), parentPlaces: r.ParentTable.PlacesOf(r.ParentColumns),
	}
	l.types = pick(nil, r.ChildTable.Types(), l.childPlaces)
	l.doubtful = s.newQueue(l.types)
	if l.parentIndex, l.order = indexOn(r.ParentTable, r.ParentColumns, true); l.parentIndex == nil {
		return nil, sqlerr.New(sqlerr.InternalError, "table %q has no unique key for foreign key %q", r.ParentTable.Name, r.Name)
	}
	l.parentIDs = newFinder(s.Trees.Tree(r.ParentTable, l.parentIndex))
	if l.parentIndex.Keys[0].Partition {
		evals, in, err := s.compileOver(r.ParentKey, r.ParentPartition)
		if err != nil {
			return nil, err
		}
		l.partition, l.partitionInputs = evals[0], in
	}
	if l.toParent, err = s.newConversion(r.ToParent); err == nil {
		l.toChild, err = s.newConversion(r.ToChild)
	}
	return l, err
}

// indexOn returns an index of all t's rows whose leading keys, after any partition, are
// these columns, and the place of each of those keys among the columns.
func indexOn(t *schema.Relation, columns []schema.FieldID, unique bool) (*schema.Index, []int) {
	for _, index := range t.AllIndexes() {
		keys := index.Keys
		if len(keys) > 0 && keys[0].Partition {
			keys = keys[1:]
		}
		if index.Where != nil || len(keys) < len(columns) || unique && (!index.Unique || len(keys) > len(columns)) {
			continue
		}
		var order []int
		for _, key := range keys[:len(columns)] {
			if at := slices.Index(columns, key.Column); at >= 0 && key.Expression == nil && !slices.Contains(order, at) {
				order = append(order, at)
			}
		}
		if len(order) == len(columns) {
			return index, order
		}
	}
	return nil, nil
}

func (l *link) end() {
	l.doubtful.discard()
	l.previous, l.parentOpen, l.childOpen = l.previous[:0], false, false
	if l.actions != nil {
		l.actions.discard()
	}
}

// openParent keeps the parent's definition as the plan has it. A bulk change of children takes a share in all its keys.
func (l *link) openParent() error {
	if l.parentOpen {
		return nil
	}
	l.parentOpen = true
	l.parentLocks.Begin(l.run.Ctx, l.run.Txn)
	err := l.Catalog.LockRelation(l.run.Ctx, l.run.Txn, l.ParentTable.ID, txn.Shared)
	if err == nil && l.bulk && l.side == childSide {
		err = l.parentLocks.All(ast.ForKeyShare)
	}
	return err
}

func (l *link) openChild() error {
	if l.childOpen {
		return nil
	}
	l.childOpen = true
	return l.Catalog.LockRelation(l.run.Ctx, l.run.Txn, l.ChildTable.ID, txn.Shared)
}

func (l *link) childChanged(old, row []types.Value) error {
	if row == nil || old != nil && !differ(old, row, l.childPlaces) {
		return nil
	}
	l.key = pick(l.key[:0], row, l.childPlaces)
	switch {
	case !slices.ContainsFunc(l.key, types.Value.IsNull):
		return l.doubt(l.key)
	case l.MatchFull && slices.ContainsFunc(l.key, func(v types.Value) bool { return !v.IsNull() }):
		return l.broken(sqlerr.New(sqlerr.ForeignKeyViolation, "a row of table %q breaks foreign key %q", l.ChildTable.Name, l.Name).
			WithDetail("Under MATCH FULL, key %s must be null in every column or in none.", l.describeKey(l.key)))
	}
	return nil
}

func (l *link) doubt(key []types.Value) error {
	if slices.Equal(key, l.previous) { // Siblings tend to come together.
		return nil
	}
	l.previous = append(l.previous[:0], key...)
	return l.doubtful.add(key)
}

// settle tests the keys that are in doubt, or leaves them for the commit.
func (l *link) settle() error {
	switch {
	case l.doubtful.rows == 0:
		return nil
	case defers(l.run.Txn, l.ForeignKey):
		return l.leaveForCommit()
	}
	return l.verify(&l.doubtful)
}

// verify drains a queue of keys, and fails if a child has one that no parent does.
func (l *link) verify(keys *queue) error {
	if err := l.openParent(); err != nil {
		return err
	}
	var orphans *search
	err := keys.drain(l.run.Ctx, func(key []types.Value) error {
		switch found, err := l.shareParent(key); {
		case found || err != nil:
			return err
		case l.side == childSide && !l.acted: // The child that raised the doubt is still there.
			return l.violation(key)
		case orphans == nil:
			orphans = l.forbidChildren(l.violation)
		}
		return orphans.add(key)
	})
	if err == nil && orphans != nil {
		err = orphans.flush()
	}
	return l.confirm(err)
}

// orphanError is a child that is in the way.
type orphanError struct {
	error
	id types.Value
}

// forbidChildren returns a search that fails at the first child. Its errors must pass through confirm.
func (l *link) forbidChildren(violation func(key []types.Value) error) *search {
	return l.newSearch(false, func(key, child []types.Value) error { return orphanError{violation(key), child[len(child)-1]} })
}

// confirm waits for anyone who is deleting the child that a search has found, and then has the statement run again.
func (l *link) confirm(err error) error {
	orphan, found := errors.AsType[orphanError](err)
	if !found {
		return err
	}
	locks := rowlock.For(l.ChildTable)
	if locks.Begin(l.run.Ctx, l.run.Txn); locks.TryRow(orphan.id, ast.ForKeyShare) {
		return orphan.error
	}
	return cmp.Or(locks.Row(orphan.id, ast.ForKeyShare), error(txn.ErrConflict))
}

// shareParent reports whether a parent has a key, and if so keeps it from being removed.
func (l *link) shareParent(key []types.Value) (bool, error) {
	var exact bool
	if l.converted, exact = l.toParent.equivalent(l.converted[:0], key); !exact {
		return false, nil
	}
	tx := l.run.Txn
	repeatable, from := tx.Isolation() == txn.RepeatableRead, txn.Reader(tx)
	if !repeatable {
		from = tx.Latest()
	}
	id, err := l.findParent(from)
	if l.bulk && l.side == childSide && !repeatable { // It had its share before it looked.
		return !id.IsNull(), err
	}
	for err == nil && !id.IsNull() {
		if err := l.parentLocks.Row(id, ast.ForKeyShare); err != nil {
			return false, err
		}
		locked := id
		switch id, err = l.findParent(tx.Latest()); {
		case err == nil && id == locked:
			return true, nil
		case err == nil && repeatable:
			return false, txn.ErrConflict
		}
	}
	return false, err
}

// findParent returns the id of the row that has the converted key, or NULL.
func (l *link) findParent(from txn.Reader) (types.Value, error) {
	if l.sought = l.sought[:0]; l.partition != nil {
		l.partitionInputs.load(l.converted)
		partition, err := l.partition()
		if sqlerr.Is(err, sqlerr.CheckViolation) { // No partition could hold it.
			return types.Null, nil
		} else if err != nil {
			return types.Null, err
		}
		l.sought = append(l.sought, partition)
	}
	l.sought = pick(l.sought, l.converted, l.order)
	return l.parentIDs.first(from, l.sought)
}

func (l *link) violation(key []types.Value) error {
	if l.side == childSide {
		return l.broken(sqlerr.New(sqlerr.ForeignKeyViolation, "a row of table %q breaks foreign key %q", l.ChildTable.Name, l.Name).
			WithDetail("Key %s is not in table %q.", l.describeKey(key), l.ParentTable.Name))
	}
	return l.stillReferenced(sqlerr.ForeignKeyViolation, key)
}

func (l *link) broken(err *sqlerr.Error) error {
	return veil(l.Veiled, l.breaking(l.ChildTable, l.Name, err))
}

func (l *link) stillReferenced(code sqlerr.Code, key []types.Value) error {
	return l.broken(sqlerr.New(code, "removing a key of table %q breaks foreign key %q of table %q", l.ParentTable.Name, l.Name, l.ChildTable.Name).
		WithDetail("A row of table %q still has key %s.", l.ChildTable.Name, l.describeKey(key)))
}

func (l *link) describeKey(key []types.Value) string {
	names := make([]string, len(l.childPlaces))
	for i, place := range l.childPlaces {
		names[i] = l.ChildTable.Columns[place].Name
	}
	return "(" + strings.Join(names, ", ") + ")=(" + describe(l.types, key, l.run.Env) + ")"
}

// conversion gives a key the types of the other table. A column that needs no work has no evaluator.
type conversion []struct {
	from *types.Value
	to   rowexec.Eval
}

func (s *statement) newConversion(columns []plan.Conversion) (c conversion, err error) {
	c = make(conversion, len(columns))
	for i, column := range columns {
		if column.To == nil {
			continue
		}
		c[i].from = s.frame.Slot(column.From)
		if c[i].to, err = s.frame.Compile(column.To); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// apply appends the converted key to dst.
func (c conversion) apply(dst, key []types.Value) (_ []types.Value, err error) {
	for i, v := range key {
		if c[i].to != nil {
			*c[i].from = v
			if v, err = c[i].to(); err != nil {
				return dst, err
			}
		}
		dst = append(dst, v)
	}
	return dst, nil
}

// equivalent is apply for a comparison. It reports whether any key of the other types is equal to this one.
func (c conversion) equivalent(dst, key []types.Value) ([]types.Value, bool) {
	dst, err := c.apply(dst, key)
	return dst, err == nil && !slices.ContainsFunc(dst, types.Value.IsNull)
}
