package console

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const maxVisits, maxVisitsOfUser = 1000, 16

var (
	errNoVisit = sqlerr.New(sqlerr.InvalidAuthorization, "you are not logged in, or your login has ended")
	errFull    = sqlerr.New(sqlerr.TooManyConnections, "the console has its limit of %d logins", maxVisits)
)

// digest stands for a token, so that the time of a lookup tells nothing of one.
type digest = [sha256.Size]byte

func digestOf(token string) digest { return sha256.Sum256([]byte(token)) }

// visits is all those of a console.
type visits struct {
	mu     sync.Mutex
	all    map[digest]*visit
	closed bool
	ending sync.WaitGroup
}

// add returns the visit's token. A user with too many loses the one that was used longest ago, whose browser may be long gone.
func (s *visits) add(v *visit) (token string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stalest digest
	own := 0
	for key, other := range s.all {
		if other.name != v.name {
			continue
		}
		if own++; own == 1 || other.lastUsed().Before(s.all[stalest].lastUsed()) {
			stalest = key
		}
	}
	if own >= maxVisitsOfUser {
		s.remove(stalest)
	}
	switch {
	case s.closed:
		return "", errNoVisit
	case len(s.all) >= maxVisits:
		return "", errFull
	case s.all == nil:
		s.all = map[digest]*visit{}
	}
	token = rand.Text()
	s.all[digestOf(token)] = v
	return token, nil
}

func (s *visits) find(token string, now time.Time) (*visit, error) {
	key := digestOf(token)
	s.mu.Lock()
	v := s.all[key]
	s.mu.Unlock()
	if v == nil {
		return nil, errNoVisit
	}
	return v, s.check(key, v, now)
}

// check ends a visit that may not go on. One that cannot be checked just now is refused, but kept.
func (s *visits) check(key digest, v *visit, now time.Time) error {
	if !v.expired(now) {
		if holds, err := v.user.Holds(); holds || err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(key)
	return errNoVisit
}

func (s *visits) sweep(now time.Time) {
	s.mu.Lock()
	all := maps.Clone(s.all)
	s.mu.Unlock()
	for key, v := range all {
		if s.check(key, v, now) == nil {
			v.panels.closeIdle(now.Add(-panelLinger))
		}
	}
}

func (s *visits) end(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(digestOf(token))
}

// remove needs the lock, and so does not wait for the visit's sessions to roll back.
func (s *visits) remove(key digest) {
	if v := s.all[key]; v != nil {
		delete(s.all, key)
		s.ending.Go(v.end)
	}
}

func (s *visits) close() {
	s.mu.Lock()
	s.closed = true
	for key := range s.all {
		s.remove(key)
	}
	s.mu.Unlock()
	s.ending.Wait()
}
