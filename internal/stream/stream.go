// Package stream applies the messages of Kafka topics to tables, exactly once.
//
// Each stream has a goroutine that gathers messages into batches. A batch is one transaction, which holds its rows, its
// rejects and the stream's new position. So after a crash or a failure the stream reads on from what the table has.
//
// That transaction shares the stream's schema lock and checks that neither the definition nor the position has changed.
// So once ALTER or DROP has committed, nothing more is applied under the old definition. Any failure ends the
// connection to the brokers, and the stream starts again from its position after a pause.
package stream

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/external/link"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/stream/kafka"
	"github.com/tarn-db/tarn/internal/txn"
)

// Session is a connection of a stream's owner, which the server itself has made.
type Session interface {
	// Begin starts a transaction under READ COMMITTED.
	Begin() *txn.Txn
	// Run runs body as a statement of that transaction, and again after a conflict.
	Run(ctx context.Context, body func(Statement) error) error
	Commit(ctx context.Context) error
	Env() *types.Env
	// Close rolls back what has not been committed.
	Close()
}

// Statement is a statement under way.
type Statement interface {
	reject.Session
	Exec(sql string, args []plan.Const) error
}

// Config is what a manager is built on.
type Config struct {
	Txns    *txn.Manager
	Catalog *catalog.Catalog
	Links   link.Opener
	Log     *slog.Logger
	// Connect opens a session that others see as running text. They end it through stop.
	Connect func(ctx context.Context, database, role schema.ID, text string, stop func(cause error)) (Session, error)
}

// Manager runs a server's streams. It is safe for concurrent use.
type Manager struct {
	Config
	life context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	runners map[schema.ID]*runner
	running sync.WaitGroup
}

// Open starts every stream.
func Open(cfg Config) (*Manager, error) {
	m := &Manager{Config: cfg, runners: map[schema.ID]*runner{}}
	m.life, m.stop = context.WithCancel(context.Background())
	tx := m.latest()
	defer tx.Rollback()
	err := tx.Scan(progressStem, func(key bfs.Key, _ []byte) error {
		m.wake(schema.ID(binary.BigEndian.Uint64(key[len(key)-8:])))
		return nil
	})
	if err != nil {
		m.Close()
	}
	return m, err
}

// Close rolls back the batches under way, and waits for them.
func (m *Manager) Close() error {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.running.Wait()
	return nil
}

// wake makes a stream look at its definition, and starts it if it is new.
func (m *Manager) wake(id schema.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.runners[id]; r != nil {
		r.interrupt()
	} else if m.life.Err() == nil {
		r = &runner{Manager: m, id: id, woken: make(chan struct{}, 1), status: Status{State: Starting}}
		m.runners[id] = r
		m.running.Go(func() { r.live(m.life) })
	}
}

func (m *Manager) latest() *txn.Txn {
	tx := m.Txns.Begin(txn.ReadCommitted)
	tx.StartStatement()
	return tx
}

// Progress is how far a stream has come. It is a row of BFS, under the stream's id:
//
//	format (1 byte) | JSON
//
// It outlives a dropped stream until that stream's goroutine removes it, so these rows also list the streams.
type Progress struct {
	kafka.Position
	Applied   int64     `json:"applied"` // Messages, the rejected ones aside.
	Rejected  int64     `json:"rejected"`
	Forgiven  int64     `json:"forgiven"` // The rejects that came before the stream was last resumed.
	Committed time.Time `json:"committed,omitzero"`
}

const progressFormat = 1

var progressStem = bfs.NewKey(bfs.SystemSpace, 0).Text("streams")

func progressKey(id schema.ID) bfs.Key { return progressStem.Uint64(uint64(id)) }

// ProgressOf returns a stream's progress as r sees it.
func ProgressOf(r txn.Reader, id schema.ID) (p Progress, err error) {
	data, _, err := r.Get(progressKey(id))
	switch {
	case err != nil:
	case len(data) > 0 && data[0] > progressFormat:
		err = sqlerr.Unsupported("format %d of a stream's position, which a newer version of Tarn wrote,", data[0])
	case len(data) == 0 || json.Unmarshal(data[1:], &p) != nil:
		err = sqlerr.New(sqlerr.DataCorrupted, "a stream's position is missing or malformed")
	}
	return p, err
}

func (p *Progress) store(tx *txn.Txn, id schema.ID) {
	data, _ := json.Marshal(p) // It is plain data.
	tx.Put(progressKey(id), append([]byte{progressFormat}, data...))
}

// The states of a stream that is not paused. It tries again in the last two.
const (
	Starting = "STARTING"
	Running  = "RUNNING"
	Waiting  = "WAITING" // For the brokers.
	Failed   = "FAILED"
)

// Status is what is known of a stream since the server started.
type Status struct {
	State     string
	Ends      map[int]int64 // Of the partitions, as last heard.
	Error     *sqlerr.Error // The last, even if it has passed.
	ErrorTime time.Time
}

// Status describes a stream.
func (m *Manager) Status(id schema.ID) Status {
	m.mu.Lock()
	r := m.runners[id]
	m.mu.Unlock()
	if r == nil { // Its transaction has not committed.
		return Status{State: Starting}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}
