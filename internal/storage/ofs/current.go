package ofs

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

func (v view) version() int64 { return v.pointer.Version + v.delta.Commits }

// Version returns the number of the last [Version] that the snapshot includes. Merges and compaction do not change it.
func (s *Snapshot) Version() int64 { return s.view.version() }

// Wrote reports whether a transaction has changed a table, and so sees rows that are no version's.
func (s *Store) Wrote(tx *txn.Txn, id schema.ID) bool {
	return tx.Wrote(tablePrefix(id)) || len(s.changes(tx, id)) > 0
}
