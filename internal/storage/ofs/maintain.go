package ofs

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

// errGaveWay says that maintenance was dropped, because a user's statement is rewriting the table or just did.
var errGaveWay = errors.New("maintenance gave way to a transaction")

// manner is how a piece of maintenance treats users' work.
type manner struct {
	background bool
	// patience is how long it waits at its start to share the rows lock, which it
	// then keeps. With none it asks only at its commit, and may have to give way.
	patience time.Duration
}

var (
	yielding = manner{}
	waiting  = manner{patience: math.MaxInt64}
)

// maintain runs a piece of maintenance in a transaction of its own, and publishes
// what build returns, unless that is nil. It does nothing to a table that is gone.
func (s *Store) maintain(ctx context.Context, id schema.ID, m manner, build func(*task, view) (*publication, error)) error {
	tx := s.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	if m.patience > 0 {
		limited, cancel := context.WithTimeoutCause(ctx, m.patience, errGaveWay)
		defer cancel()
		if err := tx.Lock(limited, rowsLock.of(id), txn.Shared); err != nil {
			return err
		}
	}
	if err := tx.Lock(ctx, maintenanceLock.of(id), txn.Exclusive); err != nil {
		return err
	}
	tx.StartStatement()
	t, err := s.catalog.RelationByID(tx, id)
	if t == nil || err != nil {
		return err
	}
	layout, err := meta.NewLayout(t)
	if err != nil {
		return err
	}
	v, err := s.view(ctx, tx, id, nil)
	if err != nil {
		return err
	}
	k, err := s.newTask(ctx, tx, layout)
	if err != nil {
		return err
	}
	tuned, err := s.tuningOf(tx, t, v)
	if err != nil {
		return err
	}
	k.background, k.arrangement = m.background, tuned.Arrangement
	var published map[string]bool
	tx.AfterEnd(func(committed bool) {
		if !committed {
			published = nil
		}
		k.upload.settle(published)
	})
	next, err := build(k, v)
	if next == nil || err != nil {
		return err
	}
	next.layout, next.effect = layout, rearranges

	// The commit lock is held only by commits, which wait for no other kind of lock.
	if err := tx.Lock(ctx, commitLock.of(id), txn.Exclusive); err != nil {
		return err
	}
	if !tx.TryLock(rowsLock.of(id), txn.Shared) {
		return errGaveWay
	}
	latest, err := s.table(id).pointer(tx.Latest())
	if err != nil {
		return err
	}
	if latest.Rewrites != v.pointer.Rewrites {
		return errGaveWay
	}
	if published, err = s.publish(ctx, tx, *next); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// merge folds a table's committed delta into its objects.
func (s *Store) merge(ctx context.Context, id schema.ID, m manner) error {
	var merged load
	err := s.maintain(ctx, id, m, func(k *task, v view) (*publication, error) {
		if v.delta.Commits == 0 {
			return nil, nil
		}
		merged = load{v.delta.Records, v.delta.Bytes}
		next := &publication{merged: v.delta, fills: !v.delta.Held.IsEmpty()}
		if v.delta.IsEmpty() {
			return next, nil
		}
		edit, err := k.fold(ctx, v)
		next.changes = []*change{{edit: edit}}
		return next, err
	})
	if err == nil {
		state := s.table(id)
		state.mu.Lock()
		defer state.mu.Unlock()
		state.unmerged = load{max(0, state.unmerged.rows-merged.rows), max(0, state.unmerged.bytes-merged.bytes)}
	}
	return err
}

// compact does one round of compaction, and reports whether there was any to do.
func (s *Store) compact(ctx context.Context, id schema.ID, m manner, level thoroughness, eligible func(*meta.File) bool) (worked bool, err error) {
	err = s.maintain(ctx, id, m, func(k *task, v view) (*publication, error) {
		edit := &meta.Edit{}
		var bytes int64
		for _, objects := range s.policy.compactions(k.layout, v.tree, level, eligible) {
			if err := k.compact(ctx, v.tree, objects, edit); err != nil {
				return nil, err
			}
			if worked, bytes = true, bytes+sizeOf(objects); bytes >= compactionObjects*s.policy.ObjectBytes {
				break
			}
		}
		if !worked {
			return nil, nil
		}
		return &publication{changes: []*change{{edit: edit}}}, nil
	})
	return worked, err
}

func sizeOf(objects []*meta.File) (bytes int64) {
	for _, object := range objects {
		bytes += object.Size
	}
	return bytes
}

func anyObject(*meta.File) bool { return true }

// compactions returns the groups of a tree's objects that should each be compacted.
func (p Policy) compactions(layout *meta.Layout, tree *meta.Tree, level thoroughness, eligible func(*meta.File) bool) [][]*meta.File {
	var groups [][]*meta.File
	for _, objects := range partitionsOf(layout, tree) {
		var candidates []candidate
		for i, object := range objects {
			c := candidate{place: i, bytes: object.Size, rows: object.Rows}
			if deletes := tree.DeletesOf(object); deletes != nil {
				c.deleted = deletes.Rows
			}
			if eligible(object) {
				candidates = append(candidates, c)
			}
		}
		var group []*meta.File
		for _, place := range p.pick(candidates, level) {
			group = append(group, objects[place])
		}
		if len(group) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// partitionsOf returns the objects of each partition, oldest first.
func partitionsOf(layout *meta.Layout, tree *meta.Tree) [][]*meta.File {
	objects := slices.SortedFunc(tree.Objects(), func(a, b *meta.File) int {
		return cmp.Or(layout.ComparePartitions(a.Partition, b.Partition), cmp.Compare(a.FirstAddress, b.FirstAddress))
	})
	var partitions [][]*meta.File
	for i, object := range objects {
		if i == 0 || layout.ComparePartitions(objects[i-1].Partition, object.Partition) != 0 {
			partitions = append(partitions, nil)
		}
		partitions[len(partitions)-1] = append(partitions[len(partitions)-1], object)
	}
	return partitions
}

// Vacuum merges a table's delta, tunes it, compacts its objects, and removes what has
// expired or is orphaned. If full, it leaves no deleted row in any object. It works
// in transactions of its own and waits for those that are rewriting the table, so
// the caller must have none open: one would also keep old files from expiring.
func (s *Store) Vacuum(ctx context.Context, t *schema.Relation, full bool) error {
	var stored bool
	err := s.read(func(tx *txn.Txn) (err error) {
		stored, err = s.hasStorage(tx, t.ID)
		return err
	})
	if !stored {
		return err
	}
	defer s.activate(s.table(t.ID))
	if err := s.merge(ctx, t.ID, waiting); err != nil {
		return err
	}
	if err := s.reportUses(ctx); err != nil {
		return err
	}
	if _, err := tuneNow.AskLeader(ctx, s.txns.Members(), t.ID); err != nil {
		return err
	}
	level := thorough
	if full {
		level = complete
	}
	// Leaving out objects made from now on brings an end however busy the table is.
	end, err := s.txns.Reserve(counterPart.of(t.ID), 1)
	for more := true; more && err == nil; {
		more, err = s.compact(ctx, t.ID, waiting, level, func(object *meta.File) bool { return object.FirstAddress < end })
	}
	if err != nil {
		return err
	}
	if err := s.expire(ctx, t.ID); err != nil {
		return err
	}
	return s.sweep(ctx, t.ID)
}

// MetadataLocation returns the URL of the Iceberg metadata file of the committed
// objects that r sees. Other engines find in it the rows that have been merged:
// after [Store.Vacuum], all of them. It is empty if the table has no such file
// yet and an open transaction is creating or rewriting it.
func (s *Store) MetadataLocation(ctx context.Context, r txn.Reader, t *schema.Relation) (string, error) {
	state := s.table(t.ID)
	p, err := state.pointer(r)
	if err != nil {
		return "", err
	}
	if p.Metadata == "" { // The table had never held an object. Its first metadata file is written when it is asked for.
		err = s.maintain(ctx, t.ID, yielding, firstMetadata)
		if err != nil && !errors.Is(err, errGaveWay) {
			return "", err
		}
		tx := s.txns.Begin(txn.ReadCommitted)
		defer tx.Rollback()
		if p, _, err = state.pointers.read(tx, pointerPart.of(t.ID)); err != nil {
			return "", err
		}
	}
	if p.Metadata == "" {
		return "", nil
	}
	return s.objects.URL(p.Metadata), nil
}
