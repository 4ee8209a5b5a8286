// Package sequence hands out the numbers of sequences.
//
// A sequence's definition is in the catalog. Its position is a record outside transactions,
// named by [schema.Sequence.State], so taking a number needs no lock and is never undone. The
// record is synced ahead of the numbers that are handed out: a crash skips some and repeats
// none, and a clean stop skips none. A restart makes a new record, which takes the old one's
// place if its transaction commits.
package sequence

import (
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// The numbers that one sync covers start at leastAhead, and double while they last under busyTime.
const (
	leastAhead = 32
	mostAhead  = 1 << 16
	busyTime   = time.Second
)

// Store holds the positions of a server's sequences. It is safe for concurrent use.
type Store struct {
	txns     *txn.Manager
	catalog  *catalog.Catalog
	counters sync.Map // From a state's id to its *counter.
}

// NewStore returns a store. It reads each position when that is first needed.
func NewStore(txns *txn.Manager, c *catalog.Catalog) *Store { return &Store{txns: txns, catalog: c} }

// Close saves each exact position. It must precede the closing of the transaction manager.
func (s *Store) Close() (err error) {
	s.counters.Range(func(_, entry any) bool {
		c := entry.(*counter)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.ahead > 0 && !c.gone {
			err = c.moveTo(c.now)
		}
		return err == nil
	})
	return err
}

// NewState returns the id of a new position, whose next number is first. It goes if tx is undone.
func (s *Store) NewState(tx *txn.Txn, first int64) (schema.ID, error) {
	id, err := s.catalog.NewID()
	if err != nil {
		return 0, err
	}
	s.removeIf(tx, id, false)
	return id, s.txns.SetRecord(stateKey(id), position{value: first}.encode())
}

// Retire removes a position if tx commits.
func (s *Store) Retire(tx *txn.Txn, state schema.ID) { s.removeIf(tx, state, true) }

func (s *Store) removeIf(tx *txn.Txn, state schema.ID, outcome bool) {
	tx.AfterEnd(func(committed bool) {
		if committed != outcome {
			return
		}
		c := s.counter(state)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.gone = true
		_ = s.txns.SetRecord(c.key, nil) // If it stays, it costs a few bytes that nothing names.
		s.counters.Delete(state)
	})
}

// Value returns the last number of a sequence that the caller has locked, or the next if none was taken.
func (s *Store) Value(def *schema.Sequence) (int64, error) {
	c := s.counter(def.State)
	if err := c.lock(); err != nil {
		return 0, err
	}
	defer c.mu.Unlock()
	return c.now.value, nil
}

func (s *Store) counter(state schema.ID) *counter {
	entry, found := s.counters.Load(state)
	if !found {
		entry, _ = s.counters.LoadOrStore(state, &counter{txns: s.txns, key: stateKey(state)})
	}
	return entry.(*counter)
}

func stateKey(state schema.ID) bfs.Key {
	return bfs.NewKey(bfs.SystemSpace, uint64(state)).Text("sequence")
}

// position is a sequence's last number if called, and otherwise its next. It is stored as
//
//	version (1) | called (1) | value (8, big-endian)
type position struct {
	value  int64
	called bool
}

const (
	formatVersion = 1
	recordBytes   = 10
)

func (p position) encode() []byte {
	record := []byte{formatVersion, 0}
	if p.called {
		record[1] = 1
	}
	return binary.BigEndian.AppendUint64(record, uint64(p.value))
}

func decode(record []byte) (position, error) {
	switch {
	case record[0] > formatVersion:
		return position{}, sqlerr.Unsupported("a sequence in format %d, which a newer server wrote,", record[0])
	case len(record) != recordBytes:
		return position{}, sqlerr.New(sqlerr.DataCorrupted, "the record of a sequence has %d bytes", len(record))
	}
	return position{int64(binary.BigEndian.Uint64(record[2:])), record[1] != 0}, nil
}

// errGone says that a position was removed, so the definition that named it is stale.
var errGone = errors.New("the position of a sequence is missing")

// counter is one position in memory.
type counter struct {
	txns *txn.Manager
	key  bfs.Key

	mu           sync.Mutex
	loaded, gone bool
	now          position
	ahead        uint64 // The record is this many steps past now.
	step         int64
	block        uint64 // What ahead was meant to be at the last sync.
	synced       time.Time
}

// lock leaves the counter locked and loaded, unless it fails.
func (c *counter) lock() (err error) {
	c.mu.Lock()
	if !c.loaded && !c.gone {
		var record []byte
		if record, err = c.txns.Record(c.key); len(record) > 0 {
			c.now, err = decode(record)
		}
		c.loaded, c.gone = err == nil, err == nil && len(record) == 0
	}
	if c.gone {
		err = errGone
	}
	if err != nil {
		c.mu.Unlock()
	}
	return err
}

func (c *counter) moveTo(p position) error {
	c.ahead = 0 // After a failure, nobody knows what the record holds.
	err := c.txns.SetRecord(c.key, p.encode())
	if err == nil {
		c.now = p
	}
	return err
}

func (c *counter) next(r *schema.Relation) (int64, error) {
	def, n := r.Sequence, c.now.value
	switch {
	case !c.now.called:
	case stepsLeft(def, n) > 0:
		n += def.Increment
	case !def.Cycle:
		return 0, errExhausted(r)
	case def.Increment > 0:
		n, c.ahead = def.Min, 0
	default:
		n, c.ahead = def.Max, 0
	}
	if c.ahead > 0 && c.step == def.Increment {
		c.ahead--
	} else if err := c.reserve(def, n); err != nil {
		return 0, err
	}
	c.now = position{n, true}
	return n, nil
}

// reserve syncs a record that covers n and a block of the numbers after it.
func (c *counter) reserve(def *schema.Sequence, n int64) error {
	const share = 64 // A crash costs a short sequence no more than this part of what it has left.
	left := stepsLeft(def, n)
	if time.Since(c.synced) > busyTime {
		c.block = 0
	}
	c.block, c.ahead = max(min(2*c.block, mostAhead, left/share), leastAhead), 0
	ahead := min(c.block, left)
	if err := c.txns.SetRecord(c.key, position{n + int64(ahead)*def.Increment, true}.encode()); err != nil {
		return err
	}
	c.ahead, c.step, c.synced = ahead, def.Increment, time.Now()
	return nil
}

// stepsLeft returns how many numbers follow n before the sequence ends or cycles.
func stepsLeft(def *schema.Sequence, n int64) uint64 {
	switch {
	case def.Increment > 0 && n < def.Max:
		return uint64(def.Max-n) / uint64(def.Increment)
	case def.Increment < 0 && n > def.Min:
		return uint64(n-def.Min) / uint64(-def.Increment)
	}
	return 0
}

func errExhausted(r *schema.Relation) error {
	end, bound := "maximum", r.Sequence.Max
	if r.Sequence.Increment < 0 {
		end, bound = "minimum", r.Sequence.Min
	}
	return sqlerr.New(sqlerr.SequenceLimitExceeded, "sequence %q has reached its %s of %d", r.Name, end, bound).
		WithHint("Widen or restart it with ALTER SEQUENCE.")
}
