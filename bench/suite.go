package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tarn-db/tarn/bench/tpc"
)

type engine interface {
	Query(ctx context.Context, sql string) (tpc.Rows, error)
}

// The engines, in the order of their columns.
const (
	onTarn = iota
	onParquet
	onNative
	engineCount
)

// trial is one query and what became of it.
type trial struct {
	tpc.Query
	unseen    bool // It has other parameters than the pass that Tarn tuned itself to.
	hot, cold [engineCount]time.Duration
	written   time.Duration // Tarn's first run after a write to one row of every table.
	postgres  time.Duration
	timedOut  bool       // PostgreSQL was stopped at that time.
	answers   []tpc.Rows // All that Tarn gave.
	err       error
}

func (t *trial) run(ctx context.Context, e engine) (time.Duration, error) {
	start := time.Now()
	rows, err := e.Query(ctx, t.SQL)
	elapsed := time.Since(start)
	if _, isTarn := e.(*server); isTarn && err == nil {
		t.answers = append(t.answers, rows)
	}
	return elapsed, err
}

// runHot times the query after one run that is not timed.
func (t *trial) runHot(ctx context.Context, e engine, runs int) (time.Duration, error) {
	if _, err := t.run(ctx, e); err != nil {
		return 0, err
	}
	return median(runs, func() (time.Duration, error) { return t.run(ctx, e) })
}

type trials []*trial

// each applies f to the trials that have not failed.
func (ts trials) each(f func(*trial) error) {
	for _, t := range ts {
		if t.err == nil {
			if t.err = f(t); t.err != nil {
				log.Printf("query %d: %v", t.Number, t.err)
			}
		}
	}
}

func runSuite(ctx context.Context, s *server, o options, suite *tpc.Suite) error {
	log.Printf("preparing %s at scale factor %g", suite.Name, o.scale)
	data, err := suite.Generate(ctx, o.scale, s.root)
	if err != nil {
		return err
	}
	ts, err := choose(data.Queries, o.queries)
	if err != nil {
		return err
	}
	if o.otherParameters {
		for _, t := range ts {
			other, err := suite.WithOtherParameters(t.Query)
			if err != nil {
				return err
			}
			ts = append(ts, &trial{Query: other, unseen: true})
		}
	}
	peak, err := ts.timeTarn(ctx, s, data, o)
	if err != nil {
		return err
	}
	var postgres string
	if o.storage == "bfs" || o.postgres != "" {
		if postgres, err = ts.timePostgres(ctx, s.root, data, o); err != nil {
			return err
		}
	}
	var inTrino map[*trial]trinoTimes
	if o.trino {
		if inTrino, err = ts.timeTrino(ctx, s, data, o); err != nil {
			return err
		}
	}
	log.Print("timing DuckDB")
	if err := errors.Join(ts.timeDuckDB(ctx, onParquet, data.OpenParquet, o), ts.timeDuckDB(ctx, onNative, data.OpenNative, o)); err != nil {
		return err
	}
	log.Print("checking the answers")
	reference, err := data.OpenNative(ctx)
	if err != nil {
		return err
	}
	defer reference.Close()
	ts.each(func(t *trial) error { return reference.Check(ctx, t.SQL, t.answers...) })

	fmt.Printf("%s at scale factor %g on %d cores, in milliseconds. Hot is the median of %d runs.\n\n", suite.Name, o.scale, runtime.NumCPU(), o.runs)
	err = ts.report(o.cold)
	fmt.Printf("Peak memory of the server and its workers, loading and running each query once: %s\n", peak)
	if o.trino {
		err = errors.Join(err, ts.reportBesideTrino(inTrino))
	}
	if postgres != "" {
		err = errors.Join(err, ts.reportBesidePostgres(postgres, o))
	}
	return err
}

// choose picks queries by a list such as 1,5-7.
func choose(queries []tpc.Query, list string) (ts trials, err error) {
	if list == "" {
		list = fmt.Sprint("1-", len(queries))
	}
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.Atoi(from)
		last, badLast := strconv.Atoi(to)
		if badFirst != nil || badLast != nil || first < 1 || first > last || last > len(queries) {
			return nil, fmt.Errorf("--queries: %q is not a number or a range within 1-%d", item, len(queries))
		}
		for _, q := range queries[first-1 : last] {
			ts = append(ts, &trial{Query: q})
		}
	}
	return ts, nil
}

