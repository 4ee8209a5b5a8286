package compute

import (
	"cmp"
	"time"

	"github.com/tarn-db/tarn/internal/compute/policy"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// ProfileState is what a profile is doing, in the words of the DBC views.
type ProfileState string

// The states of a profile.
const (
	Initializing ProfileState = "Initializing" // Its first cluster is starting.
	Running      ProfileState = "Running"      // It takes its group's queries, though with a minimum of 0 it may be asleep.
	Suspended    ProfileState = "Suspended"    // By SUSPEND, or by its group's budget.
	Hibernated   ProfileState = "Hibernated"   // Outside its window, or passed over for a larger profile.
	Failed       ProfileState = "Failed"       // It has no cluster and cannot start one.
)

// ClusterState is a stage in the life of a cluster, in the words of the DBC views.
type ClusterState string

// The states of a cluster.
const (
	Deploying   ClusterState = "Deploying"
	Active      ClusterState = "Active"
	Hibernating ClusterState = "Hibernating" // It takes no more requests, and stops when those that it has are done.
)

// GroupStatus is the state of a compute group.
type GroupStatus struct {
	ID         schema.ID
	Name       string
	Queued     int // Requests that wait for a cluster.
	OverBudget bool
	Profiles   []ProfileStatus
	Clusters   []ClusterStatus
	Usage      []MonthUsage // Oldest first; the last is this month's.
	Scalings   []Scaling    // Oldest first.
}

// ProfileStatus is the state of a profile.
type ProfileStatus struct {
	ID     schema.ID
	Name   string
	State  ProfileState
	Reason string // Why it is in that state, or why it last changed or failed to change its number of clusters.
}

// ClusterStatus is the state of a cluster. One that drains may belong to a profile that has been dropped.
type ClusterStatus struct {
	Name        string // As in [Lease.Cluster].
	Profile     schema.ID
	ProfileName string
	Analytic    bool
	State       ClusterState
	Since       time.Time // When it entered that state.
	Size        int       // Its slots.
	Requests    int       // Admitted and not yet released.
	Admits      int       // The most that it takes at once.
	Nodes       []NodeStatus
}

// NodeStatus is a live node, as it last reported itself, which is at most about a second ago.
type NodeStatus struct {
	Slot             int
	Address          string
	PID              int
	Cores            int
	Memory           int64         // Bytes granted to a child process or a pod; 0 for a node that joined.
	CPU              time.Duration // The node's and its workers', since it started.
	Running, Waiting int           // Tasks.
	SpoolBytes       int64
	CacheBytes       int64
	Segments         int
	PendingBuilds    int
}

// MonthUsage is what a group used in a calendar month of UTC.
type MonthUsage struct {
	Month       time.Time // Its first instant.
	NodeSeconds float64
}

func (g *group) status() GroupStatus {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.reconcile()
	s := GroupStatus{ID: g.definition.ID, Name: g.definition.Name, Queued: g.queue.Len(), OverBudget: g.overBudget, Scalings: g.scalings}
	for _, p := range g.profiles {
		state, reason := g.stateOf(p)
		s.Profiles = append(s.Profiles, ProfileStatus{ID: p.ID, Name: p.Name, State: state, Reason: reason})
	}
	for _, c := range g.clusters {
		if c.reservation != nil || c.state == Deploying && !c.doubtful { // Any other is only a try for room.
			s.Clusters = append(s.Clusters, c.status())
		}
	}
	for _, month := range g.meter.Months(now) {
		s.Usage = append(s.Usage, MonthUsage{Month: month.Start, NodeSeconds: month.NodeSeconds()})
	}
	return s
}

func (g *group) stateOf(p *profile) (ProfileState, string) {
	active := g.inState(Active)
	var delay error
	for _, c := range g.inState(Deploying) {
		delay = cmp.Or(delay, c.trouble)
	}
	switch {
	case p.Suspended:
		return Suspended, "suspended by a statement"
	case g.overBudget:
		return Suspended, "its group has used this month's budget"
	case p.invalid != nil:
		return Failed, p.invalid.Error()
	case !p.open:
		return Hibernated, "outside its window until " + p.until.Format("2006-01-02 15:04 MST")
	case p.Trino != nil:
		return g.stateOfTrino(p)
	case p != g.serving:
		return Hibernated, "another active profile gets the queries"
	case len(active) == 0 && delay != nil:
		return Initializing, "waiting to start a cluster: " + delay.Error()
	case delay != nil:
		return Running, "waiting to start another cluster: " + delay.Error()
	case len(active) == 0 && g.awaited() != nil:
		return Initializing, g.reason
	case g.failure != nil && len(active) == 0:
		return Failed, "cannot start a cluster: " + g.failure.err.Error()
	case g.failure != nil:
		return Running, "cannot start another cluster: " + g.failure.err.Error()
	case len(active) == 0:
		return Running, "asleep until a request comes"
	}
	for _, c := range active {
		if c.trouble != nil {
			return Running, "cannot replace a lost node: " + c.trouble.Error()
		}
	}
	return Running, g.reason
}

func (c *cluster) status() ClusterStatus {
	s := ClusterStatus{
		Name: c.name(), Profile: c.shape.profile, ProfileName: c.profileName, Analytic: c.shape.analytic,
		State: c.state, Since: c.since, Size: c.shape.nodes, Requests: c.requests, Admits: policy.Admits(c.shape.analytic),
	}
	for slot, m := range c.members {
		if m != nil {
			s.Nodes = append(s.Nodes, NodeStatus{
				Slot: slot, Address: m.provided.Address, Memory: m.provided.Memory,
				PID: m.status.PID, Cores: m.status.Cores, CPU: m.status.CPU, Running: m.status.Running, Waiting: m.status.Waiting,
				SpoolBytes: m.status.SpoolBytes, CacheBytes: m.status.CacheBytes, Segments: m.status.Segments, PendingBuilds: m.status.PendingBuilds,
			})
		}
	}
	return s
}
