//go:build interop

package faults

import (
	"context"
	"fmt"
)

// doChore maintains or redefines one of the workloads' tables, in a way that must change none of their answers.
func doChore(c *client) {
	columns := pick(c, "list_column", "register_column", "savings", "ledger", "batch_column")
	keyed := pick(c, "list_row", "list_column", "register_row", "register_column")
	sql := pick(c,
		"vacuum "+columns,
		"vacuum list_column, register_column, savings",
		"vacuum full "+columns,
		"alter table "+columns+" reorganize",
		"analyze "+columns,
		fmt.Sprintf("drop index if exists %[1]s_%[2]d; create index %[1]s_%[2]d on %[1]s (k, v)", keyed, c.member),
		fmt.Sprintf("drop index if exists %s_%d", keyed, c.member),
		fmt.Sprintf("alter table %[1]s drop column if exists spare%[2]d; alter table %[1]s add column spare%[2]d int", keyed, c.member),
		fmt.Sprintf("drop table if exists copy%[1]d; create table copy%[1]d as select k, v from %[2]s", c.member, keyed),
	)
	c.transact(oneStatement, func(ctx context.Context) error {
		if err := c.exec(ctx, sql); err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
		return nil
	})
}
