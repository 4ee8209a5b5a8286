// Package restcatalog tests the Iceberg REST catalog of the real server.
package restcatalog

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

var run = process.Run

const password = "mountain:lake"

// fixture is a new database, a superuser's connection to it, and a user without privileges.
type fixture struct {
	t                   *testing.T
	server              *process.Server
	url, database, user string
	admin               *pgx.Conn
}

func newFixture(t *testing.T, server *process.Server) *fixture {
	f := &fixture{t: t, server: server, url: process.NewDatabase(t, server.URL("tarn")), user: "u" + process.RandomName()}
	f.admin = process.Connect(t, f.url)
	f.database = f.sql("SELECT current_database()")
	f.sql("CREATE USER $user PASSWORD '" + password + "'")
	return f
}

func (f *fixture) sql(text string) string {
	f.t.Helper()
	return run(f.t, f.admin, strings.NewReplacer("$user", f.user, "$database", f.database).Replace(text))
}

func (f *fixture) uri() string { return "http://" + f.server.HTTPAddress + "/iceberg" }

type answer struct {
	status int
	header http.Header
	body   string
}

// send makes a request of a path under /v1, in which $ stands for the database.
func (f *fixture) send(method, path string, form url.Values, prepare func(*http.Request)) answer {
	f.t.Helper()
	r, err := http.NewRequestWithContext(f.t.Context(), method, f.uri()+"/v1/"+strings.ReplaceAll(path, "$", f.database), strings.NewReader(form.Encode()))
	require.NoError(f.t, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if prepare != nil {
		prepare(r)
	}
	response, err := http.DefaultClient.Do(r)
	require.NoError(f.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return answer{response.StatusCode, response.Header, string(body)}
}

func (f *fixture) basic(r *http.Request) { r.SetBasicAuth(f.user, password) }

func bearer(token string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
}

func (f *fixture) get(path string) answer { return f.send(http.MethodGet, path, nil, f.basic) }

// at returns the JSON at a path in the body, or a string's own text.
func (a answer) at(t *testing.T, path ...string) string {
	t.Helper()
	raw := json.RawMessage(a.body)
	for _, name := range path {
		var members map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(raw, &members), a.body)
		require.Contains(t, members, name, a.body)
		raw = members[name]
	}
	return strings.Trim(string(raw), `"`)
}

func (a answer) requireError(t *testing.T, status int, kind, words string) {
	t.Helper()
	require.Equal(t, status, a.status, a.body)
	require.Equal(t, kind, a.at(t, "error", "type"))
	require.Contains(t, a.at(t, "error", "message"), words)
}

func (a answer) tables(t *testing.T) (names []string) {
	var identifiers []struct{ Name string }
	require.NoError(t, json.Unmarshal([]byte(a.at(t, "identifiers")), &identifiers))
	for _, id := range identifiers {
		names = append(names, id.Name)
	}
	return names
}
