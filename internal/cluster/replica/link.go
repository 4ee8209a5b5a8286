package replica

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/consensus"
	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// patience is how long requests wait for a cluster that has no quorum, or for an AMP that has no copy.
	patience      = 10 * time.Second
	pulseInterval = 200 * time.Millisecond
	attachTimeout = layout.GiveUpAfter + 2*time.Second
	noLife        = math.MaxUint64
)

var (
	errNoQuorum = sqlerr.New(sqlerr.CannotConnectNow, "this member cannot reach a majority of the cluster").
			WithHint("Try another member, or see to those that are down.")
	errShutdown = sqlerr.New(sqlerr.AdminShutdown, "the server is shutting down")
	errNotReady = sqlerr.New(sqlerr.ConnectionFailure, "the member is not ready")
)

// link is a member's line to one leader, over one connection. What it sends arrives in order, or the link ends.
type link struct {
	id   uint64
	conn *peer.Conn
	ctx  context.Context
	end  context.CancelFunc

	mu     sync.Mutex
	asking bool
	next   *round // Those who wait for the next request for a snapshot.
}

func (l *link) message(size int) []byte { return peer.Numbers(make([]byte, 0, size+16), l.id) }

// links is the succession of a member's links.
type links struct {
	// switching is held alone to make a link, and shared to change the mirror of locks and to say so on the present one.
	switching sync.RWMutex
	current   published[*link] // Nil between two.
	life      atomic.Uint64
	cutOff    atomic.Pointer[time.Time] // Since when there has been none.
	leaving   atomic.Bool

	mu         sync.Mutex
	lastNumber uint64
	submitted  map[uint64]submission
}

// Life implements [txn.Cluster].
func (r *Replica) Life() uint64 { return r.links.life.Load() }

// deadline is when to stop waiting for the cluster. After a long outage, requests fail at once.
func (r *Replica) deadline() time.Time {
	if since := r.links.cutOff.Load(); since != nil {
		return since.Add(patience)
	}
	return time.Now().Add(patience)
}

func alive(l *link) bool { return l != nil && l.ctx.Err() == nil }

func (r *Replica) awaitLink(ctx context.Context) (*link, error) {
	if l := r.links.current.get(); alive(l) {
		return l, nil
	}
	ctx, stop := r.whileRunning(ctx)
	defer stop()
	return r.links.current.await(ctx, r.deadline(), alive)
}

// whileRunning returns a context that also ends when the member does.
func (r *Replica) whileRunning(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	forget := context.AfterFunc(r.ctx, func() { cancel(errShutdown) })
	return ctx, func() {
		forget()
		cancel(nil)
	}
}

// awaitIndex waits until the member shows an entry.
func (r *Replica) awaitIndex(ctx context.Context, index uint64, within time.Duration) error {
	if r.machine.shown.get().Index >= index {
		return nil
	}
	_, err := r.machine.shown.await(ctx, time.Now().Add(within), func(p position) bool { return p.Index >= index })
	return err
}

func (r *Replica) keepLinked() {
	for asked := time.Now(); r.ctx.Err() == nil && !r.links.leaving.Load(); _ = r.pause(r.ctx) {
		leadership := r.node.Leadership()
		if leadership.Leader == 0 || !r.node.Well() {
			if time.Since(asked) > peer.Silence {
				r.running.Go(r.askIfRemoved)
				asked = time.Now()
			}
			continue
		}
		l, err := r.attach(leadership)
		if err != nil {
			r.Log.Debug("cannot attach to the leader", "leader", leadership.Leader, "error", err)
			continue
		}
		r.links.cutOff.Store(nil)
		r.pulse(l)
		r.links.cutOff.Store(new(time.Now()))
		r.links.current.set(nil)
		asked = time.Now()
	}
}

// attachment asks the leader for a link.
type attachment struct {
	Term, Link, Life uint64
	Address, Release string
	Holdings         []byte
}

// attached answers it.
type attached struct{ Index, Life uint64 }

var (
	attachCall = member.Call[attachment, attached]("replica.attach")
	indexCall  = member.Call[struct{}, uint64]("replica.index")
	leaveCall  = member.Call[struct{}, struct{}]("replica.leave")
)

func (r *Replica) attach(leadership *consensus.Leadership) (_ *link, err error) {
	conn, err := r.pool.Get(r.ctx, leadership.Leader)
	if err != nil {
		return nil, err
	}
	l := &link{id: rand.Uint64() | 1, conn: conn}
	l.ctx, l.end = context.WithCancel(r.ctx)
	go func() {
		defer l.end()
		select {
		case <-leadership.Over:
		case <-conn.Context().Done():
		case <-l.ctx.Done():
		}
	}()
	defer func() {
		if err != nil {
			l.end()
		}
	}()
	ctx, cancel := context.WithTimeout(l.ctx, attachTimeout)
	defer cancel()
	send := func(name string, request []byte) ([]byte, error) { return r.call(ctx, conn, name, request, toLeader) }
	// A member that is far behind could not use a link, and would hold up garbage collection.
	index, err := indexCall.Via(struct{}{}, send)
	if err == nil {
		err = r.awaitIndex(ctx, index, attachTimeout)
	}
	if err != nil {
		return nil, err
	}

	r.links.switching.Lock()
	defer r.links.switching.Unlock()
	answer, err := attachCall.Via(attachment{leadership.Term, l.id, r.Life(), r.Advertise, member.Release(), appendHoldings(nil, r.follower.Holdings()...)}, send)
	if err != nil {
		return nil, err
	}
	if answer.Life != r.Life() {
		r.beginLife(answer.Life)
	}
	if err := r.awaitIndex(ctx, answer.Index, attachTimeout); err != nil {
		return nil, err
	}
	r.links.current.set(l)
	return l, nil
}

// beginLife is called with switching held.
func (r *Replica) beginLife(life uint64) {
	r.follower.Forfeit()
	r.links.life.Store(life)
}

// pulse tells the leader that the member lives, and what it still needs, until the link ends.
func (r *Replica) pulse(l *link) {
	for {
		if r.node.Well() {
			began, reads := r.follower.Horizons()
			l.conn.Go(linkPulse, peer.Numbers(l.message(32), r.node.Durable(), uint64(began), uint64(reads)), func(_ []byte, err error) {
				if err != nil {
					l.end()
				}
			})
		}
		select {
		case <-l.ctx.Done():
			return
		case <-time.After(pulseInterval):
		}
	}
}

// takeLeave spares the others the wait for a member that is shutting down.
func (r *Replica) takeLeave() {
	ctx, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	if t := r.tenure.get(); t != nil {
		successor := r.layout().Successor(t.facts())
		if successor == 0 {
			return
		}
		r.node.Yield(successor)
		select {
		case <-t.ctx.Done():
		case <-ctx.Done():
		}
	}
	r.links.leaving.Store(true)
	_, _ = leaveCall.AskLeader(ctx, r, struct{}{}) // Otherwise they find out by its silence.
}
