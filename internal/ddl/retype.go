package ddl

import (
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// promotes reports whether every stored value of one type, read as Iceberg allows, is already right for the other.
func promotes(from, to types.Type) bool {
	if from.Array != to.Array || from.Collation != to.Collation || to.Uppercase && !from.Uppercase {
		return false
	}
	switch from, to = from.Element(), to.Element(); {
	case from.IsInteger() && to.IsInteger(), from.IsFloat() && to.IsFloat():
		return to.Size() >= from.Size()
	case from.IsString() && to.IsString():
		trims := (to.Kind == types.Char || to.Kind.Truncates()) && from.Kind != to.Kind
		return !trims && (to.Length == 0 || from.Length > 0 && to.Length >= from.Length)
	case from.Kind != to.Kind:
		return false
	case from.Kind == types.Numeric:
		return to.Scale == from.Scale && to.Precision >= from.Precision
	}
	return to.SecondDigits == 0 || from.SecondDigits > 0 && to.SecondDigits >= from.SecondDigits
}

// retype changes a column's type, which may give it a new id that its grants then follow.
func (a *alteration) retype(action *ast.SetColumnType) error {
	i, missing := findColumn(a.draft, action.Column)
	if missing != nil {
		return missing
	}
	old := a.draft.Columns[i].ID
	if names := policiesOn(a.draft, func(id schema.FieldID) bool { return id == old }); names != nil {
		return sqlerr.Unsupported("changing the type of a column that a policy uses").WithDetail("%s", lines(names, "%s uses it")).At(action.Column.Position())
	}
	a.forgetDeclaredType(&a.draft.Columns[i])
	if err := a.setColumnType(action); err != nil {
		return err
	}
	a.draft.Grants = slices.Clone(a.draft.Grants)
	for i, g := range a.draft.Grants {
		if g.Column == old {
			a.draft.Grants[i].Column = a.draft.Columns[a.draft.IndexOf(action.Column.Name)].ID
		}
	}
	return nil
}

func (a *alteration) setColumnType(action *ast.SetColumnType) error {
	i, missing := findColumn(a.draft, action.Column)
	if missing != nil {
		return missing
	}
	to, err := a.columnType(action.Type)
	if err != nil {
		return err
	}
	if err := needStorable(to, action.Type); err != nil {
		return err
	}
	old := a.draft.Columns[i]
	if err := a.allowRetype(old, to, action.Using != nil); err != nil {
		return at(action.Column, err)
	}
	var notNull []int
	if action.Using == nil && promotes(old.Type, to) {
		a.draft.Columns[i].Type = to
		if a.draft.InBFS() && !to.IsInteger() && !to.IsString() && !to.Is(types.Numeric) && to != old.Type {
			a.draft.Primary.Tree = 0 // Only exact numbers and strings are stored alike at every width.
		}
	} else {
		if err := a.rewriteColumn(i, to, action); err != nil {
			return err
		}
		if old.NotNull {
			notNull = []int{i}
		}
	}
	if err := a.retypeIdentity(&a.draft.Columns[i]); err != nil {
		return at(action.Column, err)
	}
	field := a.draft.Columns[i].ID
	if field == old.ID && to == old.Type {
		return nil
	}
	// Even a promotion can change what an expression means, as when it casts a real to text.
	checks, err := a.rebindChecks(old.ID, field)
	if err == nil {
		err = a.rebindIndexes(old.ID, field)
	}
	if err == nil {
		err = a.renumberKeys(renumbering{old.ID: field})
	}
	if err != nil {
		return at(action.Column, err)
	}
	if err := a.flush(); err != nil {
		return err
	}
	if err := a.rebuildJoinIndexes(a.draft.ID, renumbering{old.ID: field}); err != nil {
		return at(action.Column, err)
	}
	if len(notNull)+len(checks) == 0 {
		return nil
	}
	return a.validate(a.stored, notNull, checks)
}

func (a *alteration) allowRetype(column schema.Column, to types.Type, using bool) error {
	if generatedFrom(a.draft, column.ID) != "" || column.Generated != nil && (using || !promotes(column.Type, to)) {
		return sqlerr.Unsupported("converting a generated column, or changing the type of a column that one reads,")
	}
	if err := a.allowRecollation(column, to); err != nil {
		return err
	}
	if partitions(a.draft, column.ID) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot change the type of column %q, which partitions table %q", column.Name, a.draft.Name)
	}
	if slices.Contains(a.draft.Distribution.Columns, column.ID) ||
		slices.ContainsFunc(a.draft.OrderBy, func(key schema.SortKey) bool { return key.Column == column.ID }) {
		if err := checkKeyType(column.Name, to, "distribution or sort"); err != nil {
			return err
		}
	}
	if views, err := a.viewsUsing(a.draft.ID, func(id schema.FieldID) bool { return id == column.ID }); err != nil {
		return err
	} else if views = slices.DeleteFunc(views, isJoinIndex); len(views) > 0 {
		return sqlerr.Unsupported("changing the type of a column that a view uses").WithDetail("%s", a.list(views, "%s uses it"))
	}
	if _, err := function.Cast(column.Type, to, function.Assignment); err != nil && !using {
		return sqlerr.New(sqlerr.DatatypeMismatch, "column %q does not convert from type %s to %s by itself", column.Name, column.Type, to).
			WithHint("Say how, as in USING %s::%s.", parser.QuoteIdent(column.Name), to)
	}
	if column.Default == "" {
		return nil
	}
	value, err := parser.ParseExpr(column.Default)
	if err == nil {
		err = a.session.BindDefault(value, to)
	}
	if err != nil {
		return sqlerr.New(sqlerr.DatatypeMismatch, "the default of column %q does not convert to type %s", column.Name, to).
			WithDetail("The cause: %v.", err).WithHint("Drop the default first.")
	}
	return nil
}

