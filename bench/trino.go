package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/tarn-db/tarn/bench/tpc"
	"github.com/tarn-db/tarn/test/process"
)

const trinoHeap = "8G"

// trinoTimes are a query's hot times in Trino: as it is written, and as Tarn sends it through a compute profile.
type trinoTimes struct{ alone, asProfile time.Duration }

// trinoAlone is an engine. Trino keeps fewer places of a quotient than the others, so only its rows are counted.
type trinoAlone struct{ *process.Trino }

// groupByAlias is in DuckDB's text of query 15. Trino does not group by the names of a select list.
var groupByAlias = regexp.MustCompile(`(?i)GROUP\s+BY\s+supplier_no`)

func (t trinoAlone) Query(ctx context.Context, sql string) (tpc.Rows, error) {
	rows, err := t.Trino.Query(ctx, groupByAlias.ReplaceAllString(sql, "GROUP BY l_suppkey"))
	return make(tpc.Rows, len(rows)), err
}

// installTrino returns where Trino is.
func installTrino(ctx context.Context, root string) (string, error) {
	module := filepath.Dir(root)
	install := exec.CommandContext(ctx, "bash", "-ec", "source scripts/peers.sh; install_trino")
	install.Dir, install.Stdout, install.Stderr = module, os.Stderr, os.Stderr
	return cmp.Or(os.Getenv(process.TrinoVariable), filepath.Join(module, ".peers", "trino")), install.Run()
}

// timeTrino has Trino read the tables that Tarn has loaded, through the Iceberg catalog.
func (ts trials) timeTrino(ctx context.Context, s *server, data *tpc.Data, o options) (times map[*trial]trinoTimes, err error) {
	trino := &process.Trino{Heap: trinoHeap}
	if trino.Home, err = installTrino(ctx, s.root); err != nil {
		return nil, fmt.Errorf("installing Trino: %w", err)
	}
	if trino.Dir, err = os.MkdirTemp(s.root, "trino"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(trino.Dir)
	defer s.stop()
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	log.Print("starting Trino")
	if err := trino.Start(ctx, &s.Server); err != nil {
		return nil, err
	}
	defer trino.Stop()
	var merges []string
	for _, table := range data.Tables {
		merges = append(merges, "VACUUM "+table.Name)
	}
	joinGroup := append(process.CreateTrinoGroup("peer", trino.URL), "SET SESSION COMPUTE GROUP peer", process.Band("trino"))
	if err := errors.Join(s.exec(ctx, merges...), s.awaitSegments(ctx), s.exec(ctx, joinGroup...)); err != nil {
		return nil, err
	}

	log.Print("warming Trino's compiler")
	ts.each(func(t *trial) error {
		rows, err := trinoAlone{trino}.Query(ctx, t.SQL)
		if err == nil && len(rows) != len(t.answers[0]) {
			return fmt.Errorf("the rows of Trino's answer number %d, and not %d", len(rows), len(t.answers[0]))
		}
		return err
	})
	log.Print("timing Trino")
	times = map[*trial]trinoTimes{}
	ts.each(func(t *trial) error {
		alone, errAlone := t.runHot(ctx, trinoAlone{trino}, o.runs)
		asProfile, err := t.runHot(ctx, s, o.runs)
		times[t] = trinoTimes{alone, asProfile}
		return errors.Join(errAlone, err)
	})
	requests, err := process.Logged(ctx, s.conn, "trino")
	for _, r := range requests {
		if r.Group == "" {
			return nil, fmt.Errorf("this did not run in Trino: %s", r.Text)
		}
	}
	return times, err
}

func (ts trials) reportBesideTrino(times map[*trial]trinoTimes) error {
	fmt.Printf("\nBeside Trino on the same tables, hot, with a heap of %s:\n\n", trinoHeap)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "query\tTarn\tTrino\tTrino/Tarn\tTrino as a profile\t")
	row := func(name string, of trials) {
		tarn := of.geometricMean(func(t *trial) time.Duration { return t.hot[onTarn] }).Seconds()
		alone := of.geometricMean(func(t *trial) time.Duration { return times[t].alone }).Seconds()
		asProfile := of.geometricMean(func(t *trial) time.Duration { return times[t].asProfile }).Seconds()
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.1fx\t%.1f\t\n", name, 1000*tarn, 1000*alone, alone/tarn, 1000*asProfile)
	}
	right := ts.right()
	for _, t := range right {
		row(strconv.Itoa(t.Number), trials{t})
	}
	if len(right) > 0 {
		row("geomean", right)
	}
	return table.Flush()
}
