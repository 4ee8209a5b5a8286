package catalog

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// LockedObject returns the object that a key of the lock table stands for, if it stands for one.
func LockedObject(key bfs.Key) (_ schema.ID, ok bool) {
	if key.Stem().Compare(objectLocks) != 0 {
		return 0, false
	}
	return schema.ID(key.LastUint64()), true
}
