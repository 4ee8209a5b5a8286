package fabric

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// maxIdleLines bounds the lines that a connection keeps for later calls.
const maxIdleLines = 8

var (
	errSilent = fmt.Errorf("it was silent for %v", silence)
	errBroken = errors.New("its connection broke")
)

// connection is the calling end of a session. It never connects again, so all its calls reach the same process.
type connection struct {
	node *Node
	ctx  context.Context // Lasts as long as the connection.
	end  context.CancelCauseFunc

	client         flight.Client
	token, session string

	releasing sync.Mutex
	handshake flight.FlightService_HandshakeClient

	mu   sync.Mutex
	idle []*line
}

func openConnection(n *Node) (*connection, error) {
	c := &connection{node: n}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	defer time.AfterFunc(silence, func() { c.end(errSilent) }).Stop()
	at, err := c.dial()
	if err == nil {
		err = c.greet(at)
	}
	if err != nil {
		c.end(err)
		return nil, context.Cause(c.ctx)
	}
	go func() {
		_, _ = c.handshake.Recv() // The node says no more, so this returns when it has gone.
		c.end(errBroken)
	}()
	return c, nil
}

// dial makes the one socket that gRPC will get. Whether it needs TLS depends on where it really leads.
func (c *connection) dial() (endpoint, error) {
	credentials := c.node.credentials
	raw, err := new(net.Dialer).DialContext(c.ctx, "tcp", c.node.address)
	if err != nil {
		return "", err
	}
	context.AfterFunc(c.ctx, func() { raw.Close() })
	socket, encrypted := raw, credentials.needsTLS(raw)
	if encrypted {
		config, err := credentials.TLS()
		if err != nil {
			return "", err
		}
		config.NextProtos = []string{"h2"}
		secured := tls.Client(raw, config)
		if err := secured.HandshakeContext(c.ctx); err != nil {
			return "", err
		}
		socket = secured
	}
	sockets := make(chan net.Conn, 1)
	sockets <- socket
	close(sockets)
	channel, err := grpc.NewClient("passthrough:///node",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if socket, ok := <-sockets; ok {
				return socket, nil
			}
			return nil, errBroken
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDisableRetry(), grpc.WithIdleTimeout(0),
		grpc.WithStaticStreamWindowSize(lineWindow), grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithWriteBufferSize(writeBuffer), grpc.WithReadBufferSize(readBuffer), experimental.WithBufferPool(buffers),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(newCodec()), grpc.MaxCallRecvMsgSize(maxMessage), grpc.MaxRetryRPCBufferSize(0)))
	if err != nil {
		return "", err
	}
	at := endpointOf(raw.RemoteAddr(), encrypted)
	context.AfterFunc(c.ctx, func() { channel.Close() })
	c.client = flight.NewClientFromConn(channel, nil)
	return at, nil
}

// greet opens the session.
func (c *connection) greet(at endpoint) (err error) {
	credentials, greeting := c.node.credentials, hello{Challenge: rand.Text()}
	if credentials.Objects != nil {
		if greeting.Mark, err = markOf(c.ctx, credentials.Objects); err != nil {
			return err
		}
	}
	payload, err := json.Marshal(greeting)
	if err != nil {
		return err
	}
	c.token = credentials.token(at)
	if c.handshake, err = c.client.Handshake(c.authorized(c.ctx)); err != nil {
		return errBroken
	}
	_ = c.handshake.Send(&flight.HandshakeRequest{ProtocolVersion: protocolVersion, Payload: payload}) // Recv says why it failed.
	response, err := c.handshake.Recv()
	var reply welcome
	switch {
	case status.Code(err) == codes.Unauthenticated:
		return errWrongSecret
	case err != nil:
		return errBroken
	case response.ProtocolVersion != protocolVersion:
		return versionError(response.ProtocolVersion, protocolVersion)
	case json.Unmarshal(response.Payload, &reply) != nil || !hmac.Equal(reply.Proof, credentials.proof(at, greeting.Challenge)):
		return errWrongSecret
	case reply.Refusal != nil:
		return reply.Refusal
	}
	c.session = reply.Session
	return nil
}

