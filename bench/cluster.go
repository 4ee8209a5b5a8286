package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/test/process"
)

const clusterMembers = 3

// clusterBench measures a Primary Cluster whose members are all on this machine.
type clusterBench struct {
	tactical
	kills int

	single  *server
	cluster *process.Cluster
}

var clusterParts = map[string]func(*clusterBench, context.Context) error{
	"bytes":    (*clusterBench).bytes,
	"pgbench":  (*clusterBench).throughput,
	"failover": (*clusterBench).failover,
}

func (b *clusterBench) addFlags(c *cobra.Command) {
	f := c.Flags()
	f.StringSliceVar(&b.parts, "parts", []string{"bytes", "pgbench", "failover"}, "what to measure; bytes must come first")
	f.StringVar(&b.pgbenchPath, "pgbench", "", "the pgbench to run (default: conda-forge's)")
	f.IntVar(&b.scale, "scale", 10, "pgbench's scale factor")
	f.IntSliceVar(&b.clients, "clients", []int{1, 16, 64}, "numbers of clients")
	f.IntVar(&b.seconds, "seconds", 3, "the length of each run")
	f.IntVar(&b.rounds, "rounds", 3, "runs of each workload on each side in turn, of which the median counts")
	f.IntVar(&b.kills, "kills", 5, "how often the leader is killed, and how often a follower")
	c.PreRunE = func(*cobra.Command, []string) error {
		for i, part := range b.parts {
			if clusterParts[part] == nil || part == "bytes" && i > 0 {
				return fmt.Errorf("--parts: %q is not a part, or is not in its place", part)
			}
		}
		if len(b.clients) == 0 || min(slices.Min(b.clients), b.scale, b.seconds, b.rounds, b.kills) < 1 {
			return errors.New("--clients, --scale, --seconds, --rounds and --kills must be positive")
		}
		return nil
	}
}

func (b *clusterBench) run(ctx context.Context, s *server) (err error) {
	if b.pgbench, err = findPgbench(ctx, s.root, b.pgbenchPath); err != nil {
		return err
	}
	b.single, b.cluster = s, &process.Cluster{Executable: s.Executable, Flags: s.Flags}
	if b.cluster.Dir, err = os.MkdirTemp(s.root, "cluster"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.cluster.Close(), os.RemoveAll(b.cluster.Dir)) }()
	if err := b.cluster.Start(clusterMembers); err != nil {
		return err
	}
	leader, _, err := b.roles(ctx)
	if err == nil {
		err = b.load(ctx, b.through("Tarn", leader))
	}
	if err != nil {
		return err
	}
	fmt.Printf("Three members on %d cores and one disk, with pgbench's tables at scale %d.\n", runtime.NumCPU(), b.scale)
	for _, part := range b.parts {
		if err := clusterParts[part](b, ctx); err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
	}
	return nil
}

func (b *clusterBench) load(ctx context.Context, t *target) error {
	log.Printf("loading %s", t.name)
	_, err := b.pgbench.run(ctx, t, "", "-i", "-q", "-s", strconv.Itoa(b.scale))
	return err
}

