package sequence

// drawn is the first number that an identity column took in some statement, and that of the one before.
type drawn struct {
	in            statement
	first, before int64
}

func (s *Session) noteIdentity(u *use, n int64) {
	if u.relation.Sequence.Identity && s.identity.in != u.in {
		s.identity = drawn{in: u.in, first: n, before: s.identity.first}
	}
}

// FirstIdentity implements [types.Sequences].
func (s *Session) FirstIdentity() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.identity.in == s.statement() {
		return s.identity.before
	}
	return s.identity.first
}

// Pass implements [types.Sequences]. Numbers that are already reserved cost no write.
func (s *Session) Pass(id uint64, n int64) error {
	return s.with(id, func(u *use) error {
		c, def := u.counter, u.relation.Sequence
		if u.readOnly != nil || def.Increment < 0 || n > def.Max || n < c.now.value || n == c.now.value && c.now.called {
			return u.readOnly
		}
		if skipped := uint64(n - c.now.value); c.now.called && c.step == 1 && def.Increment == 1 && skipped <= c.ahead {
			c.ahead -= skipped
		} else if err := c.reserve(def, n); err != nil {
			return err
		}
		c.now = position{n, true}
		return nil
	})
}
