// Package compute_test runs compute groups on a real server, and disturbs them.
package compute_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

const (
	// report has steps on every node, with rows moved between them.
	report       = "select count(*), sum(n), sum(total) from (select customer, count(*) n, sum(amount) total from sale group by 1) c"
	reportAnswer = "20000|200000|900000"
	// endless holds spools and runs until it is canceled.
	endless = `select count(*) from (select id, max(amount) m from sale group by 1) a, (select customer, id from sale group by 1, 2) b, sale c
		where (a.id + b.id + c.id) % 7 = a.m`
)

// warehouse is a server of a test's own, with a table of several objects.
type warehouse struct {
	*process.Server
	t     *testing.T
	admin *pgx.Conn // It has no group.
}

func newWarehouse(t *testing.T, flags ...string) *warehouse {
	w := &warehouse{Server: shared.Another(t, append([]string{process.NoAutovacuum, "--compute-memory", "4GiB"}, flags...)...), t: t}
	t.Cleanup(func() { require.NotContains(t, w.Log(), "level=ERROR") })
	w.admin = process.Connect(t, w.URL("tarn"))
	w.run("create table sale (id int, customer int, amount int)")
	for part := range 4 {
		w.run("insert into sale select g, g %% 20000, g %% 10 from generate_series(%d, %d) g", part*50000, part*50000+49999)
	}
	return w
}

func (w *warehouse) restart() {
	require.NoError(w.t, w.Start())
	w.admin = process.Connect(w.t, w.URL("tarn"))
}

func (w *warehouse) run(format string, args ...any) string {
	w.t.Helper()
	return process.Run(w.t, w.admin, fmt.Sprintf(format, args...))
}

// createGroup makes a group with one profile, p.
func (w *warehouse) createGroup(name, profile string) {
	w.run("create compute group %s; create compute profile p in %[1]s, %s", name, profile)
}

func (w *warehouse) connect(group string) *pgx.Conn {
	conn := process.Connect(w.t, w.URL("tarn"))
	process.Run(w.t, conn, "set session compute group "+group+"; set compute_split = always")
	return conn
}

// await polls a query until it gives an answer.
func (w *warehouse) await(want, query string) {
	w.t.Helper()
	for deadline := time.Now().Add(process.Patience); time.Now().Before(deadline) && w.run("%s", query) != want; {
		time.Sleep(20 * time.Millisecond)
	}
	require.Equal(w.t, want, w.run("%s", query), "%s\n%s", query, w.Log())
}

// report runs the report, and returns on how many nodes of a group it ran: 0 for the primary.
func (w *warehouse) report(conn *pgx.Conn) int {
	w.t.Helper()
	require.Equal(w.t, reportAnswer, process.Run(w.t, conn, report))
	w.run("flush query logging with all")
	return w.numbers(`select case when ComputeGroupName is null then 0 else NumOfNodes end from dbc.DBQLogTbl
		where QueryText like 'select count(*), sum(n)%' order by StartTime desc limit 1`)[0]
}

func (w *warehouse) numbers(query string) (numbers []int) {
	for _, field := range strings.Fields(w.run("%s", query)) {
		n, err := strconv.Atoi(field)
		require.NoError(w.t, err)
		numbers = append(numbers, n)
	}
	return numbers
}

func (w *warehouse) pids() []int { return w.numbers("select PID from dbc.ComputeNodesV order by Slot") }

func (w *warehouse) awaitEnd(pids []int) {
	w.t.Helper()
	require.NotEmpty(w.t, pids)
	for _, pid := range pids {
		require.Eventually(w.t, func() bool { return !process.Alive(pid) }, process.Patience, 10*time.Millisecond, "process %d", pid)
	}
}

// start runs a query in the background, and gives its rows or else its SQLSTATE.
func start(conn *pgx.Conn, query string) <-chan string {
	outcome := make(chan string, 1)
	go func() {
		results, err := conn.PgConn().Exec(context.Background(), query).ReadAll()
		if err != nil {
			outcome <- process.SQLState(err) + " " + err.Error()
			return
		}
		outcome <- strings.TrimSpace(process.PrintRows(results[0]))
	}()
	return outcome
}

// load runs the report on some connections, again and again. Any answer but the right one fails the test.
type load struct {
	t        *testing.T
	answered atomic.Int64
	stopping atomic.Bool
	clients  sync.WaitGroup
}

func (w *warehouse) startLoad(group string, clients int) *load {
	l := &load{t: w.t}
	for range clients {
		conn := w.connect(group)
		l.clients.Go(func() {
			for !l.stopping.Load() {
				if got := <-start(conn, report); got != reportAnswer {
					w.t.Errorf("the report gave %s", got)
					return
				}
				l.answered.Add(1)
			}
		})
	}
	w.t.Cleanup(l.stop)
	return l
}

// awaitMore waits for some further answers.
func (l *load) awaitMore(answers int64) {
	l.t.Helper()
	target := l.answered.Load() + answers
	require.Eventually(l.t, func() bool { return l.answered.Load() >= target || l.t.Failed() }, process.Patience, time.Millisecond)
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.clients.Wait()
}
