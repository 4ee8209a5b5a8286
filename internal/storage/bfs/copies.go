package bfs

import (
	"bytes"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// SpreadStems returns the stems of the families in [SpreadSpace] of which the store has any version.
func (s *Store) SpreadStems() (stems []Key, err error) {
	err = s.iterate(prefixBounds(rowClass, nil), func(it *pebble.Iterator) error {
		for ok := it.First(); ok; {
			stem := Key(bytes.Clone(it.Key()[1:][:StemLength]))
			if stem.Space() == SpreadSpace {
				stems = append(stems, stem)
			}
			ok = it.SeekGE(plainKey(rowClass, stem.PrefixEnd()))
		}
		return nil
	})
	return stems, err
}

// Underlay puts copied rows of one family under the versions that the store has been keeping. The
// timestamp of each AMP is that from which it was kept. It is durable after the next [Journal.Sync].
func (s *Store) Underlay(rows []Mutation, at [keys.AMPs]Timestamp) error {
	var size int64
	var stored []byte
	b := s.db.NewBatch()
	defer b.Close()
	for _, m := range rows {
		stored = appendRowKey(stored[:0], m.Key, at[m.Key.AMP(keys.AMPs)])
		addTagged(b, stored, liveTag, m.Value)
		size += int64(len(stored) + len(m.Value))
	}
	if err := s.CheckRoom(size, false); err != nil {
		return err
	}
	s.unflushed.Add(int64(len(rows)))
	return s.applyLazily(func(whole *pebble.Batch) { _ = whole.Apply(b, nil) })
}

// Purge removes each AMP's versions that are older than its timestamp, and gives their space back.
func (s *Store) Purge(ctx context.Context, before [keys.AMPs]Timestamp) error {
	stems, err := s.SpreadStems()
	if err != nil {
		return err
	}
	w := sweeper{remover: remover{ctx: ctx, store: s, batch: s.db.NewBatch()}}
	defer w.batch.Close()
	defer w.pace.Rest()
	for _, stem := range stems {
		err := w.reclaim(Under(stem), func(bounds *pebble.IterOptions) error {
			return s.iterate(bounds, func(it *pebble.Iterator) error {
				for ok, n := it.First(), 1; ok; ok, n = it.Next(), n+1 {
					if key, ts := splitRowKey(it.Key()); ts < before[key.AMP(keys.AMPs)] {
						if err := w.remove(it.Key()); err != nil {
							return err
						}
					} else if n%1024 == 0 {
						_ = w.pace.Step(governor.Upkeep) // That context does not end.
					}
				}
				return ctx.Err()
			})
		})
		if err != nil {
			return err
		}
	}
	s.unflushed.Add(int64(w.removed))
	return nil
}
