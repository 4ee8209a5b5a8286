package pgwire

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime/debug"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/pgsocket"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

type connection struct {
	server *Server
	socket net.Conn
	in     *pgproto3.Backend
	output
	session *session.Session

	origin activity.Origin
	stream pgsocket.Stream
	relay  *relayed // Nil unless a gateway has brought it.
	interrupter
	idle *time.Timer // Set while a limit on idleness applies.

	portals     map[string]*portal // Those with names.
	unnamed     portal
	undescribed *portal // Describe has asked for its columns, which only the Execute that follows can tell.
	skipping    bool    // An extended request has failed, and messages are dropped until its Sync.
	broken      error   // Input can no longer be read.
}

// ServeConn serves one connection until it or ctx ends, and closes it.
func (s *Server) ServeConn(ctx context.Context, socket net.Conn) {
	defer socket.Close()
	stream, release := pgsocket.Quicken(socket)
	c := &connection{server: s, socket: socket, output: output{writer: stream}, stream: pgsocket.Stream{Reader: stream, Writer: stream}}
	c.origin = activity.Origin{Client: activity.AddressOf(socket.RemoteAddr()), Server: activity.AddressOf(socket.LocalAddr())}
	c.life, c.endLife = context.WithCancelCause(ctx)
	defer c.endLife(nil)
	c.peer = socket
	err := c.serve(c.life)
	if release(); c.life.Err() != nil {
		err = context.Cause(c.life)
	}
	// A gateway takes a session that just ends to another member.
	if refusal, ok := errors.AsType[*sqlerr.Error](err); ok && (c.relay == nil || refusal != errShutdown) {
		pgsocket.Interrupt(socket)
		if c.sendError("FATAL", refusal); c.flush() == nil {
			c.stream.Part(ctx, socket, nil)
		}
	}
}

func (c *connection) serve(ctx context.Context) (err error) {
	defer func() {
		if r := recover(); r != nil {
			c.server.log.Error("a connection panicked", "panic", r, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", r)
		}
	}()
	stop := context.AfterFunc(ctx, func() { pgsocket.Interrupt(c.socket) })
	defer stop()
	if err := c.login(); err != nil || c.session == nil {
		return err
	}
	defer c.session.Close()
	defer c.closePortals()
	c.in.SetMaxBodyLen(pgsocket.MaxMessage)
	c.ready()
	for c.err == nil && ctx.Err() == nil {
		message, err := c.receive()
		if c.idle != nil {
			c.idle.Stop()
			c.idle = nil
		}
		if err != nil {
			return err
		}
		if _, goodbye := message.(*pgproto3.Terminate); goodbye {
			return c.flush()
		}
		c.holdAnswers()
		if err := c.handle(ctx, message); err != nil {
			return err
		}
	}
	return c.err
}

// receive returns a message that is good until the next call.
func (c *connection) receive() (pgproto3.FrontendMessage, error) {
	if c.broken != nil {
		return nil, c.broken
	}
	message, err := decode(c.in.Receive)
	if c.broken = err; c.relay != nil {
		c.relay.count(message)
	}
	return message, err
}

// receiveWithin gives up when ctx ends. The connection stays usable: the decoder keeps a message's first part.
func (c *connection) receiveWithin(ctx context.Context) (pgproto3.FrontendMessage, error) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.socket.SetReadDeadline(time.Now())
		close(interrupted)
	})
	message, err := c.receive()
	if !stop() {
		<-interrupted
		_ = c.socket.SetReadDeadline(time.Time{}) // If this undoes a shutdown's deadline, serve sees the shutdown before it reads.
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.broken = nil
		}
	}
	return message, err
}

// decode tells a client that has gone from one that sent nonsense.
func decode(read func() (pgproto3.FrontendMessage, error)) (message pgproto3.FrontendMessage, err error) {
	defer func() {
		// The decoder trusts some lengths that are inside a message.
		if recover() != nil {
			err = violation("a message is malformed")
		}
	}()
	message, err = read()
	_, network := errors.AsType[net.Error](err)
	if err == nil || network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return message, err
	}
	if long, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a message of %d bytes is over the limit of %d", long.ActualBodyLen, long.MaxExpectedBodyLen)
	}
	return nil, violation("a message is malformed: %v", err)
}

func violation(format string, args ...any) error {
	return sqlerr.New(sqlerr.ProtocolViolation, format, args...)
}

// handle returns only errors that end the connection.
func (c *connection) handle(ctx context.Context, message pgproto3.FrontendMessage) error {
	if _, sync := message.(*pgproto3.Sync); c.skipping && !sync {
		return nil
	}
	if c.undescribed != nil {
		c.settleDescribe(message)
	}
	var err error
	endsRequest := false
	switch m := message.(type) {
	case *pgproto3.Query:
		err, endsRequest = c.query(m.String), true
	case *pgproto3.Sync:
		err, endsRequest = c.sync(), true
	case *pgproto3.FunctionCall:
		err, endsRequest = sqlerr.Unsupported("the function call protocol"), true
	case *pgproto3.Parse:
		err = c.parse(m)
	case *pgproto3.Bind:
		err = c.bind(m)
	case *pgproto3.Describe:
		err = c.describe(m)
	case *pgproto3.Execute:
		err = c.execute(m)
	case *pgproto3.Close:
		err = c.close(m)
	case *pgproto3.Flush:
		return c.flush()
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail: // The rest of a COPY that failed.
	default:
		return violation("a login message is not expected after login")
	}
	if c.broken != nil || ctx.Err() != nil {
		return c.broken
	}
	if err != nil {
		c.fail(ctx, err, endsRequest)
	}
	if endsRequest {
		c.ready()
	}
	return nil
}

func (c *connection) fail(ctx context.Context, err error, endsRequest bool) {
	failure := sqlerr.From(err)
	if failure.Code == sqlerr.InternalError && c.err == nil {
		c.server.log.Error("a statement failed", "error", failure.Message, "detail", failure.Detail)
	}
	c.session.Fail(failure)
	c.sendError("ERROR", c.session.Reported(failure))
	if c.skipping = !endsRequest; endsRequest {
		_ = c.session.Sync(ctx) // Nothing is left to commit; this reports the settings that were undone.
	} else {
		_ = c.flush() // A client in the middle of COPY sends no Sync until it hears.
	}
}

// sync can be canceled, since a commit may wait for locks.
func (c *connection) sync() error {
	defer c.rest()
	return c.session.Sync(c.work(c.operation()))
}

func (c *connection) ready() {
	c.skipping = false
	status := c.session.Status()
	if status == 'I' {
		c.closePortals()
	}
	if c.relay != nil {
		c.tellGateway()
	}
	c.buffer = append(c.buffer, 'Z', 0, 0, 0, 5, status)
	c.due, c.idle = true, c.session.Rest()
}
