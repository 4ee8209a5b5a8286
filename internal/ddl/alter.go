package ddl

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// alteration is an ALTER of a relation under way. Its actions run in the order written.
type alteration struct {
	*run
	draft  *schema.Relation // The definition so far. Nobody else is given this copy.
	stored *schema.Relation // The definition that the catalog has.
	// rewritten lists the columns with new values. Their foreign keys are tested last, since both sides may change.
	rewritten []schema.FieldID
}

func (r *run) alter(s *ast.Alter) error {
	if s.Kind == ast.DatabaseObject || s.Kind == ast.SchemaObject {
		return r.alterNamespace(s)
	}
	relation, err := r.find(s.Name, "relation", s.IfExists)
	switch {
	case relation == nil:
		return err
	case s.Kind != ast.TableObject && !s.Kind.Includes(kindOf(relation)):
		return wrongKind(s.Name, s.Kind)
	case relation.IndexOn != 0:
		return r.alterIndex(relation, s)
	}
	if err := r.lock(relation, txn.Exclusive); err != nil {
		return err
	}
	return r.change(relation, func(a *alteration) error {
		for _, action := range s.Actions {
			if err := a.apply(action, s.Name); err != nil {
				return err
			}
		}
		if len(a.draft.Columns) == 0 && relation.IsTable() {
			return errNoColumns.At(s.Name.Position())
		}
		return nil
	})
}

// change alters a relation that is locked.
func (r *run) change(relation *schema.Relation, edit func(*alteration) error) error {
	a := &alteration{run: r, draft: editable(relation), stored: relation}
	if err := edit(a); err != nil {
		return err
	}
	if err := a.flush(); err != nil || a.rewritten == nil {
		return err
	}
	return a.revalidate(a.stored, func(id schema.FieldID) bool { return slices.Contains(a.rewritten, id) })
}

// flush stores the draft, as must be done before rows are read or written under it.
func (a *alteration) flush() error {
	if a.draft.IsTable() {
		arrange(a.draft)
		arrangeDigests(a.draft, a.stored)
		listSelf(a.draft)
	}
	if reflect.DeepEqual(a.draft, a.stored) {
		return nil
	}
	if err := cmp.Or(a.checkPerSession(a.draft), checkPeriods(a.draft, a.stored)); err != nil {
		return err
	}
	next := editable(a.draft)
	err := a.redefine(a.stored, next)
	a.stored, *a.draft = next, *editable(next)
	return err
}

func (a *alteration) apply(action ast.AlterAction, name ast.Name) error {
	if handled, err := a.applyMore(action); handled {
		return at(name, err)
	}
	switch action := action.(type) {
	case *ast.Rename:
		if action.To.Name == a.draft.Name {
			return relationExists(action.To.Name, action.To)
		}
		if err := a.needCreateBeside(a.draft); err != nil {
			return err
		}
		a.draft.Name = action.To.Name
		return at(action.To, a.flush())
	case *ast.SetSchema:
		return at(action.Schema, a.setSchema(action.Schema))
	case *ast.SetOwner:
		return a.giveTo(action.Owner)
	case *ast.AlterSequence:
		return a.alterSequence(action, name)
	case *ast.RenameColumn:
		if a.draft.IsTable() || a.draft.View != nil {
			return a.renameColumn(action)
		}
	}
	if a.draft.View != nil {
		return wrongKind(name, ast.TableObject).WithDetail("ALTER can only rename or move a view, rename its columns, or change its owner or options.")
	} else if !a.draft.IsTable() {
		return wrongKind(name, ast.TableObject)
	}
	return a.applyToTable(action)
}

