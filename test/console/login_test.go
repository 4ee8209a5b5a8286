package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLogin(t *testing.T) {
	b := stranger(t)
	require.Equal(t, http.StatusUnauthorized, b.status("POST", "query", object{"sql": "select 1"}))
	require.Equal(t, http.StatusUnauthorized, b.status("POST", "login", b.credentials("wrong")))
	require.Equal(t, http.StatusBadRequest, b.status("POST", "login", object{"user": b.user, "password": password, "database": "tarn\x00role\x00admin"}))
	require.Equal(t, http.StatusRequestEntityTooLarge, b.status("POST", "login", b.credentials(strings.Repeat("x", 9000))))

	response, _ := b.do(b.request("POST", "login", b.credentials(password)))
	cookie := response.Cookies()[0]
	require.True(t, cookie.HttpOnly)
	require.Equal(t, http.SameSiteStrictMode, cookie.SameSite)
	require.Equal(t, []string{b.user + "|" + b.database + "|127.0.0.1"}, b.panel("select current_user, current_database(), host(inet_client_addr())").shown)
	b.await("select string_agg(DISTINCT kind, ', ' order by kind) from dbc.AuditV where username = '"+b.user+"'", "LOGIN, LOGIN FAILED")

	b.run(b.editor(), "begin")
	b.call("DELETE", "login", nil, nil)
	b.await(b.sessions("true"), "0")
	again := b.request("GET", "login", nil)
	again.AddCookie(cookie)
	response, _ = b.do(again)
	require.Equal(t, http.StatusUnauthorized, response.StatusCode)
}

func TestLoginEndsWithItsPassword(t *testing.T) {
	for name, change := range map[string]string{
		"dropped":  "drop owned by @; drop user @",
		"replaced": "drop owned by @; drop user @; create user @ password '" + password + "'",
		"barred":   "alter user @ nologin",
		"changed":  "alter user @ password 'another-password'",
		"expired":  "alter user @ valid until '2001-01-01'",
	} {
		t.Run(name, func(t *testing.T) {
			b := loggedIn(t)
			editor := b.editor()
			b.sql(strings.ReplaceAll(change, "@", b.user))
			require.Equal(t, http.StatusUnauthorized, b.status("POST", editor+"/run", object{"sql": "select 1"}))
			b.await("select count(*) from pg_stat_activity where datname = current_database() and application_name like 'tarn console%'", "0")
		})
	}
}

func TestOwnRightsOnly(t *testing.T) {
	b := loggedIn(t)
	b.sql("create table private (a int)")
	require.Equal(t, "42501", b.panel("select * from private").Error.Code)
	require.Empty(t, b.panel("select * from dbc.TablesV where TableName = $1", "private").shown)

	editor := b.editor()
	export := b.run(editor, "select 1").Complete.Export
	b.call("POST", "login", object{"user": "admin", "password": shared.Password}, nil)
	require.Equal(t, http.StatusGone, b.status("POST", editor+"/run", object{"sql": "select 1"}))
	require.Equal(t, http.StatusNotFound, b.status("GET", editor+"/results/"+export, nil))
}

func TestCrossSiteRequestsAreRefused(t *testing.T) {
	b := loggedIn(t)
	editor := b.editor()
	export := editor + "/results/" + b.run(editor, "select 1").Complete.Export
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://other.test"}, {"Origin", "null"}} {
		for _, r := range []*http.Request{
			b.request("POST", "query", object{"sql": "create table made (a int)"}), b.request("GET", export, nil), b.request("POST", "login", b.credentials(password)),
		} {
			r.Header.Set(header[0], header[1])
			response, _ := b.do(r)
			require.Equal(t, http.StatusForbidden, response.StatusCode, "%s with %s", r.URL, header)
		}
	}
	form := b.request("POST", "query", object{"sql": "create table made (a int)"})
	form.Header.Set("Content-Type", "text/plain")
	response, _ := b.do(form)
	require.Equal(t, http.StatusBadRequest, response.StatusCode)
	require.Equal(t, "NULL", b.sql("select to_regclass('made')"))
}

func TestPageAndAssets(t *testing.T) {
	b := stranger(t)
	get := func(path string) (*http.Response, string) {
		r := b.request("GET", "", nil)
		r.URL.Path = path
		return b.do(r)
	}
	response, page := get("/")
	policy := response.Header.Get("Content-Security-Policy")
	require.Contains(t, policy, "default-src 'none'; script-src 'self';")
	require.NotContains(t, policy, "unsafe")
	_, nonce, _ := strings.Cut(policy, "'nonce-")
	require.Contains(t, page, `nonce="`+strings.TrimSuffix(nonce, "'")+`"`)

	response, script := get("/console/console.js")
	require.Contains(t, response.Header.Get("Content-Type"), "javascript")
	require.Contains(t, script, "Log in to Tarn")
}
