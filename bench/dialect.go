package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/bench/tpc"
)

const dialectUsage = "compare this dialect, such as TD, with PostgreSQL's on the same server, in place of the usual peers"

// speaker is a database of the server, in which one dialect is spoken.
type speaker struct {
	*target
	teradata bool
}

// speakers makes a database for a dialect and one for PostgreSQL's, unless they are there. The caller closes their connections.
func (s *server) speakers(ctx context.Context, dialect string) (both []speaker, err error) {
	for _, name := range []string{strings.ToUpper(dialect), "PG"} {
		database := "bench_" + strings.ToLower(name)
		if err := s.exec(ctx, fmt.Sprintf("CREATE DATABASE IF NOT EXISTS %s DBCOMPATIBILITY '%s'", database, name)); err != nil {
			return nil, err
		}
		conn, err := pgx.Connect(ctx, s.URL(database))
		if err != nil {
			return nil, err
		}
		both = append(both, speaker{&target{name: name, url: s.URL(database), pid: s.PID(), conn: conn}, strings.HasPrefix(name, "TD")})
	}
	return both, nil
}

func closeAll(both []speaker) {
	for _, s := range both {
		s.conn.Close(context.Background())
	}
}

// multiset makes a table allow duplicate rows, as it does in any other dialect.
func (s speaker) multiset(create string) string {
	if !s.teradata {
		return create
	}
	return strings.Replace(create, "CREATE TABLE", "CREATE MULTISET TABLE", 1)
}

// Query implements [engine].
func (s speaker) Query(ctx context.Context, sql string) (tpc.Rows, error) {
	rows, err := tpc.Ask(ctx, s.conn, sql)
	for _, row := range rows {
		for i := range row {
			if s.teradata && row[i].Kind != tpc.Null {
				row[i].Kind = tpc.Rounded
			}
		}
	}
	return rows, err
}

// runDialects times a suite in two dialects, whose runs of each query take turns. The data folder is kept for the next run.
func runDialects(ctx context.Context, s *server, o options, suite *tpc.Suite) error {
	data, err := suite.Generate(ctx, o.scale, s.root)
	if err != nil {
		return err
	}
	ts, err := choose(data.Queries, o.queries)
	if err != nil {
		return err
	}
	err = s.startKept(ctx, fmt.Sprintf("%s-sf%g-%s", suite.Name, o.scale, strings.ToLower(o.dialect)), func() error { return loadDialects(ctx, s, data, o.dialect) })
	if err != nil {
		return err
	}
	both, err := s.speakers(ctx, o.dialect)
	if err != nil {
		return err
	}
	defer closeAll(both)
	times := map[*trial][2]time.Duration{}
	for _, runs := range []int{1, o.runs} { // The first pass asks for the segments.
		ts.each(func(t *trial) (err error) {
			times[t], err = t.alternate(ctx, both, runs)
			return err
		})
		if err := s.awaitSegments(ctx); err != nil {
			return err
		}
	}
	reference, err := data.OpenNative(ctx)
	if err != nil {
		return err
	}
	defer reference.Close()
	ts.each(func(t *trial) error { return reference.Check(ctx, t.SQL, t.answers...) })
	fmt.Printf("%s at scale factor %g on %d cores, in milliseconds. Each is the median of %d runs.\n\n", suite.Name, o.scale, runtime.NumCPU(), o.runs)
	return ts.reportDialects(both, times)
}

func loadDialects(ctx context.Context, s *server, data *tpc.Data, dialect string) error {
	both, err := s.speakers(ctx, dialect)
	defer closeAll(both)
	for i := 0; err == nil && i < len(both); i++ {
		start := time.Now()
		err = data.LoadAs(ctx, both[i].conn, func(t tpc.Table) string { return both[i].multiset(t.CreatePlain()) })
		log.Printf("loading in %s took %.1f s", both[i].name, time.Since(start).Seconds())
	}
	return err
}

// alternate returns the median time of the query in each database.
func (t *trial) alternate(ctx context.Context, both []speaker, runs int) (medians [2]time.Duration, _ error) {
	var times [2][]time.Duration
	for range runs {
		for i, s := range both {
			start := time.Now()
			rows, err := s.Query(ctx, t.SQL)
			if err != nil {
				return medians, fmt.Errorf("in %s: %w", s.name, err)
			}
			times[i], t.answers = append(times[i], time.Since(start)), append(t.answers, rows)
		}
	}
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][runs/2]
	}
	return medians, nil
}

func (ts trials) reportDialects(both []speaker, times map[*trial][2]time.Duration) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "query\t%s\t%s\tratio\t\n", both[0].name, both[1].name)
	row := func(name string, own, postgres time.Duration) {
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.2fx\t\n", name, own.Seconds()*1000, postgres.Seconds()*1000, float64(own)/float64(postgres))
	}
	right := ts.right()
	for _, t := range right {
		row(strconv.Itoa(t.Number), times[t][0], times[t][1])
	}
	if own, postgres := func(t *trial) time.Duration { return times[t][0] }, func(t *trial) time.Duration { return times[t][1] }; len(right) > 0 {
		row("total", right.total(own), right.total(postgres))
		row("geomean", right.geometricMean(own), right.geometricMean(postgres))
	}
	return ts.conclude(table)
}

// dialects compares keyed reads in two dialects, by a number and by a string under each one's default collation.
func (t *tactical) dialects(ctx context.Context, s *server) error {
	if err := s.start(ctx); err != nil {
		return err
	}
	both, err := s.speakers(ctx, t.dialect)
	if err != nil {
		return err
	}
	defer closeAll(both)
	rows := t.scale * 100_000
	for _, side := range both {
		if err := side.exec(ctx,
			side.multiset("CREATE TABLE member (id integer NOT NULL UNIQUE, code varchar(20) NOT NULL PRIMARY KEY, name varchar(30))"),
			fmt.Sprintf("INSERT INTO member SELECT n, 'Member-' || CAST(n AS varchar(10)), 'Name of a member' FROM generate_series(1, %d) AS g (n)", rows),
		); err != nil {
			return err
		}
	}
	c := &comparison{title: fmt.Sprintf("Keyed reads among %d rows, in two dialects", rows), first: both[0].name, second: both[1].name}
	defer c.print()
	for _, read := range []struct{ name, protocol, condition string }{
		{"number, prepared", "prepared", "id = :id"},
		{"number, simple", "simple", "id = :id"},
		{"string, prepared", "prepared", "code = 'Member-' || CAST(:id AS varchar(10))"},
		{"string, simple", "simple", "code = 'Member-:id'"},
	} {
		w := workload{args: []string{"-M", read.protocol}, script: fmt.Sprintf("\\set id random(1, %d)\nSELECT code, name FROM member WHERE %s", rows, read.condition)}
		results, err := t.alternate(ctx, read.name, t.usualClients(), side{both[0].target, w}, side{both[1].target, w})
		if err != nil {
			return err
		}
		c.add(read.name, t.usualClients(), results[0], results[1])
	}
	return nil
}
