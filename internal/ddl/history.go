package ddl

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// NoHistory refuses what needs the past of a BFS table.
func NoHistory(what string, table *schema.Relation) *sqlerr.Error {
	return sqlerr.Unsupported("%s for a row table", what).WithDetail("BFS keeps no history of table %q.", table.Name)
}

// restore gives a table the rows, columns and checks of an earlier time, as a new version.
// It keeps its keys and indexes, which those rows must satisfy.
func (r *run) restore(s *ast.Restore) error {
	table, err := r.lockTable(s.Table)
	if err != nil {
		return err
	}
	if table.Materialized != nil {
		return wrongKind(s.Table, ast.TableObject)
	} else if table.InBFS() {
		return NoHistory("RESTORE", table).At(s.Table.Position())
	}
	when, err := r.session.ResolveAsOf(r.ctx, table, &s.AsOf)
	if err != nil {
		return err
	}
	then, err := r.Catalog.RelationByID(r.tx.At(when), table.ID)
	if err != nil {
		return at(s.AsOf, err)
	} else if then == nil {
		return at(s.AsOf, sqlerr.New(sqlerr.InvalidParameterValue, "table %q did not exist at that time", table.Name))
	}
	restored := editable(table)
	restored.Columns, restored.Checks, restored.OrderBy = slices.Clone(then.Columns), then.Checks, then.OrderBy
	restored.PartitionBy, restored.Partitioning = then.PartitionBy, then.Partitioning
	for _, c := range table.Columns {
		if i := restored.IndexOfField(c.ID); i >= 0 {
			restored.Columns[i].Owns, restored.Columns[i].Comment = c.Owns, c.Comment
		}
	}
	lost := func(id schema.FieldID) bool {
		i, j := table.IndexOfField(id), restored.IndexOfField(id)
		return i < 0 || j < 0 || table.Columns[i].Type != restored.Columns[j].Type
	}
	if slices.ContainsFunc(table.Distribution.Columns, lost) {
		restored.Distribution = then.Distribution
	}
	if err := r.refuseLostKeys(table, lost); err != nil {
		return err
	}
	if names := policiesOn(table, lost); names != nil {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "restoring table %q would break a policy", table.Name).
			WithDetail("%s", lines(names, "%s uses a column that was missing or of another type then")).WithHint("Drop it first.")
	}
	restored.Grants = withoutColumnGrants(table.Grants, lost)
	if err := refuseActionsOnGenerated(restored); err != nil {
		return err
	}
	broken, err := r.viewsUsing(table.ID, lost)
	if err != nil {
		return err
	} else if len(broken) > 0 {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "restoring table %q would break a view or a join index", table.Name).
			WithDetail("%s", r.list(broken, "%s uses a column that was missing or of another type then")).
			WithHint("Drop it first.")
	}
	var notNull []int
	if key := primaryKey(restored); key != nil {
		notNull = restored.PlacesOf(key.Columns())
	}
	for _, i := range notNull {
		restored.Columns[i].NotNull = true
	}
	return r.revive(restored, func() error {
		if err := r.Tables.Restore(r.ctx, r.tx, restored, when); err != nil || len(notNull) == 0 {
			return err
		}
		return r.validate(restored, notNull, nil)
	})
}

