package breadth

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"
)

const (
	// A case is slow beyond this many times its peer's time, and grows too fast beyond this many times its input's growth.
	allowedRatio = 1.5
	// fixedCost covers the wire, planning twice and the hand-over to a worker, which DuckDB in the client's process is spared.
	fixedCost = 5 * time.Millisecond
)

// result is a case by one interface.
type result struct {
	group *group
	step  *step
	via   string
	times [2]*[2]cost // By size, and then Tarn's and the peer's.
}

// judge reads results by wall time or by CPU.
type judge func(cost) time.Duration

func (of judge) ratio(times *[2]cost) float64 {
	if times == nil {
		return math.NaN()
	}
	return float64(of(times[0])) / float64(of(times[1]))
}

// growth divides the growth of one side's time by that of the input.
func (of judge) growth(r *result, side int) float64 {
	if r.times[0] == nil || r.times[1] == nil {
		return math.NaN()
	}
	return of.ratio(&[2]cost{r.times[1][side], r.times[0][side]}) * float64(r.group.sizes[0]) / float64(r.group.sizes[1])
}

// worst returns the higher ratio, of the sizes at which more than a fixed cost is at stake if there are any.
func (of judge) worst(r *result) (ratio float64, isFixed bool) {
	var fixed float64
	for _, times := range r.times {
		switch {
		case times == nil:
		case r.group.peer == duckDB && of(times[0])-of(times[1]) < fixedCost && of.ratio(times) > allowedRatio:
			fixed = max(fixed, of.ratio(times))
		default:
			ratio = max(ratio, of.ratio(times))
		}
	}
	if fixed > 0 && ratio <= allowedRatio {
		return allowedRatio, true
	}
	return ratio, false
}

const unexplained = "UNEXPLAINED"

func (of judge) remark(r *result) string {
	ratio, isFixed := of.worst(r)
	grows := of.growth(r, 0) > allowedRatio
	switch {
	case ratio > allowedRatio, grows && of.growth(r, 0) > allowedRatio*of.growth(r, 1):
		return cmp.Or(r.step.cause, unexplained)
	case grows:
		return "The peer grows alike."
	case isFixed:
		return fmt.Sprintf("A fixed cost, under %v.", fixedCost)
	}
	return ""
}

func report(out io.Writer, results []*result, byCPU bool) error {
	of, basis := judge(func(c cost) time.Duration { return c.wall }), "wall time"
	if byCPU {
		of, basis = func(c cost) time.Duration { return c.cpu }, "CPU"
	}
	cases := slices.DeleteFunc(slices.Clone(results), func(r *result) bool { return len(r.step.via) == 0 && r.via != simple })
	slices.SortStableFunc(cases, func(a, b *result) int {
		first, _ := of.worst(a)
		second, _ := of.worst(b)
		return cmp.Compare(second, first)
	})
	fmt.Fprintf(out, "Milliseconds, with CPU in brackets. Ratios are Tarn's %s over its peer's. Growth is that of Tarn's time over that of the input.\n\n", basis)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "case\tvia\tpeer\tsmall: Tarn\tpeer\tratio\tlarge: Tarn\tpeer\tratio\tgrowth\tcause")
	var slow, fixed, causeless int
	var growing []string
	for _, r := range cases {
		name := r.group.name + ": " + r.step.name
		fmt.Fprintf(table, "%s\t%s\t%s\t", name, r.via, r.group.peer)
		for _, times := range r.times {
			if times == nil {
				fmt.Fprint(table, "\t\t\t")
			} else {
				fmt.Fprintf(table, "%v\t%v\t%.2f\t", times[0], times[1], of.ratio(times))
			}
		}
		if growth := of.growth(r, 0); growth > 0 {
			if fmt.Fprintf(table, "%.2f", growth); growth > allowedRatio {
				growing = append(growing, fmt.Sprintf("%s, by %s: %.1f, and its peer %.1f", name, r.via, growth, of.growth(r, 1)))
			}
		}
		fmt.Fprintf(table, "\t%s\n", of.remark(r))
		if ratio, isFixed := of.worst(r); ratio > allowedRatio {
			slow++
		} else if isFixed {
			fixed++
		}
		if of.remark(r) == unexplained {
			causeless++
		}
	}
	reportInterfaces(table, results)
	fmt.Fprintf(table, "\n%d cases gave their peer's answer. %d take over %g times its time, and %d more do so only by a fixed cost. %d grow faster than their input. %d lack a cause.\n",
		len(cases), slow, allowedRatio, fixed, len(growing), causeless)
	for _, line := range growing {
		fmt.Fprintln(table, "Grows:", line)
	}
	return table.Flush()
}

// reportInterfaces sums up the queries that went through every interface.
func reportInterfaces(table io.Writer, results []*result) {
	bySimple := map[*step]time.Duration{}
	added := map[string][]*result{}
	for _, r := range results {
		switch {
		case len(r.step.via) > 0 || r.times[0] == nil:
		case r.via == simple:
			bySimple[r.step] = r.times[0][0].wall
		default:
			added[r.via] = append(added[r.via], r)
		}
	}
	if len(added) > 0 {
		fmt.Fprintln(table, "\ninterface\tsmall queries\tmedian added to the simple protocol's time\tmost added")
	}
	extra := func(r *result) time.Duration { return r.times[0][0].wall - bySimple[r.step] }
	for _, via := range queryInterfaces {
		if all := added[via]; len(all) > 0 {
			slices.SortFunc(all, func(a, b *result) int { return cmp.Compare(extra(a), extra(b)) })
			most := all[len(all)-1]
			fmt.Fprintf(table, "%s\t%d\t%s\t%s, to %s\n", via, len(all), milliseconds(extra(all[len(all)/2])), milliseconds(extra(most)), most.step.name)
		}
	}
}

func (c cost) String() string { return milliseconds(c.wall) + " (" + milliseconds(c.cpu) + ")" }

func milliseconds(d time.Duration) string {
	if d.Abs() >= 100*time.Millisecond {
		return fmt.Sprint(d.Milliseconds())
	}
	return fmt.Sprintf("%.1f", d.Seconds()*1000)
}
