// Package querylog tests the query log and query bands, with real clients against the real server.
package querylog

import (
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared, process.NoAutovacuum) }

var run = process.Run

// watched is a session in a new database, and a superuser's that reads its log.
type watched struct {
	t           *testing.T
	url         string
	conn, admin *pgx.Conn
}

func watch(t *testing.T) *watched {
	w := &watched{t: t, url: process.NewDatabase(t, shared.URL("tarn"))}
	w.conn, w.admin = process.Connect(t, w.url), process.Connect(t, w.url)
	run(t, w.admin, "create table account (id int primary key, balance int); insert into account select g, 0 from generate_series(1, 10) g")
	return w
}

func (w *watched) query(columns string) string {
	return "select " + columns + " from DBC.QryLogV where DatabaseName = current_database() and SessionID <> pg_backend_pid() order by StartTime"
}

func (w *watched) requireLog(columns string, want ...string) {
	w.t.Helper()
	require.Equal(w.t, strings.Join(want, "\n"), flushed(w.t, w.admin, w.query(columns)))
}

func flushed(t *testing.T, conn *pgx.Conn, sql string) string {
	t.Helper()
	return run(t, conn, "flush query logging with all; "+sql)
}

// state sends a simple request, and returns the SQLSTATE of its failure.
func state(t *testing.T, conn *pgx.Conn, sql string) string {
	_, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	return process.SQLState(err)
}

func await(t *testing.T, conn *pgx.Conn, sql, want string) {
	t.Helper()
	process.AwaitAnswer(t, want, sql, func() string { return run(t, conn, sql) })
}

func newName() string { return "user_" + process.RandomName() }

const password = " password 'mountain-lake'"

func connectAs(t *testing.T, serverURL, user string) *pgx.Conn {
	parsed, err := url.Parse(serverURL)
	require.NoError(t, err)
	parsed.User = url.UserPassword(user, "mountain-lake")
	return process.Connect(t, parsed.String())
}
