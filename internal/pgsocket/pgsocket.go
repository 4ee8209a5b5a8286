// Package pgsocket is the part of PostgreSQL's protocol that lies below sessions, which the server
// and the gateway share: accepting a connection, encrypting it, using it cheaply, and ending it.
package pgsocket

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The limits on a client.
const (
	// MaxMessage leaves room around the longest statement that the parser takes.
	MaxMessage      = 65 << 20
	MaxLoginMessage = 8 << 10
	LoginTime       = time.Minute
)

const (
	acceptPause = 50 * time.Millisecond
	// farewellTime is how long a closing connection may take to send its last error.
	farewellTime = time.Second
	// lingerTime is how long it then waits for the client to hang up.
	lingerTime = 10 * time.Second
)

// Accept serves each connection in a goroutine until ctx ends. Then it ends their context with a cause, and waits for them.
func Accept(ctx context.Context, listener net.Listener, log *slog.Logger, cause error, serve func(context.Context, net.Conn)) {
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
			log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		running.Go(func() { serve(life, socket) })
	}
	end(cause)
	running.Wait()
}

// IsLoopback reports whether one end of a connection is on a loopback address.
func IsLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// Interrupt fails a socket's reads at once, and its writes soon.
func Interrupt(socket net.Conn) {
	_ = socket.SetReadDeadline(time.Now())
	_ = socket.SetWriteDeadline(time.Now().Add(farewellTime))
}

// Part sends the last words on a socket, and lets the client finish what it is sending. Closing with
// input unread would reset the connection, and the client would report that in place of the error.
func (s *Stream) Part(ctx context.Context, socket net.Conn, words []byte) {
	_ = socket.SetWriteDeadline(time.Now().Add(farewellTime))
	if len(words) > 0 {
		if _, err := s.Writer.Write(words); err != nil {
			return
		}
	}
	if s.Secure != nil && s.Secure.CloseWrite() != nil {
		return
	}
	if half, ok := socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = socket.SetReadDeadline(time.Now().Add(lingerTime))
		stop := context.AfterFunc(ctx, func() { socket.Close() })
		defer stop()
		_, _ = io.Copy(io.Discard, socket)
	}
}

// printable keeps a message that quotes bad input from breaking its frame or its encoding.
func printable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", `\0`), "\uFFFD")
}

// Report returns an error as the protocol sends it.
func Report(severity string, e *sqlerr.Error) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(e.Code), Position: int32(e.Position),
		Message: printable(e.Message), Detail: printable(e.Detail), Hint: printable(e.Hint), Where: printable(e.Where),
		SchemaName: e.Schema, TableName: e.Table, ColumnName: e.Column, ConstraintName: e.Constraint,
	}
}
