package test

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// patience bounds waits for things that must happen. No test depends on how long they take.
const patience = process.Patience

// endless is a query that only an interruption ends.
const endless = "SELECT max(a * b) FROM generate_series(1::bigint, 1000000) a, generate_series(1::bigint, 1000000) b"

// freshConn connects to a new database of the shared server.
func freshConn(t *testing.T) *pgx.Conn {
	t.Helper()
	return connect(t, newDatabase(t, shared.URL("tarn")))
}

// failure sends a simple request that the server must refuse.
func failure(t *testing.T, conn *pgx.Conn, sql string) *pgconn.PgError {
	t.Helper()
	_, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	var refusal *pgconn.PgError
	require.ErrorAs(t, err, &refusal)
	return refusal
}

// wire is a client that sends messages as it is told, and prints those that it receives.
type wire struct {
	t        *testing.T
	socket   net.Conn
	frontend *pgproto3.Frontend
}

func newWire(t *testing.T, socket net.Conn) *wire {
	t.Cleanup(func() { socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(patience)))
	return &wire{t, socket, pgproto3.NewFrontend(socket, socket)}
}

// loggedIn returns a wire that is ready for a query.
func loggedIn(t *testing.T, url string) *wire {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	require.NoError(t, err)
	require.NoError(t, conn.SyncConn(t.Context())) // After a slow write, pgx has a reader of its own on the socket.
	hijacked, err := conn.Hijack()
	require.NoError(t, err)
	return newWire(t, hijacked.Conn)
}

func (w *wire) send(messages ...pgproto3.FrontendMessage) *wire {
	w.t.Helper()
	for _, m := range messages {
		w.frontend.Send(m)
	}
	require.NoError(w.t, w.frontend.Flush())
	return w
}

func (w *wire) query(sql string) *wire { return w.send(&pgproto3.Query{String: sql}) }

// start runs sql through the unnamed statement and portal, without a Sync.
func (w *wire) start(sql string) *wire {
	return w.send(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Execute{})
}

func (w *wire) sync() *wire { return w.send(&pgproto3.Sync{}) }

// expect reads as many messages as want lists, separated by commas.
func (w *wire) expect(want string) {
	w.t.Helper()
	var got []string
	for range strings.Split(want, ", ") {
		got = append(got, w.next())
		if last := got[len(got)-1]; strings.HasPrefix(last, "Ready") && strings.Count(want, "Ready") == 1 {
			break
		}
	}
	require.Equal(w.t, want, strings.Join(got, ", "))
}

func (w *wire) next() string {
	message, err := w.frontend.Receive()
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // It is never wrapped.
		return "silence"
	}
	switch m := message.(type) {
	case nil:
		return "closed"
	case *pgproto3.ReadyForQuery:
		return "Ready " + string(m.TxStatus)
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.ErrorResponse:
		return m.Severity + " " + m.Code
	case *pgproto3.DataRow:
		return "(" + string(bytes.Join(m.Values, []byte("|"))) + ")"
	case *pgproto3.CopyData:
		return fmt.Sprintf("%q", m.Data)
	case *pgproto3.ParameterStatus:
		return m.Name + "=" + m.Value
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
}
