package txn

import (
	"math"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// counterBlock is how many numbers a counter sets aside beyond those asked for. A restart skips them.
const counterBlock = 4096

type counter struct {
	mu          sync.Mutex
	loaded      bool
	used, limit int64 // The last number handed out, and the last that the store knows may be.
}

// Reserve returns the first of n consecutive numbers from a counter that starts at 1.
// The counter is outside transactions. It may skip numbers and never repeats one.
func (m *Manager) Reserve(key bfs.Key, n int64) (first int64, err error) {
	entry, found := m.counters.Load(string(key))
	if !found {
		entry, _ = m.counters.LoadOrStore(string(key), &counter{})
	}
	c, store := entry.(*counter), m.storeOf(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.loaded {
		if c.limit, err = store.Counter(key); err != nil {
			return 0, err
		}
		c.used, c.loaded = c.limit, true
	}
	if n < 0 || n > math.MaxInt64-counterBlock-c.used {
		return 0, sqlerr.New(sqlerr.ProgramLimitExceeded, "a counter at %d cannot give %d more numbers", c.used, n)
	}
	if c.used+n > c.limit {
		if err := store.CheckRoom(0, false); err != nil {
			return 0, err
		}
		limit := c.used + n + counterBlock
		if err := m.whileOpen(func() error { return store.SetCounter(key, limit) }); err != nil {
			return 0, err
		}
		c.limit = limit
	}
	c.used += n
	return c.used - n + 1, nil
}

// Record returns the bytes last set under a key, or nil. Records are outside transactions, and share their keys with counters.
func (m *Manager) Record(key bfs.Key) ([]byte, error) { return m.storeOf(key).Record(key) }

// SetRecord durably sets a record, or removes it if value is nil.
func (m *Manager) SetRecord(key bfs.Key, value []byte) error {
	store := m.storeOf(key)
	if err := store.CheckRoom(int64(len(value)), value == nil); err != nil {
		return err
	}
	return m.whileOpen(func() error { return store.SetRecord(key, value) })
}
