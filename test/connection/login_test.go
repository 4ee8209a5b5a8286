package connection

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func httpStatus(t *testing.T, client *http.Client, url, user, secret string) int {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.SetBasicAuth(user, secret)
	response, err := client.Do(request)
	require.NoError(t, err)
	response.Body.Close()
	return response.StatusCode
}

func TestWhoMayLogIn(t *testing.T) {
	p := newPlace(t)
	for options, state := range map[string]string{
		"": "", "VALID UNTIL '2999-01-01'": "", "NOLOGIN": "28000", "VALID UNTIL '2001-01-01'": "28P01",
	} {
		user := p.user("SUPERUSER " + options)
		requireState(t, state, tryLogin(t, p.urlOf(user, password)))
		status := httpStatus(t, http.DefaultClient, "http://"+shared.HTTPAddress+"/debug/pprof/", user, password)
		require.Equal(t, state == "", status == http.StatusOK, options)
	}

	user, name := p.user(""), newName("user")
	require.Equal(t, http.StatusUnauthorized, httpStatus(t, http.DefaultClient, "http://"+shared.HTTPAddress+"/debug/pprof/", user, password))
	unknown := tryLogin(t, p.urlOf(name, password))
	require.EqualError(t, tryLogin(t, p.urlOf(user, "wrong")), strings.ReplaceAll(unknown.Error(), name, user))
	p.run("CREATE USER " + name)
	require.EqualError(t, tryLogin(t, p.urlOf(name, password)), unknown.Error(), "a user without a password")

	p.run("REVOKE CONNECT ON DATABASE " + p.name + " FROM PUBLIC")
	requireState(t, "42501", tryLogin(t, p.urlOf(user, password)))
	p.run("GRANT CONNECT ON DATABASE " + p.name + " TO " + user)
	require.NoError(t, tryLogin(t, p.urlOf(user, password)))
}

func TestConnectionLimits(t *testing.T) {
	p, profile := newPlace(t), newName("profile")
	// admitted opens many connections at once, and keeps those that it can.
	admitted := func(user string) int {
		var count atomic.Int32
		var all sync.WaitGroup
		for range 6 {
			all.Go(func() {
				if conn, err := pgx.Connect(t.Context(), p.urlOf(user, password)); err == nil {
					count.Add(1)
					t.Cleanup(func() { conn.Close(context.Background()) })
				}
			})
		}
		all.Wait()
		return int(count.Load())
	}
	p.run("CREATE PROFILE " + profile + " CONNECTION LIMIT 1")
	limited := p.user("CONNECTION LIMIT 2")
	require.Equal(t, 2, admitted(limited))
	requireState(t, "53300", tryLogin(t, p.urlOf(limited, password)))
	require.Equal(t, 1, admitted(p.user("PROFILE "+profile)))
	require.Equal(t, 3, admitted(p.user("PROFILE "+profile+" CONNECTION LIMIT 3")))

	p.run("ALTER DATABASE " + p.name + " CONNECTION LIMIT 9")
	require.Equal(t, 2, admitted(p.user("")), "the database already has seven")
	require.Equal(t, 6, admitted(p.user("SUPERUSER CONNECTION LIMIT 0")))

	p.run("ALTER DATABASE " + p.name + " CONNECTION LIMIT -1")
	p.run("SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE usename = '" + limited + "'")
	require.Equal(t, 2, admitted(limited))
}

func TestStoredSettingsApplyInOrder(t *testing.T) {
	p, profile, group := newPlace(t), newName("profile"), newName("group")
	p.run("CREATE PROFILE " + profile + "; CREATE ROLE " + group)
	user := p.user("PROFILE " + profile + " IN ROLE " + group)
	for i, holder := range []string{"DATABASE " + p.name, "PROFILE " + profile, "USER " + user} {
		for _, name := range []string{"a", "b", "c", "d", "e"}[i:] {
			p.run(fmt.Sprintf("ALTER %s SET app.%s = '%s'", holder, name, strings.Fields(holder)[0]))
		}
	}
	p.run("ALTER USER " + user + " SET role = " + group + "; ALTER DATABASE " + p.name + " SET lock_timeout = 2000")
	conn := process.Connect(t, p.urlOf(user, password)+"&options=-c%20app.d%3Doption%20--app.e%3Doption&app.e=parameter")
	const all = `SELECT current_setting('app.a'), current_setting('app.b'), current_setting('app.c'), current_setting('app.d'),
		current_setting('app.e'), current_user`
	want := "DATABASE|PROFILE|USER|option|parameter|" + group
	require.Equal(t, want, run(t, conn, all))
	require.Equal(t, "2000|ms|database", run(t, conn, "SELECT setting, unit, source FROM pg_settings WHERE name = 'lock_timeout'"))
	for _, undo := range []string{"RESET app.b; RESET app.e; RESET ROLE", "DISCARD ALL"} {
		run(t, conn, "SET app.b = 1; SET app.e = 2; SET ROLE NONE")
		run(t, conn, undo)
		require.Equal(t, want, run(t, conn, all), undo)
	}

	p.run("REVOKE " + group + " FROM " + user)
	require.Equal(t, user, run(t, p.as(user), "SELECT current_user"), "a stored role that is no longer allowed is passed over")
	requireState(t, "42501", tryLogin(t, p.urlOf(user, password)+"&role=admin"))
	requireState(t, "55P02", tryLogin(t, p.urlOf(user, password)+"&session_authorization=admin"))
	requireState(t, "55P02", tryLogin(t, p.urlOf(user, password)+"&is_superuser=on"))
}

