// Package settings holds what SET changes and SHOW prints for one connection.
//
// A value that could change a result and that Tarn would not honour is refused, never stored and ignored.
package settings

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// maxNamed bounds the settings that a session has given values, its own included.
const maxNamed = 1000

// value is a setting as SHOW prints it, and as the server uses it.
type value struct {
	text   string
	parsed any
}

type startValue struct {
	value
	source string
}

// Identity is a role as it was when the session took it.
type Identity struct {
	ID        schema.ID
	Name      string
	Superuser bool
}

// Become decides whether "role" or "session_authorization" may be given the name of a role, and finds that role.
type Become func(setting, name string) (Identity, error)

// State is the settings at one moment. Its maps are replaced, never changed, so saving one is free.
type State struct {
	session, local map[string]value
	version        uint64 // Equal versions mean equal settings.
}

// Timeouts are 0 where there is no limit.
type Timeouts struct{ Statement, Lock, Transaction, Idle, IdleInTransaction time.Duration }

// inForce is the values that every statement needs, as of one version.
type inForce struct {
	version                               uint64
	zone                                  *time.Location
	searchPath                            []string
	dialect                               dialect.Dialect
	timeouts                              Timeouts
	user, role                            Identity
	readOnly, repeatableRead, rowSecurity bool
}

// Settings are one connection's. Names are kept in lower case.
type Settings struct {
	State
	startup                   map[string]startValue // What RESET returns to, where that is not the default.
	become                    Become
	checkGroup                func(name string) error
	reported                  [len(tracked)]string
	versions, reportedVersion uint64
	known                     inForce
}

// New returns the built-in settings of a user who has logged in. checkGroup decides whether a compute group may be chosen.
func New(user Identity, become Become, checkGroup func(name string) error) *Settings {
	s := &Settings{become: become, checkGroup: checkGroup, startup: map[string]startValue{sessionUser: {value: value{user.Name, user}}}}
	s.changed()
	return s
}

func with(values map[string]value, name string, v value) map[string]value {
	changed := map[string]value{}
	maps.Copy(changed, values)
	changed[name] = v
	return changed
}

func (s *Settings) lookup(name string) (value, bool) {
	if name == isSuperuser {
		return value{text: OnOff(s.now().role.Superuser)}, true
	}
	for _, layer := range [...]map[string]value{s.local, s.session} {
		if v, ok := layer[name]; ok {
			return v, true
		}
	}
	return s.initial(name)
}

func (s *Settings) initial(name string) (value, bool) {
	if v, ok := s.startup[name]; ok {
		return v.value, true
	}
	if definitions[name].perTransaction {
		return s.lookup("default_" + name)
	}
	v, ok := defaults[name]
	return v, ok
}

