// Package querygrid tests foreign servers: against a second Tarn and, with the tag interop, PostgreSQL, MariaDB and MySQL.
package querygrid

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// site is a connection to a database.
type site struct {
	t    *testing.T
	url  string
	conn *pgx.Conn
}

func newSite(t *testing.T, serverURL string) site {
	s := site{t: t, url: process.NewDatabase(t, serverURL)}
	s.conn = process.Connect(t, s.url)
	return s
}

func (s site) run(sql string) string {
	s.t.Helper()
	return process.Run(s.t, s.conn, sql)
}

func (s site) gives(sql string, lines ...string) {
	s.t.Helper()
	assert.Equal(s.t, strings.Join(lines, "\n"), s.run(sql), sql)
}

func (s site) fails(sql, code, words string) {
	s.t.Helper()
	_, err := s.conn.PgConn().Exec(s.t.Context(), sql).ReadAll()
	e, _ := errors.AsType[*pgconn.PgError](err)
	if assert.NotNil(s.t, e, "%s: %v", sql, err) {
		assert.Equal(s.t, code, e.Code, "%s: %v", sql, err)
		assert.Contains(s.t, e.Message, words, sql)
	}
}

// newUser returns the name of a user without privileges, and a connection as that user.
func (s site) newUser() (string, site) {
	name := "u" + process.RandomName()
	s.run("CREATE USER " + name + " PASSWORD 'mountain-lake'")
	u, err := url.Parse(s.url)
	require.NoError(s.t, err)
	u.User = url.UserPassword(name, "mountain-lake")
	return name, site{s.t, u.String(), process.Connect(s.t, u.String())}
}

// link makes the authorization a and the server s, which lead to the database at a URL.
func (s site) link(kind, to string) {
	u, err := url.Parse(to)
	require.NoError(s.t, err)
	password, _ := u.User.Password()
	s.run(fmt.Sprintf(`CREATE AUTHORIZATION a USER '%s' PASSWORD '%s';
		CREATE FOREIGN SERVER s EXTERNAL SECURITY DEFINER TRUSTED a USING LINK('%s://%s%s')`, u.User.Username(), password, kind, u.Host, u.Path))
}

// remoteSQL returns what EXPLAIN says is sent.
func (s site) remoteSQL(query string) string {
	s.t.Helper()
	_, rest, found := strings.Cut(s.run("EXPLAIN "+query), "by the remote SQL ")
	require.True(s.t, found, query)
	line, _, _ := strings.Cut(rest, "\n")
	return line
}

// agrees checks that conditions select the same rows of t@s as of a copy that is here, and whether each is sent whole.
func (s site) agrees(sent bool, conditions ...string) {
	s.t.Helper()
	s.run("CREATE TEMP TABLE IF NOT EXISTS copied AS SELECT * FROM t@s")
	for _, condition := range conditions {
		// With a limit, a remote filter that let too much through would lose rows, as one that let too little through always does.
		want := s.run("SELECT id FROM copied WHERE " + condition + " ORDER BY id")
		limit := len(strings.Fields(want))
		query := fmt.Sprintf("SELECT id FROM t@s WHERE %s LIMIT %d", condition, max(limit, 1))
		assert.Equal(s.t, slices.Sorted(slices.Values(strings.Fields(want))), slices.Sorted(slices.Values(strings.Fields(s.run(query)))), condition)
		remote := s.remoteSQL(query)
		assert.Equal(s.t, sent, strings.Contains(remote, " LIMIT "), "%s is sent as %s", condition, remote)
	}
}

// cancels checks that a time-out stops a query at the remote server too, where running counts it.
func (s site) cancels(query string, running func() bool) {
	s.t.Helper()
	s.run("SET statement_timeout = '700ms'")
	s.fails(query, "57014", "statement_timeout")
	s.run("RESET statement_timeout")
	process.Await(s.t, "the remote query to end", func() bool { return !running() })
}
