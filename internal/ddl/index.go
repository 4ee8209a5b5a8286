package ddl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// MaxIndexes is how many keys, indexes and single-table join indexes a table may have.
const MaxIndexes = 256

var partitionKey = schema.IndexKey{Partition: true, Type: partition.IDType}

func isConstraint(index *schema.Index) bool {
	return index.Kind == schema.PrimaryKey || index.Kind == schema.UniqueConstraint
}

// isPrimaryIndex reports whether an index comes from the table's distribution, and from no key.
func isPrimaryIndex(table *schema.Relation, index *schema.Index) bool {
	return index.Kind == schema.UniquePrimaryIndex || index == table.Primary && !index.Unique
}

func firstIndex(table *schema.Relation, matches func(*schema.Index) bool) *schema.Index {
	all := table.AllIndexes()
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}

func findIndex(table *schema.Relation, name string) *schema.Index {
	return firstIndex(table, func(index *schema.Index) bool { return index.Name == name })
}

func primaryKey(table *schema.Relation) *schema.Index {
	return firstIndex(table, func(index *schema.Index) bool { return index.StatedKind() == schema.PrimaryKey })
}

// keyFields returns the columns of an index's keys, with 0 for an expression.
func keyFields(index *schema.Index) (fields []schema.FieldID) {
	for _, key := range index.Keys {
		if !key.Partition {
			fields = append(fields, key.Column)
		}
	}
	return fields
}

func columnKeys(table *schema.Relation, fields []schema.FieldID) (keys []schema.IndexKey) {
	for _, field := range fields {
		keys = append(keys, schema.IndexKey{Column: field, Type: table.Columns[table.IndexOfField(field)].Type})
	}
	return keys
}

// indexExpressions returns an index's computed keys and its condition.
func indexExpressions(index *schema.Index) (all []*schema.Expression) {
	for _, key := range index.Keys {
		if key.Expression != nil {
			all = append(all, key.Expression)
		}
	}
	if index.Where != nil {
		all = append(all, index.Where)
	}
	return all
}

func indexUses(index *schema.Index, field schema.FieldID) bool {
	return slices.Contains(keyFields(index), field) || slices.Contains(index.Include, field) ||
		slices.ContainsFunc(indexExpressions(index), func(e *schema.Expression) bool { return expressionUses(e, field) })
}

func appendIndex(table *schema.Relation, index schema.Index) error {
	if len(table.Indexes) >= MaxIndexes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a table can have at most %d indexes", MaxIndexes)
	}
	table.Indexes = append(table.Indexes, asSecondary(index))
	return nil
}

// withoutIndex takes an index from a draft. If that held the rows, [arrange] finds them another.
func withoutIndex(table *schema.Relation, name string) {
	if table.InBFS() && table.Primary.Name == name {
		table.Primary = &schema.Index{}
	}
	table.Indexes = slices.DeleteFunc(table.Indexes, func(index schema.Index) bool { return index.Name == name })
}

// addIndex builds an index of a table that is locked, and saves the table.
func (r *run) addIndex(table *schema.Relation, index schema.Index) error {
	return r.change(table, func(a *alteration) error { return appendIndex(a.draft, index) })
}

// bindIndex returns the index that a definition describes, as yet without a tree or a chosen name.
func (r *run) bindIndex(table *schema.Relation, def *ast.KeyDef) (index schema.Index, err error) {
	index = schema.Index{Name: def.Name, Kind: schema.IndexKind(def.Kind), Unique: def.Unique, NullsNotDistinct: def.Unique && def.NullsNotDistinct}
	if err := checkIndexOptions(def.Options); err != nil {
		return index, err
	}
	if len(def.Keys)+len(def.Include) > MaxKeyColumns {
		return index, sqlerr.New(sqlerr.TooManyColumns, "an index can have at most %d columns", MaxKeyColumns).At(def.Position())
	}
	for _, written := range def.Keys {
		key := schema.IndexKey{Descending: written.Descending, NullsFirst: written.NullsFirst}
		if written.Expr != nil {
			key.Expression, key.Type, err = r.bindIndexExpression(table, written.Expr, false)
		} else {
			var others []schema.FieldID
			if isConstraint(&index) { // An index may repeat a column.
				others = keyFields(&index)
			}
			var column schema.Column
			column, err = keyColumn(table, written.Column, "index", others)
			key.Column, key.Type = column.ID, column.Type
		}
		if err == nil {
			err = checkKeyCollation(written, key.Type)
		}
		if err != nil {
			return index, err
		}
		index.Keys = append(index.Keys, key)
	}
	for _, name := range def.Include {
		i, missing := findColumn(table, name)
		if missing != nil {
			return index, missing
		}
		index.Include = append(index.Include, table.Columns[i].ID)
	}
	if def.Where != nil {
		index.Where, _, err = r.bindIndexExpression(table, def.Where, true)
	}
	return index, err
}

