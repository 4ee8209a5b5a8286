package dml

import (
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// upsert makes UPDATE ... ELSE INSERT atomic. The insert locks the keys that the update sought, unique or
// not. If a row with them has been written since the update looked, the statement must run again.
type upsert struct {
	table  *table
	places []int
	index  *index // Nil if the keys have none.
	ids    *finder
	inputs inputs
	agrees rowexec.Eval
}

func newUpsert(t *table, p *plan.Upsert) (*upsert, error) {
	evals, in, err := t.compileOver(t.target.Row, p.Agrees)
	if err != nil {
		return nil, err
	}
	u := &upsert{table: t, places: p.Places, inputs: in, agrees: evals[0]}
	if p.Index >= 0 {
		u.index, u.ids = t.indexes[p.Index], newFinder(t.indexes[p.Index].tree)
	}
	return u, nil
}

func (u *upsert) admit(row []types.Value) error {
	x, t := u.index, u.table
	u.inputs.load(row)
	switch agrees, err := u.agrees(); {
	case err != nil:
		return err
	case !agrees.Bool():
		return sqlerr.New(sqlerr.InvalidParameterValue, "the INSERT of an upsert must give the primary index the values that its UPDATE seeks")
	case x == nil:
		return u.admitUnindexed(row)
	}
	if err := x.planInsert(row); err != nil {
		return err
	}
	if err := t.locks.Key(x.tree.Key(x.keys, types.Null), ast.ForNoKeyUpdate); err != nil {
		return err
	}
	tx := t.run.Txn
	return u.ids.Read(tx.Latest(), tree.Span{Prefix: x.keys}, func(id []types.Value) (bool, error) {
		return true, tx.CheckUnchanged(x.tree.Key(x.keys, id[0]))
	})
}

// admitUnindexed has no entries to test. Upserts of the same keys take turns under one lock,
// and share a second, which remembers when the last of them committed.
func (u *upsert) admitUnindexed(row []types.Value) error {
	def, run := u.table.def, u.table.run
	sought := ofs.RowsLock(def.ID).Text("upsert")
	for _, place := range u.places {
		sought = keys.Append(sought, def.Columns[place].Type, row[place], keys.Order{})
	}
	if err := run.Txn.Lock(run.Ctx, sought.Text("turn"), txn.Exclusive); err != nil {
		return err
	}
	if err := run.Txn.CheckSharers(sought); err != nil {
		return err
	}
	return run.Txn.Lock(run.Ctx, sought, txn.Shared)
}
