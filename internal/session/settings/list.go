package settings

import (
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/activity"
)

var sortedNames = slices.Sorted(maps.Keys(definitions))

// All yields the built-in settings by name, but for those that say who the session is.
func (s *Settings) All() iter.Seq[activity.Setting] {
	return func(yield func(activity.Setting) bool) {
		for _, name := range sortedNames {
			if d := definitions[name]; !d.identity && !yield(s.entry(name, d)) {
				return
			}
		}
	}
}

func (s *Settings) entry(name string, d definition) activity.Setting {
	bare := func(v value) string {
		if d.unit == "" {
			return v.text
		}
		return strconv.FormatInt(v.parsed.(int64), 10)
	}
	now, _ := s.lookup(name)
	reset, _ := s.initial(name)
	builtIn := defaults[name]
	if d.perTransaction {
		builtIn = defaults["default_"+name]
	}
	return activity.Setting{
		Name: spelling(name), About: d.about, Shown: now.text, Value: bare(now), Reset: bare(reset), Default: bare(builtIn),
		Unit: d.unit, Kind: d.kind, Source: s.source(name), Choices: d.choices, ReadOnly: d.parse == nil,
	}
}

func (s *Settings) source(name string) string {
	_, local := s.local[name]
	if _, set := s.session[name]; set || local {
		return "session"
	}
	if start, ok := s.startup[name]; ok {
		return start.source
	}
	return "default"
}
