package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/bench/tpc"
	"github.com/tarn-db/tarn/test/process"
)

const (
	scaleGroup = "bench_scale"
	// settleTime is longer than a node waits before it builds segments, plus the age of what the views say of it.
	settleTime = 4 * time.Second
	// wakingQuery is small, so that its time is that of the cluster's start.
	wakingQuery = "SELECT sum(s_acctbal) FROM supplier"
)

// scaling measures TPC-H on compute groups.
type scaling struct {
	scale       float64
	runs        int
	sizes       []int
	queries     string
	plain, keep bool
}

func (g *scaling) addFlags(c *cobra.Command) {
	flags := c.Flags()
	flags.Float64Var(&g.scale, "sf", 10, "the scale factor")
	flags.IntVar(&g.runs, "runs", 3, "timed runs, of which the median time and the mean of the rest count")
	flags.IntSliceVar(&g.sizes, "nodes", []int{1, 2, 4, 8}, "the sizes of cluster to measure; 0 is the primary by itself, on all cores")
	flags.StringVar(&g.queries, "queries", "", "query numbers and ranges, such as 1,5-7 (default: all)")
	flags.BoolVar(&g.plain, "plain", false, "make the tables without primary indexes")
	flags.BoolVar(&g.keep, "keep", false, "keep the loaded data folder in .bench, or reuse the one that is there")
	c.PreRunE = func(*cobra.Command, []string) error {
		slices.Sort(g.sizes)
		g.sizes = slices.Compact(g.sizes)
		if g.runs < 1 || g.scale <= 0 || slices.ContainsFunc(g.sizes, func(n int) bool { return n != 0 && !process.IsClusterSize(n) }) {
			return errors.New("--runs and --sf must be positive, and each of --nodes 0 or a power of two up to 64")
		}
		return nil
	}
}

// cost is what one run of a query takes, or the sum of several queries.
type cost struct {
	elapsed time.Duration
	primary time.Duration // CPU, with that of its own workers.
	nodes   time.Duration // CPU of all the nodes, with their workers.
	busiest time.Duration // CPU of the node that used most.
	moved   int64
}

func (c cost) cpu() time.Duration { return c.primary + c.nodes }

func (c cost) plus(o cost) cost {
	return cost{c.elapsed + o.elapsed, c.primary + o.primary, c.nodes + o.nodes, c.busiest + o.busiest, c.moved + o.moved}
}

// sizing is the measurements of one size of cluster.
type sizing struct {
	nodes  int
	waking time.Duration
	costs  map[*trial]cost
}

func (g *scaling) run(ctx context.Context, s *server) error {
	log.Printf("preparing tpch at scale factor %g", g.scale)
	data, err := tpc.TPCH.Generate(ctx, g.scale, s.root)
	if err != nil {
		return err
	}
	ts, err := choose(data.Queries, g.queries)
	if err != nil {
		return err
	}
	if err := g.start(ctx, s, data); err != nil {
		return err
	}
	var sizings []sizing
	for _, nodes := range g.sizes {
		measured, err := g.measure(ctx, s, ts, nodes)
		if err != nil {
			return fmt.Errorf("on %d nodes: %w", nodes, err)
		}
		sizings = append(sizings, measured)
	}
	s.stop()
	log.Print("checking the answers")
	reference, err := data.OpenNative(ctx)
	if err != nil {
		return err
	}
	defer reference.Close()
	ts.each(func(t *trial) error { return reference.Check(ctx, t.SQL, t.answers...) })

	ddl := "with primary indexes"
	if g.plain {
		ddl = "with plain tables"
	}
	fmt.Printf("tpch at scale factor %g, %s, each node pinned to one of %d cores. Elapsed is the median of %d runs, and the rest their mean.\n",
		g.scale, ddl, runtime.NumCPU(), g.runs)
	return reportScaling(ts, sizings)
}

// start leaves the server loaded and idle.
func (g *scaling) start(ctx context.Context, s *server, data *tpc.Data) (err error) {
	s.Flags = append(s.Flags, "--compute-pin")
	name, create := fmt.Sprintf("scale-sf%g", g.scale), tpc.Table.CreateIndexed
	if g.plain {
		name, create = name+"-plain", tpc.Table.CreatePlain
	}
	load := func() error {
		log.Print("loading Tarn")
		if err := data.LoadAs(ctx, s.conn, create); err != nil {
			return err
		}
		return s.exec(ctx, "VACUUM", "ANALYZE")
	}
	if g.keep {
		err = s.startKept(ctx, name, load)
	} else if err = s.start(ctx); err == nil {
		err = load()
	}
	if err != nil {
		return err
	}
	return s.awaitSegments(ctx)
}

