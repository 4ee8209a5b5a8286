// Package pgwire speaks version 3 of PostgreSQL's protocol.
//
// Each connection has one goroutine and one session. A message that cannot be
// decoded, or is too long, ends its connection with an error; nothing that a
// client sends can end the server.
package pgwire

import (
	"context"
	"log/slog"
	"net"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/pgsocket"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// TLS says how a server encrypts connections.
type TLS = pgsocket.TLS

var (
	errShutdown   = sqlerr.New(sqlerr.AdminShutdown, "the server is shutting down")
	errClientGone = sqlerr.New(sqlerr.ConnectionFailure, "the client closed the connection during the statement")
)

// Server serves an engine's sessions.
type Server struct {
	engine *session.Engine
	log    *slog.Logger
	tls    TLS
	end    *relay.End
}

// NewServer returns a server that is not yet listening.
func NewServer(engine *session.Engine, encryption TLS, log *slog.Logger) *Server {
	return &Server{engine: engine, log: log, tls: encryption, end: relay.NewEnd(engine.ClusterSecret(), member.Release(), encryption.Required)}
}

// Serve accepts connections until ctx ends. Then it cancels their statements,
// rolls back their transactions, and returns when all are closed.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	pgsocket.Accept(ctx, listener, s.log, errShutdown, s.ServeConn)
}
