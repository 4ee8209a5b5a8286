package compute

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// fleet is the groups as one leader runs them. It is safe for concurrent use, but for follow with itself.
type fleet struct {
	config  Config
	life    context.Context
	running sync.WaitGroup
	notices *notices

	groups   atomic.Pointer[groupSet]
	stopping sync.Map // The set of each *cluster whose nodes are ending, and whose room will soon be free.
	places   sync.Map // The *place of each lease, by its id.
}

// groupSet is never changed once it is published.
type groupSet struct {
	byID    map[schema.ID]*group
	ordered []*group
}

func newFleet(life context.Context, m *Manager) *fleet {
	f := &fleet{config: m.config, life: life, notices: m.notices}
	f.groups.Store(&groupSet{})
	return f
}

func (f *fleet) follow(definitions []*catalog.ComputeGroup) (err error) {
	before, after := f.groups.Load(), &groupSet{byID: map[schema.ID]*group{}}
	for _, definition := range definitions {
		g := before.byID[definition.ID]
		if g == nil {
			if g, err = newGroup(f, definition.ID); err != nil {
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
	for i, g := range after.ordered {
		if g.define(definitions[i]); before.byID[definitions[i].ID] == nil {
			f.running.Go(g.supervise)
		}
	}
	f.groups.Store(after)
	return nil
}

func (f *fleet) size(_ context.Context, _ member.ID, group schema.ID) (s size, _ error) {
	g := f.groups.Load().byID[group]
	if g == nil {
		return s, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.Name = g.definition.Name; g.available(g.reconcile()) {
		s.Nodes = g.serving.Nodes
	}
	return s, nil
}

func (f *fleet) status(context.Context, member.ID, member.None) (statuses []GroupStatus, _ error) {
	for _, g := range f.groups.Load().ordered {
		statuses = append(statuses, g.status())
	}
	return statuses, nil
}