func versionError(node, caller uint64) *sqlerr.Error {
	return sqlerr.New(sqlerr.ProtocolViolation, "the node speaks version %d of the cluster protocol, and its caller version %d", node, caller).
		WithHint("Run the same release of Tarn on the primary and on its nodes.")
}

func (c *connection) authorized(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, tokenHeader, c.token)
}

// release tells the node that a request has closed.
func (c *connection) release(request string) {
	c.releasing.Lock()
	defer c.releasing.Unlock()
	_ = c.handshake.Send(&flight.HandshakeRequest{Payload: []byte(request)}) // If the session has ended, so have its requests.
}

// line is the calling end of a line.
type line struct {
	wire
	end context.CancelFunc
}

func (c *connection) takeLine() (*line, error) {
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		defer c.mu.Unlock()
		l := c.idle[last]
		c.idle = c.idle[:last]
		return l, nil
	}
	c.mu.Unlock()
	ctx, cancel := context.WithCancel(c.ctx)
	stream, err := c.client.DoExchange(c.authorized(ctx))
	if err != nil {
		cancel()
		return nil, c.broken(err)
	}
	watched := &watchedStream{stream: stream, connection: c, timer: time.AfterFunc(silence, func() { c.end(errSilent) })}
	watched.timer.Stop()
	l := &line{wire: wire{stream: watched}, end: cancel}
	l.start()
	return l, nil
}

func (c *connection) putLine(l *line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) < maxIdleLines {
		c.idle = append(c.idle, l)
	} else {
		l.end()
	}
}

// broken words the failure of a stream.
func (c *connection) broken(err error) error {
	if errors.Is(err, io.EOF) || status.Code(err) == codes.Unavailable {
		err = errBroken
	}
	return c.node.lost(cmp.Or(context.Cause(c.ctx), err))
}

// watchedStream ends its connection when the node keeps it waiting for too long, and reports each failure as a loss.
type watchedStream struct {
	stream     grpc.ClientStream
	connection *connection
	timer      *time.Timer
}

func (w *watchedStream) SendMsg(m any) error { return w.watch(w.stream.SendMsg, m) }
func (w *watchedStream) RecvMsg(m any) error { return w.watch(w.stream.RecvMsg, m) }

func (w *watchedStream) watch(move func(any) error, m any) error {
	w.timer.Reset(silence)
	defer w.timer.Stop()
	if err := move(m); err != nil {
		return w.connection.broken(err)
	}
	return nil
}

// call makes a call, followed by the frames of upload if that is not nil, and hands the frames that come
// back to onFrame. If the node reports a failure, that is the error, and the answer is returned as well.
func (c *connection) call(ctx context.Context, message *call, upload *spool.Spool, onFrame func([]byte) error) (*answer, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	l, err := c.takeLine()
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, l.end)
	message.Session = c.session
	a, err := l.converse(message, upload, onFrame)
	if stop() && err == nil {
		c.putLine(l)
	} else {
		l.end()
	}
	switch {
	case ctx.Err() != nil:
		return a, context.Cause(ctx)
	case err != nil:
		return nil, err
	case a.Err != nil:
		return a, a.Err
	case a.Lost != nil && a.Lost.Address == "":
		return a, c.node.lost(a.Lost)
	case a.Lost != nil:
		return a, a.Lost
	}
	return a, nil
}

func (l *line) converse(message *call, upload *spool.Spool, onFrame func([]byte) error) (*answer, error) {
	err := l.sendMessage(message)
	if err == nil && upload != nil {
		if err = upload.Frames(allocate, l.sendFrame); err == nil {
			err = l.sendMessage(&call{})
		}
	}
	if err != nil {
		return nil, err
	}
	for {
		a := &answer{}
		err := l.receive(a, onFrame)
		if err == nil && message.onUse != nil {
			message.onUse(a.Used, a.Interim)
		}
		if err != nil || !a.Interim {
			return a, err
		}
	}
}
