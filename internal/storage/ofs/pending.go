package ofs

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/ofs/delta"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

// effect is what a change does to a table's rows. A later one includes those before it.
type effect uint8

const (
	appends    effect = iota // It only adds new rows, so it commutes with every other change.
	rearranges               // The rows stay as they are.
	overwrites
	restores
)

// operations has Iceberg's word for each effect.
var operations = [...]string{appends: "append", rearranges: "replace", overwrites: "overwrite", restores: "overwrite"}

// change is what one statement did to a table's objects.
type change struct {
	layout  *meta.Layout
	effect  effect
	uploads []*upload

	// edit applies to the pointer with this sequence and to any later one. Unless
	// it only appends, the rows lock has kept all but appends from coming between.
	edit     *meta.Edit
	sequence int64
	// staleEdit, if set, does the same to the rows of the transaction's snapshot,
	// whose pointer is older and may name other objects. It is never committed.
	staleEdit *meta.Edit

	applied atomic.Pointer[application]
}

// application is the last result of a change, kept so that each statement does not redo those before it.
type application struct {
	edit          *meta.Edit
	before, after *meta.Tree
}

// apply changes a tree that comes from the pointer p.
func (c *change) apply(tree *meta.Tree, p pointer) *meta.Tree {
	edit := c.edit
	if c.staleEdit != nil && p.Sequence < c.sequence {
		edit = c.staleEdit
	}
	last := c.applied.Load()
	if last == nil || last.edit != edit || last.before != tree {
		last = &application{edit, tree, tree.Apply(edit)}
		c.applied.Store(last)
	}
	return last.after
}

// pendingKey finds a table's pending changes in a transaction's memo.
type pendingKey schema.ID

// pending is a transaction's changes to one table's objects, oldest first.
type pending struct {
	changes   []*change
	published map[string]bool // The files of the tree that the commit names.
}

func (s *Store) changes(tx *txn.Txn, id schema.ID) []*change {
	if p, ok := tx.Memo().Load(pendingKey(id)); ok {
		return p.(*pending).changes
	}
	return nil
}

// addChange makes a change part of a transaction, which takes over its uploads.
func (s *Store) addChange(tx *txn.Txn, c *change) {
	id := c.layout.Table.ID
	key := pendingKey(id)
	stored, existed := tx.Memo().LoadOrStore(key, &pending{})
	p := stored.(*pending)
	if !existed {
		// The name makes all transactions take commit locks in the same order.
		tx.BeforeCommit(fmt.Sprintf("ofs %020d", id), func(ctx context.Context) error { return s.publishChanges(ctx, tx, p) })
		tx.AfterEnd(func(bool) { tx.Memo().Delete(key) })
	}
	before := len(p.changes)
	p.changes = append(p.changes, c)
	tx.AfterEnd(func(committed bool) {
		if !committed {
			p.changes, p.published = p.changes[:before], nil
		}
		for _, u := range c.uploads {
			u.settle(p.published)
		}
	})
}

// publishChanges moves the table's latest pointer past a transaction's changes.
func (s *Store) publishChanges(ctx context.Context, tx *txn.Txn, p *pending) error {
	next := publication{layout: p.changes[len(p.changes)-1].layout, fills: true}
	for _, c := range p.changes {
		next.effect = max(next.effect, c.effect)
	}
	next.changes = p.changes
	if err := tx.Lock(ctx, commitLock.of(next.layout.Table.ID), txn.Exclusive); err != nil {
		return err
	}
	var err error
	p.published, err = s.publish(ctx, tx, next)
	return err
}

// publication is the difference between a table's pointer and its next one.
type publication struct {
	layout  *meta.Layout
	effect  effect
	changes []*change

	merged        *delta.State // What the changes take out of the delta, if anything.
	fills         bool         // The changes may bring new rows into objects.
	needsMetadata bool         // Even if the table has never had an object.
}

// publish writes the table's next metadata and pointer in tx, which holds the
// commit lock. It returns the files that the pointer needs.
func (s *Store) publish(ctx context.Context, tx *txn.Txn, next publication) (map[string]bool, error) {
	t, latest := next.layout.Table, tx.Latest()
	p, err := s.table(t.ID).pointer(latest)
	if err != nil {
		return nil, err
	}
	previous, err := s.trees.Read(ctx, p.Metadata)
	if err != nil {
		return nil, err
	}
	tree := previous
	for _, c := range next.changes {
		tree = c.apply(tree, p)
	}

	_, committedBefore, err := tx.At(latest.Timestamp()).Get(pointerPart.of(t.ID))
	if err != nil {
		return nil, err
	}
	if committedBefore {
		p.Sequence++
	}
	if next.effect != appends {
		p.Rewrites++
	}
	p.Restored = next.effect == restores
	if next.merged != nil {
		p.MergedTo, p.Version = next.merged.Last, p.Version+next.merged.Commits
	}

	files := map[string]bool{}
	if tree != previous && (p.Metadata != "" || tree.Summary().Objects > 0) || next.needsMetadata {
		u, err := s.newUpload(ctx, tx, t)
		if err != nil {
			return nil, err
		}
		tx.AfterEnd(func(committed bool) {
			if !committed {
				u.settle(nil)
				return
			}
			u.settle(files)
			s.warm(t, p.Sequence, tree)
			s.activate(s.table(t.ID))
		})
		tree, err = s.trees.Write(ctx, tree, meta.Commit{
			Upload: u.Upload, Put: u.write, Layout: next.layout, Previous: previous,
			Sequence: p.Sequence, Operation: operations[next.effect],
		})
		if err != nil {
			return nil, err
		}
		p.Metadata = tree.Key()
		if next.fills {
			p.Filled = p.Metadata
		}
		tree.AddKeys(files)
	}
	tx.Put(pointerPart.of(t.ID), encodeRecord(p))
	return files, nil
}
