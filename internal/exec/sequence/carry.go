package sequence

import (
	"maps"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Taken is the numbers that a connection has last taken, in a form that another member can take over.
type Taken struct {
	Current  map[schema.ID]int64
	Last     schema.ID
	Identity int64
}

// Update makes t the session's numbers, and reports whether that has changed it.
func (s *Session) Update(t *Taken) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.uses) == 0 && len(t.Current) == 0 {
		return false
	}
	had := len(t.Current)
	maps.DeleteFunc(t.Current, func(id schema.ID, _ int64) bool { return s.uses[id] == nil || !s.uses[id].hasCurrent })
	changed = len(t.Current) != had
	for id, u := range s.uses {
		if n, known := t.Current[id]; u.hasCurrent && (!known || n != u.current) {
			if t.Current == nil {
				t.Current = map[schema.ID]int64{}
			}
			t.Current[id], changed = u.current, true
		}
	}
	var last schema.ID
	if s.last != nil {
		last = s.last.relation.ID
	}
	changed = changed || t.Last != last || t.Identity != s.identity.first
	t.Last, t.Identity = last, s.identity.first
	return changed
}

// Adopt gives a new session the numbers that another had.
func (s *Session) Adopt(t Taken) {
	s.uses = map[schema.ID]*use{}
	for id, n := range t.Current {
		s.uses[id] = &use{relation: &schema.Relation{ID: id}, current: n, hasCurrent: true} // Its first use reads the rest.
	}
	s.last, s.identity = s.uses[t.Last], drawn{first: t.Identity}
}
