package dml

import (
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// upsert makes UPDATE ... ELSE INSERT atomic. The insert locks the keys that the update sought, unique or
// not. If a row with them has been written since the update looked, the statement must run again.
type upsert struct {
	index  *index
	ids    *finder
	inputs inputs
	agrees rowexec.Eval
}

func newUpsert(t *table, p *plan.Upsert) (*upsert, error) {
	evals, in, err := t.compileOver(t.target.Row, p.Agrees)
	if err != nil {
		return nil, err
	}
	x := t.indexes[p.Index]
	return &upsert{index: x, ids: newFinder(x.tree), inputs: in, agrees: evals[0]}, nil
}

func (u *upsert) admit(row []types.Value) error {
	x, t := u.index, u.index.table
	u.inputs.load(row)
	switch agrees, err := u.agrees(); {
	case err != nil:
		return err
	case !agrees.Bool():
		return sqlerr.New(sqlerr.InvalidParameterValue, "the INSERT of an upsert must give the primary index the values that its UPDATE seeks")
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
