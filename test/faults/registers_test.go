//go:build interop

package faults

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/test/faults/history"
)

// registers reads, writes and swaps values in both stores, each in a statement by itself. One key of each table is busy at a time.
type registers struct {
	journal[history.RegisterCall]
	steps  atomic.Int64
	latest sync.Map // A recent value of each key, for swaps to expect.
}

const (
	registerKeys     = 32
	stepsForRegister = 50
)

var registerTables = []string{"register_row", "register_column"}

func (*registers) setup() string {
	return fmt.Sprintf(`create table register_row (k int primary key, v int) with (orientation = row);
		create table register_column (k int, v int) with (orientation = column);
		insert into register_row select k - 1, 0 from generate_series(1, %d) k;
		insert into register_column select * from register_row`, registerKeys)
}

func (w *registers) step(c *client) {
	w.run(c, pick(c, history.Read, history.Read, history.Write, history.Swap))
}

func (w *registers) read(c *client) { w.run(c, history.Read) }

func (w *registers) run(c *client, action history.Action) {
	table, k := pick(c, registerTables...), w.steps.Add(1)/stepsForRegister%registerKeys
	call := history.RegisterCall{Key: fmt.Sprint(table, "/", k), Action: action, Value: c.round.unique()}
	call.Call = c.transact(oneStatement, func(ctx context.Context) (err error) {
		switch action {
		case history.Read:
			rows, _ := c.conn.Query(ctx, "select v from "+table+" where k = $1", k) // The rows have the error.
			call.Value, err = pgx.CollectExactlyOneRow(rows, pgx.RowTo[int])
			return err
		case history.Write:
			return c.changeOne(ctx, "update "+table+" set v = $2 where k = $1", k, call.Value)
		}
		latest, _ := w.latest.LoadOrStore(call.Key, 0)
		call.Old = latest.(int)
		tag, err := c.conn.Exec(ctx, "update "+table+" set v = $2 where k = $1 and v = $3", k, call.Value, call.Old)
		call.Swapped = tag.RowsAffected() > 0
		return err
	})
	if call.Outcome == history.Committed && (action != history.Swap || call.Swapped) {
		w.latest.Store(call.Key, call.Value)
	}
	w.add(call)
}

func (*registers) queries() map[string]string { return keyedQueries(registerTables) }

func (w *registers) check(final state) (anomalies []history.Anomaly) {
	values := map[string]int{}
	for _, table := range registerTables {
		if len(final[table]) != registerKeys {
			anomalies = append(anomalies, history.Anomaly{Kind: history.Garbage, Evidence: fmt.Sprint(table, " ends as ", final[table])})
		}
		for _, row := range final[table] {
			values[table+"/"+row[0]] = number(row[1])
		}
	}
	return append(anomalies, history.CheckRegisters(w.Calls, values)...)
}
