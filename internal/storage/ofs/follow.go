package ofs

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/ofs/delta"
	"github.com/tarn-db/tarn/internal/txn"
)

// observe does for another member's commit what tallies and hooks do for this one's.
func (s *Store) observe(ts txn.Timestamp, mutations []bfs.Mutation) {
	for _, m := range mutations {
		if m.Key.Space() != bfs.TableSpace || m.Key.ID() == 0 || len(m.Key) != bfs.StemLength+8 {
			continue
		}
		s.heard.Store(uint64(ts))
		id := schema.ID(m.Key.ID())
		switch part(m.Key.LastUint64()) {
		case logPart:
			var logged txn.Amount
			if delta.KindOf(m.Value) == delta.Rows {
				rows := delta.Count(m.Value)
				logged = txn.Amount{Rows: rows, Changed: rows, Bytes: int64(len(m.Value))}
			}
			s.table(id).Tallied(logged, true)
		case pointerPart:
			state := s.table(id)
			state.movedElsewhere.Store(true)
			s.moved.Store(id, state)
			s.activate(state)
		case analysisPart:
			s.table(id).analyzed(true)
		default:
		}
	}
}

// follow is the upkeep that a member does whether or not it leads.
func (s *Store) follow(ctx context.Context) {
	var catalogSeen txn.Timestamp
	swept := time.Now()
	for s.txns.Members().Shared() && sleep(ctx, s.policy.Tick) == nil {
		for id, state := range s.moved.Range {
			s.moved.Delete(id)
			s.report(ctx, "following another member's commit", id.(schema.ID), s.catchUp(ctx, state.(*table)))
		}
		if s.txns.Members().Tenure() != 0 { // The rest is among the leader's duties.
			continue
		}
		if s.txns.CatalogChanged() > catalogSeen {
			var err error
			_, catalogSeen, err = s.coolDropped()
			s.report(ctx, "looking for dropped tables", 0, err)
		}
		if time.Since(swept) >= s.policy.ExpiryInterval {
			s.report(ctx, "the removal of orphans", 0, s.sweepSuspects(ctx))
			swept = time.Now()
		}
	}
}

// catchUp brings the estimate of a table's delta, and the node, up to date.
func (s *Store) catchUp(ctx context.Context, state *table) error {
	if t, _, err := s.examine(ctx, state); t != nil || err != nil {
		return err
	}
	return s.read(func(tx *txn.Txn) error {
		stored, err := s.hasStorage(tx, state.id)
		if !stored && err == nil {
			s.forget(state.id)
		}
		return err
	})
}

// coolDropped tells the node of the dropped tables, and returns them with the time of the list.
func (s *Store) coolDropped() (dropped []catalog.DroppedTable, at txn.Timestamp, err error) {
	err = s.read(func(tx *txn.Txn) (err error) {
		at = tx.Timestamp()
		dropped, err = s.catalog.Dropped(tx)
		return err
	})
	for _, d := range dropped {
		if state, known := s.tables.Load(d.Relation.ID); known {
			s.cool(state.(*table))
		}
	}
	return dropped, at, err
}
