package pgsocket

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"io"
	"log/slog"
	"net"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// RequestLength is that of a request for encryption, which is its length and a code.
const RequestLength = 8

const (
	// protocolName is what a client that starts with TLS must offer, so that no other protocol's client is mistaken for one.
	protocolName = "postgresql"
	// handshakeRecord is the first byte of TLS. As the start of a length it would be absurd.
	handshakeRecord = 0x16

	tlsRequest    = 80877103
	gssRequest    = 80877104
	openingBuffer = 512
)

// ErrPlaintext refuses a login where TLS is required.
var ErrPlaintext = sqlerr.New(sqlerr.InvalidAuthorization, "this server accepts only connections that use TLS").
	WithHint("Connect with sslmode=require.")

// TLS says how a server encrypts connections. The zero value offers none.
type TLS struct {
	// Certificate returns the one to present. It is asked at each handshake, and so may renew it.
	Certificate func() (*tls.Certificate, error)
	Required    bool
}

// Stream is the way to read and write a socket that has been accepted.
type Stream struct {
	Reader      io.Reader
	Writer      io.Writer
	Secure      *tls.Conn // Nil without TLS, as is the certificate that was presented.
	Certificate *x509.Certificate
	// Request is the code of a request that [Stream.Negotiate] has read and not answered, or 0.
	Request uint32
}

// Through returns a socket that is read and written by other means than its own.
func Through(socket net.Conn, reader io.Reader, writer io.Writer) net.Conn {
	return transport{socket, reader, writer}
}

type transport struct {
	net.Conn
	reader io.Reader
	writer io.Writer
}

func (t transport) Read(p []byte) (int, error)  { return t.reader.Read(p) }
func (t transport) Write(p []byte) (int, error) { return t.writer.Write(p) }

// Negotiate answers the client's requests for encryption, each of which it may make once.
func (s *Stream) Negotiate(socket net.Conn, offer TLS, log *slog.Logger) error {
	opening, offered := bufio.NewReaderSize(s.Reader, openingBuffer), offer.Certificate != nil
	s.Reader = opening
	if first, err := opening.Peek(1); err != nil {
		return err
	} else if first[0] == handshakeRecord {
		if !offered {
			return io.EOF // It could not read an answer.
		}
		return s.present(socket, offer, true, log)
	}
	for asked := map[uint32]bool{}; ; {
		if length, err := opening.Peek(4); err != nil || binary.BigEndian.Uint32(length) != RequestLength {
			return err
		}
		request, err := opening.Peek(RequestLength)
		if err != nil {
			return err
		}
		code := binary.BigEndian.Uint32(request[4:])
		if code == 0 {
			return nil
		}
		_, _ = opening.Discard(RequestLength) // They are buffered.
		if code != tlsRequest && code != gssRequest || asked[code] {
			s.Request = code
			return nil
		}
		asked[code] = true
		if code == tlsRequest && offered {
			// Anyone on the way could have added these bytes.
			if opening.Buffered() > 0 {
				return sqlerr.New(sqlerr.ProtocolViolation, "unencrypted data follows the request for TLS")
			}
			if _, err := io.WriteString(s.Writer, "S"); err != nil {
				return err
			}
			return s.present(socket, offer, false, log)
		}
		if _, err := io.WriteString(s.Writer, "N"); err != nil {
			return err
		}
	}
}

func (s *Stream) present(socket net.Conn, offer TLS, direct bool, log *slog.Logger) error {
	certificate, err := offer.Certificate()
	if err != nil {
		log.Error("there is no certificate to present", "error", err)
		return io.EOF
	}
	if err := s.Encrypt(socket, &tls.Config{
		Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12, NextProtos: []string{protocolName},
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}); err != nil {
		return err
	}
	if s.Certificate = certificate.Leaf; direct && s.Secure.ConnectionState().NegotiatedProtocol != protocolName {
		return sqlerr.New(sqlerr.ProtocolViolation, "a connection that starts with TLS must offer the protocol %q by ALPN", protocolName)
	}
	return nil
}

// Encrypt does the server's side of a TLS handshake.
func (s *Stream) Encrypt(socket net.Conn, config *tls.Config) error {
	secure := tls.Server(Through(socket, s.Reader, s.Writer), config)
	if secure.Handshake() != nil {
		return io.EOF // TLS has told the client why.
	}
	s.Secure, s.Reader, s.Writer = secure, secure, secure
	return nil
}

// Encryption names the version and the cipher of TLS, which are empty without it.
func (s *Stream) Encryption() (version, cipher string) {
	if s.Secure == nil {
		return "", ""
	}
	state := s.Secure.ConnectionState()
	return tls.VersionName(state.Version), tls.CipherSuiteName(state.CipherSuite)
}
