package sequence

import (
	"errors"
	"sync"
	"sync/atomic"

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
	stocked  atomic.Bool // Some use may have spare numbers.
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
	readOnly error
	in       statement // The one that the above are good for.

	current    int64
	hasCurrent bool

	// These spare the statement in hand from asking the leader for each number.
	tenure uint64 // In which the leader last answered.
	taken  int64  // The numbers that it has had or passed.
	// The position is known to have reached this number, if known. The spare ones after it are the statement's own.
	reached, spare int64
	known          bool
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
	if u != nil {
		s.giveBack(u)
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
	u.relation, u.readOnly, u.in, u.tenure, u.taken, u.known = relation, nil, now, 0, 0, false
	if !relation.Temporary {
		u.readOnly = s.host.Writable()
	}
	return u, nil
}

// with calls work while it holds the session, and again if the sequence's position proves to be gone.
func (s *Session) with(id uint64, work func(*use) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for missing := schema.ID(0); ; {
		u, err := s.use(schema.ID(id))
		if err != nil {
			return err
		}
		if err := work(u); !errors.Is(err, errGone) {
			return err
		}
		if u.relation.Sequence.State == missing {
			return sqlerr.New(sqlerr.DataCorrupted, "the position of sequence %q is missing", u.relation.Name).
				WithHint("Give it one with ALTER SEQUENCE ... RESTART WITH.")
		}
		missing, u.in = u.relation.Sequence.State, statement{} // Another connection has restarted or dropped it.
		s.host.Txn().At(txn.Uncommitted)                       // This member may not have heard yet.
	}
}

// ask puts a request about a sequence to whoever keeps its position.
func (s *Session) ask(u *use, q request) (a answer, err error) {
	s.giveBack(u)
	if q.Operation != look && u.readOnly != nil {
		return a, u.readOnly
	}
	def := u.relation.Sequence
	q.State, q.Rule = def.State, rule{def.Increment, def.Min, def.Max, def.Cycle}
	if u.tenure != 0 && u.tenure == s.store.members.Tenure() { // It has made sure of that during this statement.
		a, err = s.store.serve(&q)
	} else {
		a, err = s.store.ask(&q)
	}
	if u.tenure, u.reached, u.known, u.spare = a.Tenure, a.Value, a.Called, a.More; a.More > 0 {
		s.stocked.Store(true)
	}
	if a.Gone {
		err = errGone
	}
	return a, err
}

// A statement on a member that does not lead takes its first numbers one by one. Then it
// takes runs of a share of what it has had, and gives back the rest of the last.
const (
	singleNumbers = 32
	runShare      = 2
	longestRun    = 8192
)

// appetite returns how many numbers to take beyond the one that is needed.
func (s *Session) appetite(u *use) int64 {
	if u.taken < singleNumbers || s.store.members.Tenure() != 0 {
		return 0
	}
	return min(u.taken/runShare, longestRun)
}

// Next implements [types.Sequences].
func (s *Session) Next(id uint64) (n int64, err error) {
	err = s.with(id, func(u *use) error {
		if u.spare > 0 {
			u.reached, u.spare = u.reached+u.relation.Sequence.Increment, u.spare-1
		} else if a, err := s.ask(u, request{Operation: next, More: s.appetite(u)}); err != nil {
			return err
		} else if a.Exhausted {
			return errExhausted(u.relation)
		}
		n = u.reached
		u.current, u.hasCurrent, s.last = n, true, u
		u.taken++
		s.noteIdentity(u, n)
		return nil
	})
	return n, err
}

func errExhausted(r *schema.Relation) error {
	end, bound := "maximum", r.Sequence.Max
	if r.Sequence.Increment < 0 {
		end, bound = "minimum", r.Sequence.Min
	}
	return sqlerr.New(sqlerr.SequenceLimitExceeded, "sequence %q has reached its %s of %d", r.Name, end, bound).
		WithHint("Widen or restart it with ALTER SEQUENCE.")
}

func (s *Session) giveBack(u *use) {
	if u.spare == 0 {
		return
	}
	def := u.relation.Sequence
	q := request{Operation: giveBack, State: def.State, Rule: rule{Increment: def.Increment}, Value: u.reached, More: u.spare, Tenure: u.tenure}
	u.spare = 0
	_, _ = s.store.ask(&q) // A failure only skips them.
}

// Rest gives back the numbers that were taken ahead and not used. It is called after a transaction.
func (s *Session) Rest() {
	if !s.stocked.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stocked.Store(false)
	for _, u := range s.uses {
		s.giveBack(u)
	}
}

// Set implements [types.Sequences].
func (s *Session) Set(id uint64, value int64, called bool) error {
	return s.with(id, func(u *use) error {
		if def := u.relation.Sequence; u.readOnly == nil && (value < def.Min || value > def.Max) {
			return sqlerr.New(sqlerr.NumericValueOutOfRange, "%d is outside sequence %q, which runs from %d to %d", value, u.relation.Name, def.Min, def.Max)
		}
		_, err := s.ask(u, request{Operation: set, Value: value, Called: called})
		if err == nil && called {
			u.current, u.hasCurrent = value, true
		}
		return err
	})
}

// Position implements [types.Sequences].
func (s *Session) Position(id uint64) (value int64, called bool, err error) {
	err = s.with(id, func(u *use) error {
		a, err := s.ask(u, request{Operation: look})
		value, called = a.Value, a.Called
		return err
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
