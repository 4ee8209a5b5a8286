// Package process builds the tarn binary and runs it as a real server on
// loopback, for tests and benchmarks. It also holds what the packages that test
// such a server share: their TestMain, and a few ways to talk to it.
package process

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 30 * time.Second
	anyPort      = "127.0.0.1:0"
)

// Build compiles the server of this checkout into the file at executable, an absolute path.
func Build(ctx context.Context, executable string) error {
	output, err := exec.CommandContext(ctx, "go", "build", "-ldflags=-s", "-o", executable, "github.com/tarn-db/tarn/cmd/tarn").CombinedOutput()
	if err != nil {
		return fmt.Errorf("building the server: %w\n%s", err, output)
	}
	return nil
}

// Server is tarn serve on one data folder. It can be started again after it stops.
type Server struct {
	Executable, Data string
	Flags            []string
	Password         string    // Start makes one up if this is empty.
	OwnPassword      bool      // The server is given no password, and generates one.
	Env              []string  // Added to this process's environment.
	Output           io.Writer // If set, it gets a copy of all that the server prints.
	// Listen and HTTPListen are the addresses to serve on. If empty, each start takes new ports.
	Listen, HTTPListen string

	Address, HTTPAddress string
	cmd                  *exec.Cmd
	log                  *logBuffer
	exited               chan struct{}
}

// Start returns when the server accepts connections.
func (s *Server) Start() error {
	if err := s.Launch(); err != nil {
		return err
	}
	return s.AwaitReady()
}

// Launch starts the process without waiting for it.
func (s *Server) Launch() error {
	if s.Password == "" && !s.OwnPassword {
		s.Password = rand.Text()
	}
	// Tests and benchmarks repeat a query in order to run it again. One that wants the result cache sets it on.
	args := []string{"serve", "--no-result-cache", "--data", s.Data, "--listen", cmp.Or(s.Listen, anyPort), "--http", cmp.Or(s.HTTPListen, anyPort)}
	return s.launch(append(args, s.Flags...))
}

func (s *Server) launch(args []string) error {
	cmd, log, exited := exec.Command(s.Executable, args...), &logBuffer{ready: make(chan []string, 1)}, make(chan struct{})
	cmd.Env = slices.Concat(os.Environ(), s.Env, []string{"TARN_ADMIN_PASSWORD=" + s.Password})
	output := io.MultiWriter(log, cmp.Or(s.Output, io.Discard))
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd, s.log, s.exited = cmd, log, exited
	go func() {
		_ = cmd.Wait() // Stop reads the status.
		close(exited)
	}()
	return nil
}

// AwaitReady follows [Server.Launch], and returns when the server accepts connections.
func (s *Server) AwaitReady() error {
	select {
	case addresses := <-s.log.ready:
		if s.Address != addresses[1] || s.HTTPAddress != addresses[2] { // Clients may be reading fixed ones.
			s.Address, s.HTTPAddress = addresses[1], addresses[2]
		}
		return nil
	case <-s.exited:
	case <-time.After(startTimeout):
		s.Kill()
	}
	return fmt.Errorf("the server did not start:\n%s", s.Log())
}

// URL connects as admin to a database.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://admin:%s@%s/%s?sslmode=disable", s.Password, s.Address, database)
}

// PID is the server's process id.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Log is what the server has printed since it last started.
func (s *Server) Log() string {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.text.String()
}

// Stop shuts the server down, if it is running, and fails unless it exits cleanly.
func (s *Server) Stop() error {
	if s.cmd == nil || s.cmd.Process.Signal(syscall.SIGTERM) != nil {
		return nil
	}
	_ = s.Resume() // It may have ended already.
	tooSlow := time.AfterFunc(stopTimeout, func() { _ = s.cmd.Process.Signal(syscall.SIGQUIT) })
	defer tooSlow.Stop()
	if <-s.exited; !s.cmd.ProcessState.Success() {
		return fmt.Errorf("the server ended with %s:\n%s", s.cmd.ProcessState, s.Log())
	}
	return nil
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.Running() {
		_ = s.cmd.Process.Kill() // It may have ended just now.
		<-s.exited
	}
}

// Running reports whether the process was started and has not ended.
func (s *Server) Running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.cmd != nil
	}
}

// Pause freezes the server, though not its workers, until [Server.Resume].
func (s *Server) Pause() error {
	err := s.cmd.Process.Signal(syscall.SIGSTOP)
	// Threads stop one by one, and any that is left could still answer a request.
	for deadline := time.Now().Add(stopTimeout); err == nil && hasRunningThread(s.PID()) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	return err
}

// Resume lets a paused server go on.
func (s *Server) Resume() error { return s.cmd.Process.Signal(syscall.SIGCONT) }

var readyLine = regexp.MustCompile(`(?:msg=ready listen=|"msg":"ready","listen":")([^ "\n]+)(?:(?: http=|","http":")([^ "]+)[ "]|\n)`)

// logBuffer keeps the server's output, and finds its addresses there.
type logBuffer struct {
	mu    sync.Mutex
	text  bytes.Buffer
	ready chan []string
	found bool
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Write(p)
	if !l.found {
		if match := readyLine.FindStringSubmatch(l.text.String()); match != nil {
			l.found = true
			l.ready <- match
		}
	}
	return len(p), nil
}