func (g *scaling) measure(ctx context.Context, s *server, ts trials, nodes int) (m sizing, err error) {
	m = sizing{nodes: nodes, costs: map[*trial]cost{}}
	const drop = "DROP COMPUTE GROUP IF EXISTS " + scaleGroup // An interrupted run leaves it in a kept folder.
	if err := s.exec(ctx, drop); err != nil {
		return m, err
	}
	if nodes > 0 {
		if m.waking, err = wake(ctx, s, nodes); err != nil {
			return m, err
		}
	}
	log.Printf("warming %d nodes", nodes)
	var live []process.Node
	for range 2 { // The first round asks for segments, and the second reads them.
		ts.each(func(t *trial) error {
			_, err := t.run(ctx, s)
			return err
		})
		if live, err = awaitNodes(ctx, s); err != nil {
			return m, err
		}
	}
	if len(live) != nodes {
		return m, fmt.Errorf("the group has %d live nodes", len(live))
	}
	log.Printf("timing %d nodes", nodes)
	ts.each(func(t *trial) (err error) {
		m.costs[t], err = g.time(ctx, s, t, live)
		return err
	})
	if err := s.exec(ctx, "SET SESSION COMPUTE GROUP NONE", drop); err != nil {
		return m, err
	}
	for _, node := range live {
		for ctx.Err() == nil && process.Alive(node.PID) {
			time.Sleep(pollInterval)
		}
	}
	return m, ctx.Err()
}

// wake makes the group, and times the first answer of its sleeping cluster.
func wake(ctx context.Context, s *server, nodes int) (time.Duration, error) {
	mark := rand.Text()
	err := s.exec(ctx, append(process.CreateGroup(scaleGroup, nodes), "SET SESSION COMPUTE GROUP "+scaleGroup, "SET compute_split = always")...)
	if err != nil {
		return 0, err
	}
	if live, err := process.Nodes(ctx, s.conn, scaleGroup); err != nil || len(live) > 0 {
		return 0, errors.Join(errors.New("the cluster is not asleep"), err)
	}
	if err := s.exec(ctx, process.Band(mark)); err != nil {
		return 0, err
	}
	start := time.Now()
	if _, err := s.Query(ctx, wakingQuery); err != nil {
		return 0, err
	}
	elapsed := time.Since(start)
	if _, err := movedBytes(ctx, s, mark, scaleGroup); err != nil {
		return 0, err
	}
	return elapsed, s.exec(ctx, "RESET compute_split")
}

// awaitNodes returns the group's nodes, once neither they nor the primary have had a segment to build for a while.
func awaitNodes(ctx context.Context, s *server) ([]process.Node, error) {
	for busyAt, deadline := time.Now(), time.Now().Add(buildTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		live, err := process.Nodes(ctx, s.conn, scaleGroup)
		switch {
		case err != nil:
			return nil, err
		case slices.ContainsFunc(live, func(n process.Node) bool { return n.PendingBuilds > 0 }):
			busyAt = time.Now()
		case time.Since(busyAt) >= settleTime:
			return live, s.awaitSegments(ctx)
		}
	}
	return nil, errors.New("the nodes are still building segments")
}

func (g *scaling) time(ctx context.Context, s *server, t *trial, live []process.Node) (c cost, err error) {
	mark, group := rand.Text(), ""
	if len(live) > 0 {
		group = scaleGroup
	}
	if err := s.exec(ctx, process.Band(mark)); err != nil {
		return c, err
	}
	before := sampleCPU(s, live)
	if c.elapsed, err = median(g.runs, func() (time.Duration, error) { return t.run(ctx, s) }); err != nil {
		return c, err
	}
	for i, after := range sampleCPU(s, live) {
		if used := (after - before[i]) / time.Duration(g.runs); i == len(live) {
			c.primary = used
		} else {
			c.nodes, c.busiest = c.nodes+used, max(c.busiest, used)
		}
	}
	c.moved, err = movedBytes(ctx, s, mark, group)
	return c, err
}

// sampleCPU returns the processor time so far of each node, and last of the primary.
func sampleCPU(s *server, live []process.Node) (used []time.Duration) {
	family := children()
	for _, node := range live {
		used = append(used, treeCPU(node.PID, family))
		family[s.PID()] = slices.DeleteFunc(family[s.PID()], func(pid int) bool { return pid == node.PID })
	}
	return append(used, treeCPU(s.PID(), family))
}

// movedBytes returns the mean for the marked requests, which must all have run in the group.
func movedBytes(ctx context.Context, s *server, mark, group string) (total int64, err error) {
	requests, err := process.Logged(ctx, s.conn, mark)
	if err != nil || len(requests) == 0 {
		return 0, errors.Join(errors.New("the query log lacks the request"), err)
	}
	for _, r := range requests {
		if r.Group != group {
			return 0, fmt.Errorf("the query log says that it ran in group %q, not %q", r.Group, group)
		}
		total += r.MovedBytes
	}
	return total / int64(len(requests)), nil
}
