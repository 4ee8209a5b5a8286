package settings

// Carried is a session's settings, in a form that another member can take over.
type Carried struct{ Startup, Session map[string]CarriedValue }

// CarriedValue is one of them.
type CarriedValue struct {
	Text   string
	Source string    `json:",omitempty"`
	Role   *Identity `json:",omitempty"`
}

func carry(v value, source string) CarriedValue {
	carried := CarriedValue{Text: v.text, Source: source}
	if role, isRole := v.parsed.(Identity); isRole {
		carried.Role = &role
	}
	return carried
}

// Carry returns the settings as they were in a state, but for the modes of its transaction.
func (s *Settings) Carry(state State) Carried {
	c := Carried{Startup: map[string]CarriedValue{}, Session: map[string]CarriedValue{}}
	for name, v := range s.startup {
		c.Startup[name] = carry(v.value, v.source)
	}
	for _, layer := range [...]map[string]value{state.session, state.local} {
		for name, v := range layer {
			if !definitions[name].perTransaction {
				c.Session[name] = carry(v, "")
			}
		}
	}
	return c
}

// Same reports whether two states of one session are known to be equal.
func (s State) Same(other State) bool { return s.version == other.version }

func (c CarriedValue) read(name string) (value, error) {
	if c.Role != nil {
		return value{c.Text, *c.Role}, nil
	}
	return parse(name, c.Text)
}

// Adopt replaces all the settings. It asks no leave for a role or a compute group, since each statement does.
func (s *Settings) Adopt(c Carried) error {
	startup, session := map[string]startValue{}, map[string]value{}
	for name, carried := range c.Startup {
		v, err := carried.read(name)
		if err != nil {
			return err
		}
		startup[name] = startValue{v, carried.Source}
	}
	for name, carried := range c.Session {
		v, err := carried.read(name)
		if err != nil {
			return err
		}
		session[name] = v
	}
	s.startup, s.State = startup, State{session: session}
	s.changed()
	return nil
}
