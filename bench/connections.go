package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
)

// postgresIdle is how many idle connections PostgreSQL is given, since each is a process.
const postgresIdle = 50

// connections measures opening a connection, keeping many, and fetching a large result.
type connections struct {
	postgresURL       string
	opens, idle, runs int
	rows              int64
}

func (m *connections) addFlags(c *cobra.Command) {
	f := c.Flags()
	f.StringVar(&m.postgresURL, "postgres", "", postgresUsage)
	f.IntVar(&m.opens, "opens", 500, "connections to open in turn, of which the median counts")
	f.IntVar(&m.idle, "idle", 5000, "idle connections to keep")
	f.Int64Var(&m.rows, "rows", 5_000_000, "the rows to fetch")
	f.IntVar(&m.runs, "runs", 3, "timed fetches, of which the median counts")
	c.PreRunE = func(*cobra.Command, []string) error {
		if min(m.opens, m.idle, m.runs) < 1 || m.rows < 1 {
			return errors.New("--opens, --idle, --rows and --runs must be positive")
		}
		return nil
	}
}

func (m *connections) run(ctx context.Context, s *server) (err error) {
	p, err := openPostgres(ctx, s.root, m.postgresURL, postgresIdle)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	description, err := p.describe(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("Tarn beside %s.\nCPU and memory are those of all of a server's processes. Opening includes the client's share of SCRAM.\n", description)
	postgres := p.target()
	if err := m.openAndKeep(ctx, postgres, postgresIdle); err != nil {
		return err
	}
	// Each measure of memory has a new server.
	plain := s.Flags
	for _, mode := range []struct{ name, sslmode, flag string }{{"Tarn with TLS", "require", "--require-tls=true"}, {"Tarn", "disable", "--require-tls=false"}} {
		s.stop()
		s.Flags = append(slices.Clip(plain), mode.flag)
		if err := s.Start(); err != nil {
			return err
		}
		url := strings.Replace(s.URL("tarn"), "sslmode=disable", "sslmode="+mode.sslmode, 1)
		if err := m.openAndKeep(ctx, &target{name: mode.name, url: url, pid: s.PID()}, m.idle); err != nil {
			return err
		}
	}
	if s.conn, err = pgx.Connect(ctx, s.URL("tarn")); err != nil {
		return err
	}
	return m.fetchAll(ctx, s, postgres)
}

func (m *connections) openAndKeep(ctx context.Context, t *target, idle int) error {
	config, err := pgconn.ParseConfig(t.url)
	if err != nil {
		return err
	}
	before := t.cpu()
	took, err := median(m.opens, func() (time.Duration, error) {
		start := time.Now()
		conn, err := pgconn.ConnectConfig(ctx, config)
		if err != nil {
			return 0, err
		}
		return time.Since(start), conn.Close(ctx)
	})
	if err != nil {
		return err
	}
	cpu := (t.cpu() - before) / time.Duration(m.opens)
	fmt.Printf("%-14s opens a connection in %v, with %v of CPU\n", t.name, took.Round(time.Microsecond), cpu.Round(time.Microsecond))
	return keepIdle(ctx, t, config, idle)
}

func keepIdle(ctx context.Context, t *target, config *pgconn.Config, count int) error {
	const atOnce = 8
	conns, before := make([]*pgconn.PgConn, count), treeMemory(t.pid, children())
	defer func() {
		for _, conn := range conns {
			if conn != nil {
				conn.Close(context.WithoutCancel(ctx))
			}
		}
	}()
	var opening errgroup.Group
	opening.SetLimit(atOnce)
	for i := range conns {
		opening.Go(func() (err error) {
			if conns[i], err = pgconn.ConnectConfig(ctx, config); err == nil {
				_, err = conns[i].Exec(ctx, fmt.Sprintf("SELECT %d, upper('idle'), current_user, now()", i)).ReadAll()
			}
			return err
		})
	}
	if err := opening.Wait(); err != nil {
		return err
	}
	after := treeMemory(t.pid, children())
	fmt.Printf("%-14s takes %s in all with %d idle connections that have each run a query: %s more for each\n",
		t.name, humanize.Bytes(after), count, humanize.Bytes((max(after, before)-before)/uint64(count)))
	return nil
}

const (
	mixedColumns = `(id bigint NOT NULL, quantity int, price numeric(12,2), ratio float8, shipped boolean,
		day date, moment timestamptz, code varchar(10), note text)`
	mixedRows = `SELECT n, n %% 1000, (n %% 1000003) * 0.01, n / 7.0::float8, n %% 3 = 0, DATE '2020-01-01' + (n %% 2000)::int,
		TIMESTAMPTZ '2020-01-01 00:00+00' + n * INTERVAL '1.5 seconds', 'c' || (n %% 100)::text,
		CASE WHEN n %% 10 <> 0 THEN 'the note of row ' || n::text END FROM generate_series(1::bigint, %d) AS series(n)`
)

func (m *connections) fetchAll(ctx context.Context, s *server, postgres *target) error {
	tarn := s.target()
	sides := []struct {
		*target
		label, table, storage, settle string
	}{
		{postgres, "PostgreSQL", "mixed", "", "VACUUM ANALYZE mixed"},
		{tarn, "Tarn, OFS", "mixed_ofs", "", ""},
		{tarn, "Tarn, BFS", "mixed_bfs", " UNIQUE PRIMARY INDEX (id)", ""},
	}
	for _, side := range sides {
		log.Printf("loading %s", side.label)
		create, fill := "CREATE TABLE "+side.table+mixedColumns+side.storage, "INSERT INTO "+side.table+" "+fmt.Sprintf(mixedRows, m.rows)
		if err := side.exec(ctx, create, fill, side.settle); err != nil {
			return err
		}
	}
	if err := s.awaitSegments(ctx); err != nil {
		return err
	}
	for format, name := range []string{"text", "binary"} {
		var expected int64
		for _, side := range sides {
			var bytes int64
			before := side.cpu()
			took, err := median(m.runs, func() (took time.Duration, err error) {
				took, bytes, err = m.fetch(ctx, side.conn, side.table, int16(format))
				return took, err
			})
			if err != nil {
				return err
			}
			if expected != 0 && bytes != expected {
				return fmt.Errorf("%s sent %d bytes of values as %s, and PostgreSQL %d", side.label, bytes, name, expected)
			}
			expected = bytes
			cpu := (side.cpu() - before) / time.Duration(m.runs)
			fmt.Printf("%-14s sends %d rows as %s in %s, with %.2f s of CPU\n", side.label, m.rows, name, rate(m.rows, bytes, took), cpu.Seconds())
		}
	}
	return nil
}

func (m *connections) fetch(ctx context.Context, conn *pgx.Conn, table string, format int16) (took time.Duration, bytes int64, err error) {
	if _, err := conn.Exec(ctx, "SET timezone = 'UTC'"); err != nil {
		return 0, 0, err
	}
	start, rows := time.Now(), int64(0)
	result := conn.PgConn().ExecParams(ctx, "SELECT * FROM "+table, nil, nil, nil, []int16{format})
	for ; result.NextRow(); rows++ {
		for _, value := range result.Values() {
			bytes += int64(len(value))
		}
	}
	if _, err = result.Close(); err == nil && rows != m.rows {
		err = fmt.Errorf("%s gave %d rows, not %d", table, rows, m.rows)
	}
	return time.Since(start), bytes, err
}
