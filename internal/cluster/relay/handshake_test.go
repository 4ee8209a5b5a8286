package relay

import (
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/pgsocket"
)

const secret = "sixteen bytes or more"

// listen returns the address of a member, and the outcome of each handshake there.
func listen(t *testing.T, member *End) (string, <-chan error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	outcomes := make(chan error, 2)
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			stream := &pgsocket.Stream{Reader: socket, Writer: socket}
			if err = stream.Negotiate(socket, pgsocket.TLS{}, nil); err == nil {
				_, err = member.Accept(socket, stream)
			}
			socket.Close()
			outcomes <- err
		}
	}()
	return listener.Addr().String(), outcomes
}

// open does a gateway's handshake, and returns all that it sent.
func open(t *testing.T, gateway *End, address string) ([]byte, error) {
	socket, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer socket.Close()
	var sent bytes.Buffer
	_, err = gateway.Open(socket, pgsocket.Through(socket, socket, io.MultiWriter(socket, &sent)), Purpose{Client: &Client{Cipher: "in the clear"}})
	return sent.Bytes(), err
}

func TestEitherEndMayRequireTLS(t *testing.T) {
	for _, required := range [][2]bool{{false, false}, {true, false}, {false, true}} {
		address, outcomes := listen(t, NewEnd([]byte(secret), "v1", required[0]))
		sent, err := open(t, NewEnd([]byte(secret), "v1", required[1]), address)
		require.NoError(t, err)
		require.NoError(t, <-outcomes)
		assert.Equal(t, !required[0] && !required[1], bytes.Contains(sent, []byte("in the clear")))

		_, err = open(t, NewEnd([]byte("another "+secret), "v1", required[1]), address)
		assert.Error(t, err)
		assert.Error(t, <-outcomes)
	}
}

func TestAProofServesOnce(t *testing.T) {
	address, outcomes := listen(t, NewEnd([]byte(secret), "v1", false))
	sent, err := open(t, NewEnd([]byte(secret), "v1", false), address)
	require.NoError(t, err)
	require.NoError(t, <-outcomes)
	socket, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer socket.Close()
	_, err = socket.Write(sent)
	require.NoError(t, err)
	assert.ErrorIs(t, <-outcomes, errWrongSecret)
}

func TestVersionsMustOverlap(t *testing.T) {
	member := NewEnd([]byte(secret), "v9", false)
	member.oldest, member.newest = 2, 3
	address, _ := listen(t, member)
	gateway := NewEnd([]byte(secret), "v1", false)
	gateway.oldest, gateway.newest = 1, 1
	_, err := open(t, gateway, address)
	assert.EqualError(t, err, "the gateway (release v1) speaks versions 1 to 1 of its protocol, and the member (release v9) speaks 2 to 3")
	gateway.newest = 2
	_, err = open(t, gateway, address)
	assert.NoError(t, err)
}
