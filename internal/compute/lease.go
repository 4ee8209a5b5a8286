package compute

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// tellingTime is how long a request waits to tell the leader something that it would soon find out.
const tellingTime = time.Second

// Terms say what a lease is for.
type Terms struct {
	Group, Cluster string
	Size           int           // The cluster's slots.
	Delay          time.Duration // How long the request waited.
}

// Lease is a request's place in a cluster, which does not stop before the lease
// is released, unless the leader changes. It is safe for concurrent use.
type Lease struct {
	Terms
	id      uint64 // Random.
	manager *Manager
}

type application struct {
	Lease  uint64
	Group  schema.ID
	Tables []schema.ID
}

type loss struct {
	Lease   uint64
	Address string
}

const (
	acquireCall member.Call[application, *Terms]   = "compute.acquire"
	nodesCall   member.Call[uint64, []string]      = "compute.nodes"
	lossCall    member.Call[loss, member.None]     = "compute.lost"
	releaseCall member.Call[uint64, member.None]   = "compute.release"
	leasesCall  member.Call[member.None, []uint64] = "compute.leases"
)

func (m *Manager) serveLeases() {
	member.Duty(&m.office, acquireCall, (*fleet).acquire)
	member.Duty(&m.office, nodesCall, (*fleet).addresses)
	member.Duty(&m.office, lossCall, (*fleet).dismiss)
	member.Duty(&m.office, releaseCall, (*fleet).release)
	leasesCall.Handle(m.config.Members, func(context.Context, member.ID, member.None) (ids []uint64, _ error) {
		for id := range m.leases.Range {
			ids = append(ids, id.(uint64))
		}
		return ids, nil
	})
}

// Acquire routes and admits a request that reads some tables. It waits in the group's queue, and at
// most [StartWait] for a first cluster. A nil lease without an error means: run on the primary.
func (m *Manager) Acquire(ctx context.Context, group schema.ID, tables []schema.ID) (*Lease, error) {
	id := rand.Uint64()
	m.leases.Store(id, nil)
	terms, err := acquireCall.AskOffice(ctx, m.config.Members, application{id, group, tables})
	if terms == nil || err != nil {
		m.leases.Delete(id)
		return nil, err
	}
	return &Lease{*terms, id, m}, nil
}

// Nodes returns a node for each slot. A live node stands in for a lost
// one until that is replaced. It returns nil if none can be had in bounded time.
func (l *Lease) Nodes(ctx context.Context) (nodes []*fabric.Node) {
	addresses, _ := nodesCall.AskOffice(ctx, l.manager.config.Members, l.id) // A failure gives none.
	for _, address := range addresses {
		nodes = append(nodes, l.manager.handles.of(address))
	}
	return nodes
}

// Lost reports a node that cannot be reached. Nodes does not return it again.
func (l *Lease) Lost(n *fabric.Node) { tell(l.manager, lossCall, loss{l.id, n.Address()}) }

// Release gives the place up. It may be called again, and on a nil lease.
func (l *Lease) Release() {
	if l == nil {
		return
	}
	if _, held := l.manager.leases.LoadAndDelete(l.id); held {
		tell(l.manager, releaseCall, l.id)
	}
}

func tell[News any](m *Manager, c member.Call[News, member.None], news News) {
	ctx, cancel := context.WithTimeout(context.Background(), tellingTime)
	defer cancel()
	_, _ = c.AskLeader(ctx, m.config.Members, news) // The leader polls both nodes and leases.
}

// maxHandles is far more than the nodes that are in use at once. Those of nodes that have ended hold no connection.
const maxHandles = 4096

// handles are a member's connections to nodes.
type handles struct {
	credentials fabric.Credentials

	mu        sync.Mutex
	byAddress *simplelru.LRU[string, *fabric.Node]
}

func newHandles(c fabric.Credentials) *handles {
	byAddress, _ := simplelru.NewLRU(maxHandles, func(_ string, n *fabric.Node) { n.Close() }) // It fails only for a size below 1.
	return &handles{credentials: c, byAddress: byAddress}
}

func (h *handles) of(address string) *fabric.Node {
	h.mu.Lock()
	defer h.mu.Unlock()
	n, known := h.byAddress.Get(address)
	if !known {
		n = fabric.NodeAt(address, h.credentials)
		h.byAddress.Add(address, n)
	}
	return n
}

func (h *handles) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byAddress.Purge()
}
