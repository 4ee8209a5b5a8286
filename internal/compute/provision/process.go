package provision

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tarn-db/tarn/internal/workload/governor"
)

// The variables by which a node learns what must stay off its command line.
const (
	SecretVariable      = "TARN_CLUSTER_SECRET"
	ObjectStoreVariable = "TARN_OBJECT_STORE"
)

const (
	startTimeout = time.Minute
	// stopGrace is how long a node has to end before it is killed.
	stopGrace = 2 * time.Second
	anyCore   = -1
)

var errSlowStart = fmt.Errorf("a node did not start within %s", startTimeout)

// process is a child that serves as a node.
type process struct {
	os     *os.Process
	leash  io.Closer // Its standard input. It ends when this closes, as happens when the server dies.
	exited chan struct{}
}

// startProcess returns when the node has printed its address.
func startProcess(ctx context.Context, config *Config, args []string, core int) (p *process, address string, err error) {
	secret, err := pipeOf(config.Credentials.Secret)
	if err != nil {
		return nil, "", err
	}
	defer secret.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errSlowStart)
	defer cancel()
	command, output := exec.Command(config.Executable, args...), &lastLine{}
	command.ExtraFiles = []*os.File{secret}
	// The server's settings are not the node's. The rest of the environment may hold what the object store needs.
	command.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TARN_") }),
		SecretVariable+"_FILE=/dev/fd/3", ObjectStoreVariable+"="+config.ObjectStore)
	command.Stderr, command.WaitDelay = output, stopGrace
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A terminal's interrupt is for the server to handle.
	stdin, err := command.StdinPipe()
	if err != nil {
		return nil, "", err
	}
	stdout, err := command.StdoutPipe()
	if err != nil {
		stdin.Close()
		return nil, "", err
	}
	if err := governor.Start(func() error { return startOn(core, command) }); err != nil {
		return nil, "", err
	}
	p = &process{os: command.Process, leash: stdin, exited: make(chan struct{})}
	ready := make(chan string, 1)
	go func() {
		defer close(p.exited)
		defer governor.Lead(stdin)()
		if line, err := bufio.NewReader(stdout).ReadString('\n'); err == nil {
			ready <- strings.TrimSpace(line)
		}
		_ = command.Wait() // Its status is in command.
	}()
	select {
	case address = <-ready:
		return p, address, nil
	case <-p.exited:
		return nil, "", fmt.Errorf("a node ended as it started, with %s: %s", command.ProcessState, output.text)
	case <-ctx.Done():
		p.stop(true)
		return nil, "", context.Cause(ctx)
	}
}

// pipeOf hands a secret to a child. In its environment, ps would show it.
func pipeOf(secret []byte) (*os.File, error) {
	r, w, err := os.Pipe()
	if err == nil {
		go func() {
			defer w.Close()
			_, _ = w.Write(secret) // It fails only if the child has ended.
		}()
	}
	return r, err
}

func (p *process) stop(lost bool) {
	grace := stopGrace
	if lost {
		grace = 0
	}
	p.leash.Close()
	defer time.AfterFunc(grace, func() { _ = p.os.Kill() }).Stop() // It may have ended already.
	<-p.exited
}

// lastLine adds a node's log to the server's, and keeps its end, which is where a node that cannot start says why.
type lastLine struct{ text string }

func (l *lastLine) Write(data []byte) (int, error) {
	const limit = 500
	if text := strings.TrimSpace(string(data)); text != "" {
		l.text = text[max(strings.LastIndexByte(text, '\n')+1, len(text)-limit):]
	}
	_, _ = os.Stderr.Write(data) // A node must not fail for want of a log.
	return len(data), nil
}