func (a *alteration) applyToTable(action ast.AlterAction) error {
	switch action := action.(type) {
	case *ast.AddColumn:
		return a.addColumn(action)
	case *ast.Redeclare:
		return a.redeclare(action.Column)
	case *ast.Restate:
		return a.restate(action)
	case *ast.DropColumn:
		return a.dropColumn(action)
	case *ast.SetColumnType:
		return a.retype(action)
	case *ast.SetDefault:
		i, missing := findColumn(a.draft, action.Column)
		if missing != nil {
			return missing
		}
		return a.setDefault(&a.draft.Columns[i], action.Default)
	case *ast.SetIdentity:
		return a.setIdentity(action)
	case *ast.SetNotNull:
		return a.setNotNull(action)
	case *ast.Tune:
		if action.Column.Name == "" {
			return nil
		} else if _, missing := findColumn(a.draft, action.Column); missing != nil {
			return missing
		}
		return nil
	case *ast.AddCheck:
		return a.constrain(nil, []ast.CheckDef{action.Check})
	case *ast.AddKey:
		return a.addKey(&action.Key, true)
	case *ast.AddForeignKey:
		return a.addForeignKey(&action.Key)
	case *ast.DropConstraint:
		return a.dropConstraint(action)
	case *ast.RenameConstraint:
		return a.renameConstraint(action)
	case *ast.ValidateConstraint:
		return a.validateConstraint(action.Name)
	case *ast.SetOptions:
		return a.applyOptions(a.draft, action.Options, action.Reset)
	case *ast.SetStorage:
		return stateStorage(a.draft, action.Storage.Name, action.Storage)
	case *ast.SetDistribution:
		return a.redistribute(&action.Distribution)
	case *ast.AlterPartitions:
		return a.alterPartitions(action)
	case *ast.SetRowSecurity:
		if action.Force {
			a.draft.ForceRowSecurity = action.On
		} else {
			a.draft.RowSecurity = action.On
		}
		return nil
	case *ast.Reorganize:
		if err := a.flush(); err != nil || a.draft.InBFS() { // BFS keeps its rows in order.
			return err
		}
		return a.Tables.Reorganize(a.ctx, a.tx, a.stored)
	}
	return sqlerr.Unsupported("the action %T", action)
}

func (a *alteration) setSchema(name ast.Ident) error {
	if a.draft.Temporary || a.isTemporarySchema(name.Name) {
		return sqlerr.Unsupported("moving a relation into or out of a temporary schema")
	}
	if isPart(a.draft) {
		return sqlerr.Unsupported("moving a sequence away from the table that owns it")
	}
	home, err := a.findSchema(name.Name, name, false)
	if err != nil {
		return err
	}
	if err := a.needCreate(home); err != nil {
		return err
	}
	a.draft.Schema = home.ID
	return a.flush()
}

func (a *alteration) columnExists(name ast.Ident) *sqlerr.Error {
	if a.draft.IndexOf(name.Name) < 0 {
		return nil
	}
	return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", name.Name, a.draft.Name).At(name.Position())
}

func (a *alteration) renameColumn(action *ast.RenameColumn) error {
	i, missing := findColumn(a.draft, action.Column)
	if missing != nil {
		return missing
	}
	if exists := a.columnExists(action.To); exists != nil {
		return exists
	}
	if a.draft.Columns[i].Name = action.To.Name; a.draft.View != nil {
		a.draft.View = new(*a.draft.View)
		a.draft.View.Renames = true
	}
	return nil
}

func (a *alteration) addColumn(action *ast.AddColumn) error {
	def := action.Column
	if exists := a.columnExists(def.Name); exists != nil {
		return a.skipIf(action.IfNotExists, exists)
	}
	if err := a.defineColumn(a.draft, def); err != nil {
		return err
	}
	if err := a.ownSequence(a.draft, def); err != nil {
		return err
	}
	if err := a.defineGenerated(a.draft, []ast.ColumnDef{def}); err != nil {
		return err
	}
	added := len(a.draft.Columns) - 1
	column := a.draft.Columns[added]
	a.draft.Columns[added].NotNull = false // Until the rows have their values.
	// Iceberg v2 cannot give old rows a value for a new field, so they are all written again.
	if column.Default != "" || column.Identity != "" || column.Generated != nil {
		if err := a.assign(def.Name.Name, &ast.Default{Pos: def.Name.Pos}); err != nil {
			return err
		}
	}
	var notNull []int
	if column.NotNull {
		notNull = []int{added}
	}
	return a.addColumnConstraints(notNull, action)
}

func (a *alteration) addColumnConstraints(notNull []int, action *ast.AddColumn) error {
	err := a.constrain(notNull, action.Checks)
	for i := 0; err == nil && i < len(action.Keys); i++ {
		err = a.addKey(&action.Keys[i], true)
	}
	for i := 0; err == nil && i < len(action.ForeignKeys); i++ {
		err = a.addForeignKey(&action.ForeignKeys[i])
	}
	return err
}

