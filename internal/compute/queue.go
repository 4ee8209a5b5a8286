package compute

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/compute/policy"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// MaxQueued bounds the requests that wait for one group.
	MaxQueued = 1000
	// StartWait is how long a group's first cluster may take to start before requests go to the primary instead.
	StartWait = 15 * time.Second
)

// waiter is a request in a group's queue.
type waiter struct {
	tables  []schema.ID
	arrived time.Time
	answer  chan *place // Sent to once, as it leaves the queue. Nil sends the request to the primary.
}

func (g *group) acquire(ctx context.Context, tables []schema.ID) (*place, error) {
	g.mu.Lock()
	if g.queue.Len() >= MaxQueued {
		defer g.mu.Unlock()
		return nil, sqlerr.New(sqlerr.InsufficientResources, "compute group %q already has %d requests waiting", g.definition.Name, MaxQueued).
			WithHint("Try again later, or raise MAX_COMPUTE_COUNT of its profile.")
	}
	w := &waiter{tables: tables, answer: make(chan *place, 1)}
	element := g.queue.PushBack(w)
	w.arrived = g.reconcile()
	g.mu.Unlock()

	select {
	case lease := <-w.answer:
		return lease, nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	g.queue.Remove(element) // This does nothing if it has been answered.
	g.mu.Unlock()
	select {
	case lease := <-w.answer:
		lease.release()
	default:
	}
	return nil, context.Cause(ctx)
}

// admit gives requests to clusters that have room, in order of arrival.
func (g *group) admit(now time.Time) {
	for g.queue.Len() > 0 {
		w, active := g.queue.Front().Value.(*waiter), g.inState(Active)
		candidates := make([]policy.Cluster, len(active))
		for i, c := range active {
			candidates[i] = policy.Cluster{Requests: c.requests, CPU: c.cpu(), Warmth: c.warmth(w.tables)}
		}
		i := policy.Route(candidates, policy.Admits(g.serving.shape().analytic))
		if i < 0 {
			return
		}
		c := active[i]
		c.take(w.tables)
		lease := &place{Terms: Terms{Group: g.definition.Name, Cluster: c.name(), Size: c.shape.nodes}, cluster: c}
		if !w.arrived.IsZero() { // One that is admitted as it arrives has not waited.
			lease.Delay = now.Sub(w.arrived)
		}
		g.queue.Remove(g.queue.Front())
		w.answer <- lease
	}
}

// turnAway sends every waiting request to the primary.
func (g *group) turnAway() {
	for g.queue.Len() > 0 {
		g.queue.Remove(g.queue.Front()).(*waiter).answer <- nil
	}
}
