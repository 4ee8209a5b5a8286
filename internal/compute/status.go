package compute

import (
	"time"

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
	Memory           int64         // Bytes granted to a child process; 0 for a node that joined.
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
