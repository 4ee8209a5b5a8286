package rowexec

import (
	"github.com/tarn-db/tarn/internal/exec/rowlock"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

func (f *Frame) scan(n *plan.Scan, next step) step {
	if n.Table.System {
		return f.systemScan(n, next)
	}
	access := n.Access
	if access == nil {
		access = &plan.Access{Index: &plan.Index{Index: n.Table.Primary}}
	}
	if n.AsOf != 0 || access.Index.Index == nil || access.Fetch && !n.Table.InBFS() {
		panic(refuse("a scan of a column table here"))
	}
	var from txn.Reader
	columns := f.slotsOf(n.Columns)
	take := func(row []types.Value) (bool, error) {
		err := f.examine()
		if f.examined%stepRows == 0 { // One row stands for those around it.
			f.run.pace.Moved(stepRows * types.RowBytes(row))
		}
		if err == nil {
			columns.set(row)
			err = next()
		}
		return err == nil, err
	}
	fields, visit := n.Fields, take
	if access.Fetch {
		rows := f.reader(n.Table, n.Table.Primary, fields)
		fields, visit = []schema.FieldID{schema.RowIDField}, func(id []types.Value) (bool, error) {
			row, found, err := rows.Fetch(from, id[0])
			if found {
				return take(row)
			}
			if err == nil {
				err = sqlerr.New(sqlerr.DataCorrupted, "index %q has an entry for a row that table %q lacks", access.Index.Name, n.Table.Name)
			}
			return false, err
		}
	}
	entries := f.reader(n.Table, access.Index.Index, fields)
	spans := f.seeker(access, entries, func(s tree.Span) error { return entries.Read(from, s, visit) })
	return func() error {
		from = f.run.Txn.BeforeStatement()
		err := spans.seek(from)
		from = nil
		return err
	}
}

func (f *Frame) reader(t *schema.Relation, index *schema.Index, fields []schema.FieldID) *tree.Reader {
	if f.shallow {
		return nil
	}
	return f.trees.Tree(t, index).Reader(fields)
}

func (f *Frame) lock(n *plan.Lock, next step) step {
	for i := len(n.Rows) - 1; i >= 0; i-- {
		next = f.lockRow(n.Rows[i], next)
	}
	return next
}

func (f *Frame) lockRow(row plan.LockedRow, next step) step {
	id := f.Slot(row.ID)
	return func() error {
		if !id.IsNull() {
			got, err := rowlock.Lock(f.run.Ctx, f.run.Txn, row.Table, *id, row.Strength, row.Wait)
			if err != nil || !got {
				return err
			}
		}
		return next()
	}
}
