package dml

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// constraints tests what a row must meet by itself: NOT NULL, CHECK, and having a partition.
type constraints struct {
	statement *statement
	table     *schema.Relation
	veiled    bool
	required  []int
	inputs    inputs
	checks    []rowexec.Eval
	partition rowexec.Eval // May be nil.
}

func newConstraints(s *statement, target *plan.Target) (*constraints, error) {
	c := &constraints{statement: s, table: target.Table, veiled: target.Veiled}
	for place, column := range c.table.Columns {
		if column.NotNull {
			c.required = append(c.required, place)
		}
	}
	var partition plan.Expr
	if paths := target.Paths; paths != nil && paths.Partitions != nil && !slices.ContainsFunc(paths.Indexes, computesPartition) {
		partition = paths.Partitions.ID()
	}
	evals, in, err := s.compileOver(target.Row, append(slices.Clone(target.Checks), partition)...)
	if err != nil {
		return nil, err
	}
	c.inputs, c.checks, c.partition = in, evals[:len(target.Checks)], evals[len(target.Checks)]
	return c, nil
}

func computesPartition(x *plan.Index) bool { return len(x.Keys) > 0 && x.Keys[0].Partition }

func (c *constraints) test(row []types.Value) error {
	for _, place := range c.required {
		if row[place].IsNull() {
			column := c.table.Columns[place].Name
			err := c.violation(row, sqlerr.NotNullViolation, "column %q of table %q cannot be null", column, c.table.Name)
			err.Column = column
			return c.statement.breaking(c.table, "", err)
		}
	}
	c.inputs.load(row)
	broken, err := c.evaluate()
	if broken != nil {
		return c.statement.breaking(c.table, broken.Name,
			c.violation(row, sqlerr.CheckViolation, "a row of table %q breaks check constraint %q", c.table.Name, broken.Name))
	}
	return err
}

// breaking makes err name a table and its constraint, which may have no name.
func (s *statement) breaking(t *schema.Relation, constraint string, err *sqlerr.Error) *sqlerr.Error {
	err.Table, err.Constraint = t.Name, constraint
	if home, _ := s.Catalog.SchemaByID(s.run.Txn, t.Schema); home != nil { // The violation matters more than a failure to name its place.
		err.Schema = home.Name
	}
	return err
}

func (c *constraints) evaluate() (broken *schema.Check, err error) {
	for i, check := range c.checks {
		holds, err := check()
		if err != nil {
			return nil, err
		}
		if !holds.IsNull() && !holds.Bool() {
			return &c.table.Checks[i], nil
		}
	}
	if c.partition != nil {
		_, err = c.partition()
	}
	return nil, err
}

// testBatch returns the first fault that it finds, and its row. It reads only the columns that it must.
func (c *constraints) testBatch(rows arrow.RecordBatch) (int, error) {
	at := c.suspect(rows)
	if at < 0 {
		return 0, nil
	}
	row := make([]types.Value, len(c.table.Columns))
	for i, column := range c.table.Columns {
		row[i] = batch.Reader(column.Type, rows.Column(i))(at)
	}
	return at, c.test(row)
}

// suspect returns a row that fails, or -1.
func (c *constraints) suspect(rows arrow.RecordBatch) int {
	for _, place := range c.required {
		for values, at := rows.Column(place), 0; values.NullN() > 0; at++ {
			if values.IsNull(at) {
				return at
			}
		}
	}
	if len(c.checks) == 0 && c.partition == nil {
		return -1
	}
	readers := make([]func(int) types.Value, len(c.inputs))
	for i, in := range c.inputs {
		readers[i] = batch.Reader(c.table.Columns[in.place].Type, rows.Column(in.place))
	}
	for at := range int(rows.NumRows()) {
		for i, read := range readers {
			*c.inputs[i].slot = read(at)
		}
		if broken, err := c.evaluate(); broken != nil || err != nil {
			return at
		}
	}
	return -1
}

func (c *constraints) violation(row []types.Value, code sqlerr.Code, format string, args ...any) *sqlerr.Error {
	return veil(c.veiled, sqlerr.New(code, format, args...).WithDetail("The row is (%s).", describe(c.table.Types(), row, c.statement.run.Env)))
}

// veil takes from an error the detail, which holds values, if the role could not read them.
func veil(veiled bool, e *sqlerr.Error) *sqlerr.Error {
	if veiled {
		e.Detail = ""
	}
	return e
}

// describe lists values for a message.
func describe(ts []types.Type, values []types.Value, env *types.Env) string {
	texts := make([]string, len(ts))
	for i, t := range ts {
		if texts[i] = "null"; !values[i].IsNull() {
			texts[i] = fmt.Sprintf("%.64s", types.AppendText(nil, t, values[i], env))
		}
	}
	return strings.Join(texts, ", ")
}