// timeTarn leaves the server stopped, so that it takes nothing from DuckDB.
func (ts trials) timeTarn(ctx context.Context, s *server, data *tpc.Data, o options) (peakMemory string, err error) {
	defer s.stop()
	if err := s.start(ctx); err != nil {
		return "", err
	}
	stopWatching := watchMemory(s.PID())
	err = ts.warmUp(ctx, s, data, o)
	if peakMemory = stopWatching(); err != nil {
		return "", err
	}
	log.Print("timing Tarn, hot")
	ts.each(func(t *trial) (err error) {
		t.hot[onTarn], err = t.runHot(ctx, s, o.runs)
		return err
	})
	if o.storage == "bfs" {
		if err := ts.timeAfterWrites(ctx, s, data); err != nil {
			return "", err
		}
	}
	if o.cold {
		log.Print("timing Tarn, cold")
		// A restart for each query, since the first scan of a table starts its segment.
		ts.each(func(t *trial) error {
			err := s.startCold(ctx)
			if err == nil {
				t.cold[onTarn], err = t.run(ctx, s)
			}
			return err
		})
	}
	return peakMemory, ctx.Err()
}

func (ts trials) warmUp(ctx context.Context, s *server, data *tpc.Data, o options) error {
	log.Print("loading Tarn")
	load := data.Load
	if o.storage == "bfs" {
		load = data.LoadKeyed
	}
	if err := load(ctx, s.conn); err != nil {
		return err
	}
	log.Print("waiting for segments")
	if err := s.awaitSegments(ctx); err != nil {
		return err
	}
	ts.where(func(t *trial) bool { return !t.unseen }).each(func(t *trial) error {
		_, err := t.run(ctx, s)
		return err
	})
	if o.storage == "bfs" {
		return nil
	}
	return s.idle(ctx, o.idle)
}

func (ts trials) timeDuckDB(ctx context.Context, column int, open func(context.Context) (*tpc.DuckDB, error), o options) error {
	if o.cold {
		ts.each(func(t *trial) error {
			db, err := open(ctx)
			if err != nil {
				return err
			}
			t.cold[column], err = t.run(ctx, db)
			return errors.Join(err, db.Close())
		})
	}
	db, err := open(ctx)
	if err != nil {
		return err
	}
	ts.each(func(t *trial) (err error) {
		t.hot[column], err = t.runHot(ctx, db, o.runs)
		return err
	})
	return db.Close()
}

// report prints the times of the queries that Tarn answered rightly, and returns the failures of the others.
func (ts trials) report(cold bool) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(name string, t *trial) {
		cells := func(times [engineCount]time.Duration) {
			for _, d := range times {
				fmt.Fprintf(table, "%.1f\t", d.Seconds()*1000)
			}
			fmt.Fprintf(table, "%.2fx\t%.2fx\t", float64(times[onParquet])/float64(times[onTarn]), float64(times[onNative])/float64(times[onTarn]))
		}
		fmt.Fprintf(table, "%s\t", name)
		if cells(t.hot); cold {
			cells(t.cold)
		}
		fmt.Fprintln(table)
	}
	const engines = "Tarn\tDuckDB Parquet\tDuckDB native\tParquet/Tarn\tnative/Tarn\t"
	fmt.Fprint(table, "query\thot: "+engines)
	if cold {
		fmt.Fprint(table, "cold: "+engines)
	}
	fmt.Fprintln(table)

	for _, unseen := range []bool{false, true} {
		right := ts.right().where(func(t *trial) bool { return t.unseen == unseen })
		if len(right) == 0 {
			continue
		}
		if unseen {
			fmt.Fprint(table, "other parameters", strings.Repeat("\t", 6), "\n")
		}
		for _, t := range right {
			row(strconv.Itoa(t.Number), t)
		}
		var mean trial
		for i := range engineCount {
			mean.hot[i] = right.geometricMean(func(t *trial) time.Duration { return t.hot[i] })
			mean.cold[i] = right.geometricMean(func(t *trial) time.Duration { return t.cold[i] })
		}
		row("geomean", &mean)
	}
	return ts.conclude(table)
}

// right returns the trials that have not failed.
func (ts trials) right() trials {
	return ts.where(func(t *trial) bool { return t.err == nil })
}

func (ts trials) where(keep func(*trial) bool) trials {
	return slices.DeleteFunc(slices.Clone(ts), func(t *trial) bool { return !keep(t) })
}

// conclude ends a report with the count of right answers, and returns the failures.
func (ts trials) conclude(table *tabwriter.Writer) error {
	var failures []error
	for _, t := range ts {
		if t.err != nil {
			failures = append(failures, fmt.Errorf("query %d: %w", t.Number, t.err))
		}
	}
	fmt.Fprintf(table, "\n%d of %d queries gave DuckDB's answer in every run.\n", len(ts)-len(failures), len(ts))
	return errors.Join(append(failures, table.Flush())...)
}

func (ts trials) geometricMean(of func(*trial) time.Duration) time.Duration {
	sum := 0.0
	for _, t := range ts {
		sum += math.Log(float64(of(t)))
	}
	return time.Duration(math.Exp(sum / float64(len(ts))))
}
