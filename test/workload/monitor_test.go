package workload

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func get(t *testing.T, server *process.Server, path, user, password string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+server.HTTPAddress+path, nil)
	require.NoError(t, err)
	if user != "" {
		request.SetBasicAuth(user, password)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestMetricsAndHealth(t *testing.T) {
	s := throttled(t, "on_limit('REJECT')")
	run(t, s.connect(), "select 1")
	defer s.occupy()()
	require.Equal(t, "53000", s.state(s.connect(), "select 1"))
	for _, path := range []string{"/health/live", "/health/ready"} {
		status, _ := get(t, shared, path, "", "")
		require.Equal(t, http.StatusNoContent, status)
	}
	for _, user := range []string{"", s.name} {
		status, _ := get(t, shared, "/metrics", user, password)
		require.Equal(t, http.StatusUnauthorized, status)
	}
	s.run("grant pg_read_all_stats to @")
	status, body := get(t, shared, "/metrics", s.name, password)
	require.Equal(t, http.StatusOK, status, body)
	for _, line := range []string{
		`tarn_requests{state="running",workload="@"} 1`,
		`tarn_workload_events_total{event="rejected",workload="@"} 1`,
		`tarn_request_duration_seconds_count{workload="@"} 2`,
		`tarn_request_duration_seconds_bucket{workload="@",le="600"} 2`,
		`tarn_result_cache_lookups_total{outcome="hit"} 0`,
		`# TYPE go_goroutines gauge`,
	} {
		require.Contains(t, body, s.named(line)+"\n")
	}
}

func TestEventsInAJSONLog(t *testing.T) {
	server := shared.Another(t, "--log-format", "json")
	s := newSiteOn(t, server)
	s.run("create workload @ using user('@') max_elapsed_seconds(0.01) on_exception('LOG')")
	s.run("select pg_advisory_lock(1)")
	ended := s.start(s.connect(), "select pg_advisory_lock(1), 'private'")
	process.Await(t, "the event", func() bool { return strings.Contains(server.Log(), `"exception"`) })
	s.run("select pg_advisory_unlock(1)")
	require.Empty(t, s.outcome(ended))
	require.NoError(t, server.Stop())
	var events []map[string]any
	for line := range strings.Lines(server.Log()) {
		var entry map[string]any
		require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
		if entry["event"] != nil {
			events = append(events, entry)
		}
	}
	require.Len(t, events, 1)
	require.Subset(t, events[0], map[string]any{"event": "exception", "workload": s.name, "user": s.name, "action": "log", "passed": "0.01 seconds of elapsed time"})
	require.NotContains(t, server.Log(), "private")
}

func TestWhoSeesWhat(t *testing.T) {
	s := throttled(t, "")
	defer s.occupy()()
	other := newSite(t)
	conn := other.connect()
	const seen = `select (select count(*) from DBC.WorkloadsV where WDName = '@'), (select count(*) from DBC.WorkloadCriteriaV where WDName = '@'),
		(select count(*) from DBC.WorkloadStatusV where WDName = '@'), count(*), count(QueryText) from DBC.WorkloadRequestsV where UserName = '@'`
	require.Equal(t, "1|0|0|0|0", run(t, conn, s.named(seen)))
	for _, sql := range []string{"create workload @ using priority('TOP')", "drop workload " + s.name, "alter user @ resource pool 'WD_TOP'", "grant manage workload to @"} {
		require.Equal(t, "42501", other.state(conn, sql), sql)
	}
	other.run("grant manage workload to @")
	require.Equal(t, "1|1|1|1|0", run(t, conn, s.named(seen)))
	other.run("revoke manage workload from @; grant pg_read_all_stats to @")
	require.Equal(t, "1|1|1|1|1", run(t, conn, s.named(seen)))
}
