package policy

// Admits is how many requests a cluster runs at once. An analytic one gives fewer of them more memory.
func Admits(analytic bool) int {
	if analytic {
		return 4
	}
	return 8
}

// Profile is one of a group's profiles, at some time.
type Profile struct {
	Nodes, MaxClusters int
	Open, Suspended    bool // Open says that the time is within its window.
}

// Serving returns the index of the profile that gets the group's requests, or -1. It is the active one
// with the largest clusters; of equals, that which may have the most of them, and then the first.
func Serving(profiles []Profile) int {
	best := -1
	for i, p := range profiles {
		if !p.Open || p.Suspended {
			continue
		}
		if best < 0 || p.Nodes > profiles[best].Nodes || p.Nodes == profiles[best].Nodes && p.MaxClusters > profiles[best].MaxClusters {
			best = i
		}
	}
	return best
}

// Cluster is an active cluster, as one request sees it.
type Cluster struct {
	Requests int
	CPU      float64 // From 0 to 1.
	Warmth   float64 // The share of the request's tables that it has read before.
}

// warmthWorth is a warm cache's worth in requests. It outweighs one other request, unless that keeps the CPU busy.
const warmthWorth = 1.5

// Route returns the index of the cluster that takes a request, or -1 if all are full. The
// first of equals takes it, so that the last fall idle and can be stopped.
func Route(clusters []Cluster, admits int) int {
	best, least := -1, 0.0
	for i, c := range clusters {
		cost := float64(c.Requests)*(1+c.CPU) - warmthWorth*c.Warmth
		if c.Requests < admits && (best < 0 || cost < least) {
			best, least = i, cost
		}
	}
	return best
}
