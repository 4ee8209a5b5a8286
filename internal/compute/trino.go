package compute

import (
	"context"
	"errors"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// A Trino profile stands beside a group's others. Nothing is started or admitted for it, as the cluster has queues
// of its own. The leader only keeps what requests have found of that cluster, so that all pass by one that has failed.

// trustedFor is how long a cluster that has been greeted is not greeted again.
const trustedFor = time.Minute

// TrinoTerms say which Trino cluster a group's requests use now.
type TrinoTerms struct {
	Group   schema.ID
	Name    string // The group's.
	Profile catalog.ComputeProfile
	Down    bool // It has failed, and is not yet to be tried again.
	Trusted bool // It has lately been found sound.
}

type finding struct {
	Group, Profile schema.ID
	Trouble        string
}

const (
	trinoCall   member.Call[schema.ID, *TrinoTerms] = "compute.trino"
	findingCall member.Call[finding, member.None]   = "compute.finding"
)

func (m *Manager) serveTrino() {
	member.Duty(&m.office, trinoCall, (*fleet).trino)
	member.Duty(&m.office, findingCall, (*fleet).note)
}

// Trino returns nil if the group has no active Trino profile.
func (m *Manager) Trino(ctx context.Context, group schema.ID) (*TrinoTerms, error) {
	return trinoCall.AskOffice(ctx, m.config.Members, group)
}

// Found records why a Trino cluster cannot be used, or with nil that it can.
func (m *Manager) Found(t *TrinoTerms, trouble error) {
	f := finding{Group: t.Group, Profile: t.Profile.ID}
	if trouble != nil {
		f.Trouble = trouble.Error()
	}
	tell(m, findingCall, f)
}

// servingTrino returns the first active Trino profile that is not to be passed by, or else the first that is active.
func (g *group) servingTrino(now time.Time) (first *profile) {
	for _, p := range g.profiles {
		if p.Trino == nil || p.Suspended || !p.isOpen(now) {
			continue
		}
		if !p.isDown(now) {
			return p
		}
		if first == nil {
			first = p
		}
	}
	return first
}

func (p *profile) isDown(now time.Time) bool { return p.outage != nil && now.Before(p.outage.retry) }

func (f *fleet) trino(_ context.Context, _ member.ID, group schema.ID) (*TrinoTerms, error) {
	g := f.groups.Load().byID[group]
	if g == nil {
		return nil, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	p := g.servingTrino(now)
	if p == nil || g.overBudget {
		return nil, nil
	}
	return &TrinoTerms{Group: group, Name: g.definition.Name, Profile: p.ComputeProfile, Down: p.isDown(now), Trusted: now.Sub(p.greeted) < trustedFor}, nil
}

func (f *fleet) note(_ context.Context, _ member.ID, found finding) (none member.None, _ error) {
	g := f.groups.Load().byID[found.Group]
	if g == nil {
		return none, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.profiles {
		switch now := time.Now(); {
		case p.ID != found.Profile:
		case found.Trouble == "":
			p.outage, p.greeted = nil, now
		default:
			pause := shortestPause
			if p.outage != nil {
				pause = longer(p.outage.pause)
			} else {
				f.config.Log.Warn("a Trino cluster cannot be used", "group", g.definition.Name, "profile", p.Name, "error", found.Trouble)
			}
			p.outage, p.greeted = &failure{err: errors.New(found.Trouble), pause: pause, retry: now.Add(pause)}, time.Time{}
		}
	}
	return none, nil
}

// stateOfTrino is [group.stateOf] for a Trino profile that is active.
func (g *group) stateOfTrino(p *profile) (ProfileState, string) {
	switch {
	case p.outage != nil:
		return Failed, "cannot use the Trino cluster: " + p.outage.err.Error()
	case p != g.servingTrino(time.Now()):
		return Hibernated, "another active profile gets the queries"
	case p.greeted.IsZero():
		return Running, "no request has tried the Trino cluster yet"
	}
	return Running, ""
}
