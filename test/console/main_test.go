// Package console tests the web console against the real server: its API, and with the tag interop its pages.
package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

const password = "mountain-lake"

type object = map[string]any

type problem struct {
	Code, Message string
	Position      int
}

// browser is a client with cookies, of a user who owns a database, and a superuser's connection to that.
type browser struct {
	t              testing.TB
	http           http.Client
	user, database string
	admin          *pgx.Conn
}

func stranger(t *testing.T, databaseOptions ...string) *browser {
	t.Parallel()
	return newBrowser(t, databaseOptions...)
}

func newBrowser(t testing.TB, databaseOptions ...string) *browser {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	b := &browser{t: t, http: http.Client{Jar: jar}, user: "user_" + process.RandomName()}
	b.admin = process.Connect(t, process.NewDatabase(t, shared.URL("tarn"), databaseOptions...))
	b.database = b.admin.Config().Database
	b.sql("set dialect = PG")
	b.sql("create user " + b.user + " password '" + password + "'; grant all on schema public to " + b.user)
	return b
}

func loggedIn(t *testing.T, databaseOptions ...string) *browser {
	b := stranger(t, databaseOptions...)
	b.call("POST", "login", b.credentials(password), nil)
	return b
}

func (b *browser) credentials(password string) object {
	return object{"user": b.user, "password": password, "database": b.database}
}

func (b *browser) sql(text string) string { return process.Run(b.t, b.admin, text) }

func (b *browser) await(sql, want string) {
	b.t.Helper()
	process.AwaitAnswer(b.t, want, sql, func() string { return b.sql(sql) })
}

// sessions counts the user's that meet a condition.
func (b *browser) sessions(condition string) string {
	return "select count(*) from pg_stat_activity where usename = '" + b.user + "' and " + condition
}

// request sends bytes as they are, and anything else as JSON.
func (b *browser) request(method, path string, body any) *http.Request {
	content, raw := body.([]byte)
	if !raw && body != nil {
		var err error
		content, err = json.Marshal(body)
		require.NoError(b.t, err)
	}
	r, err := http.NewRequestWithContext(b.t.Context(), method, "http://"+shared.HTTPAddress+"/console/api/"+path, bytes.NewReader(content))
	require.NoError(b.t, err)
	r.Header.Set("Content-Type", "application/json")
	return r
}

func (b *browser) do(r *http.Request) (*http.Response, string) {
	b.t.Helper()
	response, err := b.http.Do(r)
	require.NoError(b.t, err)
	return response, b.body(response)
}

func (b *browser) body(response *http.Response) string {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	return string(body)
}

func (b *browser) status(method, path string, body any) int {
	response, _ := b.do(b.request(method, path, body))
	return response.StatusCode
}

// call requires success, and decodes the answer unless into is nil.
func (b *browser) call(method, path string, body, into any) string {
	b.t.Helper()
	response, text := b.do(b.request(method, path, body))
	require.Equal(b.t, http.StatusOK, response.StatusCode, text)
	if into != nil {
		require.NoError(b.t, json.Unmarshal([]byte(text), into))
	}
	return text
}

// editor returns the path of a new one.
func (b *browser) editor() string {
	var opened struct{ ID string }
	b.call("POST", "editors", object{}, &opened)
	return "editors/" + opened.ID
}

// outcome is the events of a request, each laid over the last.
type outcome struct {
	Columns []struct {
		Name, Type string
		Numeric    bool
	}
	Complete struct {
		Tag, Export string
		Rows        int
	}
	Error, Notice problem
	Ready         struct {
		Status, Dialect string
		Lost            bool
	}
	Rows [][]any

	shown []string // All the rows, as a|b.
}

func (b *browser) run(editor, sql string) outcome {
	b.t.Helper()
	return b.read(b.call("POST", editor+"/run", object{"sql": sql}, nil))
}

func (b *browser) panel(sql string, args ...string) outcome {
	b.t.Helper()
	return b.read(b.call("POST", "query", object{"sql": sql, "args": args}, nil))
}

func (b *browser) read(events string) (o outcome) {
	for lines := json.NewDecoder(strings.NewReader(events)); ; o.Rows = nil {
		err := lines.Decode(&o)
		if errors.Is(err, io.EOF) {
			return o
		}
		require.NoError(b.t, err)
		for _, row := range o.Rows {
			o.shown = append(o.shown, joined(row))
		}
	}
}

func joined(row []any) string {
	cells := make([]string, len(row))
	for i, cell := range row {
		if cells[i], _ = cell.(string); cell == nil {
			cells[i] = "NULL"
		}
	}
	return strings.Join(cells, "|")
}
