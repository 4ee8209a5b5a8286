package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/bench/tpc"
)

const filesQuery = "SELECT shop, count(*), sum(amount) FROM sale WHERE account < 900 GROUP BY shop ORDER BY shop"

// filesBench times a scan of a foreign table of many small files, beside DuckDB. First and repeated runs are as in [runNOS].
type filesBench struct {
	files, rows, runs int
	formats           []string
}

func (f *filesBench) addFlags(c *cobra.Command) {
	c.Flags().IntVar(&f.files, "files", 2000, "the files of the table")
	c.Flags().IntVar(&f.rows, "rows", 500, "the rows of each file")
	c.Flags().IntVar(&f.runs, "runs", 5, "timed runs, of which the median counts")
	c.Flags().StringSliceVar(&f.formats, "formats", []string{"parquet", "csv"}, "the formats of the files")
}

func (f *filesBench) run(ctx context.Context, s *server) error {
	if f.files < 1 || f.rows < 1 || f.runs < 1 {
		return errors.New("--files, --rows and --runs must be positive")
	}
	root, err := os.MkdirTemp(s.root, "files")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	s.Flags = append(s.Flags, "--allow-location", root)
	if err := s.start(ctx); err != nil {
		return err
	}
	fmt.Println("| Format | First, ms | DuckDB | Ratio | Repeated, ms | DuckDB | Ratio |\n|---|---|---|---|---|---|---|")
	for _, format := range f.formats {
		if err := f.measure(ctx, s, filepath.Join(root, format), format); err != nil {
			return fmt.Errorf("%s: %w", format, err)
		}
	}
	return nil
}

func (f *filesBench) measure(ctx context.Context, s *server, dir, format string) error {
	log.Printf("writing %d files of %s", f.files, format)
	if err := tpc.Scatter(ctx, dir, format, f.files, f.rows); err != nil {
		return err
	}
	other, err := tpc.OpenScattered(ctx, dir, format)
	if err != nil {
		return err
	}
	defer other.Close()
	if err := s.exec(ctx, "CREATE FOREIGN TABLE sale USING (LOCATION('file://"+dir+"/'))"); err != nil {
		return err
	}
	t := &trial{Query: tpc.Query{SQL: filesQuery}}
	open := func(ctx context.Context) (*tpc.DuckDB, error) { return tpc.OpenScattered(ctx, dir, format) }
	if err := t.timeFirst(ctx, s, filepath.Join(dir, "*"), open, f.runs); err != nil {
		return err
	}
	if err := (trials{t}).timeRepeated(ctx, s, other, f.runs); err != nil || t.err != nil {
		return errors.Join(err, t.err)
	}
	fmt.Printf("| %s |", format)
	for _, pair := range [][2]time.Duration{{t.cold[onTarn], t.cold[onParquet]}, {t.hot[onTarn], t.hot[onParquet]}} {
		fmt.Printf(" %d | %d | %.2f |", pair[0].Milliseconds(), pair[1].Milliseconds(), float64(pair[0])/float64(pair[1]))
	}
	fmt.Println()
	return s.exec(ctx, "DROP FOREIGN TABLE sale")
}
