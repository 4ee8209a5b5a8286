package txn

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn/writeset"
)

type namedHook struct {
	name string
	run  func(context.Context) error
}

// BeforeCommit asks for a call at the start of Commit, which may lock and write. Of the hooks
// with one name the latest runs. They run in name order, so that their locks are taken in one order.
func (t *Txn) BeforeCommit(name string, hook func(context.Context) error) {
	w := t.working()
	w.beforeCommit = append(w.beforeCommit, namedHook{name, hook})
}

func (t *Txn) runBeforeCommit(ctx context.Context) error {
	for len(t.work.beforeCommit) > 0 { // A hook may add hooks.
		hooks := t.work.beforeCommit
		t.work.beforeCommit = nil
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
// later snapshot. An error of 08007 leaves the outcome unknown; any
// other means that it was rolled back. Only the hooks, and the writing of very many rows, heed ctx.
func (t *Txn) Commit(ctx context.Context) error {
	if t.ended {
		return errEnded
	}
	defer t.Rollback()
	if t.cutOff != nil {
		return t.cutOff
	}
	if t.work != nil {
		if err := t.finishWork(ctx); err != nil {
			return err
		}
	}
	t.end(true)
	return nil
}

func (t *Txn) finishWork(ctx context.Context) error {
	w, clock := t.work, &t.manager.clock
	clock.resume(&t.registration, t.at)
	if w.failure == nil {
		if err := t.runBeforeCommit(ctx); err != nil {
			return err
		}
	}
	if w.failure != nil || w.now() == (moment{}) {
		return w.failure
	}
	if t.manager.cluster != nil {
		return t.manager.whileOpen(func() error { return t.replicate(ctx) })
	}
	if err := t.persist(ctx); err != nil {
		return err
	}
	clock.awaitWall(w.ticket.ts)
	return nil
}

func (t *Txn) persist(ctx context.Context) error {
	if t.needsLoad() {
		return t.persistWithLoad(ctx)
	}
	w := t.work
	w.mutations = w.spread.AppendMutations(w.kept.AppendMutations(w.mutations))
	if err := t.checkRoom(w.kept.Size() + w.spread.Size()); err != nil {
		return err
	}
	return t.commit()
}

// checkRoom refuses the commit if the disk is too full for it. One that adds no rows to
// SpreadSpace, but deletes some or changes the catalog, may be the way to make room.
func (t *Txn) checkRoom(bytes int64) error {
	w := t.work
	frees := !w.spread.Puts() && (w.spread.Len() > 0 || t.WroteSpace(bfs.CatalogSpace) ||
		!slices.ContainsFunc(w.mutations, func(m bfs.Mutation) bool { return m.Operation != bfs.Delete }))
	return t.manager.store.CheckRoom(bytes, frees)
}

func (t *Txn) commit() error {
	m := t.manager
	return m.whileOpen(func() error {
		return t.atCommitTimestamp(func(ts Timestamp) error { return m.store.Apply(ts, t.work.mutations) })
	})
}

var errInterrupted = errors.New("a concurrent commit failed")

// atCommitTimestamp takes a timestamp, runs the write that decides the commit, and waits until it is visible.
func (t *Txn) atCommitTimestamp(write func(Timestamp) error) (err error) {
	clock := &t.manager.clock
	if err := clock.start(&t.work.ticket); err != nil {
		return err
	}
	for _, set := range [...]*writeset.Set{&t.work.kept, &t.work.spread} {
		for space, id := range set.Families {
			t.manager.changes.note(space, id, t.work.ticket.ts)
		}
	}
	cause, visible := errInterrupted, false
	defer func() { // Deferred so that a panic in the store cannot leave later commits waiting.
		if !visible {
			t.work.afterEnd, t.work.tallies = nil, nil
			t.manager.fail(cause)
			err = sqlerr.New(sqlerr.TransactionResolutionUnknown, "the transaction may or may not have committed").
				WithDetail("The cause: %v.", cause).WithHint("Restart the server, then look for the transaction's changes.")
		}
	}()
	if err := write(t.work.ticket.ts); err != nil {
		cause = err
		return err
	}
	visible = clock.publish(&t.work.ticket)
	return nil
}

// fail refuses all further writes. Recovery at the next start settles what is in doubt.
func (m *Manager) fail(cause error) {
	m.clock.fail(sqlerr.New(sqlerr.IOError, "the server accepts no writes, because an earlier commit failed").
		WithDetail("The cause: %v.", cause).WithHint("Repair the storage and restart the server."))
}
