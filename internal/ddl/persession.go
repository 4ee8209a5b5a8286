package ddl

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// A global temporary table is a definition that never has rows. A session's first write makes an instance of it in
// that session's temporary schema, and the table's name then means the instance, except to a definition.

// Instantiate gives a session its own instance of such a table, with the same columns, indexes and privileges.
func (e *Executor) Instantiate(ctx context.Context, s Session, id schema.ID) error {
	scope := s.Scope()
	r := &run{Executor: e, ctx: ctx, tx: scope.Txn, session: s, scope: scope}
	model, err := e.Catalog.RelationByID(r.tx, id)
	if model == nil {
		return err
	}
	home, err := r.temporarySchema()
	if err != nil {
		return err
	}
	table := editable(model)
	table.Schema, table.Name, table.Temporary, table.Retention = home.ID, model.InstanceName(), true, 0
	table.PerSession, table.InstanceOf = false, id
	for i := range table.Columns {
		table.Columns[i].OID, table.Columns[i].Owns = 0, nil // Every session draws from the same sequences.
	}
	for _, label := range table.Labels() {
		label.OID = 0
	}
	entry := bare(table)
	entry.Guard = table.Guard
	if err := e.Catalog.CreateRelation(ctx, r.tx, entry); err != nil {
		return err
	}
	table.ID = entry.ID
	uproot(table)
	if table.EmptiedOnCommit {
		s.OnCommit(table.ID, deleteRows)
	}
	return r.furnish(table)
}

// ownInstance returns the session's instance of a table, or nil.
func (r *run) ownInstance(table *schema.Relation) (*schema.Relation, error) {
	if !table.PerSession {
		return nil, nil
	}
	return r.scope.Find([]string{catalog.TempSchemaAlias, table.InstanceName()})
}

// dropOwnInstance drops that, if there is one.
func (r *run) dropOwnInstance(table *schema.Relation) error {
	instance, err := r.ownInstance(table)
	if instance == nil {
		return err
	}
	all, named, err := r.lockWithDependants([]*schema.Relation{instance})
	if err == nil {
		err = r.allowDrop(false, r.describe(table), all, named)
	}
	if err != nil {
		return err
	}
	return r.dropRelations(all)
}

func (r *run) dropSessionRows(s *ast.DropSessionRows) error {
	table, err := r.findAny(s.Name, "table", false)
	if err != nil {
		return err
	} else if !table.PerSession {
		return wrongKind(s.Name, "global temporary table")
	}
	return r.dropOwnInstance(table)
}

// tableToEmpty locks the table whose rows a name stands for.
func (r *run) tableToEmpty(name ast.Name) (*schema.Relation, error) {
	table, err := r.findUsing(name, schema.Truncate)
	if err != nil {
		return nil, err
	}
	if instance, err := r.ownInstance(table); err != nil {
		return nil, err
	} else if instance != nil {
		return instance, r.lock(instance, txn.Exclusive)
	}
	return table, r.lockAsTable(table, name)
}

// checkPerSession refuses a definition that its instances could not follow.
func (r *run) checkPerSession(table *schema.Relation) error {
	if !table.PerSession {
		return nil
	}
	if len(table.ForeignKeys)+len(table.ReferencedBy) > 0 {
		return sqlerr.Unsupported("a foreign key to or from a global temporary table")
	}
	dependants, err := r.Catalog.Dependants(r.tx, table.ID)
	if slices.ContainsFunc(dependants, func(d *schema.Relation) bool { return d.InstanceOf != 0 }) {
		return sqlerr.New(sqlerr.ObjectInUse, "a session has its own rows of global temporary table %q", table.Name).
			WithHint("Each must end, or run DROP TEMPORARY TABLE, before the definition can change.")
	}
	return err
}