func parsed[T any](s *Settings, name string) T {
	v, _ := s.lookup(name)
	t, _ := v.parsed.(T)
	return t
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

// Set changes a setting, until the transaction ends if local. No values means the initial one.
func (s *Settings) Set(name string, values []string, local bool) error {
	name = strings.ToLower(name)
	if len(values) > 0 {
		return s.assign(name, join(name, values), local)
	}
	v, _ := s.initial(name)
	if name == sessionUser { // It needs no leave, and the user's name may have changed.
		s.store(name, v, local)
		s.store(role, defaults[role], local)
		return s.Set(role, nil, local)
	}
	if name == computeGroup { // Each request tests it.
		s.store(name, v, local)
		return nil
	}
	return s.assign(name, v.text, local)
}

func join(name string, values []string) string {
	if quote := definitions[name].quote; quote != nil {
		values = slices.Clone(values)
		for i, item := range values {
			values[i] = quote(item)
		}
	}
	return strings.Join(values, ", ")
}

// SetText changes a setting to a value written as SHOW prints it.
func (s *Settings) SetText(name, text string, local bool) error {
	return s.assign(strings.ToLower(name), text, local)
}

var customName = regexp.MustCompile(`^[\pL_][\pL\d_$]*(\.[\pL_][\pL\d_$]*)+$`)

func parse(name, text string) (value, error) {
	d, builtIn := definitions[name]
	switch {
	case !builtIn && !strings.Contains(name, "."):
		return value{}, unknown(name)
	case !builtIn && !customName.MatchString(name):
		return value{}, sqlerr.New(sqlerr.InvalidName, "%q cannot name a setting", name).WithHint("Use simple names with dots between them.")
	case !builtIn:
		return value{text: text}, nil
	case d.parse == nil:
		return value{}, sqlerr.New(sqlerr.CannotChangeSetting, "setting %q cannot be changed", name)
	}
	v, err := d.parse(text)
	if err != nil {
		refusal := *sqlerr.From(err)
		refusal.Message = "setting " + spelling(name) + ": " + refusal.Message
		return v, &refusal
	}
	return v, nil
}

func (s *Settings) assign(name, text string, local bool) error {
	v, err := parse(name, text)
	if err != nil {
		return err
	}
	if name == sessionUser || name == role && text != noRole {
		if v.parsed, err = s.become(name, text); err != nil {
			return err
		}
	}
	if name == computeGroup && v.text != catalog.DefaultGroup && v.text != catalog.NoGroup {
		if err := s.checkGroup(v.text); err != nil {
			return err
		}
	}
	if _, exists := s.initial(name); !exists {
		if len(s.startup) >= maxNamed {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session cannot have more than %d settings of its own", maxNamed)
		}
		s.startup[name] = startValue{} // As in PostgreSQL, it is empty rather than unknown once its value has gone.
	}
	// A new default is for later transactions: this one keeps the mode that it has.
	if mode := strings.TrimPrefix(name, "default_"); mode != name && definitions[mode].perTransaction {
		current, _ := s.lookup(mode)
		s.store(mode, current, true)
	}
	if s.store(name, v, local || definitions[name].perTransaction); name == sessionUser {
		s.store(role, defaults[role], local)
	}
	return nil
}

func (s *Settings) store(name string, v value, local bool) {
	if _, shadowed := s.local[name]; shadowed || local {
		s.local = with(s.local, name, v)
	}
	if !local {
		s.session = with(s.session, name, v)
	}
	s.changed()
}

func (s *Settings) changed() {
	s.versions++
	s.version = s.versions
}

// Version returns a number that changes whenever a setting may have.
func (s *Settings) Version() uint64 { return s.version }

func (s *Settings) now() *inForce {
	if s.known.version != s.version {
		s.learn()
	}
	return &s.known
}

func (s *Settings) learn() {
	limit := func(name string) time.Duration { return time.Duration(parsed[int64](s, name)) * time.Millisecond }
	user := parsed[Identity](s, sessionUser)
	s.known = inForce{
		version: s.version, zone: parsed[*time.Location](s, "timezone"), searchPath: parsed[[]string](s, "search_path"),
		dialect: parsed[dialect.Dialect](s, "dialect"),
		timeouts: Timeouts{
			Statement: limit("statement_timeout"), Lock: limit("lock_timeout"), Transaction: limit("transaction_timeout"),
			Idle: limit("idle_session_timeout"), IdleInTransaction: limit("idle_in_transaction_session_timeout"),
		},
		user: user, role: cmp.Or(parsed[Identity](s, role), user), rowSecurity: parsed[bool](s, "row_security"),
		readOnly: parsed[bool](s, "transaction_read_only"), repeatableRead: parsed[bool](s, "transaction_isolation"),
	}
}

// ResetAll returns every setting to its initial value, but for the transaction's modes and who the session is.
func (s *Settings) ResetAll() {
	identityIn := func(layer map[string]value) map[string]value {
		kept := map[string]value{}
		for name, v := range layer {
			if definitions[name].identity {
				kept[name] = v
			}
		}
		return kept
	}
	reset := State{session: identityIn(s.session), local: identityIn(s.local)}
	for name, d := range definitions {
		if d.perTransaction {
			reset.local[name], _ = s.lookup(name)
		}
	}
	s.State = reset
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
	for i, name := range tracked {
		if v, _ := s.lookup(name); s.reportedVersion == 0 || s.reported[i] != v.text {
			s.reported[i] = v.text
			tell(spelling(name), v.text)
		}
	}
	s.reportedVersion = s.version
}

// Role names the role whose rights statements have: the one that SET ROLE chose, or else the session user.
func (s *Settings) Role() string { return s.now().role.Name }

// RoleID is the id of that role. Unlike its name, it cannot come to mean another.
func (s *Settings) RoleID() schema.ID { return s.now().role.ID }

// SessionUser names the user who logged in, or whom SET SESSION AUTHORIZATION chose.
func (s *Settings) SessionUser() string { return s.now().user.Name }

// SessionUserID is the id of that user.
func (s *Settings) SessionUserID() schema.ID { return s.now().user.ID }

// Zone is the session's time zone.
func (s *Settings) Zone() *time.Location { return s.now().zone }

// Dialect is that of the next request.
func (s *Settings) Dialect() dialect.Dialect { return s.now().dialect }

// SearchPath lists the schemas in which a bare name is sought.
func (s *Settings) SearchPath() []string { return s.now().searchPath }

// Timeouts returns the limits on time, which are good until a setting changes.
func (s *Settings) Timeouts() *Timeouts { return &s.now().timeouts }

// LockTimeout is how long a statement may wait for one lock; 0 if there is no limit.
func (s *Settings) LockTimeout() time.Duration { return s.now().timeouts.Lock }

// ReadOnly reports whether the transaction may not write.
func (s *Settings) ReadOnly() bool { return s.now().readOnly }

// RepeatableRead reports whether the transaction keeps one snapshot.
func (s *Settings) RepeatableRead() bool { return s.now().repeatableRead }

// RowSecurity is false if a statement that policies would filter must fail instead.
func (s *Settings) RowSecurity() bool { return s.now().rowSecurity }

// FieldMode is true if results are laid out for a report, by their formats and titles.
func (s *Settings) FieldMode() bool { return parsed[bool](s, "field_mode") }

// UsesResultCache is false if every query must run, and keep no result.
func (s *Settings) UsesResultCache() bool { return parsed[bool](s, ResultCache) }

// CheckFunctionBodies is false if a function may be made before what its body names.
func (s *Settings) CheckFunctionBodies() bool { return parsed[bool](s, "check_function_bodies") }

// ComputeGroup is the name of the group that the session has chosen, or [catalog.DefaultGroup], or [catalog.NoGroup].
func (s *Settings) ComputeGroup() string {
	v, _ := s.lookup(computeGroup)
	return v.text
}

// ComputeSplit is "auto", "always" or "never".
func (s *Settings) ComputeSplit() string {
	v, _ := s.lookup("compute_split")
	return v.text
}

// Shows reports whether the client wants messages of that severity.
func (s *Settings) Shows(level string) bool {
	return slices.Index(severity.choices, strings.ToLower(level)) >= parsed[int](s, "client_min_messages")
}
