package relay

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/pgsocket"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The versions of the protocol that this release speaks. They cover the form of a session's parts too.
const (
	oldestVersion = 1
	newestVersion = 1
)

const (
	// A link opens as a request for TLS does, with one of these codes. The member answers 'S' for TLS, or 'N'.
	plainRequest  = 1234<<16 | 7001
	secureRequest = 1234<<16 | 7002

	maxGreeting = 4 << 10
	maxPurpose  = 1 << 30
)

// Opens reports whether the code of a connection's first request is a gateway's.
func Opens(code uint32) bool { return code == plainRequest || code == secureRequest }

var errWrongSecret = sqlerr.New(sqlerr.InvalidPassword, "the gateway and the member do not have the same cluster secret").
	WithHint("Give both the same TARN_CLUSTER_SECRET.")

// End is a gateway or a member, as its links need it. It is safe for concurrent use.
type End struct {
	secret         []byte
	release        string
	requireTLS     bool
	oldest, newest int
	tls            func() (*tls.Config, error)
}

// NewEnd returns an end that uses TLS beyond loopback or, if it is required, everywhere.
func NewEnd(secret []byte, release string, requireTLS bool) *End {
	e := &End{secret: secret, release: release, requireTLS: requireTLS, oldest: oldestVersion, newest: newestVersion}
	e.tls = sync.OnceValues(func() (*tls.Config, error) { return auth.PeerTLS(e.derive("key"), errWrongSecret) })
	return e
}

func (e *End) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, e.secret)
	mac.Write([]byte("tarn gateway " + purpose))
	return mac.Sum(nil)
}

// greeting is sent by the member, by the gateway with its proof, and by the member again with its own.
// Its form must never change, since it is how releases learn that they differ.
type greeting struct {
	Release        string
	Oldest, Newest int
	Nonce          string
	Proof          []byte
}

func (e *End) greeting() greeting {
	return greeting{Release: e.release, Oldest: e.oldest, Newest: e.newest, Nonce: rand.Text()}
}

// proof serves one side of one link. Without TLS it is bound to the member's port, so that no other listener can pass it on.
func (e *End) proof(side string, member, gateway greeting, at net.Addr, secure bool) []byte {
	port := 0
	if tcp, ok := at.(*net.TCPAddr); ok && !secure {
		port = tcp.Port
	}
	return e.derive(fmt.Sprintf("proof of %s at %d for %q and %q", side, port, member.Nonce, gateway.Nonce))
}

func agree(member, gateway greeting) error {
	if max(member.Oldest, gateway.Oldest) <= min(member.Newest, gateway.Newest) {
		return nil
	}
	return sqlerr.New(sqlerr.FeatureNotSupported, "the gateway (release %s) speaks versions %d to %d of its protocol, and the member (release %s) speaks %d to %d",
		gateway.Release, gateway.Oldest, gateway.Newest, member.Release, member.Oldest, member.Newest).WithHint("Upgrade the older of them.")
}

func (e *End) needsTLS(socket net.Conn) bool {
	return e.requireTLS || !pgsocket.IsLoopback(socket.LocalAddr()) || !pgsocket.IsLoopback(socket.RemoteAddr())
}

// Open does the gateway's side of the handshake on a socket, which it reads and writes through stream, and returns the way to go on.
func (e *End) Open(socket net.Conn, stream io.ReadWriter, purpose Purpose) (io.ReadWriter, error) {
	code := uint32(plainRequest)
	if e.needsTLS(socket) {
		code = secureRequest
	}
	if _, err := stream.Write(binary.BigEndian.AppendUint32([]byte{0, 0, 0, pgsocket.RequestLength}, code)); err != nil {
		return nil, err
	}
	var answer [1]byte
	if _, err := io.ReadFull(stream, answer[:]); err != nil {
		return nil, err
	}
	secure := answer[0] == 'S'
	if secure {
		config, err := e.tls()
		if err != nil {
			return nil, err
		}
		stream = tls.Client(pgsocket.Through(socket, stream, stream), config)
	} else if answer[0] != 'N' || code == secureRequest {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "the server does not speak the gateway's protocol").WithHint("It may be an older release, or not Tarn.")
	}
	var member, proved greeting
	if err := ReadNote(stream, maxGreeting, &member); err != nil {
		return nil, err
	}
	own := e.greeting()
	if err := agree(member, own); err != nil {
		return nil, err
	}
	own.Proof = e.proof("gateway", member, own, socket.RemoteAddr(), secure)
	if err := WriteNote(stream, own); err != nil {
		return nil, err
	}
	if err := ReadNote(stream, maxGreeting, &proved); err != nil {
		return nil, err
	}
	if !hmac.Equal(proved.Proof, e.proof("member", member, own, socket.RemoteAddr(), secure)) {
		return nil, errWrongSecret
	}
	return stream, WriteNote(stream, purpose)
}

// Accept does the member's side, once a request that [Opens] a link has been read. Even if it fails, the stream is the way to say why.
func (e *End) Accept(socket net.Conn, stream *pgsocket.Stream) (purpose Purpose, _ error) {
	secure, answer := stream.Request == secureRequest || e.needsTLS(socket), "N"
	if secure {
		answer = "S"
	}
	if _, err := io.WriteString(stream.Writer, answer); err != nil {
		return purpose, err
	}
	if secure {
		config, err := e.tls()
		if err == nil {
			err = stream.Encrypt(socket, config)
		}
		if err != nil {
			return purpose, err
		}
	}
	own, gateway := e.greeting(), greeting{}
	if err := WriteNote(stream.Writer, own); err != nil {
		return purpose, err
	}
	if err := ReadNote(stream.Reader, maxGreeting, &gateway); err != nil {
		return purpose, err
	}
	if len(e.secret) == 0 || !hmac.Equal(gateway.Proof, e.proof("gateway", own, gateway, socket.LocalAddr(), secure)) {
		return purpose, errWrongSecret
	}
	if err := agree(own, gateway); err != nil {
		return purpose, err
	}
	own.Proof = e.proof("member", own, gateway, socket.LocalAddr(), secure)
	if err := WriteNote(stream.Writer, own); err != nil {
		return purpose, err
	}
	err := ReadNote(stream.Reader, maxPurpose, &purpose)
	return purpose, err
}
