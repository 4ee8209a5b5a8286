package dml

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// constraints tests rows against a table's NOT NULL and CHECK constraints.
type constraints struct {
	target plan.Target
	env    *types.Env
	frame  *rowexec.Frame
	checks []rowexec.Eval
}

func newConstraints(target plan.Target, env *types.Env) (*constraints, error) {
	c := &constraints{target: target, env: env, frame: rowexec.NewFrame(env)}
	for _, check := range target.Checks {
		eval, err := c.frame.Compile(check)
		if err != nil {
			return nil, err
		}
		c.checks = append(c.checks, eval)
	}
	return c, nil
}

// Validate tests stored rows, which it closes, against the target's constraints.
func Validate(ctx context.Context, target plan.Target, rows *dispatch.Rows, env *types.Env) error {
	defer rows.Close()
	c, err := newConstraints(target, env)
	if err != nil {
		return err
	}
	return rows.Each(ctx, func(b arrow.RecordBatch) error {
		_, err := c.test(b)
		return err
	})
}

// test returns the first fault that it finds, and its row.
func (c *constraints) test(rows arrow.RecordBatch) (int, error) {
	table := c.target.Table
	for i, column := range table.Columns {
		if values := rows.Column(i); column.NotNull && values.NullN() > 0 {
			row := 0
			for !values.IsNull(row) {
				row++
			}
			return row, c.violation(rows, row, sqlerr.NotNullViolation, "column %q of table %q cannot be null", column.Name, table.Name)
		}
	}
	if len(c.checks) == 0 {
		return 0, nil
	}
	load := c.loader(rows)
	for row := range int(rows.NumRows()) {
		load(row)
		for i, check := range c.checks {
			holds, err := check()
			if err != nil {
				return row, err
			}
			if !holds.IsNull() && !holds.Bool() {
				return row, c.violation(rows, row, sqlerr.CheckViolation, "a row of table %q breaks check constraint %q", table.Name, table.Checks[i].Name)
			}
		}
	}
	return 0, nil
}

// loader returns a function that puts in the frame the values of a row that the checks read.
func (c *constraints) loader(rows arrow.RecordBatch) func(row int) {
	var slots []*types.Value
	var readers []func(int) types.Value
	for i, column := range c.target.Row {
		if c.frame.Reads(column) {
			slots, readers = append(slots, c.frame.Slot(column)), append(readers, batch.Reader(column.Of, rows.Column(i)))
		}
	}
	return func(row int) {
		for i, read := range readers {
			*slots[i] = read(row)
		}
	}
}

func (c *constraints) violation(rows arrow.RecordBatch, row int, code sqlerr.Code, format string, args ...any) error {
	values := make([]string, len(c.target.Row))
	for i, column := range c.target.Row {
		values[i] = "null"
		if v := batch.Reader(column.Of, rows.Column(i))(row); !v.IsNull() {
			values[i] = fmt.Sprintf("%.64s", types.AppendText(nil, column.Of, v, c.env))
		}
	}
	return sqlerr.New(code, format, args...).WithDetail("The row is (%s).", strings.Join(values, ", "))
}
