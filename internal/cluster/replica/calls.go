package replica

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Whom a call is for.
const (
	toMember = iota
	toLeader
)

// callKey names a call that is being served.
type callKey struct {
	conn   *peer.Conn
	number uint64
}

var lastCall atomic.Uint64

// serveCalls serves the package's own.
func (r *Replica) serveCalls() {
	helloCall.Handle(r, r.hello)
	r.Handle(imageCall, r.serveImage)
	stemsCall.Handle(r, r.stems)
	indexCall.Handle(r, func(context.Context, member.ID, struct{}) (uint64, error) { return r.node.Committed(), nil })
	handleLeading(r, joinCall, (*tenure).admit)
	handleLeading(r, attachCall, (*tenure).attach)
	handleLeading(r, builtCall, (*tenure).built)
	handleLeading(r, announceCall, (*tenure).announce)
	handleLeading(r, drainCall, (*tenure).drain)
	handleLeading(r, removeCall, (*tenure).remove)
	handleLeading(r, leaveCall, (*tenure).leave)
}

func handleLeading[Request, Answer any](r *Replica, call member.Call[Request, Answer], serve func(*tenure, context.Context, member.ID, Request) (Answer, error)) {
	call.Handle(r, func(ctx context.Context, from member.ID, request Request) (none Answer, _ error) {
		if t := r.tenure.get(); t != nil {
			return serve(t, ctx, from, request)
		}
		return none, member.ErrNotLeading
	})
}

func (r *Replica) call(ctx context.Context, conn *peer.Conn, name string, request []byte, whom uint64) ([]byte, error) {
	number := peer.Numbers(nil, lastCall.Add(1))
	answer, err := conn.Call(ctx, namedCall, append(peer.Bytes(peer.Numbers(number, whom), []byte(name)), request...))
	if err != nil && ctx.Err() != nil {
		conn.Send(cancelCall, number)
	}
	return answer, err
}

// serveCall takes only the calls of joining from one who is not known as a member.
func (r *Replica) serveCall(m peer.Message, known bool) {
	f := peer.Fields{Rest: m.Payload}
	key, whom, name := callKey{m.Conn, f.Number()}, f.Number(), string(f.Bytes())
	if name != string(helloCall) && (!r.serving.Load() || !known && name != string(joinCall) && name != imageCall) || r.ctx.Err() != nil {
		m.Reply(nil, errNotReady)
		return
	}
	if known {
		r.hear(m.Conn.Remote)
	}
	ctx, cancel := r.whileRunning(m.Conn.Context())
	r.calls.Store(key, cancel)
	r.running.Go(func() {
		defer r.calls.Delete(key)
		defer cancel()
		if whom == toMember {
			m.Reply(r.Serve(ctx, m.Conn.Remote.ID, name, f.Rest))
			return
		}
		t := r.tenure.get()
		if t == nil || !t.confirm(ctx) {
			m.Reply(nil, member.ErrNotLeading)
			return
		}
		defer context.AfterFunc(t.ctx, cancel)()
		answer, err := r.Serve(ctx, m.Conn.Remote.ID, name, f.Rest)
		if err != nil && t.ctx.Err() != nil {
			err = member.ErrNotLeading
		}
		m.Reply(answer, err)
	})
}

// confirm reports whether the member still leads, and if so has applied every commit.
func (t *tenure) confirm(ctx context.Context) bool {
	index, leads := t.node.Leased(t.term)
	if !leads {
		done := make(chan struct{})
		t.node.Confirm(t.term, func(commit uint64, confirmed bool) {
			index, leads = commit, confirmed
			close(done)
		})
		select {
		case <-done:
		case <-ctx.Done():
			return false
		}
	}
	return leads && t.awaitIndex(ctx, index, patience) == nil
}

func (r *Replica) cancelCall(m peer.Message) {
	if cancel, found := r.calls.Load(callKey{m.Conn, (&peer.Fields{Rest: m.Payload}).Number()}); found {
		cancel.(func())()
	}
}

// Self implements [member.Cluster].
func (r *Replica) Self() member.ID { return r.identity.Load().ID }

// Shared implements [member.Cluster].
func (*Replica) Shared() bool { return true }

// Status implements [member.Cluster].
func (r *Replica) Status() member.Status {
	l, leader := r.layout(), r.node.Leadership().Leader
	if known := r.status.Load(); known != nil && known.of == l && known.Leader == leader {
		return known.Status
	}
	known := &status{l.Status(leader), l}
	r.status.Store(known)
	return known.Status
}

// Tenure implements [member.Cluster].
func (r *Replica) Tenure() uint64 {
	if t := r.tenure.get(); t != nil && t.leads() {
		return t.term
	}
	return 0
}

// Ask implements [member.Cluster].
func (r *Replica) Ask(ctx context.Context, to member.ID, name string, request []byte) ([]byte, error) {
	conn, err := r.pool.Get(ctx, to)
	if err != nil {
		return nil, err
	}
	return r.call(ctx, conn, name, request, toMember)
}

// AskLeader implements [member.Cluster].
func (r *Replica) AskLeader(ctx context.Context, name string, request []byte) (answer []byte, err error) {
	for deadline := (time.Time{}); ; {
		if leader := r.node.Leadership().Leader; leader != 0 {
			conn, err := r.pool.Get(ctx, leader)
			if err == nil {
				began := time.Now()
				if answer, err = r.call(ctx, conn, name, request, toLeader); !sqlerr.Is(err, sqlerr.ConnectionFailure) {
					return answer, err
				} else if time.Since(began) > 2*peer.Silence { // A leader had it, so the trouble is new.
					deadline = time.Time{}
				}
			}
		}
		if deadline.IsZero() {
			deadline = r.deadline()
		}
		if time.Now().After(deadline) {
			return nil, errNoQuorum
		} else if err := r.pause(ctx); err != nil {
			return nil, err
		}
	}
}

// WhileLeading implements [member.Cluster].
func (r *Replica) WhileLeading(work func(context.Context)) (stop func()) {
	ctx, cancel := r.whileRunning(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for last := (*tenure)(nil); ; {
			t, err := r.tenure.await(ctx, time.Time{}, func(t *tenure) bool { return t != nil && t != last })
			if err != nil || ctx.Err() != nil {
				return
			}
			leading, end := context.WithCancel(t.ctx)
			forget := context.AfterFunc(ctx, end)
			work(leading)
			forget()
			end()
			last = t
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
