// Package settings holds what SET changes and SHOW prints for one connection.
//
// A value that Tarn would not honour is refused, never stored and ignored.
package settings

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// value is a setting as SHOW prints it, and as the server uses it.
type value struct {
	text   string
	parsed any
}

// State is the settings at one moment. Its maps are replaced, never changed, so saving one is free.
type State struct {
	session, local map[string]value
	version        uint64 // Equal versions mean equal settings.
}

// inForce is the values that every statement needs, as of one version.
type inForce struct {
	version                       uint64
	zone                          *time.Location
	searchPath                    []string
	statementTimeout, lockTimeout time.Duration
	readOnly, repeatableRead      bool
}

// Settings are one connection's. Names are kept in lower case.
type Settings struct {
	State
	startup                   map[string]value // What RESET returns to, where that is not the default.
	reported                  map[string]string
	versions, reportedVersion uint64
	known                     inForce
}

// New returns the settings that a client asked for when it connected.
func New(user string, startup map[string]string) (*Settings, error) {
	s := &Settings{reported: map[string]string{}}
	asked, err := commandLine(startup["options"])
	if err != nil {
		return nil, err
	}
	maps.Copy(asked, startup)
	delete(asked, "options")
	for name, text := range asked {
		if err := s.assign(strings.ToLower(name), text, false); err != nil {
			return nil, err
		}
	}
	s.startup, s.State = with(s.session, "session_authorization", value{text: user}), State{}
	s.changed()
	return s, nil
}

// commandLine reads settings given as "-c name=value" or "--name=value", in which a backslash protects a space.
func commandLine(options string) (map[string]string, error) {
	asked := map[string]string{}
	for word := range strings.FieldsSeq(strings.ReplaceAll(options, `\ `, "\x00")) {
		if word == "-c" {
			continue
		}
		name, text, ok := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(word, "--"), "-c"), "=")
		if !ok {
			return nil, sqlerr.New(sqlerr.SyntaxError, "connection option %q is not of the form -c name=value", word)
		}
		asked[strings.ReplaceAll(name, "-", "_")] = strings.ReplaceAll(text, "\x00", " ")
	}
	return asked, nil
}

func with(values map[string]value, name string, v value) map[string]value {
	changed := map[string]value{}
	maps.Copy(changed, values)
	changed[name] = v
	return changed
}

func (s *Settings) lookup(name string) (value, bool) {
	for _, layer := range [...]map[string]value{s.local, s.session} {
		if v, ok := layer[name]; ok {
			return v, true
		}
	}
	return s.initial(name)
}

func (s *Settings) initial(name string) (value, bool) {
	if v, ok := s.startup[name]; ok {
		return v, true
	}
	if definitions[name].perTransaction {
		return s.lookup("default_" + name)
	}
	v, ok := defaults[name]
	return v, ok
}

func parsed[T any](s *Settings, name string) T {
	v, _ := s.lookup(name)
	return v.parsed.(T)
}

func unknown(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "there is no setting named %q", name).WithHint("SHOW ALL lists the settings.")
}

// Get returns a setting's name as it is usually spelled, and its value.
func (s *Settings) Get(name string) (spelled, text string, err error) {
	name = strings.ToLower(name)
	v, ok := s.lookup(name)
	if !ok {
		return "", "", unknown(name)
	}
	return spelling(name), v.text, nil
}

// All yields every built-in setting, by name.
func (s *Settings) All() iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		for _, name := range slices.Sorted(maps.Keys(definitions)) {
			if v, _ := s.lookup(name); !yield(spelling(name), v.text) {
				return
			}
		}
	}
}

// Set changes a setting, until the transaction ends if local. No values means the initial one.
func (s *Settings) Set(name string, values []string, local bool) error {
	name = strings.ToLower(name)
	if len(values) == 0 {
		v, _ := s.initial(name)
		return s.assign(name, v.text, local)
	}
	if quote := definitions[name].quote; quote != nil {
		values = slices.Clone(values)
		for i, item := range values {
			values[i] = quote(item)
		}
	}
	return s.assign(name, strings.Join(values, ", "), local)
}

