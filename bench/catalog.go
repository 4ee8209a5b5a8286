package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"
)

// catalogBench times what psql and drivers ask of a large catalog.
type catalogBench struct {
	postgresURL, psqlPath string
	tables, runs, heavy   int
}

// catalogRequest is a line for psql, after another that is not timed.
type catalogRequest struct {
	name, before, line string
	linesPerTable      int // At least so many are printed.
}

var catalogRequests = []catalogRequest{
	{name: `\d table`, line: `\d t1`},
	{name: `\d+ table`, line: `\d+ t1`},
	{name: `\d table after DDL`, before: "CREATE TABLE fresh (id int PRIMARY KEY); DROP TABLE fresh;", line: `\d t1`},
	{name: "information_schema keys after DDL", before: "CREATE TABLE fresh (id int PRIMARY KEY); DROP TABLE fresh;", line: "SELECT * " +
		"FROM information_schema.table_constraints c LEFT JOIN information_schema.key_column_usage k USING (constraint_schema, constraint_name) " +
		"WHERE c.table_name = 't1';"},
	{name: `\dt`, line: `\dt`, linesPerTable: 1},
	{name: "information_schema.columns", linesPerTable: catalogColumns, line: "SELECT table_name, column_name, data_type, is_nullable, column_default " +
		"FROM information_schema.columns WHERE table_schema = 'public' ORDER BY table_name, ordinal_position;"},
}

const (
	catalogColumns = 8
	leastLines     = 5
	listingRuns    = 3 // Listing every table takes seconds beside heavy queries.
	catalogTable   = `CREATE TABLE t%[1]d (id bigint PRIMARY KEY, parent bigint %[2]s, name varchar(80) NOT NULL, note text,
		amount numeric(12, 2) DEFAULT 0 CHECK (amount >= 0), made timestamptz DEFAULT now(), day date, done boolean);`
	// heavyQuery keeps a server's cores, and some of its memory, until it is canceled.
	heavyQuery = "SELECT count(DISTINCT (a * b) % 1000003) FROM generate_series(1::bigint, 1000000) a, generate_series(1::bigint, 1000000) b"
)

func (c *catalogBench) addFlags(command *cobra.Command) {
	f := command.Flags()
	f.StringVar(&c.postgresURL, "postgres", "", postgresUsage)
	f.StringVar(&c.psqlPath, "psql", "", "the psql to run (default: conda-forge's)")
	f.IntVar(&c.tables, "tables", 5000, "the tables to make")
	f.IntVar(&c.runs, "runs", 9, "timed runs, of which the median counts")
	f.IntVar(&c.heavy, "heavy", 20, "the heavy queries that run beside the second round; 0 leaves it out")
	command.PreRunE = func(*cobra.Command, []string) error {
		if c.tables < 2 || c.runs < 1 || c.heavy < 0 {
			return errors.New("--tables must be at least 2, --runs positive, and --heavy not negative")
		}
		return nil
	}
}

