// Package policy decides which profile serves a compute group, how many clusters it runs, and which of them takes a request.
//
// It reads no clock and does no I/O: time and load come in, and a decision goes out with its reason. So a
// test can replay a day without waiting for it. Package compute measures the load and carries decisions out.
package policy

import "time"

const (
	// QueuePatience is how long requests must queue before another cluster starts.
	QueuePatience = time.Second
	// HotPatience is how long the clusters must be hot before another starts.
	HotPatience = 20 * time.Second
	// LeastCooldown keeps a cooldown of 0 from stopping a cluster between one query and the next.
	LeastCooldown = 2 * time.Second

	hotCPU = 0.8
	// lightShare is how full the other clusters may be for one to go. It is far below what adds one, so the count does not flap.
	lightShare = 0.5
)

// Scaling is the bounds that a profile sets.
type Scaling struct {
	Min, Max int // Clusters.
	Admits   int // Requests that each runs at once.
	Cooldown time.Duration
}

// Load is what a group is doing. Clusters that drain are no part of it.
type Load struct {
	Active, Starting int     // Clusters.
	Running, Queued  int     // Requests.
	CPU              float64 // The mean of the active clusters, from 0 to 1.
}

// History is what one decision leaves for the next. It starts as the zero value.
type History struct {
	queueing, hot, idle spell

	// calm is a stretch without queueing, over which the use is averaged so that one busy moment does not keep a cluster.
	calm   spell
	sum    use // Over the seconds of calm.
	last   use
	lastAt time.Time
}

// use is the work of the active clusters together.
type use struct{ requests, cpu float64 }

// spell is how long a condition has held.
type spell struct{ since time.Time }

func (s *spell) observe(now time.Time, holds bool) {
	if !holds {
		s.since = time.Time{}
	} else if s.since.IsZero() {
		s.since = now
	}
}

func (s spell) lasted(now time.Time, d time.Duration) bool {
	return !s.since.IsZero() && now.Sub(s.since) >= d
}

// Decision is how many clusters should be active or starting.
type Decision struct {
	Clusters int
	Reason   string // Empty if that is as many as there are.
}

// Decide must be called whenever the load changes, and regularly in between.
func (s Scaling) Decide(now time.Time, h History, l Load) (Decision, History) {
	settled := l.Starting == 0
	h.queueing.observe(now, settled && l.Queued > 0)
	// One request runs on one cluster, so another helps only if there are more requests than clusters.
	h.hot.observe(now, settled && l.CPU >= hotCPU && l.Running > l.Active)
	h.idle.observe(now, settled && l.Running+l.Queued == 0)
	light := s.observeCalm(now, &h, l)

	d := s.choose(now, h, l, light)
	if d.Clusters == l.Active+l.Starting {
		return Decision{Clusters: d.Clusters}, h
	}
	return d, History{}
}

func (s Scaling) cooldown() time.Duration { return max(s.Cooldown, LeastCooldown) }

// observeCalm reports whether one cluster fewer would do with ease, now and on average over a cooldown.
func (s Scaling) observeCalm(now time.Time, h *History, l Load) (light bool) {
	if seconds := now.Sub(h.lastAt).Seconds(); h.calm.since.IsZero() {
		h.sum = use{}
	} else {
		h.sum = use{h.sum.requests + h.last.requests*seconds, h.sum.cpu + h.last.cpu*seconds}
	}
	h.last, h.lastAt = use{float64(l.Running), l.CPU * float64(l.Active)}, now
	if h.calm.observe(now, l.Starting+l.Queued == 0 && l.Active > 1); !h.calm.lasted(now, s.cooldown()) {
		return false
	}
	fits := func(u use, seconds float64) bool {
		room := lightShare * float64(l.Active-1) * seconds
		return u.requests <= room*float64(s.Admits) && u.cpu <= room
	}
	if !fits(h.sum, now.Sub(h.calm.since).Seconds()) {
		h.calm, h.sum = spell{now}, use{}
		return false
	}
	return fits(h.last, 1)
}

func (s Scaling) choose(now time.Time, h History, l Load, light bool) Decision {
	clusters := l.Active + l.Starting
	switch {
	case clusters < s.Min:
		return Decision{s.Min, "started its minimum of clusters"}
	case clusters > s.Max:
		return Decision{s.Max, "scaled in to its maximum"}
	case clusters == 0 && l.Queued > 0:
		return Decision{min(1, s.Max), "woke for a request"}
	case h.queueing.lasted(now, QueuePatience):
		enough := (l.Running + l.Queued + s.Admits - 1) / s.Admits
		return Decision{min(max(enough, clusters+1), s.Max), "scaled out because requests were queueing"}
	case h.hot.lasted(now, HotPatience):
		return Decision{min(clusters+1, s.Max), "scaled out because of sustained CPU"}
	case h.idle.lasted(now, s.cooldown()):
		return Decision{s.Min, "scaled in because it was idle"}
	case light:
		return Decision{max(clusters-1, s.Min), "scaled in because the load was light"}
	}
	return Decision{Clusters: clusters}
}
