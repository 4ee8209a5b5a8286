package ddl

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// MaxForeignKeys is how many foreign keys a table may have.
const MaxForeignKeys = 256

// defineForeignKey adds a foreign key to a draft that is in the catalog, and locks the parent.
func (r *run) defineForeignKey(table *schema.Relation, def *ast.ForeignKeyDef) (err error) {
	if len(table.ForeignKeys) >= MaxForeignKeys {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a table can have at most %d foreign keys", MaxForeignKeys).At(def.Position())
	}
	if err := foreignKeyOverTime(table, def); err != nil {
		return err
	}
	parent, err := r.lockTableUsing(def.Parent, schema.References)
	switch {
	case err != nil:
		return err
	case parent.Materialized != nil:
		return wrongKind(def.Parent, ast.TableObject)
	case parent.ID == table.ID:
		parent = table
	}
	key := schema.ForeignKey{
		Name: def.Name, Parent: parent.ID, OnDelete: def.OnDelete, OnUpdate: def.OnUpdate,
		MatchFull: def.MatchFull, Deferrable: def.Deferrable, Deferred: def.Deferred, NotEnforced: def.NotEnforced,
	}
	if key.Columns, err = keyColumns(table, def.Columns, "foreign"); err != nil {
		return err
	}
	if len(def.ParentColumns) == 0 {
		if key.ParentColumns = primaryKeyFields(parent); key.ParentColumns == nil {
			return sqlerr.New(sqlerr.UndefinedObject, "table %q has no primary key to refer to", parent.Name).At(def.Parent.Position())
		}
	} else if key.ParentColumns, err = keyColumns(parent, def.ParentColumns, "referenced"); sqlerr.Is(err, sqlerr.DuplicateColumn) {
		return sqlerr.New(sqlerr.InvalidForeignKey, "a foreign key cannot refer to a column more than once").At(def.Parent.Position())
	} else if err != nil {
		return err
	}
	if slices.ContainsFunc(key.ParentColumns, func(id schema.FieldID) bool { return !r.scope.Rights.HasOnColumn(parent.Guard, id, schema.References) }) {
		return at(def.Parent, parent.Denied(schema.References))
	}
	if key.Name == "" {
		key.Name = chooseName(table, columnNames(table, key.Columns), "fkey", func(name string) bool { return hasConstraint(table, name) })
	} else if hasConstraint(table, key.Name) {
		return constraintExists(table, key.Name, def)
	}
	if err := checkReference(table, parent, key); err != nil {
		return at(def, err)
	}
	table.ForeignKeys = append(table.ForeignKeys, key)
	return at(def, refuseActionsOnGenerated(table))
}

// checkReference says why a foreign key cannot join two tables, if it cannot.
func checkReference(child, parent *schema.Relation, key schema.ForeignKey) error {
	switch {
	case child.Temporary != parent.Temporary:
		return sqlerr.New(sqlerr.InvalidTableDefinition, "a foreign key cannot join a temporary table and a permanent one")
	case parent.EmptiedOnCommit && !child.EmptiedOnCommit && !key.NotEnforced:
		return sqlerr.Unsupported("a foreign key from a table that keeps its rows to one with ON COMMIT DELETE ROWS")
	case len(key.Columns) != len(key.ParentColumns):
		return sqlerr.New(sqlerr.InvalidForeignKey, "foreign key %q has %d columns, but refers to %d", key.Name, len(key.Columns), len(key.ParentColumns))
	case !supports(parent, key):
		return sqlerr.New(sqlerr.InvalidForeignKey, "table %q has no unique key on just the columns that foreign key %q refers to", parent.Name, key.Name).
			WithHint("Add one, or declare the foreign key NOT ENFORCED.")
	}
	for i, field := range key.Columns {
		from, to := child.Columns[child.IndexOfField(field)], parent.Columns[parent.IndexOfField(key.ParentColumns[i])]
		if _, err := function.Resolve("=", []function.Arg{{Type: from.Type}, {Type: to.Type}}); err != nil || from.Type.IsFloat() != to.Type.IsFloat() {
			return sqlerr.New(sqlerr.DatatypeMismatch, "foreign key %q compares types that do not match", key.Name).
				WithDetail("Column %q has type %s, and column %q has type %s.", from.Name, from.Type, to.Name, to.Type)
		}
		if err := needOneCollation(key, from, to); err != nil {
			return err
		}
	}
	return nil
}

// supports reports whether a parent has the columns, and the unique index, that a foreign key needs.
func supports(parent *schema.Relation, key schema.ForeignKey) bool {
	if key.NotEnforced {
		return !slices.ContainsFunc(key.ParentColumns, func(field schema.FieldID) bool { return parent.IndexOfField(field) < 0 })
	}
	return firstIndex(parent, func(index *schema.Index) bool {
		fields := keyFields(index)
		return index.IsKey() && index.Kind != schema.SingleTableJoin &&
			len(fields) == len(key.ParentColumns) && sameSet(fields, key.ParentColumns)
	}) != nil
}

func (a *alteration) addForeignKey(def *ast.ForeignKeyDef) error {
	if err := a.defineForeignKey(a.draft, def); err != nil || def.NotEnforced {
		return err
	}
	if err := a.preferBFS(); err != nil || def.NotValid {
		return err
	}
	if err := a.flush(); err != nil {
		return err
	}
	return a.session.ValidateForeignKey(a.ctx, a.stored, a.stored.ForeignKeys[len(a.stored.ForeignKeys)-1].Name)
}

