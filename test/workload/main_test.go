// Package workload tests workload management, with real clients against the real server.
package workload

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

// Requests are classified by estimates, which must not change in mid-test.
func TestMain(m *testing.M) { process.Main(m, &shared, process.NoAutovacuum) }

var run = process.Run

const (
	password = "mountain-lake"
	// endless would take hours.
	endless = "select count(*) from big a, big b, big c where (a.n::bigint * b.n) % c.n = 3"
)

// site is a new database with some tables, and a new user who may use them. In its statements @ stands for the user's name.
type site struct {
	t         *testing.T
	url, name string
	admin     *pgx.Conn
}

func newSite(t *testing.T) *site { return newSiteOn(t, shared) }

func newSiteOn(t *testing.T, server *process.Server) *site {
	s := &site{t: t, url: process.NewDatabase(t, server.URL("tarn")), name: "u" + process.RandomName()}
	s.admin = process.Connect(t, s.url)
	s.run(`create user @ password '` + password + `';
		create table account (id int primary key, balance int); insert into account select g, 0 from generate_series(1, 100) g;
		create table big as select g as n from generate_series(1, 20000) g;
		grant all on account, big to @; grant create on schema public to @`)
	return s
}

func (s *site) named(sql string) string { return strings.ReplaceAll(sql, "@", s.name) }

func (s *site) run(sql string) string {
	s.t.Helper()
	return run(s.t, s.admin, s.named(sql))
}

func (s *site) connect() *pgx.Conn {
	parsed, err := url.Parse(s.url)
	require.NoError(s.t, err)
	parsed.User = url.UserPassword(s.name, password)
	return process.Connect(s.t, parsed.String())
}

// start sends a simple request. Its SQLSTATE, which is empty for a success, comes when it ends.
func (s *site) start(conn *pgx.Conn, sql string) <-chan string {
	ended := make(chan string, 1)
	go func() {
		_, err := conn.PgConn().Exec(s.t.Context(), s.named(sql)).ReadAll()
		if state := process.SQLState(err); state != "" || err == nil {
			ended <- state
		} else {
			ended <- err.Error()
		}
	}()
	return ended
}

const patience = process.Patience

func (s *site) outcome(ended <-chan string) string {
	s.t.Helper()
	select {
	case state := <-ended:
		return state
	case <-time.After(patience):
		require.FailNow(s.t, "a request did not end", s.run("table DBC.WorkloadRequestsV"))
		return ""
	}
}

func (s *site) state(conn *pgx.Conn, sql string) string {
	s.t.Helper()
	return s.outcome(s.start(conn, sql))
}

func (s *site) await(sql, want string) {
	s.t.Helper()
	process.AwaitAnswer(s.t, s.named(want), sql, func() string { return s.run(sql) })
}

// awaitRequests waits until the user's requests are in those states, in the order in which they began.
func (s *site) awaitRequests(states ...string) {
	s.t.Helper()
	s.await("select RequestState from DBC.WorkloadRequestsV where UserName = '@' order by StartTime", strings.Join(states, "\n"))
}

// last returns columns of the log for the user's last statement that ran a plan.
func (s *site) last(columns string) string {
	s.t.Helper()
	row := s.run("flush query logging with all; select " + columns + " from DBC.DBQLogTbl where UserName = '@' and WDID is not null order by StartTime desc limit 1")
	return strings.ReplaceAll(row, s.name, "@")
}

// occupy starts a request of the user's that runs until the function is called.
func (s *site) occupy() (release func()) {
	s.run("select pg_advisory_lock(1)")
	ended := s.start(s.connect(), "select pg_advisory_xact_lock_shared(1)")
	s.awaitRequests("RUNNING")
	return func() {
		s.run("select pg_advisory_unlock(1)")
		require.Empty(s.t, s.outcome(ended))
	}
}