// await tries something until it succeeds, for up to a minute.
func await(ctx context.Context, what string, try func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

// roles waits until the cluster has settled.
func (b *clusterBench) roles(ctx context.Context) (leader *process.Member, followers []*process.Member, err error) {
	conn, err := pgx.Connect(ctx, b.cluster.Members[0].URL("tarn"))
	if err != nil {
		return nil, nil, err
	}
	defer conn.Close(ctx)
	var i int
	err = await(ctx, "the cluster to settle", func() (err error) {
		i, err = b.cluster.SettledLeader(ctx, conn)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return b.cluster.Members[i], slices.Delete(slices.Clone(b.cluster.Members), i, i+1), nil
}

// through returns the cluster as a target, each of whose connections goes to any of some members.
func (b *clusterBench) through(name string, members ...*process.Member) *target {
	var addresses []string
	for _, m := range members {
		addresses = append(addresses, m.Address)
	}
	first := members[0]
	t := &target{name: name, pid: first.PID(), url: strings.Replace(first.URL("tarn"), first.Address, strings.Join(addresses, ","), 1) + "&load_balance_hosts=random"}
	for _, m := range b.cluster.Members {
		if m != first {
			t.replicas = append(t.replicas, m.PID())
		}
	}
	return t
}

func (b *clusterBench) throughput(ctx context.Context) (err error) {
	p, err := openPostgres(ctx, b.single.root, "", slices.Max(b.clients))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	postgres := p.target()
	description, err := p.describe(ctx)
	if err == nil {
		err = b.load(ctx, postgres)
	}
	if err != nil {
		return err
	}
	standby, err := p.addStandby(ctx)
	if err != nil {
		return err
	}
	postgres.replicas = []int{standby}
	leader, followers, err := b.roles(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\nBeside %s and one synchronous standby. Each figure is the median of %d runs of %d s, with prepared statements.\n", description, b.rounds, b.seconds)
	fmt.Println("CPU is that of all members, or of the primary and its standby, in microseconds for each transaction.")
	targets := []*target{postgres, b.through("leader", leader), b.through("follower", followers[0]), b.through("all members", b.cluster.Members...)}
	if err := b.compareTargets(ctx, "TPC-B", targets, "-n", "-M", "prepared"); err != nil {
		return err
	}
	return b.compareTargets(ctx, "Keyed reads", targets[:3], "-n", "-M", "prepared", "-S")
}

// compareTargets prints how each target does against the first.
func (b *clusterBench) compareTargets(ctx context.Context, title string, targets []*target, args ...string) error {
	c := besidePostgres(title + ", by where the clients connect")
	defer c.print()
	for _, clients := range b.clients {
		var sides []side
		for _, t := range targets {
			if clients >= clusterMembers || !strings.Contains(t.url, ",") { // Too few cannot be spread.
				sides = append(sides, side{t, workload{args: args}})
			}
		}
		results, err := b.alternate(ctx, title, clients, sides...)
		if err != nil {
			return err
		}
		for i, s := range sides[1:] {
			c.add(s.name, clients, results[i+1], results[0])
		}
	}
	return nil
}

func (b *clusterBench) failover(ctx context.Context) error {
	fmt.Println("\nSeconds from kill -9 until both survivors have committed a write to every AMP, in order")
	for _, role := range []string{"leader", "follower"} {
		var times []float64
		for i := range b.kills {
			leader, followers, err := b.roles(ctx)
			if err != nil {
				return err
			}
			members := []*process.Member{leader, followers[0], followers[1]}
			if role == "follower" {
				members = []*process.Member{followers[i%2], followers[1-i%2], leader}
			}
			gap, err := timeOutage(ctx, members[0], members[1:])
			if err == nil {
				err = members[0].Start()
			}
			if err != nil {
				return err
			}
			log.Printf("killed the %s: %s", role, gap)
			times = append(times, gap.Seconds())
		}
		slices.Sort(times)
		fmt.Printf("%10s  %.2f\n", role, times)
	}
	return nil
}

// timeOutage kills a member whose open transaction has locked the rows that the survivors then write.
func timeOutage(ctx context.Context, victim *process.Member, survivors []*process.Member) (time.Duration, error) {
	const write = "UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid <= 100"
	var conns []*pgx.Conn
	for _, m := range append([]*process.Member{victim}, survivors...) {
		conn, err := pgx.Connect(ctx, m.URL("tarn"))
		if err != nil {
			return 0, err
		}
		defer conn.Close(ctx)
		conns = append(conns, conn)
	}
	if _, err := conns[0].Exec(ctx, "BEGIN;"+write); err != nil {
		return 0, err
	}
	killed := time.Now()
	victim.Kill()
	for _, conn := range conns[1:] {
		if err := await(ctx, "a write", func() error { return (&target{name: "Tarn", conn: conn}).exec(ctx, write) }); err != nil {
			return 0, err
		}
	}
	return time.Since(killed), nil
}

func (b *clusterBench) bytes(ctx context.Context) error {
	if err := b.single.start(ctx); err != nil {
		return err
	}
	defer b.single.stop()
	if err := b.load(ctx, b.single.target()); err != nil {
		return err
	}
	// Starting again moves into table files what was only in memory and in a log.
	b.single.stop()
	if err := errors.Join(b.single.start(ctx), b.cluster.Stop(), process.StartAll(b.cluster.Members...)); err != nil {
		return err
	}
	if _, _, err := b.roles(ctx); err != nil {
		return err
	}
	var one, three footprint
	for settled := false; !settled && ctx.Err() == nil; {
		const quiet = 5 * time.Second
		time.Sleep(quiet)
		before := one.tables + three.tables
		one, three = footprint{}, footprint{}
		one.add(b.single.Data)
		for _, m := range b.cluster.Members {
			three.add(m.Data)
		}
		settled = one.tables+three.tables == before
	}
	fmt.Println("\nBytes on disk, after a restart and once they have stopped changing")
	line := func(what string, one, three uint64) {
		fmt.Printf("%s: %s on one server, %s on three members, %.2fx\n", what, humanize.IBytes(one), humanize.IBytes(three), float64(three)/float64(one))
	}
	line("BFS's table files", one.tables, three.tables)
	line("With logs and all else, but for the cache and the ballast", one.all, three.all)
	return ctx.Err()
}

// footprint is the size of data folders.
type footprint struct{ tables, all uint64 }

func (f *footprint) add(data string) {
	_ = filepath.WalkDir(data, func(path string, entry fs.DirEntry, err error) error { // A file that has gone takes no space.
		if err != nil || entry.Name() == "ballast" {
			return nil
		}
		if entry.Name() == "cache" {
			return filepath.SkipDir
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			f.all += uint64(info.Size())
			if filepath.Dir(path) == filepath.Join(data, "bfs") && (filepath.Ext(path) == ".sst" || filepath.Ext(path) == ".blob") {
				f.tables += uint64(info.Size())
			}
		}
		return nil
	})
}
