package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
)

// mixed measures how well workloads keep out of each other's way.
type mixed struct {
	postgresURL, pgbenchPath string
	parts                    []string
	rate, seconds, rounds    int
	alone                    bool

	pgbench pgbench
	server  *server
	tarn    *target
	targets []*target
}

const (
	factRows = 3_000_000
	// joinQuery joins the table to itself and makes half a million groups.
	joinQuery = `SELECT count(*), max(total) FROM (SELECT a.customer, sum(a.amount * b.amount) AS total
		FROM fact a JOIN fact b ON b.id = a.parent GROUP BY a.customer) totals`
	// endlessQuery keeps every core busy until it is canceled.
	endlessQuery = "SELECT count(*) FROM fact a, fact b WHERE (a.id * 31 + b.id) % 1009 = a.customer"
)

var (
	// crowds are what keyed reads are timed beside.
	crowds = []crowd{
		{"control", "a busy loop on one core", "loops", 1, busyLoop},
		{"heavy4", "4 heavy queries", "queries", 4, repeat(joinQuery)},
		{"heavy32", "32 heavy queries", "queries", 32, repeat(joinQuery)},
		{"load", "a bulk load", "loads", 1, bulkLoad("")},
		{"keyedload", "a load with a primary key", "loads", 1, bulkLoad("PRIMARY KEY")},
		{"export", "an export of 3 million rows", "exports", 1, export},
	}
	otherParts = map[string]func(*mixed, context.Context) error{
		"release": (*mixed).release, "saturate": (*mixed).saturate, "shares": (*mixed).shares, "dashboard": (*mixed).dashboard,
	}
	mixedParts = []string{"control", "heavy4", "heavy32", "load", "keyedload", "export", "release", "saturate", "shares", "dashboard"}
)

func (m *mixed) addFlags(c *cobra.Command) {
	f := c.Flags()
	f.StringVar(&m.postgresURL, "postgres", "", postgresUsage)
	f.StringVar(&m.pgbenchPath, "pgbench", "", "the pgbench to run (default: conda-forge's)")
	f.StringSliceVar(&m.parts, "parts", mixedParts, "what to measure")
	f.IntVar(&m.rate, "rate", 2000, "keyed reads a second")
	f.IntVar(&m.seconds, "seconds", 10, "the length of each run")
	f.IntVar(&m.rounds, "rounds", 1, "runs of keyed reads in each setting, of which the one with the median p99 counts")
	f.BoolVar(&m.alone, "alone", false, "leave PostgreSQL out")
	c.PreRunE = func(*cobra.Command, []string) error {
		for _, part := range m.parts {
			if !slices.Contains(mixedParts, part) {
				return fmt.Errorf("--parts: there is no part %q", part)
			}
		}
		if min(m.rate, m.seconds, m.rounds) < 1 {
			return errors.New("--rate, --seconds and --rounds must be positive")
		}
		return nil
	}
}

func (m *mixed) run(ctx context.Context, s *server) (err error) {
	if m.pgbench, err = findPgbench(ctx, s.root, m.pgbenchPath); err != nil {
		return err
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	m.server, m.tarn = s, s.target()
	m.targets = []*target{m.tarn}
	chosen := slices.DeleteFunc(slices.Clone(crowds), func(c crowd) bool { return !slices.Contains(m.parts, c.part) })
	if len(chosen) > 0 && !m.alone {
		var p *postgres
		if p, err = openPostgres(ctx, s.root, m.postgresURL, 0); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, p.close()) }()
		description, err := p.describe(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("Tarn beside %s.\n", description)
		m.targets = append(m.targets, p.target())
	}
	fmt.Printf("Servers and clients share %d cores. Each run lasts %d s.\n", runtime.NumCPU(), m.seconds)
	if err := m.fill(ctx); err != nil {
		return err
	}
	if len(chosen) > 0 {
		err = m.readsBeside(ctx, chosen)
	}
	for _, part := range m.parts {
		if measure := otherParts[part]; measure != nil && err == nil {
			err = measure(m, ctx)
		}
	}
	return err
}

func (m *mixed) fill(ctx context.Context) error {
	for _, t := range m.targets {
		log.Printf("filling %s", t.name)
		err := t.exec(ctx, `CREATE TABLE fact AS SELECT n AS id, n * 7919 % `+strconv.Itoa(factRows)+` AS parent, n * 31 % 500009 AS customer,
			(n % 1000)::int AS amount FROM generate_series(1::bigint, `+strconv.Itoa(factRows)+`) AS series(n)`, "ANALYZE fact")
		if err == nil {
			_, err = m.pgbench.run(ctx, t, "", "--initialize", "--scale", "5", "--quiet")
		}
		if err == nil && t != m.tarn {
			err = t.exec(ctx, "VACUUM fact", "CHECKPOINT")
		}
		if err != nil {
			return err
		}
	}
	return m.server.awaitSegments(ctx)
}

func (m *mixed) duration() time.Duration { return time.Duration(m.seconds) * time.Second }

// chore is one piece of a client's work.
type chore func(context.Context, *pgx.Conn) error

func repeat(statement string) chore {
	return func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statement)
		return err
	}
}

// clients each do one chore over and over.
type clients struct {
	finished atomic.Int64
	stopping atomic.Bool
	conns    []*pgx.Conn
	running  errgroup.Group
}

// startClients connects them all, and has each run the statements of setup, before any begins.
func startClients(ctx context.Context, t *target, count int, work chore, setup ...string) (*clients, error) {
	c := &clients{}
	for range count {
		conn, err := pgx.Connect(ctx, t.url)
		if err == nil {
			c.conns = append(c.conns, conn)
			err = (&target{name: t.name, conn: conn}).exec(ctx, setup...)
		}
		if err != nil {
			return nil, errors.Join(err, c.stop(ctx))
		}
	}
	for _, conn := range c.conns {
		c.running.Go(func() error {
			for !c.stopping.Load() {
				if err := work(ctx, conn); err != nil && !c.stopping.Load() {
					return fmt.Errorf("%s: %w", t.name, err)
				}
				c.finished.Add(1)
			}
			return nil
		})
	}
	return c, nil
}

// stop cancels what is under way, and returns the first error from before that.
func (c *clients) stop(ctx context.Context) error {
	c.stopping.Store(true)
	ended := make(chan error, 1)
	go func() { ended <- c.running.Wait() }()
	for {
		for _, conn := range c.conns {
			_ = conn.PgConn().CancelRequest(ctx) // It is repeated until the client has stopped.
		}
		select {
		case err := <-ended:
			for _, conn := range c.conns {
				conn.Close(ctx)
			}
			return err
		case <-time.After(pollInterval):
		}
	}
}
