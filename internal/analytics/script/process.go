package script

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// launcherName, as a process's first argument, has it confine itself and become a script.
	launcherName = "tarn-script"
	searchPath   = "/opt/tarn/bin:/usr/local/bin:/usr/bin:/bin"
	maxProcesses = 128
	maxFileBytes = 1 << 30
	tailBytes    = 2000
	watchEvery   = 50 * time.Millisecond
)

// job is what each process of one call is to do.
type job struct {
	command          string
	files, temporary string // The folder in which it starts, and the only one in which it can write.
	memory           int64
	cores            int
	read             func(context.Context, io.Reader) error
}

// process is one run of a script, with all that it starts. They form a group that none of them can leave. Its leader is a shell that
// kills the group when a pipe from the worker closes, so the group ends with the worker, even if that is killed.
type process struct {
	*job
	ctx           context.Context
	stop          context.CancelCauseFunc // The first cause is the outcome.
	leader, shell *exec.Cmd
	input         io.WriteCloser
	output, notes io.ReadCloser // Its standard output and error.
	stderr        tail
	done          chan struct{}
	err           error
}

func (j *job) start(ctx context.Context) (_ *process, err error) {
	defer func() {
		if err != nil {
			err = sqlerr.New(sqlerr.SystemError, "the script could not be started: %v", err)
		}
	}()
	if err := os.Mkdir(j.temporary, 0o700); err != nil {
		return nil, err
	}
	p := &process{job: j, leader: exec.Command("/bin/sh", "-c", "read line; kill -s KILL 0"), done: make(chan struct{})}
	p.leader.Env, p.leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	if _, err := p.leader.StdinPipe(); err != nil { // The command holds it open until it is waited for.
		return nil, err
	}
	if err := p.leader.Start(); err != nil {
		return nil, err
	}
	if err := p.launch(); err != nil {
		p.kill()
		_ = p.leader.Wait() // It was killed.
		return nil, err
	}
	p.ctx, p.stop = context.WithCancelCause(ctx)
	go p.supervise()
	return p, nil
}

func (p *process) launch() error {
	threads := strconv.Itoa(p.cores)
	p.shell = &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{launcherName, p.files, p.temporary, p.command}, Dir: p.files,
		Env: []string{
			"PATH=" + searchPath, "HOME=" + p.temporary, "TMPDIR=" + p.temporary, "LANG=C.UTF-8", "TZ=UTC",
			"OMP_NUM_THREADS=" + threads, "OPENBLAS_NUM_THREADS=" + threads,
		},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pgid: p.leader.Process.Pid},
	}
	var failures [3]error
	p.input, failures[0] = p.shell.StdinPipe()
	p.output, failures[1] = p.shell.StdoutPipe()
	p.notes, failures[2] = p.shell.StderrPipe()
	if err := errors.Join(failures[:]...); err != nil {
		return err
	}
	return p.shell.Start()
}

// kill ends the group. Its number cannot be another's until the leader has been waited for.
func (p *process) kill() { _ = syscall.Kill(-p.leader.Process.Pid, syscall.SIGKILL) }

// supervise reads the script's output, and holds it to its limits, until it has gone.
func (p *process) supervise() {
	defer close(p.done)
	defer p.output.Close()
	defer p.notes.Close()
	var helpers sync.WaitGroup
	exited := make(chan struct{})
	helpers.Go(func() {
		if err := p.read(p.ctx, p.output); err != nil {
			p.stop(err)
		}
	})
	helpers.Go(func() {
		defer p.kill()
		p.watch(exited)
	})
	helpers.Go(func() { _, _ = io.Copy(&p.stderr, p.notes) }) // What it could read is all that can be shown.
	state, err := p.shell.Process.Wait()                      // The command's own Wait would close the pipes before they are drained.
	if err != nil {
		p.stop(err)
	}
	close(exited)
	helpers.Wait()
	_ = p.leader.Wait() // It was killed.

	var status syscall.WaitStatus
	if state != nil {
		status = state.Sys().(syscall.WaitStatus)
	}
	switch p.err = context.Cause(p.ctx); {
	case status.ExitStatus() > 0: // That explains a row that was cut short, too.
		p.err = sqlerr.New(sqlerr.ExternalRoutineException, "the script failed with exit status %d", status.ExitStatus())
	case p.err == nil && status.Signaled():
		p.err = sqlerr.New(sqlerr.ExternalRoutineException, "the script was ended by a signal: %v", status.Signal())
	case p.err == nil:
		p.err = os.RemoveAll(p.temporary)
	}
	if e, ok := errors.AsType[*sqlerr.Error](p.err); ok && e.Detail == "" && len(p.stderr) > 0 {
		p.err = e.WithDetail("Its standard error ends with:\n%s", strings.TrimSpace(strings.ReplaceAll(printable(string(p.stderr)), p.files+"/", "")))
	}
	p.stop(nil)
}

// watch returns when the script has exited, or must be stopped.
func (p *process) watch(exited <-chan struct{}) {
	for ticks := time.Tick(watchEvery); ; {
		select {
		case <-exited:
			return
		case <-p.ctx.Done():
			return
		case <-ticks:
		}
		if processes, bytes := measureGroup(p.leader.Process.Pid); bytes > p.memory {
			p.stop(sqlerr.New(sqlerr.OutOfMemory, "the script was stopped at its limit of %d MiB of memory", p.memory>>20).
				WithHint("Raise its MemoryLimit, if it has one, or the memory of the group's nodes, or give it smaller partitions."))
		} else if processes > maxProcesses {
			p.stop(sqlerr.New(sqlerr.InsufficientResources, "the script was stopped at its limit of %d processes", maxProcesses))
		}
	}
}

// write sends rows to the script. One that stops reading is judged only by how it ends.
func (p *process) write(text []byte) error {
	_, _ = p.input.Write(text)
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// finish ends the script's input, and waits until it has gone. It does nothing if p is nil.
func (p *process) finish() error {
	if p == nil {
		return nil
	}
	p.input.Close()
	<-p.done
	return p.err
}

// abandon kills the script, and waits likewise.
func (p *process) abandon(cause error) {
	if p != nil {
		p.stop(cause)
		<-p.done
		p.input.Close()
	}
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(len(*t)-tailBytes, 0):]
	return len(data), nil
}
