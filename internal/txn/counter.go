package txn

import (
	"bytes"
	"context"
	"hash/maphash"
	"math"
	"sync"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// counterBlock is how many numbers a counter sets aside beyond those asked for. A restart skips them.
const counterBlock = 4096

type counter struct {
	mu          sync.Mutex
	tenure      uint64 // The leader's when it read the limit.
	used, limit int64  // The last number handed out, and the last that the store knows may be.
}

func counterIn(counters *sync.Map, key bfs.Key) *counter {
	entry, found := counters.Load(string(key))
	if !found {
		entry, _ = counters.LoadOrStore(string(key), &counter{})
	}
	return entry.(*counter)
}

type reservation struct {
	Key bfs.Key
	N   int64
}

var reserveCall = member.Call[reservation, int64]("txn.reserve")

// Reserve returns the first of n consecutive numbers from a counter that starts at 1.
// The counter is outside transactions. It may skip numbers and never repeats one.
func (m *Manager) Reserve(key bfs.Key, n int64) (first int64, err error) {
	if m.cluster != nil {
		return reserveCall.AskLeader(context.Background(), m.cluster, reservation{key, n})
	}
	return m.reserve(key, n)
}

// ReserveAny is Reserve for numbers that need not rise from one member's to another's, which spares most calls a round trip.
func (m *Manager) ReserveAny(key bfs.Key, n int64) (first int64, err error) {
	if m.cluster == nil {
		return m.reserve(key, n)
	}
	c := counterIn(&m.stocks, key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.used+n > c.limit {
		const stock = 256
		if first, err = m.Reserve(key, n+stock); err != nil {
			return 0, err
		}
		c.used, c.limit = first-1, first-1+n+stock
	}
	c.used += n
	return c.used - n + 1, nil
}

func (m *Manager) reserve(key bfs.Key, n int64) (first int64, err error) {
	c, store := counterIn(&m.counters, key), m.store
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if tenure := m.members.Tenure(); tenure == 0 {
			return 0, member.ErrNotLeading
		} else if c.tenure != tenure {
			if c.limit, err = store.Counter(key); err != nil {
				return 0, err
			}
			c.used, c.tenure = c.limit, tenure
		}
		if n < 0 || n > math.MaxInt64-counterBlock-c.used {
			return 0, sqlerr.New(sqlerr.ProgramLimitExceeded, "a counter at %d cannot give %d more numbers", c.used, n)
		}
		if c.used+n <= c.limit {
			c.used += n
			return c.used - n + 1, nil
		}
		limit := c.used + n + counterBlock
		if raised, err := m.SwapRecord(key, bfs.CounterRecord(c.limit), bfs.CounterRecord(limit)); raised {
			c.limit = limit
		} else if c.tenure = 0; err != nil {
			return 0, err
		}
	}
}

// Record returns the bytes last set under a key, or nil. Records are outside transactions, and share their keys with counters.
func (m *Manager) Record(key bfs.Key) ([]byte, error) {
	if m.cluster != nil {
		if err := m.cluster.CatchUp(); err != nil {
			return nil, err
		}
	}
	return m.store.Record(key)
}

// SetRecord durably sets a record, or removes it if value is nil.
func (m *Manager) SetRecord(key bfs.Key, value []byte) error {
	_, err := m.setRecord(key, value)
	return err
}

// SwapRecord is SetRecord if the record is still old, and reports whether it was.
func (m *Manager) SwapRecord(key bfs.Key, old, value []byte) (bool, error) {
	return m.setRecord(key, value, bfs.Mutation{Value: old})
}

func (m *Manager) setRecord(key bfs.Key, value []byte, expected ...bfs.Mutation) (set bool, err error) {
	store := m.store
	if err := store.CheckRoom(int64(len(value)), value == nil); err != nil {
		return false, err
	}
	err = m.whileOpen(func() error {
		if m.cluster != nil {
			write := bfs.Mutation{Key: key, Value: value}
			if value == nil {
				write.Operation = bfs.Delete
			}
			outcome, err := m.cluster.Submit(Change{Kind: SetRecord, Mutations: append([]bfs.Mutation{write}, expected...)})
			set = !outcome.Refused
			return err
		}
		swapping := &m.swapping[maphash.Bytes(lockSeed, key)%uint64(len(m.swapping))]
		swapping.Lock()
		defer swapping.Unlock()
		for _, old := range expected {
			if have, err := store.Record(key); err != nil || !bytes.Equal(have, old.Value) {
				return err
			}
		}
		set = true
		return store.SetRecord(key, value)
	})
	if sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
		err = ErrGivenUp // It is the record that is in doubt, and not the caller's transaction.
	}
	return set && err == nil, err
}
