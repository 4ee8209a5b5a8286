package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sys/unix"
)

const (
	readers = 8
	// headway is how long other work runs before it is measured, or anything beside it.
	headway = time.Second
)

// crowd is work that competes with keyed reads.
type crowd struct {
	part, name, unit string
	clients          int
	work             chore
}

// busyLoop takes one core and leaves the server alone. What that costs the reads is the machine's doing, and no scheduler can save it.
func busyLoop(ctx context.Context, _ *pgx.Conn) error {
	first := procField(os.Getpid(), "status", "Cpus_allowed_list")
	return exec.CommandContext(ctx, "taskset", "--cpu-list", strconv.Itoa(first), "bash", "-c", "while ((SECONDS < 2)); do :; done").Run()
}

// loadRows is a million rows of CSV, made once so that the client takes little of the machine.
var loadRows = sync.OnceValue(func() (rows []byte) {
	for n := range 1_000_000 {
		rows = fmt.Appendf(rows, "%d,%d,%d.%02d,2026-%02d-%02d,order number %d\n", n, n*31%500009, n%1000, n%100, n%12+1, n%28+1, n*7919)
	}
	return rows
})

// wire pauses before each 64 KB that the driver reads, about as long as a network of 10 Gbit/s would. Over loopback
// the client would fill megabytes of buffers at a time, on the core that pgbench needs.
type wire struct{ io.Reader }

func (w wire) Read(p []byte) (int, error) {
	_, _ = unix.Select(0, nil, nil, nil, &unix.Timeval{Usec: 1}) // The system adds 50 µs, where time.Sleep would add 1,000.
	return w.Reader.Read(p)
}

func bulkLoad(constraint string) chore {
	return func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "DROP TABLE IF EXISTS loaded; CREATE TABLE loaded (id bigint "+constraint+", customer int, amount numeric(9,2), day date, note text)")
		if err == nil {
			_, err = conn.PgConn().CopyFrom(ctx, wire{bytes.NewReader(loadRows())}, "COPY loaded FROM STDIN (FORMAT csv)")
		}
		return err
	}
}

func export(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.PgConn().CopyTo(ctx, io.Discard, "COPY fact TO STDOUT")
	return err
}

// latencies are those of one run of keyed reads.
type latencies struct {
	scheduled, sent []time.Duration // From when each read was due, and from when it left. Both are sorted.
	beside          float64         // The chores that others finished each second.
}

func percentile(sorted []time.Duration, p float64) time.Duration {
	return sorted[min(int(p/100*float64(len(sorted))), len(sorted)-1)]
}

func (l latencies) p99() time.Duration { return percentile(l.scheduled, 99) }

// read has pgbench send keyed reads at the rate, whether or not earlier ones have been answered.
func (m *mixed) read(ctx context.Context, t *target, seconds int) (l latencies, err error) {
	dir, err := os.MkdirTemp(m.server.root, "reads")
	if err != nil {
		return l, err
	}
	defer os.RemoveAll(dir)
	_, err = m.pgbench.run(ctx, t, "", "--select-only", "--no-vacuum", "--protocol", "prepared", "--client", strconv.Itoa(readers),
		"--rate", strconv.Itoa(m.rate), "--time", strconv.Itoa(seconds), "--log", "--log-prefix", filepath.Join(dir, "log"))
	logs, _ := filepath.Glob(filepath.Join(dir, "log*"))
	if err != nil || len(logs) != 1 {
		return l, cmp.Or(err, errors.New("pgbench left no log"))
	}
	text, err := os.ReadFile(logs[0])
	if err != nil {
		return l, err
	}
	for line := range strings.Lines(string(text)) {
		var client, number, micros, script, second, fraction, lag int64
		if _, err := fmt.Sscan(line, &client, &number, &micros, &script, &second, &fraction, &lag); err != nil {
			return l, fmt.Errorf("pgbench logged %q: %w", line, err)
		}
		l.scheduled, l.sent = append(l.scheduled, time.Duration(micros)*time.Microsecond), append(l.sent, time.Duration(micros-lag)*time.Microsecond)
	}
	if len(l.sent) == 0 {
		return l, errors.New("pgbench finished no read")
	}
	slices.Sort(l.scheduled)
	slices.Sort(l.sent)
	return l, nil
}

func (m *mixed) readBeside(ctx context.Context, t *target, c crowd) (_ latencies, err error) {
	others, err := startClients(ctx, t, c.clients, c.work)
	if err != nil {
		return latencies{}, err
	}
	defer func() { err = errors.Join(err, others.stop(ctx)) }()
	if c.clients > 0 {
		time.Sleep(headway)
	}
	runs := make([]latencies, m.rounds)
	before, began := others.finished.Load(), time.Now()
	for i := range runs {
		if runs[i], err = m.read(ctx, t, m.seconds); err != nil {
			return latencies{}, err
		}
		log.Printf("%s, %s: p99 %v", t.name, c.name, runs[i].p99())
	}
	slices.SortFunc(runs, func(a, b latencies) int { return cmp.Compare(a.p99(), b.p99()) })
	middle := runs[len(runs)/2]
	middle.beside = float64(others.finished.Load()-before) / time.Since(began).Seconds()
	return middle, nil
}

func (m *mixed) readsBeside(ctx context.Context, chosen []crowd) error {
	fmt.Printf("\nKeyed reads, %d a second at random times from %d connections of pgbench. Microseconds from when each was due,\n", m.rate, readers)
	fmt.Println("which counts the client's own wait for a core; the column \"sent\" is p99 from when it left.")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer table.Flush()
	fmt.Fprintln(table, "beside\t\tp50\tp99\tp99.9\tsent\tp99 / idle\tother work a second\t")
	loadRows()
	for _, t := range m.targets {
		if _, err := m.pgbench.run(ctx, t, "", "--select-only", "--no-vacuum", "--time", "1"); err != nil { // It warms the caches.
			return err
		}
		var idle latencies
		for _, c := range slices.Concat([]crowd{{name: "nothing"}}, chosen) {
			l, err := m.readBeside(ctx, t, c)
			if err != nil {
				return err
			}
			work := fmt.Sprintf("%.2f %s", l.beside, c.unit)
			if c.clients == 0 {
				idle, work = l, ""
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%.2f\t%s\t\n", c.name, t.name, percentile(l.scheduled, 50).Microseconds(), l.p99().Microseconds(),
				percentile(l.scheduled, 99.9).Microseconds(), percentile(l.sent, 99).Microseconds(), float64(l.p99())/float64(idle.p99()), work)
		}
	}
	return nil
}
