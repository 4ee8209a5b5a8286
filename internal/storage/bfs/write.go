package bfs

import (
	"bytes"
	"io"

	"github.com/cockroachdb/pebble/v2"
)

// Operation is what a [Mutation] does.
type Operation uint8

// The operations. Their numbers are stored.
const (
	Put Operation = iota
	Delete
	Append // To the log of that key, which is apart from the row of that key.
	Adopt  // See [Load.Adoption].
)

// Mutation is one write of a transaction. Of two that name one row, the later wins.
type Mutation struct {
	Operation Operation
	Key       Key
	Value     []byte
}

func (m Mutation) tag() byte {
	if m.Operation == Delete {
		return deletedTag
	}
	return liveTag
}

// AppendMutations encodes each as: operation len(key) key len(value) value.
func AppendMutations(dst []byte, mutations ...Mutation) []byte {
	for _, m := range mutations {
		dst = appendField(appendField(append(dst, byte(m.Operation)), m.Key), m.Value)
	}
	return dst
}

// DecodeMutations returns mutations that lie in data.
func DecodeMutations(data []byte) (mutations []Mutation, err error) {
	d := decoder{rest: data}
	for len(d.rest) > 0 {
		mutations = append(mutations, Mutation{Operation: Operation(d.number(uint64(Adopt))), Key: d.field(), Value: d.field()})
	}
	return mutations, d.err
}

// Apply commits mutations at ts, all or none. It keeps none of them.
func (s *Store) Apply(ts Timestamp, mutations []Mutation) error {
	b := s.db.NewBatch()
	addMutations(b, ts, mutations, AllAMPs)
	return s.applyAt(b, ts, mutations)
}

func addMutations(b *pebble.Batch, ts Timestamp, mutations []Mutation, kept AMPSet) {
	stored := make([]byte, 0, 128)
	for i, m := range mutations {
		switch m.Operation {
		case Adopt:
			_ = b.Set(plainKey(adoptionClass, m.Key), encodeNumber(uint64(ts)), nil)
			continue
		case Append:
			stored = appendLogKey(stored[:0], m.Key, ts, i)
		default:
			if !kept.Covers(m.Key) {
				continue
			}
			stored = appendRowKey(stored[:0], m.Key, ts)
		}
		addTagged(b, stored, m.tag(), m.Value)
	}
}

// applied brings what the store keeps in memory up to date with mutations that Pebble shows now.
func (s *Store) applied(ts Timestamp, mutations []Mutation) {
	s.unflushed.Add(int64(len(mutations)))
	share := s.share.Load()
	for _, m := range mutations {
		switch m.Operation {
		case Adopt:
			if l := s.loads.list().find(Timestamp(m.Key.LastUint64())); l != nil {
				if l.reveal(ts); share.Served != AllAMPs {
					l.resetFamilies() // The rows that were cached from other members did not show it.
				}
			}
		case Put, Delete:
			s.familyOf(m.Key).wrote(m, ts)
			previous, updates, known := s.cacheSlot(m.Key).replace(m.Key, version{ts, m.tag(), m.Value})
			if m.Key.Space() == SpreadSpace && share.Kept.Covers(m.Key) {
				s.garbage.note(m, ts, previous, updates, known && share.Served.Covers(m.Key) && s.loads.list().committed(previous) < ts)
			}
		}
	}
}

func addTagged(b *pebble.Batch, stored []byte, tag byte, value []byte) {
	op := b.SetDeferred(len(stored), 1+len(value))
	copy(op.Key, stored)
	op.Value[0] = tag
	copy(op.Value[1:], value)
	_ = op.Finish() // Only an indexed batch can fail.
}

// ceilingStep, about 8 ms, spares most commits the cost of raising the ceiling.
const ceilingStep = 1 << (13 + counterBits)

// Ceiling returns a timestamp at or a few milliseconds after every commit in the
// store. A clock that starts there does not go back across a restart.
func (s *Store) Ceiling() Timestamp { return s.ceiling.Load() }

// applyAt makes b, which holds the mutations, durable together with a ceiling that covers ts.
func (s *Store) applyAt(b *pebble.Batch, ts Timestamp, mutations []Mutation) error {
	ceiling := uint64(ts | (ceilingStep - 1))
	if ts > s.Ceiling() {
		// A merge, because batches may reach Pebble out of timestamp order.
		_ = b.Merge(ceilingKey, encodeNumber(ceiling), nil)
	}
	if err := s.applyDurablyWhile(b, func() { s.applied(ts, mutations) }); err != nil {
		return err
	}
	s.ceiling.Raise(Timestamp(ceiling))
	return nil
}

var greatestMerger = &pebble.Merger{
	Name:  "tarn.greatest",
	Merge: func(_, value []byte) (pebble.ValueMerger, error) { return &greatest{bytes.Clone(value)}, nil },
}

type greatest struct{ value []byte }

func (g *greatest) MergeNewer(value []byte) error {
	if bytes.Compare(value, g.value) > 0 {
		g.value = append(g.value[:0], value...)
	}
	return nil
}

func (g *greatest) MergeOlder(value []byte) error { return g.MergeNewer(value) }

func (g *greatest) Finish(bool) ([]byte, io.Closer, error) { return g.value, nil, nil }

// Counter returns the value last set for a counter, or 0. Counters have no versions.
func (s *Store) Counter(key Key) (int64, error) {
	n, _, err := s.number(plainKey(counterClass, key))
	return int64(n), err
}

// CounterRecord returns the record of a counter with a value.
func CounterRecord(n int64) []byte {
	if n == 0 {
		return nil
	}
	return encodeNumber(uint64(n))
}

// Record returns the bytes last set under a key, or nil. A counter is a record that holds a number.
func (s *Store) Record(key Key) ([]byte, error) { return s.record(plainKey(counterClass, key)) }

// SetRecord sets a record, or removes it if value is nil.
func (s *Store) SetRecord(key Key, value []byte) error {
	return s.setRecord(plainKey(counterClass, key), value)
}
