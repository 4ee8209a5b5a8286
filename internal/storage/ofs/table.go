package ofs

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

// table is what this process keeps in memory about a table.
type table struct {
	store    *Store
	id       schema.ID
	pointers recordCache[pointer]
	analyses recordCache[analysis]

	// maintenance is held by whoever merges, compacts, expires or sweeps. Its
	// holder waits for no lock that a transaction keeps between statements.
	maintenance *semaphore.Weighted
	tending     atomic.Bool // A background task has the table.
	tended      atomic.Bool // One has seen it alive since the start, or since it was dropped.

	mu        sync.Mutex
	floor     txn.Timestamp   // Expiry has begun on what only reads before this need.
	pins      []txn.Timestamp // The times that open transactions travel to.
	warmed    int64           // The sequence of the pointer that the node last heard of.
	unmerged  load            // An estimate of the delta, for back-pressure.
	changed   int64           // Rows written since the last analysis.
	lastWrite time.Time
	failures  int       // Of background tasks, in a row.
	retryAt   time.Time // Background tasks leave the table alone until then.
}

// load is an amount of changed rows.
type load struct{ rows, bytes int64 }

func (l load) plus(o load) load { return load{l.rows + o.rows, l.bytes + o.bytes} }

func (s *Store) table(id schema.ID) *table {
	t, ok := s.tables.Load(id)
	if !ok {
		t, _ = s.tables.LoadOrStore(id, &table{store: s, id: id, maintenance: semaphore.NewWeighted(1)})
	}
	return t.(*table)
}

func (t *table) pointer(r txn.Reader) (pointer, error) {
	p, found, err := t.pointers.read(r, pointerPart.of(t.id))
	if err == nil && !found {
		err = sqlerr.New(sqlerr.UndefinedTable, "the table has no storage at that time")
	}
	return p, err
}

// pin keeps expiry from what reads at or after a time need, until release is
// called. The time is the one asked for, or the floor if that is later.
func (t *table) pin(at txn.Timestamp) (pinned txn.Timestamp, release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	pinned = max(at, t.floor)
	t.pins = append(t.pins, pinned)
	return pinned, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		i := slices.Index(t.pins, pinned)
		t.pins = slices.Delete(t.pins, i, i+1)
	}
}

// unpinned returns the latest time up to limit that is after no pin.
func (t *table) unpinned(limit txn.Timestamp) txn.Timestamp {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pin := range t.pins {
		limit = min(limit, pin)
	}
	return limit
}

// raiseFloor gives up the times before floor, unless one of them is pinned.
func (t *table) raiseFloor(floor txn.Timestamp) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.ContainsFunc(t.pins, func(pin txn.Timestamp) bool { return pin < floor }) {
		return false
	}
	t.floor = max(t.floor, floor)
	return true
}

// warm tells the node of a table's objects, unless it has heard of later ones.
func (s *Store) warm(t *schema.Relation, sequence int64, tree *meta.Tree) {
	state := s.table(t.ID)
	state.mu.Lock()
	defer state.mu.Unlock()
	if sequence > state.warmed {
		state.warmed = sequence
		s.node.Warm(scanOf(t, nil, tree, slices.Collect(tree.Objects())))
	}
}

// cool tells the node of a dropped table, if the node was told of its objects.
func (s *Store) cool(state *table) {
	state.tended.Store(false)
	state.mu.Lock()
	defer state.mu.Unlock()
	if state.warmed > 0 {
		state.warmed = 0
		s.node.Forget(state.id)
	}
}
