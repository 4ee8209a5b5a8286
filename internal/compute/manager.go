// Package compute runs the clusters of compute groups, and routes requests to them.
//
// Each member has a [Manager], through which it leases clusters; it then sends their nodes its steps itself. Only the leader has
// a fleet, which follows the catalog. For each group that measures the load, asks package policy what should
// run, and starts and drains clusters on nodes from package provision. A cluster is never changed: when its
// profile is resized, suspended or dropped it takes no more requests, and stops once those that it has are done.
//
// Each group has a lock of its own, which guards its clusters and its queue and is never held across a wait
// or a call to a node. So a group that is saturated, starting or failing delays no other.
//
// No failure here fails a request, but a full queue or the want of a leader. A lost node is replaced while a live one stands in, and
// a group without a cluster sends its requests to the primary, as does a change of leader. Only the use of node-seconds is stored.
package compute

import (
	"context"
	"log/slog"
	"reflect"
	"sync"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/compute/meter"
	"github.com/tarn-db/tarn/internal/compute/provision"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Config is what a manager is built on.
type Config struct {
	Members     member.Cluster
	Groups      func() ([]*catalog.ComputeGroup, error) // Returns those that are committed now.
	Records     meter.Records
	Provisioner provision.Provisioner
	Credentials fabric.Credentials
	Log         *slog.Logger
}

// Manager is safe for concurrent use.
type Manager struct {
	config  Config
	office  member.Office[fleet]
	mirror  *member.Mirror
	resign  func()
	notices *notices
	handles *handles
	leases  sync.Map // The set of the ids of those that this member holds or waits for.

	following   sync.Mutex // Held while the catalog is read and applied, so that an older reading never follows a newer.
	definitions []*catalog.ComputeGroup
	followed    bool // They have been applied.
}

// size is the answer to [Manager.Size].
type size struct {
	Name  string
	Nodes int
}

const (
	sizeCall   member.Call[schema.ID, size]            = "compute.size"
	statusCall member.Call[member.None, []GroupStatus] = "compute.status"
)

// Open returns a manager that starts the clusters which the groups ask for, whenever its member leads.
func Open(config Config) (_ *Manager, err error) {
	m := &Manager{config: config, notices: newNotices(), handles: newHandles(config.Credentials)}
	m.office.Cluster = config.Members
	if m.mirror, err = member.NewMirror(config.Members, "compute groups", config.Log, m.follow); err != nil {
		return nil, err
	}
	member.Duty(&m.office, sizeCall, (*fleet).size)
	member.Duty(&m.office, statusCall, (*fleet).status)
	m.serveLeases()
	m.serveTrino()
	m.resign = config.Members.WhileLeading(m.lead)
	return m, nil
}

// Close stops every node that this member runs, without draining, and saves the groups' use.
func (m *Manager) Close() error {
	m.mirror.Close()
	m.resign()
	m.handles.close()
	return nil
}

// Changed must be called after each commit that changes a group. Whatever is asked after it returns obeys the change.
func (m *Manager) Changed() { m.mirror.Changed() }

func (m *Manager) follow() error {
	m.following.Lock()
	defer m.following.Unlock()
	definitions, err := m.config.Groups()
	if err != nil || m.followed && reflect.DeepEqual(definitions, m.definitions) {
		return err
	}
	m.definitions, m.followed = definitions, false
	if f := m.office.State(); f != nil {
		if err := f.follow(definitions); err != nil {
			return err
		}
	}
	var profiles []schema.ID
	for _, g := range definitions {
		if _, err := meter.Open(m.config.Records, g.ID); err != nil { // So that no member starts which could not lead.
			return err
		}
		for _, p := range g.Profiles {
			profiles = append(profiles, p.ID)
		}
	}
	m.config.Provisioner.Keep(profiles)
	m.followed = true
	return nil
}

// lead runs a fleet until ctx ends, and then stops its nodes.
func (m *Manager) lead(ctx context.Context) {
	f, tenure := newFleet(ctx, m), m.config.Members.Tenure()
	defer func() {
		m.following.Lock() // No group is added after this.
		m.followed = false
		m.following.Unlock()
		f.running.Wait()
	}()
	takeOffice := func() error {
		m.following.Lock()
		defer m.following.Unlock()
		m.followed = false
		definitions, err := m.config.Groups()
		if err == nil {
			err = f.follow(definitions)
		}
		if err == nil {
			m.office.Hold(ctx, tenure, f)
		}
		return err
	}
	for pause, err := shortestPause, takeOffice(); err != nil; pause, err = longer(pause), takeOffice() {
		if m.config.Log.Warn("compute groups cannot start yet", "error", err); !member.Pause(ctx, pause) {
			return
		}
	}
	for member.Pause(ctx, pollEvery) {
		f.reclaim(ctx)
	}
}

// Size returns a group's name, and the nodes of the cluster that a request would get now; 0 if it would run on the primary. It wakes nothing.
func (m *Manager) Size(group schema.ID) (name string, nodes int) {
	ctx, cancel := context.WithTimeout(context.Background(), member.Patience)
	defer cancel()
	answer, _ := sizeCall.AskOffice(ctx, m.config.Members, group) // Without a leader there are no nodes.
	return answer.Name, answer.Nodes
}

// Status returns the state of each group, in the catalog's order.
func (m *Manager) Status(ctx context.Context) ([]GroupStatus, error) {
	return statusCall.AskOffice(ctx, m.config.Members, member.None{})
}
