package restcatalog

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestOnlyWhollyReadableColumnTablesAreHandedOut(t *testing.T) {
	f := newFixture(t, shared)
	f.sql(`CREATE SCHEMA closed; CREATE TABLE closed.t (a int); GRANT SELECT ON closed.t TO $user;
		CREATE TABLE open (a int); CREATE TABLE "a/b c" (a int); CREATE TABLE secret (a int); CREATE TABLE partly (a int, b int);
		CREATE TABLE policed (a int); CREATE TABLE keyed (a int PRIMARY KEY); CREATE VIEW v AS SELECT * FROM open;
		CREATE MATERIALIZED VIEW unfilled AS SELECT * FROM open WITH NO DATA; CREATE TEMP TABLE mine (a int);
		GRANT SELECT ON open, "a/b c", policed, keyed, v, unfilled TO $user; GRANT SELECT (a) ON partly TO $user;
		ALTER TABLE policed ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON policed USING (a > 0)`)

	require.Equal(t, f.database, f.get("config?warehouse=$").at(t, "overrides", "prefix"))
	require.Equal(t, `[["public"]]`, f.get("$/namespaces").at(t, "namespaces"))
	require.Equal(t, `[]`, f.get("$/namespaces?parent=public").at(t, "namespaces"))
	require.Equal(t, []string{"a/b c", "open"}, f.get("$/namespaces/public/tables").tables(t))
	loaded := f.get("$/namespaces/public/tables/a%2Fb%20c")
	require.Equal(t, "2", loaded.at(t, "metadata", "format-version"))
	require.Equal(t, "{}", loaded.at(t, "config"))

	for _, c := range []struct {
		path        string
		status      int
		kind, words string
	}{
		{"config?warehouse=nowhere", 404, "NoSuchWarehouseException", "nowhere"},
		{"$/namespaces/nowhere", 404, "NoSuchNamespaceException", "nowhere"},
		{"$/namespaces?parent=nowhere", 404, "NoSuchNamespaceException", "nowhere"},
		{"$/namespaces/nowhere/tables/t", 404, "NoSuchTableException", "nowhere"},
		{"$/namespaces/closed/tables", 403, "ForbiddenException", "schema"},
		{"$/namespaces/closed/tables/t", 403, "ForbiddenException", "schema"},
		{"$/namespaces/public/tables/absent", 404, "NoSuchTableException", "absent"},
		{"$/namespaces/public/tables/%00%FF", 404, "NoSuchTableException", "no table"},
		{"$/namespaces/public/tables/secret", 403, "ForbiddenException", "permission denied"},
		{"$/namespaces/public/tables/partly", 403, "ForbiddenException", "only some columns"},
		{"$/namespaces/public/tables/policed", 403, "ForbiddenException", "row security"},
		{"$/namespaces/public/tables/keyed", 404, "NoSuchTableException", "row table"},
		{"$/namespaces/public/tables/v", 404, "NoSuchTableException", "view"},
		{"$/namespaces/public/tables/unfilled", 404, "NoSuchTableException", "populated"},
		{"$/namespaces/public/views/v", 404, "NoSuchViewException", "no views"},
		{"$/namespaces/public/tables/open/credentials", 404, "NoSuchEndpointException", "config"},
	} {
		f.get(c.path).requireError(t, c.status, c.kind, c.words)
		require.Equal(t, c.status, f.send(http.MethodHead, c.path, nil, f.basic).status, c.path)
	}
	for _, path := range []string{"$/namespaces/public", "$/namespaces/public/tables/open"} {
		require.Equal(t, http.StatusNoContent, f.send(http.MethodHead, path, nil, f.basic).status)
		for _, method := range []string{http.MethodPost, http.MethodDelete} {
			f.send(method, path, nil, f.basic).requireError(t, 403, "ForbiddenException", "read-only")
		}
	}
	asAdmin := func(r *http.Request) { r.SetBasicAuth("admin", shared.Password) }
	f.send(http.MethodGet, "$/namespaces/public/tables/policed", nil, asAdmin).requireError(t, 403, "ForbiddenException", "row security")
	require.Equal(t, `[["closed"],["public"]]`, f.send(http.MethodGet, "$/namespaces", nil, asAdmin).at(t, "namespaces"))
	require.Equal(t, "2", f.sql(`SELECT count(*) FROM dbc.AuditV WHERE UserName = '$user' AND Statement LIKE '%/tables/partly'`))

	f.sql("GRANT pg_read_all_data TO $user")
	require.Equal(t, []string{"a/b c", "open", "partly", "secret"}, f.get("$/namespaces/public/tables").tables(t))
	f.sql("REVOKE CONNECT ON DATABASE $database FROM PUBLIC")
	f.get("$/namespaces/public/tables/open").requireError(t, 403, "ForbiddenException", "database")
}

