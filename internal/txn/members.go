package txn

import (
	"bytes"
	"slices"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// Members returns the cluster that the manager's transactions belong to.
func (m *Manager) Members() member.Cluster { return m.members }

// Observer hears of a commit that another member coordinated, just before this member's snapshots show it.
// Every commit waits for it, so it may only note what has changed. It must not keep the mutations, which leave out [bfs.SpreadSpace].
type Observer func(ts Timestamp, mutations []bfs.Mutation)

// Observe adds an observer for the manager's life.
func (m *Manager) Observe(o Observer) {
	m.observing.Lock()
	defer m.observing.Unlock()
	m.observers = append(slices.Clip(m.observers), o)
}

// SwapRecord is SetRecord if the record is still old, and reports whether it was.
func (m *Manager) SwapRecord(key bfs.Key, old, value []byte) (bool, error) {
	swapping := &m.swapping[key.ID()%uint64(len(m.swapping))]
	swapping.Lock()
	defer swapping.Unlock()
	if have, err := m.Record(key); err != nil || !bytes.Equal(have, old) {
		return false, err
	}
	return true, m.SetRecord(key, value)
}