// SetText changes a setting to a value written as SHOW prints it.
func (s *Settings) SetText(name, text string, local bool) error {
	return s.assign(strings.ToLower(name), text, local)
}

func (s *Settings) assign(name, text string, local bool) error {
	d, builtIn := definitions[name]
	v := value{text: text}
	switch {
	case !builtIn && !strings.Contains(name, "."):
		return unknown(name)
	case builtIn && d.parse == nil:
		return sqlerr.New(sqlerr.CannotChangeSetting, "setting %q cannot be changed", name)
	case builtIn:
		var err error
		if v, err = d.parse(text); err != nil {
			refusal := *sqlerr.From(err)
			refusal.Message = "setting " + spelling(name) + ": " + refusal.Message
			return &refusal
		}
	}
	// A new default is for later transactions: this one keeps the mode that it has.
	if mode := strings.TrimPrefix(name, "default_"); mode != name && definitions[mode].perTransaction {
		current, _ := s.lookup(mode)
		s.local = with(s.local, mode, current)
	}
	if _, shadowed := s.local[name]; shadowed || local || d.perTransaction {
		s.local = with(s.local, name, v)
	}
	if !local && !d.perTransaction {
		s.session = with(s.session, name, v)
	}
	s.changed()
	return nil
}

func (s *Settings) changed() {
	s.versions++
	s.version = s.versions
}

// Version returns a number that changes whenever a setting may have.
func (s *Settings) Version() uint64 { return s.version }

func (s *Settings) now() *inForce {
	if s.known.version != s.version {
		s.known = inForce{
			version: s.version, zone: parsed[*time.Location](s, "timezone"), searchPath: parsed[[]string](s, "search_path"),
			statementTimeout: parsed[time.Duration](s, "statement_timeout"), lockTimeout: parsed[time.Duration](s, "lock_timeout"),
			readOnly: parsed[bool](s, "transaction_read_only"), repeatableRead: parsed[bool](s, "transaction_isolation"),
		}
	}
	return &s.known
}

// ResetAll returns every setting but the transaction's modes to its initial value.
func (s *Settings) ResetAll() {
	modes := map[string]value{}
	for name, d := range definitions {
		if d.perTransaction {
			modes[name], _ = s.lookup(name)
		}
	}
	s.State = State{local: modes}
	s.changed()
}

// Save returns the state, for [Settings.Restore].
func (s *Settings) Save() State { return s.State }

// Restore undoes the changes since a state was saved.
func (s *Settings) Restore(saved State) { s.State = saved }

// EndTransaction forgets the local values.
func (s *Settings) EndTransaction() {
	if s.local != nil {
		s.local = nil
		s.changed()
	}
}

// Report tells the client each setting that it tracks and has not yet been told.
func (s *Settings) Report(tell func(name, value string)) {
	if s.reportedVersion == s.version {
		return
	}
	s.reportedVersion = s.version
	for _, name := range tracked {
		v, _ := s.lookup(name)
		if told, ok := s.reported[name]; !ok || told != v.text {
			s.reported[name] = v.text
			tell(spelling(name), v.text)
		}
	}
}

// Zone is the session's time zone.
func (s *Settings) Zone() *time.Location { return s.now().zone }

// SearchPath lists the schemas in which a bare name is sought.
func (s *Settings) SearchPath() []string { return s.now().searchPath }

// StatementTimeout is how long a statement may run; 0 if there is no limit.
func (s *Settings) StatementTimeout() time.Duration { return s.now().statementTimeout }

// LockTimeout is how long a statement may wait for one lock; 0 if there is no limit.
func (s *Settings) LockTimeout() time.Duration { return s.now().lockTimeout }

// ReadOnly reports whether the transaction may not write.
func (s *Settings) ReadOnly() bool { return s.now().readOnly }

// RepeatableRead reports whether the transaction keeps one snapshot.
func (s *Settings) RepeatableRead() bool { return s.now().repeatableRead }

// Shows reports whether the client wants messages of that severity.
func (s *Settings) Shows(severity string) bool {
	return slices.Index(severities, strings.ToLower(severity)) >= parsed[int](s, "client_min_messages")
}
