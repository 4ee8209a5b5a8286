package compute

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/compute/provision"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

const (
	// handoverWait is how long a new cluster waits for old ones to leave it their memory and their warm caches.
	handoverWait = 2 * time.Second
	// steadyAfter is how long a node must have served for its replacement not to be held back.
	steadyAfter = 2 * time.Second
	// maxWarmTables bounds a cluster's memory of the tables that it has read.
	maxWarmTables = 4096
)

// cluster is a fixed number of slots, each with a goroutine that keeps a node in it.
type cluster struct {
	group       *group
	shape       shape
	profileName string
	doubtful    bool            // It follows one that failed, so requests do not wait for it.
	life        context.Context // Ends when its nodes are to stop.
	end         context.CancelFunc
	gone        chan struct{} // Closed when they have, and their room is free.

	// The rest is guarded by the group's lock.
	number      int // Among the clusters of its profile; it chooses their caches.
	state       ClusterState
	since       time.Time
	reservation provision.Reservation
	cramped     bool          // Clusters of its group were still draining when it took its room.
	members     []*recruit    // By slot; nil where there is no live node.
	filled      chan struct{} // Closed, and replaced, when a slot gets a node.
	trouble     error         // Why a slot is still empty.
	requests    int
	warm        map[schema.ID]struct{}
}

func newCluster(g *group, now time.Time) *cluster {
	c := &cluster{
		group: g, shape: g.serving.shape(), profileName: g.serving.Name, doubtful: g.failure != nil, gone: make(chan struct{}),
		state: Deploying, since: now, members: make([]*recruit, g.serving.Nodes), filled: make(chan struct{}), warm: map[schema.ID]struct{}{},
	}
	c.life, c.end = context.WithCancel(g.fleet.life)
	c.takeNumber(func(other *cluster) bool { return other.state != Hibernating })
	return c
}

// takeNumber gives the cluster the lowest number that none of some others of its profile has.
func (c *cluster) takeNumber(counts func(*cluster) bool) {
	clashes := func(other *cluster) bool {
		return other != c && other.shape.profile == c.shape.profile && other.number == c.number && counts(other)
	}
	for c.number = 1; slices.ContainsFunc(c.group.clusters, clashes); {
		c.number++
	}
}

func (c *cluster) name() string { return fmt.Sprintf("%s_%d", c.profileName, c.number) }

// drain keeps further requests from the cluster.
func (c *cluster) drain(now time.Time) {
	if c.state != Hibernating {
		c.state, c.since = Hibernating, now
	}
}

func (c *cluster) stop() {
	c.group.fleet.stopping.Store(c, nil)
	c.end()
}

