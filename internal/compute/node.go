package compute

import (
	"context"
	"errors"
	"time"

	"github.com/tarn-db/tarn/internal/compute/provision"
	"github.com/tarn-db/tarn/internal/fabric"
)

const (
	pollEvery = time.Second
	// silence is how long a node may take to answer before it counts as lost.
	silence = 10 * time.Second
)

var errEnded = errors.New("it has ended")

// recruit is a node in a slot.
type recruit struct {
	provided *provision.Node
	node     *fabric.Node
	life     context.Context // Ends when it is lost, or its cluster stops.
	dismiss  context.CancelCauseFunc

	// These are guarded by the group's lock.
	status fabric.Status
	busy   float64 // The cores that it used between its last two reports.
}

// enlist returns a node that has answered.
func (c *cluster) enlist(slot int, reservation provision.Reservation) (_ *recruit, err error) {
	m := &recruit{}
	if m.provided, err = reservation.Start(c.life, slot); err != nil {
		return nil, err
	}
	if m.node, err = fabric.Dial(m.provided.Address, c.group.fleet.config.Credentials); err != nil {
		m.provided.Stop(true)
		return nil, err
	}
	m.life, m.dismiss = context.WithCancelCause(c.life)
	if m.status, err = m.poll(); err != nil {
		m.stop(c.life.Err() == nil)
		return nil, err
	}
	return m, nil
}

func (m *recruit) poll() (fabric.Status, error) {
	ctx, cancel := context.WithTimeout(m.life, silence)
	defer cancel()
	return m.node.Status(ctx)
}

// watch keeps the node's status fresh and tells it of dead objects. It returns why the node serves no longer.
func (m *recruit) watch(g *group) error {
	telling := make(chan struct{})
	go func(warm bool) {
		defer close(telling)
		g.fleet.notices.deliver(m.life, m.node, warm)
	}(m.status.CacheBytes > 0)
	defer func() { <-telling }()

	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for polled := time.Now(); m.life.Err() == nil; {
		select {
		case <-m.life.Done():
		case <-m.provided.Gone:
			m.dismiss(errEnded)
		case <-ticker.C:
			status, err := m.poll()
			if err != nil {
				m.dismiss(err)
				break
			}
			now := time.Now()
			g.mu.Lock()
			m.status, m.busy = status, max(float64(status.CPU-m.status.CPU)/float64(now.Sub(polled)), 0)
			g.mu.Unlock()
			polled = now
		}
	}
	return context.Cause(m.life)
}

func (m *recruit) stop(lost bool) {
	m.dismiss(nil)
	m.node.Close()
	m.provided.Stop(lost)
}
