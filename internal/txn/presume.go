package txn

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// presumption is the locks on whole tables that a statement on a member has gone on without. Writers
// share those, and nearly always get them, so they ride with the next request instead of costing one each.
type presumption struct {
	open   bool
	burnt  bool // The last run presumed wrongly.
	shared []bfs.Key
	checks []bfs.Key // The definitions that were found unchanged before their locks were had.
	arena  bfs.Arena
	err    error
}

// Presuming runs a statement that does nothing but read and write through the transaction, and that is run again after [ErrConflict].
// It returns that if the statement went on without a lock that then proved to be taken, or to guard something that had changed.
func (t *Txn) Presuming(statement func() error) error {
	if t.manager.cluster == nil || t.isolation != ReadCommitted {
		return statement()
	}
	if t.presumed == nil {
		t.presumed = &presumption{}
	}
	p := t.presumed
	if p.open || p.burnt {
		p.burnt = false
		return statement()
	}
	p.open, p.err = true, nil
	err := statement()
	t.makeGood()
	if p.open = false; p.err != nil {
		p.burnt = true
		return p.err
	}
	return err
}

func (p *presumption) pending() bool { return p != nil && len(p.shared) > 0 }

// LockTable is Lock for a whole table, which [Txn.Presuming] may put off if the mode is Shared.
func (t *Txn) LockTable(ctx context.Context, key bfs.Key, mode LockMode) error {
	p := t.presumed
	if p == nil || !p.open || mode != Shared {
		return t.Lock(ctx, key, mode)
	}
	if !t.Holds(key, mode) {
		p.shared = append(p.shared, p.arena.Copy(key))
	}
	return nil
}

// makeGood asks for the presumed locks. It precedes whatever depends on which locks the transaction has.
func (t *Txn) makeGood() {
	if t.presumed.pending() {
		_, _ = t.lockThroughLeader(context.Background(), LockRequest{}, 0) // The presumption keeps a failure.
	}
}

// lockThroughLeader sends a request together with the presumed locks.
func (t *Txn) lockThroughLeader(ctx context.Context, r LockRequest, timeout time.Duration) (bool, error) {
	m, p := t.manager, t.presumed
	if !p.pending() {
		grant, err := m.lockThroughLeader(ctx, t.life, t.asLocker(), r, timeout)
		return grant.Granted, err
	}
	r.Shared = p.shared
	grant, err := m.lockThroughLeader(ctx, t.life, t.asLocker(), r, timeout)
	checks := p.checks
	if p.shared, p.checks = p.shared[:0], checks[:0]; err == nil && !grant.Granted {
		err = ErrConflict
	}
	for i := 0; err == nil && i < len(checks); i++ {
		err = t.CheckUnchanged(checks[i])
	}
	if p.err == nil {
		p.err = err
	}
	return err == nil, err
}
