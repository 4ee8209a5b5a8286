// Package replication tests what a cluster does with its rows, locks and copies, on real processes.
package replication

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

func connect(t *testing.T, m *process.Member) *pgx.Conn { return process.Connect(t, m.URL("tarn")) }

// await waits until a query gives an answer.
func await(t *testing.T, conn *pgx.Conn, query, want string) {
	t.Helper()
	process.AwaitAnswer(t, want+"\n", query, func() string { return process.Answer(t, conn, query) })
}

func awaitSettled(t *testing.T, conn *pgx.Conn, up int) {
	t.Helper()
	await(t, conn, "SELECT MembersUp, Settled FROM dbc.ClusterV", fmt.Sprint(up, "|t"))
}

// roles returns the leader, and then the others.
func roles(t *testing.T, c *process.Cluster) (leader *process.Member, followers []*process.Member) {
	at := c.AwaitLeader(t)
	return c.Members[at], slices.Concat(c.Members[:at], c.Members[at+1:])
}

// background runs a request that is to wait for a lock.
func background(conn *pgx.Conn, sql string) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := conn.Exec(context.Background(), sql)
		result <- err
	}()
	return result
}

func awaitWaiters(t *testing.T, conn *pgx.Conn, n int) {
	t.Helper()
	await(t, conn, "SELECT count(*) FROM pg_locks WHERE NOT granted", fmt.Sprint(n))
}
