package txn

import (
	"context"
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

// serveMembers answers for the leader's lock table and counters.
func (m *Manager) serveMembers() {
	reserveCall.Handle(m.cluster, func(_ context.Context, _ member.ID, r reservation) (int64, error) { return m.reserve(r.Key, r.N) })
	claimsCall.Handle(m.cluster, func(context.Context, member.ID, struct{}) ([]Claim, error) { return m.arbiter.Load().claims(), nil })
	waitCall.Handle(m.cluster, func(_ context.Context, from member.ID, id uint32) (none partyWait, _ error) {
		a := m.arbiter.Load()
		if p := a.party(from, id); p != nil {
			return a.table.waitOf(p), nil
		}
		return none, nil
	})
}
