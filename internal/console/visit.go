package console

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// maxIdle ends a visit in which nobody has asked for anything.
	maxIdle = 30 * time.Minute
	// maxAge ends any visit.
	maxAge = 24 * time.Hour
)

// visit is one login.
type visit struct {
	user           User
	name, database string
	began          time.Time
	panels         panelSessions

	mu       sync.Mutex
	used     time.Time
	requests int // Those under way that count as use.
	ended    bool
	sockets  map[*socket]bool
	editors  map[string]*editor
	upload   *upload
}

func newVisit(user User, name, database string, now time.Time) *visit {
	return &visit{
		user: user, name: name, database: database, began: now, used: now,
		panels:  panelSessions{turns: make(chan struct{}, maxPanelSessions)},
		sockets: map[*socket]bool{}, editors: map[string]*editor{},
	}
}

// use counts a request in or out.
func (v *visit) use(change int, now time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.requests, v.used = v.requests+change, now
}

func (v *visit) lastUsed() time.Time {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.used
}

func (v *visit) expired(now time.Time) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.requests == 0 && now.Sub(v.used) >= maxIdle || now.Sub(v.began) >= maxAge
}

// socket is a connection that its visit can find in order to close it.
type socket struct {
	net.Conn
	visit *visit
}

func (s *socket) Close() error {
	err := s.Conn.Close()
	s.visit.mu.Lock()
	defer s.visit.mu.Unlock()
	delete(s.visit.sockets, s)
	return err
}

func (v *visit) dial(context.Context, string, string) (net.Conn, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.ended {
		return nil, errNoVisit
	}
	s := &socket{v.user.Dial(), v}
	v.sockets[s] = true
	return s, nil
}

// end stops the visit's statements, rolls back its transactions and removes its files.
func (v *visit) end() {
	v.mu.Lock()
	v.ended = true
	sockets, editors := slices.Collect(maps.Keys(v.sockets)), slices.Collect(maps.Values(v.editors))
	v.mu.Unlock()
	for _, s := range sockets {
		_ = s.Close() // A pipe always closes.
	}
	for _, e := range editors {
		e.close()
	}
	v.keepUpload(nil)
}
