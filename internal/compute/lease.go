package compute

import (
	"context"
	"errors"
	"time"

	"github.com/tarn-db/tarn/internal/fabric"
)

// replacementWait is how long a request waits for a cluster that has lost all its nodes to get one back.
const replacementWait = 10 * time.Second

var errReported = errors.New("a request could not reach it")

// Lease is a request's place in a cluster, which does not stop before the lease is released. It is safe for concurrent use.
type Lease struct {
	Group, Cluster string
	Size           int           // The cluster's slots.
	Delay          time.Duration // How long the request waited.

	cluster  *cluster
	released bool // Guarded by the group's lock.
}

// Nodes returns a node for each slot. A live node stands in for a lost
// one until that is replaced. It returns nil if none can be had in bounded time.
func (l *Lease) Nodes(ctx context.Context) []*fabric.Node {
	c := l.cluster
	nodes, filled := c.nodes()
	if nodes != nil {
		return nodes
	}
	ctx, cancel := context.WithTimeout(ctx, replacementWait)
	defer cancel()
	for ; nodes == nil; nodes, filled = c.nodes() {
		select {
		case <-filled:
		case <-c.life.Done():
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	return nodes
}

// Lost reports a node that cannot be reached. Nodes does not return it again.
func (l *Lease) Lost(n *fabric.Node) {
	c := l.cluster
	c.group.mu.Lock()
	defer c.group.mu.Unlock()
	for slot, m := range c.members {
		if m != nil && m.node == n {
			c.members[slot] = nil
			m.dismiss(errReported)
		}
	}
}

// Release gives the place up. It may be called again, and on a nil lease.
func (l *Lease) Release() {
	if l == nil {
		return
	}
	g := l.cluster.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if !l.released {
		l.released = true
		l.cluster.requests--
		g.reconcile()
	}
}
