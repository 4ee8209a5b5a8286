package compute

import (
	"container/list"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/compute/meter"
	"github.com/tarn-db/tarn/internal/compute/policy"
	"github.com/tarn-db/tarn/internal/compute/schedule"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

const (
	tick      = 200 * time.Millisecond
	saveEvery = 2 * time.Second

	// What has failed is tried again after a pause that doubles between these.
	shortestPause = 200 * time.Millisecond
	longestPause  = 10 * time.Second
)

func longer(pause time.Duration) time.Duration { return min(max(2*pause, shortestPause), longestPause) }

// group is the running state of a compute group.
type group struct {
	fleet *fleet
	meter *meter.Meter

	mu         sync.Mutex
	definition *catalog.ComputeGroup
	dropped    bool
	profiles   []*profile
	serving    *profile // Nil if requests go to the primary.
	overBudget bool
	history    policy.History
	reason     string   // For the serving profile's last change of scale.
	failure    *failure // Nil unless its last cluster failed to start.
	clusters   []*cluster
	scalings   []Scaling
	queue      list.List // Of *waiter.
}

// profile is a profile's definition, and whether its window is open.
type profile struct {
	catalog.ComputeProfile
	window  schedule.Window
	invalid error // Why its window cannot be read, which keeps it shut.
	open    bool
	from    time.Time // From this time, and
	until   time.Time // before this, open is right.

	// These are what requests have found of a Trino cluster.
	outage  *failure
	greeted time.Time
}

func (p *profile) isOpen(now time.Time) bool {
	if now = now.Round(0); p.invalid == nil && (now.Before(p.from) || !now.Before(p.until)) {
		p.open, p.until = p.window.At(now)
		p.from = now
	}
	return p.open
}

// shape is what makes one cluster as good as another.
type shape struct {
	profile  schema.ID
	nodes    int
	analytic bool
}

// shape is zero for no profile.
func (p *profile) shape() shape {
	if p == nil {
		return shape{}
	}
	return shape{p.ID, p.Nodes, p.Analytic}
}

// failure is why clusters cannot start, and when to try again.
type failure struct {
	err   error
	pause time.Duration
	retry time.Time
}

func newGroup(f *fleet, id schema.ID) (*group, error) {
	used, err := meter.Open(f.config.Records, id)
	return &group{fleet: f, meter: used}, err
}

func (g *group) define(definition *catalog.ComputeGroup) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if reflect.DeepEqual(g.definition, definition) {
		return
	}
	g.definition, g.profiles = definition, nil
	for _, p := range definition.Profiles {
		window, err := schedule.Parse(p.Start, p.End)
		g.profiles = append(g.profiles, &profile{ComputeProfile: p, window: window, invalid: err})
	}
	g.reconcile()
}

func (g *group) drop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dropped, g.profiles = true, nil
	g.reconcile()
}

// supervise lets time pass for the group and saves its use, until it or the fleet is gone and its clusters have stopped.
func (g *group) supervise() {
	ticker, saved, closing := time.NewTicker(tick), time.Now(), g.fleet.life.Done()
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-closing:
			closing = nil
			ticker.Reset(tick / 20)
		}
		g.mu.Lock()
		now := g.reconcile()
		name, dropped := g.definition.Name, g.dropped
		finished := len(g.clusters) == 0 && (dropped || closing == nil)
		g.mu.Unlock()

		var err error
		if finished && dropped {
			err = g.meter.Remove()
		} else if finished || now.Sub(saved) >= saveEvery {
			saved, err = now, g.meter.Save(now)
		}
		if err != nil {
			g.fleet.config.Log.Warn("the use of a compute group was not saved", "group", name, "error", err)
		}
		if finished {
			return
		}
	}
}

// reconcile brings the clusters and the queue into line with the definition and
// the time, which it returns. It follows each change to the group, under its lock.
func (g *group) reconcile() time.Time {
	now := time.Now()
	g.chooseProfile(now)
	for _, c := range g.clusters {
		// One that had to start beside others of its group starts again, when that costs no request anything.
		renew := c.cramped && c.requests == 0 && g.queue.Len() == 0 && len(g.inState(Hibernating)) == 0
		if c.shape != g.serving.shape() || renew {
			c.drain(now)
		}
	}
	g.admit(now)
	if g.serving != nil {
		g.scale(now)
	}
	if !g.available(now) {
		g.turnAway()
	}
	for _, c := range g.clusters {
		if c.state == Hibernating && c.requests == 0 {
			c.stop()
		}
	}
	g.noteScale(now)
	return now
}

