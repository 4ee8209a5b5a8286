package ddl

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// The actions of ON COMMIT that need work.
const (
	deleteRows = "delete rows"
	dropTable  = "drop"
)

func (r *run) isTemporarySchema(name string) bool {
	return name == catalog.TempSchemaAlias || name != "" && name == r.scope.TempSchema
}

// temporarySchema returns the session's own schema, making it if need be.
func (r *run) temporarySchema() (*catalog.Schema, error) {
	if r.scope.TempSchema == "" {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this session cannot have temporary relations")
	}
	if home, err := r.scope.Schema(catalog.TempSchemaAlias); home != nil || err != nil {
		return home, err
	}
	home := &catalog.Schema{Database: r.scope.Database.ID, Name: r.scope.TempSchema, Temporary: true}
	return home, r.Catalog.CreateSchema(r.ctx, r.tx, home)
}

// RunOnCommit carries out a temporary table's ON COMMIT action, and reports whether the table still exists.
func (e *Executor) RunOnCommit(ctx context.Context, tx *txn.Txn, id schema.ID, action string) (exists bool, err error) {
	table, err := e.Catalog.RelationByID(tx, id)
	if table == nil {
		return false, err
	}
	r := &run{Executor: e, ctx: ctx, tx: tx}
	if action == deleteRows {
		// A row table that this transaction left alone is empty already, and cached plans stay good.
		if table.InBFS() && !tx.Wrote(tree.Stem(table.Primary.Tree)) {
			return true, nil
		}
		return true, r.empty(table)
	}
	all, _, err := r.lockWithDependants([]*schema.Relation{table})
	if err != nil {
		return true, err
	}
	return false, r.dropRelations(all)
}

// DropTemporary drops a session's temporary schema and all that it holds.
func (e *Executor) DropTemporary(ctx context.Context, scope *catalog.Scope) error {
	home, err := scope.Schema(catalog.TempSchemaAlias)
	if home == nil {
		return err
	}
	return (&run{Executor: e, ctx: ctx, tx: scope.Txn}).discardSchemas([]*catalog.Schema{home})
}

// dropLeftTemporary drops the temporary schemas whose sessions have ended without doing so. It
// empties those whose sessions are cut off, and marks them, so that one which returns gets an error.
func (e *Executor) dropLeftTemporary(ctx context.Context, tx *txn.Txn, judge func(name string) (ended, cutOff bool)) error {
	databases, err := e.Catalog.Databases(tx)
	if err != nil {
		return err
	}
	var left, abandoned []*catalog.Schema
	for _, d := range databases {
		schemas, err := e.Catalog.Schemas(tx, d.ID)
		if err != nil {
			return err
		}
		for _, s := range slices.DeleteFunc(schemas, func(s *catalog.Schema) bool { return !s.Temporary }) {
			switch ended, cutOff := judge(s.Name); {
			case ended:
				left = append(left, s)
			case cutOff && !s.Abandoned:
				left, abandoned = append(left, s), append(abandoned, s)
			}
		}
	}
	err = (&run{Executor: e, ctx: ctx, tx: tx}).discardSchemas(left)
	for i := 0; err == nil && i < len(abandoned); i++ {
		err = e.Catalog.CreateSchema(ctx, tx, &catalog.Schema{Database: abandoned[i].Database, Name: abandoned[i].Name, Temporary: true, Abandoned: true})
	}
	return err
}
