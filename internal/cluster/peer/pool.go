package peer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
)

// redialPause is how long a failed dial stands for later ones.
const redialPause = 100 * time.Millisecond

// Pool keeps one connection to each member.
type Pool struct {
	endpoint *Endpoint

	mu    sync.Mutex
	lines map[member.ID]*line
}

type line struct {
	address string
	conn    *Conn
	dialing chan struct{} // Closed when the dial under way ends.
	failure error
	failed  time.Time
}

// NewPool returns a pool that knows only of the endpoint's own member.
func NewPool(e *Endpoint) *Pool {
	self := e.self()
	return &Pool{endpoint: e, lines: map[member.ID]*line{self.ID: {address: self.Address, conn: Loopback(self, e.handler)}}}
}

// Learn notes where a member listens.
func (p *Pool) Learn(id member.ID, address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lines[id]; l != nil {
		l.address = address
	} else {
		p.lines[id] = &line{address: address}
	}
}

// Ready returns the connection to a member. If there is none, it starts to make one and returns nil.
func (p *Pool) Ready(id member.ID) *Conn {
	conn, _, _ := p.look(id)
	return conn
}

// Get waits for a connection to a member.
func (p *Pool) Get(ctx context.Context, id member.ID) (*Conn, error) {
	for {
		conn, dialing, err := p.look(id)
		if dialing == nil {
			return conn, err
		}
		select {
		case <-dialing:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (p *Pool) look(id member.ID) (*Conn, chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lines[id]
	switch {
	case l == nil:
		return nil, nil, member.Unknown(id)
	case l.conn != nil && l.conn.ctx.Err() == nil:
		return l.conn, nil, nil
	case l.dialing != nil:
	case time.Since(l.failed) < redialPause:
		return nil, nil, l.failure
	default:
		l.dialing = make(chan struct{})
		go p.dial(id, l, l.address)
	}
	return nil, l.dialing, nil
}

func (p *Pool) dial(id member.ID, l *line, address string) {
	conn, err := p.endpoint.Dial(address)
	if err == nil && (conn.Remote.ID != id || conn.Remote.Cluster != p.endpoint.self().Cluster) {
		conn.Close()
		conn, err = nil, Unreachable(address, errors.New("another server listens there"))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.conn, l.failure = conn, err; err != nil {
		l.failed = time.Now()
	}
	close(l.dialing)
	l.dialing = nil
}
