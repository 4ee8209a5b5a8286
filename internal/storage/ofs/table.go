package ofs

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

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
	tunings  recordCache[Tuning]

	tending atomic.Bool // A background task has the table.
	tended  atomic.Bool // One has seen it alive since the start, or since it was dropped.
	// movedElsewhere says that another member has moved the pointer, and the node has yet to hear of it.
	movedElsewhere atomic.Bool

	mu        sync.Mutex
	warmed    int64 // The sequence of the pointer that the node last heard of.
	unmerged  load  // An estimate of the delta, for back-pressure.
	changed   int64 // Rows written since the last analysis.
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
		t, _ = s.tables.LoadOrStore(id, &table{store: s, id: id})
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

// forget drops what this member keeps of a purged table.
func (s *Store) forget(id schema.ID) {
	s.node.Forget(id)
	s.deltas.Forget(logPart.of(id), txn.Uncommitted)
	s.tables.Delete(id)
	s.active.Delete(id)
	s.moved.Delete(id)
	s.tuner.forget(id)
}
