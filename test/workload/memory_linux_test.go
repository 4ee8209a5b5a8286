package workload

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var (
	hungryQueries = flag.Int("hungry-queries", 15, "how many queries that want much memory run at once")
	hungryRows    = flag.Int("hungry-rows", 100_000, "the rows that each of them keeps")
	hungryMemory  = flag.String("hungry-memory", "640MB", "their server's --memory")
)

// hungry have a large hash table, a large sort, a large join, state that cannot spill, and a size that no estimate foresees.
var hungry = []string{
	"select count(*) from (select label, count(*) from wide group by label) g",
	"select max(place) from (select row_number() over (order by label) as place from wide) s",
	"select count(*) from wide a join wide b using (label)",
	"select count(*) from (select length(string_agg(label, ',' order by n)) as size from wide group by n) g where size > 0",
	"select count(distinct repeat(label, 2)) from wide",
}

// resident returns the memory of a process, less the pages of files, which processes share and the system can take back.
func resident(pid int) (bytes uint64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may have ended.
	if _, rest, found := strings.Cut(string(status), "RssAnon:"); found {
		_, _ = fmt.Sscan(rest, &bytes)
	}
	return bytes << 10
}

func TestManyHungryQueriesStayWithinTheMemory(t *testing.T) {
	limit, err := humanize.ParseBytes(*hungryMemory)
	require.NoError(t, err)
	server := shared.Another(t, "--memory", *hungryMemory)
	admin := process.Connect(t, server.URL("tarn"))
	run(t, admin, fmt.Sprintf("create table wide as select g as n, repeat(md5(g::text), 4) as label from generate_series(1, %d) g", *hungryRows))

	var clients sync.WaitGroup
	outcomes, began := make([]string, *hungryQueries), time.Now()
	start := make(chan struct{})
	for i := range outcomes {
		conn := process.Connect(t, server.URL("tarn"))
		clients.Go(func() {
			<-start
			if results, err := conn.PgConn().Exec(t.Context(), hungry[i%len(hungry)]).ReadAll(); err != nil {
				outcomes[i] = err.Error()
			} else {
				outcomes[i] = strings.TrimSpace(process.PrintRows(results[0]))
			}
		})
	}
	close(start)
	done := make(chan struct{})
	go func() {
		clients.Wait()
		close(done)
	}()
	var peak uint64
	for running := true; running; {
		now := resident(server.PID())
		for _, pid := range server.Workers() {
			now += resident(pid)
		}
		peak = max(peak, now)
		select {
		case <-done:
			running = false
		case <-time.After(50 * time.Millisecond):
		}
	}
	refused := 0
	for i, outcome := range outcomes {
		if strings.HasSuffix(outcome, "(SQLSTATE 53200)") {
			refused++
		} else {
			require.Equal(t, fmt.Sprint(*hungryRows), outcome, hungry[i%len(hungry)])
		}
	}
	t.Logf("%d queries took %s, and %d of them were out of memory; the peak was %s", len(outcomes), time.Since(began), refused, humanize.Bytes(peak))
	require.LessOrEqual(t, refused, len(outcomes)/len(hungry), "only the one that cannot spill may fail")
	require.Less(t, peak, limit)
	require.NotContains(t, server.Log(), "worker died")
	require.Equal(t, "0", run(t, admin, "select count(*) from DBC.WorkloadRequestsV where SessionID <> pg_backend_pid()"))
}
