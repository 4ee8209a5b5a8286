// Package compute runs the clusters of compute groups, and routes requests to them.
package compute

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Manager follows the catalog's committed groups.
type Manager struct{}

// Changed must be called after each commit that changes a group.
func (m *Manager) Changed() {}

// Size returns a group's name and the nodes of the cluster that a request would get now; 0 if it would run on the primary.
func (m *Manager) Size(group schema.ID) (name string, nodes int) { return "", 0 }

// Acquire routes and admits a request. A nil lease means that it runs on the primary.
func (m *Manager) Acquire(ctx context.Context, group schema.ID, tables []schema.ID) (*Lease, error) {
	return nil, nil
}

// Status returns the state of each group.
func (m *Manager) Status() []GroupStatus { return nil }

// Lease is a request's place in a cluster.
type Lease struct {
	Group, Cluster string
	Size           int
	Delay          time.Duration
}

// Release gives the place up.
func (l *Lease) Release() {}
