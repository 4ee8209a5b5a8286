package activity

import (
	"context"
	"crypto/subtle"
	"fmt"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// A process id is its member's place and then a serial number, in the 31 bits that clients read as positive.
const (
	serialBits = 22
	places     = 1 << (31 - serialBits)
)

func placeOf(id member.ID) uint32 { return uint32((id - 1) % places) }

// checkPlace refuses a member whose process ids would be those of an older one.
func checkPlace(cluster member.Cluster) error {
	for _, m := range cluster.Status().Members {
		if m.ID < cluster.Self() && placeOf(m.ID) == placeOf(cluster.Self()) {
			return fmt.Errorf("%s would share process ids with %s: empty its data folder, so that it joins under another number", cluster.Self(), m.ID)
		}
	}
	return nil
}

// Seen is a session of any member, at one moment.
type Seen struct {
	Identity
	Status
	Chosen
	Member        member.ID
	TransactionID int64
	Awaited       bfs.Key // The lock that it waits for, if any.
}

// signal stops a session's statement, or the session.
type signal struct {
	PID   uint32
	Cause *sqlerr.Error
	End   bool
}

type cancelRequest struct {
	PID    uint32
	Secret []byte
}

const (
	listCall     member.Call[member.None, []Seen]        = "sessions"
	findCall     member.Call[uint32, *Seen]              = "sessions.find"
	countCall    member.Call[schema.ID, int]             = "sessions.count"
	blockersCall member.Call[uint32, []uint32]           = "sessions.blockers"
	signalCall   member.Call[signal, member.None]        = "sessions.signal"
	cancelCall   member.Call[cancelRequest, member.None] = "sessions.cancel"
	awaitCall    member.Call[uint32, member.None]        = "sessions.await"
)

var errCanceled = sqlerr.New(sqlerr.QueryCanceled, "the statement was canceled at the client's request")

func (r *Registry) seen(b *Backend) Seen {
	return Seen{b.Identity, b.Status(), b.Chosen(), r.members.Self(), b.TransactionID(), b.awaited()}
}

// serveSession answers a call about one session, with the zero answer if that has gone.
func serveSession[Request, Answer any](r *Registry, c member.Call[Request, Answer], pid func(Request) uint32, serve func(context.Context, *Backend, Request) (Answer, error)) {
	c.Handle(r.members, func(ctx context.Context, _ member.ID, request Request) (none Answer, _ error) {
		if b := r.local(pid(request)); b != nil {
			return serve(ctx, b, request)
		}
		return none, nil
	})
}

func (r *Registry) serve() {
	listCall.Handle(r.members, func(context.Context, member.ID, member.None) (all []Seen, _ error) {
		for _, b := range r.All() {
			all = append(all, r.seen(b))
		}
		return all, nil
	})
	countCall.Handle(r.members, func(_ context.Context, _ member.ID, id schema.ID) (int, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.counts[id], nil
	})
	itself := func(pid uint32) uint32 { return pid }
	serveSession(r, findCall, itself, func(_ context.Context, b *Backend, _ uint32) (*Seen, error) { return new(r.seen(b)), nil })
	serveSession(r, blockersCall, itself, func(_ context.Context, b *Backend, _ uint32) ([]uint32, error) { return b.Party.Blockers(), nil })
	serveSession(r, awaitCall, itself, func(ctx context.Context, b *Backend, _ uint32) (none member.None, _ error) {
		select {
		case <-b.left:
			return none, nil
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
	})
	serveSession(r, signalCall, func(s signal) uint32 { return s.PID }, func(_ context.Context, b *Backend, s signal) (none member.None, _ error) {
		if s.End {
			b.End(s.Cause)
		} else {
			b.Interrupt(s.Cause)
		}
		return none, nil
	})
	serveSession(r, cancelCall, func(c cancelRequest) uint32 { return c.PID }, func(_ context.Context, b *Backend, c cancelRequest) (none member.None, _ error) {
		if subtle.ConstantTimeCompare(b.Secret[:], c.Secret) == 1 {
			b.Interrupt(errCanceled)
		}
		return none, nil
	})
}

// askAbout asks the member that a session belongs to. One that is down has no sessions.
func askAbout[Request, Answer any](ctx context.Context, r *Registry, pid uint32, c member.Call[Request, Answer], request Request) (answer Answer, err error) {
	for _, m := range r.members.Status().Members {
		if placeOf(m.ID) == pid>>serialBits && (m.Up || m.ID == r.members.Self()) {
			if answer, err = c.Ask(ctx, r.members, m.ID, request); err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			break
		}
	}
	return answer, err
}

// Everywhere returns the sessions of all members, and the members that are up and did not answer.
func (r *Registry) Everywhere(ctx context.Context) (all []Seen, _ member.Absent) {
	replies, absent := listCall.Survey(ctx, r.members, member.None{})
	for _, reply := range replies {
		all = append(all, reply.Answer...)
	}
	return all, absent.Up()
}

// Find returns a session of any member, or nil.
func (r *Registry) Find(ctx context.Context, pid uint32) (*Seen, error) {
	return askAbout(ctx, r, pid, findCall, pid)
}

// Blockers returns the sessions whose locks one is waiting for.
func (r *Registry) Blockers(ctx context.Context, pid uint32) ([]uint32, error) {
	return askAbout(ctx, r, pid, blockersCall, pid)
}

// Interrupt is [Signals.Interrupt] for a session of any member.
func (r *Registry) Interrupt(ctx context.Context, pid uint32, cause *sqlerr.Error) error {
	_, err := askAbout(ctx, r, pid, signalCall, signal{PID: pid, Cause: cause})
	return err
}

// Terminate ends a session of any member, without waiting for it to go.
func (r *Registry) Terminate(ctx context.Context, pid uint32) error {
	_, err := askAbout(ctx, r, pid, signalCall, signal{PID: pid, Cause: ErrTerminated, End: true})
	return err
}

// AwaitEnd returns once a session has released all that it held, or with the cause of ctx.
func (r *Registry) AwaitEnd(ctx context.Context, pid uint32) error {
	_, err := askAbout(ctx, r, pid, awaitCall, pid)
	return err
}

// Cancel serves the protocol's cancel request, which does nothing without the session's secret.
func (r *Registry) Cancel(pid uint32, secret []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), member.Patience)
	defer cancel()
	_, _ = askAbout(ctx, r, pid, cancelCall, cancelRequest{pid, secret}) // The protocol has no answer.
}

func (r *Registry) count(ctx context.Context, id schema.ID) (sessions int, _ member.Absent) {
	replies, absent := countCall.Survey(ctx, r.members, id)
	for _, reply := range replies {
		sessions += reply.Answer
	}
	return sessions, absent.Up()
}

// InUse reports whether a database may have a session. It waits for a silent member to answer or be given up.
func (r *Registry) InUse(database schema.ID) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*member.Patience)
	defer cancel()
	for {
		if sessions, silent := r.count(ctx, database); sessions > 0 || len(silent) == 0 {
			return sessions > 0
		}
		if !member.Pause(ctx, 100*time.Millisecond) {
			return true
		}
	}
}
