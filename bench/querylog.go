package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// queryLog measures what the query log costs keyed reads, background work included: the same
// server runs them for a user who is logged, and for one who is not.
func (t *tactical) queryLog(ctx context.Context) error {
	if _, err := t.pgbench.run(ctx, t.tarn, "", "-i", "-s", strconv.Itoa(t.scale)); err != nil {
		return err
	}
	address, err := url.Parse(t.tarn.url)
	if err != nil {
		return err
	}
	password := rand.Text()
	address.User = url.UserPassword("unlogged", password)
	unlogged := &target{name: "Tarn, not logged", url: address.String(), pid: t.tarn.pid, conn: t.tarn.conn}
	if err := t.tarn.exec(ctx, "CREATE USER unlogged SUPERUSER PASSWORD '"+password+"'", "END QUERY LOGGING ON unlogged"); err != nil {
		return err
	}
	// Otherwise the first side would pay for filling the caches.
	if _, err := t.pgbench.measure(ctx, unlogged, workload{args: strings.Fields("-S -M prepared")}, t.usualClients(), t.seconds); err != nil {
		return err
	}
	c := &comparison{title: "Keyed reads with the query log on and off, after a run to warm up", first: "on", second: "off"}
	for _, args := range []string{"-S -M prepared", "-S -M simple"} {
		w := workload{args: strings.Fields(args)}
		results, err := t.alternate(ctx, args, t.usualClients(), side{t.tarn, w}, side{unlogged, w})
		if err != nil {
			return err
		}
		c.add(args, t.usualClients(), results[0], results[1])
	}
	c.print()
	return t.searchLog(ctx)
}

// searchLog times a query that reads all that those runs have left in the log.
func (t *tactical) searchLog(ctx context.Context) error {
	if err := t.tarn.exec(ctx, "FLUSH QUERY LOGGING WITH ALL"); err != nil {
		return err
	}
	var found, dropped int64
	began := time.Now()
	if err := t.tarn.conn.QueryRow(ctx, `SELECT count(*), (SELECT sum(DroppedRows)::bigint FROM DBC.QryLogStatusV)
		FROM DBC.QryLogV WHERE QueryText LIKE '%pgbench_accounts%'`).Scan(&found, &dropped); err != nil {
		return err
	}
	fmt.Printf("A search of the log by text found %d rows in %.2f s. It had dropped %d.\n", found, time.Since(began).Seconds(), dropped)
	return nil
}
