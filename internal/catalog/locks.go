package catalog

import (
	"context"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// LockedObject returns the object that a key of the lock table stands for, if it stands for one.
func LockedObject(key bfs.Key) (_ schema.ID, ok bool) {
	if key.Stem().Compare(objectLocks) != 0 {
		return 0, false
	}
	return schema.ID(key.LastUint64()), true
}

// HoldRelation takes a relation's schema lock for LOCK TABLE, only to keep others out: [txn.Frozen]
// stops writers, and [txn.Exclusive] such holders too. It promises nothing about the snapshot.
func (c *Catalog) HoldRelation(ctx context.Context, tx *txn.Txn, id schema.ID, mode txn.LockMode) error {
	return tx.Lock(ctx, idKey(objectLocks, id), mode)
}
