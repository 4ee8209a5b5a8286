package pool_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "parent" {
		beParent(os.Args[2])
	}
	pooltest.Main(m)
}

const (
	mib     = 1 << 20
	endless = "SELECT count(*) FROM range(1000000000000000) t(i) WHERE hash(i) = 0"
)

func discard(arrow.RecordBatch) error { return nil }

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 3*time.Minute, 2*time.Millisecond)
}

// startEndless starts a task that ends only by force, and returns once it is running.
func startEndless(ctx context.Context, p *pooltest.Pool, background bool) <-chan error {
	running, ended := make(chan struct{}, 1), make(chan error, 1)
	go func() {
		task := &pool.Task{SQL: "FROM range(1000000000000000)", Background: background}
		ended <- p.Run(ctx, task, func(arrow.RecordBatch) error {
			select {
			case running <- struct{}{}:
			default:
			}
			time.Sleep(time.Millisecond)
			return nil
		})
	}()
	<-running
	return ended
}

// newest is the worker that is busy, or else the one that was last.
func newest(p *pooltest.Pool) int {
	workers := p.Status().Workers
	return workers[len(workers)-1]
}

func answers(t *testing.T, p *pooltest.Pool) {
	t.Helper()
	require.EqualValues(t, 42, p.Value(types.Int4, pool.Task{SQL: "SELECT 42"}).Int())
}

func TestCancelKeepsTheWorker(t *testing.T) {
	p, cause := pooltest.New(t, 1024*mib), errors.New("cause")
	answers(t, p)
	for _, delay := range []time.Duration{0, 100 * time.Microsecond, time.Millisecond, 30 * time.Millisecond} {
		// On a busy machine a worker may be too slow to answer, and is then rightly killed.
		for kept, tries := false, 0; !kept; tries++ {
			require.Less(t, tries, 10, "a cancel after %s always costs the worker", delay)
			worker := newest(p)
			ctx, cancel := context.WithTimeoutCause(t.Context(), delay, cause)
			require.ErrorIs(t, p.Run(ctx, &pool.Task{SQL: endless}, discard), cause)
			cancel()
			answers(t, p)
			kept = worker == newest(p)
		}
	}
}

func TestWorkerThatIgnoresACancelIsKilled(t *testing.T) {
	p := pooltest.New(t, 1024*mib)
	ctx, cancel := context.WithCancel(t.Context())
	ended := startEndless(ctx, p, false)
	worker := newest(p)
	require.NoError(t, syscall.Kill(worker, syscall.SIGSTOP))
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	require.NotContains(t, p.Status().Workers, worker)
	answers(t, p)
}

func TestKilledWorkerCostsOnlyItsTask(t *testing.T) {
	p := pooltest.New(t, 1024*mib)
	other := startEndless(t.Context(), p, false)
	ended := startEndless(t.Context(), p, false)
	require.NoError(t, syscall.Kill(newest(p), syscall.SIGKILL))
	require.Equal(t, sqlerr.SystemError, sqlerr.From(<-ended).Code)
	answers(t, p)
	require.Empty(t, other)
	p.Close()
	require.ErrorIs(t, <-other, pool.ErrClosed)
	require.ErrorIs(t, p.Run(t.Context(), &pool.Task{SQL: "SELECT 1"}, discard), pool.ErrClosed)
}

func TestDeadIdleWorkersCostNothing(t *testing.T) {
	p := pooltest.New(t, 1024*mib)
	for range 3 {
		answers(t, p)
		for _, worker := range p.Status().Workers {
			require.NoError(t, syscall.Kill(worker, syscall.SIGKILL))
		}
	}
	answers(t, p)
}

func TestExecutableThatIsNoWorker(t *testing.T) {
	_, err := pool.New(pool.Config{Executable: "false", Dir: t.TempDir(), Memory: 1024 * mib})
	require.ErrorContains(t, err, "did not start as a worker")
}

func TestTasksQueueAndCanLeaveTheQueue(t *testing.T) {
	p := pooltest.New(t, pool.MinMemory)
	first, stopFirst := context.WithCancel(t.Context())
	ended := startEndless(first, p, false)
	impatient, giveUp := context.WithCancel(t.Context())
	queued := make(chan error)
	for _, ctx := range []context.Context{impatient, t.Context()} {
		go func() { queued <- p.Run(ctx, &pool.Task{SQL: "SELECT 1"}, discard) }()
	}
	eventually(t, func() bool { return p.Status().Waiting == 2 })
	giveUp()
	require.ErrorIs(t, <-queued, context.Canceled)
	stopFirst()
	require.ErrorIs(t, <-ended, context.Canceled)
	require.NoError(t, <-queued)
}

