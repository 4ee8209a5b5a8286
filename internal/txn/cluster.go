package txn

import (
	"cmp"
	"context"
	"math"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn/writeset"
)

// Cluster carries the transactions of a member. Its leader keeps the locks, in an [Arbiter], and its
// log orders the commits. A manager's own lock table then only mirrors what the leader has granted.
type Cluster interface {
	member.Cluster
	// Life returns the member's, which is never [AnyLife]. When it changes, all that the member had locked is free.
	Life() uint64
	// CatchUp returns once the member's snapshots show every commit that any member's did at the call.
	CatchUp() error
	// OldestActive is [Manager.OldestActive] over the members that are up.
	OldestActive() Timestamp
	// Submit returns once the member shows a change. Only after 08007 may it have been made without that.
	Submit(Change) (Outcome, error)
	// Rows reads AMPs that other members serve.
	Rows(r bfs.Range, at Timestamp, amps bfs.AMPSet) writeset.Cursor

	// Lock is [Arbiter.Request]. It calls granted, and returns when the member shows what earlier holders committed.
	Lock(ctx context.Context, life uint64, r LockRequest, granted func()) (Grant, error)
	// Lower calls change, which lowers locks in the mirror, and has the leader do as it returns.
	Lower(change func() Lowering)
}

// AnyLife is given for a member's life by work that relies on no earlier lock.
const AnyLife = 0

// ChangeKind says what a [Change] does. The numbers are stored.
type ChangeKind uint8

// The kinds. Where one needs only a key, that is the first mutation's.
const (
	Pass      ChangeKind = iota // Nothing but take a timestamp.
	Commit                      // The mutations.
	Stage                       // Adds the mutations to the load At, or to a new one if that is 0.
	Discard                     // The load At.
	SetRecord                   // To the first mutation's value, provided that it is the second's, if there is one.
	DropStem                    // As the manager's method, like the rest.
	Collect                     // Up to At.
	TrimLog                     // Up to At.
)

// Change is something that every member does to its store.
type Change struct {
	Kind      ChangeKind
	Life      uint64 // It is refused if the member has another by then.
	Owner     Owner  // Whose locks a commit frees.
	At        Timestamp
	Mutations []bfs.Mutation
}

// Outcome is what became of a change.
type Outcome struct {
	At      Timestamp
	Refused bool // The record was not as expected.
}

// ErrGivenUp ends the transactions of a member that was cut off from the others.
var ErrGivenUp = sqlerr.New(sqlerr.SerializationFailure, "the transaction lost its locks or its snapshot when a member of the cluster was cut off").
	WithHint("Run the transaction again.")

// Follower is how the cluster's log reaches a member's manager.
type Follower struct{ m *Manager }

// NewMember returns the manager of a member's store, which the log alone may write to.
func NewMember(store *bfs.Store, cluster Cluster) (*Manager, Follower) {
	m := &Manager{store: store, writeLimit: MaxBufferedWrites, spillAt: maxSpillAt, members: cluster, cluster: cluster}
	m.clock.follow(store.Ceiling())
	m.changes.start(store.Ceiling())
	m.serveMembers()
	return m, Follower{m}
}

// Applied tells of a commit that the store has, and that no snapshot shows yet.
func (f Follower) Applied(ts Timestamp, mutations []bfs.Mutation, foreign bool) {
	m := f.m
	var observed []bfs.Mutation
	for _, mutation := range mutations {
		if mutation.Operation == bfs.Adopt {
			for _, stem := range m.store.Adopted(mutation) {
				m.changes.note(stem.Space(), stem.ID(), ts)
			}
			continue
		}
		m.changes.note(mutation.Key.Space(), mutation.Key.ID(), ts)
		if foreign && mutation.Key.Space() != bfs.SpreadSpace {
			observed = append(observed, mutation)
		}
	}
	if len(observed) > 0 {
		m.observing.Lock()
		observers := m.observers
		m.observing.Unlock()
		for _, observe := range observers {
			observe(ts, observed)
		}
	}
}

// Show makes the commits up to ts visible.
func (f Follower) Show(ts Timestamp) { f.m.clock.follow(ts) }

// Horizons returns the times before which none of this member's transactions began, and none reads [bfs.SpreadSpace].
func (f Follower) Horizons() (began, reads Timestamp) {
	return f.m.clock.oldestActive(), f.m.clock.sweepHorizon()
}

