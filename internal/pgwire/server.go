// Package pgwire speaks version 3 of PostgreSQL's protocol.
//
// Each connection has one goroutine and one session. A message that cannot be
// decoded, or is too long, ends its connection with an error; nothing that a
// client sends can end the server.
package pgwire

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const acceptPause = 50 * time.Millisecond

var (
	errShutdown   = sqlerr.New(sqlerr.AdminShutdown, "the server is shutting down")
	errClientGone = sqlerr.New(sqlerr.ConnectionFailure, "the client closed the connection during the statement")
)

// Server serves an engine's sessions.
type Server struct {
	engine *session.Engine
	log    *slog.Logger
	tls    TLS
}

// NewServer returns a server that is not yet listening.
func NewServer(engine *session.Engine, encryption TLS, log *slog.Logger) *Server {
	return &Server{engine: engine, log: log, tls: encryption}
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
