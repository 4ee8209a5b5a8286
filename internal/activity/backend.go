package activity

import (
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/querylog/band"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// maxShownBytes bounds the text of a statement as others see it.
const maxShownBytes = 4096

// Origin is the connection by which a client came.
type Origin struct {
	Client, Server  netip.AddrPort // Not valid if it is not over IP.
	Version, Cipher string         // Of TLS; empty without it.
}

// ClientText returns the client's address and port, or "".
func (o Origin) ClientText() string {
	if !o.Client.IsValid() {
		return ""
	}
	return o.Client.String()
}

// AddressOf returns one end of a connection.
func AddressOf(end net.Addr) netip.AddrPort {
	tcp, _ := end.(*net.TCPAddr)
	address := tcp.AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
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
	Statement                                 string
	DelayedBy                                 string // What it waits to be admitted by, if anything.
	TransactionStart, StatementStart, Changed time.Time
}

// Chosen is those of a session's settings that matter beyond its own goroutine.
type Chosen struct {
	Application, Role string
	SearchPath        []string
	LockTimeout       time.Duration
	ComputeGroup      string // As the setting has it.
	Bands             band.Set
}

// DefaultSchema is what Teradata calls the default database: the first schema of the search path that exists.
func (c Chosen) DefaultSchema(in *catalog.Catalog, r txn.Reader, database schema.ID) string {
	for _, name := range c.SearchPath {
		if name == "$user" {
			name = c.Role
		}
		if found, _ := in.Schema(r, database, name); found != nil || name == "dbc" {
			return name
		}
	}
	return ""
}

// Identity is what does not change about a session.
type Identity struct {
	PID                    uint32 // No other session in the cluster has it.
	User, Database         schema.ID
	UserName, DatabaseName string
	Account                string
	Started                time.Time
	Origin
}

// Backend is a session as others on its member see it. Its exported fields do not change once it is admitted.
type Backend struct {
	Identity
	Secret [4]byte // A cancel request must know it.
	Party  *txn.Party
	Signals

	// Only a view's reader ever contends for the mutex.
	mu     sync.Mutex
	status Status
	chosen Chosen
	slow   bool

	advisories    advisories
	transactionID atomic.Int64 // 0 until the transaction is asked for one.
	warning       atomic.Pointer[sqlerr.Error]
	left          chan struct{}
	registry      *Registry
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

// Delay says what the statement waits to be admitted by, or with "" that it no longer waits.
func (b *Backend) Delay(by string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.DelayedBy = by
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

// Choose publishes the session's settings.
func (b *Backend) Choose(chosen Chosen) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.chosen = chosen
}

// Chosen returns those that were last published.
func (b *Backend) Chosen() Chosen {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.chosen
}

var transactionIDs = bfs.NewKey(bfs.SystemSpace, 0).Text("transaction ids")

// firstTransactionID is past those that mean something special to PostgreSQL's clients.
const firstTransactionID = 3

// TransactionID returns the number of the current transaction, or 0 if it has none.
func (b *Backend) TransactionID() int64 { return b.transactionID.Load() }

// AssignTransactionID gives the transaction a number if it has none, which is higher than any given before.
func (b *Backend) AssignTransactionID(txns *txn.Manager) (int64, error) {
	if b.TransactionID() == 0 {
		n, err := txns.Reserve(transactionIDs, 1)
		if err != nil {
			return 0, err
		}
		b.transactionID.CompareAndSwap(0, firstTransactionID-1+n)
	}
	return b.TransactionID(), nil
}

// EndTransaction gives up the transaction's number and its advisory locks.
func (b *Backend) EndTransaction() {
	if b.UnlockSince(0); b.TransactionID() != 0 {
		b.transactionID.Store(0)
	}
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

// awaited returns the lock that the session waits for, or nil. It spares the leader the question if there can be none.
func (b *Backend) awaited() bfs.Key {
	b.mu.Lock()
	working := b.status.State == Active && b.status.DelayedBy == ""
	b.mu.Unlock()
	if !working {
		return nil
	}
	return b.Party.Awaited()
}

// Shown returns a statement's text as a view or a log may show it: bounded, valid, and without passwords.
func Shown(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxShownBytes)], "")
	return parser.Redact(text)
}

// WarnLater keeps a warning, unless it is nil, for the end of the request. Unlike the session's own ways, it is for any goroutine.
func (b *Backend) WarnLater(warning *sqlerr.Error) {
	if warning != nil {
		b.warning.Store(warning)
	}
}

// TakeWarning returns the last that was kept, or nil.
func (b *Backend) TakeWarning() *sqlerr.Error {
	if b.warning.Load() == nil {
		return nil
	}
	return b.warning.Swap(nil)
}
