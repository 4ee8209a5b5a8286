// Package gateway tests tarn gateway and tarn cluster, on real processes.
package gateway

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

const patience = process.Patience

var run = process.Run

func connect(t *testing.T, s *process.Server) *pgx.Conn { return process.Connect(t, s.URL("tarn")) }

// urlFor is that of a user whose password is "secret".
func urlFor(s *process.Server, user, options string) string {
	return fmt.Sprintf("postgres://%s:secret@%s/tarn?%s", user, s.Address, options)
}

// fronted returns a single server and a gateway in front of it.
func fronted(t *testing.T, gatewayFlags ...string) (server, gateway *process.Server) {
	server = shared.Lasting(t)
	return server, process.Gateway(t, []*process.Server{server}, append([]string{"--wait", patience.String()}, gatewayFlags...)...)
}

func await(t *testing.T, conn *pgx.Conn, sql, want string) {
	t.Helper()
	process.AwaitAnswer(t, want, sql, func() string { return run(t, conn, sql) })
}

// attempt returns the rows of a request's last statement, or its SQLSTATE, and then the state of the transaction.
func attempt(t *testing.T, conn *pgx.Conn, sql string) string {
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		return outcome(conn, err)
	}
	return strings.TrimSpace(strings.TrimSpace(process.PrintRows(results[len(results)-1])) + " " + string(conn.PgConn().TxStatus()))
}

func outcome(conn *pgx.Conn, err error) string {
	code := process.SQLState(err)
	switch {
	case code == "":
		return fmt.Sprint(err)
	case conn.IsClosed():
		return code + " closed"
	}
	return code + " " + string(conn.PgConn().TxStatus())
}

// command runs tarn cluster against a server or a gateway.
func command(t *testing.T, at *process.Server, args ...string) (string, error) {
	host, port, _ := strings.Cut(at.Address, ":")
	cmd := exec.CommandContext(t.Context(), at.Executable, append(append([]string{"cluster"}, args...), "--host", host, "--port", port)...)
	cmd.Env = append(os.Environ(), "TARN_ADMIN_PASSWORD="+at.Password)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func mustCommand(t *testing.T, at *process.Server, args ...string) string {
	t.Helper()
	output, err := command(t, at, args...)
	require.NoError(t, err, output)
	return output
}
