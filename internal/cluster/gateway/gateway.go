// Package gateway is the Session Manager: one address in front of all the members of a cluster.
//
// It passes whole messages between each client and one member, which authenticates the client. The member sends
// each part of the session's state as it changes, and the gateway keeps those, and the requests that have no answer
// yet. With them another member can resume the session at any moment, and judge what became of those requests.
// So the gateway knows no password and reads no SQL. It stores nothing, and any number may serve one cluster.
package gateway

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/pgsocket"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var errShutdown = sqlerr.New(sqlerr.AdminShutdown, "the gateway is shutting down")

// Config says what a gateway stands in front of.
type Config struct {
	Members []string     // The SQL addresses of some of them.
	End     *relay.End   // Its end of the links to them.
	TLS     pgsocket.TLS // For clients.
	// Wait is how long a connection waits for a member that can take it.
	Wait time.Duration
	Log  *slog.Logger
}

type gateway struct {
	Config
	roster *roster

	mu          sync.Mutex
	connections map[*connection]struct{}
}

// Serve accepts clients until ctx ends, and returns when it has closed their connections.
func Serve(ctx context.Context, listener net.Listener, cfg Config) {
	g := &gateway{Config: cfg, roster: newRoster(cfg), connections: map[*connection]struct{}{}}
	var watching sync.WaitGroup
	watching.Go(func() { g.roster.keep(ctx, g.rouse) })
	pgsocket.Accept(ctx, listener, cfg.Log, errShutdown, g.serve)
	watching.Wait()
}

func (g *gateway) enter(c *connection) (leave func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.connections[c] = struct{}{}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.connections, c)
	}
}

func (g *gateway) all() []*connection {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.connections))
}

// rouse has the connections of some members consider leaving them.
func (g *gateway) rouse(ailing []identity) {
	for _, c := range g.all() {
		if slices.Contains(ailing, c.currentLink().member) {
			c.rouse()
		}
	}
}

// cancel passes a client's cancel request to the member that now has the session, under the key that it has there.
func (g *gateway) cancel(ctx context.Context, key relay.Key) {
	for _, c := range g.all() {
		if l, current, matches := c.cancels(key); matches {
			g.sendCancel(ctx, l.address, current)
			return
		}
	}
	// Another gateway may have the connection. Any member can find a session that has not moved.
	if id, address, found := g.roster.pick("", draining, nil); found {
		g.roster.vacate(id)
		g.sendCancel(ctx, address, key)
	}
}

func (g *gateway) sendCancel(ctx context.Context, address string, key relay.Key) {
	if l, err := dial(ctx, g.End, address, relay.Purpose{Cancel: &key}); err == nil {
		_, _ = l.in.next() // Clients wait for the end of the connection, so that it cancels no later statement.
		l.close()
	}
}
