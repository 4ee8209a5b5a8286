package pool

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	spillFolder = "spill" // In Config.Dir, with a folder for each worker.
	// cancelGrace is how long a worker has to answer a cancel before it is killed.
	cancelGrace = 500 * time.Millisecond
	// startTimeout is how long the first worker has to become ready.
	startTimeout = time.Minute
	// backgroundNice is the lowest priority. It cannot be raised again, so background workers do no other work.
	backgroundNice = 19
	socketBuffer   = 1 << 20
)

var errWorkerDied = sqlerr.New(sqlerr.SystemError, "the process that ran this statement ended unexpectedly").
	WithHint("The server is unharmed, and the statement can be run again.")

// process is a worker as its pool sees it.
type process struct {
	os     *os.Process
	conn   *workproto.Conn[workproto.Request, workproto.Reply]
	exited chan struct{} // Closed once it is gone, with its memory and its spill folder.
	output *head
	turns  *governor.Process
	// These files of /proc are kept open, as they are read after every task. They are nil if the system has none.
	statm, io *os.File

	charged     atomic.Int64  // The processor time that tasks have been charged for.
	lifetimeCPU time.Duration // Set before exited is closed.

	// The rest is guarded by the pool's lock.
	idleWorker
	observed time.Duration   // The most processor time that it has been seen to have used.
	detach   []string        // Aliases that it has yet to be told to drop.
	tidied   <-chan struct{} // Closed when the housekeeping so far is done with conn; nil if there was none.
}

// startProcess starts a worker. It does not wait for it to be ready: the first task waits in the socket.
func startProcess(config *Config, background bool) (*process, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	// The worker gets the name relative to its folder, as the engine reads some characters of a path as a pattern.
	spill := filepath.Join(spillFolder, rand.Text())
	output := &head{}
	command := &exec.Cmd{
		Path: config.Executable, Args: []string{config.Executable, "worker"}, Dir: config.Dir,
		// Nothing of the server's, where its secrets are. It is told its cores, as it may start while confined to fewer.
		Env:        []string{"TZ=UTC", "GOMAXPROCS=" + strconv.Itoa(governor.Cores), "GORACE=" + os.Getenv("GORACE")},
		ExtraFiles: []*os.File{theirs}, Stderr: output, SysProcAttr: governor.ChildAttributes(),
	}
	if err := command.Start(); err != nil {
		ours.Close()
		return nil, err
	}
	w := &process{
		os: command.Process, conn: workproto.NewConn[workproto.Request, workproto.Reply](ours), exited: make(chan struct{}), output: output,
		idleWorker: idleWorker{background: background, resident: bareWorker, shrunk: true, since: time.Now()},
	}
	w.statm, _ = os.Open(fmt.Sprintf("/proc/%d/statm", w.os.Pid))
	w.io, _ = os.Open(fmt.Sprintf("/proc/%d/io", w.os.Pid))
	w.turns = governor.Adopt(w.os)
	if background { // By group, since on Linux each thread has a priority of its own.
		if err := syscall.Setpriority(syscall.PRIO_PGRP, w.os.Pid, backgroundNice); err != nil {
			config.Log.Warn("a background worker keeps its normal priority", "error", err)
		}
	}
	// If this fails the worker is dead, which its first task finds out.
	_ = w.conn.Send(workproto.Request{Start: &workproto.Start{Spill: spill, Folders: append([]string{config.Dir}, config.Readable...)}}, nil)
	go func() {
		defer close(w.exited)
		defer ours.Close()
		defer w.statm.Close()
		defer w.io.Close()
		err := command.Wait()
		if w.turns.Forget(); len(output.text) > 0 {
			config.Log.Error("a worker failed", "pid", w.os.Pid, "status", err, "output", string(output.text))
		}
		if state := command.ProcessState; state != nil {
			w.lifetimeCPU = state.UserTime() + state.SystemTime()
		}
		if err := os.RemoveAll(filepath.Join(config.Dir, spill)); err != nil {
			config.Log.Warn("a worker's spill folder remains", "error", err)
		}
	}()
	return w, nil
}

// socketPair returns an end for Go's poller and an end for a child. No other child inherits them.
func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	for _, end := range ends {
		syscall.CloseOnExec(end)
		_ = syscall.SetsockoptInt(end, syscall.SOL_SOCKET, syscall.SO_SNDBUF, socketBuffer) // Only speed depends on it.
	}
	_ = syscall.SetNonblock(ends[0], true) // Otherwise a read holds a thread.
	return os.NewFile(uintptr(ends[0]), "worker"), os.NewFile(uintptr(ends[1]), "pool"), nil
}

