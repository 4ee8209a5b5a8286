package pgwire

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/session"
)

func TestMain(m *testing.M) { pooltest.Main(m) }

func openEngine(f testing.TB) *session.Engine {
	executable, err := os.Executable()
	require.NoError(f, err)
	engine, err := session.Open(f.Context(), session.Config{
		DataDir: f.TempDir(), Executable: executable, Memory: 1 << 30, CacheSize: 1 << 20, Log: slog.New(slog.DiscardHandler),
	})
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, engine.Close()) })
	verifier, err := auth.NewVerifier("secret")
	require.NoError(f, err)
	require.NoError(f, engine.PutUser(f.Context(), &catalog.Role{Name: "ann", Login: true, Verifier: verifier, Superuser: true}))
	return engine
}

func encode(f testing.TB, messages ...pgproto3.FrontendMessage) (data []byte) {
	for _, m := range messages {
		var err error
		data, err = m.Encode(data)
		require.NoError(f, err)
	}
	return data
}

// converse serves one connection, which open begins and input continues, and returns the answer to input.
// The server must log no error, and must forget the connection.
func converse(t *testing.T, engine *session.Engine, open func(net.Conn), input []byte) []byte {
	var log bytes.Buffer
	server := NewServer(engine, TLS{}, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError})))
	near, far := net.Pipe()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second) // Input may be a slow query.
	defer cancel()
	var running sync.WaitGroup
	running.Go(func() { server.ServeConn(ctx, far) })
	open(near)
	running.Go(func() {
		_, _ = near.Write(input)            // The server may hang up first.
		_ = far.SetReadDeadline(time.Now()) // A pipe cannot be half closed.
	})
	answer, err := io.ReadAll(near)
	running.Wait()
	require.NoError(t, err)
	require.Empty(t, log.String())
	require.Empty(t, engine.Sessions().All())
	return answer
}

// eachMessage fails if any part of answer is malformed.
func eachMessage(t *testing.T, answer []byte, visit func(pgproto3.BackendMessage)) {
	frontend := pgproto3.NewFrontend(bytes.NewReader(answer), nil)
	for {
		message, err := frontend.Receive()
		if err != nil {
			require.ErrorIs(t, err, io.ErrUnexpectedEOF)
			return
		}
		visit(message)
	}
}

func FuzzBeforeLogin(f *testing.F) {
	engine := openEngine(f)
	startup := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "ann", "database": "tarn"}}
	first := &pgproto3.SASLInitialResponse{AuthMechanism: auth.Mechanism, Data: []byte("n,,n=,r=abc")}
	f.Add(encode(f, &pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}, startup, first, &pgproto3.SASLResponse{Data: []byte("c=biws,r=abc,p=AAAA")}))
	f.Add(encode(f, startup, first, &pgproto3.Query{String: "SELECT 1"}))
	f.Add(encode(f, startup, &pgproto3.PasswordMessage{Password: "secret"}))
	f.Add(encode(f, &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion32, Parameters: map[string]string{"user": "bob", "_pq_.x": "1"}}))
	f.Add(encode(f, &pgproto3.CancelRequest{ProcessID: 1, SecretKey: []byte("abcd")}))
	f.Fuzz(func(t *testing.T, input []byte) {
		answer := converse(t, engine, func(net.Conn) {}, input)
		eachMessage(t, bytes.TrimLeft(answer, "N"), func(message pgproto3.BackendMessage) {
			switch message.(type) {
			case *pgproto3.NegotiateProtocolVersion, *pgproto3.AuthenticationSASL, *pgproto3.AuthenticationSASLContinue, *pgproto3.ErrorResponse:
			default:
				t.Fatalf("a client without the password got %T", message)
			}
		})
	})
}

func FuzzAfterLogin(f *testing.F) {
	engine := openEngine(f)
	table := &pgproto3.Query{String: "BEGIN; CREATE TEMP TABLE t (a int, b text)"}
	f.Add(encode(f, &pgproto3.Query{String: "SELECT 1; SHOW timezone"}, &pgproto3.Query{}, &pgproto3.FunctionCall{Arguments: [][]byte{{1}}}, &pgproto3.Terminate{}))
	f.Add(encode(f,
		&pgproto3.Parse{Name: "s", Query: "VALUES ($1, $2::numeric), ($1, 2)", ParameterOIDs: []uint32{23}}, &pgproto3.Describe{ObjectType: 'S', Name: "s"},
		&pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1, 0}, Parameters: [][]byte{{0, 0, 0, 1}, []byte("1.5")}, ResultFormatCodes: []int16{1}},
		&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Flush{}, &pgproto3.Execute{}, &pgproto3.Close{ObjectType: 'P'}, &pgproto3.Sync{}))
	f.Add(encode(f, table, &pgproto3.Query{String: "COPY t FROM STDIN CSV"}, &pgproto3.CopyData{Data: []byte("1,a\n")}, &pgproto3.CopyDone{}))
	f.Add(encode(f, table, &pgproto3.Parse{Query: "COPY t FROM STDIN BINARY"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.CopyFail{Message: "no"}, &pgproto3.Sync{}))
	f.Fuzz(func(t *testing.T, input []byte) {
		ended := false
		eachMessage(t, converse(t, engine, func(socket net.Conn) { logIn(t, socket) }, input), func(message pgproto3.BackendMessage) {
			require.False(t, ended, "nothing follows a fatal error")
			failure, ok := message.(*pgproto3.ErrorResponse)
			ended = ok && failure.Severity == "FATAL"
		})
	})
}
