package tree

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// state is what the store remembers of a tree.
type state struct {
	serials serials

	rows    atomic.Int64 // Committed.
	pending atomic.Int64 // What open transactions would add to them.
	changed atomic.Int64 // The rows added and removed since the last survey.
	doubted atomic.Bool  // A crash may have lost some counting.
	unsaved atomic.Bool

	surveying sync.Mutex // Two surveys at once would each correct the count.
	survey    atomic.Pointer[survey]
	wanted    atomic.Pointer[schema.Relation] // The table, if it is waiting for a survey.
}

// savedState is a state as JSON, in the row statisticsKeys | tree.
type savedState struct {
	Version int     `json:"version"`
	Rows    int64   `json:"rows"`
	Changed int64   `json:"changed"`
	Doubted bool    `json:"doubted,omitempty"`
	Survey  *survey `json:"survey,omitempty"`
}

// serials hands out a tree's tie-breaks in rising order, from blocks that grow with its appetite.
type serials struct {
	mu                sync.Mutex
	first, end, block int64
}

func (s *serials) next(txns *txn.Manager) (int64, error) {
	const smallest, largest = 64, 1 << 18
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.first == s.end {
		s.block = min(max(2*s.block, smallest), largest)
		first, err := txns.Reserve(serialCounter, s.block)
		if err != nil {
			return 0, err
		}
		s.first, s.end = first, first+s.block
	}
	s.first++
	return s.first - 1, nil
}

func (s *Store) stateOf(tree schema.ID) *state {
	found, ok := s.states.Load(tree)
	if !ok {
		fresh := &state{}
		fresh.doubted.Store(s.crashed)
		found, _ = s.states.LoadOrStore(tree, fresh)
	}
	return found.(*state)
}

// Count notes that tx has added delta rows to a tree. Statistics show them at once, and until tx undoes them.
func (s *Store) Count(tx *txn.Txn, tree schema.ID, delta int64) {
	if delta == 0 {
		return
	}
	st := s.stateOf(tree)
	st.pending.Add(delta)
	tx.Tally(st, txn.Amount{Rows: delta, Changed: max(delta, -delta)})
}

// Tallied implements [txn.Tallier].
func (st *state) Tallied(a txn.Amount, committed bool) {
	if committed {
		st.rows.Add(a.Rows)
		st.changed.Add(a.Changed)
		st.unsaved.Store(true)
	}
	st.pending.Add(-a.Rows)
}

// Statistics estimates a BFS table's rows and distinct values. If much has changed since they were
// last surveyed, it asks for that to be done in the background.
func (s *Store) Statistics(t *schema.Relation) *schema.Statistics {
	const fewRows, largeShare = 1000, 5
	st := s.stateOf(t.Primary.Tree)
	rows := max(st.rows.Load()+st.pending.Load(), 0)
	if st.doubted.Load() || st.changed.Load() > fewRows+rows/largeShare {
		st.wanted.Store(t)
	}
	result := &schema.Statistics{Rows: rows, Columns: make(map[schema.FieldID]schema.ColumnStatistics, len(t.Columns))}
	if last := st.survey.Load(); last != nil {
		for field := range last.Distinct {
			result.Columns[field] = schema.ColumnStatistics{Distinct: last.distinctAmong(field, rows)}
		}
	}
	for _, index := range t.Trees() {
		if index.Unique && index.Where == nil && len(index.Keys) == 1 && index.Keys[0].Column != 0 {
			result.Columns[index.Keys[0].Column] = schema.ColumnStatistics{Distinct: rows}
		}
	}
	return result
}

func (s *Store) load(tx *txn.Txn) (err error) {
	if _, s.crashed, err = tx.Get(runningKey); err != nil {
		return err
	}
	return tx.Scan(statisticsKeys, func(key bfs.Key, value []byte) error {
		st := s.stateOf(schema.ID(key.LastUint64()))
		var saved savedState
		if json.Unmarshal(value, &saved) != nil || saved.Version != formatVersion {
			saved = savedState{Doubted: true} // Estimates are not worth refusing to start for.
		}
		st.rows.Store(saved.Rows)
		st.changed.Store(saved.Changed)
		st.doubted.Store(saved.Doubted || s.crashed)
		st.unsaved.Store(s.crashed)
		st.survey.Store(saved.Survey)
		return nil
	})
}

// save writes the states that have changed. Only the background work, or Close after it, calls it.
func (s *Store) save(ctx context.Context) error {
	taken := map[schema.ID]*state{}
	for tree, found := range s.states.Range {
		if st := found.(*state); st.unsaved.Swap(false) {
			taken[tree.(schema.ID)] = st
		}
	}
	if len(taken) == 0 {
		return nil
	}
	err := s.txns.Update(ctx, func(tx *txn.Txn) error {
		for tree, st := range taken {
			value, err := json.Marshal(savedState{formatVersion, st.rows.Load(), st.changed.Load(), st.doubted.Load(), st.survey.Load()})
			if err != nil {
				return err
			}
			tx.Put(statisticsKeys.Uint64(uint64(tree)), value)
		}
		return nil
	})
	if err != nil {
		for _, st := range taken {
			st.unsaved.Store(true)
		}
		return err
	}
	return s.txns.Collect(bookkeeping, bfs.MaxTimestamp)
}