func (g *group) chooseProfile(now time.Time) {
	budget := g.definition.MonthlyBudget
	g.overBudget = budget > 0 && g.meter.ThisMonth(now).NodeSeconds() >= float64(budget)
	candidates := make([]policy.Profile, len(g.profiles))
	for i, p := range g.profiles {
		candidates[i] = policy.Profile{Nodes: p.Nodes, MaxClusters: p.MaxClusters, Open: p.isOpen(now), Suspended: p.Suspended || p.Trino != nil}
	}
	var chosen *profile
	if i := policy.Serving(candidates); i >= 0 && !g.overBudget && g.fleet.life.Err() == nil {
		chosen = g.profiles[i]
	}
	if chosen.shape() != g.serving.shape() {
		g.history, g.reason, g.failure = policy.History{}, "", nil
	}
	g.serving = chosen
}

// inState returns the clusters that are in a state, oldest first.
func (g *group) inState(state ClusterState) (clusters []*cluster) {
	for _, c := range g.clusters {
		if c.state == state {
			clusters = append(clusters, c)
		}
	}
	return clusters
}

// available reports whether a request should wait for the group, rather than run on the primary.
func (g *group) available(now time.Time) bool {
	if len(g.inState(Active)) > 0 {
		return true
	}
	if c := g.awaited(); c != nil {
		return now.Sub(c.since) < StartWait
	}
	return g.serving != nil && g.failure == nil
}

// awaited returns the oldest cluster that is starting and does not follow a failure, or nil.
func (g *group) awaited() *cluster {
	for _, c := range g.inState(Deploying) {
		if !c.doubtful {
			return c
		}
	}
	return nil
}

func (g *group) scale(now time.Time) {
	active, starting := g.inState(Active), g.inState(Deploying)
	load := policy.Load{Active: len(active), Starting: len(starting), Queued: g.queue.Len()}
	for _, c := range active {
		load.Running += c.requests
		load.CPU += c.cpu() / float64(len(active))
	}
	p := g.serving
	scaling := policy.Scaling{Min: p.MinClusters, Max: p.MaxClusters, Admits: policy.Admits(p.Analytic), Cooldown: p.Cooldown}
	if g.failure != nil {
		scaling.Min = max(scaling.Min, 1) // Requests pass a failed group by, so none would wake it.
	}
	var decision policy.Decision
	decision, g.history = scaling.Decide(now, g.history, load)

	more := decision.Clusters - len(active) - len(starting)
	if g.failure != nil && more > 0 && now.Before(g.failure.retry) {
		return
	}
	if more != 0 {
		g.reason = decision.Reason
	} else if len(starting) == 0 && g.failure != nil && now.Sub(g.failure.retry) > longestPause {
		g.failure = nil // The cluster that could not start is no longer wanted.
	}
	for ; more > 0; more-- {
		g.addCluster(now)
	}
	if more < 0 {
		// Those that start go first, then the least busy, and of equals the newest.
		slices.SortStableFunc(active, func(a, b *cluster) int { return b.requests - a.requests })
		for _, c := range slices.Concat(active, starting)[decision.Clusters:] {
			c.drain(now)
		}
	}
}

// addCluster takes back a cluster that is still draining, or else starts one.
func (g *group) addCluster(now time.Time) {
	for _, c := range g.inState(Hibernating) {
		if c.shape == g.serving.shape() && c.requests > 0 && c.life.Err() == nil {
			c.state, c.since = Active, now
			g.admit(now)
			return
		}
	}
	c := newCluster(g, now)
	g.clusters = append(g.clusters, c)
	go c.run() // The group's supervisor outlasts it.
}

// fail records that a cluster could not start or go on, and stops it.
func (g *group) fail(c *cluster, err error) {
	if c.state != Hibernating {
		if g.failure == nil || g.failure.err.Error() != err.Error() {
			g.fleet.config.Log.Warn("a compute cluster cannot start", "group", g.definition.Name, "cluster", c.name(), "error", err)
		}
		pause := shortestPause
		if g.failure != nil && c.reservation != nil { // Asking for room costs nothing, unlike starting nodes.
			pause = longer(g.failure.pause)
		}
		g.failure = &failure{err: err, pause: pause, retry: time.Now().Add(pause)}
	}
	c.drain(time.Now())
	c.stop()
	g.reconcile()
}
