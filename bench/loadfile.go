package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/tarn-db/tarn/bench/tpc"
)

// inferredCheck is loadCheck for a table whose columns are named by their places, as they are for a file with no header.
const inferredCheck = "SELECT count(*), sum(col1), sum(col6), max(col11), count(DISTINCT col15) FROM "

// compareInferring times tarn load beside DuckDB's conversion of the same file to Parquet. Both find the layout and the types.
func (l loader) compareInferring(ctx context.Context, s *server) error {
	log.Print("converting with DuckDB, and loading with tarn load")
	duck, err := median(l.runs, func() (time.Duration, error) {
		defer os.Remove(l.path + ".parquet")
		start := time.Now()
		err := tpc.ConvertCSV(ctx, l.path, l.path+".parquet")
		return time.Since(start), err
	})
	if err != nil {
		return err
	}
	tarn, err := median(l.runs, func() (time.Duration, error) { return l.loadFile(ctx, s) })
	if err == nil {
		fmt.Printf("tarn load: %.2f s, which is %.2f times DuckDB's %.2f s from CSV to Parquet (medians of %d runs)\n",
			tarn.Seconds(), float64(tarn)/float64(duck), duck.Seconds(), l.runs)
	}
	return err
}

// loadFile times the whole command, from its start to its commit into a new table.
func (l loader) loadFile(ctx context.Context, s *server) (elapsed time.Duration, err error) {
	table := "bench_" + strings.ToLower(rand.Text())
	start := time.Now()
	if output, err := exec.CommandContext(ctx, s.Executable, "load", s.URL("tarn"), l.path, table).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("tarn load: %w\n%s", err, output)
	}
	elapsed = time.Since(start)
	defer func() { err = errors.Join(err, s.exec(context.WithoutCancel(ctx), "DROP TABLE "+table)) }()
	got, err := tpc.Ask(ctx, s.conn, inferredCheck+table)
	if err != nil {
		return 0, err
	}
	return elapsed, l.reference.Check(ctx, loadCheck+l.table.Name, got)
}
