package sequence

import (
	"errors"
	"sync"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// Host is the connection that a session serves, while it runs a statement.
type Host interface {
	Txn() *txn.Txn
	Scope() *catalog.Scope
	// Writable fails if the transaction is read-only.
	Writable() error
}

// Session is one connection's [types.Sequences]. It is safe for concurrent use.
type Session struct {
	store *Store
	host  Host

	mu       sync.Mutex
	uses     map[schema.ID]*use
	last     *use // That of the last call of Next.
	identity drawn
	named    struct {
		name, function string
		id             uint64
		in             statement
	}
}

// statement identifies one, which reads each name and definition once.
type statement struct {
	txn    uint64
	number int
}

// use is what a connection knows of one sequence.
type use struct {
	relation *schema.Relation
	counter  *counter
	readOnly error
	in       statement // The one that the above are good for.

	current    int64
	hasCurrent bool
}

// Connect returns the session of a new connection.
func (s *Store) Connect(host Host) *Session { return &Session{store: s, host: host} }

// Discard forgets the numbers that the connection has taken.
func (s *Session) Discard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uses, s.last, s.identity = nil, nil, drawn{}
}

func (s *Session) statement() statement {
	tx := s.host.Txn()
	return statement{tx.ID(), tx.Statement()}
}

// Find implements [types.Sequences].
func (s *Session) Find(name, function string) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := s.statement(); s.named.in != now || s.named.name != name || s.named.function != function {
		found, err := s.find(name)
		if err == nil {
			err = found.NeedSequence()
		}
		if needs := schema.SequenceNeeds(function); err == nil && !s.host.Scope().Rights.Has(found.Guard, needs) {
			err = found.Denied(needs)
		}
		if err != nil {
			return 0, err
		}
		s.named.name, s.named.function, s.named.id, s.named.in = name, function, uint64(found.ID), now
	}
	return s.named.id, nil
}

func (s *Session) find(name string) (*schema.Relation, error) {
	return schema.FindSpelled(name, s.host.Scope().Find)
}

// Owned returns the sequences that belong to some of a table's columns.
func (s *Store) Owned(from txn.Reader, table schema.ID, columns []schema.Column) (owned []*schema.Relation, err error) {
	for _, c := range columns {
		for _, id := range c.Owns {
			found, err := s.catalog.RelationByID(from, id)
			if err != nil {
				return nil, err
			}
			if found != nil && found.Sequence.Owner == table {
				owned = append(owned, found)
			}
		}
	}
	return owned, nil
}

// use returns a sequence as it is now, whatever the snapshot, since all connections share its position.
func (s *Session) use(id schema.ID) (*use, error) {
	u, now := s.uses[id], s.statement()
	if u != nil && u.in == now {
		return u, nil
	}
	relation, err := s.store.catalog.RelationByID(s.host.Txn().Latest(), id)
	if err != nil {
		return nil, err
	}
	if relation == nil || relation.Sequence == nil {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "the sequence with id %d has been dropped", id)
	}
	if u == nil {
		if s.uses == nil {
			s.uses = map[schema.ID]*use{}
		}
		u = &use{}
		s.uses[id] = u
	}
	u.relation, u.counter, u.readOnly, u.in = relation, s.store.counter(relation.Sequence.State), nil, now
	if !relation.Temporary {
		u.readOnly = s.host.Writable()
	}
	return u, nil
}

// with calls work while it holds the session and a sequence's counter.
func (s *Session) with(id uint64, work func(*use) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for missing := schema.ID(0); ; {
		u, err := s.use(schema.ID(id))
		if err != nil {
			return err
		}
		switch err := u.counter.lock(); {
		case err == nil:
			err = work(u)
			u.counter.mu.Unlock()
			return err
		case !errors.Is(err, errGone):
			return err
		case u.relation.Sequence.State == missing:
			return sqlerr.New(sqlerr.DataCorrupted, "the position of sequence %q is missing", u.relation.Name).
				WithHint("Give it one with ALTER SEQUENCE ... RESTART WITH.")
		}
		missing, u.in = u.relation.Sequence.State, statement{} // Another connection has restarted or dropped it.
	}
}

// Next implements [types.Sequences].
func (s *Session) Next(id uint64) (n int64, err error) {
	err = s.with(id, func(u *use) (err error) {
		if u.readOnly != nil {
			return u.readOnly
		}
		if n, err = u.counter.next(u.relation); err == nil {
			u.current, u.hasCurrent, s.last = n, true, u
			s.noteIdentity(u, n)
		}
		return err
	})
	return n, err
}

// Set implements [types.Sequences].
func (s *Session) Set(id uint64, value int64, called bool) error {
	return s.with(id, func(u *use) error {
		if u.readOnly != nil {
			return u.readOnly
		}
		if def := u.relation.Sequence; value < def.Min || value > def.Max {
			return sqlerr.New(sqlerr.NumericValueOutOfRange, "%d is outside sequence %q, which runs from %d to %d", value, u.relation.Name, def.Min, def.Max)
		}
		err := u.counter.moveTo(position{value, called})
		if err == nil && called {
			u.current, u.hasCurrent = value, true
		}
		return err
	})
}

// Position implements [types.Sequences].
func (s *Session) Position(id uint64) (value int64, called bool, err error) {
	err = s.with(id, func(u *use) error {
		value, called = u.counter.now.value, u.counter.now.called
		return nil
	})
	return value, called, err
}

// Current implements [types.Sequences].
func (s *Session) Current(id uint64) (n int64, err error) {
	err = s.with(id, func(u *use) error {
		if n = u.current; !u.hasCurrent {
			return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this connection has not yet taken a number from sequence %q", u.relation.Name)
		}
		return nil
	})
	return n, err
}

// Last implements [types.Sequences].
func (s *Session) Last() (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil {
		if _, err := s.use(s.last.relation.ID); !sqlerr.Is(err, sqlerr.UndefinedTable) {
			return s.last.current, err
		}
	}
	return 0, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this connection has not yet taken a number from a sequence that exists")
}
