package txn

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// touched counts the rows and index entries that a transaction has met. Reads add to it concurrently.
type touched struct {
	amps  atomic.Uint32 // A bit for each.
	bytes atomic.Int64
}

func ampOf(key bfs.Key) uint32 { return 1 << key.AMP(keys.AMPs) }

func (t *touched) add(amps uint32, bytes int) {
	if t.amps.Load()&amps != amps {
		t.amps.Or(amps)
	}
	t.bytes.Add(int64(bytes))
}

func (t *touched) addRow(key bfs.Key, value []byte) {
	if key.Space() == bfs.SpreadSpace {
		t.add(ampOf(key), len(key)+len(value))
	}
}

func (v *view) Get(key bfs.Key) ([]byte, bool, error) {
	value, found, err := v.get(key)
	v.txn.touched.addRow(key, value)
	return value, found, v.txn.afterRead(key, err)
}

func (v *view) Range(r bfs.Range, visit func(bfs.Key, []byte) (bool, error)) error {
	if r.Low.Space() != bfs.SpreadSpace {
		return v.txn.afterRead(r.Low, v.each(r, visit))
	}
	amps, bytes := uint32(0), 0
	err := v.each(r, func(key bfs.Key, value []byte) (bool, error) {
		amps, bytes = amps|ampOf(key), bytes+len(key)+len(value)
		return visit(key, value)
	})
	v.txn.touched.add(amps, bytes)
	return v.txn.afterRead(r.Low, err)
}

// Activity returns, since [Txn.ResetActivity], how many AMPs hold the rows and index entries that the
// transaction has sought, read or written, their bytes, and how long it has waited for locks.
func (t *Txn) Activity() (amps int, bytes int64, waited time.Duration) {
	return bits.OnesCount32(t.touched.amps.Load()), t.touched.bytes.Load(), t.waited
}

// ResetActivity starts that count again.
func (t *Txn) ResetActivity() {
	if t.waited = 0; t.touched.amps.Load() != 0 {
		t.touched.amps.Store(0)
		t.touched.bytes.Store(0)
	}
}
