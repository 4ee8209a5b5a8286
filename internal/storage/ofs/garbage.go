package ofs

import (
	"context"
	"errors"
	"fmt"

	"github.com/tarn-db/tarn/internal/sql/schema"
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
