package pgwire

import (
	"context"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

// BenchmarkKeyedRead measures all of a request but the kernel's part. With -cpu 1 that includes background work.
func BenchmarkKeyedRead(b *testing.B) {
	const pipelined = 500
	var running sync.WaitGroup
	server := NewServer(openEngine(b), TLS{}, slog.New(slog.DiscardHandler))
	near, far := net.Pipe()
	running.Go(func() { server.ServeConn(b.Context(), far) })
	defer running.Wait()
	defer near.Close()
	conn := logIn(b, near)
	exec := func(sql string) { require.NoError(b, conn.Exec(b.Context(), sql).Close()) }
	exec("CREATE TABLE account (id int PRIMARY KEY, balance int); INSERT INTO account VALUES (123456, 0)")
	_, err := conn.Prepare(b.Context(), "read", "SELECT balance FROM account WHERE id = $1", nil)
	require.NoError(b, err)
	bind := &pgproto3.Bind{PreparedStatement: "read", Parameters: [][]byte{[]byte("123456")}}
	for _, protocol := range []struct {
		name    string
		request []byte
	}{
		{"prepared", encode(b, bind, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{})},
		{"simple", encode(b, &pgproto3.Query{String: "SELECT balance FROM account WHERE id = 123456"})},
	} {
		answers := make([]byte, 1024)
		_, err := near.Write(protocol.request)
		require.NoError(b, err)
		size, err := near.Read(answers)
		require.NoError(b, err)
		requests, answers := slices.Repeat(protocol.request, pipelined), make([]byte, size*pipelined)
		for _, logging := range [][2]string{{"unlogged", "END"}, {"logged", "BEGIN"}} {
			exec(logging[1] + " QUERY LOGGING ON ALL")
			b.Run(protocol.name+"/"+logging[0], func(b *testing.B) {
				for range b.N/pipelined + 1 {
					go func() { _, _ = near.Write(requests) }() // If it fails, so does the read.
					_, err := io.ReadFull(near, answers)
					require.NoError(b, err)
				}
			})
		}
	}
}

func logIn(t testing.TB, socket net.Conn) *pgconn.PgConn {
	config, err := pgconn.ParseConfig("postgres://ann:secret@127.0.0.1/tarn?sslmode=disable")
	require.NoError(t, err)
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return socket, nil }
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	return conn
}
