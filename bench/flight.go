package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
)

// flightBench fetches one table into Python, by ADBC over Flight SQL and by psycopg.
type flightBench struct {
	rows  int64
	runs  int
	peers string
}

func (b *flightBench) addFlags(command *cobra.Command) {
	f := command.Flags()
	f.Int64Var(&b.rows, "rows", 10_000_000, "the rows of the table")
	f.IntVar(&b.runs, "runs", 3, "timed runs, of which the median counts")
	f.StringVar(&b.peers, "peers", ".peers", "the folder in which Python and the driver are installed")
}

func (b *flightBench) run(ctx context.Context, s *server) (err error) {
	if b.rows < 1 || b.runs < 1 {
		return fmt.Errorf("--rows and --runs must be positive, not %d and %d", b.rows, b.runs)
	}
	module := filepath.Dir(s.root)
	if !filepath.IsAbs(b.peers) {
		b.peers = filepath.Join(module, b.peers)
	}
	install := exec.CommandContext(ctx, "bash", "-ec", `source scripts/peers.sh; peers=$1; install_adbc`, "install", b.peers)
	install.Dir, install.Stdout, install.Stderr = module, os.Stderr, os.Stderr
	if err := install.Run(); err != nil {
		return fmt.Errorf("installing the clients: %w", err)
	}
	s.Flags = append(s.Flags, "--flight", "127.0.0.1:0")
	if err := s.start(ctx); err != nil {
		return err
	}
	err = s.exec(ctx, fmt.Sprintf(`CREATE TABLE sale WITH (orientation = column) AS SELECT g AS id, (g %% 1000)::int AS shop, g / 7::float8 AS weight,
		date '2020-01-01' + (g %% 2000)::int AS day, 'customer ' || g %% 100000 AS buyer FROM generate_series(1::int8, %d) g`, b.rows))
	if err == nil {
		err = s.awaitSegments(ctx)
	}
	if err != nil {
		return err
	}
	fmt.Printf("%d rows of five columns. Each figure is the median of %d runs.\n", b.rows, b.runs)
	var flight time.Duration
	for _, client := range [][2]string{{"adbc", "Flight SQL"}, {"plain", "psycopg"}, {"tuned", "psycopg, by a binary cursor on the server"}} {
		took, err := median(b.runs, func() (time.Duration, error) { return b.fetch(ctx, s, client[0]) })
		if err != nil {
			return fmt.Errorf("%s: %w", client[1], err)
		}
		flight = cmp.Or(flight, took)
		fmt.Printf("%6.2f s  %4.1fx  %s\n", took.Seconds(), took.Seconds()/flight.Seconds(), client[1])
	}
	return nil
}

func (b *flightBench) fetch(ctx context.Context, s *server, client string) (took time.Duration, _ error) {
	folder := filepath.Join(b.peers, "adbc")
	python := exec.CommandContext(ctx, filepath.Join(folder, "bin", "python"), filepath.Join(filepath.Dir(s.root), "bench", "testdata", "fetch.py"), client, "TABLE sale")
	python.Env = append(os.Environ(),
		"URL="+s.URL("tarn"), "FLIGHT=grpc://"+s.FlightAddress(), "PASSWORD="+s.Password, "DRIVER="+filepath.Join(folder, "flightsql.so"))
	python.Stderr = os.Stderr
	out, err := python.Output()
	if err != nil {
		return 0, err
	}
	var rows int64
	if _, err := fmt.Sscan(string(out), &rows, &took); err != nil || rows != b.rows {
		return 0, fmt.Errorf("it printed %q, for %d rows", out, b.rows)
	}
	return took, nil
}
