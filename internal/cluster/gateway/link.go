package gateway

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/pgsocket"
)

const (
	// handshakeTime bounds the opening of a link, and answerTime the wait for the member's first words on it.
	handshakeTime = 2 * time.Second
	answerTime    = 10 * time.Second
)

// link is a connection to a member.
type link struct {
	address string
	member  identity
	socket  net.Conn
	release func()
	in      messageReader
	out     io.Writer
	ended   chan struct{} // Closed when a session's link is no longer read.
}

// dial returns a link whose deadline is answerTime away.
func dial(ctx context.Context, end *relay.End, address string, purpose relay.Purpose) (*link, error) {
	socket, err := (&net.Dialer{Timeout: handshakeTime}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	stream, release := pgsocket.Quicken(socket)
	l := &link{address: address, socket: socket, release: release, ended: make(chan struct{})}
	_ = socket.SetDeadline(time.Now().Add(handshakeTime))
	if stream, err = end.Open(socket, stream, purpose); err != nil {
		l.close()
		return nil, err
	}
	_ = socket.SetDeadline(time.Now().Add(answerTime))
	l.in.from, l.out = stream, stream
	return l, nil
}

// abort fails the link's reads and writes. Any goroutine may call it.
func (l *link) abort() { _ = l.socket.SetDeadline(time.Now()) }

// close is for the goroutine that reads the link, or for any once that has stopped.
func (l *link) close() {
	l.release()
	l.socket.Close()
}
