package sessions

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func viewsAndSignals(s *site) {
	t, holder, waiter := s.t, s.connect(0), s.connect(1)
	holding, waiting := holder.PgConn().PID(), waiter.PgConn().PID()
	require.Equal(t, "t", s.on(waiter, "select txid_current() > "+s.on(holder, "select txid_current()")))
	s.on(holder, "select pg_advisory_lock(7)")
	require.Equal(t, "f", s.on(waiter, "select pg_try_advisory_lock(7)"))
	wait := func() (outcome func() string) {
		outcome = s.start(waiter, "select pg_advisory_lock(7)")
		s.await(2, "select pid, wait_event, pg_blocking_pids(pid) from pg_stat_activity where usename = '@' and state = 'active'", fmt.Sprintf("%d|advisory|{%d}", waiting, holding))
		return outcome
	}

	outcome := wait()
	for member := range 3 {
		require.Equal(t, "2|2", s.run(member, "select count(distinct SessionNo), count(distinct MemberName) from dbc.SessionInfoV where UserName = '@'"))
		require.Equal(t, fmt.Sprintf("%d|f\n%d|t", waiting, holding), s.run(member, "select pid, granted from pg_locks where objid = 7 and database is not null order by 2"))
	}
	require.Equal(t, "t", s.run(2, fmt.Sprintf("select pg_cancel_backend(%d)", waiting)))
	require.Equal(t, "57014", outcome())

	outcome = wait()
	s.cancelAt(2, waiting, waiter.PgConn().SecretKey())
	require.Equal(t, "57014", outcome())

	outcome = wait()
	s.cancelAt(2, waiting, []byte("nope"))
	require.Equal(t, "42501", s.state(s.connect(0), fmt.Sprintf("select pg_terminate_backend(%d)", s.admin(2).PgConn().PID())))
	require.Equal(t, "t", s.run(2, fmt.Sprintf("select pg_terminate_backend(%d, 60000)", holding)))
	require.Empty(t, outcome())
	require.Equal(t, "f|f", s.run(1, fmt.Sprintf("select pg_cancel_backend(%d), pg_cancel_backend(-1)", holding)))
}

// cancelAt sends the protocol's cancel request to a member, and waits until it has been served.
func (s *site) cancelAt(member int, pid uint32, secret []byte) {
	conn, err := net.Dial("tcp", s.Members[member].Address)
	require.NoError(s.t, err)
	defer conn.Close()
	request, err := (&pgproto3.CancelRequest{ProcessID: pid, SecretKey: secret}).Encode(nil)
	require.NoError(s.t, err)
	_, err = conn.Write(request)
	require.NoError(s.t, err)
	_, _ = io.ReadAll(conn)
}

func connectionLimits(s *site) {
	s.run(0, "alter user @ connection limit 2")
	var admitted atomic.Int32
	var logins sync.WaitGroup
	for i := range 6 {
		address := s.url(i%3, password)
		logins.Go(func() {
			if conn, err := pgx.Connect(s.t.Context(), address); err != nil {
				assert.Equal(s.t, "53300", process.SQLState(err), err)
			} else {
				admitted.Add(1)
				s.t.Cleanup(func() { conn.PgConn().Conn().Close() })
			}
		})
	}
	logins.Wait()
	require.EqualValues(s.t, 2, admitted.Load())
}

func databasesInUse(s *site) {
	s.run(0, "create database @")
	conn := process.Connect(s.t, s.Members[1].URL(s.name))
	require.Equal(s.t, "55006", s.state(s.admin(2), "drop database @"))
	s.run(2, "drop database @ with (force)")
	require.NotEmpty(s.t, s.state(conn, "select 1"))
}

func guessing(s *site) {
	// No member sees more than the three failures that are free, and the fourth to seventh cost 1.5 s in all.
	began := time.Now()
	for i := range 8 {
		_, err := pgx.Connect(s.t.Context(), s.url(i%3, "wrong"))
		require.Equal(s.t, "28P01", process.SQLState(err))
	}
	require.Greater(s.t, time.Since(began), 1400*time.Millisecond)
	require.Equal(s.t, "8", s.run(0, "select count(*) from dbc.AuditV where UserName = '@' and Kind = 'LOGIN FAILED'"))
}

func logs(s *site) {
	conns := []*pgx.Conn{s.connect(0), s.connect(1), s.connect(2)}
	for _, conn := range conns {
		s.on(conn, "select 'logged'")
	}
	s.run(1, "end query logging on @")
	for _, conn := range conns {
		s.on(conn, "select 'not logged'")
	}
	s.run(0, "flush query logging with all")
	for member, conn := range conns {
		const counts = "select count(*), count(distinct QueryID), count(distinct ProcID), count(distinct SessionID) from dbc.QryLogV where UserName = '@'"
		require.Equal(s.t, "3|3|3|3", s.run(member, counts))
		require.Equal(s.t, "0", s.on(conn, "select count(*) from dbc.QryLogV where UserName <> '@'"))
		require.Equal(s.t, "3", s.run(member, "select count(*) from dbc.AuditV where UserName = '@' and Kind = 'LOGIN'"))
	}
}

func metrics(s *site) {
	leader, second, _ := s.roles()
	require.Contains(s.t, s.metrics(second), `tarn_cluster_members{state="up"} 3`)
	require.Contains(s.t, s.metrics(leader), "\ntarn_cluster_is_leader 1")
}

func (s *site) metrics(member int) string {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+s.Members[member].HTTPAddress+"/metrics", nil)
	require.NoError(s.t, err)
	request.SetBasicAuth("admin", s.Password)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return string(text)
}
