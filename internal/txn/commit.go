package txn

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

type namedHook struct {
	name string
	run  func(context.Context) error
}

// BeforeCommit asks for a call at the start of Commit, which may lock and write. Of the hooks
// with one name the latest runs. They run in name order, so that their locks are taken in one order.
func (t *Txn) BeforeCommit(name string, hook func(context.Context) error) {
	t.beforeCommit = append(t.beforeCommit, namedHook{name, hook})
}

func (t *Txn) runBeforeCommit(ctx context.Context) error {
	for len(t.beforeCommit) > 0 { // A hook may add hooks.
		hooks := t.beforeCommit
		t.beforeCommit = nil
		slices.SortStableFunc(hooks, func(a, b namedHook) int { return strings.Compare(a.name, b.name) })
		for i, hook := range hooks {
			if i+1 < len(hooks) && hooks[i+1].name == hook.name {
				continue
			}
			if err := hook.run(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Commit ends the transaction. On success its writes are durable, and visible to every
// later snapshot. An error of 08007 leaves the outcome unknown until the next start; any
// other means that it was rolled back. Only the hooks heed ctx.
func (t *Txn) Commit(ctx context.Context) error {
	if t.ended {
		return errEnded
	}
	defer t.Rollback()
	if t.overflow == nil {
		if err := t.runBeforeCommit(ctx); err != nil {
			return err
		}
	}
	if t.overflow != nil {
		return t.overflow
	}
	if len(t.writes.mutations) > 0 {
		if err := t.persist(); err != nil {
			return err
		}
		t.manager.clock.awaitWall(t.ticket.ts)
	}
	t.end(true)
	return nil
}

func (t *Txn) persist() error {
	for _, store := range t.manager.stores {
		if err := store.CheckRoom(t.writes.size); err != nil {
			return err
		}
	}
	only := share{store: t.manager.stores[0], mutations: t.writes.mutations}
	if len(t.manager.stores) > 1 {
		shares := t.manager.shares(t.writes.mutations)
		if len(shares) > 1 {
			return t.commitAcross(shares)
		}
		only = shares[0]
	}
	return t.manager.whileOpen(func() error {
		return t.atCommitTimestamp(func(ts Timestamp) error { return only.store.Apply(ts, only.mutations) })
	})
}

var errInterrupted = errors.New("a concurrent commit failed")

// atCommitTimestamp takes a timestamp, runs the write that decides the commit, and waits until it is visible.
func (t *Txn) atCommitTimestamp(write func(Timestamp) error) (err error) {
	clock := &t.manager.clock
	if err := clock.start(&t.ticket); err != nil {
		return err
	}
	if t.WroteSpace(bfs.CatalogSpace) {
		raise(&t.manager.catalogChanged, t.ticket.ts)
	}
	raise(&t.manager.spreadChanged, t.ticket.ts)
	cause, visible := errInterrupted, false
	defer func() { // Deferred so that a panic in the store cannot leave later commits waiting.
		if !visible {
			t.afterEnd = nil
			t.manager.fail(cause)
			err = sqlerr.New(sqlerr.TransactionResolutionUnknown, "the transaction may or may not have committed").
				WithDetail("The cause: %v.", cause).WithHint("Restart the server, then look for the transaction's changes.")
		}
	}()
	if err := write(t.ticket.ts); err != nil {
		cause = err
		return err
	}
	visible = clock.publish(&t.ticket)
	return nil
}

// fail refuses all further writes. Recovery at the next start settles what is in doubt.
func (m *Manager) fail(cause error) {
	m.clock.fail(sqlerr.New(sqlerr.IOError, "the server accepts no writes, because an earlier commit failed").
		WithDetail("The cause: %v.", cause).WithHint("Repair the storage and restart the server."))
}
