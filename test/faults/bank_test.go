//go:build interop

package faults

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/test/faults/history"
)

// bank moves money among accounts in both stores. A ledger, a sequence and indexes of each kind must follow.
type bank struct {
	Transfers journal[history.Transfer]
	Audits    journal[history.Audit]
}

const accounts = 24

func accountTable(account int) string { return []string{"checking", "savings"}[account%2] }

func (*bank) setup() string {
	return fmt.Sprintf(`create table checking (id int primary key, balance bigint not null) with (orientation = row);
		create table savings (id int, balance bigint not null) with (orientation = column);
		create table ledger (serial bigserial, transfer int, account int, amount int) with (orientation = column);
		create index on checking (balance);
		create join index moved as select account, sum(amount) total from ledger group by account;
		insert into checking select id, 0 from generate_series(0, %[1]d, 2) id;
		insert into savings select id, 0 from generate_series(1, %[1]d, 2) id`, accounts-1)
}

func (w *bank) step(c *client) {
	if c.IntN(4) == 0 {
		w.read(c)
		return
	}
	t := history.Transfer{ID: c.round.unique(), From: c.IntN(accounts), Amount: 1 + c.IntN(100)}
	t.To = (t.From + 1 + c.IntN(accounts-1)) % accounts
	t.Call = c.transact(pick(c, readCommitted, repeatableRead), func(ctx context.Context) error {
		for _, change := range [][2]int{{t.From, -t.Amount}, {t.To, t.Amount}} {
			if err := c.changeOne(ctx, "update "+accountTable(change[0])+" set balance = balance + $2 where id = $1", change[0], change[1]); err != nil {
				return err
			}
		}
		return c.exec(ctx, "insert into ledger (transfer, account, amount) values ($1, $2, $3), ($1, $4, $5)", t.ID, t.From, -t.Amount, t.To, t.Amount)
	})
	w.Transfers.add(t)
}

// read takes one snapshot, either in one statement or in several. One of its queries can use the index, and one the join index.
func (w *bank) read(c *client) {
	level, queries := repeatableRead, []string{
		"select true, id, balance from checking where balance between -1000000 and 1000000",
		"select true, id, balance from savings",
		"select false, account, sum(amount) from ledger group by account",
	}
	if c.IntN(2) == 0 {
		level, queries = oneStatement, []string{queries[0] + " union all " + queries[1] + " union all " + queries[2]}
	}
	audit := history.Audit{Balances: map[int]int{}, Sums: map[int]int{}}
	audit.Call = c.transact(level, func(ctx context.Context) error {
		var isBalance bool
		var account, amount int
		for _, query := range queries {
			rows, _ := c.conn.Query(ctx, query) // The rows have the error.
			if _, err := pgx.ForEachRow(rows, []any{&isBalance, &account, &amount}, func() error {
				if isBalance {
					audit.Balances[account] += amount
				} else {
					audit.Sums[account] += amount
				}
				return nil
			}); err != nil {
				return err
			}
		}
		return nil
	})
	if audit.Outcome == history.Committed {
		w.Audits.add(audit)
	}
}

func (*bank) queries() map[string]string {
	return map[string]string{
		"balances": "select id, balance from checking union all select id, balance from savings order by 1",
		"ledger":   "select serial, transfer, account, amount from ledger order by 1",
	}
}

func (w *bank) check(final state) []history.Anomaly {
	balances, ledger := map[int]int{}, []history.Entry{}
	for _, row := range final["balances"] {
		balances[number(row[0])] += number(row[1])
	}
	for _, row := range final["ledger"] {
		ledger = append(ledger, history.Entry{Serial: number(row[0]), Transfer: number(row[1]), Account: number(row[2]), Amount: number(row[3])})
	}
	return history.CheckBank(w.Transfers.Calls, w.Audits.Calls, balances, ledger)
}