func TestCrowdGetsItsOwnAnswers(t *testing.T) {
	p := pooltest.New(t, 512*mib)
	var clients errgroup.Group
	for client := range 8 {
		clients.Go(func() error {
			for n := client * 100; n < client*100+20; n++ {
				p.Detach("none")
				rows, err := p.Rows(&pool.Task{SQL: fmt.Sprint("SELECT ", n), Result: []types.Type{types.Of(types.Int4)}})
				if err != nil || rows[0][0].Int() != int64(n) {
					return fmt.Errorf("asked for %d, got %v: %w", n, rows, err)
				}
			}
			return nil
		})
	}
	require.NoError(t, clients.Wait())
	require.Zero(t, p.Status().Granted)
}

func TestBackgroundWorkIsNiceAndMakesWay(t *testing.T) {
	p := pooltest.New(t, 2*pool.MinMemory)
	background := startEndless(t.Context(), p, true)
	nice, err := exec.Command("ps", "-o", "nice=", "-p", strconv.Itoa(newest(p))).Output()
	require.NoError(t, err)
	require.Equal(t, "19", strings.TrimSpace(string(nice)))
	startEndless(t.Context(), p, false)
	require.Empty(t, background)
	answers(t, p)
	require.ErrorIs(t, <-background, pool.ErrPreempted)
}

// failsWithLessThan is a value that runs out of memory unless the engine may use that many MiB.
func failsWithLessThan(mebibytes int) string {
	return fmt.Sprintf("if(split_part(current_setting('memory_limit'), ' ', 1)::DOUBLE < %d, error('TARN53200: too little'), 1)", mebibytes)
}

func TestOutOfMemoryRunsOnceMoreUnlessRowsWereEmitted(t *testing.T) {
	p := pooltest.New(t, 1024*mib)
	require.EqualValues(t, 1, p.Value(types.Int4, pool.Task{SQL: "SELECT " + failsWithLessThan(700)}).Int())
	late := fmt.Sprintf("SELECT if(i = 3000000, %s, 0) FROM range(4000000) t(i)", failsWithLessThan(700))
	require.Equal(t, sqlerr.OutOfMemory, sqlerr.From(p.Run(t.Context(), &pool.Task{SQL: late}, discard)).Code)
}

func TestWhatCannotSpillRunsOutOfMemory(t *testing.T) {
	p := pooltest.New(t, pool.MinMemory)
	err := p.Run(t.Context(), &pool.Task{SQL: "SELECT median(i) FROM range(1000000000) t(i)"}, discard)
	require.Equal(t, sqlerr.OutOfMemory, sqlerr.From(err).Code)
	answers(t, p)
}

// beParent runs a task that spills, and prints its worker's id. It never returns.
func beParent(dir string) {
	p, err := pool.New(pool.Config{Executable: os.Args[0], Dir: dir, Memory: pool.MinMemory})
	if err == nil {
		fmt.Println(p.Status().Workers[0])
		err = p.Run(context.Background(), &pool.Task{SQL: "FROM range(100000000) t(i) ORDER BY hash(i)"}, discard)
	}
	panic(err)
}

func TestWorkerDiesWithItsParentAndRemovesItsSpill(t *testing.T) {
	t.Setenv("TARN_ADMIN_PASSWORD", "a secret")
	dir := t.TempDir()
	parent := exec.CommandContext(t.Context(), os.Args[0], "parent", dir)
	output, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	var worker int
	_, err = fmt.Fscan(bufio.NewReader(output), &worker)
	require.NoError(t, err)
	spilled := func() bool {
		folders, _ := filepath.Glob(filepath.Join(dir, "spill", "*"))
		return len(folders) > 0
	}
	eventually(t, spilled)
	if runtime.GOOS == "linux" {
		environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", worker))
		require.NoError(t, err)
		require.False(t, strings.Contains(string(environment), "a secret"))
	}

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	eventually(t, func() bool {
		state, _ := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(worker)).Output()
		return len(state) == 0 || state[0] == 'Z'
	})
	require.False(t, spilled())
}
