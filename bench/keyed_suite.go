package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/bench/tpc"
)

const queryCanceled = "57014"

// Query implements [engine].
func (p *postgres) Query(ctx context.Context, sql string) (tpc.Rows, error) {
	return tpc.Ask(ctx, p.conn, sql)
}

// timeAfterWrites times each query straight after a commit that wrote one row of every table.
func (ts trials) timeAfterWrites(ctx context.Context, s *server, data *tpc.Data) error {
	log.Print("timing Tarn, after a write")
	writes, err := data.Touch(ctx, s.conn)
	if err != nil {
		return err
	}
	ts.each(func(t *trial) (err error) {
		if _, err = s.conn.Exec(ctx, strings.Join(writes, ";")); err == nil {
			t.written, err = t.run(ctx, s)
		}
		return err
	})
	return nil
}

// timePostgres returns a description of the server.
func (ts trials) timePostgres(ctx context.Context, root string, data *tpc.Data, o options) (description string, err error) {
	p, err := openPostgres(ctx, root, o.postgres, 1)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	if description, err = p.describe(ctx); err != nil {
		return "", err
	}
	log.Printf("loading %s", description)
	if err := data.LoadKeyed(ctx, p.conn); err != nil {
		return "", err
	}
	for _, statement := range []string{"VACUUM", fmt.Sprint("SET statement_timeout = ", o.timeout.Milliseconds())} {
		if _, err := p.conn.Exec(ctx, statement); err != nil {
			return "", err
		}
	}
	log.Print("timing PostgreSQL")
	ts.each(func(t *trial) (err error) {
		t.postgres, err = t.runHot(ctx, p, o.runs)
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == queryCanceled {
			log.Printf("query %d: PostgreSQL timed out", t.Number)
			t.postgres, t.timedOut = o.timeout, true
			return nil
		}
		return err
	})
	return description, ctx.Err()
}

// reportBesidePostgres prints the queries that both answered. Those that PostgreSQL did not finish count in no total.
func (ts trials) reportBesidePostgres(postgres string, o options) error {
	fmt.Printf("\nTarn in %s beside %s, in milliseconds.\n", strings.ToUpper(o.storage), postgres)
	fmt.Println("PostgreSQL has primary keys and no other index, is vacuumed and analyzed, and is always timed hot.")
	if o.storage == "bfs" {
		fmt.Println("Hot, Tarn reads cached columns. After a write, to one row of each table, it decodes the rows near that one again.")
	}
	if o.cold {
		fmt.Println("Cold is its first query after a restart, with nothing cached but by the operating system.")
	}
	fmt.Println()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "query\tPostgreSQL\tTarn hot\tPostgreSQL/Tarn\t")
	measures := []func(*trial) time.Duration{
		func(t *trial) time.Duration { return t.postgres },
		func(t *trial) time.Duration { return t.hot[onTarn] },
	}
	if o.storage == "bfs" {
		fmt.Fprint(table, "Tarn after a write\tPostgreSQL/Tarn\t")
		measures = append(measures, func(t *trial) time.Duration { return t.written })
	}
	if o.cold {
		fmt.Fprint(table, "Tarn cold\tPostgreSQL/Tarn\t")
		measures = append(measures, func(t *trial) time.Duration { return t.cold[onTarn] })
	}
	row := func(name, over string, summary func(of func(*trial) time.Duration) time.Duration) {
		postgres := summary(measures[0])
		fmt.Fprintf(table, "\n%s\t%s%.1f\t", name, over, postgres.Seconds()*1000)
		for _, measure := range measures[1:] {
			tarn := summary(measure)
			fmt.Fprintf(table, "%.1f\t%s%.2fx\t", tarn.Seconds()*1000, over, float64(postgres)/float64(tarn))
		}
	}
	right := slices.DeleteFunc(slices.Clone(ts), func(t *trial) bool { return t.err != nil })
	var finished trials
	for _, t := range right {
		over := ">"
		if !t.timedOut {
			finished, over = append(finished, t), ""
		}
		row(strconv.Itoa(t.Number), over, trials{t}.total)
	}
	if len(finished) > 0 {
		row("total", "", finished.total)
		row("geomean", "", finished.geometricMean)
	}
	fmt.Fprintln(table)
	if len(finished) < len(right) {
		fmt.Fprintf(table, "\nPostgreSQL timed out after %s on the %d queries marked >, which the total and the geomean leave out.\n", o.timeout, len(right)-len(finished))
	}
	return table.Flush()
}

func (ts trials) total(of func(*trial) time.Duration) (sum time.Duration) {
	for _, t := range ts {
		sum += of(t)
	}
	return sum
}
