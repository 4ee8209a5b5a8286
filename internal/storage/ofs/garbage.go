package ofs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

// Tidy purges the dropped tables whose retention has ended, expires the old
// versions of the others, and removes any orphans that a crash or a failure may
// have left. It runs in the background too. A failure on one table does not stop it.
func (s *Store) Tidy(ctx context.Context) error {
	failures := []error{s.purgeDropped(ctx)}
	var tables []*schema.Relation
	err := s.read(func(tx *txn.Txn) (err error) {
		if tables, err = s.storedTables(tx); err != nil {
			return err
		}
		for _, t := range tables {
			if state := s.table(t.ID); !state.tended.Load() {
				s.activate(state)
			}
		}
		dropped, err := s.catalog.Dropped(tx)
		for _, d := range dropped {
			if d.Relation.InBFS() {
				tables = append(tables, d.Relation)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, t := range tables {
		if err := s.expire(ctx, t.ID); err != nil {
			failures = append(failures, fmt.Errorf("table %q: %w", t.Name, err))
		}
	}
	return errors.Join(append(failures, s.sweepStore(ctx), s.catalog.Collect(s.txns.OldestActive()))...)
}

// storedTables returns the live tables that have storage here. One that has moved
// to BFS was truncated and has no retention, so expiry frees all that it held.
func (s *Store) storedTables(r txn.Reader) (stored []*schema.Relation, err error) {
	tables, err := s.catalog.Tables(r)
	for i := 0; err == nil && i < len(tables); i++ {
		var found bool
		if found, err = s.hasStorage(r, tables[i].ID); found {
			stored = append(stored, tables[i])
		}
	}
	return stored, err
}

// read runs body in a transaction that writes nothing.
func (s *Store) read(body func(*txn.Txn) error) error {
	tx := s.txns.Begin(txn.RepeatableRead)
	defer tx.Rollback()
	tx.StartStatement()
	return body(tx)
}

// expire drops the pointers that neither retention nor any reader needs, and all that only they need.
func (s *Store) expire(ctx context.Context, id schema.ID) error {
	state := s.table(id)
	if err := state.maintenance.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer state.maintenance.Release(1)
	floor, err := s.expiryFloor(state)
	if floor == 0 || err != nil || !state.raiseFloor(floor) {
		return err
	}

	// A file is in every pointer from the one that added it to the one that removed
	// it, unless a restore brought it back. So few of the retained ones need reading.
	// A restore that this history lacks has pinned a time at or after the floor.
	var oldest pointer
	var retained, expired []string
	err = s.read(func(tx *txn.Txn) error {
		return pointerHistory(tx, id, func(committed txn.Timestamp, p pointer) bool {
			switch {
			case committed < floor:
				expired = append(expired, p.Metadata)
			case committed == floor:
				oldest, retained = p, append(retained, p.Metadata)
			case p.Restored:
				retained = append(retained, p.Metadata)
			}
			return true
		})
	})
	if err != nil {
		return err
	}
	needed, garbage := map[string]bool{}, map[string]bool{}
	if err := s.addFiles(ctx, needed, retained); err != nil {
		return err
	}
	unlisted := s.addFiles(ctx, garbage, expired)
	if unlisted != nil && !errors.Is(unlisted, fs.ErrNotExist) { // A crash can bring back a pointer whose files have gone.
		return unlisted
	}
	maps.DeleteFunc(garbage, func(key string, _ bool) bool { return needed[key] })

	// The pointers go first, so that no time can be asked for whose other parts are gone.
	err = s.txns.Collect(tablePrefix(id), floor)
	if err == nil {
		err = errors.Join(s.txns.TrimLog(logPart.of(id), oldest.MergedTo), s.catalog.CollectRelation(id, floor),
			s.remove(ctx, slices.Collect(maps.Keys(garbage))))
	}
	if err != nil || unlisted != nil {
		s.unswept.Store(id, nil)
	}
	return err
}

// expiryFloor returns the commit time of the oldest pointer that is still needed, or 0 if none is older.
func (s *Store) expiryFloor(state *table) (floor txn.Timestamp, err error) {
	oldestActive := s.txns.OldestActive()
	err = s.read(func(tx *txn.Txn) error {
		t, err := s.catalog.RelationByID(tx, state.id)
		if t == nil && err == nil {
			var d *catalog.DroppedTable
			if d, err = s.catalog.DroppedByID(tx, state.id); d != nil && d.Relation.InBFS() {
				t = d.Relation
			}
		}
		if t == nil || err != nil {
			return err
		}
		horizon := state.unpinned(min(oldestActive, retainedSince(t, time.Now())))
		var needed txn.Timestamp
		return pointerHistory(tx.At(horizon), t.ID, func(committed txn.Timestamp, _ pointer) bool {
			floor, needed = needed, committed
			return floor == 0
		})
	})
	return floor, err
}

// addFiles adds to a set the files that some metadata files need.
func (s *Store) addFiles(ctx context.Context, set map[string]bool, metadata []string) error {
	for _, key := range metadata {
		if set[key] {
			continue
		}
		tree, err := s.trees.Read(ctx, key)
		if err != nil {
			return err
		}
		tree.AddKeys(set)
	}
	return nil
}

// sweep removes the files in a table's folder that no pointer needs and no upload is making.
//
// The order matters. A file that is listed and whose upload has ended is either
// an orphan or in a pointer that a later snapshot sees.
func (s *Store) sweep(ctx context.Context, id schema.ID) (err error) {
	state := s.table(id)
	if err := state.maintenance.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer state.maintenance.Release(1)
	s.unswept.Delete(id)
	defer func() {
		if err != nil {
			s.unswept.Store(id, nil)
		}
	}()

	var settled []string
	for entry, err := range s.list(ctx, fmt.Sprintf("%d/", id)) {
		if err != nil {
			return err
		}
		if upload, ours := meta.UploadOf(entry.Key); ours {
			if _, underWay := s.uploads.Load(upload); !underWay {
				settled = append(settled, entry.Key)
			}
		}
	}
	if len(settled) == 0 {
		return nil
	}
	var metadata []string
	err = s.read(func(tx *txn.Txn) error {
		return pointerHistory(tx, id, func(_ txn.Timestamp, p pointer) bool {
			metadata = append(metadata, p.Metadata)
			return true
		})
	})
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	if err := s.addFiles(ctx, needed, metadata); err != nil {
		return err
	}
	return s.remove(ctx, slices.DeleteFunc(settled, func(key string) bool { return needed[key] }))
}

// sweepStore sweeps each folder that may hold orphans. After a start that is
// every one, including those of tables that were never committed.
func (s *Store) sweepStore(ctx context.Context) error {
	if !s.listed.Load() {
		for entry, err := range s.list(ctx, "") {
			if err != nil {
				return err
			}
			folder, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(entry.Key, objstore.Local), s.root), "/")
			if id, err := strconv.ParseUint(folder, 10, 64); err == nil {
				s.unswept.Store(schema.ID(id), nil)
			}
		}
		s.listed.Store(true)
	}
	for id, until := range s.strays.Range {
		if s.unswept.Store(id, nil); time.Now().After(until.(time.Time)) {
			s.strays.CompareAndDelete(id, until)
		}
	}
	var failures []error
	for id := range s.unswept.Range {
		failures = append(failures, s.sweep(ctx, id.(schema.ID)))
	}
	return errors.Join(failures...)
}
