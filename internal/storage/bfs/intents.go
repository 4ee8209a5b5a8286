package bfs

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Intents are one store's share of a transaction that writes to several.
type Intents struct {
	Transaction uint64    // Never used for another, across restarts too.
	Decider     int       // The place of the store that holds the decision.
	After       Timestamp // The commit timestamp will be later than this.
	Mutations   []Mutation
}

// prepared is a transaction whose outcome the store has yet to learn.
type prepared struct {
	Intents
	keys    []Key // Sorted.
	settled chan struct{}
	err     error // Set, before settled is closed, if the outcome will not come.
}

// preparedSet mirrors the intents on disk, so that reads need not look there.
type preparedSet struct {
	count atomic.Int32
	mu    sync.Mutex
	byID  map[uint64]*prepared
}

func (set *preparedSet) add(in Intents) {
	var arena Arena // The intents of a commit that was cut short outlive its transaction.
	in.Mutations = slices.Clone(in.Mutations)
	for i, m := range in.Mutations {
		in.Mutations[i].Key, in.Mutations[i].Value = arena.Copy(m.Key), arena.Copy(m.Value)
	}
	p := &prepared{Intents: in, keys: make([]Key, len(in.Mutations)), settled: make(chan struct{})}
	for i, m := range in.Mutations {
		p.keys[i] = m.Key
	}
	slices.SortFunc(p.keys, Key.Compare)
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.byID[in.Transaction] == nil {
		set.byID[in.Transaction] = p
		set.count.Add(1)
	}
}

// settle wakes the readers that wait for a transaction. With an error, it stays to fail later ones too.
func (set *preparedSet) settle(id uint64, err error) {
	set.mu.Lock()
	defer set.mu.Unlock()
	p := set.byID[id]
	if p == nil {
		return
	}
	if p.err == nil {
		p.err = err
		close(p.settled)
	}
	if err == nil {
		delete(set.byID, id)
		set.count.Add(-1)
	}
}

func (set *preparedSet) matching(keep func(*prepared) bool) (found []*prepared) {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, p := range set.byID {
		if keep(p) {
			found = append(found, p)
		}
	}
	return found
}

// await waits out the intents that may commit at or before a timestamp, among the keys from low on for as long as within
// holds. A transaction that prepares after this look takes its timestamp later still, so a read at that time need not see it.
func (set *preparedSet) await(low Key, at Timestamp, within func(Key) bool) error {
	if set.count.Load() == 0 {
		return nil
	}
	for _, p := range set.matching(func(p *prepared) bool {
		i, _ := slices.BinarySearchFunc(p.keys, low, Key.Compare)
		return p.After < at && i < len(p.keys) && within(p.keys[i])
	}) {
		if <-p.settled; p.err != nil {
			return p.err
		}
	}
	return nil
}

func (set *preparedSet) awaitUnder(prefix Key, at Timestamp) error {
	return set.await(prefix, at, func(key Key) bool { return bytes.HasPrefix(key, prefix) })
}

// Prepare persists intents. Reads that they could affect wait for Commit or Abort.
func (s *Store) Prepare(in Intents) error {
	b := s.db.NewBatch()
	_ = b.Set(transactionKey(intentClass, in.Transaction), encodeIntents(in), nil)
	if err := s.applyDurably(b); err != nil {
		return err
	}
	s.prepared.add(in)
	return nil
}

// Prepared returns the intents that are neither committed nor aborted.
func (s *Store) Prepared() (all []Intents) {
	for _, p := range s.prepared.matching(func(*prepared) bool { return true }) {
		all = append(all, p.Intents)
	}
	return all
}