func (c *catalogBench) run(ctx context.Context, s *server) (err error) {
	if c.psqlPath == "" {
		bin, err := installPostgres(ctx, s.root, "")
		if err != nil {
			return err
		}
		c.psqlPath = filepath.Join(bin, "psql")
	}
	p, err := openPostgres(ctx, s.root, c.postgresURL, c.heavy)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	if err := s.start(ctx); err != nil {
		return err
	}
	header, columns := "ms", [][]time.Duration{}
	for _, side := range []*target{s.target(), p.target()} {
		if err := c.populate(ctx, side); err != nil {
			return fmt.Errorf("%s: %w", side.name, err)
		}
		for _, heavy := range slices.Compact([]int{0, c.heavy}) {
			times, err := c.round(ctx, side, heavy)
			if err != nil {
				return fmt.Errorf("%s: %w", side.name, err)
			}
			header, columns = fmt.Sprintf("%s\t%s, %d heavy", header, side.name, heavy), append(columns, times)
		}
	}
	fmt.Printf("%d tables of %d columns, through one psql. Each figure is the median of %d runs, or of %d for a list of all tables.\n",
		c.tables, catalogColumns, c.runs, min(c.runs, listingRuns))
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(out, header)
	for i, request := range catalogRequests {
		fmt.Fprint(out, request.name)
		for _, times := range columns {
			fmt.Fprintf(out, "\t%.1f", times[i].Seconds()*1000)
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

func (c *catalogBench) populate(ctx context.Context, side *target) error {
	const perTransaction, family = 100, 10
	log.Printf("making %d tables in %s", c.tables, side.name)
	var script strings.Builder
	for i := range c.tables {
		reference := ""
		if i%family != 0 {
			reference = fmt.Sprintf("REFERENCES t%d", i-1)
		}
		if fmt.Fprintf(&script, catalogTable, i, reference); (i+1)%perTransaction == 0 || i+1 == c.tables {
			if _, err := side.conn.Exec(ctx, script.String()); err != nil {
				return err
			}
			script.Reset()
		}
	}
	if side.name != "PostgreSQL" {
		return nil
	}
	_, err := side.conn.Exec(ctx, "ANALYZE") // Its plans for its own catalog need statistics.
	return err
}

// round times each request beside some heavy queries.
func (c *catalogBench) round(ctx context.Context, side *target, heavy int) (times []time.Duration, err error) {
	stop, err := runHeavy(ctx, side.url, heavy)
	defer func() { err = errors.Join(err, stop()) }()
	if err != nil {
		return nil, err
	}
	client, err := startPsql(ctx, c.psqlPath, side.url)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, client.close()) }()
	for _, request := range catalogRequests {
		runs := c.runs
		if request.linesPerTable > 0 {
			runs = min(runs, listingRuns)
		}
		took, err := median(runs, func() (time.Duration, error) {
			if _, err := client.ask(request.before); err != nil {
				return 0, err
			}
			began := time.Now()
			lines, err := client.ask(request.line)
			if err == nil && lines < max(request.linesPerTable*c.tables, leastLines) {
				err = fmt.Errorf("%s printed only %d lines", request.name, lines)
			}
			return time.Since(began), err
		})
		if err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	return times, nil
}

// runHeavy starts n heavy queries. The function that stops them fails if any had ended.
func runHeavy(ctx context.Context, url string, n int) (stop func() error, err error) {
	var running sync.WaitGroup
	var conns []*pgx.Conn
	ended := make(chan error, n)
	stop = func() (err error) {
		if len(ended) > 0 {
			err = errors.Join(errors.New("a heavy query ended early"), <-ended)
		}
		for _, conn := range conns {
			err = errors.Join(err, conn.PgConn().CancelRequest(context.WithoutCancel(ctx)))
		}
		running.Wait()
		return err
	}
	for range n {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return stop, err
		}
		conns = append(conns, conn)
		running.Go(func() {
			defer conn.Close(ctx)
			_, err := conn.Exec(ctx, heavyQuery)
			ended <- err
		})
	}
	time.Sleep(time.Duration(min(n, 1)) * 2 * time.Second) // For them to take all that they can.
	return stop, nil
}

// psql is a running psql, so that no time goes on starting it and connecting.
type psql struct {
	process *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Scanner
}

func startPsql(ctx context.Context, path, url string) (*psql, error) {
	process := exec.CommandContext(ctx, path, "--no-psqlrc", "--quiet", "--no-align", "--set", "ON_ERROR_STOP=1", url)
	process.Stderr = os.Stderr
	input, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &psql{process, input, bufio.NewScanner(output)}, process.Start()
}

// ask sends a line, and counts those that it prints.
func (p *psql) ask(line string) (lines int, err error) {
	const end = "-- end --"
	if _, err := fmt.Fprintf(p.input, "%s\n\\echo '%s'\n", line, end); err != nil {
		return 0, err
	}
	for ; p.output.Scan(); lines++ {
		if string(p.output.Bytes()) == end {
			return lines, nil
		}
	}
	return 0, errors.Join(fmt.Errorf("psql ended at %s", line), p.output.Err())
}

func (p *psql) close() error { return errors.Join(p.input.Close(), p.process.Wait()) }
