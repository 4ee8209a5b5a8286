package trino

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// coordinator speaks Trino's protocol. It answers the greeting itself, and the pages of any other query as a test says.
type coordinator struct {
	*httptest.Server
	mu       sync.Mutex
	requests []string
	login    string
	page     func(w http.ResponseWriter, r *http.Request, number int)
}

func newCoordinator(t *testing.T) *coordinator {
	c := &coordinator{}
	c.Server = httptest.NewServer(c)
	t.Cleanup(c.Close)
	return c
}

func (c *coordinator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A test notices what is missing.
	user, password, _ := r.BasicAuth()
	c.mu.Lock()
	c.requests, c.login = append(c.requests, r.Method+" "+r.URL.Path+" "+string(body)), r.Header.Get("X-Trino-User")+" "+user+":"+password
	page := c.page
	c.mu.Unlock()
	var number int
	switch _, err := fmt.Sscanf(r.URL.Path, "/page/%d", &number); {
	case r.Method == http.MethodDelete:
	case strings.HasPrefix(string(body), "SELECT typeof"):
		reply(w, "", []any{true})
	case err != nil:
		reply(w, c.URL+"/page/1")
	default:
		page(w, r, number)
	}
}

func (c *coordinator) serve(page func(w http.ResponseWriter, r *http.Request, number int)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.page = page
}

func (c *coordinator) seen() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

func reply(w http.ResponseWriter, next string, rows ...[]any) {
	page := map[string]any{"id": "q1", "data": rows, "nextUri": next, "stats": map[string]any{"state": "FINISHED", "nodes": 3, "cpuTimeMillis": 3000}}
	_ = json.NewEncoder(w).Encode(page) // The client may have gone.
}

func failWith(name, kind string) func(http.ResponseWriter, *http.Request, int) {
	return func(w http.ResponseWriter, _ *http.Request, _ int) {
		fmt.Fprintf(w, `{"id": "q1", "error": {"errorName": %q, "errorType": %q, "message": "hidden-value"}}`, name, kind)
	}
}

// The answer of our own nodes to query is 6, which no coordinator here gives.
const query = "SELECT sum(a) FROM t"

func withTable(t *testing.T, server *process.Server) (*coordinator, *session) {
	c := newCoordinator(t)
	s := newSession(t, server, c.URL)
	s.expect("", "CREATE TABLE t (a int) WITH (orientation = column)\nINSERT INTO t VALUES (1), (2), (3)\nVACUUM t")
	return c, s
}

func answer42(w http.ResponseWriter, _ *http.Request, _ int) { reply(w, "", []any{42}) }

const profileState = "SELECT ComputeProfileState, StateReason FROM dbc.ComputeProfilesV WHERE ComputeGroupName = '$g' AND ComputeProfileName = 'trino'"

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, process.Patience, 10*time.Millisecond)
}

func TestPagesBecomeASpoolThatJoinsRowTables(t *testing.T) {
	t.Parallel()
	c, s := withTable(t, shared)
	var busy sync.Once
	c.serve(func(w http.ResponseWriter, _ *http.Request, number int) {
		refused := false
		busy.Do(func() { refused = true })
		switch {
		case refused:
			w.WriteHeader(http.StatusServiceUnavailable)
		case number < 3:
			reply(w, fmt.Sprint(c.URL, "/page/", number+1), []any{number * 10}, []any{nil})
		default:
			reply(w, "")
		}
	})
	s.expect("10|ten\n20|twenty", `CREATE TABLE names (id int PRIMARY KEY, name text)
INSERT INTO names VALUES (2, 'two'), (10, 'ten'), (20, 'twenty')
`+process.Band(s.group)+`
SELECT a, name FROM t JOIN names ON a = id WHERE a > 1 ORDER BY 1`)
	logged, err := process.Logged(t.Context(), s.conn, s.group)
	require.NoError(t, err)
	require.Equal(t, s.group, logged[0].Group)
	s.expect("trino|3|4", "SELECT StepName, NumOfNodes, RowCount FROM dbc.QryLogStepsV WHERE ComputeGroupName = '$g'")
	s.expect("Running|NULL", profileState)
}

func TestWhatTrinoCannotAnswerRunsHere(t *testing.T) {
	t.Parallel()
	elsewhere := newCoordinator(t)
	for name, c := range map[string]struct {
		page  func(http.ResponseWriter, *http.Request, int)
		state string
	}{
		"a bad value":  {failWith("DIVISION_BY_ZERO", "USER_ERROR"), "Running|"},
		"a fault":      {failWith("GENERIC_INTERNAL_ERROR", "INTERNAL_ERROR"), "Running|"},
		"a wrong type": {func(w http.ResponseWriter, _ *http.Request, _ int) { reply(w, "", []any{"x"}) }, "Running|"},
		"no catalog":   {failWith("CATALOG_NOT_FOUND", "USER_ERROR"), "query q1 failed with CATALOG_NOT_FOUND"},
		"no login":     {func(w http.ResponseWriter, _ *http.Request, _ int) { w.WriteHeader(http.StatusUnauthorized) }, "the login was refused"},
		"a short result": {func(w http.ResponseWriter, _ *http.Request, _ int) {
			fmt.Fprint(w, `{"id": "q1", "data": [[42]], "stats": {"state": "RUNNING"}}`)
		}, "before its query had finished"},
		"a page elsewhere": {func(w http.ResponseWriter, _ *http.Request, _ int) { reply(w, elsewhere.URL+"/page/2", []any{42}) }, "not under its ENDPOINT"},
		"a redirect": {func(w http.ResponseWriter, r *http.Request, _ int) {
			http.Redirect(w, r, elsewhere.URL+"/page/2", http.StatusTemporaryRedirect)
		}, "not under its ENDPOINT"},
	} {
		t.Run(name, func(t *testing.T) {
			trino, s := withTable(t, shared)
			trino.serve(c.page)
			// The leader hears of a failure within a time limit, so under load one may go untold.
			eventually(t, func() bool { return s.run(query) == "6" && strings.Contains(s.run(profileState), c.state) })
			s.expect("", "FLUSH QUERY LOGGING WITH ALL\nSELECT 1 FROM dbc.DBQLogTbl WHERE ComputeGroupName = '$g'")
		})
	}
	require.Empty(t, elsewhere.seen())
	require.NotContains(t, shared.Log(), "hidden-value")
}

