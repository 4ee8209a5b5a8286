package txn

import "github.com/tarn-db/tarn/internal/storage/bfs"

// DumpHistory is [bfs.Store.DumpHistory] at the statement's snapshot.
func (t *Txn) DumpHistory(visit func(stored, value []byte) error) error {
	return t.manager.store.DumpHistory(t.Timestamp(), visit)
}

// DumpRecords is [bfs.Store.DumpRecords]. It shows no less than was set before the last snapshot was taken.
func (m *Manager) DumpRecords(visit func(stored, value []byte) error) error {
	return m.store.DumpRecords(visit)
}

// Overtake moves a counter past every number that it has given in another system.
func (m *Manager) Overtake(key bfs.Key, other *Manager, otherKey bfs.Key) error {
	theirs, err := other.Reserve(otherKey, 1)
	if err != nil {
		return err
	}
	ours, err := m.Reserve(key, 1)
	if err == nil && ours < theirs {
		_, err = m.Reserve(key, theirs-ours)
	}
	return err
}
