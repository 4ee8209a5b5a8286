//go:build interop

package faults

import (
	"context"
	"fmt"

	"github.com/tarn-db/tarn/test/faults/history"
)

// batches is one register whose value is in every row of a large table in each store, so that each write is a bulk one.
type batches struct {
	journal[history.RegisterCall]
}

const (
	columnBatch = 10_500 // More than goes to a delta.
	rowBatch    = 600
	wideRow     = 8000 // A batch of these is ingested as a file.

	// batchQuery gives the value, and whether all rows are there and have it.
	batchQuery = `select b.v, c.n = %d and r.n = %d and c.low = b.v and c.high = b.v and r.low = b.v and r.high = b.v from batch b,
		(select count(*) n, min(v) low, max(v) high from batch_column) c, (select count(*) n, min(v) low, max(v) high from batch_row) r`
)

func fillColumns(value int) string {
	return fmt.Sprintf("insert into batch_column (k, v) select k, %d from generate_series(1, %d) k", value, columnBatch)
}

func fillRows(value, width int) string {
	return fmt.Sprintf("insert into batch_row (k, v, filler) select k, %d, repeat('x', %d) from generate_series(1, %d) k", value, width, rowBatch)
}

func (*batches) setup() string {
	return `create table batch (k int primary key, v int);
		create table batch_row (k int primary key, v int, filler text) with (orientation = row);
		create table batch_column (k int, v int) with (orientation = column, retention = '0 seconds');
		insert into batch values (0, 0);` + fillRows(0, 1) + ";" + fillColumns(0)
}

func (w *batches) step(c *client) {
	call := history.RegisterCall{Key: "batch", Action: history.Write, Value: c.round.unique()}
	replace := func(table, fill string) string {
		return pick(c, fmt.Sprintf("update %s set v = %d", table, call.Value), "delete from "+table+";"+fill, "truncate "+table+";"+fill)
	}
	call.Call = c.transact(readCommitted, func(ctx context.Context) error {
		// On a busy machine each takes seconds, and a queue of them would seem stuck.
		return c.exec(ctx, fmt.Sprintf("set local lock_timeout = '4s'; update batch set v = %d; %s; %s", call.Value,
			replace("batch_column", fillColumns(call.Value)), replace("batch_row", fillRows(call.Value, pick(c, 1, 1, 1, wideRow)))))
	})
	if w.add(call); c.connect() {
		w.read(c)
	}
}

func (w *batches) read(c *client) {
	call, whole := history.RegisterCall{Key: "batch", Action: history.Read}, false
	call.Call = c.transact(oneStatement, func(ctx context.Context) error {
		return c.conn.QueryRow(ctx, w.queries()["batch"]).Scan(&call.Value, &whole)
	})
	if w.add(call); call.Outcome == history.Committed && !whole {
		c.round.fail(history.Anomaly{Kind: history.PartialCommit, Evidence: fmt.Sprint("the batch's rows disagree in ", call)})
	}
}

func (*batches) queries() map[string]string {
	return map[string]string{"batch": fmt.Sprintf(batchQuery, columnBatch, rowBatch)}
}

func (w *batches) check(final state) []history.Anomaly {
	rows := final["batch"]
	if len(rows) != 1 || rows[0][1] != "t" {
		return []history.Anomaly{{Kind: history.PartialCommit, Evidence: fmt.Sprint("the batch's final rows disagree: ", rows)}}
	}
	return history.CheckRegisters(w.Calls, map[string]int{"batch": number(rows[0][0])})
}
