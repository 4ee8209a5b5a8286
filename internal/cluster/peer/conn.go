// Package peer is the connections between members of a cluster: small messages and calls, in order, under TLS.
//
// Every keyed request of a cluster may cross it several times. So a handler runs on the goroutine
// that reads the connection, and all that is sent while a write is under way goes out in the next.
package peer

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// Silence is how long a connection lasts without a byte from the other end.
	Silence      = 2 * time.Second
	beatInterval = Silence / 8
	soon         = 20 * time.Millisecond
	// MaxMessage bounds a message's bytes.
	MaxMessage = 1<<30 + 1<<20

	headerSize  = 13 // length(4) kind(1) call(8)
	bufferSize  = 64 << 10
	keptBuffers = 4 << 20
)

// Kind tells a handler what a message is.
type Kind uint8

const (
	beat Kind = iota
	answer
	failure
	// FirstKind is the least that the package's user may give a meaning.
	FirstKind
)

// Message is what a handler gets. The payload is its to keep.
type Message struct {
	Conn    *Conn
	Kind    Kind
	Payload []byte
	call    uint64
}

// Handler must not block.
type Handler func(Message)

// Reply answers a call, at any later time. It does nothing for a message that was merely sent.
func (m Message) Reply(payload []byte, err error) {
	switch {
	case m.call == 0:
	case err != nil:
		payload, _ = json.Marshal(sqlerr.From(err)) // It holds only strings and numbers.
		m.Conn.write(failure, m.call, payload)
	default:
		m.Conn.write(answer, m.call, payload)
	}
}

// Conn is a connection on which either end may send. It is safe for concurrent use.
type Conn struct {
	Remote Identity

	socket  net.Conn // Nil for a member's connection to itself.
	raw     net.Conn
	handler Handler
	ctx     context.Context
	end     context.CancelCauseFunc
	wake    chan struct{}

	mu       sync.Mutex
	out      []byte
	lastCall uint64
	calls    map[uint64]func([]byte, error) // Nil once it has ended.
}

func newConn(remote Identity, handler Handler) *Conn {
	c := &Conn{Remote: remote, handler: handler, wake: make(chan struct{}, 1), calls: map[uint64]func([]byte, error){}}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	return c
}

// Loopback returns a connection on which sending runs the handler. Payloads are shared with it.
func Loopback(self Identity, handler Handler) *Conn { return newConn(self, handler) }

// Context ends when the connection does.
func (c *Conn) Context() context.Context { return c.ctx }

// Close ends the connection, and fails its calls.
func (c *Conn) Close() { c.fail(net.ErrClosed) }

func (c *Conn) fail(cause error) {
	c.end(Unreachable(c.Remote.Address, cause))
	if c.raw != nil {
		c.raw.Close()
	}
	c.mu.Lock()
	calls := c.calls
	c.calls, c.out = nil, nil
	c.mu.Unlock()
	for _, done := range calls {
		done(nil, context.Cause(c.ctx))
	}
}

// Unreachable is the error for a member that does not answer.
func Unreachable(address string, cause error) error {
	return sqlerr.New(sqlerr.ConnectionFailure, "the member at %s cannot be reached", address).WithDetail("The cause: %v.", cause)
}

// Send queues a message, which is lost if the connection ends.
func (c *Conn) Send(kind Kind, payload []byte) { c.write(kind, 0, payload) }

// Go starts a call. It runs done once, which must not block.
func (c *Conn) Go(kind Kind, payload []byte, done func([]byte, error)) {
	c.mu.Lock()
	if c.calls == nil {
		c.mu.Unlock()
		done(nil, context.Cause(c.ctx))
		return
	}
	c.lastCall++
	call := c.lastCall
	c.calls[call] = done
	c.mu.Unlock()
	c.write(kind, call, payload)
}

// Result is the end of a call.
type Result struct {
	Payload []byte
	Err     error
}

// Start is [Conn.Go] with a channel.
func (c *Conn) Start(kind Kind, payload []byte) <-chan Result {
	result := make(chan Result, 1)
	c.Go(kind, payload, func(payload []byte, err error) { result <- Result{payload, err} })
	return result
}

// Call waits for a call's answer, or for ctx to end.
func (c *Conn) Call(ctx context.Context, kind Kind, payload []byte) ([]byte, error) {
	select {
	case r := <-c.Start(kind, payload):
		return r.Payload, r.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Conn) write(kind Kind, call uint64, payload []byte) {
	if c.socket == nil {
		c.deliver(Message{c, kind, payload, call})
		return
	}
	c.queue(kind, call, payload)
	c.Flush()
}

// SendSoon is Send to another member, for a message that may wait 20 ms for others to go with it.
func (c *Conn) SendSoon(kind Kind, payload []byte) {
	switch queued := c.queue(kind, 0, payload); {
	case queued > bufferSize:
		c.Flush()
	case queued == headerSize+len(payload):
		time.AfterFunc(soon, c.Flush)
	}
}

// Flush sends what is waiting.
func (c *Conn) Flush() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// queue returns how many bytes are waiting.
func (c *Conn) queue(kind Kind, call uint64, payload []byte) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls != nil {
		c.out = append(binary.BigEndian.AppendUint32(c.out, uint32(len(payload))), byte(kind))
		c.out = append(binary.BigEndian.AppendUint64(c.out, call), payload...)
	}
	return len(c.out)
}

func (c *Conn) deliver(m Message) {
	if m.Kind >= FirstKind {
		c.handler(m)
		return
	}
	c.mu.Lock()
	done := c.calls[m.call]
	delete(c.calls, m.call)
	c.mu.Unlock()
	switch {
	case done == nil:
	case m.Kind == answer:
		done(m.Payload, nil)
	default:
		refusal := &sqlerr.Error{Code: sqlerr.ProtocolViolation, Message: "another member sent a malformed error"}
		_ = json.Unmarshal(m.Payload, refusal) // If it fails, that text stands.
		done(nil, refusal)
	}
}

func (c *Conn) writeAll() {
	beats := time.NewTicker(beatInterval)
	defer beats.Stop()
	for spare := []byte(nil); ; {
		select {
		case <-c.ctx.Done():
			return
		case <-beats.C:
			c.Send(beat, nil)
			continue
		case <-c.wake:
		}
		runtime.Gosched() // Others that are about to send share the system call.
		c.mu.Lock()
		out := c.out
		c.out = spare[:0]
		c.mu.Unlock()
		if _, err := c.socket.Write(out); err != nil {
			c.fail(err)
			return
		}
		if spare = out; cap(spare) > keptBuffers {
			spare = nil
		}
	}
}

// watchful fails a read that hears nothing for too long. It moves the deadline only now and then, which is cheaper.
type watchful struct {
	net.Conn
	moved time.Time
}

func (w *watchful) Read(p []byte) (int, error) {
	if time.Since(w.moved) > beatInterval/2 {
		w.moved = time.Now()
		_ = w.SetReadDeadline(w.moved.Add(Silence)) // The read reports a closed connection.
	}
	return w.Conn.Read(p)
}

func (c *Conn) readAll() error {
	in := bufio.NewReaderSize(&watchful{Conn: c.socket}, bufferSize)
	header := make([]byte, headerSize)
	for {
		if _, err := io.ReadFull(in, header); err != nil {
			return err
		}
		size := binary.BigEndian.Uint32(header)
		if size > MaxMessage {
			return ErrMalformed
		}
		m := Message{c, Kind(header[4]), make([]byte, size), binary.BigEndian.Uint64(header[5:])}
		if _, err := io.ReadFull(in, m.Payload); err != nil {
			return err
		}
		c.deliver(m)
	}
}