func TestADroppedUserKeepsNoRights(t *testing.T) {
	p, group := newPlace(t), newName("group")
	p.run("CREATE ROLE " + group + "; CREATE TABLE t (a int); GRANT SELECT ON t TO " + group)
	user := p.user("IN ROLE " + group)
	itself, asGroup := p.as(user), p.as(user)
	run(t, itself, "TABLE t")
	run(t, asGroup, "SET ROLE "+group+"; TABLE t")
	p.run("DROP USER " + user + "; CREATE USER " + user + " SUPERUSER")
	for _, conn := range []*pgx.Conn{itself, asGroup} {
		for _, sql := range []string{"TABLE t", "SET ROLE " + user, "SET SESSION AUTHORIZATION " + user, "RESET SESSION AUTHORIZATION; TABLE t"} {
			requireState(t, "42501", exec(t, conn, sql))
		}
	}
}

func TestFailedLoginsAreSlowedOnBothPorts(t *testing.T) {
	server := shared.Another(t)
	p := placeOn(t, server)
	user, began := p.user("SUPERUSER"), time.Now()
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() { requireState(t, "28P01", tryLogin(t, p.urlOf(user, "guess"))) })
	}
	for range 3 {
		all.Go(func() {
			require.Equal(t, http.StatusUnauthorized, httpStatus(t, http.DefaultClient, "http://"+server.HTTPAddress+"/debug/pprof/", user, "guess"))
		})
	}
	all.Wait()
	require.NoError(t, tryLogin(t, p.urlOf(user, password)))
	require.GreaterOrEqual(t, time.Since(began), (100+200+400+800)*time.Millisecond)
	require.Equal(t, "7", p.run("SELECT count(*) FROM dbc.AuditV WHERE Kind = 'LOGIN FAILED'"))
}

func TestTheAuditLog(t *testing.T) {
	server := shared.Another(t)
	p := placeOn(t, server)
	user := p.user("")
	p.run("CREATE TABLE kept (a int); CREATE TABLE secret (a int); GRANT SELECT ON kept TO " + user)
	p.run("BEGIN; CREATE TABLE undone (a int); ROLLBACK")
	requireState(t, "28P01", tryLogin(t, p.urlOf(user, "guess")))
	requireState(t, "28P01", tryLogin(t, "postgres://"+password+":guess@"+server.Address))
	conn := p.as(user)
	requireState(t, "42501", exec(t, conn, "SELECT 1; TABLE secret; SELECT 2"))
	requireState(t, "42501", exec(t, conn, "ALTER USER admin PASSWORD '"+password+"'"))
	const events = "SELECT Kind, Statement, SQLState FROM dbc.AuditV "
	require.Equal(t, "LOGIN FAILED|NULL|28P01\nLOGIN|NULL|NULL\nREFUSED|TABLE secret|42501\nREFUSED|ALTER USER admin PASSWORD '********'|42501",
		run(t, conn, events+"ORDER BY EventTime"))

	require.NoError(t, server.Stop())
	require.NotContains(t, server.Log(), password)
	require.NoError(t, server.Start())
	admin := process.Connect(t, server.URL("tarn"))
	require.Equal(t, strings.Join([]string{
		"CREATE ROLE|CREATE USER " + user + " PASSWORD '********' |NULL",
		"CREATE TABLE|CREATE TABLE kept (a int)|NULL", "CREATE TABLE|CREATE TABLE secret (a int)|NULL", "GRANT|GRANT SELECT ON kept TO " + user + "|NULL",
	}, "\n"), run(t, admin, events+"WHERE UserName = 'admin' AND Kind <> 'LOGIN' AND DatabaseName = '"+p.name+"' ORDER BY EventTime"))
	require.Equal(t, "2", run(t, admin, "SELECT count(*) FROM dbc.AuditV WHERE Kind = 'LOGIN FAILED'"))
	require.NotContains(t, run(t, admin, "TABLE dbc.AuditV"), password)
}