// catchUp precedes a new snapshot. If it fails, so does all that the transaction does from then on.
func (t *Txn) catchUp() {
	cluster := t.manager.cluster
	if t.makeGood(); t.conflicted { // The statement runs again, and its first run caught up.
		t.conflicted = false
	} else if t.cutOff == nil {
		t.cutOff = cluster.CatchUp()
	}
	if t.statement == 0 && t.locker == nil && t.work == nil {
		t.life = cluster.Life()
	}
}

// afterRead fails a read if other members, believing this one dead, may have
// removed what the snapshot needs.
func (t *Txn) afterRead(key bfs.Key, err error) error {
	switch cluster := t.manager.cluster; {
	case cluster == nil:
		return err
	case t.at < cluster.OldestActive(), sqlerr.Is(err, sqlerr.SnapshotTooOld) && (key.Space() == bfs.SpreadSpace || t.life != cluster.Life()):
		return ErrGivenUp
	}
	return cmp.Or(err, t.cutOff)
}

// stabilize is the clock's, for a member.
func (t *Txn) stabilize(ts Timestamp) Timestamp {
	m := t.manager
	if m.cluster.CatchUp() == nil && ts > m.clock.snapshot() {
		_, _ = m.cluster.Submit(Change{Kind: Pass}) // If it fails, an earlier time is read, whose commits are final too.
	}
	return min(ts, m.clock.snapshot())
}

// stageSize is how many bytes of a load go into one entry of the log. Other commits wait while it is applied.
const stageSize = 512 << 10

// replicate is persist for a member.
func (t *Txn) replicate(ctx context.Context) (err error) {
	cluster, w := t.manager.cluster, t.work
	w.mutations = w.kept.AppendMutations(w.mutations)
	if !t.needsLoad() {
		w.mutations = w.spread.AppendMutations(w.mutations)
	}
	if err := t.checkRoom(w.kept.Size() + w.spread.Size()); err != nil {
		return err
	}
	if t.needsLoad() {
		load, err := t.stage(ctx)
		if err != nil && load != 0 {
			_, _ = cluster.Submit(Change{Kind: Discard, Life: t.life, At: load}) // If it fails, the load ends with the member's life.
		}
		switch {
		case sqlerr.Is(err, sqlerr.TransactionResolutionUnknown):
			return ErrGivenUp // Whatever became of those rows, they were not committed.
		case err != nil:
			return err
		case load != 0:
			w.mutations = append(w.mutations, bfs.Adoption(load))
		}
	}
	outcome, err := cluster.Submit(Change{Kind: Commit, Life: t.life, Owner: t.owner(), Mutations: w.mutations})
	if sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
		w.afterEnd, w.tallies = nil, nil
	}
	w.ticket = ticket{ts: outcome.At, visible: true}
	return err
}

// stage sends the rows in SpreadSpace to the members as a [bfs.Load], and returns its provisional timestamp.
func (t *Txn) stage(ctx context.Context) (load Timestamp, err error) {
	var rows []bfs.Mutation
	var arena bfs.Arena
	size, deletes := 0, true
	send := func() error {
		if err := t.manager.store.CheckRoom(int64(size), deletes); err != nil {
			return err
		}
		outcome, err := t.manager.cluster.Submit(Change{Kind: Stage, Life: t.life, At: load, Mutations: rows})
		if rows, size = rows[:0], 0; err != nil {
			return err
		} else if load == 0 {
			load = outcome.At
		}
		return context.Cause(ctx)
	}
	err = t.work.spread.Visit(bfs.Range{}, math.MaxInt, nil, func(row *writeset.Write) (bool, error) {
		rows = append(rows, bfs.Mutation{Operation: row.Operation, Key: arena.Copy(row.Key), Value: arena.Copy(row.Value)})
		deletes = deletes && row.Operation == bfs.Delete
		if size += len(row.Key) + len(row.Value); size < stageSize {
			return true, nil
		}
		return true, send()
	})
	if err == nil && len(rows) > 0 {
		err = send()
	}
	return load, err
}

// change makes a change outside transactions: through the log on a member, and otherwise by direct.
func (m *Manager) change(kind ChangeKind, key bfs.Key, at Timestamp, direct func() error) error {
	return m.whileOpen(func() error {
		if m.cluster == nil {
			return direct()
		}
		_, err := m.cluster.Submit(Change{Kind: kind, At: at, Mutations: []bfs.Mutation{{Key: key}}})
		return err
	})
}
