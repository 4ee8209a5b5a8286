package governor

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/workload/tier"
)

// client sends queries one after another to a simulated machine.
type client struct {
	class   tier.Class
	threads float64
	query   time.Duration // The processor time of each; 0 if it never ends.

	claim      claim
	used, done time.Duration
}

// simulate returns the cores that each client has had. The system divides them evenly among the threads that may run.
func simulate(q *queue, cores int, length time.Duration, clients ...*client) (had []float64) {
	for _, c := range clients {
		if c.used = 0; c.claim.weight == 0 {
			c.claim = q.enter(c.class)
		}
	}
	for range length / tick {
		var claims []*claim
		for _, c := range clients {
			c.claim.workers, claims = c.threads, append(claims, &c.claim)
		}
		q.decide(claims, cores, false)
		running, threads := slices.DeleteFunc(slices.Clone(clients), func(c *client) bool { return !c.claim.workersRun }), 0.0
		for _, c := range running {
			threads += c.threads
		}
		for _, c := range running {
			cpu := time.Duration(float64(tick) * c.threads * min(float64(cores)/threads, 1))
			c.claim.serve(cpu, cores)
			if c.used, c.done = c.used+cpu, c.done+cpu; c.query > 0 && c.done >= c.query {
				q.leave(&c.claim)
				c.claim, c.done = q.enter(c.class), 0
			}
		}
	}
	for _, c := range clients {
		had = append(had, float64(c.used)/float64(length))
	}
	return had
}

func TestShares(t *testing.T) {
	of := func(level tier.Tier, threads float64, query time.Duration) *client {
		return &client{class: tier.Class{Tier: level, Workload: uint64(level)}, threads: threads, query: query}
	}
	slg := func(workload uint64, share int) *client {
		return &client{class: tier.Class{Tier: tier.SLG, Workload: workload, CPUShare: share}, threads: 15}
	}
	const short = 300 * time.Millisecond
	for name, c := range map[string]struct {
		clients []*client
		cores   []float64 // Of 15.
	}{
		"timeshare":                     {[]*client{of(tier.Top, 15, 0), of(tier.High, 15, 0), of(tier.Medium, 15, 0), of(tier.Low, 15, 0)}, []float64{8, 4, 2, 1}},
		"short queries gain nothing":    {[]*client{of(tier.Top, 15, 0), of(tier.High, 15, short), of(tier.Medium, 15, 0), of(tier.Low, 15, short)}, []float64{8, 4, 2, 1}},
		"a share is for each request":   {[]*client{of(tier.Low, 15, 0), of(tier.Low, 15, 0), of(tier.Top, 15, 0)}, []float64{1.5, 1.5, 12}},
		"what one cannot use flows on":  {[]*client{of(tier.Top, 1, 0), of(tier.Medium, 14, 0), of(tier.Low, 14, 0)}, []float64{1, 9.33, 4.67}},
		"nobody waits while cores idle": {[]*client{of(tier.Top, 5, 0), of(tier.Low, 5, 0)}, []float64{5, 5}},
		"an SLG divides its share":      {[]*client{slg(7, 40), slg(7, 40), slg(8, 20), of(tier.Top, 15, 0)}, []float64{3, 3, 3, 6}},
		"SLGs that promise too much":    {[]*client{slg(7, 90), slg(8, 90), of(tier.Low, 15, 0)}, []float64{7.125, 7.125, 0.75}},
		"tactical work starves nobody":  {[]*client{of(tier.Tactical, 15, 0), of(tier.Low, 15, 0)}, []float64{14.25, 0.75}},
	} {
		t.Run(name, func(t *testing.T) {
			require.InEpsilonSlice(t, c.cores, simulate(&queue{}, 15, time.Minute, c.clients...), 0.1)
		})
	}
}

func TestANewRequestPassesLongOnes(t *testing.T) {
	var q queue
	var all []*client
	for range 8 {
		all = append(all, &client{threads: 2})
	}
	simulate(&q, 2, time.Second, all...)
	require.Equal(t, 2.0, simulate(&q, 2, 50*time.Millisecond, append(all, &client{threads: 2})...)[8])
}

func TestGoroutinesTakeCoresFromWorkersOnlyWhileSomeAreReserved(t *testing.T) {
	for _, c := range []struct {
		cores, goroutines, forWorkers int
		strict                        bool
	}{{1, 1, 0, true}, {3, 3, 0, true}, {7, 3, 4, true}, {2, 3, 2, false}} {
		load := &claim{workers: 8, goroutines: 3}
		require.Equal(t, c.forWorkers, new(queue).decide([]*claim{load}, c.cores, c.strict))
		require.Equal(t, c.goroutines, load.goroutinesRun)
		require.Equal(t, c.forWorkers > 0, load.workersRun)
	}
}

func TestReservationFollowsDemand(t *testing.T) {
	// Requests arrive in every nth tick, so many times. The results are the most cores that were reserved, and for how long after the last.
	play := func(machine, every, times int, load float64) (most int, after time.Duration) {
		var r reservation
		for i := range every*(times-1) + 1 {
			r.observe(tick, i%every == 0, time.Duration(load*float64(tick)), machine)
			most = max(most, r.cores)
		}
		for ; r.cores > 0; after += tick {
			r.observe(tick, false, 0, machine)
		}
		return most, after
	}
	for name, c := range map[string]struct {
		machine, every, times int
		load                  float64
		cores                 int
		after                 time.Duration
	}{
		"a stray lookup":    {2, 1, 1, 0.01, 0, 0},
		"two a second":      {2, 50, 20, 0.01, 0, 0},
		"a burst":           {2, 1, 3, 0.1, 1, 280 * time.Millisecond},
		"a steady flow":     {16, 1, 500, 0.1, 1, time.Second},
		"a heavier flow":    {16, 1, 500, 1.9, 4, time.Second},
		"a flood":           {16, 1, 500, 15, 12, time.Second},
		"a flood, on two":   {2, 1, 500, 2, 1, time.Second},
		"one core is whole": {1, 1, 500, 0.5, 0, 0},
	} {
		cores, after := play(c.machine, c.every, c.times, c.load)
		require.Equal(t, c.cores, cores, name)
		require.Equal(t, c.after, after, name)
	}
}
