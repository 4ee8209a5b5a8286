package sequence

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// RecordKey returns the key of a sequence's position.
func RecordKey(def *schema.Sequence) bfs.Key { return stateKey(def.State) }

// CopyState is NewState for the position that a sequence has in another system.
func (s *Store) CopyState(tx *txn.Txn, other *txn.Manager, def *schema.Sequence) (schema.ID, error) {
	record, err := other.Record(RecordKey(def))
	if err != nil {
		return 0, err
	} else if len(record) == 0 {
		return 0, errGone
	}
	id, err := s.NewState(tx, def.Start)
	if err != nil {
		return 0, err
	}
	return id, s.txns.SetRecord(stateKey(id), record)
}
