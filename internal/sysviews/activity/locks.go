package activity

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/txn"
)

func init() {
	addTable(catalog.SystemSchema, "pg_locks", `locktype text, database oid, relation oid, page int4, tuple int2, virtualxid text,
		transactionid xid, classid oid, objid oid, objsubid int2, virtualtransaction text, pid int4, mode text, granted bool,
		fastpath bool, waitstart timestamptz`, lockRows, "pid", "relation")
	dictionary.AddFunction("pg_blocking_pids(int4) int4[]", blockingPIDs, dictionary.Volatile)

	for _, key := range []string{"(int8)", "(int4, int4)"} {
		for suffix, mode := range map[string]txn.LockMode{"": txn.Exclusive, "_shared": txn.Shared} {
			addLock("advisory_lock"+suffix+key, activity.Advisory{Mode: mode})
			addLock("advisory_xact_lock"+suffix+key, activity.Advisory{Mode: mode, ForTransaction: true})
			dictionary.AddFunction("pg_advisory_unlock"+suffix+key+" bool", func(d *dictionary.Dictionary, args []types.Value) (types.Value, error) {
				held := host(d).Backend().Unlock(activity.Advisory{AdvisoryKey: advisoryKey(args), Mode: mode})
				if !held {
					host(d).Warn(sqlerr.New(sqlerr.Warning, "the session does not hold that advisory lock"))
				}
				return types.NewBool(held), nil
			}, dictionary.Volatile)
		}
	}
	dictionary.AddFunction("pg_advisory_unlock_all() void", func(d *dictionary.Dictionary, _ []types.Value) (types.Value, error) {
		host(d).Backend().UnlockAll()
		return void, nil
	}, dictionary.Volatile)
}

var void = types.NewString("")

// addLock defines a function that waits for an advisory lock, and one that only tries.
func addLock(call string, kind activity.Advisory) {
	lock := func(d *dictionary.Dictionary, args []types.Value, wait bool) (bool, error) {
		wanted := kind
		wanted.AdvisoryKey = advisoryKey(args)
		return host(d).Backend().Lock(d.Context(), wanted, wait)
	}
	dictionary.AddFunction("pg_"+call+" void", func(d *dictionary.Dictionary, args []types.Value) (types.Value, error) {
		_, err := lock(d, args, true)
		return void, err
	}, dictionary.Volatile)
	dictionary.AddFunction("pg_try_"+call+" bool", func(d *dictionary.Dictionary, args []types.Value) (types.Value, error) {
		got, err := lock(d, args, false)
		return types.NewBool(got), err
	}, dictionary.Volatile)
}

func advisoryKey(args []types.Value) activity.AdvisoryKey {
	if len(args) == 1 {
		return activity.AdvisoryKey{Number: uint64(args[0].Int())}
	}
	return activity.AdvisoryKey{Number: uint64(args[0].Int())<<32 | uint64(uint32(args[1].Int())), Halves: true}
}

func blockingPIDs(d *dictionary.Dictionary, args []types.Value) (types.Value, error) {
	pids, err := host(d).Sessions().Blockers(d.Context(), uint32(args[0].Int()))
	if sqlerr.Is(err, sqlerr.ConnectionFailure) { // A member that has just died must not fail a view that calls this.
		host(d).Backend().WarnLater(sqlerr.New(sqlerr.Warning, "the member of session %d could not be reached", args[0].Int()))
	} else if err != nil {
		return types.Null, err
	}
	return dictionary.Value(types.Type{Kind: types.Int4, Array: true}, append([]uint32{}, pids...))
}

// The kinds of lock, under PostgreSQL's names.
const (
	advisoryLock = "advisory"
	relationLock = "relation"
	rowLock      = "tuple"
	otherLock    = "object" // On a name, or on anything else in the catalog.
)

