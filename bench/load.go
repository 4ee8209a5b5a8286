package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/bench/tpc"
)

// loadCheck reads a column of each type, to show that a load stored what it was given.
const loadCheck = "SELECT count(*), sum(l_orderkey), sum(l_extendedprice), max(l_shipdate), count(DISTINCT l_shipmode) FROM "

// loader times loads of one CSV file.
type loader struct {
	table     tpc.Table
	path      string
	reference *tpc.DuckDB
	runs      int
}

func runLoad(ctx context.Context, s *server, o options) error {
	log.Printf("preparing lineitem at scale factor %g", o.scale)
	data, err := tpc.TPCH.Generate(ctx, o.scale, s.root)
	if err != nil {
		return err
	}
	l := loader{runs: o.runs, table: data.Tables[slices.IndexFunc(data.Tables, func(t tpc.Table) bool { return t.Name == "lineitem" })]}
	if l.reference, err = data.OpenParquet(ctx); err != nil {
		return err
	}
	defer l.reference.Close()
	return data.WithCSV(ctx, l.table, func(path string) error {
		l.path = path
		if err := s.start(ctx); err != nil {
			return err
		}
		stopWatching := watchMemory(s.PID())
		tarn, err := l.measure(ctx, "Tarn", s.conn)
		if err == nil {
			err = l.compareInferring(ctx, s)
		}
		fmt.Printf("Peak memory of the server and its workers: %s\n", stopWatching())
		if s.stop(); err != nil || o.postgres == "" {
			return err
		}
		conn, err := pgx.Connect(ctx, o.postgres)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		postgres, err := l.measure(ctx, "PostgreSQL", conn)
		if err == nil {
			fmt.Printf("Tarn loads %.2f times as fast as PostgreSQL.\n", float64(postgres)/float64(tarn))
		}
		return err
	})
}

func (l loader) measure(ctx context.Context, name string, conn *pgx.Conn) (time.Duration, error) {
	info, err := os.Stat(l.path)
	if err != nil {
		return 0, err
	}
	log.Printf("loading %s", name)
	var rows int64
	elapsed, err := median(l.runs, func() (elapsed time.Duration, err error) {
		rows, elapsed, err = l.once(ctx, conn)
		return elapsed, err
	})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	fmt.Printf("%s: %d rows in %s (median of %d runs)\n", name, rows, rate(rows, info.Size(), elapsed), l.runs)
	return elapsed, nil
}

// once times a COPY, with its commit, into a new table.
func (l loader) once(ctx context.Context, conn *pgx.Conn) (rows int64, elapsed time.Duration, err error) {
	table := "bench_" + strings.ToLower(rand.Text())
	if _, err := conn.Exec(ctx, l.table.Create(table)); err != nil {
		return 0, 0, err
	}
	defer func() {
		_, dropErr := conn.Exec(context.WithoutCancel(ctx), "DROP TABLE "+table)
		err = errors.Join(err, dropErr)
	}()
	start := time.Now()
	if rows, err = tpc.Copy(ctx, conn, table, l.path); err != nil {
		return 0, 0, err
	}
	elapsed = time.Since(start)
	got, err := tpc.Ask(ctx, conn, loadCheck+table)
	if err != nil {
		return 0, 0, err
	}
	return rows, elapsed, l.reference.Check(ctx, loadCheck+l.table.Name, got)
}
