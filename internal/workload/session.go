package workload

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
)

// Session applies the rules to the requests of one session, and belongs to its goroutine.
type Session struct {
	manager    *Manager
	backend    *activity.Backend
	classifier *classifier
	spare      *Account
	// plain is the workload of the request under way, while its account is not followed.
	plain atomic.Pointer[Workload]
}

// Connect returns the session of a session, which must be given a source before its first request. The caller closes it.
func (m *Manager) Connect(backend *activity.Backend) *Session {
	s := &Session{manager: m, backend: backend}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sessions[s] = struct{}{}
	return s
}

// Close forgets the session.
func (s *Session) Close() {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	delete(s.manager.sessions, s)
}

// Current reports whether the rules are those that were in force at [Session.SetSource].
func (s *Session) Current() bool {
	return s.classifier != nil && s.classifier.rules == s.manager.Rules()
}

// SetSource says where later requests come from.
func (s *Session) SetSource(source *Source) { s.classifier = s.manager.Rules().classifierFor(source) }

// Begin returns the account of a statement, which is also its context. The caller ends it.
func (s *Session) Begin(ctx context.Context, began time.Time) *Account {
	a := s.spare
	if s.spare = nil; a == nil {
		a = &Account{session: s}
	}
	if s.classifier.mayAbort {
		ctx, a.cancel = context.WithCancelCause(ctx)
	}
	a.Context, a.classifier, a.began = ctx, s.classifier, began
	return a
}

// Recycle takes an account that has ended, and that nothing uses any more.
func (s *Session) Recycle(a *Account) {
	if !a.followed.Load() {
		*a, s.spare = Account{Context: a.Context, session: s, objects: a.objects[:0]}, a
	}
}
