package pool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/governor"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

// The engine does not say what it has read from its own buffers. So a task is charged the size of what it is
// to read, but no faster than this many bytes for each nanosecond of processor time, in case it stops early.
const fastestRead = 8

var errEvicted = errors.New("a task gave up its reserved worker")

// job is a task through all its attempts.
type job struct {
	*Task
	spec    *workproto.Task
	out     *Frames
	borrows bool
}

func (p *Pool) run(ctx context.Context, task *Task, borrows bool, out *Frames) error {
	spec, err := task.pacedSpec(ctx)
	if err != nil {
		return err
	}
	spec.Exchange = out.Exchange
	j := &job{Task: task, spec: spec, out: out, borrows: borrows}
	// A task without a result writes files, and an evicted one would leave some.
	next := request{claim: claim{background: task.Background, urgent: task.Urgent, unseated: task.Result == nil}}
	for {
		l := &lease{request: next, account: tier.AccountOf(ctx), ready: make(chan struct{})}
		if l.account != nil {
			l.class = l.account.Class(tier.Primary)
		}
		result := p.attempt(ctx, l, j)
		next.ticket, out.Bounds = l.ticket, result.bounds
		outOfMemory := sqlerr.Is(result.err, sqlerr.OutOfMemory)
		switch {
		case ctx.Err() != nil && errors.Is(result.err, errEvicted):
			return context.Cause(ctx)
		case ctx.Err() != nil || l.outlook.Load() == emitted:
		case errors.Is(result.err, errWorkerDied) && !result.accepted && !next.fresh:
			next.fresh = true
			continue
		case errors.Is(result.err, errEvicted) || outOfMemory && l.reserved:
			next.unseated = true
			continue
		case outOfMemory && next.outgrew == 0 && l.grant < p.policy.ceiling(l.claim):
			next.outgrew = l.grant
			continue
		}
		return result.err
	}
}

// pacedSpec is [Task.spec], which writes to files whatever inputs are in memory.
func (t *Task) pacedSpec(ctx context.Context) (*workproto.Task, error) {
	const little = 1 << 20
	var pace governor.Pace
	defer pace.Rest()
	if slices.ContainsFunc(t.Inputs, func(input step.Input) bool { return input.Spool.Size() > little }) {
		if err := pace.Step(ctx); err != nil {
			return nil, err
		}
	}
	return t.spec()
}

// attempt runs a task once. When it returns the lease is released, and holds the claim as it was granted.
func (p *Pool) attempt(ctx context.Context, l *lease, j *job) (result outcome) {
	ctx, l.cancel = context.WithCancelCause(ctx)
	defer l.cancel(nil)
	// Should emit panic, the worker is left in mid-task and must not be reused.
	defer func() { p.release(l, result.healthy) }()
	asked, usage := time.Now(), cmp.Or(j.Usage, &step.Usage{})
	err := p.acquire(ctx, l)
	if usage.Delay += time.Since(asked); err != nil {
		return outcome{err: err, healthy: true}
	}
	w := l.worker
	p.brief(l, j.spec)
	m := newMeter(w, j.Task)
	turns := w.turns.Begin(ctx, l.background, m.began, m.read)
	defer func() { turns.End(result.clock) }()
	result = w.exchange(ctx, j.spec, frameHandler{
		borrows: j.borrows, hurry: turns.Hurry,
		handle: func(ctx context.Context, reply workproto.Reply, frame []byte) ([]byte, error) {
			if reply.Call != "" {
				return j.answer(ctx, reply.Call, frame)
			}
			if l.outlook.CompareAndSwap(repeatable, emitted); l.outlook.Load() == evicted {
				return nil, errEvicted
			}
			m.frames.Add(int64(len(frame)))
			return nil, j.out.Emit(reply.Slot, frame)
		},
	})
	usage.CPU += w.charge(result.clock)
	if errors.Is(result.err, errWorkerDied) {
		p.config.Log.Warn("a worker died", "pid", w.os.Pid, "busy", result.accepted)
	}
	return result
}

// brief completes a task for the worker of a lease.
func (p *Pool) brief(l *lease, spec *workproto.Task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	spec.Number, spec.MemoryLimit = l.number, engineLimit(l.grant)
	spec.Detach, l.worker.detach, l.briefed = l.worker.detach, nil, true
}

// meter measures an attempt.
type meter struct {
	worker *process
	reads  int64
	spills bool // What it writes is spill, rather than objects.

	began   time.Duration // The worker's clock,
	written int64         // and its count of bytes.
	frames  atomic.Int64
	charged tier.Use
}

func newMeter(w *process, t *Task) *meter {
	m := &meter{worker: w, reads: t.Reads, spills: t.Result != nil, written: w.written()}
	m.began = max(governor.CPUOf(w.os.Pid), time.Duration(w.charged.Load()))
	for _, input := range t.Inputs {
		m.reads += input.Spool.Size()
	}
	return m
}

// read returns what has been used since the last call.
func (m *meter) read(clock time.Duration) tier.Use {
	cpu, written := clock-m.began, max(m.worker.written()-m.written, 0)
	total := tier.Use{CPU: cpu, IO: min(m.reads, int64(cpu)*fastestRead) + written, Spool: m.frames.Load()}
	if m.spills {
		total.Spool += written
	}
	total.IO, total.Spool = max(total.IO, m.charged.IO), max(total.Spool, m.charged.Spool) // A dead worker's count is gone.
	more := tier.Use{CPU: total.CPU - m.charged.CPU, IO: total.IO - m.charged.IO, Spool: total.Spool - m.charged.Spool}
	m.charged = total
	return more
}

// written returns the bytes that the worker has written to disk or left for the system to write, or 0 if that does not tell.
func (w *process) written() int64 {
	var buffer [256]byte
	size, _ := w.io.ReadAt(buffer[:], 0) // The file is shorter than the buffer, and any other failure leaves no text.
	_, rest, _ := bytes.Cut(buffer[:size], []byte("\nwrite_bytes: "))
	number, _, _ := bytes.Cut(rest, []byte("\n"))
	n, _ := strconv.ParseInt(string(number), 10, 64)
	return n
}
