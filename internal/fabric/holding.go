package fabric

import (
	"context"
	"crypto/rand"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// rememberedReleases bounds the closed requests that a node remembers. A call that its
// request's release has overtaken must be refused, or nothing would free what it makes.
const rememberedReleases = 4096

var errNotHeld = &loss{Reason: "it no longer has the statement's intermediate results"}

// holdings is all that requests have on a node.
type holdings struct {
	mu       sync.Mutex
	sessions map[string]struct{}
	requests map[string]*holding
	released *simplelru.LRU[string, struct{}]
}

// holding is what one request has on a node. It is freed once it is released and no call uses it.
type holding struct {
	session string
	ctx     context.Context // Ends at its release.
	end     context.CancelFunc
	users   atomic.Int64 // Its calls, and its session until its release.
	cpu     atomic.Int64 // The node's own time for it, which no answer has yet reported.
	account account

	mu     sync.Mutex
	pieces []*spool.Spool // By id, from 1.
	owners []*spool.Gatherer
	files  []string // The paths of those that it has written.
}

func newHoldings() *holdings {
	released, _ := simplelru.NewLRU[string, struct{}](rememberedReleases, nil) // Only a size below 1 is an error.
	return &holdings{sessions: map[string]struct{}{}, requests: map[string]*holding{}, released: released}
}

func (all *holdings) openSession() string {
	all.mu.Lock()
	defer all.mu.Unlock()
	session := rand.Text()
	all.sessions[session] = struct{}{}
	return session
}

func (all *holdings) closeSession(session string) {
	all.mu.Lock()
	delete(all.sessions, session)
	var requests []string
	for request, h := range all.requests {
		if h.session == session {
			requests = append(requests, request)
		}
	}
	all.mu.Unlock()
	for _, request := range requests {
		all.release(request)
	}
}

func (all *holdings) release(request string) {
	all.mu.Lock()
	h := all.requests[request]
	delete(all.requests, request)
	all.released.Add(request, struct{}{})
	all.mu.Unlock()
	if h != nil {
		h.end()
		h.leave()
	}
}

// enter returns the holding of a call's request, which the caller leaves. A task or a put starts one.
func (all *holdings) enter(c *call) (*holding, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	h := all.requests[c.Request]
	if h == nil {
		if _, open := all.sessions[c.Session]; !open || c.Task == nil && !c.Put || all.released.Contains(c.Request) {
			return nil, errNotHeld
		}
		h = &holding{session: c.Session}
		h.ctx, h.end = context.WithCancel(context.Background())
		h.users.Store(1)
		all.requests[c.Request] = h
	}
	h.users.Add(1)
	return h, nil
}

func (h *holding) leave() {
	if h.users.Add(-1) == 0 {
		for _, owner := range h.owners {
			owner.Close()
		}
		for _, path := range h.files {
			os.Remove(path) // Those that were stored are gone already.
		}
	}
}

// own takes over the closing of some parts.
func (h *holding) own(parts *spool.Gatherer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.owners = append(h.owners, parts)
}

// keep gives an id to a piece whose gatherer it owns.
func (h *holding) keep(rows *spool.Spool) pieceSpec {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pieces = append(h.pieces, rows)
	return pieceSpec{ID: uint64(len(h.pieces)), Rows: rows.Rows(), Bytes: rows.Size()}
}

func (h *holding) piece(id uint64) (*spool.Spool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if id == 0 || id > uint64(len(h.pieces)) {
		return nil, errNotHeld
	}
	return h.pieces[id-1], nil
}

// meter divides the processor time of the node's own process evenly among the calls that were under way when it was used.
type meter struct {
	mu    sync.Mutex
	read  time.Duration // The process's clock, when last read.
	calls int
	each  time.Duration // What a call would have been charged, had it always been under way.
}

// charge adds a call's time to its request's, from now until stop is called.
func (m *meter) charge(h *holding) (stop func()) {
	start := m.advance(+1)
	return func() { h.cpu.Add(int64(m.advance(-1) - start)) }
}

func (m *meter) advance(change int) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := governor.OwnCPU()
	if m.calls > 0 {
		m.each += (now - m.read) / time.Duration(m.calls)
	}
	m.read, m.calls = now, m.calls+change
	return m.each
}
