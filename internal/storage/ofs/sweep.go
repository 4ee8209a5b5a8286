package ofs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

// sweep removes the files in a table's folder that no pointer needs and no upload is making.
func (s *Store) sweep(ctx context.Context, id schema.ID) error {
	s.unswept.Delete(id)
	orphans, err := s.orphansOf(ctx, id)
	if err == nil && len(orphans) > 0 {
		err = errors.Join(s.remove(ctx, orphans), s.txns.Collect(sweptKey(), txn.Uncommitted))
	}
	if err != nil {
		s.unswept.Store(id, nil)
	}
	return err
}

// orphansOf returns files that no pointer needs, or ever will.
//
// The order matters. A file whose upload's lock has been had is either an orphan or in a pointer that a later read sees.
func (s *Store) orphansOf(ctx context.Context, id schema.ID) (files []string, err error) {
	for entry, err := range s.list(ctx, fmt.Sprintf("%d/", id)) {
		if err != nil {
			return nil, err
		}
		if _, ours := meta.UploadOf(entry.Key); ours {
			files = append(files, entry.Key)
		}
	}
	if len(files) == 0 {
		return nil, nil
	}
	tx := s.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	if err := tx.Lock(ctx, maintenanceLock.of(id), txn.Exclusive); err != nil {
		return nil, err
	}
	// This first reading only spares the locks of uploads that are long committed.
	if files, err = s.unneeded(ctx, tx.Latest(), id, files); len(files) == 0 || err != nil {
		return nil, err
	}
	ended := map[uuid.UUID]bool{}
	files = slices.DeleteFunc(files, func(key string) bool {
		upload, _ := meta.UploadOf(key)
		if _, tried := ended[upload]; !tried {
			if ended[upload] = tx.TryLock(uploadKey(id, upload), txn.Exclusive); !ended[upload] {
				s.unswept.Store(id, nil) // Its member may never settle it.
			}
		}
		return !ended[upload]
	})
	if files, err = s.unneeded(ctx, tx.Latest(), id, files); len(files) == 0 || err != nil {
		return nil, err
	}
	// The commit proves that the locks were held throughout, and that no earlier commit is still in doubt.
	tx.Delete(sweptKey())
	if err := tx.Commit(ctx); err != nil {
		return nil, err
	}
	return files, nil
}

// unneeded leaves out of some files those that a pointer from the table's floor on needs.
func (s *Store) unneeded(ctx context.Context, r txn.Reader, id schema.ID, files []string) ([]string, error) {
	floor, err := floorOf(r, id)
	if err != nil {
		return nil, err
	}
	var metadata []string
	err = pointerHistory(r, id, func(committed txn.Timestamp, p pointer) bool {
		metadata = append(metadata, p.Metadata)
		return committed > floor
	})
	needed := map[string]bool{}
	if err == nil {
		err = s.addFiles(ctx, needed, metadata)
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(files, func(key string) bool { return needed[key] }), nil
}

// sweepStore sweeps each folder that may hold orphans. After a member has started or
// been lost that is every one, including those of tables that were never committed.
func (s *Store) sweepStore(ctx context.Context) error {
	if !s.listed.Swap(true) {
		for entry, err := range s.list(ctx, "") {
			if err != nil {
				s.listed.Store(false)
				return err
			}
			folder, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(entry.Key, objstore.Local), s.root), "/")
			if id, err := strconv.ParseUint(folder, 10, 64); err == nil {
				s.unswept.Store(schema.ID(id), nil)
			}
		}
	}
	return s.sweepSuspects(ctx)
}

// sweepSuspects sweeps the folders in which this member has reason to expect orphans.
func (s *Store) sweepSuspects(ctx context.Context) error {
	for id, until := range s.strays.Range {
		if s.unswept.Store(id, nil); time.Now().After(until.(time.Time)) {
			s.strays.CompareAndDelete(id, until)
		}
	}
	var suspects []schema.ID // Listed first, since a sweep may put its table back.
	for id := range s.unswept.Range {
		suspects = append(suspects, id.(schema.ID))
	}
	var failures []error
	for _, id := range suspects {
		failures = append(failures, s.sweep(ctx, id))
	}
	return errors.Join(failures...)
}
