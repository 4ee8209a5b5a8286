package flightsql

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"net"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// loginTime is how long a connection may stay without a session.
const loginTime = time.Minute

var (
	errHungUp        = sqlerr.New(sqlerr.ConnectionFailure, "the client closed the connection")
	errOtherDatabase = sqlerr.Unsupported("changing the database of a session").WithHint("Send the header named database when logging in.")
	errNoSession     = sqlerr.New(sqlerr.InvalidAuthorization, "the call bears no token of an open session").
				WithHint("Log in with a user name and a password. A session ends with its connection.")
)

// doorway is a listener of [link]s.
type doorway struct {
	net.Listener
	life context.Context
}

// link is a connection. It is its own remote address too, which is how a call finds it.
type link struct {
	net.Conn
	life    context.Context
	end     context.CancelCauseFunc
	tooSlow *time.Timer
}

func (d doorway) Accept() (net.Conn, error) {
	socket, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l := &link{Conn: socket, tooSlow: time.AfterFunc(loginTime, func() { socket.Close() })}
	l.life, l.end = context.WithCancelCause(d.life)
	return l, nil
}

func (l *link) RemoteAddr() net.Addr { return l }
func (l *link) Network() string      { return l.Conn.RemoteAddr().Network() }
func (l *link) String() string       { return l.Conn.RemoteAddr().String() }

func (l *link) Close() error {
	l.tooSlow.Stop()
	l.end(errHungUp)
	return l.Conn.Close()
}

func header(headers metadata.MD, name string) string {
	if values := headers.Get(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// credential returns the last of a scheme's that a call bears.
func credential(headers metadata.MD, scheme string) (text string) {
	for _, value := range headers.Get("authorization") {
		if name, rest, _ := strings.Cut(value, " "); strings.EqualFold(name, scheme) {
			text = rest
		}
	}
	return text
}

type clientKey struct{}

func clientOf(ctx context.Context) *client { return ctx.Value(clientKey{}).(*client) }

// authenticate finds a call's session before any of its messages is read. A handshake reads none.
func (s *service) authenticate(ctx context.Context, call *tap.Info) (context.Context, error) {
	if call.FullMethodName == "/arrow.flight.protocol.FlightService/Handshake" {
		return ctx, nil
	}
	found, known := s.clients.Load(credential(call.Header, "Bearer"))
	if !known {
		return nil, report(ctx, errNoSession)
	}
	c := found.(*client)
	if asked := header(call.Header, "database"); asked != "" && asked != c.database {
		return nil, report(ctx, errOtherDatabase)
	}
	return context.WithValue(ctx, clientKey{}, c), nil
}

// front takes the calls that are not left to the library's server.
type front struct {
	flight.FlightServer
	service *service
}

func (f front) Handshake(stream flight.FlightService_HandshakeServer) error {
	c, err := f.service.logIn(stream.Context())
	if err != nil {
		return sqlerr.From(err)
	}
	return stream.SendHeader(metadata.Pairs("authorization", "Bearer "+c.token))
}

func (s *service) logIn(ctx context.Context) (*client, error) {
	headers, _ := metadata.FromIncomingContext(ctx)
	pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(credential(headers, "Basic"), "="))
	user, password, _ := strings.Cut(string(pair), ":")
	if err != nil || user == "" {
		return nil, sqlerr.New(sqlerr.InvalidAuthorization, "the handshake has no user name and password")
	}
	from, _ := peer.FromContext(ctx) // Every call has one.
	l := from.Addr.(*link)
	origin := activity.Origin{Client: activity.AddressOf(l.Conn.RemoteAddr()), Server: activity.AddressOf(l.LocalAddr())}
	if secure, ok := from.AuthInfo.(credentials.TLSInfo); ok {
		origin.Version, origin.Cipher = tls.VersionName(secure.State.Version), tls.CipherSuiteName(secure.State.CipherSuite)
	}
	c := &client{
		service: s, token: rand.Text(), database: cmp.Or(header(headers, "database"), catalog.DefaultDatabase),
		turn: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	attempt, err := s.engine.BeginLogin(user, c.database, origin)
	if err != nil {
		return nil, err
	}
	if err := attempt.Judge(ctx, auth.CheckPassword(attempt.Verifier(), password) == nil); err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancelCause(l.life)
	settings := map[string]string{"options": "-c application_name=flight-sql " + header(headers, "options")}
	if c.session, err = attempt.Connect(ctx, settings, c); err != nil {
		c.end(err)
		return nil, err
	}
	l.tooSlow.Stop()
	c.idle = c.session.Rest()
	s.clients.Store(c.token, c)
	s.working.Go(c.closeAtEnd)
	return c, nil
}
