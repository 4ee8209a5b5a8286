package provision

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// maxLines bounds the connections to a pool's port, those that have proved nothing yet among them.
const maxLines = 4096

// Pool lends clusters the nodes that have joined it. A node serves one
// cluster at a time, of its own type, and if it can the slot that it served last.
type Pool struct {
	config   Config
	listener net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup

	mu      sync.Mutex
	members []*member // In order of joining.
}

// member is a node that has joined.
type member struct {
	application
	line *line
	left chan struct{}

	// These are guarded by the pool's lock.
	lent bool
	last seat // Zero if it has not served.
}

// ListenForNodes opens the port that nodes join.
func ListenForNodes(config Config) (*Pool, error) {
	security, err := config.Credentials.TLS()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", config.Pool)
	if err != nil {
		return nil, fmt.Errorf("%w (--compute-pool chooses another address)", err)
	}
	life, stop := context.WithCancel(context.Background())
	p := &Pool{config: config, listener: listener, stop: stop}
	p.serving.Go(func() { p.accept(life, security) })
	config.Log.Info("compute nodes may join", "pool", listener.Addr())
	return p, nil
}

// Address is where nodes join.
func (p *Pool) Address() string { return p.listener.Addr().String() }

func (p *Pool) accept(life context.Context, security *tls.Config) {
	open := make(chan struct{}, maxLines)
	for {
		open <- struct{}{}
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			<-open
			time.Sleep(heartbeat) // Descriptors have run out, most likely.
			continue
		}
		p.serving.Go(func() {
			defer func() { <-open }()
			defer conn.Close()
			defer context.AfterFunc(life, func() { conn.Close() })()
			_ = conn.SetDeadline(time.Now().Add(silence)) // For the handshake; it fails only if conn is closed.
			if err := p.serve(newLine(tls.Server(conn, security))); err != nil && life.Err() == nil {
				p.config.Log.Warn("a node did not join the pool", "from", conn.RemoteAddr(), "error", err)
			}
		})
	}
}

// serve keeps a node in the pool while its line lasts. An error says why it was not let in.
func (p *Pool) serve(l *line) error {
	m := &member{line: l, left: make(chan struct{})}
	if err := l.send(greeting{lineVersion, p.config.ObjectStore}); err != nil {
		return err
	}
	if err := l.receive(&m.application); errors.Is(err, io.EOF) {
		return nil // It has only asked for the object store.
	} else if err != nil {
		return err
	}
	node, err := fabric.Dial(m.Address, p.config.Credentials)
	if err != nil {
		_, unreachable := errors.AsType[*fabric.LostError](err)
		return errors.Join(err, l.send(verdict{Refusal: err.Error(), Final: !unreachable}))
	}
	node.Close()
	p.add(m)
	defer p.remove(m)
	p.config.Log.Info("a node has joined the pool", "address", m.Address, "analytic", m.Analytic)
	if err = l.send(verdict{}); err == nil {
		err = l.hold()
	}
	p.config.Log.Info("a node has left the pool", "address", m.Address, "cause", err)
	return nil
}

func (p *Pool) add(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A node may be back before its old line is known to be dead.
	if i := slices.IndexFunc(p.members, func(old *member) bool { return old.Address == m.Address }); i >= 0 {
		m.last = p.members[i].last
		p.expel(p.members[i])
	}
	p.members = append(p.members, m)
}

func (p *Pool) remove(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expel(m)
}

// expel takes a node out of the pool, if it is in it. One that is alive joins again.
func (p *Pool) expel(m *member) {
	if i := slices.Index(p.members, m); i >= 0 {
		p.members = slices.Delete(p.members, i, i+1)
		close(m.left)
		m.line.NetConn().Close()
	}
}

// Reserve implements [Provisioner].
func (p *Pool) Reserve(spec Spec) (Reservation, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free(spec)) < spec.Nodes {
		return nil, p.shortage(spec, spec.Nodes)
	}
	r := &loan{pool: p, spec: spec, members: make([]*member, spec.Nodes)}
	for _, m := range p.free(spec) {
		if slot := m.last.slot; slot < spec.Nodes && m.last == spec.seat(slot) && r.members[slot] == nil {
			r.fill(slot, m)
		}
	}
	for slot, m := range r.members {
		if m == nil {
			r.fill(slot, p.free(spec)[0])
		}
	}
	return r, nil
}

// free returns the nodes that a cluster could have, those first whose caches serve no one.
func (p *Pool) free(spec Spec) []*member {
	var fresh, used []*member
	for _, m := range p.members {
		switch {
		case m.lent || m.Analytic != spec.Analytic:
		case m.last == seat{}:
			fresh = append(fresh, m)
		default:
			used = append(used, m)
		}
	}
	return append(fresh, used...)
}

func (p *Pool) shortage(spec Spec, wanted int) error {
	kind := "standard"
	if spec.Analytic {
		kind = "analytic"
	}
	return fmt.Errorf("too few %s nodes are free in the pool: %d wanted, %d free, %d joined in all", kind, wanted, len(p.free(spec)), len(p.members))
}

// Keep implements [Provisioner]. A node that joined looks after its own cache.
func (p *Pool) Keep([]schema.ID) {}

// Close implements [Provisioner]. The nodes go on running, and join the next server.
func (p *Pool) Close() error {
	p.stop()
	err := p.listener.Close()
	p.serving.Wait()
	return err
}

// loan is the reservation of a cluster of joined nodes.
type loan struct {
	pool    *Pool
	spec    Spec
	members []*member // By slot; guarded by the pool's lock.
}

func (r *loan) fill(slot int, m *member) {
	r.members[slot], m.lent, m.last = m, true, r.spec.seat(slot)
}

func (r *loan) Start(_ context.Context, slot int) (*Node, error) {
	p := r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.members, r.members[slot]) {
		free := p.free(r.spec)
		if len(free) == 0 {
			return nil, p.shortage(r.spec, 1)
		}
		r.fill(slot, free[0])
	}
	m := r.members[slot]
	return &Node{Address: m.Address, Gone: m.left, Stop: func(lost bool) {
		if lost {
			p.remove(m)
		}
	}}, nil
}

func (r *loan) Cores() int { return math.MaxInt }

func (r *loan) Release() {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	for _, m := range r.members {
		m.lent = false
	}
}