// assign fills a new column. No foreign key uses it yet, and the two sides of one may not match until the statement ends.
func (a *alteration) assign(column string, value ast.Expr) error {
	if err := a.flush(); err != nil {
		return err
	}
	alone := withValidChecks(a.stored)
	alone.ForeignKeys, alone.ReferencedBy = nil, nil
	return a.session.Assign(a.ctx, alone, column, value)
}

func (a *alteration) dropColumn(action *ast.DropColumn) error {
	i, missing := findColumn(a.draft, action.Column)
	if missing != nil {
		return a.skipIf(action.IfExists, missing)
	}
	table, field := a.draft, a.draft.Columns[i].ID
	if partitions(table, field) || slices.Contains(table.Distribution.Columns, field) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot drop column %q, which partitions or distributes table %q",
			action.Column.Name, table.Name).At(action.Column.Position())
	}
	if reader := generatedFrom(table, field); reader != "" {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop column %q, from which column %q is generated", action.Column.Name, reader).
			WithHint("Drop that one first.").At(action.Column.Position())
	}
	isField := func(id schema.FieldID) bool { return id == field }
	views, err := a.viewsUsing(table.ID, isField)
	if err != nil {
		return err
	}
	holders := slices.DeleteFunc(slices.Clone(views), func(user *schema.Relation) bool { return !isHolder(user) })
	if views, _, err = a.lockWithDependants(slices.DeleteFunc(views, isHolder)); err != nil {
		return err
	}
	others, err := a.describeAttachments(views)
	if err != nil {
		return err
	}
	others = slices.Concat(singleTableJoinIndexesUsing(table, field), policiesOn(table, isField), others)
	for _, holder := range holders {
		others = append(others, a.describePolicies(holder, usesColumns(table.ID, isField))...)
	}
	subject := "column " + parser.QuoteIdent(action.Column.Name) + " of " + a.describe(table)
	if err := a.allowCascade(action.Cascade, subject, views, others...); err != nil {
		return err
	}
	for _, holder := range holders {
		if err := a.dropPolicies(holder, usesColumns(table.ID, isField)); err != nil {
			return err
		}
	}
	table.Grants = withoutColumnGrants(table.Grants, isField)
	column := table.Columns[i]
	table.Columns = slices.Delete(table.Columns, i, i+1)
	if err := a.releaseSequences(column, action.Cascade); err != nil {
		return err
	}
	table.Checks = slices.DeleteFunc(table.Checks, func(c schema.Check) bool { return expressionUses(&c.Expression, field) })
	table.OrderBy = slices.DeleteFunc(table.OrderBy, func(key schema.SortKey) bool { return key.Column == field })
	table.DeclaredKeys = slices.DeleteFunc(table.DeclaredKeys, func(key schema.DeclaredKey) bool { return slices.Contains(key.Columns, field) })
	table.ForeignKeys = slices.DeleteFunc(table.ForeignKeys, func(key schema.ForeignKey) bool { return slices.Contains(key.Columns, field) })
	for _, index := range table.AllIndexes() {
		// Nobody is surprised to lose an index of this column alone.
		if index.Kind != schema.SingleTableJoin && indexUses(index, field) && !slices.Equal(keyFields(index), []schema.FieldID{field}) {
			a.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "index %q is dropped with column %q", index.Name, column.Name))
		}
	}
	if table.InBFS() && indexUses(table.Primary, field) {
		table.Primary = &schema.Index{}
	}
	table.Indexes = slices.DeleteFunc(table.Indexes, func(index schema.Index) bool { return indexUses(&index, field) })
	if err := a.releaseReferences(action.Cascade, subject); err != nil {
		return err
	}
	if err := a.dropRelations(views); err != nil {
		return err
	}
	// The table's own policies, defaults and checks may have used what went.
	now, err := a.Catalog.RelationByID(a.tx, table.ID)
	if err != nil {
		return err
	}
	lost := func(id schema.FieldID) bool { return table.IndexOfField(id) < 0 }
	table.Policies = slices.DeleteFunc(slices.Clone(now.Policies), func(p schema.Policy) bool { return policyUses(table, p, lost) })
	withoutCalls(table, isAmong(views))
	return nil
}
