// Package activity knows the cluster's sessions: who they are, what each is doing, their advisory locks, and how to stop one.
//
// Each member keeps only its own sessions, and is asked about them; a process id says whose it is. Limits are checked and a session
// is counted in one step, so logins in parallel cannot pass a limit together. A statement's text leaves the package only with its passwords removed.
package activity

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Registry is the sessions of a member, and its way to those of the others. It is safe for concurrent use.
type Registry struct {
	Started time.Time

	txns     *txn.Manager
	members  member.Cluster
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu       sync.Mutex
	backends map[uint32]*Backend
	counts   map[schema.ID]int // By user and by database, which never share an id.
	serial   uint32
}

// Open returns the registry of a server that starts now. It is given a way to learn whether a database still exists.
func Open(txns *txn.Manager, exists func(database schema.ID) (bool, error)) (*Registry, error) {
	if err := checkPlace(txns.Members()); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Registry{Started: time.Now(), txns: txns, members: txns.Members(), stop: stop, backends: map[uint32]*Backend{}, counts: map[schema.ID]int{}}
	if r.serve(); r.members.Shared() {
		r.watching.Go(func() { r.watch(ctx, exists) })
	}
	return r, nil
}

// Close ends the registry's background work.
func (r *Registry) Close() {
	r.stop()
	r.watching.Wait()
}

// Limits are the most sessions that there may be, a new one included. Nil is no limit.
type Limits struct {
	Server         int  // On this member.
	User, Database *int // In the cluster.
}

var limitStem = bfs.NewKey(bfs.SystemSpace, 0).Text("connection limit")

// Admit gives a session its identity, or fails with 53300.
func (r *Registry) Admit(ctx context.Context, b *Backend, limits Limits) error {
	tx := r.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback() // It only holds the locks by which those under one limit take turns.
	check := func(kind, name string, id schema.ID, limit *int) error {
		if limit == nil {
			return nil
		}
		if err := tx.Lock(ctx, limitStem.Uint64(uint64(id)), txn.Exclusive); err != nil {
			return err
		}
		if sessions, _ := r.count(ctx, id); sessions >= *limit {
			return sqlerr.New(sqlerr.TooManyConnections, "%s %q has reached its limit of %d connections", kind, name, *limit)
		}
		return context.Cause(ctx)
	}
	if err := check("user", b.UserName, b.User, limits.User); err != nil {
		return err
	}
	if err := check("database", b.DatabaseName, b.Database, limits.Database); err != nil {
		return err
	}
	return r.add(b, limits.Server)
}

func (r *Registry) add(b *Backend, limit int) error {
	rand.Read(b.Secret[:])
	b.Started, b.left, b.registry = time.Now(), make(chan struct{}), r
	b.status.Changed = b.Started
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.backends) >= limit {
		return sqlerr.New(sqlerr.TooManyConnections, "the server already has %d connections", len(r.backends))
	}
	for b.PID == 0 || r.backends[b.PID] != nil {
		r.serial = (r.serial + 1) % (1 << serialBits)
		b.PID = placeOf(r.members.Self())<<serialBits | r.serial
	}
	r.backends[b.PID], b.Party = b, r.txns.NewParty(b.PID)
	r.counts[b.User]++
	r.counts[b.Database]++
	return nil
}

// Leave forgets a session that was admitted, and releases its advisory locks.
func (r *Registry) Leave(b *Backend) {
	b.UnlockAll()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.backends, b.PID)
	for _, id := range [...]schema.ID{b.User, b.Database} {
		if r.counts[id]--; r.counts[id] == 0 {
			delete(r.counts, id)
		}
	}
	close(b.left)
}

func (r *Registry) local(pid uint32) *Backend {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.backends[pid]
}

// All returns this member's sessions in order of their ids.
func (r *Registry) All() []*Backend {
	r.mu.Lock()
	all := slices.Collect(maps.Values(r.backends))
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b *Backend) int { return cmp.Compare(a.PID, b.PID) })
	return all
}

// Waits returns, for each of this member's sessions that waits for a lock, the sessions that are in its way.
func (r *Registry) Waits() map[uint32][]uint32 {
	waits := map[uint32][]uint32{}
	for _, b := range r.All() {
		if b.awaited() != nil {
			waits[b.PID] = b.Party.Blockers()
		}
	}
	return waits
}
