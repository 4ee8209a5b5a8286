// Package txn runs transactions over the versioned rows and logs of package bfs.
//
// A transaction reads a snapshot and takes no locks to do so. It buffers its
// writes (package writeset), and locks the keys that others might write too. One lock table
// finds each deadlock as it forms and fails the transaction that would close it.
//
// A commit takes a timestamp, writes one batch, and shares a sync with the commits
// around it; it shuts nobody out meanwhile. On a cluster's member the log does
// that instead (cluster.go). One with many rows puts them in the store, out of sight, before it takes
// its timestamp (bulk.go). Three rules make commits safe:
//
//   - A snapshot lies before every commit that is not yet durable, and every later
//     commit lies after it. So its view is whole, survives a crash and never changes.
//   - Commit returns only when all commits with earlier timestamps are durable too.
//     So every later snapshot sees it.
//   - Locks are released after that. So the next holder reads what the last one wrote.
//
// A commit's timestamp is no earlier than the wall clock when Commit was called, and
// no later than the wall clock when it returns. If that clock is set back by more than
// a second, timestamps still rise, and run ahead of it until it catches up.
//
// The store removes old versions of [bfs.SpreadSpace] by itself, up to the oldest
// snapshot that an open transaction may still read.
//
// A commit that finds the disk full fails with 53100 and is rolled back.
// If a commit's write fails otherwise, nobody knows whether it is on disk. It returns
// 08007, snapshots stay before it, and writes are refused until the next start.
package txn

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// MaxBufferedWrites bounds the bytes of one transaction's writes outside [bfs.SpreadSpace].
const MaxBufferedWrites = 256 << 20

// MaxRowSize bounds a row's key and value in [bfs.SpreadSpace].
const MaxRowSize = 1 << 30

// maxSpillAt is how many bytes of rows a transaction buffers before it moves them to disk.
const maxSpillAt = 32 << 20

// Manager starts and orders transactions. It is safe for concurrent use.
type Manager struct {
	store      *bfs.Store
	clock      clock
	locks      lockTable
	changes    changes
	counters   sync.Map // From key to *counter.
	stocks     sync.Map // Likewise, for the numbers that a member has taken ahead.
	writeLimit int64
	spillAt    int64
	open       sync.RWMutex // Shared by all who write to the store; only Close takes it alone.
	swapping   [16]sync.Mutex

	members   member.Cluster
	cluster   Cluster // Nil on a single server.
	arbiter   atomic.Pointer[Arbiter]
	observing sync.Mutex
	observers []Observer
}

// NewManager takes charge of a single server's store.
func NewManager(store *bfs.Store) *Manager { return newManager(time.Now, store) }

func newManager(wall func() time.Time, store *bfs.Store) *Manager {
	m := &Manager{store: store, writeLimit: MaxBufferedWrites, spillAt: maxSpillAt, members: member.NewAlone(member.Addresses{}, member.Release())}
	m.clock.wall, m.clock.last = wall, store.Ceiling()
	m.clock.awaitWall(m.clock.last)
	m.changes.start(m.clock.catchUp())
	store.Recovered(m.clock.sweepHorizon)
	return m
}

// Close refuses new commits and waits for those under way. The caller closes
// the store, once its transactions have stopped reading.
func (m *Manager) Close() error {
	m.clock.halt(sqlerr.New(sqlerr.AdminShutdown, "the server is shutting down"))
	m.open.Lock()
	defer m.open.Unlock()
	return nil
}

// Begin starts a transaction, which must end in Commit or Rollback. It does no I/O.
func (m *Manager) Begin(isolation Isolation) *Txn {
	t := &Txn{manager: m, isolation: isolation}
	t.id = m.clock.register(&t.registration)
	t.view = view{t, t.registration.began, allWrites}
	if m.cluster != nil {
		t.life = m.cluster.Life()
	}
	return t
}

// Update runs body as the one statement of a transaction and commits it. After
// [ErrConflict] it runs body again.
func (m *Manager) Update(ctx context.Context, body func(*Txn) error) error {
	for {
		if err := m.updateOnce(ctx, body); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

func (m *Manager) updateOnce(ctx context.Context, body func(*Txn) error) error {
	t := m.Begin(ReadCommitted)
	defer t.Rollback()
	for ctx.Err() == nil {
		t.StartStatement()
		if err := body(t); err == nil {
			return t.Commit(ctx)
		} else if !errors.Is(err, ErrConflict) {
			return err
		}
		t.RollbackTo(Savepoint{}) // The locks stay, so the same conflict cannot come again.
	}
	return context.Cause(ctx)
}

// whileOpen runs a write that Close waits for, unless writes have stopped.
func (m *Manager) whileOpen(write func() error) error {
	m.open.RLock()
	defer m.open.RUnlock()
	if err := m.clock.err(); err != nil {
		return err
	}
	return write()
}

// OldestActive returns a timestamp before which no open transaction began or reads, [Txn.At] aside.
func (m *Manager) OldestActive() Timestamp {
	if m.cluster != nil {
		return min(m.cluster.OldestActive(), m.clock.oldestActive())
	}
	return m.clock.oldestActive()
}

// Collect drops the versions under prefix that neither an open transaction nor a read at or after horizon needs.
func (m *Manager) Collect(prefix bfs.Key, horizon Timestamp) error {
	horizon = min(horizon, m.OldestActive())
	return m.change(Collect, prefix, horizon, func() error { return m.store.Collect(prefix, horizon) })
}

// TrimLog drops the entries of a log that were committed at or before upTo.
func (m *Manager) TrimLog(key bfs.Key, upTo Timestamp) error {
	upTo = min(upTo, m.clock.snapshot())
	return m.change(TrimLog, key, upTo, func() error { return m.store.TrimLog(key, upTo) })
}

// LimitWrites lowers the bound from [MaxBufferedWrites], and the memory that
// a transaction fills before it spills. It must precede the first transaction.
func (m *Manager) LimitWrites(bytes int64) {
	m.writeLimit, m.spillAt = min(bytes, MaxBufferedWrites), min(bytes/2, maxSpillAt)
}

// DropStem removes every version of a family that nobody reads or writes any more.
func (m *Manager) DropStem(stem bfs.Key) error {
	return m.change(DropStem, stem, 0, func() error { return m.store.Drop(stem) })
}

// Size estimates the bytes that a family takes on disk, or will once its latest writes are there.
func (m *Manager) Size(stem bfs.Key) (bytes int64, err error) {
	bytes, err = m.store.Size(bfs.Under(stem))
	return bytes + m.store.Buffered(stem), err
}

// Split divides r into at most n ranges of about one size, in key order.
// Hashing spreads keys evenly, so a member's store stands for all.
func (m *Manager) Split(r bfs.Range, n int) []bfs.Range { return m.store.Split(r, n) }

// Watch is [bfs.Store.Watch] for a family in [bfs.SpreadSpace].
func (m *Manager) Watch(stem bfs.Key, dropped func()) *bfs.Watch { return m.store.Watch(stem, dropped) }
