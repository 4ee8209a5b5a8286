package policy_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/compute/policy"
	"github.com/tarn-db/tarn/internal/compute/schedule"
)

var midnight = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC) // A Monday.

// The day's profiles. The small one is always on, and so serves whenever the other does not.
var profiles = []struct {
	name       string
	nodes      int
	start, end string
	policy.Scaling
}{
	{"night", 2, "", "", policy.Scaling{Min: 0, Max: 2, Admits: 8, Cooldown: 10 * time.Minute}},
	{"office", 8, "30 6 * * MON-FRI", "0 19 * * MON-FRI", policy.Scaling{Min: 1, Max: 4, Admits: 8, Cooldown: 15 * time.Minute}},
}

// requestsAnHour has a batch at two, a peak each side of lunch, and stragglers.
var requestsAnHour = [24]float64{0, 1, 400, 2, 0, 1, 20, 200, 900, 2200, 2400, 1500, 300, 1200, 2600, 2000, 900, 400, 100, 30, 10, 2, 0, 0}

const (
	meanWork  = 24.0 // Node-seconds.
	startTime = 5 * time.Second
)

type cluster struct {
	profile  int
	ready    time.Time
	draining bool
	work     []float64 // What each of its requests has left.
	cpu      float64
}

// change is a change of scale, or of profile.
type change struct {
	at                time.Time
	profile, from, to int
	reason            string
}

// day is a group under a seeded load, a second at a time. A cluster shares its nodes evenly among its requests.
type day struct {
	t        *testing.T
	random   *rand.Rand
	now      time.Time
	serving  int
	history  policy.History
	clusters []*cluster
	queue    []time.Time

	changes         []change
	served, arrived int
	longestWait     time.Duration
	nodeSeconds     int
}

func replay(t *testing.T, seed uint64) *day {
	d := &day{t: t, random: rand.New(rand.NewPCG(seed, 0))}
	for d.now = midnight; d.now.Before(midnight.AddDate(0, 0, 1)); d.now = d.now.Add(time.Second) {
		if d.now.Second() == 0 && d.now.Minute()%10 == 0 {
			d.chooseProfile()
		}
		if d.random.Float64() < requestsAnHour[d.now.Hour()]/3600 {
			d.queue, d.arrived = append(d.queue, d.now), d.arrived+1
		}
		d.admit()
		d.scale()
		d.work()
	}
	return d
}

func (d *day) chooseProfile() {
	var candidates []policy.Profile
	for _, p := range profiles {
		window, err := schedule.Parse(p.start, p.end)
		require.NoError(d.t, err)
		open, _ := window.At(d.now)
		candidates = append(candidates, policy.Profile{Nodes: p.nodes, MaxClusters: p.Max, Open: open})
	}
	if serving := policy.Serving(candidates); serving != d.serving {
		active, starting := d.current()
		d.changes = append(d.changes, change{d.now, d.serving, len(active) + len(starting), 0, "gave way to " + profiles[serving].name})
		for _, c := range d.clusters {
			c.draining = true
		}
		d.serving, d.history = serving, policy.History{}
	}
}

func (d *day) current() (active, starting []*cluster) {
	for _, c := range d.clusters {
		switch {
		case c.draining:
		case c.ready.After(d.now):
			starting = append(starting, c)
		default:
			active = append(active, c)
		}
	}
	return active, starting
}

func (d *day) admit() {
	for active, _ := d.current(); len(d.queue) > 0; d.queue = d.queue[1:] {
		var candidates []policy.Cluster
		for _, c := range active {
			candidates = append(candidates, policy.Cluster{Requests: len(c.work), CPU: c.cpu})
		}
		i := policy.Route(candidates, profiles[d.serving].Admits)
		if i < 0 {
			return
		}
		active[i].work = append(active[i].work, d.random.ExpFloat64()*meanWork)
		d.longestWait = max(d.longestWait, d.now.Sub(d.queue[0]))
	}
}

func (d *day) scale() {
	active, starting := d.current()
	load := policy.Load{Active: len(active), Starting: len(starting), Queued: len(d.queue)}
	for _, c := range active {
		load.Running, load.CPU = load.Running+len(c.work), load.CPU+c.cpu/float64(len(active))
	}
	p, clusters := profiles[d.serving], slices.Concat(active, starting)
	var decision policy.Decision
	decision, d.history = p.Decide(d.now, d.history, load)
	if decision.Clusters < p.Min || decision.Clusters > p.Max || (decision.Reason == "") != (decision.Clusters == len(clusters)) {
		d.t.Fatalf("at %s, with %+v: %+v", d.now, load, decision)
	}
	if decision.Reason != "" {
		d.changes = append(d.changes, change{d.now, d.serving, len(clusters), decision.Clusters, decision.Reason})
	}
	for range decision.Clusters - len(clusters) {
		d.clusters = append(d.clusters, &cluster{profile: d.serving, ready: d.now.Add(startTime)})
	}
	for _, c := range clusters[min(decision.Clusters, len(clusters)):] {
		c.draining = true
	}
}

func (d *day) work() {
	for _, c := range d.clusters {
		nodes, running, used := float64(profiles[c.profile].nodes), len(c.work), 0.0
		for i := range c.work {
			share := min(c.work[i], nodes/float64(running))
			c.work[i], used = c.work[i]-share, used+share
		}
		c.work, c.cpu = slices.DeleteFunc(c.work, func(left float64) bool { return left <= 0 }), used/nodes
		d.served, d.nodeSeconds = d.served+running-len(c.work), d.nodeSeconds+int(nodes)
	}
	d.clusters = slices.DeleteFunc(d.clusters, func(c *cluster) bool { return c.draining && len(c.work) == 0 })
}

func TestTimelineOfADay(t *testing.T) {
	datadriven.RunTest(t, "testdata/day", func(t *testing.T, data *datadriven.TestData) string {
		var seed uint64
		data.ScanArgs(t, "seed", &seed)
		d, out := replay(t, seed), strings.Builder{}
		for _, c := range d.changes {
			fmt.Fprintf(&out, "%s %-6s %d > %d %s\n", c.at.Format(time.TimeOnly), profiles[c.profile].name, c.from, c.to, c.reason)
		}
		fmt.Fprintf(&out, "%d requests, none queued for more than %s; %d node-hours\n", d.served, d.longestWait, d.nodeSeconds/3600)
		return out.String()
	})
}

func TestEveryDayKeepsThePromises(t *testing.T) {
	const unscaled = (4*8*12.5 + 2*2*11.5) * 3600 // The node-seconds of each profile's maximum.
	for seed := range uint64(12) {
		d := replay(t, seed)
		require.Equal(t, d.arrived, d.served, "seed %d: each request is served, however clusters come and go", seed)
		require.Empty(t, d.clusters, "seed %d: the day ends asleep", seed)
		require.Less(t, d.longestWait, 3*time.Minute, "seed %d", seed)
		require.Less(t, float64(d.nodeSeconds), 0.8*unscaled, "seed %d", seed)
		require.Less(t, len(d.changes), 60, "seed %d", seed)
		for i, c := range d.changes[1:] {
			if last := d.changes[i]; c.to < c.from && strings.HasPrefix(c.reason, "scaled") {
				require.GreaterOrEqual(t, c.at.Sub(last.at), profiles[c.profile].Cooldown, "seed %d: it flaps at %s", seed, c.at)
			}
		}
	}
}
