// Bench measures Tarn through the wire, beside DuckDB and PostgreSQL.
//
//	go run ./bench tpch   [--sf 1] [--runs 3] [--memory 4GB] [--queries 1,5-7] [--cold=false] [--other-parameters] [--idle 2m]
//	                      [--storage bfs] [--postgres URL] [--timeout 1m] [--dialect TD]
//	go run ./bench tpcds  [the flags of the first line]
//	go run ./bench load   [--sf 1] [--runs 3] [--memory 4GB] [--postgres URL]
//	go run ./bench scale  [--sf 10] [--nodes 1,2,4,8] [--queries 1,5-7] [--runs 3] [--memory 4GB] [--plain] [--keep]
//	go run ./bench nos    [--sf 1] [--runs 3] [--memory 4GB] [--queries 1,5-7]
//	go run ./bench files  [--files 2000] [--rows 500] [--runs 5] [--formats parquet,csv]
//	go run ./bench lake   [--sf 1] [--latency 30ms] [--queries 1,5-7] [--runs 3] [--memory 4GB] [--peers .peers] [--keep]
//	go run ./bench stream [--rows 50000000] [--memory 4GB]
//	go run ./bench tactical [--postgres URL] [--pgbench PATH] [--scale 10] [--clients 1,16,256] [--seconds 10]
//	                      [--rounds 1] [--parts pgbench,inserts,ranges,updates,joinindex] [--rows 60000000] [--dialect TD]
//	go run ./bench cluster [--parts bytes,pgbench,failover] [--pgbench PATH] [--scale 10] [--clients 1,16,64] [--seconds 3] [--rounds 3] [--kills 5]
//	go run ./bench kafka  [--rate 200000] [--seconds 10] [--parts json,csv,keyed,changes] [--crash]
//	go run ./bench mixed  [--postgres URL] [--pgbench PATH] [--alone] [--rate 2000] [--seconds 10] [--rounds 1]
//	                      [--parts control,heavy4,heavy32,load,keyedload,export,release,saturate,shares,dashboard]
//	go run ./bench catalog [--postgres URL] [--psql PATH] [--tables 5000] [--runs 9] [--heavy 20]
//	go run ./bench procedure [--postgres URL] [--turns 100000] [--runs 3]
//	go run ./bench flight [--rows 10000000] [--runs 3] [--peers .peers]
//	go run ./bench analytics [--rows 5000000] [--rounds 10] [--runs 3] [--memory 4GB] [--python PATH] [--alone]
//	go run ./bench breadth [--groups text,wire] [--cases REGEXP] [--via simple,flight] [--sizes large] [--scale 1] [--runs 3] [--by-cpu]
//	go run ./bench connections [--postgres URL] [--opens 500] [--idle 5000] [--rows 5000000] [--runs 3]
//
// Tactical, mixed, catalog, procedure, connections, and tpch with --storage bfs, compare with PostgreSQL. They make and drop a database
// in the one at --postgres, or else start their own from conda-forge.
//
// It builds the server from this checkout, unless --tarn names one, and runs it on a new data folder. The
// binary and generated data stay in .bench for the next run. Results go to standard
// output and progress to standard error. The exit status is 1 if an answer is wrong.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/bench/tpc"
)

