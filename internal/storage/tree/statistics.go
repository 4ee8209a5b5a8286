package tree

import (
	"sync"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// fewRows are too few to matter to a plan.
const fewRows = 1000

// state is what the store remembers of a tree.
type state struct {
	store   *Store
	serials serials

	rows    count        // Committed.
	changed count        // The rows added and removed since the last survey.
	pending atomic.Int64 // What this member's open transactions would add to the rows.
	doubted atomic.Bool  // A crash may have lost some counting.

	unsaved  atomic.Bool
	replaces atomic.Bool // It is to take the stored row's place, and not be added to it.

	surveying sync.Mutex // Two surveys at once would each correct the count.
	survey    atomic.Pointer[survey]
	wanted    atomic.Pointer[schema.Relation] // The table, if it is waiting for a survey.
}

// count is a stored number, and what this member has yet to add to it.
type count struct{ stored, own atomic.Int64 }

func (c *count) total() int64 { return c.stored.Load() + c.own.Load() }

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
		fresh := &state{store: s}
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
		st.rows.own.Add(a.Rows)
		changed := st.changed.own.Add(a.Changed)
		st.unsaved.Store(true)
		if a.Changed > fewRows || changed > fewRows && st.rows.stored.Load() < fewRows {
			st.store.hurry() // Other members' plans would suffer.
		}
	}
	st.pending.Add(-a.Rows)
}

// Statistics estimates a BFS table's rows and distinct values. If much has changed since they were
// last surveyed, it asks for that to be done in the background.
func (s *Store) Statistics(t *schema.Relation) *schema.Statistics {
	const largeShare = 5
	st := s.stateOf(t.Primary.Tree)
	rows := max(st.rows.total()+st.pending.Load(), 0)
	if st.doubted.Load() || st.changed.total() > fewRows+rows/largeShare {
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
