package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/bench/tpc"
)

const (
	pollInterval = 20 * time.Millisecond
	startTimeout = time.Minute
	stopTimeout  = 30 * time.Second
	buildTimeout = 30 * time.Minute // For all segments.
)

// server is a tarn serve on a data folder of its own, with one connection to it.
type server struct {
	root     string // .bench
	data     string
	memory   string
	password string

	conn      *pgx.Conn
	pid       int
	terminate context.CancelFunc
	exited    chan struct{}
}

// newServer builds the server, and does not start it.
func newServer(ctx context.Context, memory string) (*server, error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the module: %w", err)
	}
	module := filepath.Dir(strings.TrimSpace(string(goMod)))
	s := &server{root: filepath.Join(module, ".bench"), memory: memory, password: rand.Text()}
	log.Print("building the server")
	build := exec.CommandContext(ctx, "go", "build", "-o", s.executable(), "./cmd/tarn")
	build.Dir, build.Stderr = module, os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("building the server: %w", err)
	}
	s.data, err = os.MkdirTemp(s.root, "server")
	return s, err
}

func (s *server) executable() string { return filepath.Join(s.root, "tarn") }

func (s *server) logPath() string { return filepath.Join(s.root, "server.log") }

func (s *server) start(ctx context.Context) error {
	address, err := freeAddress()
	if err != nil {
		return err
	}
	output, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	args := []string{"serve", "--data", s.data, "--listen", address, "--http", "127.0.0.1:0"}
	if s.memory != "" {
		args = append(args, "--memory", s.memory)
	}
	life, terminate := context.WithCancel(ctx)
	cmd := exec.CommandContext(life, s.executable(), args...)
	cmd.Env = append(os.Environ(), "TARN_ADMIN_PASSWORD="+s.password)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, stopTimeout
	if err := cmd.Start(); err != nil {
		terminate()
		return err
	}
	exited := make(chan struct{})
	s.pid, s.terminate, s.exited = cmd.Process.Pid, terminate, exited
	go func() {
		_ = cmd.Wait() // An early exit shows as a lost connection.
		close(exited)
	}()

	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		if s.conn, err = pgx.Connect(ctx, fmt.Sprintf("postgres://admin:%s@%s/tarn?sslmode=disable", s.password, address)); err == nil {
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("the server exited; see %s", s.logPath())
		case <-time.After(pollInterval):
		}
	}
	return fmt.Errorf("the server did not start; see %s: %w", s.logPath(), err)
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (s *server) stop() {
	if s.conn != nil {
		s.conn.Close(context.Background())
	}
	if s.terminate != nil {
		s.terminate()
		<-s.exited
	}
	s.conn, s.terminate = nil, nil
}

func (s *server) remove() error {
	s.stop()
	return os.RemoveAll(s.data)
}

// startCold starts the server again with no cache.
func (s *server) startCold(ctx context.Context) error {
	s.stop()
	if err := os.RemoveAll(filepath.Join(s.data, "cache")); err != nil {
		return err
	}
	return s.start(ctx)
}

// Query implements [engine].
func (s *server) Query(ctx context.Context, sql string) (tpc.Rows, error) {
	return tpc.Ask(ctx, s.conn, sql)
}

// awaitSegments waits until the cache has nothing left to build.
func (s *server) awaitSegments(ctx context.Context) error {
	for deadline := time.Now().Add(buildTimeout); time.Now().Before(deadline); time.Sleep(10 * pollInterval) {
		rows, err := s.Query(ctx, "SHOW cache")
		if err != nil {
			return err
		}
		if len(rows) != 1 || len(rows[0]) < 3 {
			return fmt.Errorf("SHOW cache gave %v", rows)
		}
		if segments, pending, bytes := rows[0][0], rows[0][1], rows[0][2]; pending.Text == "0" {
			log.Printf("the cache holds %s segments in %s bytes", segments.Text, bytes.Text)
			return nil
		}
	}
	return errors.New("the server is still building segments")
}
