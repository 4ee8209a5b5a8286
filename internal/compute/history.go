package compute

import "time"

// maxScalings is how many changes of scale a group remembers.
const maxScalings = 500

// Scale counts a group's clusters in each state, and the nodes of them all.
type Scale struct{ Starting, Active, Draining, Nodes int }

// Scaling is a change in a group's scale.
type Scaling struct {
	Scale
	At      time.Time
	Profile string // Empty if none takes the group's queries.
	Reason  string
}

// noteScale records the group's scale if that has changed.
func (g *group) noteScale(now time.Time) {
	var scale, last Scale
	for _, c := range g.clusters {
		if c.reservation == nil { // It is only a try for room.
			continue
		}
		switch scale.Nodes += c.shape.nodes; c.state {
		case Deploying:
			scale.Starting++
		case Active:
			scale.Active++
		case Hibernating:
			scale.Draining++
		}
	}
	if n := len(g.scalings); n > 0 {
		last = g.scalings[n-1].Scale
	}
	if scale == last {
		return
	}
	change := Scaling{Scale: scale, At: now}
	if g.serving != nil {
		change.Profile, change.Reason = g.serving.Name, g.reason
	} else if len(g.profiles) > 0 {
		_, change.Reason = g.stateOf(g.profiles[0])
	}
	// Only appending leaves intact what an earlier status holds.
	g.scalings = append(g.scalings[max(0, len(g.scalings)-maxScalings+1):], change)
}
