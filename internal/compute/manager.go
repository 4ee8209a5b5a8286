// Package compute runs the clusters of compute groups, and routes requests to them.
//
// The [Manager] follows the catalog. For each group it measures the load, asks package policy what should
// run, and starts and drains clusters on nodes from package provision. A cluster is never changed: when its
// profile is resized, suspended or dropped it takes no more requests, and stops once those that it has are done.
//
// Each group has a lock of its own, which guards its clusters and its queue and is never held across a wait
// or a call to a node. So a group that is saturated, starting or failing delays no other.
//
// No failure here fails a request, but a full queue. A lost node is replaced while a live one stands in, and
// a group without a cluster sends its requests to the primary. Only the use of node-seconds is stored.
package compute

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/compute/meter"
	"github.com/tarn-db/tarn/internal/compute/provision"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Config is what a manager is built on.
type Config struct {
	Groups      func() ([]*catalog.ComputeGroup, error) // Returns those that are committed now.
	Records     meter.Records
	Provisioner provision.Provisioner
	Credentials fabric.Credentials
	Log         *slog.Logger
}

// Manager is safe for concurrent use.
type Manager struct {
	config  Config
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	notices *notices

	following sync.Mutex // Held while the catalog is read and applied, so that an older reading never follows a newer.
	groups    atomic.Pointer[groupSet]
	stopping  sync.Map // The set of each *cluster whose nodes are ending, and whose room will soon be free.
}

// groupSet is never changed once it is published.
type groupSet struct {
	byID    map[schema.ID]*group
	ordered []*group
}

// Open begins to start the clusters that the groups ask for.
func Open(config Config) (*Manager, error) {
	m := &Manager{config: config, notices: newNotices()}
	m.life, m.stop = context.WithCancel(context.Background())
	m.groups.Store(&groupSet{})
	if err := m.follow(); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Close stops every node, without draining, and saves the groups' use.
func (m *Manager) Close() error {
	m.following.Lock()
	m.stop()
	m.following.Unlock()
	m.running.Wait()
	return nil
}

// Changed must be called after each commit that changes a group. Whatever is asked after it returns obeys the change.
func (m *Manager) Changed() {
	if err := m.follow(); err != nil {
		m.config.Log.Error("compute groups keep their earlier definitions for now", "error", err)
		time.AfterFunc(longestPause, m.Changed)
	}
}

func (m *Manager) follow() error {
	m.following.Lock()
	defer m.following.Unlock()
	if m.life.Err() != nil {
		return nil
	}
	definitions, err := m.config.Groups()
	if err != nil {
		return err
	}
	before, after := m.groups.Load(), &groupSet{byID: map[schema.ID]*group{}}
	for _, definition := range definitions {
		g := before.byID[definition.ID]
		if g == nil {
			if g, err = newGroup(m, definition.ID); err != nil {
				return err
			}
		}
		after.byID[definition.ID], after.ordered = g, append(after.ordered, g)
	}
	for id, g := range before.byID {
		if after.byID[id] == nil {
			g.drop()
		}
	}
	var profiles []schema.ID
	for i, g := range after.ordered {
		if g.define(definitions[i]); before.byID[definitions[i].ID] == nil {
			m.running.Go(g.supervise)
		}
		for _, p := range definitions[i].Profiles {
			profiles = append(profiles, p.ID)
		}
	}
	m.groups.Store(after)
	m.config.Provisioner.Keep(profiles)
	return nil
}

// Size returns a group's name, and the nodes of the cluster that a request would get now; 0 if it would run on the primary. It wakes nothing.
func (m *Manager) Size(group schema.ID) (name string, nodes int) {
	g := m.groups.Load().byID[group]
	if g == nil {
		return "", 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if now := g.reconcile(); g.available(now) {
		nodes = g.serving.Nodes
	}
	return g.definition.Name, nodes
}

// Acquire routes and admits a request that reads some tables. It waits in the group's queue, and at
// most [StartWait] for a first cluster. A nil lease without an error means: run on the primary.
func (m *Manager) Acquire(ctx context.Context, group schema.ID, tables []schema.ID) (*Lease, error) {
	if g := m.groups.Load().byID[group]; g != nil {
		return g.acquire(ctx, tables)
	}
	return nil, nil
}

// Status returns the state of each group, in the catalog's order.
func (m *Manager) Status() []GroupStatus {
	var statuses []GroupStatus
	for _, g := range m.groups.Load().ordered {
		statuses = append(statuses, g.status())
	}
	return statuses
}
