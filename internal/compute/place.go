package compute

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
)

// replacementWait is how long a request waits for a cluster that has lost all its nodes to get one back.
const replacementWait = 10 * time.Second

var errReported = errors.New("a request could not reach it")

// place is a [Lease] as the leader knows it.
type place struct {
	Terms
	holder  member.ID
	cluster *cluster
}

func (p *place) release() {
	if p != nil {
		g := p.cluster.group
		g.mu.Lock()
		defer g.mu.Unlock()
		p.cluster.requests--
		g.reconcile()
	}
}

func (f *fleet) acquire(ctx context.Context, from member.ID, a application) (*Terms, error) {
	g := f.groups.Load().byID[a.Group]
	if g == nil {
		return nil, nil
	}
	p, err := g.acquire(ctx, a.Tables)
	if p == nil {
		return nil, err
	}
	p.holder = from
	if earlier, repeated := f.places.Swap(a.Lease, p); repeated {
		earlier.(*place).release()
	}
	return &p.Terms, nil
}

// clusterOf returns nil for a lease that has ended, or that another leader gave.
func (f *fleet) clusterOf(lease uint64) *cluster {
	if p, held := f.places.Load(lease); held {
		return p.(*place).cluster
	}
	return nil
}

func (f *fleet) addresses(ctx context.Context, _ member.ID, lease uint64) ([]string, error) {
	c := f.clusterOf(lease)
	if c == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, replacementWait)
	defer cancel()
	for {
		addresses, filled := c.addresses()
		if addresses != nil {
			return addresses, nil
		}
		select {
		case <-filled:
		case <-c.life.Done():
			return nil, nil
		case <-ctx.Done():
			return nil, nil
		}
	}
}

func (f *fleet) dismiss(_ context.Context, _ member.ID, l loss) (none member.None, _ error) {
	c := f.clusterOf(l.Lease)
	if c == nil {
		return none, nil
	}
	c.group.mu.Lock()
	defer c.group.mu.Unlock()
	for slot, m := range c.members {
		if m != nil && m.node.Address() == l.Address {
			c.members[slot] = nil
			m.dismiss(errReported)
		}
	}
	return none, nil
}

func (f *fleet) release(_ context.Context, _ member.ID, lease uint64) (none member.None, _ error) {
	if p, held := f.places.LoadAndDelete(lease); held {
		p.(*place).release()
	}
	return none, nil
}

// reclaim frees the places of members that were given up, and those whose release never arrived.
func (f *fleet) reclaim(ctx context.Context) {
	unclaimed := map[uint64]member.ID{}
	for lease, p := range f.places.Range {
		unclaimed[lease.(uint64)] = p.(*place).holder
	}
	if len(unclaimed) == 0 {
		return
	}
	replies, absent := leasesCall.Survey(ctx, f.config.Members, member.None{})
	for _, r := range replies {
		for _, lease := range r.Answer {
			delete(unclaimed, lease)
		}
	}
	for lease, holder := range unclaimed {
		if !slices.ContainsFunc(absent, func(m member.Info) bool { return m.ID == holder && m.Up }) {
			_, _ = f.release(ctx, holder, lease) // It cannot fail.
		}
	}
}
