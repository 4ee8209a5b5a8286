// Package checkpoint keeps how far each load into a table has come. A position is written in the
// transaction of the rows before it, so the two are committed together or not at all.
//
//	key    "load checkpoints" | table id | the load's name
//	value  version (1 byte) | the position, which only its client understands
//
// Reading a position locks it. So a client that comes back waits for the transaction that it
// left behind, and then learns how that ended.
package checkpoint

import (
	"context"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

const (
	version = 1
	// MaxBytes is the most that a name and a position may take together.
	MaxBytes = 8 << 10
)

var stem = bfs.NewKey(bfs.SystemSpace, 0).Text("load checkpoints")

// Run runs CHECKPOINT LOAD on a table that the role may load, and returns the position as it was.
func Run(ctx context.Context, scope *catalog.Scope, table *schema.Relation, st *ast.CheckpointLoad) (types.Value, error) {
	tx, all := scope.Txn, stem.Uint64(uint64(table.ID))
	if st.Reset {
		if err := tx.Lock(ctx, all, txn.Exclusive); err != nil {
			return types.Null, err
		}
		return types.Null, deleteUnder(tx, all)
	}
	if len(st.Name)+len(st.At) > MaxBytes {
		return types.Null, sqlerr.New(sqlerr.ProgramLimitExceeded, "a load's name and position take more than %d bytes", MaxBytes)
	}
	key := all.Text(st.Name)
	if err := tx.Lock(ctx, all, txn.Shared); err != nil {
		return types.Null, err
	}
	if err := tx.Lock(ctx, key, txn.Exclusive); err != nil {
		return types.Null, err
	}
	if err := tx.CheckUnchanged(key); err != nil {
		return types.Null, err
	}
	stored, found, err := tx.Get(key)
	position := types.Null
	switch {
	case err != nil:
		return position, err
	case found && (len(stored) == 0 || stored[0] > version):
		return position, sqlerr.New(sqlerr.FeatureNotSupported, "the checkpoint was written by a newer version of Tarn")
	case found:
		position = types.NewString(string(stored[1:]))
	case st.At != "":
		err = sweep(scope)
	}
	if st.At != "" {
		tx.Put(key, append([]byte{version}, st.At...))
	}
	return position, err
}

func deleteUnder(tx *txn.Txn, prefix bfs.Key) error {
	var keys []bfs.Key
	err := tx.Latest().Scan(prefix, func(key bfs.Key, _ []byte) error {
		keys = append(keys, append(bfs.Key(nil), key...))
		return nil
	})
	for _, key := range keys {
		tx.Delete(key)
	}
	return err
}

// sweep removes the positions of tables that are gone for good. It costs one seek for each table that has any.
func sweep(scope *catalog.Scope) error {
	tx, latest := scope.Txn, scope.Txn.Latest()
	for rest := bfs.Under(stem); ; {
		var id schema.ID
		err := latest.Range(rest, func(key bfs.Key, _ []byte) (bool, error) {
			id = schema.ID(key[:len(stem)+8].LastUint64())
			return false, nil
		})
		if id == 0 || err != nil {
			return err
		}
		all := stem.Uint64(uint64(id))
		if gone, err := isGone(scope.Catalog, latest, id); err != nil {
			return err
		} else if gone && tx.TryLock(all, txn.Exclusive) {
			if err := deleteUnder(tx, all); err != nil {
				return err
			}
		}
		rest.Low = all.PrefixEnd()
	}
}

func isGone(c *catalog.Catalog, r txn.Reader, id schema.ID) (bool, error) {
	if table, err := c.RelationByID(r, id); table != nil || err != nil {
		return false, err
	}
	dropped, err := c.DroppedByID(r, id)
	return dropped == nil, err
}
