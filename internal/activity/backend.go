package activity

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// maxShownBytes bounds the text of a statement as others see it.
const maxShownBytes = 4096

// Origin is the connection by which a client came.
type Origin struct {
	Client, Server  netip.AddrPort // Not valid if it is not over IP.
	Version, Cipher string         // Of TLS; empty without it.
}

// Signals is how others reach a session. Its methods are safe for concurrent use, and do not wait.
type Signals interface {
	// Interrupt fails the statement under way, if there is one.
	Interrupt(cause error)
	// End closes the connection, and tells the client why.
	End(cause error)
}

// State is what a session is doing.
type State uint8

// The states.
const (
	Idle State = iota
	Active
	InTransaction
	InFailedTransaction
)

func (s State) String() string {
	return [...]string{"idle", "active", "idle in transaction", "idle in transaction (aborted)"}[s]
}

// Status is a session at one moment. The statement is the last one, unless the state is [Active].
type Status struct {
	State                                     State
	Statement, Application                    string
	Role, Schema                              string // The current role, and the start of the search path.
	TransactionStart, StatementStart, Changed time.Time
}

// Backend is a session as others see it. Its exported fields do not change once it is admitted.
type Backend struct {
	PID                    uint32
	Secret                 [4]byte // A cancel request must know it.
	User, Database         schema.ID
	UserName, DatabaseName string
	Account                string
	Started                time.Time
	Origin
	Signals

	// Only a view's reader ever contends for the mutex.
	mu     sync.Mutex
	status Status
	slow   bool

	left chan struct{}
}

// Begin says that a statement has started.
func (b *Backend) Begin(text string, transactionStart, now time.Time) {
	if len(text) > maxShownBytes {
		text = strings.Clone(text[:maxShownBytes])
	}
	b.mu.Lock()
	s := &b.status
	s.State, s.Statement, s.TransactionStart, s.StatementStart, s.Changed = Active, text, transactionStart, now, now
	b.mu.Unlock()
}

// Slow says that the statement has run for a noticeable time. One that has not is
// taken to end when it began, which spares a keyed request a reading of the clock.
func (b *Backend) Slow() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.slow = true
}

// Rest says that the session is waiting for its client.
func (b *Backend) Rest(state State) {
	b.mu.Lock()
	if b.status.State = state; b.slow {
		b.status.Changed, b.slow = time.Now(), false
	}
	b.mu.Unlock()
}

// Configure publishes the settings that views show.
func (b *Backend) Configure(application, role, schemaName string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Application, b.status.Role, b.status.Schema = application, role, schemaName
}

// Status returns what the session is doing, with no password in its statement.
func (b *Backend) Status() Status {
	b.mu.Lock()
	s := b.status
	b.mu.Unlock()
	if s.Statement = Shown(s.Statement); s.State == Idle {
		s.TransactionStart = time.Time{}
	}
	return s
}

// Shown returns a statement's text as a view or a log may show it: bounded, valid, and without passwords.
func Shown(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxShownBytes)], "")
	return parser.Redact(text)
}

// AwaitEnd returns once the session has released all that it held, or with the cause of ctx.
func (b *Backend) AwaitEnd(ctx context.Context) error {
	select {
	case <-b.left:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
