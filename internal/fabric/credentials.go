package fabric

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"net"
	"strconv"
	"sync"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/objstore"
)

// MinSecretBytes is the length of the shortest secret. Anyone who can connect may test guesses at leisure.
const MinSecretBytes = 16

// Credentials are what the members of a cluster prove to each other.
type Credentials struct {
	Secret []byte
	// Objects, if it is set for [Dial], is the store that the node must prove it shares.
	Objects *objstore.Store
	// RequireTLS asks for TLS on loopback too.
	RequireTLS bool
}

var errWrongSecret = sqlerr.New(sqlerr.InvalidPassword, "the node and its caller do not have the same cluster secret")

// String keeps the secret out of logs.
func (Credentials) String() string { return "(cluster credentials)" }

// Validate refuses a secret that is too short.
func (c Credentials) Validate() error {
	if len(c.Secret) < MinSecretBytes {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the cluster secret must have at least %d bytes", MinSecretBytes)
	}
	return nil
}

// derive makes a value for one purpose, from which neither the secret nor any other can be found.
func (c Credentials) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, c.Secret)
	mac.Write([]byte("tarn fabric " + purpose))
	return mac.Sum(nil)
}

// endpoint is where a connection ends, as far as both sides can agree on it. Proofs are bound to it.
type endpoint string

// endpointOf ignores the address under TLS, which needs no such help and may pass through a translation.
func endpointOf(node net.Addr, encrypted bool) endpoint {
	if tcp, ok := node.(*net.TCPAddr); ok && !encrypted {
		return endpoint("port " + strconv.Itoa(tcp.Port))
	}
	return "tls"
}

// token accompanies each call.
func (c Credentials) token(at endpoint) string {
	return "Bearer " + hex.EncodeToString(c.derive("call to "+string(at)))
}

// proof is a node's answer to a caller's challenge.
func (c Credentials) proof(at endpoint, challenge string) []byte {
	return c.derive("answer from " + string(at) + " to " + challenge)
}

// TLS returns a configuration for either end of a connection, which admits only a peer with the same secret.
func (c Credentials) TLS() (*tls.Config, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return auth.PeerTLS(c.derive("key"), errWrongSecret)
}

// needsTLS reports whether a connection must be encrypted.
func (c Credentials) needsTLS(conn net.Conn) bool {
	return c.RequireTLS || !isLoopback(conn.LocalAddr()) || !isLoopback(conn.RemoteAddr())
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// gate lets a node take TLS from anywhere and, on the same port, clear connections from loopback.
type gate struct {
	credentials.TransportCredentials // Those of TLS.
	of                               Credentials
}

// ServerHandshake tells the two kinds apart by their first byte.
func (g gate) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	const tlsHandshakeRecord = 0x16
	first := make([]byte, 1)
	if _, err := io.ReadFull(conn, first); err != nil {
		return nil, nil, err
	}
	whole := rewound{conn, io.MultiReader(bytes.NewReader(first), conn)}
	if first[0] == tlsHandshakeRecord || g.of.needsTLS(conn) {
		return g.TransportCredentials.ServerHandshake(whole)
	}
	return insecure.NewCredentials().ServerHandshake(whole)
}

// rewound is a connection with the bytes put back that were read from it.
type rewound struct {
	net.Conn
	reader io.Reader
}

func (r rewound) Read(data []byte) (int, error) { return r.reader.Read(data) }

// markKey is an object of random text, by which two processes know that they have the same store.
const markKey = "fabric-mark"

var marking sync.Mutex

// MarkStore makes, ahead of the first connection, the object by which a node proves that it shares the store.
func (c Credentials) MarkStore(ctx context.Context) error {
	_, err := markOf(ctx, c.Objects)
	return err
}

// markOf returns a store's mark, which it makes if there is none.
func markOf(ctx context.Context, objects *objstore.Store) ([]byte, error) {
	marking.Lock()
	defer marking.Unlock()
	mark, err := objects.Read(ctx, markKey)
	if errors.Is(err, fs.ErrNotExist) {
		mark = []byte(rand.Text())
		err = objects.Write(ctx, markKey, mark)
	}
	return mark, err
}
