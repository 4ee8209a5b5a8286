// Package sessions tests that sessions, workloads, compute groups and logs are one across the members of a real cluster.
package sessions

import (
	"context"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var single *process.Server

func TestMain(m *testing.M) { process.Main(m, &single) }

const (
	password = "mountain-lake"
	patience = process.Patience
)

// site is a cluster of three, and a new user. In its statements @ stands for the user's name.
type site struct {
	*process.Cluster
	t      *testing.T
	name   string
	admins map[int]*pgx.Conn
}

func newSite(t *testing.T, c *process.Cluster) *site {
	s := &site{Cluster: c, t: t, name: "u" + process.RandomName(), admins: map[int]*pgx.Conn{}}
	t.Cleanup(func() {
		for i := 0; t.Failed() && i < len(c.Members); i++ {
			t.Log(c.Members[i].Log())
		}
	})
	s.run(0, "create user @ password '"+password+"'")
	return s
}

func TestMembersThatStayUp(t *testing.T) {
	t.Parallel()
	c := single.Cluster(t, 3)
	for name, test := range map[string]func(*site){
		"views and signals": viewsAndSignals, "connection limits": connectionLimits, "databases in use": databasesInUse, "guessing": guessing,
		"throttles": throttles, "new limits": newLimits, "a wait behind oneself": waitBehindOneself, "logs": logs, "metrics": metrics,
	} {
		t.Run(name, func(t *testing.T) { test(newSite(t, c)) })
	}
}

func (s *site) named(sql string) string { return strings.ReplaceAll(sql, "@", s.name) }

func (s *site) admin(member int) *pgx.Conn {
	if s.admins[member] == nil {
		s.admins[member] = process.Connect(s.t, s.Members[member].URL("tarn"))
	}
	return s.admins[member]
}

func (s *site) run(member int, sql string) string {
	s.t.Helper()
	return s.on(s.admin(member), sql)
}

func (s *site) on(conn *pgx.Conn, sql string) string {
	s.t.Helper()
	return strings.ReplaceAll(process.Run(s.t, conn, s.named(sql)), s.name, "@")
}

func (s *site) url(member int, password string) string {
	parsed, err := url.Parse(s.Members[member].URL("tarn"))
	require.NoError(s.t, err)
	parsed.User = url.UserPassword(s.name, password)
	return parsed.String()
}

func (s *site) connect(member int) *pgx.Conn { return process.Connect(s.t, s.url(member, password)) }

// start sends a simple request, and returns what waits for its SQLSTATE, which is empty for a success.
func (s *site) start(conn *pgx.Conn, sql string) (outcome func() string) {
	ended := make(chan string, 1)
	go func() {
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		defer cancel()
		_, err := conn.PgConn().Exec(ctx, s.named(sql)).ReadAll()
		if state := process.SQLState(err); state != "" || err == nil {
			ended <- state
		} else {
			ended <- err.Error()
		}
	}()
	return func() string { return <-ended }
}

func (s *site) state(conn *pgx.Conn, sql string) string { return s.start(conn, sql)() }

// await polls a query until it gives an answer. It may fail meanwhile, as when the leader changes.
func (s *site) await(member int, sql, want string) {
	s.t.Helper()
	process.AwaitAnswer(s.t, s.named(want), sql, func() string {
		return strings.TrimSuffix(process.Answer(s.t, s.admin(member), s.named(sql)), "\n")
	})
}

// awaitRequests waits until the user's requests are in those states, in the order in which they began.
func (s *site) awaitRequests(member int, states ...string) {
	s.t.Helper()
	s.await(member, "select RequestState from dbc.WorkloadRequestsV where UserName = '@' order by StartTime", strings.Join(states, "\n"))
}

// roles returns the member that leads, and two that do not.
func (s *site) roles() (leader, second, third int) {
	leader = s.AwaitLeader(s.t)
	return leader, (leader + 1) % 3, (leader + 2) % 3
}
