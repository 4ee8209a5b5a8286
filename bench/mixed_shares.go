package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// dashboardQuery takes about 50 ms on two cores.
const dashboardQuery = "SELECT amount % 10, count(*), sum(parent), avg(customer), count(DISTINCT customer % 1000) FROM fact GROUP BY 1 ORDER BY 1"

// workerCores measures how many cores Tarn's workers keep busy for a while.
func (m *mixed) workerCores(while time.Duration) float64 {
	family := children()
	used := func() (total time.Duration) {
		for _, worker := range family[m.tarn.pid] {
			total += treeCPU(worker, family)
		}
		return total
	}
	before, began := used(), time.Now()
	time.Sleep(while)
	return float64(used()-before) / float64(time.Since(began))
}

// besideEndless measures something while queries run that never end.
func (m *mixed) besideEndless(ctx context.Context, queries int, measure func() error) error {
	endless, err := startClients(ctx, m.tarn, queries, repeat(endlessQuery))
	if err != nil {
		return err
	}
	time.Sleep(headway)
	return errors.Join(measure(), endless.stop(ctx))
}

// coresDuring returns what workers get from half a second after some keyed reads begin, for a second. It waits for the reads.
func (m *mixed) coresDuring(reads func() error) (float64, error) {
	ended := make(chan error, 1)
	go func() { ended <- reads() }()
	time.Sleep(headway / 2)
	cores := m.workerCores(time.Second)
	return cores, <-ended
}

func (m *mixed) release(ctx context.Context) error {
	return m.besideEndless(ctx, 1, func() error {
		whole := m.workerCores(time.Second)
		part, err := m.coresDuring(func() error {
			_, err := m.read(ctx, m.tarn, 2)
			return err
		})
		if err != nil {
			return err
		}
		const window, patience = 100 * time.Millisecond, 10 * time.Second
		stopped := time.Now()
		for m.workerCores(window) < 0.9*whole {
			if time.Since(stopped) > patience {
				return fmt.Errorf("a heavy query did not get its cores back in %v", patience)
			}
		}
		fmt.Printf("\nA heavy query has %.2f cores alone and %.2f beside keyed reads. It has nine tenths of them back %.1f s after the reads stop.\n",
			whole, part, time.Since(stopped).Seconds())
		return nil
	})
}

func (m *mixed) saturate(ctx context.Context) error {
	var alone, beside result
	flood := func(into *result) (err error) {
		*into, err = m.pgbench.measure(ctx, &target{name: m.tarn.name, url: m.tarn.url}, workload{args: []string{"-S", "-n", "-M", "prepared"}}, 16, 2)
		return err
	}
	if err := flood(&alone); err != nil {
		return err
	}
	return m.besideEndless(ctx, 1, func() error {
		cores, err := m.coresDuring(func() error { return flood(&beside) })
		if err == nil {
			fmt.Printf("\n16 clients that read as fast as they can get %.0f a second alone, and %.0f beside a heavy query, which keeps %.2f cores.\n",
				alone.perSecond, beside.perSecond, cores)
		}
		return err
	})
}

func (m *mixed) shares(ctx context.Context) (err error) {
	tiers, weights := []string{"top", "high", "medium", "low"}, []float64{8, 4, 2, 1}
	var all []*clients
	defer func() {
		for _, c := range all {
			err = errors.Join(err, c.stop(ctx))
		}
	}()
	for _, tier := range tiers {
		if err := m.tarn.exec(ctx, fmt.Sprintf("CREATE WORKLOAD bench_%[1]s USING PRIORITY('%[1]s') QUERY_BAND('tier=%[1]s')", tier)); err != nil {
			return err
		}
		c, err := startClients(ctx, m.tarn, 1, repeat(dashboardQuery), fmt.Sprintf("SET QUERY_BAND = 'tier=%s;' FOR SESSION", tier))
		if err != nil {
			return err
		}
		all = append(all, c)
	}
	time.Sleep(2 * headway)
	for _, c := range all {
		c.finished.Store(0)
	}
	time.Sleep(m.duration())
	var counts []float64
	var total float64
	for i, c := range all {
		counts = append(counts, float64(c.finished.Load()))
		total += counts[i]
	}
	fmt.Println("\nFour workloads each run the same query over and over:")
	for i, tier := range tiers {
		fmt.Printf("  %-6s %4.0f queries, %4.1f%% of all, %+3.0f%% from its share\n", tier, counts[i], 100*counts[i]/total, 100*(counts[i]/total/(weights[i]/15)-1))
	}
	return nil
}

func (m *mixed) dashboard(ctx context.Context) error {
	times := func() ([]time.Duration, error) {
		all := make([]time.Duration, 30)
		for i := range all {
			began := time.Now()
			if err := m.tarn.exec(ctx, dashboardQuery); err != nil {
				return nil, err
			}
			all[i] = time.Since(began).Round(100 * time.Microsecond)
		}
		slices.Sort(all)
		return all, nil
	}
	idle, err := times()
	if err != nil {
		return err
	}
	return m.besideEndless(ctx, 8, func() error {
		time.Sleep(m.duration() / 2)
		crowded, err := times()
		if err == nil {
			alone, beside := percentile(idle, 50), percentile(crowded, 50)
			fmt.Printf("\nA dashboard query, 30 times without a pause, takes a median of %v alone and %v beside 8 long ones (%.2f times); at worst %v.\n",
				alone, beside, float64(beside)/float64(alone), slices.Max(crowded))
		}
		return err
	})
}
