package policy_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/compute/policy"
)

func TestDecide(t *testing.T) {
	scaling := policy.Scaling{Min: 0, Max: 4, Admits: 8, Cooldown: time.Minute}
	for name, c := range map[string]struct {
		load  policy.Load
		after time.Duration // How long the load lasts before the number of clusters changes.
		want  int
	}{
		"a request wakes it":            {policy.Load{Queued: 1}, 0, 1},
		"above the maximum":             {policy.Load{Active: 6, Running: 40}, 0, 4},
		"a short queue adds one":        {policy.Load{Active: 1, Running: 8, Queued: 1}, policy.QueuePatience, 2},
		"a long queue adds several":     {policy.Load{Active: 1, Running: 8, Queued: 900}, policy.QueuePatience, 4},
		"sustained CPU":                 {policy.Load{Active: 1, Running: 2, CPU: 0.9}, policy.HotPatience, 2},
		"light load drops one":          {policy.Load{Active: 3, Running: 2, CPU: 0.2}, time.Minute, 2},
		"idleness drops all":            {policy.Load{Active: 3}, time.Minute, 0},
		"building a cache is idleness":  {policy.Load{Active: 1, CPU: 1}, time.Minute, 0},
		"one hot query gains nothing":   {policy.Load{Active: 1, Running: 1, CPU: 1}, time.Hour, 1},
		"few requests that use the CPU": {policy.Load{Active: 2, Running: 2, CPU: 0.6}, time.Hour, 2},
		"help is on its way":            {policy.Load{Active: 1, Starting: 1, Running: 8, Queued: 5}, time.Hour, 2},
	} {
		var history policy.History
		decision, after := policy.Decision{}, time.Duration(0)
		for ; ; after += time.Second {
			if decision, history = scaling.Decide(midnight.Add(after), history, c.load); decision.Reason != "" || after == time.Hour {
				break
			}
		}
		require.Equal(t, c.after, after, name)
		require.Equal(t, c.want, decision.Clusters, name)
	}
}

func TestServing(t *testing.T) {
	small, large := policy.Profile{Nodes: 2, MaxClusters: 9, Open: true}, policy.Profile{Nodes: 8, MaxClusters: 1, Open: true}
	shut, suspended, wider := large, large, large
	shut.Open, suspended.Suspended, wider.MaxClusters = false, true, 2
	require.Equal(t, 1, policy.Serving([]policy.Profile{small, large, large}))
	require.Equal(t, 1, policy.Serving([]policy.Profile{large, wider}))
	require.Equal(t, 2, policy.Serving([]policy.Profile{shut, suspended, small}))
	require.Equal(t, -1, policy.Serving([]policy.Profile{shut, suspended}))
}

func TestRoute(t *testing.T) {
	for name, c := range map[string]struct {
		clusters []policy.Cluster
		want     int
	}{
		"the first of equals":        {[]policy.Cluster{{}, {}}, 0},
		"the least loaded":           {[]policy.Cluster{{Requests: 2}, {Requests: 1}}, 1},
		"warm, with one request":     {[]policy.Cluster{{}, {Requests: 1, Warmth: 1}}, 1},
		"warm, with a heavy request": {[]policy.Cluster{{}, {Requests: 1, CPU: 1, Warmth: 1}}, 0},
		"warm, with two requests":    {[]policy.Cluster{{}, {Requests: 2, Warmth: 1}}, 0},
		"warm, and full":             {[]policy.Cluster{{Requests: 4, Warmth: 1}, {Requests: 3}}, 1},
		"all full":                   {[]policy.Cluster{{Requests: 4}, {Requests: 4}}, -1},
	} {
		require.Equal(t, c.want, policy.Route(c.clusters, 4), name)
	}
}