func parentsOf(table *schema.Relation) (parents []schema.ID) {
	for _, key := range table.ForeignKeys {
		parents = append(parents, key.Parent)
	}
	slices.Sort(parents)
	return slices.Compact(parents)
}

// listChild puts a child on a draft's list of them, or takes it off.
func listChild(parent *schema.Relation, child schema.ID, listed bool) {
	if !listed {
		parent.ReferencedBy = slices.DeleteFunc(parent.ReferencedBy, func(id schema.ID) bool { return id == child })
	} else if !slices.Contains(parent.ReferencedBy, child) {
		parent.ReferencedBy = append(parent.ReferencedBy, child)
	}
}

// listSelf does that for a table's references to itself, which followParents leaves alone.
func listSelf(table *schema.Relation) {
	listChild(table, table.ID, slices.Contains(parentsOf(table), table.ID))
}

// followParents stores again each parent whose foreign keys from a table have changed. Even where
// the list of children is the same, that keeps out a writer who knows only the old keys.
func (r *run) followParents(old, now *schema.Relation) error {
	to := func(table *schema.Relation, parent schema.ID) []schema.ForeignKey {
		return slices.DeleteFunc(slices.Clone(table.ForeignKeys), func(key schema.ForeignKey) bool { return key.Parent != parent })
	}
	for _, id := range parentsOf(&schema.Relation{ForeignKeys: slices.Concat(old.ForeignKeys, now.ForeignKeys)}) {
		keys := to(now, id)
		if id == now.ID || slices.EqualFunc(to(old, id), keys, func(a, b schema.ForeignKey) bool { return reflect.DeepEqual(a, b) }) {
			continue
		}
		parent, err := r.lockByID(id)
		if parent != nil {
			parent = editable(parent)
			listChild(parent, now.ID, len(keys) > 0)
			err = r.Catalog.UpdateRelation(r.ctx, r.tx, parent)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reference is a foreign key and the table that has it.
type reference struct {
	child *schema.Relation
	key   schema.ForeignKey
}

// referencesTo locks a table's children, and returns their foreign keys to it. Its own are those of the definition given.
func (r *run) referencesTo(parent *schema.Relation) (found []reference, err error) {
	children := []*schema.Relation{parent}
	for _, id := range parent.ReferencedBy {
		if id == parent.ID {
			continue
		}
		child, err := r.lockByID(id)
		if err != nil {
			return nil, err
		} else if child != nil {
			children = append(children, child)
		}
	}
	for _, child := range children {
		for _, key := range child.ForeignKeys {
			if key.Parent == parent.ID {
				found = append(found, reference{child, key})
			}
		}
	}
	return found, nil
}

func (r *run) describeReferences(references []reference) (names []string) {
	for _, ref := range references {
		names = append(names, fmt.Sprintf("constraint %s on %s", parser.QuoteIdent(ref.key.Name), r.describe(ref.child)))
	}
	return names
}

func withoutForeignKey(table *schema.Relation, name string) {
	table.ForeignKeys = slices.DeleteFunc(table.ForeignKeys, func(key schema.ForeignKey) bool { return key.Name == name })
}

// editChild changes the table that is stored under a reference's id.
func (r *run) editChild(ref reference, edit func(child *schema.Relation)) error {
	child, err := r.Catalog.RelationByID(r.tx, ref.child.ID)
	if err != nil {
		return err
	}
	child = editable(child)
	edit(child)
	return r.record(child)
}

// releaseReferences drops the foreign keys that the draft no longer supports, now that subject is gone, if cascade allows.
func (a *alteration) releaseReferences(cascade bool, subject string) error {
	broken, err := a.referencesTo(a.draft)
	if err != nil {
		return err
	}
	broken = slices.DeleteFunc(broken, func(ref reference) bool { return supports(a.draft, ref.key) })
	if err := a.allowCascade(cascade, subject, nil, a.describeReferences(broken)...); err != nil {
		return err
	}
	for _, ref := range broken {
		if ref.child == a.draft {
			withoutForeignKey(a.draft, ref.key.Name)
			continue
		}
		err := a.editChild(ref, func(child *schema.Relation) {
			withoutForeignKey(child, ref.key.Name)
			listChild(a.draft, child.ID, slices.Contains(parentsOf(child), a.draft.ID))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// revalidate tests again the foreign keys from and to a stored table that use any column for which changed is true.
func (r *run) revalidate(table *schema.Relation, changed func(schema.FieldID) bool) error {
	references, err := r.referencesTo(table)
	if err != nil {
		return err
	}
	references = slices.DeleteFunc(references, func(ref reference) bool { return !slices.ContainsFunc(ref.key.ParentColumns, changed) })
	for _, key := range table.ForeignKeys {
		listed := key.Parent == table.ID && slices.ContainsFunc(key.ParentColumns, changed)
		if !listed && slices.ContainsFunc(key.Columns, changed) {
			references = append(references, reference{table, key})
		}
	}
	for _, ref := range references {
		parent, err := r.lockByID(ref.key.Parent)
		if err == nil {
			err = checkReference(ref.child, parent, ref.key)
		}
		if err == nil && !ref.key.NotEnforced {
			err = r.session.ValidateForeignKey(r.ctx, ref.child, ref.key.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
