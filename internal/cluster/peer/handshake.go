package peer

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/pgsocket"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Version covers all that members send each other, the log's entries included.
const Version = 1

const maxLine = 1024

// ErrWrongSecret says that the two ends have different secrets.
var ErrWrongSecret = sqlerr.New(sqlerr.InvalidPassword, "the members do not have the same cluster secret").
	WithHint("Give every member the same TARN_CLUSTER_SECRET.")

// Identity is who a connection's end is. One that has yet to join has only an address.
type Identity struct {
	Cluster string
	ID      member.ID
	Address string
}

// Endpoint makes and takes a member's connections. Each end first sends the line
// "tarn-peer VERSION ADDRESS". Then they prove the secret by TLS, and exchange their identities.
type Endpoint struct {
	self    func() Identity
	handler Handler
	tls     *tls.Config
	log     *slog.Logger

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Listen serves the connections of a listener, which it takes over.
func Listen(listener net.Listener, secret []byte, self func() Identity, handler Handler, log *slog.Logger) (*Endpoint, error) {
	seed, err := hkdf.Key(sha256.New, secret, nil, "tarn peers", sha256.Size)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{self: self, handler: handler, log: log}
	if e.tls, err = auth.PeerTLS(seed, ErrWrongSecret); err != nil {
		return nil, err
	}
	e.ctx, e.stop = context.WithCancel(context.Background())
	context.AfterFunc(e.ctx, func() { listener.Close() })
	e.running.Go(func() {
		for {
			socket, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(beatInterval)
				continue
			}
			e.running.Go(func() {
				if _, err := e.open(socket, tls.Server); err != nil {
					log.Debug("refused a connection to the peer port", "from", socket.RemoteAddr(), "error", err)
				}
			})
		}
	})
	return e, nil
}

// Close ends every connection, and waits for the handlers.
func (e *Endpoint) Close() {
	e.stop()
	e.running.Wait()
}

// Dial connects to whoever listens at an address. Any error but 08006 will come again.
func (e *Endpoint) Dial(address string) (*Conn, error) {
	socket, err := (&net.Dialer{Timeout: Silence}).DialContext(e.ctx, "tcp", address)
	if err == nil {
		var c *Conn
		if c, err = e.open(socket, tls.Client); err == nil {
			return c, nil
		}
	}
	if refusal, known := errors.AsType[*sqlerr.Error](err); known {
		return nil, refusal.WithDetail("That is the member at %s.", address)
	}
	return nil, Unreachable(address, err)
}

func (e *Endpoint) open(raw net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn) (*Conn, error) {
	forget := context.AfterFunc(e.ctx, func() { raw.Close() })
	under := &swappable{raw, raw}
	socket := secure(under, e.tls)
	remote, err := greet(raw, socket, e.self())
	if err != nil {
		forget()
		raw.Close()
		return nil, err
	}
	c := newConn(remote, e.handler)
	c.raw, c.socket = raw, socket
	var release func()
	under.stream, release = pgsocket.Quicken(raw)
	e.running.Go(c.writeAll)
	e.running.Go(func() {
		defer forget()
		err := c.readAll()
		release()
		c.fail(err)
	})
	return c, nil
}

// swappable lets TLS go on over a quicker way to use its socket.
type swappable struct {
	net.Conn
	stream io.ReadWriter
}

func (s *swappable) Read(p []byte) (int, error)  { return s.stream.Read(p) }
func (s *swappable) Write(p []byte) (int, error) { return s.stream.Write(p) }

func greet(raw net.Conn, socket *tls.Conn, self Identity) (remote Identity, err error) {
	if err := raw.SetDeadline(time.Now().Add(Silence)); err != nil {
		return remote, err
	}
	line, err := exchangeLines(raw, fmt.Appendf(nil, "tarn-peer %d %s", Version, self.Address))
	if err != nil {
		return remote, err
	}
	var version int
	if _, err := fmt.Sscanf(string(line), "tarn-peer %d", &version); err != nil {
		return remote, errors.New("that is not a member's peer port")
	}
	if version != Version {
		return remote, sqlerr.New(sqlerr.FeatureNotSupported, "this member speaks version %d of the cluster's protocol, and the other version %d", Version, version)
	}
	mine, _ := json.Marshal(self) // It holds only strings and numbers.
	if line, err = exchangeLines(socket, mine); err != nil {
		return remote, err
	}
	return remote, errors.Join(json.Unmarshal(line, &remote), raw.SetDeadline(time.Time{}))
}

// exchangeLines reads no further than the other's line.
func exchangeLines(conn net.Conn, mine []byte) (theirs []byte, err error) {
	if _, err := conn.Write(append(mine, '\n')); err != nil {
		return nil, err
	}
	for next := make([]byte, 1); len(theirs) < maxLine; theirs = append(theirs, next[0]) {
		if _, err := io.ReadFull(conn, next); err != nil || next[0] == '\n' {
			return theirs, err
		}
	}
	return nil, errors.New("the greeting is too long")
}