// lockKind takes every object of the catalog for a relation, as the key does not tell them apart.
func lockKind(key bfs.Key) string {
	if _, _, ok := activity.ParseAdvisory(key); ok {
		return advisoryLock
	}
	if _, ok := catalog.LockedObject(key); ok {
		return relationLock
	}
	if key.Space() == bfs.SpreadSpace || key.Space() == bfs.TableSpace {
		return rowLock
	}
	return otherLock
}

// The modes of PostgreSQL that keep out the same.
var (
	objectModes = map[txn.LockMode]string{
		txn.Pinned: "RowShareLock", txn.Shared: "RowExclusiveLock", txn.Frozen: "ShareLock",
		txn.Updating: "ExclusiveLock", txn.Exclusive: "AccessExclusiveLock",
	}
	rowModes = map[txn.LockMode]string{
		txn.Pinned: "AccessShareLock", txn.Shared: "RowShareLock", txn.Frozen: "ShareLock",
		txn.Updating: "ExclusiveLock", txn.Exclusive: "AccessExclusiveLock",
	}
	advisoryModes = map[txn.LockMode]string{txn.Shared: "ShareLock", txn.Exclusive: "ExclusiveLock"}
)

// lockRows lists a lock on a row or a name only while someone waits for it, since there may be millions.
// A role sees the locks of the sessions that it may see, and others' on the relations that it sees.
func lockRows(d *dictionary.Dictionary, emit func(row)) error {
	scope := d.Scope()
	claims := scope.Txn.Manager().Locks(func(key bfs.Key) bool {
		kind := lockKind(key)
		return kind == advisoryLock || kind == relationLock
	})
	slices.SortStableFunc(claims, func(a, b txn.Claim) int { return cmp.Or(cmp.Compare(a.Party, b.Party), a.Key.Compare(b.Key)) })
	owners := map[uint32]*activity.Seen{}
	for _, s := range sessions(d) {
		owners[s.PID] = &s
	}
	for _, c := range claims {
		target, err := lockedBy(d, c)
		if err != nil {
			return err
		}
		b := owners[c.Party]
		if b != nil {
			target.database = b.Database
		}
		if visible := scope.Rights.Superuser || b != nil && b.VisibleIn(scope); visible || d.Relation(target.relation) != nil {
			emit(row{
				target.kind, dictionary.OrNull(target.database), dictionary.OrNull(target.relation), nil, nil, nil, nil, target.class, target.object, target.part,
				fmt.Sprintf("%d/%d", c.Party, c.Txn), dictionary.OrNull(c.Party), target.mode, c.Waiting.IsZero(), false, c.Waiting,
			})
		}
	}
	return nil
}

// lockTarget is what a lock is on.
type lockTarget struct {
	kind, mode          string
	database, relation  schema.ID
	class, object, part any
}

func lockedBy(d *dictionary.Dictionary, c txn.Claim) (lockTarget, error) {
	target := lockTarget{kind: lockKind(c.Key), mode: objectModes[c.Mode]}
	switch target.kind {
	case advisoryLock:
		key, _, _ := activity.ParseAdvisory(c.Key)
		target.mode, target.class, target.object, target.part = advisoryModes[c.Mode], key.Number>>32, uint32(key.Number), 1
		if key.Halves {
			target.part = 2
		}
	case rowLock:
		target.mode, target.relation = rowModes[c.Mode], tableOf(d, schema.ID(c.Key.ID()))
	case relationLock:
		id, _ := catalog.LockedObject(c.Key)
		scope := d.Scope()
		found, err := scope.Catalog.RelationByID(scope.Txn, id)
		if found == nil {
			target.kind, target.object = otherLock, id
			return target, err
		}
		target.relation = id
	}
	return target, nil
}

// tableOf returns the table that has an id itself or for one of its trees, or 0.
func tableOf(d *dictionary.Dictionary, id schema.ID) schema.ID {
	for _, r := range d.Relations() {
		if r.ID == id || slices.ContainsFunc(r.Trees(), func(x *schema.Index) bool { return x.Tree == id }) {
			return r.ID
		}
	}
	return 0
}