func (r *run) bindIndexExpression(table *schema.Relation, e *ast.StoredExpr, condition bool) (*schema.Expression, types.Type, error) {
	columns, t, err := r.session.BindIndexed(e.Expr, table, condition)
	if err == nil {
		err = at(e.Expr, checkKeyType(e.Text, t, "index"))
	}
	return &schema.Expression{SQL: e.Text, Columns: columns}, t, err
}

// defineKey adds a key or an index to a draft. Unless inSchema, a name need only be new to the table.
// The caller has made the columns of a primary key NOT NULL.
func (r *run) defineKey(table *schema.Relation, def *ast.KeyDef, inSchema bool) error {
	if def.UsingIndex.Name != "" {
		return sqlerr.Unsupported("USING INDEX in CREATE TABLE").At(def.Position())
	}
	def, err := withoutOverlaps(table, def)
	if err != nil {
		return err
	}
	index, err := r.bindIndex(table, def)
	if err != nil {
		return err
	}
	if index.Kind == schema.PrimaryKey && primaryKeyFields(table) != nil {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "table %q cannot have more than one primary key", table.Name).At(def.Position())
	}
	var taken bool
	if index.Name == "" {
		index.Name, err = r.chooseIndexName(table, &index)
	} else if !def.NotEnforced {
		taken, err = r.indexNameTaken(table, index.Name, inSchema)
	}
	switch err = cmp.Or(err, overTime(table, &index, def)); {
	case err != nil:
		return err
	case taken:
		return relationExists(index.Name, def)
	case isConstraint(&index) && hasConstraint(table, index.Name):
		return constraintExists(table, index.Name, def)
	case def.NotEnforced:
		table.DeclaredKeys = append(table.DeclaredKeys, schema.DeclaredKey{Name: index.Name, Kind: index.Kind, Columns: keyFields(&index)})
		return nil
	}
	return at(def, appendIndex(table, index))
}

// primaryKeyFields returns the columns of a table's primary key, enforced or not, or nil.
func primaryKeyFields(table *schema.Relation) []schema.FieldID {
	if key := primaryKey(table); key != nil {
		return keyFields(key)
	}
	for _, key := range table.DeclaredKeys {
		if key.Kind == schema.PrimaryKey {
			return key.Columns
		}
	}
	return nil
}

// neededNotNull returns the places of the columns that a key makes NOT NULL.
func neededNotNull(table *schema.Relation, def *ast.KeyDef) (places []int) {
	if schema.IndexKind(def.Kind) != schema.PrimaryKey || def.NotEnforced || primaryKeyFields(table) != nil {
		return nil
	}
	for _, key := range def.Keys {
		if i := table.IndexOf(key.Column.Name); i >= 0 && !table.Columns[i].NotNull {
			places = append(places, i)
		}
	}
	return places
}

func (a *alteration) addKey(def *ast.KeyDef, inSchema bool) error {
	if def.UsingIndex.Name != "" {
		return a.adoptIndex(def)
	}
	if err := a.constrain(neededNotNull(a.draft, def), nil); err != nil {
		return err
	}
	if err := a.defineKey(a.draft, def, inSchema); err != nil || def.NotEnforced {
		return err
	}
	return a.preferBFS()
}

// adoptIndex makes a constraint of a unique index.
func (a *alteration) adoptIndex(def *ast.KeyDef) error {
	index, kind := findIndex(a.draft, def.UsingIndex.Name), schema.IndexKind(def.Kind)
	switch {
	case index == nil:
		return noIndex(a.draft, strconv.Quote(def.UsingIndex.Name), def.UsingIndex)
	case index.Kind != schema.PlainIndex:
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "index %q already serves a constraint", index.Name).At(def.UsingIndex.Position())
	case !index.Unique || indexExpressions(index) != nil || def.NotEnforced ||
		slices.ContainsFunc(index.Keys, func(k schema.IndexKey) bool { return k.Descending || k.NullsFirst }):
		return sqlerr.New(sqlerr.WrongObjectType, "index %q cannot serve a constraint", index.Name).
			WithHint("It must be unique, on plain ascending columns, and without WHERE.").At(def.UsingIndex.Position())
	case kind == schema.PrimaryKey && primaryKeyFields(a.draft) != nil:
		return sqlerr.New(sqlerr.InvalidTableDefinition, "table %q cannot have more than one primary key", a.draft.Name).At(def.Position())
	}
	if kind == schema.PrimaryKey {
		if err := a.constrain(a.draft.PlacesOf(keyFields(index)), nil); err != nil {
			return err
		}
		index = findIndex(a.draft, def.UsingIndex.Name)
	}
	if def.Name != "" && def.Name != index.Name {
		index.Kind = kind
		return a.renameIndex(index, ast.Ident{Pos: def.Pos, Name: def.Name})
	} else if hasConstraint(a.draft, index.Name) {
		return constraintExists(a.draft, index.Name, def)
	}
	index.Kind = kind
	return nil
}

