package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/bench/tpc"
	"github.com/tarn-db/tarn/test/stores"
)

// lake times TPC-H on two servers, one with a folder as its object store and one with SeaweedFS behind a proxy that adds latency.
type lake struct {
	scale          float64
	runs           int
	latency        time.Duration
	queries, peers string
	keep           bool
}

// The servers, as places in a trial's times.
const (
	onFolder = iota
	onS3
)

func (l *lake) addFlags(c *cobra.Command) {
	c.Flags().Float64Var(&l.scale, "sf", 1, "the scale factor")
	c.Flags().IntVar(&l.runs, "runs", 3, "hot runs, of which the median counts")
	c.Flags().DurationVar(&l.latency, "latency", 30*time.Millisecond, "the time added to each S3 request")
	c.Flags().StringVar(&l.queries, "queries", "", "query numbers and ranges, such as 1,5-7 (default: all)")
	c.Flags().BoolVar(&l.keep, "keep", false, "keep the loaded data in .bench, and reuse what is there")
	c.Flags().StringVar(&l.peers, "peers", ".peers", "the folder in which make test-interop has installed SeaweedFS")
}

func (l *lake) run(ctx context.Context, local *server) error {
	if l.runs < 1 || l.scale <= 0 {
		return errors.New("--runs and --sf must be positive")
	}
	data, err := tpc.TPCH.Generate(ctx, l.scale, local.root)
	if err != nil {
		return err
	}
	ts, err := choose(data.Queries, l.queries)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("lake-sf%g", l.scale)
	dir := filepath.Join(local.root, name)
	if !l.keep {
		defer os.RemoveAll(dir)
	}
	store, err := l.startStore(ctx, filepath.Join(dir, "seaweedfs"))
	if err != nil {
		return err
	}
	defer store.Stop()
	distant := &server{root: local.root}
	distant.Executable = local.Executable
	if distant.Data, err = os.MkdirTemp(local.root, "server"); err != nil {
		return err
	}
	distant.Flags = append(slices.Clone(local.Flags), "--object-store", store.Prefix(""))
	defer distant.stop()

	servers := []*server{onFolder: local, onS3: distant}
	for i, s := range servers {
		err := s.startKept(ctx, filepath.Join(name, strconv.Itoa(i)), func() error {
			log.Print("loading Tarn")
			if err := data.Load(ctx, s.conn); err != nil {
				return err
			}
			return s.exec(ctx, "ANALYZE")
		})
		if err == nil {
			err = ts.heat(ctx, s)
		}
		if err != nil {
			return err
		}
	}
	log.Print("timing both, hot")
	store.Take()
	ts.each(func(t *trial) (err error) {
		for i := 0; err == nil && i < len(servers); i++ {
			t.hot[i], err = t.runHot(ctx, servers[i], l.runs)
		}
		return err
	})
	hotRequests, _ := store.Take()
	log.Print("timing both, cold")
	traffic := map[*trial]string{}
	ts.each(func(t *trial) (err error) {
		for i, s := range servers {
			store.Take()
			if err = s.startCold(ctx); err == nil {
				t.cold[i], err = t.run(ctx, s)
			}
			requests, bytes := store.Take()
			traffic[t] = fmt.Sprintf("%d\t%.1f\t", len(requests), float64(bytes)/1e6)
			if s.stop(); err != nil { // Its builds would take the other's time.
				return err
			}
		}
		return nil
	})
	reference, err := data.OpenNative(ctx)
	if err != nil {
		return err
	}
	defer reference.Close()
	ts.each(func(t *trial) error { return reference.Check(ctx, t.SQL, t.answers...) })
	fmt.Printf("TPC-H at scale factor %g on %d cores, in milliseconds, with %s added to each S3 request.\n", l.scale, runtime.NumCPU(), l.latency)
	fmt.Printf("Hot is the median of %d runs, which made %d requests in all. Cold follows a restart with no cache.\n\n", l.runs, len(hotRequests))
	return ts.reportLake(traffic)
}

// heat runs the queries until the server has built the segments that they earn.
func (ts trials) heat(ctx context.Context, s *server) error {
	for range 2 {
		ts.each(func(t *trial) error {
			_, err := t.run(ctx, s)
			return err
		})
	}
	return s.awaitSegments(ctx)
}

func (l *lake) startStore(ctx context.Context, dir string) (*stores.Store, error) {
	peers, err := filepath.Abs(l.peers)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	store, err := stores.Start(ctx, "s3", peers, dir)
	if err != nil {
		return nil, err
	}
	for name, value := range store.Environment() {
		if err := os.Setenv(name, value); err != nil {
			store.Stop()
			return nil, err
		}
	}
	store.Delay(l.latency)
	return store, nil
}

func (ts trials) reportLake(traffic map[*trial]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "query\thot: folder\tS3\tS3/folder\tcold: folder\tS3\tS3/folder\trequests\tMB\t")
	row := func(name string, t *trial) {
		fmt.Fprintf(table, "%s\t", name)
		for _, times := range [][engineCount]time.Duration{t.hot, t.cold} {
			fmt.Fprintf(table, "%.1f\t%.1f\t%.2fx\t", times[onFolder].Seconds()*1000, times[onS3].Seconds()*1000, float64(times[onS3])/float64(times[onFolder]))
		}
		fmt.Fprintln(table, traffic[t])
	}
	for _, t := range ts {
		if t.err != nil {
			return fmt.Errorf("query %d: %w", t.Number, t.err)
		}
		row(strconv.Itoa(t.Number), t)
	}
	var mean trial
	for _, i := range []int{onFolder, onS3} {
		mean.hot[i] = ts.geometricMean(func(t *trial) time.Duration { return t.hot[i] })
		mean.cold[i] = ts.geometricMean(func(t *trial) time.Duration { return t.cold[i] })
	}
	row("geomean", &mean)
	return table.Flush()
}
