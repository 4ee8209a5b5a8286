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
	ts.each(func(t *trial) (err error) {
		if t.cold[onTarn], err = median(o.runs, func() (time.Duration, error) { return t.firstOnTarn(ctx, s, data) }); err == nil {
			t.cold[onParquet], err = median(o.runs, func() (time.Duration, error) { return t.firstOnDuckDB(ctx, data) })
		}
		return err
	})
	log.Print("timing repeated runs")
	for range 2 {
		ts.each(func(t *trial) error {
			_, err := t.run(ctx, s)
			return err
		})
	}
	if err := s.awaitSegments(ctx); err != nil {
		return err
	}
	other, err := data.OpenParquet(ctx)
	if err != nil {
		return err
	}
	defer other.Close()
	ts.each(func(t *trial) (err error) {
		if t.hot[onTarn], err = t.runHot(ctx, s, o.runs); err == nil {
			t.hot[onParquet], err = t.runHot(ctx, other, o.runs)
		}
		return errors.Join(err, other.Check(ctx, t.SQL, t.answers...))
	})
	fmt.Printf("TPC-H at scale factor %g through READ_NOS on %d cores, in milliseconds. Each is the median of %d runs.\n\n", o.scale, runtime.NumCPU(), o.runs)
	return ts.reportNOS()
}

// firstOnTarn gives each file a new version, so that nothing which the server has learned of it serves.
func (t *trial) firstOnTarn(ctx context.Context, s *server, data *tpc.Data) (time.Duration, error) {
	files, err := filepath.Glob(filepath.Join(data.Folder(), "*.parquet"))
	for _, file := range files {
		err = errors.Join(err, os.Chtimes(file, time.Time{}, time.Now()))
	}
	if err != nil {
		return 0, err
	}
	return t.run(ctx, s)
}

func (t *trial) firstOnDuckDB(ctx context.Context, data *tpc.Data) (time.Duration, error) {
	other, err := data.OpenParquet(ctx)
	if err != nil {
		return 0, err
	}
	defer other.Close()
	return t.run(ctx, other)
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
