package breadth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/bench/tpc"
)

const (
	// Every session of Tarn's starts with this.
	noResultCache = "SET result_cache = off"
	// A query that takes longRun is timed only once more.
	longRun = 300 * time.Millisecond
)

// side is Tarn or its peer, with the clients that a group has opened.
type side struct {
	server  Server // Nil for DuckDB.
	isPeer  bool
	scratch string

	duck   *tpc.DuckDB
	ownCPU func() time.Duration

	conn     *pgconn.PgConn
	prepared string // The text of the connection's unnamed statement.
	flight   *flightClient
	console  *consoleClient
}

func (s *side) open(ctx context.Context) (err error) {
	if s.server == nil {
		s.duck, err = tpc.OpenScratch(ctx, s.scratch)
		return err
	}
	if err := s.server.Reset(ctx); err != nil {
		return err
	}
	return s.connect(ctx)
}

func (s *side) connect(ctx context.Context) (err error) {
	if s.conn, err = pgconn.Connect(ctx, s.server.Ports().URL); err == nil && !s.isPeer {
		err = s.conn.Exec(ctx, noResultCache).Close()
	}
	return err
}

func (s *side) close() (err error) {
	if s.duck != nil {
		err = s.duck.Close()
	}
	if s.conn != nil {
		err = s.conn.Close(context.Background())
	}
	if s.flight != nil {
		err = errors.Join(err, s.flight.Close())
	}
	s.conn, s.prepared, s.flight, s.console = nil, "", nil, nil
	return err
}

func (s *side) settle(ctx context.Context) error {
	if s.duck != nil {
		_, err := s.duck.Query(ctx, "CHECKPOINT")
		return err
	}
	return s.server.Settle(ctx)
}

func (s *side) cpu() time.Duration {
	if s.duck != nil {
		return s.ownCPU()
	}
	return s.server.CPU()
}

// run sends a field of a step, if it has one, by the simple protocol.
func (s *side) run(ctx context.Context, of *step, field string, at place) (answer, error) {
	sql, err := at.expand(of.text(field, s.isPeer))
	if err != nil || sql == "" {
		return nil, err
	}
	return s.ask(ctx, simple, request{sql: sql})
}

type cost struct{ wall, cpu time.Duration }

// measure is the median cost of a case's runs, and its last answer.
type measure struct {
	cost
	rows tpc.Rows
}

func (s *side) measure(ctx context.Context, of *step, via string, size, runs int, warmUp bool) (_ *measure, err error) {
	defer func() {
		if err != nil && s.isPeer {
			err = fmt.Errorf("the peer: %w", err)
		}
	}()
	var last answer
	var walls, cpus []time.Duration
	if warmUp = warmUp && !of.changes(); warmUp {
		runs++
	}
	runs = cmp.Or(of.runs, runs)
	for run := 0; run < runs; run++ {
		var took cost
		if last, took, err = s.time(ctx, of, via, place{N: size, I: run*of.repeat*min(of.runs, 1) + 1}); err != nil {
			return nil, err
		}
		if run > 0 || !warmUp {
			walls, cpus = append(walls, took.wall), append(cpus, took.cpu)
		}
		if run > 0 && took.wall > longRun && !of.changes() {
			break
		}
	}
	if of.fields["check"] != "" {
		if last, err = s.run(ctx, of, "check", place{N: size}); err != nil {
			return nil, err
		}
	}
	slices.Sort(walls)
	slices.Sort(cpus)
	rows, err := last()
	return &measure{cost{walls[(len(walls)-1)/2], cpus[(len(cpus)-1)/2]}, rows}, err
}

// time makes one run of a case. All its texts are written, and its clients connected, before the clock starts.
func (s *side) time(ctx context.Context, of *step, via string, at place) (last answer, _ cost, err error) {
	if _, err := s.run(ctx, of, "before", at); err != nil {
		return nil, cost{}, err
	}
	requests := make([]request, of.repeat)
	for i := range requests {
		if requests[i], err = s.request(ctx, of, place{N: at.N, I: at.I + i}); err != nil {
			return nil, cost{}, err
		}
	}
	if err := s.prepare(ctx, via); err != nil {
		return nil, cost{}, err
	}
	cpu, start := s.cpu(), time.Now()
	for _, r := range requests {
		if last, err = s.ask(ctx, via, r); err != nil {
			return nil, cost{}, err
		}
	}
	wall := time.Since(start)
	return last, cost{wall, s.cpu() - cpu}, nil
}

func (s *side) request(ctx context.Context, of *step, at place) (r request, err error) {
	var args, input string
	for field, text := range map[string]*string{"sql": &r.sql, "args": &args, "input": &input} {
		if *text, err = at.expand(of.text(field, s.isPeer)); err != nil {
			return r, err
		}
	}
	for arg := range strings.FieldsSeq(args) {
		r.args = append(r.args, []byte(arg))
	}
	if input != "" {
		r.file, err = s.writeInput(ctx, input)
	}
	return r, err
}
