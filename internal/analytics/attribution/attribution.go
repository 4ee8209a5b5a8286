// Package attribution shares the credit for each conversion among the events since the conversion before it.
package attribution

import "slices"

// Role is what an event means to an attribution.
type Role int

// An optional event earns credit only if no regular one does. An excluded event is as if it had not happened.
const (
	Regular Role = iota
	Conversion
	Excluded
	Optional
)

// Tables are the contents of an attribution's DIMENSION inputs. A model has its rows in order.
type Tables struct {
	Conversions, Excluded, Optional []string
	FirstModel, SecondModel         []string
}

// Rules are checked tables and a window.
type Rules struct {
	window        Window
	roles         map[string]Role
	first, second *model
}

// New checks that the tables and the window fit together.
func New(t Tables, window Window) (_ *Rules, err error) {
	r := &Rules{window: window, roles: map[string]Role{}}
	if len(t.Conversions) == 0 {
		return nil, invalid("ConversionEventTable has no events")
	}
	for role, events := range [][]string{Conversion: t.Conversions, Excluded: t.Excluded, Optional: t.Optional} {
		for _, event := range events {
			if earlier := r.roles[event]; earlier != Regular && earlier != Role(role) {
				return nil, invalid("event %q is in more than one of ConversionEventTable, ExcludedEventTable and OptionalEventTable", event)
			}
			r.roles[event] = Role(role)
		}
	}
	if r.first, err = r.load("FirstModelTable", t.FirstModel); err != nil {
		return nil, err
	}
	if r.first.kind == eventOptional {
		return nil, invalid("an EVENT_OPTIONAL model must be the SecondModelTable, after an EVENT_REGULAR one")
	}
	if t.SecondModel == nil {
		return r, nil
	}
	if r.second, err = r.load("SecondModelTable", t.SecondModel); err != nil {
		return nil, err
	}
	if r.first.kind == segmentSeconds && r.second.kind == segmentRows {
		r.first, r.second = r.second, r.first
	}
	if pair := [2]string{r.first.kind, r.second.kind}; pair != [2]string{eventRegular, eventOptional} && pair != [2]string{segmentRows, segmentSeconds} {
		return nil, invalid("two models must be EVENT_REGULAR and EVENT_OPTIONAL, or SEGMENT_ROWS and SEGMENT_SECONDS, not %s and %s", pair[0], pair[1])
	}
	return r, nil
}

func (r *Rules) load(table string, rows []string) (*model, error) {
	m, err := parseModel(table, rows)
	if err != nil {
		return nil, err
	}
	if m.kind == segmentRows && m.reach() != r.window.Rows {
		return nil, invalid("the segments of %s cover %d rows, so WindowSize must have rows:%[2]d", table, m.reach())
	}
	if m.kind == segmentSeconds && m.reach() != r.window.Seconds {
		return nil, invalid("the segments of %s cover %d seconds, so WindowSize must have seconds:%[2]d", table, m.reach())
	}
	for _, rule := range m.rules {
		if role := r.roles[rule.event]; m.kind == eventRegular && role != Regular {
			return nil, invalid("%s has a rule for %q, which is a conversion, excluded or optional event", table, rule.event)
		} else if m.kind == eventOptional && role != Optional {
			return nil, invalid("%s has a rule for %q, which is not in OptionalEventTable", table, rule.event)
		}
	}
	return m, nil
}

// RoleOf returns the role of an event.
func (r *Rules) RoleOf(event string) Role { return r.roles[event] }

// Event is something that happened before a conversion, and is not excluded.
type Event struct {
	Name   string
	Age    float64 // In seconds before the conversion.
	Credit float64
}

// Credit sets the credit of the events, oldest first, that led to one conversion. If any earns some, it adds up to 1.
func (r *Rules) Credit(events []Event) {
	if r.window.Seconds > 0 {
		for len(events) > 0 && events[0].Age > float64(r.window.Seconds) {
			events = events[1:]
		}
	}
	cutByRows := r.window.Rows > 0 && int64(len(events)) > r.window.Rows
	if cutByRows {
		events = events[int64(len(events))-r.window.Rows:]
	}
	regular, optional := r.first, r.first
	switch {
	case r.second == nil:
	case r.second.kind == eventOptional:
		optional = r.second
	case !cutByRows: // Of two models of segments, that of the stricter limit applies.
		regular, optional = r.second, r.second
	}
	if !r.apply(regular, Regular, events) {
		r.apply(optional, Optional, events)
	}
}

// apply credits the events that have a role, and reports whether any earned something. The weight of a rule that
// finds no event goes to the other rules, in proportion.
func (r *Rules) apply(m *model, role Role, events []Event) bool {
	total := 0.0
	var chosen []*Event
	var weights []float64
	var from int64
	for _, rule := range m.rules {
		chosen, weights = chosen[:0], weights[:0]
		for i, e := range slices.Backward(events) {
			if r.roles[e.Name] == role && m.covers(rule, from, e, int64(len(events)-i)) {
				chosen = append(chosen, &events[i])
			}
		}
		from = rule.reach
		sum := 0.0
		for rank, e := range chosen {
			weights = append(weights, rule.spread(rank, len(chosen), e.Age-chosen[0].Age))
			sum += weights[rank]
		}
		if sum == 0 {
			continue
		}
		for rank, e := range chosen {
			e.Credit = rule.weight * weights[rank] / sum
		}
		total += rule.weight
	}
	for i := 0; i < len(events) && total > 0; i++ {
		events[i].Credit /= total
	}
	return total > 0
}

// covers reports whether a rule, whose segment begins at from, is for an event that is some rows before the conversion.
func (m *model) covers(r rule, from int64, e Event, rows int64) bool {
	switch m.kind {
	case segmentRows:
		return from < rows && rows <= r.reach
	case segmentSeconds:
		return (from == 0 || float64(from) < e.Age) && e.Age <= float64(r.reach)
	}
	return m.kind == simple || e.Name == r.event
}
