package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/pgsocket"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	cancelRequest = 80877102
	cancelLength  = 16
)

var errSaid = errors.New("the member has ended the session, and told the client why")

// serve serves one client until it or ctx ends.
func (g *gateway) serve(ctx context.Context, socket net.Conn) {
	defer socket.Close()
	stop := context.AfterFunc(ctx, func() { pgsocket.Interrupt(socket) })
	quick, release := pgsocket.Quicken(socket)
	stream := &pgsocket.Stream{Reader: quick, Writer: quick}
	err := g.attend(ctx, socket, stream)
	stop()
	if release(); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if refusal, ok := errors.AsType[*sqlerr.Error](err); ok {
		farewell, _ := pgsocket.Report("FATAL", refusal).Encode(nil) // It is far too short to fail.
		stream.Part(ctx, socket, farewell)
	} else if errors.Is(err, errSaid) {
		stream.Part(ctx, socket, nil)
	}
}

func (g *gateway) attend(ctx context.Context, socket net.Conn, stream *pgsocket.Stream) error {
	tooSlow := time.AfterFunc(pgsocket.LoginTime, func() { pgsocket.Interrupt(socket) })
	startup, err := g.greet(socket, stream)
	switch tooSlow.Stop(); {
	case err != nil:
		return err
	case binary.BigEndian.Uint32(startup[4:]) == cancelRequest: // Most clients send it in plain text, whatever their session uses.
		if len(startup) == cancelLength {
			g.cancel(ctx, relay.Key{PID: binary.BigEndian.Uint32(startup[8:]), Secret: [4]byte(startup[12:])})
		}
		return nil
	case g.TLS.Required && stream.Secure == nil:
		return pgsocket.ErrPlaintext
	}
	client := &relay.Client{Address: addressOf(socket.RemoteAddr()), Gateway: addressOf(socket.LocalAddr())}
	if client.Version, client.Cipher = stream.Encryption(); stream.Certificate != nil {
		client.Certificate = stream.Certificate.Raw
	}
	l, err := g.place(ctx, placement{
		least: draining, wait: g.Wait, purpose: relay.Purpose{Client: client}, tried: map[identity]int{},
		begin: func(l *link) error { return startLogin(l, startup) },
	})
	if err != nil {
		return err
	}
	return newConnection(g, socket, stream, client, l).run(ctx)
}

// greet returns the client's first message, after any requests for encryption.
func (g *gateway) greet(socket net.Conn, stream *pgsocket.Stream) ([]byte, error) {
	if err := stream.Negotiate(socket, g.TLS, g.Log); err != nil {
		return nil, err
	}
	unexpected := sqlerr.New(sqlerr.ProtocolViolation, "a startup message was expected")
	if stream.Request != 0 {
		return nil, unexpected
	}
	startup := make([]byte, 4)
	if _, err := io.ReadFull(stream.Reader, startup); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(startup)
	if size <= pgsocket.RequestLength || size > pgsocket.MaxLoginMessage {
		return nil, unexpected
	}
	startup = append(startup, make([]byte, size-4)...)
	_, err := io.ReadFull(stream.Reader, startup[4:])
	return startup, err
}

func addressOf(end net.Addr) netip.AddrPort { return end.(*net.TCPAddr).AddrPort() }
