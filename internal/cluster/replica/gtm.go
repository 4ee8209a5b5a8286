package replica

import (
	"context"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// tenure is a member's time as the leader, from when it has applied all that earlier leaders committed.
type tenure struct {
	*Replica
	term    uint64
	ctx     context.Context
	arbiter *txn.Arbiter

	amending sync.Mutex

	mu      sync.RWMutex
	members map[member.ID]*standing
}

// standing is what the leader knows of a member.
type standing struct {
	link      uint64 // 0 until it has attached.
	attaching bool
	heard     time.Time
	// What its last pulse said.
	durable      uint64
	began, reads bfs.Timestamp
}

// lead runs each tenure of the member.
func (r *Replica) lead() {
	for r.ctx.Err() == nil {
		leadership := r.node.Leadership()
		ctx, end := context.WithCancelCause(r.ctx)
		go func() {
			select {
			case <-leadership.Over:
				end(member.ErrNotLeading)
			case <-ctx.Done():
			}
		}()
		if leadership.Leader == r.Self() {
			if _, err := r.machine.shown.await(ctx, time.Time{}, func(p position) bool { return p.Term == leadership.Term }); err == nil {
				t := &tenure{Replica: r, term: leadership.Term, ctx: ctx, arbiter: r.follower.NewArbiter(), members: map[member.ID]*standing{}}
				r.Log.Info("this member leads the cluster", "member", r.Self(), "term", t.term)
				r.tenure.set(t)
				t.manage()
				r.tenure.set(nil)
			}
		}
		<-ctx.Done()
	}
}

// standingOf needs mu.
func (t *tenure) standingOf(id member.ID) *standing {
	if t.members[id] == nil {
		t.members[id] = &standing{heard: t.lastHeard(id)}
	}
	return t.members[id]
}

func (t *tenure) change(id member.ID, change func(*standing)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(t.standingOf(id))
}

// serveLink does what a member asks on its link.
func (r *Replica) serveLink(m peer.Message) {
	t, from, f := r.tenure.get(), m.Conn.Remote.ID, peer.Fields{Rest: m.Payload}
	link := f.Number()
	if t != nil && m.Kind == linkPulse {
		t.mu.Lock()
		defer t.mu.Unlock()
	} else if t != nil {
		t.mu.RLock() // So that a link that has been replaced changes no lock.
		defer t.mu.RUnlock()
	}
	if t == nil || t.members[from] == nil || t.members[from].link != link {
		m.Reply(nil, member.ErrNotLeading)
		return
	}
	switch m.Kind {
	case linkPropose:
		r.node.Propose(t.term, f.Rest)
	case linkLock:
		freed := r.machine.shown.get().Index
		t.arbiter.Request(from, readRequest(&f), func(g txn.Grant, err error) {
			m.Reply(peer.Numbers(make([]byte, 0, 32), r.node.Committed(), freed, bit(g.Granted), uint64(g.SharerCommit)), err)
		})
	case linkLower:
		t.arbiter.Lower(from, txn.Lowering{Owner: readOwner(&f), All: f.Number() != 0, Committed: bfs.Timestamp(f.Number()), Kept: readHoldings(&f)})
		m.Reply(nil, nil)
	case linkPulse:
		s := t.members[from]
		s.heard, s.durable, s.began, s.reads = time.Now(), f.Number(), bfs.Timestamp(f.Number()), bfs.Timestamp(f.Number())
		m.Reply(nil, nil)
	}
}

// serveSnapshot says how much of the log a new snapshot must show.
func (r *Replica) serveSnapshot(m peer.Message) {
	t := r.tenure.get()
	if t == nil {
		m.Reply(nil, member.ErrNotLeading)
		return
	}
	r.node.Confirm(t.term, func(commit uint64, leads bool) {
		if leads {
			m.Reply(peer.Numbers(nil, commit), nil)
		} else {
			m.Reply(nil, member.ErrNotLeading)
		}
	})
}

// committed frees a transaction's locks without waiting for its coordinator to ask.
func (t *tenure) committed(a *applied) {
	t.arbiter.Lower(a.from, txn.Lowering{Owner: a.owner, All: true, Committed: a.outcome.At})
}

// attach gives a member a link. It answers when the locks of all members are known, so that none is granted twice.
func (t *tenure) attach(ctx context.Context, from member.ID, a attachment) (answer attached, err error) {
	if a.Term != t.term {
		return answer, member.ErrNotLeading
	}
	t.change(from, func(s *standing) { s.attaching = true })
	defer t.change(from, func(s *standing) { s.attaching, s.heard = false, time.Now() })
	f := peer.Fields{Rest: a.Holdings}
	holdings := readHoldings(&f)
	err = t.amendThen(func(l *layout.Layout) error {
		m := l.Member(from)
		if m == nil {
			return ErrRemoved
		} else if ctx.Err() != nil { // The member may have asked again since.
			return context.Cause(ctx)
		}
		t.change(from, func(s *standing) { s.link = 0 })
		if !m.Up() || m.Life != a.Life {
			m.Life, m.Since, holdings = l.Version, t.Wall(), nil
		}
		m.Link, m.Peer, m.Release, answer.Life = a.Link, a.Address, a.Release, m.Life
		return f.Err
	}, func() {
		t.change(from, func(s *standing) {
			t.arbiter.Replace(from, holdings)
			s.link = a.Link
		})
	})
	if err == nil {
		t.images.forget(from)
	}
	for err == nil && !t.allAttached() {
		err = t.pause(ctx)
	}
	answer.Index = t.node.Committed()
	return answer, err
}

func (t *tenure) allAttached() bool {
	t.amending.Lock() // A member that is given up loses its locks within an amendment.
	defer t.amending.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.layout().Find(func(m *layout.Member) bool { return m.Up() && t.standingOf(m.ID).link != m.Link }) == nil
}
