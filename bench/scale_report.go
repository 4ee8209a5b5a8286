package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"text/tabwriter"
	"time"
)

const (
	projectedNodes = 64
	linkRate       = 1.25e9 // Bytes a second into each node: 10 Gbit/s.
)

// reportScaling prints the costs of the queries that were answered rightly on every size, and returns the failures of the others.
func reportScaling(ts trials, sizings []sizing) error {
	var right trials
	var failures []error
	for _, t := range ts {
		if t.err != nil {
			failures = append(failures, fmt.Errorf("query %d: %w", t.Number, t.err))
		} else {
			right = append(right, t)
		}
	}
	if len(right) == 0 {
		return errors.Join(failures...)
	}
	totals := map[int]cost{}
	for _, m := range sizings {
		if m.nodes == 0 {
			fmt.Print("\nThe primary by itself\n")
		} else {
			fmt.Printf("\n%d nodes. Asleep, the cluster gave its first answer in %.2f s.\n", m.nodes, m.waking.Seconds())
		}
		totals[m.nodes] = m.print(right)
	}
	fmt.Printf("\n%d of %d queries gave DuckDB's answer in every run.\n", len(right), len(ts))
	printRatios(totals)
	if n := len(sizings); n >= 2 && sizings[n-2].nodes > 0 && sizings[n-1].nodes < projectedNodes {
		printProjection(right, sizings[n-2], sizings[n-1], totals)
	}
	return errors.Join(failures...)
}

func (m sizing) print(ts trials) (total cost) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer table.Flush()
	row := func(name string, c cost) {
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.0f\t%.1f%%\t%.2f\t\n",
			name, c.elapsed.Seconds()*1000, c.cpu().Seconds()*1000, c.primary.Seconds()*1000, 100*ratio(c.busiest, c.cpu()), float64(c.moved)/1e6)
	}
	fmt.Fprintln(table, "query\telapsed ms\tall CPU ms\tthe primary's\tbusiest node\tMB moved\t")
	for _, t := range ts {
		row(strconv.Itoa(t.Number), m.costs[t])
		total = total.plus(m.costs[t])
	}
	row("total", total)
	return total
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func printRatios(totals map[int]cost) {
	one, hasOne := totals[1]
	if two, ok := totals[2]; ok && hasOne {
		fmt.Printf("2 nodes are %.2f times as fast as 1 (the aim is at least 1.7).\n", ratio(one.elapsed, two.elapsed))
	}
	if eight, ok := totals[8]; ok {
		if hasOne {
			fmt.Printf("8 nodes use %.2f times the CPU of 1 (the aim is at most 1.5).\n", ratio(eight.cpu(), one.cpu()))
		}
		fmt.Printf("Of 8 nodes, the busiest in each query does %.1f%% of all CPU (the aim is at most 20%%).\n", 100*ratio(eight.busiest, eight.cpu()))
	}
	for nodes := range totals {
		if nodes > runtime.NumCPU() {
			fmt.Printf("More than %d nodes share cores here, so their elapsed times say nothing of scaling.\n", runtime.NumCPU())
			break
		}
	}
}

// project extends a query's costs on two sizes to a larger one. [printProjection] states the model.
func project(a, b cost, sizeA, sizeB, size float64) (p cost) {
	grown := func(atA, atB float64) float64 { return atB + max(0, atB-atA)/(sizeB-sizeA)*(size-sizeB) }
	p.primary = time.Duration(grown(float64(a.primary), float64(b.primary)))
	p.nodes = time.Duration(grown(float64(a.nodes), float64(b.nodes)))
	p.moved = int64(grown(float64(a.moved), float64(b.moved)))

	// The busiest node's time is fixed + divided/size.
	divided := min(max(0, float64(a.busiest-b.busiest)/(1/sizeA-1/sizeB)), float64(b.busiest)*sizeB)
	fixed := float64(b.busiest) - divided/sizeB
	p.busiest = time.Duration(max(fixed+divided/size, float64(p.nodes)/size))
	p.elapsed = p.primary + p.busiest + time.Duration(float64(p.moved)/size/linkRate*float64(time.Second))
	return p
}

func printProjection(ts trials, a, b sizing, totals map[int]cost) {
	projected := sizing{nodes: projectedNodes, costs: map[*trial]cost{}}
	for _, t := range ts {
		projected.costs[t] = project(a.costs[t], b.costs[t], float64(a.nodes), float64(b.nodes), projectedNodes)
	}
	fmt.Printf("\nA PROJECTION, not a measurement: %d nodes, from the CPU and bytes moved on %d and %d.\n", projectedNodes, a.nodes, b.nodes)
	total := projected.print(ts)
	if one, ok := totals[1]; ok {
		fmt.Printf("That would be %.1f times as fast as 1 node, for %.1f times its CPU.\n", ratio(one.elapsed, total.elapsed), ratio(total.cpu(), one.cpu()))
	}
	fmt.Println("It assumes that:")
	for _, assumption := range []string{
		"each node has a core like these to itself, a link of 10 Gbit/s, and its objects in its cache;",
		"each further node adds as much CPU, the primary's too, and as many bytes moved as each did between those two sizes;",
		"the busiest node's CPU is a fixed part plus a part that divides among the nodes, and never less than their mean;",
		"the primary's CPU, the busiest node's and the transfers follow one another, and no node straggles;",
		"plans stay the same. A table with a primary index has 16 buckets, so on more nodes its joins do move more rows.",
	} {
		fmt.Println("  - " + assumption)
	}
}
