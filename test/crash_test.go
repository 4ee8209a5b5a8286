package test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var (
	seed    = flag.Uint64("seed", 1, "chooses the moments of crashes, and the rows of transfers")
	crashes = flag.Int("crashes", 3, "how often each workload's server is killed")
)

// bulk is enough rows for a statement to write objects rather than the delta.
const bulk = 12_000

// A workload takes numbered steps on the table t (step int, n int). Each step is one transaction.
type workload struct {
	setup string
	step  func(ctx context.Context, conn *pgx.Conn, i int) error
	// then follows each acknowledged step, and changes no rows.
	then string
	// after is the count of rows and the sum of their step column, once so many steps are done.
	after func(steps int) (rows, sum int)
}

// sqlStep returns a step that runs sql with $i standing for its number.
func sqlStep(sql string) func(context.Context, *pgx.Conn, int) error {
	return func(ctx context.Context, conn *pgx.Conn, i int) error {
		_, err := conn.Exec(ctx, strings.ReplaceAll(sql, "$i", strconv.Itoa(i)))
		return err
	}
}

func copyStep(ctx context.Context, conn *pgx.Conn, i int) error {
	_, err := conn.PgConn().CopyFrom(ctx, strings.NewReader(csvRows(i, bulk)), "COPY t FROM STDIN CSV")
	return err
}

func appending(rows int) func(int) (int, int) {
	return func(steps int) (int, int) { return steps * rows, steps * (steps + 1) / 2 * rows }
}

var fill = fmt.Sprintf("INSERT INTO t SELECT 0, n FROM generate_series(1, %d) n", bulk)

var workloads = map[string]workload{
	"load":    {step: copyStep, after: appending(bulk)},
	"trickle": {step: sqlStep("BEGIN; INSERT INTO t VALUES ($i, 1); INSERT INTO t VALUES ($i, 2); COMMIT"), after: appending(2)},
	"bulk update": {
		setup: fill, step: sqlStep("UPDATE t SET step = step + 1"),
		after: func(steps int) (int, int) { return bulk, steps * bulk },
	},
	"merge": {
		setup: fill, then: "VACUUM t",
		step:  sqlStep("DELETE FROM t WHERE n = $i + 10; UPDATE t SET step = step + 1 WHERE n <= 10; INSERT INTO t VALUES (1, NULL), (0, NULL)"),
		after: func(steps int) (int, int) { return bulk + steps, 11 * steps },
	},
	"compaction": {step: copyStep, then: "ALTER TABLE t REORGANIZE", after: appending(bulk)},
}

// crashDuring takes steps until the server is killed, some share of a step's time
// after the first has ended. It returns the number of the last one acknowledged.
func (w workload) crashDuring(t *testing.T, s *process.Server, done int, share float64) int {
	conn, started := connect(t, s.URL("tarn")), time.Now()
	advance := func() error {
		err := w.step(t.Context(), conn, done+1)
		if err == nil {
			done++
			_, err = conn.Exec(t.Context(), w.then)
		}
		return err
	}
	require.NoError(t, advance())
	pause, ended := time.Duration(share*float64(time.Since(started))), make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			err = advance()
		}
		ended <- err
	}()
	time.Sleep(pause)
	endWithWorkers(t, s, s.Kill)
	err := <-ended
	require.Empty(t, sqlState(err), "only the crash may fail a step: %v", err)
	return done
}

func TestCrashLosesNoCommitAndShowsNoPart(t *testing.T) {
	t.Parallel()
	for name, w := range workloads {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, random := ownServer(t), rand.New(rand.NewPCG(*seed, uint64(len(name))))
			conn := connect(t, s.URL("tarn"))
			run(t, conn, "CREATE TABLE t (step int, n int);"+w.setup)
			state := func(steps int) string {
				rows, sum := w.after(steps)
				return fmt.Sprintf("%d|%d", rows, sum)
			}
			const measure = "SELECT count(*), sum(step) FROM t"
			done := 0
			for range *crashes {
				done = w.crashDuring(t, s, done, 1.5*random.Float64())
				require.NoError(t, s.Start())
				conn = connect(t, s.URL("tarn"))
				got := run(t, conn, measure)
				if got == state(done+1) { // The step under way committed, and its answer was lost.
					done++
				}
				require.Equal(t, state(done), got, "after %d steps", done)
			}
			run(t, conn, "VACUUM")
			require.Equal(t, state(done), run(t, conn, measure))
		})
	}
}

func objectFiles(s *process.Server) []string { return filesUnder(filepath.Join(s.Data, "objects")) }

func TestVacuumRemovesWhatACrashOrphaned(t *testing.T) {
	t.Parallel()
	s := ownServer(t)
	conn := connect(t, s.URL("tarn"))
	run(t, conn, "CREATE TABLE t (step int, n int);"+fill)
	run(t, conn, "VACUUM")
	committed := objectFiles(s)
	// Reading its own rows makes a transaction write them out.
	run(t, conn, "BEGIN;"+fill+"; CREATE TABLE u AS SELECT * FROM t; SELECT count(*) FROM u")
	require.Greater(t, len(objectFiles(s)), len(committed))
	loggedIn(t, s.URL("tarn")).query(endless)
	endWithWorkers(t, s, s.Kill)

	require.NoError(t, s.Start())
	conn = connect(t, s.URL("tarn"))
	run(t, conn, "VACUUM")
	require.Equal(t, committed, objectFiles(s))
	require.Equal(t, strconv.Itoa(bulk), run(t, conn, "SELECT count(n) FROM t"))
}