// rewriteColumn puts a new field, filled from the old rows, in a column's place.
func (a *alteration) rewriteColumn(i int, to types.Type, action *ast.SetColumnType) error {
	table, old := a.draft, a.draft.Columns[i]
	interim := old.Name + " (converted)"
	for table.IndexOf(interim) >= 0 {
		interim += "'"
	}
	table.AddColumn(schema.Column{Name: interim, Type: to})
	value := action.Using
	if value == nil {
		value = &ast.ColumnRef{Name: ast.Name{Pos: action.Column.Pos, Parts: []string{old.Name}}}
	}
	if err := a.assign(interim, value); err != nil {
		return err
	}
	last := len(table.Columns) - 1
	field := table.Columns[last].ID
	table.Columns[i].ID, table.Columns[i].Type = field, to
	a.rewritten = append(a.rewritten, field)
	table.Columns = table.Columns[:last]
	if k := slices.Index(table.Distribution.Columns, old.ID); k >= 0 {
		table.Distribution.Columns[k] = field
	}
	for k := range table.OrderBy {
		if table.OrderBy[k].Column == old.ID {
			table.OrderBy[k].Column = field
		}
	}
	return nil
}

// rebind points an expression on one field at another, and binds it under the field's new type.
func (a *alteration) rebind(e *schema.Expression, n renumbering, owner string, bind func(ast.Expr, *schema.Relation) error) (*schema.Expression, error) {
	e = n.expression(e)
	// The text uses the names that the columns had when it was written.
	asWritten := bare(a.draft)
	for name, id := range e.Columns {
		column := a.draft.Columns[a.draft.IndexOfField(id)]
		column.Name = name
		asWritten.Columns = append(asWritten.Columns, column)
	}
	parsed, err := parseStored(e)
	if err == nil {
		err = bind(parsed, asWritten)
	}
	if err != nil {
		cause := sqlerr.From(err)
		return nil, sqlerr.New(cause.Code, "%s", cause.Message).WithDetail("%s does not suit the new type.", owner)
	}
	return e, nil
}

// rebindChecks does that for the checks on a field, and returns them.
func (a *alteration) rebindChecks(from, to schema.FieldID) (changed []schema.Check, err error) {
	for i, check := range a.draft.Checks {
		if !expressionUses(&check.Expression, from) {
			continue
		}
		e, err := a.rebind(&check.Expression, renumbering{from: to}, fmt.Sprintf("Constraint %q", check.Name), func(e ast.Expr, t *schema.Relation) error {
			_, err := a.session.BindCheck(e, t)
			return err
		})
		if err != nil {
			return nil, err
		}
		a.draft.Checks[i].Expression = *e
		changed = append(changed, a.draft.Checks[i])
	}
	return changed, nil
}

// rebindIndexes does the same for the indexes on a field, which lose their trees.
func (a *alteration) rebindIndexes(from, to schema.FieldID) (err error) {
	for _, index := range a.draft.AllIndexes() {
		if !indexUses(index, from) {
			continue
		}
		*index = renumbering{from: to}.index(*index)
		index.Tree = 0
		bind := func(e *schema.Expression, condition bool) (t types.Type, err error) {
			_, err = a.rebind(e, nil, fmt.Sprintf("Index %q", index.Name), func(e ast.Expr, table *schema.Relation) (err error) {
				_, t, err = a.session.BindIndexed(e, table, condition)
				return err
			})
			return t, err
		}
		for i := 0; err == nil && i < len(index.Keys); i++ {
			if key := &index.Keys[i]; key.Expression != nil {
				key.Type, err = bind(key.Expression, false)
			} else if key.Column == to {
				key.Type = a.draft.Columns[a.draft.IndexOfField(to)].Type
				err = checkKeyType(columnName(a.draft, to), key.Type, "index")
			}
		}
		if err == nil && index.Where != nil {
			_, err = bind(index.Where, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// renumberKeys follows a field's new id in the keys that have no index, and in the children's foreign keys.
func (a *alteration) renumberKeys(n renumbering) error {
	for i, key := range a.draft.DeclaredKeys {
		a.draft.DeclaredKeys[i].Columns = n.fields(key.Columns)
	}
	for i, key := range a.draft.ForeignKeys {
		a.draft.ForeignKeys[i].Columns = n.fields(key.Columns)
	}
	references, err := a.referencesTo(a.draft)
	for i := 0; err == nil && i < len(references); i++ {
		ref := references[i]
		renumber := func(child *schema.Relation) {
			child.ForeignKeys[indexOfForeignKey(child, ref.key.Name)].ParentColumns = n.fields(ref.key.ParentColumns)
		}
		if ref.child == a.draft {
			renumber(a.draft)
		} else {
			err = a.editChild(ref, renumber)
		}
	}
	return err
}
