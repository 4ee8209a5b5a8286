// Package pgwire speaks version 3 of PostgreSQL's protocol.
//
// Each connection has one goroutine and one session. A message that cannot be
// decoded, or is too long, ends its connection with an error; nothing that a
// client sends can end the server.
package pgwire

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxConnections = 10_000
	acceptPause    = 50 * time.Millisecond
)

var (
	errShutdown   = sqlerr.New(sqlerr.AdminShutdown, "the server is shutting down")
	errCanceled   = sqlerr.New(sqlerr.QueryCanceled, "the statement was canceled at the client's request")
	errClientGone = sqlerr.New(sqlerr.ConnectionFailure, "the client closed the connection during the statement")
)

// Server serves an engine's sessions.
type Server struct {
	engine *session.Engine
	log    *slog.Logger

	mu          sync.Mutex
	connections map[uint32]*connection
	lastID      uint32
}

// NewServer returns a server that is not yet listening.
func NewServer(engine *session.Engine, log *slog.Logger) *Server {
	return &Server{engine: engine, log: log, connections: map[uint32]*connection{}}
}

// Serve accepts connections until ctx ends. Then it cancels their statements,
// rolls back their transactions, and returns when all are closed.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { listener.Close() })
	defer stop()
	var running sync.WaitGroup
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		}
		if err != nil {
			s.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		running.Go(func() { s.ServeConn(life, socket) })
	}
	end(errShutdown)
	running.Wait()
}

// register gives a connection the identity by which its statements can be canceled.
func (s *Server) register(c *connection) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.connections) >= maxConnections {
		return sqlerr.New(sqlerr.TooManyConnections, "the server already has %d connections", maxConnections)
	}
	for c.id == 0 || s.connections[c.id] != nil {
		s.lastID = (s.lastID + 1) & (1<<31 - 1) // Clients read it as a signed integer.
		c.id = s.lastID
	}
	c.secret = make([]byte, 4)
	rand.Read(c.secret)
	s.connections[c.id] = c
	return nil
}

func (s *Server) unregister(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c.id)
}

func (s *Server) cancel(id uint32, secret []byte) {
	s.mu.Lock()
	c := s.connections[id]
	s.mu.Unlock()
	if c == nil || subtle.ConstantTimeCompare(c.secret, secret) != 1 {
		return
	}
	c.interrupt(errCanceled)
}
