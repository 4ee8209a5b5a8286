// Package stream applies the messages of Kafka topics to tables, exactly once.
//
// Each stream has a goroutine that gathers messages into batches. A batch is one transaction, which holds its rows, its
// rejects and the stream's new position. So after a crash or a failure the stream reads on from what the table has.
//
// That transaction shares the stream's schema lock and checks that neither the definition nor the position has changed.
// So once ALTER or DROP has committed, nothing more is applied under the old definition. Any failure ends the
// connection to the brokers, and the stream starts again from its position after a pause.
//
// In a cluster, streams run on the leader. A batch also locks the position, so of two members that both think they lead, one applies it.
package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/member"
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
	stop  func()
	heard atomic.Uint64 // The timestamp of the last commit of another member's that concerns a stream.

	mu      sync.Mutex
	life    context.Context // Of the runners. Nil while this member does not lead.
	runners map[schema.ID]*runner
	running sync.WaitGroup
}

// Open starts every stream, whenever this member leads.
func Open(cfg Config) *Manager {
	m := &Manager{Config: cfg}
	m.Txns.Observe(m.observe)
	statusCall.Handle(m.Txns.Members(), func(_ context.Context, _ member.ID, id schema.ID) (Status, error) { return m.statusOf(id), nil })
	m.stop = m.Txns.Members().WhileLeading(m.lead)
	return m
}

// Close rolls back the batches under way, and waits for them.
func (m *Manager) Close() error {
	m.stop()
	return nil
}

func (m *Manager) lead(ctx context.Context) {
	m.mu.Lock()
	m.life, m.runners = ctx, map[schema.ID]*runner{}
	m.mu.Unlock()
	for err := m.wakeAll(); err != nil && ctx.Err() == nil; err = m.wakeAll() {
		m.Log.Warn("the streams cannot be listed, which will be tried again", "error", err)
		time.Sleep(idleTick)
	}
	<-ctx.Done()
	m.mu.Lock()
	m.life, m.runners = nil, nil
	m.mu.Unlock()
	m.running.Wait()
}

func (m *Manager) wakeAll() error {
	tx := m.latest()
	defer tx.Rollback()
	return tx.Scan(progressStem, func(key bfs.Key, _ []byte) error {
		m.wake(schema.ID(key.LastUint64()))
		return nil
	})
}

// observe hears of the definitions that other members commit, each of which stores the stream's progress.
func (m *Manager) observe(ts txn.Timestamp, mutations []bfs.Mutation) {
	for _, each := range mutations {
		if each.Operation == bfs.Put && bytes.HasPrefix(each.Key, progressStem) {
			m.heard.Store(uint64(ts))
			m.wake(schema.ID(each.Key.LastUint64()))
		}
	}
}

// wake makes a stream look at its definition, and starts it if it is new.
func (m *Manager) wake(id schema.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.runners[id]; r != nil {
		r.interrupt()
	} else if life := m.life; life != nil {
		r = &runner{Manager: m, id: id, woken: make(chan struct{}, 1), status: Status{State: Starting}}
		m.runners[id] = r
		m.running.Go(func() { r.live(life) })
	}
}

func (m *Manager) latest() *txn.Txn {
	tx := m.Txns.Begin(txn.ReadCommitted)
	tx.At(txn.Timestamp(m.heard.Load())) // A commit is observed before it is visible.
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

// Status is what is known of a stream since the server started, or came to lead.
type Status struct {
	State     string
	Ends      map[int]int64 // Of the partitions, as last heard.
	Error     *sqlerr.Error // The last, even if it has passed.
	ErrorTime time.Time
}

const statusCall member.Call[schema.ID, Status] = "stream status"

// Status describes a stream, as the leader knows it.
func (m *Manager) Status(id schema.ID) Status {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	status, err := statusCall.AskLeader(ctx, m.Txns.Members(), id)
	if err != nil {
		return Status{State: Starting, Error: sqlerr.From(err), ErrorTime: time.Now()}
	}
	return status
}

func (m *Manager) statusOf(id schema.ID) Status {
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
