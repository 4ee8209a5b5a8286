// Package scale checks that compute groups of each size give the answers, and make the changes, that the primary does.
package scale

import (
	"context"
	"crypto/rand"
	"flag"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var full = flag.Bool("full", false, "run every query on every size of cluster and every layout, not a share of them")

var shared *process.Server

// Compaction would gather a table into one object, which only one node then reads.
func TestMain(m *testing.M) { process.Main(m, &shared, process.NoAutovacuum) }

func freshConn(t *testing.T) *pgx.Conn {
	return process.Connect(t, process.NewDatabase(t, shared.URL("tarn")))
}

func runAll(t *testing.T, conn *pgx.Conn, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		process.Run(t, conn, statement)
	}
}

// newGroup makes a compute group that lasts as long as the test.
func newGroup(t *testing.T, nodes int) string {
	name, conn := "g_"+process.RandomName(), process.Connect(t, shared.URL("tarn"))
	runAll(t, conn, process.CreateGroup(name, nodes)...)
	t.Cleanup(func() {
		_, err := conn.Exec(context.Background(), "DROP COMPUTE GROUP IF EXISTS "+name)
		require.NoError(t, err)
	})
	return name
}

// enter sends a session's work to a group, split however small it is.
func enter(t *testing.T, conn *pgx.Conn, group string) {
	t.Helper()
	runAll(t, conn, "SET SESSION COMPUTE GROUP "+group, "SET compute_split = always")
}

func leave(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	process.Run(t, conn, "SET SESSION COMPUTE GROUP NONE")
}

// logged returns what the query log holds of the requests that work makes.
func logged(t *testing.T, conn *pgx.Conn, work func()) []process.Request {
	t.Helper()
	mark := rand.Text()
	process.Run(t, conn, process.Band(mark))
	work()
	requests, err := process.Logged(t.Context(), conn, mark)
	require.NoError(t, err)
	return requests
}

// onOwnServer gives a test a server whose store holds no other test's files. No test here runs in parallel.
func onOwnServer(t *testing.T, flags ...string) {
	usual := shared
	shared = usual.Another(t, flags...)
	t.Cleanup(func() { shared = usual })
}
