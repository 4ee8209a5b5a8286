package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/bench/tpc"
)

// builtIn runs pgbench's own scripts on its own tables.
func (t *tactical) builtIn(ctx context.Context) error {
	var loads []time.Duration
	for _, server := range t.both() {
		log.Printf("pgbench -i, %s", server.name)
		start := time.Now()
		if _, err := t.pgbench.run(ctx, server, "", "-i", "-s", strconv.Itoa(t.scale)); err != nil {
			return err
		}
		loads = append(loads, time.Since(start))
	}
	if err := t.postgres.exec(ctx, "CHECKPOINT"); err != nil { // So that none falls in a run of either server.
		log.Print(err)
	}
	c := besidePostgres(fmt.Sprintf("pgbench at scale %d, after -i took Tarn %.1f s and PostgreSQL %.1f s", t.scale, loads[0].Seconds(), loads[1].Seconds()))
	defer c.print()
	for _, args := range []string{"-S -M simple", "-S -M prepared", "-b tpcb-like"} {
		if err := t.compare(ctx, c, args, workload{args: strings.Fields(args)}, t.clients...); err != nil {
			return err
		}
	}
	return nil
}

func (t *tactical) inserts(ctx context.Context) error {
	const create = "CREATE TABLE event (id bigint, account integer, amount numeric(12,2), note text)"
	if err := errors.Join(t.tarn.exec(ctx, create+" WITH (orientation = column)"), t.postgres.exec(ctx, create)); err != nil {
		return err
	}
	c := besidePostgres("Single-row inserts into an OFS table, and into a PostgreSQL table without indexes")
	defer c.print()
	return t.compare(ctx, c, "insert", workload{script: `\set id random(1, 1000000000)
\set account random(1, 100000)
INSERT INTO event VALUES (:id, :account, 19.99, 'paid by card')`}, t.clients...)
}

func (t *tactical) ranges(ctx context.Context) error {
	const purchasesEach = 10
	purchases := t.scale * 100_000
	for _, server := range t.both() {
		if err := server.exec(ctx,
			"CREATE TABLE client (id integer PRIMARY KEY, name text)",
			"CREATE TABLE purchase (id integer PRIMARY KEY, client integer, amount numeric(12,2))",
			fmt.Sprintf("INSERT INTO client SELECT n, 'client ' || n FROM generate_series(1, %d) n", purchases/purchasesEach),
			fmt.Sprintf("INSERT INTO purchase SELECT n, n::bigint * 7919 %% %d + 1, n %% 1000 FROM generate_series(1, %d) n", purchases/purchasesEach, purchases),
			"VACUUM ANALYZE client", "VACUUM ANALYZE purchase",
		); err != nil {
			return err
		}
	}
	c := besidePostgres(fmt.Sprintf("Keyed reads among %d rows", purchases))
	defer c.print()
	pick := fmt.Sprintf("\\set id random(1, %d)\n\\set last :id + 99\n", purchases-99)
	if err := t.compare(ctx, c, "100-row range", workload{script: pick +
		"SELECT id, client, amount FROM purchase WHERE id BETWEEN :id AND :last ORDER BY id"}, t.usualClients()); err != nil {
		return err
	}
	return t.compare(ctx, c, "two-table join", workload{script: pick +
		"SELECT c.name, p.amount FROM purchase p JOIN client c ON c.id = p.client WHERE p.id = :id"}, t.usualClients())
}

func (t *tactical) readsAfterUpdates(ctx context.Context) error {
	const rows = 1000
	read := workload{script: fmt.Sprintf("\\set id random(1, %d)\nSELECT visits FROM counter WHERE id = :id", rows)}
	passes := (t.updates + rows - 1) / rows
	c := besidePostgres(fmt.Sprintf("Point reads of %d rows, around %d updates of them", rows, passes*rows))
	defer c.print()
	for _, server := range t.both() {
		if err := server.exec(ctx, "CREATE TABLE counter (id integer PRIMARY KEY, visits bigint)",
			fmt.Sprintf("INSERT INTO counter SELECT n, 0 FROM generate_series(1, %d) n", rows), "ANALYZE counter"); err != nil {
			return err
		}
	}
	if err := t.compare(ctx, c, "before", read, t.usualClients()); err != nil {
		return err
	}
	var after []result
	for _, server := range t.both() { // Each is read straight after its own updates, with no time to tidy up.
		log.Printf("updating, %s", server.name)
		if err := server.exec(ctx, slices.Repeat([]string{"UPDATE counter SET visits = visits + 1"}, passes)...); err != nil {
			return err
		}
		results, err := t.alternate(ctx, "after", t.usualClients(), side{server, read})
		if err != nil {
			return err
		}
		after = append(after, results[0])
	}
	c.add("after", t.usualClients(), after[0], after[1])
	return nil
}

// joinIndex compares two tables of Tarn's that hold the same rows.
func (t *tactical) joinIndex(ctx context.Context) error {
	const columns, rowsAtOnce = "id bigint NOT NULL, account integer, amount numeric(12,2)", 5_000_000
	statements := []string{"CREATE TABLE lake (" + columns + ") WITH (orientation = column)", "CREATE TABLE keyed (" + columns + ", PRIMARY KEY (id))"}
	for _, table := range []string{"lake", "keyed"} {
		for first := 1; first <= t.rows; first += rowsAtOnce {
			statements = append(statements, fmt.Sprintf("INSERT INTO %s SELECT n, n %% 100000, n %% 1000 FROM generate_series(%d, %d) n", table, first, min(first+rowsAtOnce-1, t.rows)))
		}
	}
	log.Printf("loading two tables of %d rows", t.rows)
	if err := t.tarn.exec(ctx, statements...); err != nil {
		return err
	}
	log.Print("building the join index")
	start := time.Now()
	if err := t.tarn.exec(ctx, "CREATE JOIN INDEX lake_by_id AS SELECT id, account, amount FROM lake PRIMARY INDEX (id)"); err != nil {
		return err
	}
	built := time.Since(start)
	const lookup = "SELECT account, amount FROM %s WHERE id = %s"
	if plan, err := tpc.Ask(ctx, t.tarn.conn, "EXPLAIN "+fmt.Sprintf(lookup, "lake", "1")); err != nil || !strings.Contains(fmt.Sprint(plan), "lake_by_id") {
		return errors.Join(fmt.Errorf("the lookup does not use the join index: %v", plan), err)
	}
	on := func(table string) side {
		return side{t.tarn, workload{script: fmt.Sprintf("\\set id random(1, %d)\n"+lookup, t.rows, table, ":id")}}
	}
	c := comparison{first: "join index", second: "primary index", title: fmt.Sprintf(
		"Lookups among %d rows: of OFS by a non-unique join index, built in %.1f s, and of BFS by a unique primary index", t.rows, built.Seconds())}
	defer c.print()
	// The first pass of each fills the caches, which they share.
	for _, pass := range []string{"first pass", "second pass"} {
		results, err := t.alternate(ctx, pass, t.usualClients(), on("lake"), on("keyed"))
		if err != nil {
			return err
		}
		c.add(pass, t.usualClients(), results[0], results[1])
	}
	return nil
}
