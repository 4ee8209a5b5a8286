// Package activity knows a server's sessions: who they are, what each is doing, their advisory locks, and how to stop one.
//
// Limits are checked and a session is counted in one step, so logins in parallel cannot pass a
// limit together. A statement's text leaves the package only with its passwords removed.
package activity

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

var errCanceled = sqlerr.New(sqlerr.QueryCanceled, "the statement was canceled at the client's request")

// Registry is the sessions of a server. It is safe for concurrent use.
type Registry struct {
	Started time.Time

	txns     *txn.Manager
	mu       sync.Mutex
	backends map[uint32]*Backend
	counts   map[schema.ID]int // By user and by database, which never share an id.
	lastPID  uint32
}

// NewRegistry returns the registry of a server that starts now.
func NewRegistry(txns *txn.Manager) *Registry {
	return &Registry{Started: time.Now(), txns: txns, backends: map[uint32]*Backend{}, counts: map[schema.ID]int{}}
}

// Limits are the most sessions that there may be, a new one included. Nil is no limit.
type Limits struct {
	Server         int
	User, Database *int
}

// Admit gives a session its identity, or fails with 53300.
func (r *Registry) Admit(b *Backend, limits Limits) error {
	rand.Read(b.Secret[:])
	b.Started, b.left = time.Now(), make(chan struct{})
	b.status.Changed = b.Started
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case len(r.backends) >= limits.Server:
		return sqlerr.New(sqlerr.TooManyConnections, "the server already has %d connections", len(r.backends))
	case limits.User != nil && r.counts[b.User] >= *limits.User:
		return sqlerr.New(sqlerr.TooManyConnections, "user %q has reached its limit of %d connections", b.UserName, *limits.User)
	case limits.Database != nil && r.counts[b.Database] >= *limits.Database:
		return sqlerr.New(sqlerr.TooManyConnections, "database %q has reached its limit of %d connections", b.DatabaseName, *limits.Database)
	}
	for b.PID == 0 || r.backends[b.PID] != nil {
		r.lastPID = (r.lastPID + 1) & (1<<31 - 1) // Clients read it as a signed integer.
		b.PID = r.lastPID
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

// Count returns how many sessions a user or a database has.
func (r *Registry) Count(id schema.ID) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts[id]
}

// Find returns a session, or nil.
func (r *Registry) Find(pid uint32) *Backend {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.backends[pid]
}

// All returns the sessions in order of their ids.
func (r *Registry) All() []*Backend {
	r.mu.Lock()
	all := slices.Collect(maps.Values(r.backends))
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b *Backend) int { return cmp.Compare(a.PID, b.PID) })
	return all
}

// Cancel serves the protocol's cancel request, which does nothing without the session's secret.
func (r *Registry) Cancel(pid uint32, secret []byte) {
	if b := r.Find(pid); b != nil && subtle.ConstantTimeCompare(b.Secret[:], secret) == 1 {
		b.Interrupt(errCanceled)
	}
}
