package member

import (
	"context"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
)

// Alone is the cluster of a single server, which always leads it.
type Alone struct {
	Handlers
	mu   sync.Mutex
	self Info
}

// NewAlone returns a cluster of one.
func NewAlone(at Addresses, release string) *Alone {
	now := time.Now()
	return &Alone{self: Info{ID: 1, Addresses: at, Release: release, Life: uint64(now.UnixNano()), Up: true, Since: now, Voter: true}}
}

// Self implements [Cluster].
func (a *Alone) Self() ID { return a.self.ID }

// Shared implements [Cluster].
func (*Alone) Shared() bool { return false }

// Tenure implements [Cluster].
func (*Alone) Tenure() uint64 { return 1 }

// Status implements [Cluster].
func (a *Alone) Status() Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := Status{Leader: a.self.ID, Members: []Info{a.self}, AMPs: make([]AMP, keys.AMPs), Settled: true}
	for i := range s.AMPs {
		s.AMPs[i].Copies = []ID{a.self.ID}
	}
	return s
}

// Ask implements [Cluster].
func (a *Alone) Ask(ctx context.Context, to ID, name string, request []byte) ([]byte, error) {
	if to != a.self.ID {
		return nil, Unknown(to)
	}
	return a.Serve(ctx, to, name, request)
}

// AskLeader implements [Cluster].
func (a *Alone) AskLeader(ctx context.Context, name string, request []byte) ([]byte, error) {
	return a.Serve(ctx, a.self.ID, name, request)
}

// WhileLeading implements [Cluster].
func (*Alone) WhileLeading(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// Announce implements [Cluster].
func (a *Alone) Announce(_ context.Context, at Addresses) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.self.Addresses = at
	return nil
}

var errAlone = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the server is not a member of a cluster").
	WithHint("Start it with --peer-listen and --peers.")

// Drain implements [Cluster].
func (*Alone) Drain(context.Context, ID, bool) error { return errAlone }

// Remove implements [Cluster].
func (*Alone) Remove(context.Context, ID) error { return errAlone }

// Unknown is the error for a member that the cluster does not have.
func Unknown(id ID) error { return sqlerr.New(sqlerr.UndefinedObject, "the cluster has no %s", id) }
