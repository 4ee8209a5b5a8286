// Package flightsql serves Arrow Flight SQL.
//
// A handshake with a user and a password opens an ordinary session, and returns the token that every later call bears.
// The session ends with the connection that opened it. Its calls take turns, each as one request of the PostgreSQL port.
//
// A statement runs when it is asked for, and its ticket only fetches the rows. They come straight from the
// statement's spool, unless another call needs the session first, which moves the rest to a spool of their own.
package flightsql

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	protocol "github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"

	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// maxMessage leaves room around the longest statement that the parser takes.
	maxMessage = 65 << 20
	maxHeaders = 16 << 10
	maxCalls   = 256 // At once, on a connection.
	// A connection that is silent for pingAfter is asked whether it is still there.
	pingAfter   = time.Minute
	writeBuffer = 256 << 10
)

var errShutdown = sqlerr.New(sqlerr.AdminShutdown, "the server is shutting down")

// service implements the protocol's calls. Those that it lacks answer UNIMPLEMENTED.
type service struct {
	protocol.BaseServer
	engine  *session.Engine
	log     *slog.Logger
	clients sync.Map       // From token to *client.
	working sync.WaitGroup // Sessions, and the goroutines that answer calls.
}

// Serve accepts connections until ctx ends, and returns when their sessions are closed.
// With a certificate it speaks only TLS, and without one only plain text.
func Serve(ctx context.Context, listener net.Listener, engine *session.Engine, certificate func() (*tls.Certificate, error), log *slog.Logger) {
	s := &service{engine: engine, log: log}
	s.describeSelf()
	options := []grpc.ServerOption{
		grpc.InTapHandle(s.authenticate), grpc.ConnectionTimeout(loginTime), grpc.WaitForHandlers(true),
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)}),
		grpc.MaxRecvMsgSize(maxMessage), grpc.MaxHeaderListSize(maxHeaders), grpc.MaxConcurrentStreams(maxCalls), grpc.WriteBufferSize(writeBuffer),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingAfter}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
			defer s.conclude(ctx, &err)
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
			defer s.conclude(stream.Context(), &err)
			return handle(server, stream)
		}),
	}
	if certificate != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(&tls.Config{
			MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
		})))
	}
	server := grpc.NewServer(options...)
	flight.RegisterFlightServiceServer(server, front{protocol.NewFlightServerWithAllocator(s, cautious{memory.DefaultAllocator}), s})

	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	s.working.Go(func() {
		if err := server.Serve(doorway{listener, life}); err != nil && ctx.Err() == nil {
			log.Error("the Flight SQL port has stopped", "error", err)
		}
	})
	<-ctx.Done()
	end(errShutdown)
	server.Stop()
	s.working.Wait()
}

// conclude is deferred by each call. The decoders trust what a message says of its own lengths, and may panic.
func (s *service) conclude(ctx context.Context, err *error) {
	if cause := recover(); cause != nil {
		s.log.Warn("a Flight SQL call panicked", "panic", cause, "stack", string(debug.Stack()))
		*err = errMalformed
	}
	*err = report(ctx, *err)
}

var errMalformed = sqlerr.New(sqlerr.ProtocolViolation, "a message is malformed")

// cautious refuses the buffers that only a compressed message can ask for.
type cautious struct{ memory.Allocator }

func (c cautious) Allocate(size int) []byte { return c.Reallocate(size, nil) }

func (c cautious) Reallocate(size int, b []byte) []byte {
	if size > maxMessage {
		panic(sqlerr.New(sqlerr.ProgramLimitExceeded, "a buffer of %d bytes is over the limit of %d", size, maxMessage))
	}
	return c.Allocator.Reallocate(size, b)
}
