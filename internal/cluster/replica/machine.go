package replica

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/tarn-db/tarn/internal/cluster/consensus"
	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// The parts of the state that the store keeps, as JSON, with the effects of the entries.
const (
	positionState = "position"
	layoutState   = "layout"
	loadsState    = "loads"
)

// position is how far the log has been applied.
type position struct {
	consensus.Place
	Last bfs.Timestamp `json:"-"` // The last command's. The store keeps it.
	// No transaction of a member that is up began before Began, or reads SpreadSpace before Reads.
	Began, Reads bfs.Timestamp
}

// loader is the life of a member that has an undecided load.
type loader struct {
	Member member.ID
	Life   uint64
}

// machine applies the log. Every member's comes to the same state, from the entries alone.
type machine struct {
	*Replica
	// These are the applier's own.
	position position
	layout   *layout.Layout
	loads    map[bfs.Timestamp]loader
	replay   *bfs.Replay
	done     []applied
	trimTo   uint64

	shown     published[position]
	current   published[*layout.Layout]
	undecided published[map[bfs.Timestamp]loader]
	behind    atomic.Bool
}

// applied is a member's command that has had its effect.
type applied struct {
	command
	mutations []bfs.Mutation
	outcome   txn.Outcome
}

func readState(store *bfs.Store, name string, into any) error {
	data, err := store.State(name)
	if data == nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func writeState(replay *bfs.Replay, name string, state any) {
	data, _ := json.Marshal(state) // No state has a part that can fail.
	replay.SetState(name, data)
}

func (m *machine) load(r *Replica) error {
	m.Replica, m.position.Last = r, r.store.Ceiling()
	return errors.Join(readState(r.store, positionState, &m.position), readState(r.store, layoutState, &m.layout), readState(r.store, loadsState, &m.loads))
}

// adopt acts on a layout, and on loads, that the store has.
func (m *machine) adopt() {
	m.store.Refuse(m.position.Reads)
	m.store.SetShare(m.layout.Share(m.Self()))
	for _, other := range m.layout.Members {
		m.pool.Learn(other.ID, other.Peer)
	}
	m.current.set(m.layout)
	m.adoptLoads()
}

func (m *machine) adoptLoads() {
	m.store.AbortLoads(func(provisional bfs.Timestamp) bool { return m.loads[provisional] != loader{} })
	m.undecided.set(maps.Clone(m.loads))
}

func (m *machine) publish() {
	m.store.Refuse(m.position.Reads)
	m.follower.Show(m.position.Last)
	m.shown.set(m.position)
}

func (m *machine) apply(entries []*pb.Entry) error {
	for len(entries) > 0 {
		m.replay = m.store.Replay()
		before, loads := m.layout, maps.Clone(m.loads)
		var change *pb.ConfChange
		// A new layout may change what the store keeps, so it ends a replay.
		for ; len(entries) > 0 && m.layout == before && change == nil; entries = entries[1:] {
			var err error
			if change, err = m.applyEntry(entries[0]); err != nil {
				return err
			}
		}
		loaded := !maps.Equal(loads, m.loads)
		if writeState(m.replay, positionState, m.position); loaded {
			writeState(m.replay, loadsState, m.loads)
		}
		if m.layout != before {
			if err := m.giveUp(before.Share(m.Self()).Kept&^m.layout.Share(m.Self()).Kept, m.position.Last); err != nil {
				return err
			}
		}
		if err := m.replay.Finish(m.position.Last); err != nil {
			return err
		}
		if change != nil {
			m.node.ApplyChange(change)
		}
		if m.layout != before {
			m.adopt()
		} else if loaded {
			m.adoptLoads()
		}
		m.announce(before)
	}
	return m.node.Trim(min(m.trimTo, m.images.pin()))
}

// announce shows what has been applied, and only then tells those who wait for it.
func (m *machine) announce(before *layout.Layout) {
	leader := m.tenure.get()
	for _, a := range m.done {
		if a.kind == txn.Commit {
			m.follower.Applied(a.outcome.At, a.mutations, a.from != m.Self() || !m.links.awaits(a.link, a.number))
			if leader != nil && a.owner.Txn != 0 {
				leader.committed(&a) // The next holder waits until the commit is shown.
			}
		}
	}
	m.publish()
	for _, a := range m.done {
		if a.kind == txn.Collect || a.kind == txn.TrimLog {
			m.chores.add(a)
		}
		if a.from == m.Self() {
			m.links.resolve(a.link, a.number, a.outcome)
		}
	}
	clear(m.done)
	if m.done = m.done[:0]; m.layout != before {
		m.report(before, m.layout)
		if self := m.layout.Member(m.Self()); self != nil {
			m.links.voidAllBut(self.Link)
		} else {
			m.fail(ErrRemoved)
		}
	}
}

func (m *machine) applyEntry(e *pb.Entry) (*pb.ConfChange, error) {
	m.position.Place = consensus.Place{Index: e.GetIndex(), Term: e.GetTerm()}
	if e.GetType() == pb.EntryConfChange {
		change := &pb.ConfChange{}
		if err := proto.Unmarshal(e.Data, change); err != nil {
			return nil, err
		}
		m.position.Last++
		if amended, err := m.amend(change.Context); !amended {
			return &pb.ConfChange{}, err // Raft takes that for none.
		}
		return change, nil
	}
	if len(e.Data) == 0 {
		return nil, nil
	}
	f := peer.Fields{Rest: e.Data}
	wall := bfs.Timestamp(f.Number())
	var amendments [][]byte
	for len(f.Rest) > 0 {
		c := readCommand(&f)
		m.position.Last = max(m.position.Last+1, wall)
		switch from := m.layout.Member(c.from); {
		case f.Err != nil:
		case c.kind == amendCommand:
			amendments = append(amendments, c.body)
		case c.kind == tickCommand:
			m.tick(&peer.Fields{Rest: c.body})
		case from != nil && from.Link == c.link:
			if err := m.change(c, from.Life); err != nil {
				return nil, err
			}
		}
	}
	for _, next := range amendments { // Last, so that all the entry's commits meet one layout.
		m.position.Last++
		if _, err := m.amend(next); err != nil {
			return nil, err
		}
	}
	return nil, f.Err
}

func (m *machine) tick(f *peer.Fields) {
	p := &m.position
	p.Began, p.Reads = max(p.Began, bfs.Timestamp(f.Number())), max(p.Reads, bfs.Timestamp(f.Number()))
	m.trimTo = f.Number()
}

// amend takes a layout that was made from the present one.
func (m *machine) amend(data []byte) (amended bool, err error) {
	var next *layout.Layout
	if err := json.Unmarshal(data, &next); err != nil || next.Version != m.layout.Version+1 {
		return false, err
	}
	for amp, a := range next.AMPs {
		for _, b := range m.layout.AMPs[amp].Builds {
			if slices.Contains(a.Copies, b.Member) { // It has no rows of earlier times.
				m.position.Reads = max(m.position.Reads, b.Ready)
			}
		}
		for i := range a.Builds {
			if a.Builds[i].From == 0 {
				a.Builds[i].From = m.position.Last
			}
		}
	}
	maps.DeleteFunc(m.loads, func(_ bfs.Timestamp, l loader) bool {
		owner := next.Member(l.Member)
		return owner == nil || !owner.Up() || owner.Life != l.Life
	})
	m.layout = next
	writeState(m.replay, layoutState, next)
	return true, nil
}

func (m *machine) change(c command, life uint64) error {
	mutations, err := bfs.DecodeMutations(c.body)
	if err != nil {
		return err
	}
	outcome := txn.Outcome{At: m.position.Last}
	switch c.kind {
	case txn.Pass, txn.Collect, txn.TrimLog:
	case txn.Commit:
		if n := len(mutations); n > 0 && mutations[n-1].Operation == bfs.Adopt {
			delete(m.loads, bfs.Timestamp(mutations[n-1].Key.LastUint64()))
		}
		m.replay.Commit(outcome.At, mutations)
	case txn.Stage:
		if c.at == 0 {
			if c.at = outcome.At; m.loads == nil {
				m.loads = map[bfs.Timestamp]loader{}
			}
			m.loads[c.at] = loader{c.from, life}
		}
		err = m.replay.Stage(c.at, mutations)
	case txn.Discard:
		delete(m.loads, c.at)
	case txn.SetRecord:
		outcome.Refused, err = m.setRecord(mutations[0], mutations[1:])
	case txn.DropStem:
		m.replay.Drop(mutations[0].Key)
	default:
		err = sqlerr.New(sqlerr.FeatureNotSupported, "the cluster's log has a command of kind %d, from a newer release", c.kind)
	}
	m.done = append(m.done, applied{c, mutations, outcome})
	return err
}

func (m *machine) setRecord(write bfs.Mutation, expected []bfs.Mutation) (refused bool, err error) {
	for _, old := range expected {
		if have, err := m.replay.Record(write.Key); err != nil || !bytes.Equal(have, old.Value) {
			return true, err
		}
	}
	if write.Operation == bfs.Delete {
		write.Value = nil
	}
	m.replay.SetRecord(write.Key, write.Value)
	return false, nil
}

func confOf(l *layout.Layout) *pb.ConfState {
	conf := &pb.ConfState{}
	for _, m := range l.Members {
		if m.Voter {
			conf.Voters = append(conf.Voters, uint64(m.ID))
		} else {
			conf.Learners = append(conf.Learners, uint64(m.ID))
		}
	}
	return conf
}
