package gateway

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// copyAsLibpqDoes sends a Sync that COPY passes over, so that the gateway sees two requests and one answer.
func copyAsLibpqDoes(t *testing.T, conn *pgx.Conn) {
	wire := conn.PgConn().Frontend()
	for _, m := range []pgproto3.FrontendMessage{
		&pgproto3.Parse{Query: "copy t from stdin"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{},
		&pgproto3.CopyData{Data: []byte("0\t0\n")}, &pgproto3.CopyDone{}, &pgproto3.Sync{},
	} {
		wire.Send(m)
	}
	require.NoError(t, wire.Flush())
	nextAnswer(t, wire)
}

// nextAnswer reads up to a ReadyForQuery, and returns the last value before it.
func nextAnswer(t *testing.T, wire *pgproto3.Frontend) (value string) {
	for {
		message, err := wire.Receive()
		require.NoError(t, err)
		switch m := message.(type) {
		case *pgproto3.ErrorResponse:
			require.Fail(t, m.Message)
		case *pgproto3.DataRow:
			value = string(m.Values[0])
		case *pgproto3.ReadyForQuery:
			return value
		}
	}
}

// leavesWithoutResting always has requests unanswered, until one is answered by another member than that at an address.
func leavesWithoutResting(t *testing.T, conn *pgx.Conn, address string, startDrain func()) {
	wire := conn.PgConn().Frontend()
	ask := func() {
		wire.Send(&pgproto3.Query{String: whereAmI})
		require.NoError(t, wire.Flush())
	}
	for range 20 {
		ask()
	}
	startDrain()
	process.Await(t, "the move of a pipeline", func() bool {
		ask()
		return nextAnswer(t, wire) != address
	})
}
