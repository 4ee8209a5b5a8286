// Package security tries, as a user who logs in, to see and do what was not granted.
package security

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

const denied = "42501"

// site is a database, its administrator, and a user who has been granted nothing.
type site struct {
	t     *testing.T
	url   string
	admin *pgx.Conn
	user  *visitor
	// names gives each test its own roles: in SQL, @user is the user and @other is another role.
	names *strings.Replacer
}

func newSite(t *testing.T, setUp string) *site {
	s := &site{t: t, url: process.NewDatabase(t, shared.URL("tarn"))}
	s.admin = process.Connect(t, s.url)
	id := process.RandomName()
	s.names = strings.NewReplacer("@user", "user_"+id, "@other", "other_"+id, "@database", s.admin.Config().Database)
	s.do("create user @user password 'pw'; create user @other password 'pw'")
	s.do(setUp)
	s.user = s.logIn("@user")
	return s
}

// do runs statements as the administrator.
func (s *site) do(sql string) string {
	s.t.Helper()
	return process.Run(s.t, s.admin, s.names.Replace(sql))
}

// visitor is a connection that keeps all that the server says.
type visitor struct {
	*site
	conn    *pgx.Conn
	notices strings.Builder
}

func (s *site) logIn(name string) *visitor {
	address, err := url.Parse(s.url)
	require.NoError(s.t, err)
	address.User = url.UserPassword(s.names.Replace(name), "pw")
	config, err := pgx.ParseConfig(address.String())
	require.NoError(s.t, err)
	v := &visitor{site: s}
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { fmt.Fprintf(&v.notices, "%+v\n", *n) }
	v.conn, err = pgx.ConnectConfig(s.t.Context(), config)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { v.conn.Close(s.t.Context()) })
	return v
}

// answer is what a statement gave.
type answer struct {
	state string // Empty for a success.
	rows  string
	heard string // Every name, value, message and notice.
}

// The ways to send a statement.
var protocols = map[string]func(*visitor, string) answer{"simple": (*visitor).simple, "extended": (*visitor).extended}

func (v *visitor) simple(sql string) answer {
	v.notices.Reset()
	sql, pg := v.names.Replace(sql), v.conn.PgConn()
	switch {
	case strings.HasSuffix(sql, "to stdout"):
		var out bytes.Buffer
		_, err := pg.CopyTo(v.t.Context(), &out, sql)
		return v.answer(err, &pgconn.Result{Rows: [][][]byte{{bytes.TrimSpace(out.Bytes())}}})
	case strings.HasSuffix(sql, "from stdin"):
		_, err := pg.CopyFrom(v.t.Context(), strings.NewReader("9\n"), sql)
		return v.answer(err)
	}
	results, err := pg.Exec(v.t.Context(), sql).ReadAll()
	return v.answer(err, results...)
}

func (v *visitor) extended(sql string) answer {
	if strings.HasPrefix(sql, "copy") || strings.Contains(sql, "; ") {
		return v.simple(sql)
	}
	v.notices.Reset()
	result := v.conn.PgConn().ExecParams(v.t.Context(), v.names.Replace(sql), nil, nil, nil, nil).Read()
	return v.answer(result.Err, result)
}

func (v *visitor) answer(err error, results ...*pgconn.Result) (a answer) {
	v.t.Helper()
	a.heard = v.notices.String()
	for _, result := range results {
		a.rows += process.PrintRows(result)
		a.heard += fmt.Sprintln(result.FieldDescriptions)
	}
	a.heard, a.rows = a.heard+a.rows, strings.TrimSuffix(a.rows, "\n")
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		a.state, a.heard = e.Code, a.heard+fmt.Sprintf("%#v", *e)
	} else {
		require.NoError(v.t, err)
	}
	if v.conn.PgConn().TxStatus() != 'I' {
		process.Run(v.t, v.conn, "rollback")
	}
	return a
}

// gets requires that a statement succeed with those rows, through each protocol.
func (v *visitor) gets(sql, rows string) {
	v.t.Helper()
	for _, send := range protocols {
		a := send(v, sql)
		require.Empty(v.t, a.state, "%s\n%s", sql, a.heard)
		require.Equal(v.t, rows, a.rows, sql)
	}
}

// fails requires that a statement fail so, through each protocol, and returns all that was said.
func (v *visitor) fails(sql, state string) (heard string) {
	v.t.Helper()
	for _, send := range protocols {
		a := send(v, sql)
		require.Equal(v.t, state, a.state, "%s\n%s", sql, a.heard)
		heard += a.heard
	}
	return heard
}

// lines returns the lines of a text that are neither empty nor comments.
func lines(text string) (all []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "--") {
			all = append(all, line)
		}
	}
	return all
}