func TestTrinosOwnLimitsEndTheRequest(t *testing.T) {
	t.Parallel()
	c, s := withTable(t, shared)
	c.serve(failWith("EXCEEDED_LOCAL_MEMORY_LIMIT", "INSUFFICIENT_RESOURCES"))
	s.expect("53200: the Trino cluster has too little memory for the query", query)
	c.serve(failWith("QUERY_QUEUE_FULL", "INSUFFICIENT_RESOURCES"))
	s.expect("53000: the Trino cluster has no room for the query", query)
	c.serve(failWith("ADMINISTRATIVELY_KILLED", "USER_ERROR"))
	s.expect("57014: the Trino cluster canceled the query", query)
}

func TestACancelReachesTrino(t *testing.T) {
	t.Parallel()
	c, s := withTable(t, shared)
	c.serve(func(_ http.ResponseWriter, r *http.Request, _ int) {
		_ = s.conn.PgConn().CancelRequest(t.Context()) // If it fails, the query does not end as it should.
		<-r.Context().Done()
	})
	require.Contains(t, s.answer(query), "57014")
	eventually(t, func() bool { return slices.Contains(c.seen(), "DELETE /page/1 ") })
}

func TestAFailedClusterIsPassedByUntilItAnswers(t *testing.T) {
	t.Parallel()
	c, s := withTable(t, shared)
	c.serve(func(http.ResponseWriter, *http.Request, int) { panic(http.ErrAbortHandler) })
	eventually(t, func() bool { return s.run(query) == "6" && strings.HasPrefix(s.run(profileState), "Failed|") })
	c.serve(answer42)
	eventually(t, func() bool { return s.run(query) == "42" && s.run(profileState) == "Running|NULL" })
	s.expect("6\nSuspended|suspended by a statement\n42", "SUSPEND COMPUTE FOR COMPUTE GROUP $g\n"+query+"\n"+profileState+"\nRESUME COMPUTE FOR COMPUTE GROUP $g\n"+query)
}

func TestTheAuthorizationIsSentAndNeverShown(t *testing.T) {
	t.Parallel()
	c, s := withTable(t, shared)
	c.serve(answer42)
	s.expect("42", "CREATE AUTHORIZATION login USER 'svc' PASSWORD 'hidden-password'\nMODIFY COMPUTE PROFILE trino USING AUTHORIZATION(public.login)\n"+query)
	c.mu.Lock()
	require.Equal(t, "svc svc:hidden-password", c.login)
	c.mu.Unlock()
	require.NotContains(t, s.answer("SELECT * FROM dbc.ComputeProfilesV\nEXPLAIN VERBOSE "+query)+shared.Log(), "hidden-password")
	s.run("DROP AUTHORIZATION login")
	eventually(t, func() bool {
		return s.run(query) == "6" && strings.HasSuffix(s.run(profileState), "authorization has been dropped")
	})
}

// TestAPinnedNameKeepsItsMeaning asks the Iceberg catalog as Trino would.
func TestAPinnedNameKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	_, s := withTable(t, shared)
	name := strings.Trim(pinnedName.FindString(s.run("EXPLAIN VERBOSE "+query)), `"`)
	load := func(user, password, name string) (int, string) {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+shared.HTTPAddress+"/iceberg/v1/tarn/namespaces/pg_snapshot/tables/"+name, nil)
		require.NoError(t, err)
		r.SetBasicAuth(user, password)
		answer, err := http.DefaultClient.Do(r)
		require.NoError(t, err)
		defer answer.Body.Close()
		body, err := io.ReadAll(answer.Body)
		require.NoError(t, err)
		return answer.StatusCode, string(body)
	}
	expect := func(want int, user, password, name string) string {
		t.Helper()
		status, body := load(user, password, name)
		require.Equal(t, want, status, body)
		return body
	}
	before := expect(http.StatusOK, "admin", shared.Password, name)
	require.Contains(t, before, `"name":"tarn_field_1_by_a_name`)
	s.expect("", "INSERT INTO t VALUES (4)\nVACUUM t\nALTER TABLE t RENAME a TO b\nALTER TABLE t RENAME TO u\nCREATE TABLE t (z text)\nCREATE USER $g PASSWORD 'p'")
	require.Equal(t, before, expect(http.StatusOK, "admin", shared.Password, name))
	expect(http.StatusNotFound, "admin", shared.Password, regexp.MustCompile(`.$`).ReplaceAllString(name, "x"))
	expect(http.StatusNotFound, "admin", shared.Password, "t")

	expect(http.StatusForbidden, s.group, "p", name)
	s.run("GRANT SELECT ON u TO $g")
	expect(http.StatusOK, s.group, "p", name)
	s.run("ALTER TABLE u ENABLE ROW LEVEL SECURITY")
	expect(http.StatusForbidden, "admin", shared.Password, name)
	s.run("DROP TABLE u")
	expect(http.StatusNotFound, "admin", shared.Password, name)
}
