package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/bench/breadth"
)

// breadthBench gives package breadth its servers.
type breadthBench struct{ breadth.Options }

func (b *breadthBench) addFlags(command *cobra.Command) {
	f := command.Flags()
	f.StringSliceVar(&b.Groups, "groups", nil, "files of bench/breadth/cases, without .cases (default: all)")
	f.StringVar(&b.Cases, "cases", "", "a regular expression for the names of cases; earlier changes that they rely on still run")
	f.StringSliceVar(&b.Interfaces, "via", nil, "interfaces, such as simple,flight (default: all)")
	f.StringSliceVar(&b.Sizes, "sizes", []string{"small", "large"}, "the sizes to run")
	f.Float64Var(&b.Scale, "scale", 1, "a factor for the large size")
	f.IntVar(&b.Runs, "runs", 3, "timed runs of a query, of which the median counts")
	f.BoolVar(&b.ByCPU, "by-cpu", false, "compare CPU times, for a machine that has other work")
}

func (b *breadthBench) run(ctx context.Context, s *server) (err error) {
	s.Flags = append(s.Flags, "--flight", "127.0.0.1:0")
	p := &breadthPostgres{root: s.root}
	defer func() { err = errors.Join(err, p.close()) }()
	return breadth.Run(ctx, b.Options, breadth.Peers{
		Tarn: breadthTarn{s}, Postgres: p, Scratch: s.root,
		OwnCPU: func() time.Duration { return treeCPU(os.Getpid(), nil) },
	})
}

type breadthTarn struct{ s *server }

func (t breadthTarn) Reset(ctx context.Context) error {
	t.s.stop()
	if err := os.RemoveAll(t.s.Data); err != nil {
		return err
	}
	return t.Start(ctx)
}

func (t breadthTarn) Start(ctx context.Context) error  { return t.s.start(ctx) }
func (t breadthTarn) Settle(ctx context.Context) error { return t.s.awaitSegments(ctx) }

func (t breadthTarn) Stop(context.Context) error {
	t.s.stop()
	return nil
}

func (t breadthTarn) CPU() time.Duration { return treeCPU(t.s.PID(), children()) }

func (t breadthTarn) Ports() breadth.Ports {
	return breadth.Ports{URL: t.s.URL("tarn"), HTTP: t.s.HTTPAddress, Flight: t.s.FlightAddress(), Program: t.s.Executable}
}

// breadthPostgres starts when a group first needs it.
type breadthPostgres struct {
	postgres
	root string
}

func (p *breadthPostgres) Reset(ctx context.Context) (err error) {
	if p.url == "" {
		if p.url, err = p.start(ctx, p.root, 0); err != nil {
			return err
		}
	}
	return p.exec(ctx, p.url, "DROP DATABASE IF EXISTS breadth WITH (FORCE)", "CREATE DATABASE breadth")
}

func (p *breadthPostgres) Settle(ctx context.Context) error {
	return p.exec(ctx, p.Ports().URL, "VACUUM ANALYZE", "CHECKPOINT")
}

func (p *breadthPostgres) exec(ctx context.Context, address string, statements ...string) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	return errors.Join((&target{name: "PostgreSQL", conn: conn}).exec(ctx, statements...), conn.Close(ctx))
}

func (p *breadthPostgres) data() string { return filepath.Join(p.scratch, "data") }

func (p *breadthPostgres) Stop(ctx context.Context) error {
	return p.owner.run(ctx, filepath.Join(p.bin, "pg_ctl"), "stop", "--wait", "--pgdata", p.data())
}

func (p *breadthPostgres) Start(ctx context.Context) error {
	address, err := url.Parse(p.url)
	if err != nil {
		return err
	}
	return p.owner.run(context.WithoutCancel(ctx), filepath.Join(p.bin, "pg_ctl"),
		"start", "--wait", "--pgdata", p.data(), "--log", p.data()+".log", "--options", "-p "+address.Port())
}

func (p *breadthPostgres) CPU() time.Duration {
	var pid int
	text, _ := os.ReadFile(filepath.Join(p.data(), "postmaster.pid"))
	if _, err := fmt.Sscan(string(text), &pid); err != nil {
		return 0
	}
	return treeCPU(pid, children())
}

func (p *breadthPostgres) Ports() breadth.Ports {
	return breadth.Ports{URL: strings.Replace(p.url, "/postgres?", "/breadth?", 1), Program: filepath.Join(p.bin, "psql")}
}
