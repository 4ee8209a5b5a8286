// Package pods runs compute nodes as Kubernetes pods, one for each slot of a cluster.
//
// Only the leading member makes pods. It keeps nothing about them but in memory, so the rule that stops leaks is simple: a pod that
// has the installation's label and that the leader does not hold is a stray, and the leader deletes it. That covers a crash, a change
// of leader, and a request to Kubernetes that failed or whose answer was lost. A pod is held from before it is asked for, and
// no name is used twice, so one that is in use never looks like a stray to its maker.
//
// A pod is never restarted or adopted. While the API server cannot be reached, those that run go on serving.
//
// Importing the package makes it known to package provision.
package pods

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"

	"k8s.io/klog/v2"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/compute/provision"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

func init() { provision.OpenPods = open }

// provisioner implements [provision.Provisioner].
type provisioner struct {
	api                *api
	standard, analytic *template
	members            member.Cluster
	log                *slog.Logger
	maxPods            int
	resign             func()

	mu       sync.Mutex
	reserved int
	held     map[string]*pod // By name.
}

// clientLog sets the log of the Kubernetes client, which has one for the whole process.
var clientLog sync.Once

func open(config provision.Config) (_ provision.Provisioner, err error) {
	k := config.Kubernetes
	p := &provisioner{members: config.Members, log: config.Log, maxPods: cmp.Or(k.MaxPods, provision.DefaultMaxPods), held: map[string]*pod{}}
	if p.standard, err = readTemplate(k.Pod, config); err != nil {
		return nil, err
	}
	if p.analytic, err = readTemplate(cmp.Or(k.AnalyticPod, k.Pod), config); err != nil {
		return nil, err
	}
	clientLog.Do(func() { klog.SetSlogLogger(config.Log) })
	if p.api, err = connect(k.Access, k.Installation); err != nil {
		return nil, fmt.Errorf("--kubernetes-access: %w", err)
	}
	for _, t := range []*template{p.standard, p.analytic} {
		if given := t.pod.Namespace; given != "" && given != p.api.namespace {
			return nil, fmt.Errorf("a pod's template has the namespace %q, and --kubernetes-access has %q", given, p.api.namespace)
		}
	}
	leaderCall.Handle(p.members, func(context.Context, member.ID, member.None) (member.ID, error) { return p.members.Self(), nil })
	p.resign = p.members.WhileLeading(p.follow)
	p.log.Info("compute nodes run as pods", "namespace", p.api.namespace, "installation", k.Installation)
	return p, nil
}

// Reserve counts against the installation's own limit. Whether Kubernetes has room shows only as the pods start.
func (p *provisioner) Reserve(spec provision.Spec) (provision.Reservation, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if free := p.maxPods - p.reserved; spec.Nodes > free {
		return nil, fmt.Errorf("too few of the server's --kubernetes-max-pods of %d are free: %d wanted, %d free", p.maxPods, spec.Nodes, free)
	}
	p.reserved += spec.Nodes
	return &reservation{p, spec}, nil
}

// Keep has nothing to do, since a cache goes with its pod.
func (p *provisioner) Keep([]schema.ID) {}

func (p *provisioner) Close() error {
	p.resign()
	return nil
}

// reservation is the room of a cluster of pods.
type reservation struct {
	*provisioner
	spec provision.Spec
}

func (r *reservation) Cores() int { return math.MaxInt }

func (r *reservation) Release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserved -= r.spec.Nodes
}
