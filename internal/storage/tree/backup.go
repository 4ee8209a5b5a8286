package tree

import "github.com/tarn-db/tarn/internal/txn"

// AdmitEntriesOf lets trees take entries from another system, whose tie-breaks new rows then never repeat.
func (s *Store) AdmitEntriesOf(other *txn.Manager) error {
	return s.txns.Overtake(serialCounter, other, serialCounter)
}
