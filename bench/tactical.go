package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// tactical measures keyed requests.
type tactical struct {
	postgresURL, pgbenchPath string
	dialect                  string
	scale, seconds, rounds   int
	clients                  []int
	parts                    []string
	rows, updates            int

	pgbench        pgbench
	tarn, postgres *target
}

var tacticalParts = map[string]func(*tactical, context.Context) error{
	"pgbench":   (*tactical).builtIn,
	"inserts":   (*tactical).inserts,
	"ranges":    (*tactical).ranges,
	"updates":   (*tactical).readsAfterUpdates,
	"joinindex": (*tactical).joinIndex,
	"querylog":  (*tactical).queryLog,
}

func (t *tactical) addFlags(c *cobra.Command) {
	f := c.Flags()
	f.StringVar(&t.postgresURL, "postgres", "", postgresUsage)
	f.StringVar(&t.pgbenchPath, "pgbench", "", "the pgbench to run (default: conda-forge's)")
	f.StringVar(&t.dialect, "dialect", "", dialectUsage)
	f.IntVar(&t.scale, "scale", 10, "pgbench's scale factor, which also sizes the tables of the part ranges")
	f.IntSliceVar(&t.clients, "clients", []int{1, 16, 256}, "numbers of clients; parts other than pgbench and inserts use the middle one")
	f.IntVar(&t.seconds, "seconds", 10, "the length of each run")
	f.IntVar(&t.rounds, "rounds", 1, "runs of each workload on each side in turn, of which the median counts")
	f.StringSliceVar(&t.parts, "parts", []string{"pgbench", "inserts", "ranges", "updates", "joinindex", "querylog"}, "what to measure")
	f.IntVar(&t.rows, "rows", 60_000_000, "the rows of each table of the part joinindex")
	f.IntVar(&t.updates, "updates", 1_000_000, "the row updates of the part updates")
	c.PreRunE = func(*cobra.Command, []string) error {
		for _, part := range t.parts {
			if tacticalParts[part] == nil {
				return fmt.Errorf("--parts: there is no part %q", part)
			}
		}
		if len(t.clients) == 0 || min(slices.Min(t.clients), t.scale, t.seconds, t.rounds, t.rows, t.updates) < 1 {
			return errors.New("--clients, --scale, --seconds, --rounds, --rows and --updates must be positive")
		}
		return nil
	}
}

func (t *tactical) run(ctx context.Context, s *server) (err error) {
	if t.pgbench, err = findPgbench(ctx, s.root, t.pgbenchPath); err != nil {
		return err
	}
	if t.dialect != "" {
		return t.dialects(ctx, s)
	}
	p, err := openPostgres(ctx, s.root, t.postgresURL, slices.Max(t.clients))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	description, err := p.describe(ctx)
	if err != nil {
		return err
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	t.tarn, t.postgres = s.target(), p.target()
	fmt.Printf("Tarn beside %s.\nBoth share %d cores with pgbench. Each figure is the median of %d runs of %d s.\n", description, runtime.NumCPU(), t.rounds, t.seconds)
	fmt.Println("CPU is that of all of a server's processes, in microseconds for each transaction.")
	fmt.Println("No run is warmed up, and each finds the caches as the one before left them. Scripts other than pgbench's own are run prepared.")
	for _, part := range t.parts {
		if failure := tacticalParts[part](t, ctx); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", part, failure))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return err
}

func (t *tactical) both() []*target { return []*target{t.tarn, t.postgres} }

func (t *tactical) usualClients() int { return t.clients[len(t.clients)/2] }

// side is a workload on a server.
type side struct {
	*target
	workload
}

// alternate runs the sides in turn, and returns the median run of each.
func (t *tactical) alternate(ctx context.Context, name string, clients int, sides ...side) ([]result, error) {
	runs := make([][]result, len(sides))
	for range t.rounds {
		for i, s := range sides {
			r, err := t.pgbench.measure(ctx, s.target, s.workload, clients, t.seconds)
			if err != nil {
				return nil, err
			}
			log.Printf("%s, %d clients, %s: %.0f/s, %s of CPU each", name, clients, s.name, r.perSecond, r.cpu)
			runs[i] = append(runs[i], r)
		}
	}
	medians := make([]result, len(sides))
	for i, results := range runs {
		slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.perSecond, b.perSecond) })
		medians[i] = results[len(results)/2]
	}
	return medians, nil
}

// comparison is a table of pairs of results.
type comparison struct {
	title, first, second string
	rows                 []string
}

func besidePostgres(title string) *comparison {
	return &comparison{title: title, first: "Tarn", second: "PostgreSQL"}
}

func (c *comparison) add(name string, clients int, first, second result) {
	row := fmt.Sprintf("%s\t%d\t%.0f\t%.0f\t%.2fx\t", name, clients, first.perSecond, second.perSecond, first.perSecond/second.perSecond)
	if first.cpu > 0 && second.cpu > 0 {
		row += fmt.Sprintf("%.1f\t%.1f\t%.2fx\t", first.cpu.Seconds()*1e6, second.cpu.Seconds()*1e6, float64(first.cpu)/float64(second.cpu))
	} else {
		row += strings.Repeat("unknown\t", 3)
	}
	c.rows = append(c.rows, row)
}

// print shows what has been measured, even if the rest failed.
func (c *comparison) print() {
	if len(c.rows) == 0 {
		return
	}
	fmt.Printf("\n%s\n", c.title)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "\tclients\tper second: %[1]s\t%[2]s\tratio\tCPU: %[1]s\t%[2]s\tratio\t\n%[3]s\n", c.first, c.second, strings.Join(c.rows, "\n"))
	_ = table.Flush() // There is nowhere else to report to.
}

// compare adds a row for a workload on both servers, with each number of clients.
func (t *tactical) compare(ctx context.Context, c *comparison, name string, w workload, clients ...int) error {
	for _, n := range clients {
		results, err := t.alternate(ctx, name, n, side{t.tarn, w}, side{t.postgres, w})
		if err != nil {
			return err
		}
		c.add(name, n, results[0], results[1])
	}
	return nil
}
