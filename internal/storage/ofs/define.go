package ofs

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/ofs/delta"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

// Create gives a new table its storage, and writes no file. It gives 42P16 if the table cannot be partitioned as it asks.
// A table that comes back from BFS takes up the storage that it left empty.
func (s *Store) Create(ctx context.Context, tx *txn.Txn, t *schema.Relation) error {
	if _, err := meta.NewLayout(t); err != nil {
		return err
	}
	id := t.ID
	if returns, err := s.hasStorage(tx, id); err != nil {
		return err
	} else if returns {
		return s.Alter(ctx, tx, t)
	}
	tx.Put(pointerPart.of(id), encodeRecord(pointer{Sequence: 1, Created: catalog.Present(tx)}))
	tx.AfterEnd(func(committed bool) {
		if !committed {
			s.tables.Delete(id)
		}
	})
	return nil
}

// hasStorage reports whether a table is, or ever was, in OFS.
func (s *Store) hasStorage(r txn.Reader, id schema.ID) (bool, error) {
	_, found, err := r.Get(pointerPart.of(id))
	return found, err
}

// Alter makes t the table's definition, without a new version. A column may only
// have changed to a type that holds the same values. If the partitions, or
// the disk, have changed, every object is written again.
func (s *Store) Alter(ctx context.Context, tx *txn.Txn, t *schema.Relation) error {
	return s.changeAlone(ctx, tx, t, rearranges, func(k *task, latest view) (*meta.Edit, error) {
		return k.conform(ctx, latest.tree)
	})
}

// conform returns the edit after which all of a tree's objects are partitioned and placed as the table asks.
func (k *task) conform(ctx context.Context, tree *meta.Tree) (*meta.Edit, error) {
	var misplaced []*meta.File
	for object := range tree.Objects() {
		if !slices.Equal(object.Keys, k.layout.Keys) || !strings.HasPrefix(object.Key, k.upload.Folder) {
			misplaced = append(misplaced, object)
		}
	}
	edit := &meta.Edit{}
	if len(misplaced) == 0 {
		return edit, nil
	}
	return edit, k.repartition(ctx, tree, misplaced, edit)
}

// Reorganize writes each partition again, sorted and without its deleted rows. It makes no new version.
func (s *Store) Reorganize(ctx context.Context, tx *txn.Txn, t *schema.Relation) error {
	if err := s.merge(ctx, t.ID, yielding); err != nil && !errors.Is(err, errGaveWay) {
		return err
	}
	return s.changeAlone(ctx, tx, t, rearranges, func(k *task, latest view) (*meta.Edit, error) {
		edit := &meta.Edit{}
		for _, objects := range partitionsOf(k.layout, latest.tree) {
			if err := k.compact(ctx, latest.tree, objects, edit); err != nil {
				return nil, err
			}
		}
		return edit, nil
	})
}

// Truncate makes a new version with no rows.
func (s *Store) Truncate(ctx context.Context, tx *txn.Txn, t *schema.Relation) error {
	return s.changeAlone(ctx, tx, t, overwrites, func(*task, view) (*meta.Edit, error) {
		return &meta.Edit{Base: &meta.Tree{}}, nil
	})
}

// Restore makes a new version with the rows of an earlier time, and the definition t.
// [Store.CheckTime] must have accepted the time, or [Store.VersionTime] given it.
func (s *Store) Restore(ctx context.Context, tx *txn.Txn, t *schema.Relation, at txn.Timestamp) error {
	if err := s.travel(ctx, tx, t, at); err != nil {
		return err
	}
	return s.changeAlone(ctx, tx, t, restores, func(k *task, _ view) (*meta.Edit, error) {
		old, err := s.view(ctx, tx.At(at), t.ID, nil)
		if err != nil {
			return nil, err
		}
		folded, err := k.fold(ctx, old)
		if err != nil {
			return nil, err
		}
		tree := old.tree.Apply(folded)
		edit, err := k.conform(ctx, tree)
		if err == nil {
			edit.Base = tree
		}
		return edit, err
	})
}

// changeAlone takes the rows lock and adds to tx an edit of the latest objects,
// which either replaces every row or changes none.
func (s *Store) changeAlone(ctx context.Context, tx *txn.Txn, t *schema.Relation, e effect, build func(k *task, latest view) (*meta.Edit, error)) error {
	layout, err := meta.NewLayout(cloneRelation(t))
	if err != nil {
		return err
	}
	if err := tx.Lock(ctx, rowsLock.of(t.ID), txn.Exclusive); err != nil {
		return err
	}
	latest, err := s.view(ctx, tx.Latest(), t.ID, s.changes(tx, t.ID))
	if err != nil {
		return err
	}
	k, err := s.newTask(ctx, tx, layout)
	if err != nil {
		return err
	}
	c := &change{layout: layout, effect: e, sequence: latest.pointer.Sequence, uploads: []*upload{k.upload}}
	if c.edit, err = build(k, latest); err != nil {
		k.upload.settle(nil)
		return err
	}
	s.addChange(tx, c)
	if e == rearranges {
		c.staleEdit = &meta.Edit{} // An older snapshot's objects hold its rows as well as any others would.
		return nil
	}
	tx.Append(logPart.of(t.ID), delta.NewEncoder(delta.Replaced, nil).Bytes())
	s.table(t.ID).noteWrite(tx, load{}, latest.rows())
	return nil
}

// cloneRelation copies what a commit reads of a definition, which DDL may go on changing in place.
func cloneRelation(t *schema.Relation) *schema.Relation {
	clone := *t
	clone.Columns, clone.OrderBy = slices.Clone(t.Columns), slices.Clone(t.OrderBy)
	clone.Distribution.Columns = slices.Clone(t.Distribution.Columns)
	return &clone
}