func TestPagesSkipAndRepeatNothing(t *testing.T) {
	f := newFixture(t, shared)
	f.sql("CREATE TABLE a (n int); CREATE TABLE b (n int); CREATE TABLE c (n int); CREATE TABLE d (n int); GRANT pg_read_all_data TO $user")
	const list = "$/namespaces/public/tables?"
	require.Len(t, f.get(list+"pageSize=2").tables(t), 4, "a client that sends no token cannot page")
	first := f.get(list + "pageSize=2&pageToken=")
	require.Equal(t, []string{"a", "b"}, first.tables(t))
	f.sql("DROP TABLE a, b")
	second := f.get(list + "pageSize=2&pageToken=" + first.at(t, "next-page-token"))
	require.Equal(t, []string{"c", "d"}, second.tables(t))
	require.Equal(t, "null", second.at(t, "next-page-token"))
	f.get(list+"pageSize=0&pageToken=").requireError(t, 400, "BadRequestException", "pageSize")
	f.get(list+"pageToken=*").requireError(t, 400, "BadRequestException", "pageToken")
}

func TestALoadHoldsEveryCommittedRow(t *testing.T) {
	f := newFixture(t, shared)
	f.sql("CREATE TABLE t (a int); GRANT SELECT ON t TO $user; INSERT INTO t VALUES (1), (2)")
	const table = "$/namespaces/public/tables/t"
	loaded := f.get(table)
	require.Contains(t, loaded.body, `"total-records":"2"`)
	ifChanged := func(r *http.Request) {
		f.basic(r)
		r.Header.Set("If-None-Match", loaded.header.Get("ETag"))
	}
	other := process.Connect(t, f.url)
	run(t, other, "BEGIN; INSERT INTO t VALUES (3)")
	require.Equal(t, http.StatusNotModified, f.send(http.MethodGet, table, nil, ifChanged).status)
	run(t, other, "COMMIT")
	require.Contains(t, f.send(http.MethodGet, table, nil, ifChanged).body, `"total-records":"3"`)

	// A rewrite that is under way holds up no load that has nothing to merge.
	run(t, other, "BEGIN; TRUNCATE t")
	require.Contains(t, f.get(table).body, `"total-records":"3"`)
	run(t, other, "COMMIT")
	require.Contains(t, f.get(table).body, `"total-records":"0"`)
}

func TestTokensFollowTheirUser(t *testing.T) {
	f := newFixture(t, shared.Another(t))
	ask := func(form url.Values, prepare func(*http.Request)) answer {
		return f.send(http.MethodPost, "oauth/tokens", form, prepare)
	}
	byPassword := func(secret string) answer {
		return ask(url.Values{"grant_type": {"client_credentials"}, "client_id": {f.user}, "client_secret": {secret}}, nil)
	}
	exchange := func(token string, prepare func(*http.Request)) answer {
		return ask(url.Values{
			"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "subject_token": {token},
			"subject_token_type": {"urn:ietf:params:oauth:token-type:access_token"},
		}, prepare)
	}
	statusWith := func(token string) int { return f.send(http.MethodGet, "$/namespaces", nil, bearer(token)).status }

	f.send(http.MethodGet, "config", nil, nil).requireError(t, 401, "NotAuthorizedException", "login")
	require.Equal(t, "invalid_client", byPassword("wrong").at(t, "error"))
	require.Equal(t, "unsupported_grant_type", ask(url.Values{"grant_type": {"password"}}, f.basic).at(t, "error"))
	require.Equal(t, "1", f.sql("SELECT count(*) FROM dbc.AuditV WHERE UserName = '$user' AND Kind = 'LOGIN FAILED'"))
	token := byPassword(password).at(t, "access_token")
	require.Equal(t, 200, statusWith(token))
	require.Equal(t, 200, statusWith(exchange(token, bearer(token)).at(t, "access_token")))
	require.Equal(t, 200, statusWith(exchange("expired", f.basic).at(t, "access_token")))
	require.Equal(t, 401, exchange("expired", nil).status)
	for _, place := range []int{0, 10, 20, 40} {
		changed := []byte(token)
		changed[place] ^= 1
		require.Equal(t, 401, statusWith(string(changed)))
	}

	require.NoError(t, f.server.Stop())
	require.NoError(t, f.server.Start())
	f.admin = process.Connect(t, f.server.URL("tarn"))
	for _, step := range []struct {
		change string
		status int
	}{{"LOGIN", 200}, {"NOLOGIN", 401}, {"LOGIN VALID UNTIL '2001-01-01'", 401}, {"VALID UNTIL 'infinity'", 200}, {"PASSWORD 'another-lake'", 401}} {
		f.sql("ALTER USER $user " + step.change)
		require.Equal(t, step.status, statusWith(token), step.change)
	}
}

func TestAPortThatNeedsTLSServesNothingWithoutIt(t *testing.T) {
	server := shared.Another(t, "--require-tls")
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}} // Its certificate is its own.
	for scheme, status := range map[string]int{"http": http.StatusBadRequest, "https": http.StatusOK} {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, scheme+"://"+server.HTTPAddress+"/iceberg/v1/config", nil)
		require.NoError(t, err)
		r.SetBasicAuth("admin", server.Password)
		response, err := client.Do(r)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, status, response.StatusCode)
	}
}
