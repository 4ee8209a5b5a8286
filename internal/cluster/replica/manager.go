package replica

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

const (
	planInterval = 50 * time.Millisecond
	// tickInterval is how often the log moves the clock and the garbage horizon, and is trimmed.
	tickInterval = 250 * time.Millisecond
	// maxLog is how much log is kept for a member that is down, before its copies are given up.
	maxLog = 2 << 30
	// laggingEntries is how far behind a member may be and still be given a vote or a copy.
	laggingEntries = 2000
)

var errNoChange = errors.New("the layout is as it should be")

// manage is the Cluster Manager.
func (t *tenure) manage() {
	var ticked, yielded time.Time
	for {
		var successor member.ID
		err := t.amend(func(l *layout.Layout) error {
			next, to := layout.Plan(t.layout(), t.facts())
			if successor = to; next == nil {
				return errNoChange
			}
			*l = *next
			return nil
		})
		if successor != 0 && time.Since(yielded) > peer.Silence {
			t.node.Yield(successor)
			yielded = time.Now()
		}
		if time.Since(ticked) >= tickInterval {
			t.tick()
			ticked = time.Now()
		}
		if err == nil {
			continue
		}
		select {
		case <-t.ctx.Done():
			return
		case <-time.After(planInterval):
		}
	}
}

func (r *Replica) hear(from peer.Identity) {
	r.pool.Learn(from.ID, from.Address) // It may have moved, or have joined while this member was away.
	heard, known := r.heard.Load(from.ID)
	if !known {
		heard, _ = r.heard.LoadOrStore(from.ID, new(atomic.Int64))
	}
	heard.(*atomic.Int64).Store(int64(time.Since(r.started)))
}

// lastHeard is from when a new leader counts a member's silence. Followers hear only from the leader,
// so a longer silence than an election takes proves nothing.
func (r *Replica) lastHeard(id member.ID) time.Time {
	if heard, known := r.heard.Load(id); known {
		if at := r.started.Add(time.Duration(heard.(*atomic.Int64).Load())); time.Since(at) < layout.GiveUpAfter-time.Second/2 {
			return at
		}
	}
	return time.Now()
}

func (t *tenure) facts() layout.Facts {
	f := layout.Facts{
		Leader: t.Self(), Now: t.Wall(), Horizon: t.machine.shown.get().Reads,
		Silent: map[member.ID]bool{}, Lost: map[member.ID]bool{}, Lagging: map[member.ID]bool{},
	}
	matched, committed, logFull := t.node.Matched(), t.node.Committed(), t.node.Size() > maxLog
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.layout().Members {
		s := t.standingOf(m.ID)
		silence := time.Since(s.heard)
		f.Silent[m.ID] = silence > layout.GiveUpAfter && !s.attaching
		f.Lost[m.ID] = !m.Up() && !s.attaching && (silence > t.RebuildAfter || logFull)
		f.Lagging[m.ID] = matched[m.ID]+laggingEntries < committed || matched[m.ID] == 0 || silence > layout.GiveUpAfter/3
	}
	return f
}

// tick lets garbage go that no member that is up needs, and the log that no copy needs.
func (t *tenure) tick() {
	t.amending.Lock() // So that no member comes up between the reckoning and the command.
	defer t.amending.Unlock()
	l := t.layout()
	began, reads, trim := bfs.MaxTimestamp, bfs.MaxTimestamp, uint64(math.MaxUint64)
	keepAll := t.node.Size() < maxLog/32 // A little log spares a member without copies an image.
	t.mu.Lock()
	for _, m := range l.Members {
		s := t.standingOf(m.ID)
		if m.Up() {
			began, reads = min(began, s.began), min(reads, s.reads)
		}
		if m.Up() || keepAll || l.Share(m.ID).Kept != 0 {
			trim = min(trim, s.durable)
		}
	}
	t.mu.Unlock()
	if began != bfs.MaxTimestamp {
		c := command{kind: tickCommand, body: peer.Numbers(nil, uint64(began), uint64(reads), trim)}
		t.node.Propose(t.term, c.append(nil))
	}
}

func (t *tenure) amend(change func(*layout.Layout) error) error {
	return t.amendThen(change, func() {})
}

// amendThen puts a changed layout in the log and, once it is applied and before any other, calls then.
func (t *tenure) amendThen(change func(*layout.Layout) error, then func()) error {
	t.amending.Lock()
	defer t.amending.Unlock()
	old := t.layout()
	next := old.Next()
	if err := change(next); err != nil {
		return err
	}
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	for {
		if conf := confChange(old, next); conf != nil {
			conf.Context = data
			t.node.ProposeChange(t.term, conf)
		} else {
			t.node.Propose(t.term, (&command{kind: amendCommand, body: data}).append(nil))
		}
		// Raft may drop it, and a second copy does no harm.
		_, err = t.machine.shown.await(t.ctx, time.Now().Add(tickInterval), func(position) bool { return t.layout().Version >= next.Version })
		if t.ctx.Err() != nil || !t.leads() {
			return member.ErrNotLeading
		} else if err == nil {
			break
		}
	}
	if err := t.awaitIndex(t.ctx, t.node.Committed(), patience); err != nil {
		t.Log.Warn("the leader is slow to apply its log", "error", err)
	}
	for _, m := range old.Members {
		if now := next.Member(m.ID); m.Up() && (now == nil || !now.Up()) {
			t.change(m.ID, func(s *standing) {
				s.link = 0
				t.arbiter.Replace(m.ID, nil)
			})
		}
	}
	then()
	return nil
}

// leads is false as soon as Raft knows of a later term, whose leader may have amended the layout.
func (t *tenure) leads() bool {
	l := t.node.Leadership()
	return l.Term == t.term && l.Leader == t.Self()
}

// confChange returns what Raft must know of an amendment, which changes the standing of at most one member.
func confChange(old, next *layout.Layout) *pb.ConfChange {
	for _, m := range slices.Concat(old.Members, next.Members) {
		kind := pb.ConfChangeAddLearnerNode
		switch was, is := old.Member(m.ID), next.Member(m.ID); {
		case is == nil:
			kind = pb.ConfChangeRemoveNode
		case was != nil && was.Voter == is.Voter:
			continue
		case is.Voter:
			kind = pb.ConfChangeAddNode
		}
		return &pb.ConfChange{Type: kind.Enum(), NodeId: new(uint64(m.ID))}
	}
	return nil
}

// report logs what an operator would want to know of a new layout.
func (r *Replica) report(old, next *layout.Layout) {
	for _, m := range slices.Concat(old.Members, next.Members[min(len(old.Members), len(next.Members)):]) {
		switch was, is := old.Member(m.ID), next.Member(m.ID); {
		case is == nil:
			r.Log.Info("a member was removed", "member", m.ID, "address", m.Peer)
		case was == nil:
			r.Log.Info("a member joined", "member", m.ID, "address", m.Peer)
		case was.Up() && !is.Up():
			r.Log.Warn("a member is down", "member", m.ID, "address", m.Peer)
		case !was.Up() && is.Up():
			r.Log.Info("a member is up", "member", m.ID, "address", is.Peer)
		}
	}
}
