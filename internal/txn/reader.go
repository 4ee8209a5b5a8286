package txn

import (
	"sync"

	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn/writeset"
)

// Reader reads the state of one time. The slices it hands out may be kept but not changed.
// A read of what garbage collection has removed fails with 72000.
type Reader interface {
	// Timestamp bounds the commits that the reader sees.
	Timestamp() Timestamp
	// Get returns a row.
	Get(key bfs.Key) (value []byte, found bool, err error)
	// Scan visits the rows under prefix in key order. It does not meet writes that visit makes.
	Scan(prefix bfs.Key, visit func(key bfs.Key, value []byte) error) error
	// Range visits rows in key order or its reverse. The key and value are good only during the visit,
	// which may read, and write rows that it then does not meet, but not roll back or change the keys of r.
	Range(r bfs.Range, visit func(key bfs.Key, value []byte) (more bool, err error)) error
	// ReadLog visits the entries committed later than after, oldest first; an after of 0 asks for all
	// that are still kept. A transaction's own entries come last, with timestamp [Uncommitted].
	ReadLog(key bfs.Key, after Timestamp, visit func(committed Timestamp, entry []byte) error) error
	// History visits a row's committed versions, newest first. The value of a deletion is nil.
	History(key bfs.Key, visit func(committed Timestamp, value []byte) (more bool, err error)) error
}

// manyWrites is the number from which a transaction's reads are taken for those of a load, and are not cached.
const manyWrites = 10_000

// view is the commits up to a timestamp, under a transaction's writes up to a moment.
type view struct {
	txn *Txn
	at  Timestamp
	end moment
}

func (v *view) Timestamp() Timestamp { return v.at }

// own returns the writes that the view shows among the keys from low on, if there may be any.
// It refuses to show a transaction's writes when some of them were dropped.
func (v *view) own(low bfs.Key) (set *writeset.Set, end int, err error) {
	if v.end == (moment{}) || v.txn.work == nil {
		return nil, 0, v.txn.cutOff
	}
	if set, end = v.txn.work.setOf(low.Space(), v.end); !set.Reaches(low, end) {
		set = nil
	}
	return set, end, v.txn.Err()
}

func (v *view) get(key bfs.Key) ([]byte, bool, error) {
	set, end, err := v.own(key)
	if err != nil {
		return nil, false, err
	}
	if set != nil {
		if w, found, err := set.Get(key, end); err != nil || found && w.Operation == bfs.Delete {
			return nil, false, err
		} else if found {
			return w.Value, true, nil
		}
	}
	store := v.txn.manager.store
	if v.txn.work.now().spread >= manyWrites {
		return store.Probe(key, v.at)
	}
	return store.Get(key, v.at)
}

func (v *view) Scan(prefix bfs.Key, visit func(bfs.Key, []byte) error) error {
	var arena bfs.Arena
	return v.Range(bfs.Under(prefix), func(key bfs.Key, value []byte) (bool, error) {
		return true, visit(arena.Copy(key), arena.Copy(value))
	})
}

func (v *view) each(r bfs.Range, visit func(bfs.Key, []byte) (bool, error)) error {
	set, end, err := v.own(r.Low)
	if err != nil || r.Low.Compare(r.High) >= 0 {
		return err
	}
	m := v.txn.manager
	if set == nil && (m.cluster == nil || r.Low.Space() != bfs.SpreadSpace) {
		return m.store.Range(r, v.at, visit)
	}
	c, err := m.store.Cursor(r, v.at)
	if err != nil {
		return err
	}
	cursors := append(make([]writeset.Cursor, 0, 6), writeset.Committed(c))
	if others := bfs.AllAMPs &^ c.AMPs(); others != 0 {
		cursors = append(cursors, m.cluster.Rows(r, v.at, others))
	}
	return set.Visit(r, end, cursors, func(w *writeset.Write) (bool, error) {
		if w.Operation == bfs.Delete {
			return true, nil
		}
		return visit(w.Key, w.Value)
	})
}

func (v *view) ReadLog(key bfs.Key, after Timestamp, visit func(Timestamp, []byte) error) error {
	set, end, err := v.own(key)
	if err != nil {
		return err
	}
	var own [][]byte
	if set != nil {
		own, _ = set.Appends(key, 0, end)
	}
	err = v.txn.afterRead(key, v.txn.manager.store.ReadLog(key, after, v.at, visit))
	for i := 0; err == nil && i < len(own); i++ {
		err = visit(Uncommitted, own[i])
	}
	return err
}

func (v *view) History(key bfs.Key, visit func(Timestamp, []byte) (bool, error)) error {
	return v.txn.afterRead(key, v.txn.manager.store.History(key, v.at, visit))
}

// viewStock hands out views without an allocation for each. One that was handed out never changes.
type viewStock struct {
	mu    sync.Mutex
	views []view
	first [1]view
}

func (s *viewStock) get(v view) *view {
	const batch, recent = 12, 2
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := max(len(s.views)-recent, 0); i < len(s.views); i++ {
		if s.views[i] == v {
			return &s.views[i]
		}
	}
	if s.views == nil {
		s.views = s.first[:0]
	} else if len(s.views) == cap(s.views) {
		s.views = make([]view, 0, batch)
	}
	s.views = append(s.views, v)
	return &s.views[len(s.views)-1]
}

// Latest reads all that is committed when it is called, and the transaction's
// own writes. To read what a lock protects, call it after taking the lock.
func (t *Txn) Latest() Reader { return t.views.get(view{t, t.manager.clock.snapshot(), allWrites}) }

// At reads what was committed by ts, or by now if ts is in the future. It waits
// for commits under way that belong to that time.
func (t *Txn) At(ts Timestamp) Reader {
	switch {
	case ts <= t.manager.clock.snapshot():
	case t.manager.cluster != nil:
		ts = t.stabilize(ts)
	default:
		ts = t.manager.clock.stabilize(ts)
	}
	return t.views.get(view{t, ts, moment{}})
}

// BeforeStatement reads the snapshot and the writes of earlier statements, so
// that a statement does not meet the rows that it makes.
func (t *Txn) BeforeStatement() Reader { return t.views.get(view{t, t.at, t.statementStart()}) }
