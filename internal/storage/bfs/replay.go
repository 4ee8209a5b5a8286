package bfs

import (
	"bytes"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Replay applies some of a cluster's log to a member's store, all or none of it. It does not sync:
// what a crash loses is replayed again. There is one at a time, and it keeps its arguments until Finish.
type Replay struct {
	store   *Store
	batch   *pebble.Batch
	records map[string][]byte
	after   []func()
}

// Replay starts one.
func (s *Store) Replay() *Replay { return &Replay{store: s, batch: s.db.NewBatch()} }

// Commit is [Store.Apply].
func (r *Replay) Commit(ts Timestamp, mutations []Mutation) {
	addMutations(r.batch, ts, mutations, r.store.Share().Kept)
	r.after = append(r.after, func() { r.store.applied(ts, mutations) })
}

// Stage adds rows to the [Load] of a provisional timestamp, which it starts if there is none. Keys must rise.
func (r *Replay) Stage(provisional Timestamp, rows []Mutation) error {
	s := r.store
	l := s.loads.list().find(provisional)
	if l == nil {
		l = s.NewLoad(provisional)
		s.loads.add(l)
	}
	share, firstSpan := s.Share(), max(len(l.spans)-1, 0)
	for rest := rows; len(rest) > 0; {
		n := slices.IndexFunc(rest, func(m Mutation) bool { return m.Key.ID() != rest[0].Key.ID() })
		if n < 0 {
			n = len(rest)
		}
		added := Range{Low: bytes.Clone(rest[0].Key), High: rest[n-1].Key.successor()}
		taken, err := s.holdsAny(added)
		if err != nil {
			return err
		}
		if len(l.spans) == 0 || l.spans[len(l.spans)-1].Low.ID() != added.Low.ID() {
			l.spans = append(l.spans, loadSpan{Range: added})
		}
		span := &l.spans[len(l.spans)-1]
		span.High = added.High
		span.garbage = span.garbage || taken || share.Kept != share.Served || slices.ContainsFunc(rest[:n], func(m Mutation) bool { return m.Operation == Delete })
		rest = rest[n:]
	}
	addMutations(r.batch, provisional, rows, share.Kept)
	_ = r.batch.Set(numberedKey(loadClass, uint64(provisional)), l.record(), nil)
	r.after = append(r.after, func() {
		s.unflushed.Add(int64(len(rows)))
		for _, span := range l.spans[firstSpan:] {
			s.familyOf(span.Low).reset()
		}
	})
	return nil
}

// Drop is [Store.Drop].
func (r *Replay) Drop(stem Key) {
	bounds := prefixBounds(rowClass, stem)
	_ = r.batch.DeleteRange(bounds.LowerBound, bounds.UpperBound, nil)
	r.after = append(r.after, func() { r.store.dropped(stem) })
}

// Record is [Store.Record], with the replay's own writes.
func (r *Replay) Record(key Key) ([]byte, error) {
	if value, written := r.records[string(key)]; written {
		return value, nil
	}
	return r.store.Record(key)
}

// SetRecord is [Store.SetRecord].
func (r *Replay) SetRecord(key Key, value []byte) {
	if r.records == nil {
		r.records = map[string][]byte{}
	}
	r.records[string(key)] = value
	addRecord(r.batch, plainKey(counterClass, key), value)
}

// SetState keeps bytes that are the same on every member at one place in the log. An [Image] has them.
func (r *Replay) SetState(name string, value []byte) { addRecord(r.batch, stateKey(name), value) }

func stateKey(name string) []byte { return plainKey(stateClass, []byte(name)) }

// State returns what [Replay.SetState] kept, or nil.
func (s *Store) State(name string) ([]byte, error) { return s.record(stateKey(name)) }

// Finish writes the replay. No commit in it is later than last.
func (r *Replay) Finish(last Timestamp) error {
	s := r.store
	defer r.batch.Close()
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	_ = r.batch.Set(ceilingKey, encodeNumber(uint64(last)), nil)
	if err := r.batch.Commit(pebble.NoSync); err != nil {
		return storageError(err)
	}
	s.replaying.Store(uint64(last))
	s.ceiling.Store(last)
	for _, correct := range r.after {
		correct()
	}
	return nil
}

// AbortLoads gives up the undecided loads but those to keep.
func (s *Store) AbortLoads(keep func(provisional Timestamp) bool) {
	for _, l := range s.loads.list() {
		if Timestamp(l.commit.Load()) == never && !l.aborted.Load() && !keep(l.ts) {
			l.Abort()
		}
	}
}

// Adopted returns the stems of the families that an [Adoption] has written to.
func (s *Store) Adopted(adoption Mutation) (stems []Key) {
	if l := s.loads.list().find(Timestamp(adoption.Key.LastUint64())); l != nil {
		for _, span := range l.spans {
			stems = append(stems, span.Low.Stem())
		}
	}
	return stems
}