// reindex gives an index, or each of a table's, a new tree.
func (r *run) reindex(s *ast.Reindex) error {
	named, err := r.findAny(s.Name, "relation", false)
	if err != nil {
		return err
	} else if s.Kind == ast.IndexObject && named.IndexOn == 0 || s.Kind == ast.TableObject && !named.IsTable() {
		return wrongKind(s.Name, s.Kind)
	}
	table, err := r.Catalog.RelationByID(r.tx, cmp.Or(named.IndexOn, named.ID))
	if err != nil {
		return err
	} else if !r.scope.Rights.Has(table.Guard, schema.Maintain) {
		return at(s.Name, table.Denied(schema.Maintain))
	}
	if err := r.lock(table, txn.Exclusive); err != nil {
		return err
	}
	return r.change(table, func(a *alteration) error {
		if s.Kind == ast.TableObject {
			uproot(a.draft)
		} else {
			findIndex(a.draft, named.Name).Tree = 0
		}
		return nil
	})
}

func (r *run) createIndex(s *ast.CreateIndex) error {
	table, err := r.lockTable(s.Table)
	if err != nil {
		return err
	}
	// In Teradata's spelling the columns come before the table.
	inSchema := len(s.Key.Keys) == 0 || s.Key.Keys[0].Position() > s.Table.Position()
	if s.Key.Name != "" {
		if taken, err := r.indexNameTaken(table, s.Key.Name, inSchema); err != nil {
			return err
		} else if taken {
			return r.skipIf(s.IfNotExists, relationExists(s.Key.Name, &s.Key))
		}
	}
	return r.change(table, func(a *alteration) error {
		err := a.addKey(&s.Key, inSchema)
		for i := 0; err == nil && i < len(s.More); i++ {
			err = a.addKey(&s.More[i], inSchema)
		}
		return err
	})
}

// changeIndex changes the table of the index whose name a relation holds.
func (r *run) changeIndex(holder *schema.Relation, edit func(*alteration, *schema.Index) error) error {
	table, err := r.lockByID(holder.IndexOn)
	if err != nil {
		return err
	}
	return r.change(table, func(a *alteration) error { return edit(a, findIndex(a.draft, holder.Name)) })
}

func (r *run) alterIndex(holder *schema.Relation, s *ast.Alter) error {
	rename := onlyRename(s)
	if rename == nil {
		return wrongKind(s.Name, ast.TableObject).WithDetail("ALTER can only rename an index.")
	}
	return r.changeIndex(holder, func(a *alteration, index *schema.Index) error { return a.renameIndex(index, rename.To) })
}

// dropIndexes runs DROP INDEX.
func (r *run) dropIndexes(s *ast.Drop) error {
	for _, name := range s.Names {
		holder, err := r.find(name, "index", s.IfExists)
		switch {
		case holder == nil:
		case holder.IndexOn == 0:
			err = wrongKind(name, ast.IndexObject).WithHint("Use DROP %s.", strings.ToUpper(string(kindOf(holder))))
		default:
			err = r.changeIndex(holder, func(a *alteration, index *schema.Index) error { return a.dropIndex(index, s.Cascade, name) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropIndexOn runs Teradata's DROP INDEX, which finds the index in its table, by name or by columns.
func (r *run) dropIndexOn(s *ast.DropIndexOn) error {
	table, err := r.lockTable(s.Table)
	if err != nil {
		return err
	}
	fields, err := keyColumns(table, s.Columns, "index")
	if err != nil {
		return err
	}
	wanted := strconv.Quote(s.Name.Name)
	index := findIndex(table, s.Name.Name)
	if len(fields) > 0 {
		wanted = "on (" + strings.Join(columnNames(table, fields), ", ") + ")"
		index = nil
		for _, other := range table.AllIndexes() {
			if other.Kind != schema.PlainIndex || other == table.Primary || !sameSet(keyFields(other), fields) {
				continue
			} else if index != nil {
				return sqlerr.New(sqlerr.AmbiguousColumn, "table %q has more than one index %s", table.Name, wanted).
					WithHint("Drop one by its name, such as %q or %q.", index.Name, other.Name).At(s.Position())
			}
			index = other
		}
	}
	if index == nil {
		return noIndex(table, wanted, s)
	}
	return r.change(table, func(a *alteration) error { return a.dropIndex(findIndex(a.draft, index.Name), false, s) })
}

func (a *alteration) dropIndex(index *schema.Index, cascade bool, place ast.Node) error {
	name := index.Name
	needed := sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop index %q, which table %q needs", name, a.draft.Name).At(place.Position())
	switch {
	case isConstraint(index):
		return needed.WithHint("Drop the constraint of that name with ALTER TABLE.")
	case isPrimaryIndex(a.draft, index):
		return needed.WithHint("Change it with ALTER TABLE ... MODIFY PRIMARY INDEX.")
	case index.Kind == schema.SingleTableJoin:
		return sqlerr.New(sqlerr.WrongObjectType, "%q is a join index", name).WithHint("Use DROP JOIN INDEX.").At(place.Position())
	}
	withoutIndex(a.draft, name)
	return a.releaseReferences(cascade, "index "+parser.QuoteIdent(name))
}