type options struct {
	scale           float64
	runs            int
	memory          string
	queries         string
	trino           bool
	cold            bool
	otherParameters bool
	idle            time.Duration
	postgres        string
	rows            int64
	storage         string
	dialect         string
	binary          string
	timeout         time.Duration
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := commands().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func commands() *cobra.Command {
	var o options
	root := &cobra.Command{Use: "bench", Short: "Measure Tarn", SilenceUsage: true}
	root.CompletionOptions.DisableDefaultCmd = true
	root.PersistentFlags().StringVar(&o.memory, "memory", "", "the server's memory budget (default: the server's own)")
	root.PersistentFlags().StringVar(&o.binary, "tarn", "", "the server to measure (default: one built from this checkout)")
	add := func(name, short string, run func(context.Context, *server, options) error) *cobra.Command {
		c := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error {
			if o.runs < 1 || o.scale <= 0 || o.rows < 1 {
				return errors.New("--runs, --sf and --rows must be positive")
			}
			s, err := newServer(c.Context(), o.binary, o.memory)
			if err != nil {
				return err
			}
			return errors.Join(run(c.Context(), s, o), s.remove())
		}}
		root.AddCommand(c)
		return c
	}
	sized := func(c *cobra.Command) *cobra.Command {
		c.Flags().Float64Var(&o.scale, "sf", 1, "the scale factor")
		c.Flags().IntVar(&o.runs, "runs", 3, "timed runs, of which the median counts")
		return c
	}
	for _, suite := range []*tpc.Suite{tpc.TPCH, tpc.TPCDS} {
		c := sized(add(suite.Name, "Time and check the queries of "+suite.Name+" beside DuckDB", func(ctx context.Context, s *server, o options) error {
			if o.dialect != "" {
				return runDialects(ctx, s, o, suite)
			}
			return runSuite(ctx, s, o, suite)
		}))
		c.Flags().StringVar(&o.queries, "queries", "", "query numbers and ranges, such as 1,5-7 (default: all)")
		c.Flags().BoolVar(&o.otherParameters, "other-parameters", false, "also time TPC-H with parameters that Tarn has not tuned itself to")
		c.Flags().DurationVar(&o.idle, "idle", 2*time.Minute, "the longest that Tarn is left to tune itself, after one pass of the queries")
		c.Flags().BoolVar(&o.cold, "cold", true, "also time each query after a restart with no cache")
		if suite == tpc.TPCH {
			c.Flags().StringVar(&o.storage, "storage", "ofs", "where Tarn keeps the tables: ofs, or bfs with their primary keys")
			c.Flags().StringVar(&o.postgres, "postgres", "", postgresUsage)
			c.Flags().StringVar(&o.dialect, "dialect", "", dialectUsage)
			c.Flags().BoolVar(&o.trino, "trino", false, "also time Trino, from conda-forge, on the same tables")
			c.MarkFlagsMutuallyExclusive("dialect", "storage", "trino")
			c.Flags().DurationVar(&o.timeout, "timeout", time.Minute, "how long PostgreSQL may take over a query")
			c.PreRunE = func(*cobra.Command, []string) error {
				if o.storage != "ofs" && o.storage != "bfs" || o.timeout < time.Millisecond {
					return errors.New("--storage must be ofs or bfs, and --timeout positive")
				}
				return nil
			}
		}
	}
	sized(add("load", "Time COPY of lineitem as CSV, and tarn load of it beside DuckDB's conversion to Parquet", runLoad)).
		Flags().StringVar(&o.postgres, "postgres", "", "the URL of a PostgreSQL database to compare with, in which a table is made and dropped")
	sized(add("nos", "Time and check TPC-H on Parquet files that are not loaded, beside DuckDB", runNOS)).
		Flags().StringVar(&o.queries, "queries", "", "query numbers and ranges, such as 1,5-7 (default: all)")
	add("stream", "Fetch one very large result", runStream).
		Flags().Int64Var(&o.rows, "rows", 50_000_000, "the rows of the result")
	var f filesBench
	f.addFlags(add("files", "Time and check a scan of many small files, beside DuckDB", func(ctx context.Context, s *server, _ options) error {
		return f.run(ctx, s)
	}))
	var l lake
	l.addFlags(add("lake", "Time TPC-H on S3 beside local storage", func(ctx context.Context, s *server, _ options) error {
		return l.run(ctx, s)
	}))
	var g scaling
	g.addFlags(add("scale", "Time and check TPC-H on compute groups of several sizes", func(ctx context.Context, s *server, _ options) error {
		return g.run(ctx, s)
	}))
	var t tactical
	t.addFlags(add("tactical", "Time keyed reads and writes beside PostgreSQL, with pgbench", func(ctx context.Context, s *server, _ options) error {
		return t.run(ctx, s)
	}))
	var u clusterBench
	u.addFlags(add("cluster", "Measure three members: failover, bytes, and pgbench beside PostgreSQL with a standby", func(ctx context.Context, s *server, _ options) error {
		return u.run(ctx, s)
	}))
	var k kafkaBench
	k.addFlags(add("kafka", "Time a stream from a Kafka cluster in this process", func(ctx context.Context, s *server, _ options) error {
		return k.run(ctx, s)
	}))
	var x mixed
	x.addFlags(add("mixed", "Time keyed reads beside heavy work, and the shares of workloads", func(ctx context.Context, s *server, _ options) error {
		return x.run(ctx, s)
	}))
	var c catalogBench
	c.addFlags(add("catalog", "Time psql's views of a large catalog beside PostgreSQL", func(ctx context.Context, s *server, _ options) error {
		return c.run(ctx, s)
	}))
	var r procedureBench
	r.addFlags(add("procedure", "Time loops in stored procedures beside PostgreSQL", func(ctx context.Context, s *server, _ options) error {
		return r.run(ctx, s)
	}))
	var a flightBench
	a.addFlags(add("flight", "Time fetching a table into Python by Flight SQL, beside psycopg", func(ctx context.Context, s *server, _ options) error {
		return a.run(ctx, s)
	}))
	var models analyticsBench
	models.addFlags(add("analytics", "Time training and scoring beside psycopg and scikit-learn", func(ctx context.Context, s *server, _ options) error {
		return models.run(ctx, s)
	}))
	var wide breadthBench
	wide.addFlags(add("breadth", "Time and check every kind of work beside its peer, and list the worst ratios first", func(ctx context.Context, s *server, _ options) error {
		return wide.run(ctx, s)
	}))
	var m connections
	m.addFlags(add("connections", "Time opening connections, keeping them and fetching rows, beside PostgreSQL", func(ctx context.Context, s *server, _ options) error {
		return m.run(ctx, s)
	}))
	return root
}

// median calls run several times, and returns the middle of the times that it reports.
func median(runs int, run func() (time.Duration, error)) (time.Duration, error) {
	times := make([]time.Duration, runs)
	for i := range times {
		var err error
		if times[i], err = run(); err != nil {
			return 0, err
		}
	}
	slices.Sort(times)
	return (times[(runs-1)/2] + times[runs/2]) / 2, nil
}

func rate(rows, bytes int64, elapsed time.Duration) string {
	seconds := elapsed.Seconds()
	return fmt.Sprintf("%.2f s, %.2f million rows/s, %.0f MB/s", seconds, float64(rows)/1e6/seconds, float64(bytes)/1e6/seconds)
}
