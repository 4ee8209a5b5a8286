package pgwire

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// protocolName is what a client that starts with TLS must offer, so that no other protocol's client is mistaken for one.
	protocolName = "postgresql"
	// handshakeRecord is the first byte of TLS. As the start of a length it would be absurd.
	handshakeRecord = 0x16

	// A request for encryption is its length and one of these codes.
	requestLength = 8
	tlsRequest    = 80877103
	gssRequest    = 80877104
	openingBuffer = 512
)

var errPlaintext = sqlerr.New(sqlerr.InvalidAuthorization, "this server accepts only connections that use TLS").
	WithHint("Connect with sslmode=require.")

// TLS says how a server encrypts connections. The zero value offers none.
type TLS struct {
	// Certificate returns the one to present. It is asked at each handshake, and so may renew it.
	Certificate func() (*tls.Certificate, error)
	Required    bool
}

// transport is a socket that is read and written by other means than its own.
type transport struct {
	net.Conn
	reader io.Reader
	writer io.Writer
}

func (t transport) Read(p []byte) (int, error)  { return t.reader.Read(p) }
func (t transport) Write(p []byte) (int, error) { return t.writer.Write(p) }

// negotiate answers the client's requests for encryption, each of which
// it may make once, and returns the reader of the messages that follow.
func (c *connection) negotiate(stream io.Reader) (io.Reader, error) {
	opening, offered := bufio.NewReaderSize(stream, openingBuffer), c.server.tls.Certificate != nil
	if first, err := opening.Peek(1); err != nil {
		return nil, err
	} else if first[0] == handshakeRecord {
		if !offered {
			return nil, io.EOF // It could not read an answer.
		}
		return c.encrypt(opening, true)
	}
	for asked := map[uint32]bool{}; ; {
		if length, err := opening.Peek(4); err != nil || binary.BigEndian.Uint32(length) != requestLength {
			return opening, err
		}
		request, err := opening.Peek(requestLength)
		if err != nil {
			return nil, err
		}
		code := binary.BigEndian.Uint32(request[4:])
		if code != tlsRequest && code != gssRequest || asked[code] {
			return opening, nil
		}
		asked[code] = true
		_, _ = opening.Discard(requestLength) // They are buffered.
		if code == tlsRequest && offered {
			// Anyone on the way could have added these bytes.
			if opening.Buffered() > 0 {
				return nil, violation("unencrypted data follows the request for TLS")
			}
			if c.buffer = append(c.buffer, 'S'); c.flush() != nil {
				return nil, c.err
			}
			return c.encrypt(stream, false)
		}
		if c.buffer = append(c.buffer, 'N'); c.flush() != nil {
			return nil, c.err
		}
	}
}

func (c *connection) encrypt(stream io.Reader, direct bool) (io.Reader, error) {
	certificate, err := c.server.tls.Certificate()
	if err != nil {
		c.server.log.Error("there is no certificate to present", "error", err)
		return nil, io.EOF
	}
	secure := tls.Server(transport{c.socket, stream, c.writer}, &tls.Config{
		Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12, NextProtos: []string{protocolName},
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	})
	if secure.Handshake() != nil {
		return nil, io.EOF // TLS has told the client why.
	}
	state := secure.ConnectionState()
	c.secure, c.writer, c.certificate = secure, secure, certificate.Leaf
	c.origin.Version, c.origin.Cipher = tls.VersionName(state.Version), tls.CipherSuiteName(state.CipherSuite)
	if direct && state.NegotiatedProtocol != protocolName {
		return nil, violation("a connection that starts with TLS must offer the protocol %q by ALPN", protocolName)
	}
	return secure, nil
}
