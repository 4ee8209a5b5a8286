// Package pool runs tasks on worker processes, within one budget of memory.
//
// A task waits its turn for a grant, which covers its worker's whole resident size. A
// lone task gets three quarters of the budget, and concurrent ones a share each. Workers
// stay warm between tasks and are reused newest first; idle ones give up their memory
// when a grant needs it. The queue goes by tier, and a little memory is kept for the highest
// ones. The rules are all in [policy], which is pure. Package governor divides the processors.
//
// A worker that crashes, runs away or ignores a cancel is killed, and costs only its own
// task. One that dies while idle costs nothing.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var (
	// ErrPreempted ends a background task whose memory foreground work needs. It may be run again.
	ErrPreempted = sqlerr.New(sqlerr.InsufficientResources, "background work made way for a query")
	// ErrClosed ends the tasks of a pool that closes.
	ErrClosed = sqlerr.New(sqlerr.AdminShutdown, "the server is shutting down")
)

// Config describes a pool.
type Config struct {
	Executable string   // Serves as a worker when its one argument is "worker".
	Dir        string   // The workers' working folder, for scratch files. They spill to "spill" in it.
	Readable   []string // The other folders that tasks may read and write.
	Memory     int64    // For all workers together; at least [MinMemory].
	Lazy       bool     // No worker starts before the first task.
	NoSpare    bool     // No second worker starts ahead of need.
	Roomy      bool     // A few tasks run at a time, each with much memory.
	Reserve    bool     // Some of Memory is kept for urgent tasks and the highest tiers, unless there is little.
	Log        *slog.Logger
}

// Task is a query for a worker. Paths in it may be relative to [Config.Dir].
type Task struct {
	// Attach maps aliases to DuckDB files. They are attached read-only, and stay so while the worker is warm.
	Attach map[string]string
	// OnlyAttached says that SQL reads no other file, so that its plan may be kept.
	OnlyAttached bool
	// Setup runs before SQL and Cleanup after it, whatever happens short of the worker's death.
	Setup, Cleanup []string
	SQL            string
	Inputs         []step.Input // SQL reads them by their names.
	Result         []types.Type // If there are none, SQL's columns are dropped and only its rows are counted.
	Ordered        bool
	Env            types.Env
	Callbacks      []function.Callback
	Sets           []workproto.IDSet // Those that Setup and SQL test.
	Operator       *step.Operator
	// Background asks for a low priority and a small grant, and accepts [ErrPreempted].
	Background bool
	Urgent     bool        // It is small, and goes ahead of every tier.
	Reads      int64       // About how many bytes of files it reads, if it runs to their ends.
	Usage      *step.Usage // Added to, if it is not nil.
}

// Frames takes a result as frames that are bound for other nodes.
type Frames struct {
	workproto.Exchange
	Emit   func(slot int, frame []byte) error // It must not keep the frame.
	Bounds []workproto.Bounds                 // Set at the end, for each of Bounded.
}

// Pool is a set of workers. It is safe for concurrent use.
type Pool struct {
	config Config
	policy policy
	work   sync.WaitGroup // All that Close waits for.
	wake   chan struct{}  // Tells the supervisor that there is something for it to do.

	mu      sync.Mutex
	tickets int64    // How many have been given out.
	waiting []*lease // In order of ticket.
	running []*lease
	idle    []*process // Oldest first.
	closed  bool
	alive   map[*process]struct{}
	spent   time.Duration // Processor time, by the workers that are gone.

	watching    bool  // The supervisor is at its quick pace,
	ticketsSeen int64 // and keeps to it while tickets moves on from this.
}

