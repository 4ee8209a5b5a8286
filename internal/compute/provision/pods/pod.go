package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/tarn-db/tarn/internal/compute/provision"
)

const (
	// startTimeout leaves time for Kubernetes to add a machine, which it does only for a pod that stays, and to pull the image.
	startTimeout = 10 * time.Minute
	// leaveWait bounds the wait for a deleted pod to give back its share of a quota. One on a dead machine never does.
	leaveWait = 3 * time.Second
)

// pod is one that this member holds.
type pod struct {
	name    string
	changed chan struct{} // It has room for one signal.
	ended   chan struct{} // Closed when it can no longer serve.
	removed chan struct{} // Closed when Kubernetes no longer has it.

	// These are guarded by the provisioner's lock.
	created bool
	state   state
	unseen  error // Why its state cannot be known.
}

// state is what has become of a pod. At most one field is set.
type state struct {
	ip       string // It is ready, and listens here.
	obstacle error  // It cannot start until something changes, for which Kubernetes waits.
	end      error  // It will not serve again.
}

func (r *reservation) Start(ctx context.Context, slot int) (*provision.Node, error) {
	t := r.standard
	if r.spec.Analytic {
		t = r.analytic
	}
	manifest := t.manifest(r.spec, slot)
	held := r.hold(manifest.Name)
	if err := r.api.create(ctx, manifest); err != nil {
		r.forget(held) // If it was made after all, it is a stray.
		if !refused(err) {
			r.delete(held.name)
		}
		// Without the pod's random name, one cause reads the same at each try, and is logged once.
		return nil, fmt.Errorf("a pod cannot be made: %s", strings.ReplaceAll(err.Error(), held.name, t.prefix))
	}
	r.mu.Lock()
	held.created = true
	r.mu.Unlock()

	ip, err := r.awaitReady(ctx, held)
	if err != nil {
		r.stop(held, false)
		return nil, err
	}
	return &provision.Node{
		Address: net.JoinHostPort(ip, t.port), Memory: t.memory, Gone: held.ended,
		Stop: func(lost bool) { r.stop(held, lost) },
	}, nil
}

func (r *reservation) awaitReady(ctx context.Context, held *pod) (ip string, err error) {
	timeout := time.NewTimer(startTimeout)
	defer timeout.Stop()
	for obstacle := error(nil); ; {
		select {
		case <-held.changed:
		case <-timeout.C:
			return "", cmp.Or(obstacle, fmt.Errorf("pod %s did not start within %s; kubectl get events may say why", held.name, startTimeout))
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
		r.mu.Lock()
		now, unseen := held.state, held.unseen
		r.mu.Unlock()
		if err := cmp.Or(now.end, unseen); err != nil || now.ip != "" {
			return now.ip, err
		}
		if obstacle = now.obstacle; obstacle != nil {
			r.spec.Delayed(obstacle)
		}
	}
}

func (p *provisioner) hold(name string) *pod {
	held := &pod{name: name, changed: make(chan struct{}, 1), ended: make(chan struct{}), removed: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held[name] = held
	return held
}

func (p *provisioner) forget(held *pod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.held, held.name)
}

func (p *provisioner) stop(held *pod, lost bool) {
	defer p.forget(held)
	// Only a leader hears that a pod has gone.
	if p.delete(held.name) && !lost && p.members.Tenure() != 0 {
		select {
		case <-held.removed:
		case <-time.After(leaveWait):
		}
	}
}

// delete goes on during a shutdown. A pod that it fails to delete becomes a stray.
func (p *provisioner) delete(name string) (deleted bool) {
	err := p.api.delete(name)
	if err != nil {
		p.log.Warn("a compute pod was not deleted; the leader will try again", "pod", name, "error", err)
	}
	return err == nil
}

// become needs the provisioner's lock.
func (p *pod) become(s state) {
	if p.state.end != nil {
		return
	}
	if p.state, p.unseen = s, nil; s.end != nil {
		close(p.ended)
	}
	p.signal()
}

func (p *pod) signal() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// stateOf reads what Kubernetes says of a pod.
func stateOf(p *core.Pod) state {
	explain := func(what, reason, message string) error {
		words := slices.DeleteFunc([]string{"pod " + p.Name + " " + what, reason, lastLine(message)}, func(w string) bool { return w == "" })
		return errors.New(strings.Join(words, ": "))
	}
	if p.DeletionTimestamp != nil {
		return state{end: explain("was deleted", "", "")}
	}
	if p.Status.Phase == core.PodFailed && p.Status.Reason != "" { // Such as Evicted.
		return state{end: explain("has failed", p.Status.Reason, p.Status.Message)}
	}
	var obstacle error
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if t := c.State.Terminated; t != nil && (c.Name == nodeContainer || t.ExitCode != 0 && p.Status.Phase == core.PodFailed) {
			return state{end: explain(fmt.Sprintf("ended with status %d in container %s", t.ExitCode, c.Name), t.Reason, t.Message)}
		}
		if w := c.State.Waiting; w != nil && w.Reason != "ContainerCreating" && w.Reason != "PodInitializing" {
			obstacle = cmp.Or(obstacle, explain("cannot start container "+c.Name, w.Reason, w.Message))
		}
	}
	if p.Status.Phase == core.PodFailed || p.Status.Phase == core.PodSucceeded {
		return state{end: explain("has ended", "", p.Status.Message)}
	}
	for _, c := range p.Status.Conditions {
		switch {
		case c.Type == core.PodReady && c.Status == core.ConditionTrue && p.Status.PodIP != "":
			return state{ip: p.Status.PodIP}
		case c.Type == core.PodScheduled && c.Status == core.ConditionFalse:
			obstacle = explain("has no machine", c.Reason, c.Message)
		}
	}
	return state{obstacle: obstacle}
}

// lastLine is where a log that ends a container says why.
func lastLine(text string) string {
	const limit = 500
	text = strings.TrimSpace(text)
	text = text[strings.LastIndexByte(text, '\n')+1:]
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
