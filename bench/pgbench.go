package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// settling is the time left for a server to end its connections, so that their processor time is counted once.
const settling = 300 * time.Millisecond

// target is a database that pgbench drives.
type target struct {
	name, url string
	pid       int   // The server's first process; 0 if it cannot be watched.
	replicas  []int // Those of the other servers that its commits need.
	conn      *pgx.Conn
}

func (s *server) target() *target {
	return &target{name: "Tarn", url: s.URL("tarn"), pid: s.PID(), conn: s.conn}
}

func (p *postgres) target() *target {
	return &target{name: "PostgreSQL", url: p.url, pid: p.pid, conn: p.conn}
}

func (t *target) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := t.conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %s: %w", t.name, statement, err)
		}
	}
	return nil
}

func (t *target) cpu() time.Duration {
	if t.pid == 0 {
		return 0
	}
	time.Sleep(settling)
	family := children()
	total := treeCPU(t.pid, family)
	for _, pid := range t.replicas {
		total += treeCPU(pid, family)
	}
	return total
}

// workload is one of pgbench's own scripts, as its arguments, or a script of ours, which is run prepared unless they say otherwise.
type workload struct {
	args   []string
	script string
}

// result is what one run of pgbench achieved.
type result struct {
	perSecond float64
	cpu       time.Duration // The server's, for each transaction; 0 if unknown.
}

// pgbench is the path of the program.
type pgbench string

// findPgbench returns the one at path, or else conda-forge's.
func findPgbench(ctx context.Context, root, path string) (pgbench, error) {
	if path != "" {
		return pgbench(path), nil
	}
	bin, err := installPostgres(ctx, root, "")
	return pgbench(filepath.Join(bin, "pgbench")), err
}

func (p pgbench) run(ctx context.Context, t *target, script string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, string(p), append(args, t.url)...)
	cmd.Stdin = strings.NewReader(script + ";\n") // pgbench can misread a variable that ends its input.
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: pgbench %s: %w\n%s", t.name, strings.Join(args, " "), err, output)
	}
	return string(output), nil
}

var pgbenchSummary = regexp.MustCompile(`(?s)actually processed: ([1-9]\d*).*failed transactions: 0 .*\ntps = ([\d.]+)`)

func (p pgbench) measure(ctx context.Context, t *target, w workload, clients, seconds int) (result, error) {
	args := []string{"-c", strconv.Itoa(clients), "-j", strconv.Itoa(min(clients, runtime.NumCPU())), "-T", strconv.Itoa(seconds)}
	if w.script != "" {
		args = append(args, "-n", "-M", "prepared", "-f", "-")
	}
	args = append(args, w.args...)
	before := t.cpu()
	output, err := p.run(ctx, t, w.script, args...)
	if err != nil {
		return result{}, err
	}
	var transactions int64
	var r result
	match := pgbenchSummary.FindStringSubmatch(output)
	if match == nil {
		return result{}, fmt.Errorf("%s: pgbench ran no transactions, or some failed:\n%s", t.name, output)
	}
	if _, err := fmt.Sscan(match[1]+" "+match[2], &transactions, &r.perSecond); err != nil {
		return result{}, err
	}
	r.cpu = (t.cpu() - before) / time.Duration(transactions)
	return r, nil
}
