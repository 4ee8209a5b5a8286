// Package connection tests logging in, TLS and the state of sessions, with real clients against the real server.
package connection

import (
	"context"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

const (
	password = "mountain-lake"
	patience = process.Patience
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

var run = process.Run

// place is a new database, and a superuser's connection to it.
type place struct {
	t         *testing.T
	url, name string
	admin     *pgx.Conn
}

func newPlace(t *testing.T) *place { return placeOn(t, shared) }

func placeOn(t *testing.T, s *process.Server) *place {
	p := &place{t: t, url: process.NewDatabase(t, s.URL("tarn"))}
	p.admin = p.connect()
	p.name = p.admin.Config().Database
	return p
}

func (p *place) connect() *pgx.Conn { return process.Connect(p.t, p.url) }

func (p *place) run(sql string) string {
	p.t.Helper()
	return run(p.t, p.admin, sql)
}

func newName(prefix string) string { return prefix + "_" + process.RandomName() }

// user makes one who has the usual password.
func (p *place) user(options string) string {
	name := newName("user")
	p.run("CREATE USER " + name + " PASSWORD '" + password + "' " + options)
	return name
}

func (p *place) urlOf(user, secret string) string {
	parsed, err := url.Parse(p.url)
	require.NoError(p.t, err)
	parsed.User = url.UserPassword(user, secret)
	return parsed.String()
}

func (p *place) as(user string) *pgx.Conn { return process.Connect(p.t, p.urlOf(user, password)) }

// await repeats a query until it gives the answer.
func (p *place) await(sql, want string) {
	p.t.Helper()
	process.AwaitAnswer(p.t, want, sql, func() string { return p.run(sql) })
}

func tryLogin(t *testing.T, url string) error {
	conn, err := pgx.Connect(t.Context(), url)
	if err == nil {
		conn.Close(context.Background())
	}
	return err
}

func exec(t *testing.T, conn *pgx.Conn, sql string) error {
	_, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	return err
}

// start runs a statement in the background.
func start(t *testing.T, conn *pgx.Conn, sql string) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- exec(t, conn, sql) }()
	return outcome
}

// farewell returns the error with which the server closes an idle connection.
func farewell(t *testing.T, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return conn.PgConn().WaitForNotification(ctx)
}

func requireState(t *testing.T, state string, err error) {
	t.Helper()
	require.Equal(t, state, process.SQLState(err), "%v", err)
}
