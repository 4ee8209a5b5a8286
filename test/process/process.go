// Package process builds the tarn binary and runs it as a real server on
// loopback, for tests and benchmarks. It also holds what the packages that test
// such a server share: their TestMain, and a few ways to talk to it.
package process

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 30 * time.Second
)

// Build compiles the server of this checkout into the file at executable, an absolute path.
func Build(ctx context.Context, executable string) error {
	output, err := exec.CommandContext(ctx, "go", "build", "-ldflags=-s", "-o", executable, "github.com/tarn-db/tarn/cmd/tarn").CombinedOutput()
	if err != nil {
		return fmt.Errorf("building the server: %w\n%s", err, output)
	}
	return nil
}

// Server is tarn serve on one data folder. It can be started again after it stops, on new ports.
type Server struct {
	Executable, Data string
	Flags            []string
	Password         string // Start makes one up if this is empty.
	OwnPassword      bool   // The server is given no password, and generates one.

	Address, HTTPAddress string
	cmd                  *exec.Cmd
	log                  *logBuffer
	exited               chan struct{}
}

// Start returns when the server accepts connections.
func (s *Server) Start() error {
	if s.Password == "" && !s.OwnPassword {
		s.Password = rand.Text()
	}
	args := append([]string{"serve", "--data", s.Data, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}, s.Flags...)
	cmd, log, exited := exec.Command(s.Executable, args...), &logBuffer{ready: make(chan []string, 1)}, make(chan struct{})
	cmd.Env = append(os.Environ(), "TARN_ADMIN_PASSWORD="+s.Password)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd, s.log, s.exited = cmd, log, exited
	go func() {
		_ = cmd.Wait() // Stop reads the status.
		close(exited)
	}()
	select {
	case addresses := <-log.ready:
		s.Address, s.HTTPAddress = addresses[1], addresses[2]
		return nil
	case <-exited:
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
	tooSlow := time.AfterFunc(stopTimeout, func() { _ = s.cmd.Process.Signal(syscall.SIGQUIT) })
	defer tooSlow.Stop()
	if <-s.exited; !s.cmd.ProcessState.Success() {
		return fmt.Errorf("the server ended with %s:\n%s", s.cmd.ProcessState, s.Log())
	}
	return nil
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	_ = s.cmd.Process.Kill() // It may have ended already.
	<-s.exited
}

var readyLine = regexp.MustCompile(`(?:msg=ready listen=|"msg":"ready","listen":")([^ "]+)(?: http=|","http":")([^ "]+)[ "]`)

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
