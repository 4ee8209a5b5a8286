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
		switch u.taken++; {
		case u.readOnly != nil || u.relation.Sequence.Increment < 0 || u.known && n <= u.reached:
			return u.readOnly
		case u.spare > 0 && u.relation.Sequence.Increment == 1 && n <= u.reached+u.spare:
			u.reached, u.spare = n, u.spare-(n-u.reached)
			return nil
		}
		_, err := s.ask(u, request{Operation: pass, Value: n, More: s.appetite(u)})
		return err
	})
}
