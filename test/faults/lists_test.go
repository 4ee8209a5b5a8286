//go:build interop

package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/test/faults/history"
)

// lists appends to and reads lists in both stores. A few keys are busy at a time, and then rest for good.
type lists struct {
	journal[history.ListTxn]
	steps atomic.Int64
}

const (
	busyLists    = 4 // In each table.
	stepsForList = 40
)

var listTables = []string{"list_row", "list_column"}

func (*lists) setup() string {
	return `create table list_row (k int primary key, v text) with (orientation = row);
		create table list_column (k int primary key, v text) with (orientation = column)`
}

func (w *lists) step(c *client) {
	switch c.IntN(5) {
	case 0:
		w.run(c, oneStatement, c.IntN(2) == 0)
	case 1: // With no read among them, these keep to snapshot isolation too.
		w.run(c, readCommitted, true, true)
	default:
		appends := make([]bool, 2+c.IntN(3))
		for i := range appends {
			appends[i] = c.IntN(5) < 2
		}
		w.run(c, repeatableRead, appends...)
	}
}

func (w *lists) read(c *client) { w.run(c, repeatableRead, false, false, false, false) }

// run makes a transaction with a step for each of appends: an append, or else a read.
func (w *lists) run(c *client, level isolation, appends ...bool) {
	var txn history.ListTxn
	txn.Call = c.transact(level, func(ctx context.Context) (err error) {
		var table string
		var k int
		for i := 0; i < len(appends) && err == nil; i++ {
			if i == 0 || c.IntN(4) != 0 { // The same key again may show a lost update.
				table, k = pick(c, listTables...), int(w.steps.Add(1)/stepsForList)+c.IntN(busyLists)
			}
			step := history.Step{Key: fmt.Sprint(table, "/", k)}
			if appends[i] {
				step.Append = c.round.unique()
				err = c.changeOne(ctx, "insert into "+table+" as t values ($1, $2) on conflict (k) do update set v = t.v || excluded.v", k, fmt.Sprint(" ", step.Append))
			} else if step.Read, err = readList(ctx, c.conn, table, k); err != nil {
				break
			}
			txn.Steps = append(txn.Steps, step)
		}
		return err
	})
	w.add(txn)
}

func readList(ctx context.Context, conn *pgx.Conn, table string, k int) ([]int, error) {
	rows, _ := conn.Query(ctx, "select v from "+table+" where k = $1", k) // The rows have the error.
	text, err := pgx.CollectExactlyOneRow(rows, pgx.RowTo[string])
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return parseList(text), err
}

func parseList(text string) (list []int) {
	for word := range strings.FieldsSeq(text) {
		list = append(list, number(word))
	}
	return list
}

func (*lists) queries() map[string]string { return keyedQueries(listTables) }

func keyedQueries(tables []string) map[string]string {
	queries := map[string]string{}
	for _, table := range tables {
		queries[table] = "select k, v from " + table + " order by k"
	}
	return queries
}

func (w *lists) check(final state) []history.Anomaly {
	values := map[string][]int{}
	for _, table := range listTables {
		for _, row := range final[table] {
			key := table + "/" + row[0]
			values[key] = append(values[key], parseList(row[1])...)
		}
	}
	return history.CheckLists(w.Calls, values)
}
