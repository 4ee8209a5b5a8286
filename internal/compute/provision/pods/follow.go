package pods

import (
	"context"
	"fmt"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tarn-db/tarn/internal/cluster/member"
)

const (
	// roundTime is how long a watch lasts before the pods are listed again, and so how often a stray that stays is tried again.
	roundTime  = 30 * time.Second
	roundPause = 500 * time.Millisecond

	leaderCall member.Call[member.None, member.ID] = "pods.leader"
)

// follow keeps the state of the held pods fresh, and deletes strays, until ctx ends.
func (p *provisioner) follow(ctx context.Context) {
	for logged := ""; ; {
		if err := p.round(ctx); err == nil {
			logged = ""
		} else if ctx.Err() == nil {
			if p.loseSight(fmt.Errorf("the pods cannot be watched: %w", err)); err.Error() != logged {
				logged = err.Error()
				p.log.Warn("the compute pods cannot be watched; trying again", "error", err)
			}
		}
		if !member.Pause(ctx, roundPause) {
			return
		}
	}
}

// round lists the installation's pods, and then takes their changes for a while.
func (p *provisioner) round(ctx context.Context) error {
	missing := p.createdPods() // One that is made later may or may not be in the list.
	list, err := p.api.list(ctx)
	if err != nil {
		return err
	}
	var strays []string
	for i := range list.Items {
		listed := &list.Items[i]
		if delete(missing, listed.Name); p.observe(listed) {
			strays = append(strays, listed.Name)
		}
	}
	for name := range missing {
		p.observeRemoval(name)
	}
	p.sweep(ctx, strays...)

	ctx, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	changes, err := p.api.watch(ctx, list.ResourceVersion)
	if err != nil {
		return err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		switch changed, isPod := change.Object.(*core.Pod); {
		case !isPod:
			if err := apierrors.FromObject(change.Object); refused(err) && !apierrors.IsResourceExpired(err) {
				return err
			}
			return nil // The next list makes up for a watch that broke.
		case change.Type == watch.Deleted:
			p.observeRemoval(changed.Name)
		case p.observe(changed):
			p.sweep(ctx, changed.Name)
		}
	}
	return nil
}

func (p *provisioner) createdPods() map[string]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	names := map[string]bool{}
	for name, held := range p.held {
		if held.created {
			names[name] = true
		}
	}
	return names
}

func (p *provisioner) observe(seen *core.Pod) (stray bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.held[seen.Name]
	if held != nil {
		held.become(stateOf(seen))
	}
	return held == nil && seen.DeletionTimestamp == nil
}

func (p *provisioner) observeRemoval(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.held[name]; held != nil {
		delete(p.held, name)
		held.become(state{end: fmt.Errorf("pod %s was deleted", name)})
		close(held.removed)
	}
}

// loseSight fails the pods that are starting, which would otherwise wait in vain.
func (p *provisioner) loseSight(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, held := range p.held {
		held.unseen = cause
		held.signal()
	}
}

// sweep deletes strays that have just been seen.
//
// A member may have been deposed without knowing it, and would take its successor's pods for strays. So it first
// has the cluster confirm that it leads. If it does now, no later leader can have made what was seen before.
func (p *provisioner) sweep(ctx context.Context, strays ...string) {
	if len(strays) == 0 {
		return
	}
	if leader, err := leaderCall.AskLeader(ctx, p.members, member.None{}); err != nil || leader != p.members.Self() {
		return
	}
	for _, name := range strays {
		if ctx.Err() == nil && p.delete(name) {
			p.log.Info("deleted a stray compute pod", "pod", name)
		}
	}
}
