// Package breadth times many kinds of work through each of Tarn's interfaces, at two sizes and beside a peer,
// and checks that the answers agree. The cases are data; README.md says how to add one.
package breadth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/tarn-db/tarn/bench/tpc"
)

const duckDB, postgreSQL = "DuckDB", "PostgreSQL"

var sizeNames = []string{"small", "large"}

// Options narrow a run. An empty list or pattern leaves nothing out.
type Options struct {
	Groups, Interfaces, Sizes []string
	Cases                     string
	Scale                     float64 // Of the large size.
	Runs                      int
	ByCPU                     bool
}

// Server is Tarn or PostgreSQL.
type Server interface {
	// Reset leaves it running, with an empty database.
	Reset(context.Context) error
	// Settle finishes the upkeep that follows a load.
	Settle(context.Context) error
	Stop(context.Context) error
	Start(context.Context) error
	// CPU is that of all its processes since it started, or 0 if it is stopped.
	CPU() time.Duration
	Ports() Ports
}

// Ports says how to reach a [Server].
type Ports struct {
	URL, HTTP, Flight string
	Program           string // tarn, or psql.
}

// Peers are the systems to compare. DuckDB runs in this process, on a file under Scratch.
type Peers struct {
	Tarn, Postgres Server
	Scratch        string
	OwnCPU         func() time.Duration
}

type runner struct {
	Options
	Peers
	cases   *regexp.Regexp
	results []*result
}

// Run prints the report. It fails if a case does, or if an answer differs from the peer's.
func Run(ctx context.Context, o Options, peers Peers) error {
	groups, err := readGroups()
	if err != nil {
		return err
	}
	var names []string
	for _, g := range groups {
		names = append(names, g.name)
	}
	r := &runner{Options: o, Peers: peers}
	r.cases, err = regexp.Compile(o.Cases)
	if err := errors.Join(err, among(o.Groups, names), among(o.Interfaces, interfaces), among(o.Sizes, sizeNames)); err != nil {
		return err
	}
	if o.Runs < 1 || o.Scale <= 0 {
		return errors.New("--runs and --scale must be positive")
	}
	var failures []error
	for _, g := range groups {
		g.sizes[1] = max(g.sizes[0], int(float64(g.sizes[1])*o.Scale))
		for size, name := range sizeNames {
			if wanted(o.Groups, g.name) && wanted(o.Sizes, name) && ctx.Err() == nil {
				failures = append(failures, r.runGroup(ctx, g, size))
			}
		}
	}
	return errors.Join(append(failures, report(os.Stdout, r.results, o.ByCPU), ctx.Err())...)
}

func among(given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%q is not one of %v", name, known)
		}
	}
	return nil
}

func wanted(list []string, name string) bool { return len(list) == 0 || slices.Contains(list, name) }

// chosen returns the interfaces through which a step is to be timed.
func (r *runner) chosen(s *step, size int) []string {
	via := s.via
	switch {
	case s.name == "" || !r.cases.MatchString(s.name):
		return nil
	case len(via) > 0:
	case size == 0 && !s.changes() && s.repeat == 1:
		via = queryInterfaces
	default:
		via = []string{simple}
	}
	return slices.DeleteFunc(slices.Clone(via), func(name string) bool { return !wanted(r.Interfaces, name) })
}

func (r *runner) runGroup(ctx context.Context, g *group, size int) (err error) {
	steps := g.steps
	for len(steps) > 0 && len(r.chosen(steps[len(steps)-1], size)) == 0 {
		steps = steps[:len(steps)-1]
	}
	if len(steps) == 0 {
		return nil
	}
	log.Printf("%s, at %d", g.name, g.sizes[size])
	scratch, err := os.MkdirTemp(r.Scratch, "breadth")
	if err != nil {
		return err
	}
	sides := [2]*side{{server: r.Tarn, scratch: scratch}, {server: r.Postgres, scratch: scratch, isPeer: true}}
	defer func() { err = errors.Join(err, sides[0].close(), sides[1].close(), os.RemoveAll(scratch)) }()
	if g.peer == duckDB {
		sides[1].server, sides[1].ownCPU = nil, r.OwnCPU
	}
	if err := errors.Join(sides[0].open(ctx), sides[1].open(ctx)); err != nil {
		return err
	}
	var failures []error
	for i, s := range steps {
		if s.name == "" {
			if err := setUp(ctx, sides, s, g.sizes[size], steps[i+1].name != ""); err != nil {
				return errors.Join(append(failures, fmt.Errorf("setting up %s: %w", g.name, err))...)
			}
			continue
		}
		via, timed := r.chosen(s, size), true
		if len(via) == 0 && s.changes() && len(s.via) == 0 {
			via, timed = []string{simple}, false
		}
		var peer *measure
		for _, name := range via {
			if len(s.via) > 0 {
				peer = nil
			}
			var tarn *measure
			if tarn, peer, err = r.compare(ctx, sides, s, name, g.sizes[size], peer); err != nil {
				failures = append(failures, fmt.Errorf("%s: %s, by %s at %d: %w", g.name, s.name, name, g.sizes[size], err))
				log.Print(failures[len(failures)-1])
				break
			}
			if timed {
				r.result(g, s, name).times[size] = &[2]cost{tarn.cost, peer.cost}
			}
		}
	}
	return errors.Join(failures...)
}

func setUp(ctx context.Context, sides [2]*side, s *step, size int, isLast bool) error {
	for _, on := range sides {
		if _, err := on.run(ctx, s, "sql", place{N: size}); err != nil {
			return err
		}
	}
	if !isLast {
		return nil
	}
	return errors.Join(sides[1].settle(ctx), sides[0].settle(ctx))
}

// compare measures a case on Tarn, and on the peer unless that is done.
func (r *runner) compare(ctx context.Context, sides [2]*side, s *step, via string, size int, done *measure) (tarn, peer *measure, err error) {
	runs := r.Runs
	if done != nil {
		runs = 1
	}
	tarn, err = sides[0].measure(ctx, s, via, size, runs, done == nil)
	if peer = done; peer == nil {
		var peerErr error
		peer, peerErr = sides[1].measure(ctx, s, via, size, runs, true) // Even after a failure, so that its tables keep step.
		err = errors.Join(err, peerErr)
	}
	if err != nil {
		return nil, nil, err
	}
	return tarn, peer, tpc.Compare(levelled(tarn.rows), levelled(peer.rows))
}

// levelled removes two differences that are no error: CSV readers take an empty string for NULL, and long results are not ordered.
func levelled(rows tpc.Rows) tpc.Rows {
	for _, row := range rows {
		for i, v := range row {
			if v.Text == "" {
				row[i] = tpc.Value{}
			}
		}
	}
	if len(rows) > orderedRows {
		slices.SortFunc(rows, func(a, b []tpc.Value) int { return cmp.Compare(a[0].Text, b[0].Text) })
	}
	return rows
}

const orderedRows = 500

func (r *runner) result(g *group, s *step, via string) *result {
	i := slices.IndexFunc(r.results, func(other *result) bool { return other.step == s && other.via == via })
	if i < 0 {
		i, r.results = len(r.results), append(r.results, &result{group: g, step: s, via: via})
	}
	return r.results[i]
}
