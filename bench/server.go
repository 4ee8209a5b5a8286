package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/bench/tpc"
	"github.com/tarn-db/tarn/test/process"
)

const (
	pollInterval = 200 * time.Millisecond
	buildTimeout = 30 * time.Minute // For all segments.
)

// server is a tarn serve on a data folder of its own, with one connection to it.
type server struct {
	process.Server
	root string // .bench
	conn *pgx.Conn
	kept bool // Its data folder outlasts the run.
}

// newServer builds the server unless it is given a binary, and does not start it.
func newServer(ctx context.Context, binary, memory string) (*server, error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the module: %w", err)
	}
	s := &server{root: filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), ".bench")}
	s.Executable = filepath.Join(s.root, "tarn")
	if memory != "" {
		s.Flags = []string{"--memory", memory}
	}
	if binary != "" {
		s.Executable, err = binary, os.MkdirAll(s.root, 0o777)
	} else {
		log.Print("building the server")
		err = process.Build(ctx, s.Executable)
	}
	if err != nil {
		return nil, err
	}
	s.Data, err = os.MkdirTemp(s.root, "server")
	return s, err
}

func (s *server) start(ctx context.Context) (err error) {
	if err = s.Start(); err == nil {
		s.conn, err = pgx.Connect(ctx, s.URL("tarn"))
	}
	return err
}

func (s *server) stop() {
	if s.conn != nil {
		s.conn.Close(context.Background())
	}
	if err := s.Stop(); err != nil {
		log.Print(err)
	}
}

func (s *server) remove() error {
	if s.stop(); s.kept {
		return nil
	}
	return os.RemoveAll(s.Data)
}

// startKept starts the server on a data folder that stays in .bench under a name, and calls load unless an earlier run finished doing so.
func (s *server) startKept(ctx context.Context, name string, load func() error) error {
	if err := os.Remove(s.Data); err != nil {
		return err
	}
	s.Data, s.kept = filepath.Join(s.root, name), true
	passwordFile := filepath.Join(s.Data, "bench-password") // It is written last, so it also marks the folder as whole.
	if password, err := os.ReadFile(passwordFile); err == nil {
		log.Printf("reusing %s", s.Data)
		s.Password = string(password)
		return s.start(ctx)
	}
	err := os.RemoveAll(s.Data)
	if err == nil {
		err = s.start(ctx)
	}
	if err == nil {
		err = load()
	}
	if err != nil {
		return err
	}
	return os.WriteFile(passwordFile, []byte(s.Password), 0o600)
}

func (s *server) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// startCold starts the server again with no cache.
func (s *server) startCold(ctx context.Context) error {
	s.stop()
	if err := os.RemoveAll(filepath.Join(s.Data, "cache")); err != nil {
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
	for deadline := time.Now().Add(buildTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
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

// idle leaves the server alone until it has tuned its tables and built their segments, or for at most so long.
func (s *server) idle(ctx context.Context, most time.Duration) error {
	const calm = 15 * time.Second // Longer than the server waits before it tunes.
	began := time.Now()
	var seen string
	for changed := began; time.Since(began) < most; time.Sleep(time.Second) {
		tuned, err := s.Query(ctx, "SELECT TableName, RowOrder, CodedColumns, ProvenKeys FROM dbc.TableTuningV ORDER BY 1")
		if err != nil {
			return err
		}
		cache, err := s.Query(ctx, "SHOW cache")
		if err != nil {
			return err
		}
		if now := fmt.Sprint(tuned, cache); now != seen || cache[0][1].Text != "0" {
			seen, changed = now, time.Now()
		} else if time.Since(changed) >= calm {
			log.Printf("tuned in %s: %s", changed.Sub(began).Round(time.Second), seen)
			return nil
		}
	}
	log.Printf("still tuning after %s: %s", most, seen)
	return nil
}
