package txn

import (
	"math"
	"slices"
	"sync"

	"github.com/tarn-db/tarn/internal/storage/bfs"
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
	// Range visits rows in key order or its reverse. The key and value are good only during
	// the visit, which may read but not write.
	Range(r bfs.Range, visit func(key bfs.Key, value []byte) (more bool, err error)) error
	// ReadLog visits the entries committed later than after, oldest first; an after of 0 asks for all
	// that are still kept. A transaction's own entries come last, with timestamp [Uncommitted].
	ReadLog(key bfs.Key, after Timestamp, visit func(committed Timestamp, entry []byte) error) error
	// History visits a row's committed versions, newest first. The value of a deletion is nil.
	History(key bfs.Key, visit func(committed Timestamp, value []byte) (more bool, err error)) error
}

const allWrites = math.MaxInt

// view is the commits up to a timestamp, under a transaction's writes up to a position.
type view struct {
	txn *Txn
	at  Timestamp
	end int
}

func (v *view) Timestamp() Timestamp { return v.at }

// err refuses to show a transaction's writes when some of them were dropped.
func (v *view) err() error {
	if v.end == 0 {
		return nil
	}
	return v.txn.overflow
}

func (v *view) Get(key bfs.Key) ([]byte, bool, error) {
	if err := v.err(); err != nil {
		return nil, false, err
	}
	writes := &v.txn.writes
	i := writes.latest(writes.rows, key, v.end)
	if i < 0 {
		return v.txn.manager.storeOf(key).Get(key, v.at)
	}
	if m := writes.mutations[i]; m.Operation == bfs.Put {
		return m.Value, true, nil
	}
	return nil, false, nil
}

func (v *view) Scan(prefix bfs.Key, visit func(bfs.Key, []byte) error) error {
	if err := v.err(); err != nil {
		return err
	}
	own := v.txn.writes.rowsUnder(prefix, v.end)
	visitOwn := func() error {
		m := own[0]
		if own = own[1:]; m.Operation == bfs.Delete {
			return nil
		}
		return visit(m.Key, m.Value)
	}
	err := v.txn.manager.storeOf(prefix).Scan(prefix, v.at, func(key bfs.Key, value []byte) error {
		for len(own) > 0 {
			order := own[0].Key.Compare(key)
			if order > 0 {
				break
			}
			if err := visitOwn(); err != nil || order == 0 {
				return err
			}
		}
		return visit(key, value)
	})
	for err == nil && len(own) > 0 {
		err = visitOwn()
	}
	return err
}

func (v *view) Range(r bfs.Range, visit func(bfs.Key, []byte) (bool, error)) error {
	var rows []bfs.Mutation
	shared := 0
	for shared < min(len(r.Low), len(r.High)) && r.Low[shared] == r.High[shared] {
		shared++
	}
	err := v.Scan(r.Low[:max(shared, bfs.StemLength)], func(key bfs.Key, value []byte) error {
		if key.Compare(r.Low) >= 0 && key.Compare(r.High) < 0 {
			rows = append(rows, bfs.Mutation{Key: key, Value: value})
		}
		return nil
	})
	if r.Reverse {
		slices.Reverse(rows)
	}
	for more := true; more && err == nil && len(rows) > 0; rows = rows[1:] {
		more, err = visit(rows[0].Key, rows[0].Value)
	}
	return err
}

func (v *view) ReadLog(key bfs.Key, after Timestamp, visit func(Timestamp, []byte) error) error {
	if err := v.err(); err != nil {
		return err
	}
	own := v.txn.writes.entries(key, 0, v.end)
	err := v.txn.manager.storeOf(key).ReadLog(key, after, v.at, visit)
	for i := 0; err == nil && i < len(own); i++ {
		err = visit(Uncommitted, own[i])
	}
	return err
}

func (v *view) History(key bfs.Key, visit func(Timestamp, []byte) (bool, error)) error {
	return v.txn.manager.storeOf(key).History(key, v.at, visit)
}

// Latest reads all that is committed when it is called, and the transaction's
// own writes. To read what a lock protects, call it after taking the lock.
func (t *Txn) Latest() Reader { return &view{t, t.manager.clock.snapshot(), allWrites} }

// At reads what was committed by ts, or by now if ts is in the future. It waits
// for commits under way that belong to that time.
func (t *Txn) At(ts Timestamp) Reader {
	if ts > t.at {
		ts = t.manager.clock.stabilize(ts)
	}
	return &view{t, ts, 0}
}

// BeforeStatement reads the snapshot and the writes of earlier statements, so
// that a statement does not meet the rows that it makes.
func (t *Txn) BeforeStatement() Reader { return &view{t, t.at, t.statementStart} }

// Mark says how far a transaction's own entries in a log have been read. The zero Mark is before them all.
type Mark struct{ end, serial int }

// Stands reports whether no rollback has undone an entry before the mark.
func (t *Txn) Stands(m Mark) bool {
	return m.end == 0 || m.end <= len(t.writes.serials) && t.writes.serials[m.end-1] == m.serial
}

// OwnEntries returns what the transaction has appended to a log after a mark that stands, and the next mark.
func (t *Txn) OwnEntries(key bfs.Key, after Mark) ([][]byte, Mark, error) {
	last := t.writes.latest(t.writes.logs, key, allWrites)
	if last < after.end {
		return nil, after, t.overflow
	}
	return t.writes.entries(key, after.end, allWrites), Mark{last + 1, t.writes.serials[last]}, t.overflow
}

// Memo keeps, for the transaction's life, what readers have worked out from its writes.
func (t *Txn) Memo() *sync.Map { return &t.memo }