// refuseLostKeys fails if an index or a key, the table's own or a child's, uses a column for which lost is true.
func (r *run) refuseLostKeys(table *schema.Relation, lost func(schema.FieldID) bool) error {
	references, err := r.referencesTo(table)
	if err != nil {
		return err
	}
	names := r.describeReferences(slices.DeleteFunc(references, func(ref reference) bool { return !slices.ContainsFunc(ref.key.ParentColumns, lost) }))
	for _, index := range table.AllIndexes() {
		if slices.ContainsFunc(table.Columns, func(c schema.Column) bool { return indexUses(index, c.ID) && lost(c.ID) }) {
			names = append(names, "index "+index.Name)
		}
	}
	for _, key := range table.ForeignKeys {
		if slices.ContainsFunc(key.Columns, lost) {
			names = append(names, "constraint "+key.Name)
		}
	}
	for _, key := range table.DeclaredKeys {
		if slices.ContainsFunc(key.Columns, lost) {
			names = append(names, "constraint "+key.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "restoring table %q would break a key or an index", table.Name).
		WithDetail("%s", lines(names, "%s uses a column that was missing or of another type then")).WithHint("Drop it first.")
}

// revive stores an OFS table to which bringRows brings rows from the past, indexes them, and tests its foreign keys.
func (r *run) revive(table *schema.Relation, bringRows func() error) error {
	if err := r.forgetLostSequences(table); err != nil {
		return err
	}
	uproot(table)
	planted, err := r.plant(table)
	if err != nil {
		return err
	}
	if err := r.record(table); err != nil {
		return err
	}
	if err := bringRows(); err != nil {
		return err
	}
	if len(planted) > 0 {
		if err := r.session.BuildIndexes(r.ctx, table, planted); err != nil {
			return err
		}
	}
	if err := r.rebuildJoinIndexes(table.ID, nil); err != nil {
		return err
	}
	return r.revalidate(table, func(schema.FieldID) bool { return true })
}

// reattach gives an undropped table its indexes again, and the foreign keys whose parents still suit them.
func (r *run) reattach(dropped *schema.Relation) error {
	dropped, err := r.withoutLostAccess(dropped)
	if err != nil {
		return err
	}
	if err := r.Catalog.UpdateRelation(r.ctx, r.tx, bare(dropped)); err != nil { // It has no trees, names or parents yet.
		return err
	}
	table := editable(dropped)
	table.ReferencedBy, table.JoinIndexes = nil, nil
	table.Indexes = slices.DeleteFunc(table.Indexes, func(index schema.Index) bool { return index.Kind == schema.SingleTableJoin })
	if len(dropped.JoinIndexes) > 0 || len(table.Indexes) < len(dropped.Indexes) {
		r.notify(sqlerr.New(sqlerr.Warning, "table %q comes back without its join indexes", table.Name).WithHint("Create them again."))
	}
	for _, key := range dropped.ForeignKeys {
		if key.Parent == table.ID {
			continue
		}
		if parent, err := r.lockByID(key.Parent); err != nil {
			return err
		} else if parent == nil || checkReference(table, parent, key) != nil {
			withoutForeignKey(table, key.Name)
			r.notify(sqlerr.New(sqlerr.Warning, "table %q comes back without foreign key %q, since what that referred to is gone", table.Name, key.Name))
		}
	}
	listSelf(table)
	return r.revive(table, func() error { return r.Tables.Alter(r.ctx, r.tx, table) })
}

// undrop brings back the table last dropped under a name, from the first schema on the path that had one.
func (r *run) undrop(s *ast.Undrop) error {
	homes, err := r.schemasFor(s.Table)
	if err != nil {
		return err
	}
	for _, home := range homes {
		dropped, err := r.Catalog.LastDropped(r.tx, home, s.Table.Last())
		if err != nil {
			return err
		}
		// Judged by the clock, so that the answer does not depend on when purging ran.
		if dropped == nil || catalog.Present(r.tx).Sub(dropped.At) >= dropped.Relation.Retention {
			continue
		}
		if err := cmp.Or(r.needOwner(dropped.Relation), r.needCreate(home)); err != nil {
			return at(s.Table, err)
		}
		if dropped.Relation.InBFS() {
			return NoHistory("UNDROP", dropped.Relation).At(s.Table.Position())
		}
		table, err := r.Catalog.Undrop(r.ctx, r.tx, dropped.Relation.ID, home.ID)
		if sqlerr.Is(err, sqlerr.DuplicateTable) {
			return relationExists(s.Table.Last(), s.Table).WithHint("Rename it, then undrop the table.")
		} else if err != nil {
			return err
		}
		return r.reattach(table)
	}
	return sqlerr.New(sqlerr.UndefinedTable, "no dropped table named %q is kept", dotted(s.Table)).
		WithDetail("A dropped table is kept for as long as its retention.").At(s.Table.Position())
}

// schemasFor returns the schemas in which a name is sought.
func (r *run) schemasFor(name ast.Name) ([]*catalog.Schema, error) {
	qualifier, _, err := r.scope.Split(name.Parts)
	if err != nil {
		return nil, at(name, err)
	}
	if qualifier == "" {
		return r.scope.Path()
	}
	home, err := r.findSchema(qualifier, name, false)
	return []*catalog.Schema{home}, err
}

// withoutLostAccess prepares a dropped table to return. It has no grants, since a REVOKE
// could not reach them meanwhile, and it is the current role's if its owner is gone.
func (r *run) withoutLostAccess(dropped *schema.Relation) (*schema.Relation, error) {
	table := *dropped
	if len(table.Grants) > 0 {
		r.notify(sqlerr.New(sqlerr.Warning, "table %q comes back without its grants", table.Name).WithHint("Grant them again."))
	}
	table.Guard, table.Policies = schema.Guard{Owner: r.scope.Rights.Role}, nil
	if owner, err := r.Catalog.RoleByID(r.tx, dropped.Owner); err != nil {
		return nil, err
	} else if owner != nil {
		table.Owner = owner.ID
	}
	whole := true
	for _, source := range (&schema.Relation{Policies: dropped.Policies}).Sources() {
		found, err := r.Catalog.RelationByID(r.tx, source.Relation)
		if err != nil {
			return nil, err
		}
		whole = whole && found != nil && !slices.ContainsFunc(source.Columns, func(c schema.SourceColumn) bool { return c.Used && found.IndexOfField(c.ID) < 0 })
	}
	if whole {
		table.Policies = dropped.Policies
	} else {
		r.notify(sqlerr.New(sqlerr.Warning, "table %q comes back without its policies, since what they read is gone", table.Name))
	}
	return &table, r.Catalog.LockRole(r.ctx, r.tx, table.Owner, txn.Shared)
}
