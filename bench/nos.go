package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"text/tabwriter"
	"time"

	"github.com/tarn-db/tarn/bench/tpc"
)

// runNOS times TPC-H through READ_NOS, beside DuckDB on the same Parquet files. A first run is that of a running
// process which knows nothing of the files, though the system has them in memory. A repeated one comes once segments are built.
func runNOS(ctx context.Context, s *server, o options) error {
	data, err := tpc.TPCH.Generate(ctx, o.scale, s.root)
	if err != nil {
		return err
	}
	ts, err := choose(data.Queries, o.queries)
	if err != nil {
		return err
	}
	s.Flags = append(s.Flags, "--allow-location", data.Folder())
	if err := s.start(ctx); err != nil {
		return err
	}
	for _, t := range data.Tables {
		if err := s.exec(ctx, data.ReadNOS(t)); err != nil {
			return err
		}
	}
	log.Print("timing first runs")
	ts.each(func(t *trial) error {
		return t.timeFirst(ctx, s, filepath.Join(data.Folder(), "*.parquet"), data.OpenParquet, o.runs)
	})
	log.Print("timing repeated runs")
	other, err := data.OpenParquet(ctx)
	if err != nil {
		return err
	}
	defer other.Close()
	if err := ts.timeRepeated(ctx, s, other, o.runs); err != nil {
		return err
	}
	fmt.Printf("TPC-H at scale factor %g through READ_NOS on %d cores, in milliseconds. Each is the median of %d runs.\n\n", o.scale, runtime.NumCPU(), o.runs)
	return ts.reportNOS()
}

// timeFirst gives the files that match a pattern a new version for each run, so that nothing which the server has learned of them serves.
func (t *trial) timeFirst(ctx context.Context, s *server, pattern string, open func(context.Context) (*tpc.DuckDB, error), runs int) (err error) {
	t.cold[onTarn], err = median(runs, func() (time.Duration, error) {
		files, err := filepath.Glob(pattern)
		for _, file := range files {
			err = errors.Join(err, os.Chtimes(file, time.Time{}, time.Now()))
		}
		if err != nil {
			return 0, err
		}
		return t.run(ctx, s)
	})
	if err != nil {
		return err
	}
	t.cold[onParquet], err = median(runs, func() (time.Duration, error) {
		other, err := open(ctx)
		if err != nil {
			return 0, err
		}
		defer other.Close()
		return t.run(ctx, other)
	})
	return err
}

// timeRepeated also checks all of Tarn's answers so far.
func (ts trials) timeRepeated(ctx context.Context, s *server, other *tpc.DuckDB, runs int) error {
	for range 2 {
		ts.each(func(t *trial) error {
			_, err := t.run(ctx, s)
			return err
		})
	}
	if err := s.awaitSegments(ctx); err != nil {
		return err
	}
	ts.each(func(t *trial) (err error) {
		if t.hot[onTarn], err = t.runHot(ctx, s, runs); err == nil {
			t.hot[onParquet], err = t.runHot(ctx, other, runs)
		}
		return errors.Join(err, other.Check(ctx, t.SQL, t.answers...))
	})
	return nil
}

func (ts trials) reportNOS() error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	line := func(name string, ms [4]float64) {
		fmt.Fprintf(w, "%s\t%.0f\t%.0f\t%.2f\t%.0f\t%.0f\t%.2f\t\n", name, ms[0], ms[1], ms[0]/ms[1], ms[2], ms[3], ms[2]/ms[3])
	}
	fmt.Fprintln(w, "query\tfirst\tDuckDB\tratio\trepeated\tDuckDB\tratio\t")
	means := [4]float64{1, 1, 1, 1}
	for _, t := range ts {
		if t.err != nil {
			return fmt.Errorf("query %d: %w", t.Number, t.err)
		}
		var ms [4]float64
		for i, took := range []time.Duration{t.cold[onTarn], t.cold[onParquet], t.hot[onTarn], t.hot[onParquet]} {
			ms[i] = took.Seconds() * 1000
			means[i] *= math.Pow(ms[i], 1/float64(len(ts)))
		}
		line(fmt.Sprint(t.Number), ms)
	}
	line("geometric mean", means)
	return w.Flush()
}