// New returns a pool once its first worker is ready, unless it is lazy.
func New(config Config) (*Pool, error) {
	if config.Memory < MinMemory {
		return nil, fmt.Errorf("workers need at least %s of memory", humanize.IBytes(MinMemory))
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if err := config.resolve(); err != nil {
		return nil, fmt.Errorf("preparing for workers: %w", err)
	}
	p := &Pool{config: config, policy: newPolicy(config.Memory, config.Roomy, config.Reserve), wake: make(chan struct{}, 1), alive: map[*process]struct{}{}}
	if !config.Lazy {
		if err := p.startFirst(); err != nil {
			return nil, err
		}
	}
	p.work.Go(p.supervise)
	return p, nil
}

func (p *Pool) startFirst() error {
	p.mu.Lock()
	first, err := p.start(false)
	p.mu.Unlock()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	if result := first.exchange(ctx, &workproto.Task{}, frameHandler{}); result.err != nil {
		first.kill()
		p.work.Wait()
		return fmt.Errorf("%s did not start as a worker: %s", p.config.Executable, cmp.Or(first.lastWords(), "it gave no answer"))
	}
	p.idle = append(p.idle, first)
	return nil
}

// resolve makes the paths absolute, and clears away what earlier workers spilled.
func (c *Config) resolve() (err error) {
	if c.Executable, err = exec.LookPath(c.Executable); err != nil {
		return err
	}
	c.Readable = slices.Clone(c.Readable)
	paths := []*string{&c.Executable, &c.Dir}
	for i := range c.Readable {
		paths = append(paths, &c.Readable[i])
	}
	for _, path := range paths {
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	spill := filepath.Join(c.Dir, spillFolder)
	return errors.Join(os.RemoveAll(spill), os.MkdirAll(spill, 0o700))
}

// Run runs a task, and hands each batch of its result to emit, which may keep it. The
// task holds its grant meanwhile, so emit must not wait for another task. A task that runs
// out of memory before its first batch runs once more with a larger grant. Its remote
// callbacks run on the caller's goroutine, with Task.Env.
//
// The error is emit's, the cause of ctx, or a *sqlerr.Error. When Run returns, the worker has stopped.
func (p *Pool) Run(ctx context.Context, task *Task, emit func(arrow.RecordBatch) error) error {
	decoder := batch.NewDecoder(task.Result)
	return p.run(ctx, task, false, &Frames{Emit: func(_ int, frame []byte) error {
		b, err := decoder.Batch(frame)
		if err != nil {
			return err
		}
		return emit(b)
	}})
}

// RunFrames is [Pool.Run] for a result that this process only passes on.
func (p *Pool) RunFrames(ctx context.Context, task *Task, out *Frames) error {
	return p.run(ctx, task, true, out)
}

func (t *Task) spec() (*workproto.Task, error) {
	spec := &workproto.Task{
		Attach: t.Attach, OnlyAttached: t.OnlyAttached, Setup: t.Setup, Cleanup: t.Cleanup, SQL: t.SQL, Result: t.Result, Ordered: t.Ordered,
		Zone: cmp.Or(t.Env.Zone, time.UTC).String(), Now: t.Env.Now.UTC(), Callbacks: t.Callbacks, Sets: t.Sets, Operator: t.Operator,
	}
	for _, input := range t.Inputs {
		export, err := input.Spool.Export()
		if err != nil {
			return nil, err
		}
		spec.Inputs = append(spec.Inputs, workproto.Input{Name: input.Name, Spool: export})
	}
	return spec, nil
}

// Detach has every worker close the file with that alias: an idle one
// at once, and a busy one after its task. No later task sees the old file.
func (p *Pool) Detach(alias string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.workers() {
		w.detach = append(w.detach, alias)
	}
	p.wakeSupervisor()
}

// Warm starts a worker ahead of need, unless there is one. It does not wait for it.
func (p *Pool) Warm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.running)+len(p.idle) > 0 {
		return
	}
	if first, err := p.start(false); err == nil {
		p.idle = append(p.idle, first)
	}
}

// Status is a pool at one moment.
type Status struct {
	Waiting, Running int
	Granted          int64 // Bytes, to the running tasks.
	Workers          []int // Process ids: the idle, oldest first, and then the busy.
}

// Status reports on the pool.
func (p *Pool) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := Status{Waiting: len(p.waiting), Running: len(p.running)}
	status.Granted = granted(claims(p.running), func(claim) bool { return true })
	for _, w := range p.workers() {
		status.Workers = append(status.Workers, w.os.Pid)
	}
	return status
}

// Close fails all tasks with [ErrClosed], and waits until the workers are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for _, l := range slices.Concat(p.waiting, p.running) {
		l.cancel(ErrClosed)
	}
	for _, w := range p.workers() {
		w.kill()
	}
	p.idle = nil
	p.mu.Unlock()
	p.wakeSupervisor()
	p.work.Wait()
}