// run is the cluster's whole life.
func (c *cluster) run() {
	g := c.group
	if reservation := c.reserve(); reservation != nil {
		var slots sync.WaitGroup
		for slot := range c.shape.nodes {
			slots.Go(func() { c.tend(slot, reservation) })
		}
		slots.Wait()
		reservation.Release()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.clusters = slices.DeleteFunc(g.clusters, func(other *cluster) bool { return other == c })
	g.fleet.stopping.Delete(c)
	close(c.gone)
	g.reconcile()
}

// reserve returns the cluster's room, or nil if it has failed or been stopped.
func (c *cluster) reserve() provision.Reservation {
	g := c.group
	c.awaitHandover()
	g.mu.Lock()
	c.takeNumber(func(*cluster) bool { return true }) // One that is still draining keeps its own.
	spec := provision.Spec{Profile: c.shape.profile, Number: c.number, Nodes: c.shape.nodes, Analytic: c.shape.analytic, Delayed: c.delayed}
	cramped := slices.ContainsFunc(g.inState(Hibernating), func(other *cluster) bool { return other.requests > 0 })
	g.mu.Unlock()
	if c.life.Err() != nil {
		return nil
	}

	reservation, err := g.fleet.config.Provisioner.Reserve(spec)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil {
		g.fail(c, err)
		return nil
	}
	c.reservation, c.cramped = reservation, cramped
	return reservation
}

// awaitHandover waits a bounded time for the clusters that its group drains, and for any that are ending.
func (c *cluster) awaitHandover() {
	g := c.group
	g.mu.Lock()
	leaving := g.inState(Hibernating)
	g.mu.Unlock()
	for other := range g.fleet.stopping.Range {
		leaving = append(leaving, other.(*cluster))
	}
	ctx, cancel := context.WithTimeout(c.life, handoverWait)
	defer cancel()
	for _, other := range leaving {
		select {
		case <-other.gone:
		case <-ctx.Done():
		}
	}
}

// tend keeps a node in a slot for as long as the cluster lives.
func (c *cluster) tend(slot int, reservation provision.Reservation) {
	for pause := time.Duration(0); ; pause = longer(pause) {
		select {
		case <-time.After(pause):
		case <-c.life.Done():
			return
		}
		m, err := c.enlist(slot, reservation)
		if err != nil {
			c.cannotFill(err)
			continue
		}
		started := time.Now()
		c.serve(slot, m)
		if time.Since(started) > steadyAfter {
			pause = 0
		}
	}
}

// serve puts a node in its slot until it is lost or the cluster stops.
func (c *cluster) serve(slot int, m *recruit) {
	g := c.group
	g.meter.AddNodes(time.Now(), 1)
	g.mu.Lock()
	c.members[slot] = m
	close(c.filled)
	c.filled = make(chan struct{})
	if !slices.Contains(c.members, nil) {
		if c.trouble = nil; c.state == Deploying {
			c.state, c.since, g.failure = Active, time.Now(), nil
			g.fleet.config.Log.Info("a compute cluster has started", "group", g.definition.Name, "cluster", c.name(), "nodes", c.shape.nodes, "reason", g.reason)
		}
		g.reconcile()
	}
	g.mu.Unlock()

	err := m.watch(g)
	lost := c.life.Err() == nil
	g.mu.Lock()
	if c.members[slot] = nil; lost {
		g.fleet.config.Log.Warn("a compute node is lost", "group", g.definition.Name, "cluster", c.name(), "address", m.node.Address(), "error", err)
	}
	g.mu.Unlock()
	m.stop(lost)
	g.meter.AddNodes(time.Now(), -1)
}

// cannotFill fails the cluster, unless it has started and some node is left to stand in.
func (c *cluster) cannotFill(err error) {
	g := c.group
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case c.life.Err() != nil:
	case c.state == Deploying || len(c.live()) == 0:
		g.fail(c, err)
	default:
		c.trouble = err
	}
}

// delayed notes why a node has yet to start. A cluster that has lost them all fails, so that no more requests wait for it.
func (c *cluster) delayed(cause error) {
	g := c.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.state == Active && len(c.live()) == 0 {
		g.fail(c, cause)
		return
	}
	if c.trouble == nil {
		g.fleet.config.Log.Warn("a compute node cannot start yet", "group", g.definition.Name, "cluster", c.name(), "error", cause)
	}
	c.trouble = cause
}

func (c *cluster) live() []*recruit {
	return slices.DeleteFunc(slices.Clone(c.members), func(m *recruit) bool { return m == nil })
}

// addresses returns that of a node for each slot, or nil and a channel that says when to ask again. It takes the group's lock.
func (c *cluster) addresses() ([]string, <-chan struct{}) {
	c.group.mu.Lock()
	defer c.group.mu.Unlock()
	live, standIns := c.live(), 0
	if len(live) == 0 {
		return nil, c.filled
	}
	nodes := make([]string, len(c.members))
	for slot, m := range c.members {
		if m == nil {
			m = live[standIns%len(live)]
			standIns++
		}
		nodes[slot] = m.node.Address()
	}
	return nodes, nil
}

// cpu returns how busy the cores of an active cluster have lately been, from 0 to 1.
func (c *cluster) cpu() float64 {
	busy, cores := 0.0, 0
	for _, m := range c.members {
		if m != nil {
			busy, cores = busy+m.busy, cores+m.status.Cores
		}
	}
	return min(busy/float64(max(min(cores, c.reservation.Cores()), 1)), 1)
}

func (c *cluster) warmth(tables []schema.ID) (share float64) {
	for _, table := range tables {
		if _, warm := c.warm[table]; warm {
			share += 1 / float64(len(tables))
		}
	}
	return share
}

// take counts a request that has been admitted.
func (c *cluster) take(tables []schema.ID) {
	if c.requests++; len(c.warm) >= maxWarmTables {
		clear(c.warm)
	}
	for _, table := range tables {
		c.warm[table] = struct{}{}
	}
}