// head keeps the start of what a worker prints, which is where a crash says why.
type head struct{ text []byte }

func (h *head) Write(data []byte) (int, error) {
	const limit = 8 << 10
	h.text = append(h.text, data[:min(len(data), limit-len(h.text))]...)
	return len(data), nil
}

// lastWords waits for the worker to end, and returns what it printed.
func (w *process) lastWords() string {
	<-w.exited
	return strings.TrimSpace(string(w.output.text))
}

// kill ends the process, if it has not ended.
func (w *process) kill() { _ = w.os.Kill() }

func (w *process) hasExited() bool { return happened(w.exited) }

func (w *process) isTidy() bool { return w.tidied == nil || happened(w.tidied) }

func happened(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}

// measure returns the worker's resident size, if the system tells. Pages of the executable
// are shared by all workers, so they count as a fixed part of [bareWorker].
func (w *process) measure() (resident int64, ok bool) {
	var buffer [128]byte
	size, _ := w.statm.ReadAt(buffer[:], 0) // The file is shorter than the buffer, and any other failure leaves no fields.
	fields := strings.Fields(string(buffer[:size]))
	if len(fields) < 3 {
		return 0, false
	}
	pages, _ := strconv.ParseInt(fields[1], 10, 64)
	shared, _ := strconv.ParseInt(fields[2], 10, 64)
	return (pages-shared)*int64(os.Getpagesize()) + bareWorker/2, true
}

// outcome is how an exchange ended.
type outcome struct {
	err      error
	accepted bool          // The worker began the task.
	healthy  bool          // It can take another.
	clock    time.Duration // All the processor time that it has used.
	bounds   []workproto.Bounds
}

// frameHandler takes a frame of rows, or answers one of the arguments of a call.
type frameHandler struct {
	handle  func(ctx context.Context, reply workproto.Reply, frame []byte) (answer []byte, err error)
	borrows bool   // It is done with a frame when it returns.
	hurry   func() // If it is not nil, it is called before a cancel, which a worker that waits for its turn would not hear.
}

var frameBuffers = sync.Pool{New: func() any { return new([]byte) }}

// receiveFrame reads the frame that a reply announces and hands it on. A failure to handle it cancels ctx.
func (w *process) receiveFrame(ctx context.Context, cancel context.CancelCauseFunc, reply workproto.Reply, onFrame frameHandler) (err error) {
	frame := new([]byte)
	if onFrame.borrows {
		frame = frameBuffers.Get().(*[]byte)
		defer frameBuffers.Put(frame)
	}
	if *frame, err = w.conn.ReceiveFrame(reply.FrameSize, *frame); err != nil || ctx.Err() != nil {
		return err
	}
	if answer, failure := onFrame.handle(ctx, reply, *frame); failure != nil {
		cancel(failure)
	} else if answer != nil {
		return w.conn.Send(workproto.Request{AnswerSize: len(answer)}, answer)
	}
	return nil
}

// exchange has the worker do a task. If ctx ends or onFrame fails it cancels the task, and that
// is the error. When it returns the worker has stopped, one way or another.
func (w *process) exchange(ctx context.Context, task *workproto.Task, onFrame frameHandler) outcome {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	sent, canceled := make(chan struct{}), make(chan *time.Timer, 1)
	stop := context.AfterFunc(ctx, func() {
		if onFrame.hurry != nil {
			onFrame.hurry()
		}
		killer := time.AfterFunc(cancelGrace, w.kill)
		<-sent
		_ = w.conn.Send(workproto.Request{Cancel: true}, nil) // The loop below hears of a dead worker.
		canceled <- killer
	})

	var result outcome
	var done *workproto.Done
	err := w.conn.Send(workproto.Request{Task: task}, nil)
	close(sent)
	for err == nil && done == nil {
		var reply workproto.Reply
		reply, err = w.conn.Receive()
		result.accepted, done = result.accepted || reply.Accepted, reply.Done
		if err == nil && reply.FrameSize > 0 {
			err = w.receiveFrame(ctx, cancel, reply, onFrame)
		}
	}

	result.healthy = err == nil && !done.Retire
	if !stop() && !(<-canceled).Stop() {
		result.healthy = false
	}
	if !result.healthy {
		w.kill()
		<-w.exited
	}
	if done != nil {
		result.clock, result.bounds = done.CPU, done.Bounds
	} else {
		result.clock = w.lifetimeCPU
	}
	switch {
	case ctx.Err() != nil:
		result.err = context.Cause(ctx)
	case err != nil:
		result.err = errWorkerDied
	case done.Err != nil:
		result.err = done.Err
	}
	return result
}