// Decide records that a transaction commits at ts, or aborts if ts is 0. The first decision
// stands, and is returned. A transaction has committed once its decider holds a timestamp for it.
func (s *Store) Decide(id uint64, ts Timestamp) (Timestamp, error) {
	deciding := &s.deciding[id%uint64(len(s.deciding))]
	deciding.Lock()
	defer deciding.Unlock()
	key := transactionKey(decisionClass, id)
	if decided, found, err := s.number(key); found || err != nil {
		return Timestamp(decided), err
	}
	b := s.db.NewBatch()
	_ = b.Set(key, encodeNumber(uint64(ts)), nil)
	return ts, s.applyAt(b, ts, nil)
}

// Commit turns a transaction's intents, if the store still has them, into versions at ts.
func (s *Store) Commit(id uint64, ts Timestamp) error {
	s.prepared.mu.Lock()
	p := s.prepared.byID[id]
	s.prepared.mu.Unlock()
	if p == nil {
		return nil
	}
	b := s.db.NewBatch()
	addMutations(b, ts, p.Mutations, AllAMPs)
	_ = b.Delete(transactionKey(intentClass, id), nil)
	err := s.applyAt(b, ts, p.Mutations)
	s.prepared.settle(id, err)
	return err
}

// Abort discards the intents of a transaction that will never be decided to commit.
func (s *Store) Abort(id uint64) error {
	s.prepared.settle(id, nil)
	b := s.db.NewBatch()
	_ = b.Delete(transactionKey(intentClass, id), nil)
	return s.applyDurably(b)
}

// Abandon makes reads fail rather than wait for a transaction whose outcome only recovery can tell.
func (s *Store) Abandon(id uint64) {
	s.prepared.settle(id, sqlerr.New(sqlerr.IOError, "the data belongs to a transaction whose commit was cut short").
		WithHint("Restart the server."))
}

// Forget drops the decision of a transaction of which no store has intents. A crash may undo it.
func (s *Store) Forget(id uint64) error {
	return s.applyLazily(func(b *pebble.Batch) { _ = b.Delete(transactionKey(decisionClass, id), nil) })
}

// ForgetAll drops every decision, when no store has any intents.
func (s *Store) ForgetAll() error {
	bounds := prefixBounds(decisionClass, nil)
	return s.iterate(bounds, func(it *pebble.Iterator) error {
		if !it.First() {
			return nil
		}
		return s.applyLazily(func(b *pebble.Batch) { _ = b.DeleteRange(bounds.LowerBound, bounds.UpperBound, nil) })
	})
}

// encodeIntents writes these, all as uvarints but for the bytes of keys and values:
//
//	transaction decider after { operation len(key) key len(value) value }
func encodeIntents(in Intents) []byte {
	b := binary.AppendUvarint(nil, in.Transaction)
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(in.Decider)), uint64(in.After))
	return AppendMutations(b, in.Mutations...)
}

func decodeIntents(b []byte) (Intents, error) {
	d := decoder{rest: b}
	in := Intents{Transaction: d.number(1<<64 - 1), Decider: int(d.number(MaxStores - 1)), After: Timestamp(d.number(uint64(MaxTimestamp)))}
	for len(d.rest) > 0 {
		in.Mutations = append(in.Mutations, Mutation{Operation: Operation(d.number(uint64(Adopt))), Key: d.field(), Value: d.field()})
	}
	return in, d.err
}

func (s *Store) findIntents() error {
	s.prepared.byID = map[uint64]*prepared{}
	return s.eachRecord(intentClass, func(_ uint64, record []byte) error {
		in, err := decodeIntents(record)
		if err == nil {
			s.prepared.add(in)
		}
		return err
	})
}

// eachRecord visits the records of a class whose keys are made by transactionKey. They may be kept.
func (s *Store) eachRecord(class byte, visit func(id uint64, record []byte) error) error {
	return s.iterate(prefixBounds(class, nil), func(it *pebble.Iterator) error {
		for ok := it.First(); ok; ok = it.Next() {
			record, err := it.ValueAndErr()
			if err != nil {
				return storageError(err)
			}
			if err := visit(binary.BigEndian.Uint64(it.Key()[1:]), bytes.Clone(record)); err != nil {
				return err
			}
		}
		return nil
	})
}
