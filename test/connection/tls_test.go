package connection

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	osexec "os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func onLoopback(t *testing.T, address string) string {
	_, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	return net.JoinHostPort("127.0.0.1", port)
}

func urlWith(t *testing.T, s *process.Server, options string) string {
	return fmt.Sprintf("postgres://admin:%s@%s/tarn?%s", s.Password, onLoopback(t, s.Address), options)
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// writeCertificate makes a certificate for 127.0.0.1 that signs itself.
func writeCertificate(t *testing.T, certificateFile, keyFile string, expires time.Time) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: expires}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func trusting(t *testing.T, certificateFile string) *tls.Config {
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(read(t, certificateFile)))
	return &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
}

func TestListeningBeyondLoopbackRequiresTLS(t *testing.T) {
	s := shared.Another(t, "--listen", "0.0.0.0:0", "--http", "0.0.0.0:0")
	certificate, key := filepath.Join(s.Data, "tls-cert.pem"), filepath.Join(s.Data, "tls-key.pem")
	verified := "sslmode=verify-full&channel_binding=require&sslrootcert=" + certificate
	info, err := os.Stat(key)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	requireState(t, "28000", tryLogin(t, urlWith(t, s, "sslmode=disable")))
	for _, options := range []string{verified, verified + "&sslnegotiation=direct", "sslmode=require&channel_binding=disable"} {
		conn := process.Connect(t, urlWith(t, s, options))
		require.Equal(t, "t|TLSv1.3", run(t, conn, "SELECT ssl, version FROM pg_stat_ssl WHERE pid = pg_backend_pid()"), options)
	}

	web := onLoopback(t, s.HTTPAddress) + "/debug/pprof/"
	require.Equal(t, http.StatusBadRequest, httpStatus(t, http.DefaultClient, "http://"+web, "admin", s.Password))
	secure := &http.Client{Transport: &http.Transport{TLSClientConfig: trusting(t, certificate)}}
	require.Equal(t, http.StatusOK, httpStatus(t, secure, "https://"+web, "admin", s.Password))

	output, err := osexec.Command(s.Executable, "sql", urlWith(t, s, ""), "--format", "csv", "-c", "SELECT 6 * 7 AS n").Output()
	require.NoError(t, err)
	require.Equal(t, "n\n42\n", string(output))

	first := read(t, certificate)
	require.NoError(t, s.Stop())
	require.NoError(t, s.Start())
	require.Equal(t, first, read(t, certificate), "clients may have been given it")

	require.NoError(t, s.Stop())
	writeCertificate(t, certificate, key, time.Now().Add(-time.Hour))
	require.NoError(t, s.Start())
	require.NoError(t, tryLogin(t, urlWith(t, s, verified)), "an expired one is replaced")
}

func TestAGivenCertificate(t *testing.T) {
	certificate, key := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	writeCertificate(t, certificate, key, time.Now().Add(time.Hour))
	s := shared.Another(t, "--tls-cert", certificate, "--tls-key", key)
	require.NoError(t, tryLogin(t, urlWith(t, s, "sslmode=verify-full&sslrootcert="+certificate)))
	require.NoError(t, tryLogin(t, urlWith(t, s, "sslmode=disable")), "loopback does not require TLS")
	require.NoFileExists(t, filepath.Join(s.Data, "tls-key.pem"))

	require.NoError(t, s.Stop())
	s.Flags = []string{"--tls-cert", certificate}
	require.ErrorContains(t, s.Start(), "must be given together")
	s.Flags = []string{"--tls-cert", certificate, "--tls-key", certificate}
	require.ErrorContains(t, s.Start(), "reading --tls-cert and --tls-key")
}

func requireFatal(t *testing.T, state string, socket io.Reader) {
	t.Helper()
	message, err := pgproto3.NewFrontend(socket, nil).Receive()
	require.NoError(t, err)
	require.Equal(t, state, message.(*pgproto3.ErrorResponse).Code)
}

func TestSessionsOverTLS(t *testing.T) {
	s := shared.Another(t, "--require-tls")
	url, config := urlWith(t, s, "sslmode=require"), trusting(t, filepath.Join(s.Data, "tls-cert.pem"))
	requireState(t, "28000", tryLogin(t, s.URL("tarn")))
	p := &place{t: t, url: url, admin: process.Connect(t, url)}

	t.Run("plain text behind the request is refused", func(t *testing.T) {
		socket, err := net.Dial("tcp", s.Address)
		require.NoError(t, err)
		defer socket.Close()
		frontend := pgproto3.NewFrontend(socket, socket)
		frontend.Send(&pgproto3.SSLRequest{})
		frontend.Send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "admin"}})
		require.NoError(t, frontend.Flush())
		requireFatal(t, "08P01", socket)
	})
	t.Run("direct TLS needs ALPN", func(t *testing.T) {
		socket, err := tls.Dial("tcp", s.Address, config)
		require.NoError(t, err)
		defer socket.Close()
		requireFatal(t, "08P01", socket)
	})
	t.Run("a cancel request", func(t *testing.T) {
		conn := p.connect()
		p.run("SELECT pg_advisory_lock(1)")
		waiting := start(t, conn, "SELECT pg_advisory_lock(1)")
		p.await("SELECT count(*) FROM pg_locks WHERE NOT granted", "1")
		socket, err := tls.Dial("tcp", s.Address, &tls.Config{RootCAs: config.RootCAs, NextProtos: []string{"postgresql"}})
		require.NoError(t, err)
		defer socket.Close()
		frontend := pgproto3.NewFrontend(socket, socket)
		frontend.Send(&pgproto3.CancelRequest{ProcessID: conn.PgConn().PID(), SecretKey: conn.PgConn().SecretKey()})
		require.NoError(t, frontend.Flush())
		requireState(t, "57014", <-waiting)
	})
	t.Run("COPY, its timeout, and a large result", func(t *testing.T) {
		conn := p.connect()
		run(t, conn, "CREATE TABLE t (a int); SET statement_timeout = 500")
		require.Equal(t, "57014", converse(t, conn, &pgproto3.Query{String: "COPY t FROM STDIN"}))
		run(t, conn, "SET statement_timeout = 0")
		tag, err := conn.PgConn().CopyTo(t.Context(), io.Discard, "COPY (SELECT generate_series(1, 200000)) TO STDOUT")
		require.NoError(t, err)
		require.EqualValues(t, 200000, tag.RowsAffected())
		p.run(fmt.Sprintf("SELECT pg_terminate_backend(%d)", conn.PgConn().PID()))
		requireState(t, "57P01", farewell(t, conn))
	})
}
