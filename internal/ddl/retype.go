package ddl

import (
	"maps"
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
	if from.Array != to.Array {
		return false
	}
	switch from, to = from.Element(), to.Element(); {
	case from.IsInteger() && to.IsInteger(), from.IsFloat() && to.IsFloat():
		return to.Size() >= from.Size()
	case from.IsString() && to.IsString():
		trims := to.Kind == types.Char && from.Kind != types.Char
		return !trims && (to.Length == 0 || from.Length > 0 && to.Length >= from.Length)
	case from.Kind != to.Kind:
		return false
	case from.Kind == types.Numeric:
		return to.Scale == from.Scale && to.Precision >= from.Precision
	}
	return to.SecondDigits == 0 || from.SecondDigits > 0 && to.SecondDigits >= from.SecondDigits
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
	old := a.draft.Columns[i]
	if err := a.allowRetype(old, to, action.Using != nil); err != nil {
		return at(action.Column, err)
	}
	notNull := -1
	if action.Using == nil && promotes(old.Type, to) {
		a.draft.Columns[i].Type = to
	} else {
		if err := a.rewriteColumn(i, to, action); err != nil {
			return err
		}
		if old.NotNull {
			notNull = i
		}
	}
	// Even a promotion can change what a check means, as when it casts a real to text.
	checks, err := a.rebindChecks(old.ID, a.draft.Columns[i].ID)
	if err != nil || notNull < 0 && len(checks) == 0 {
		return at(action.Column, err)
	}
	if err := a.flush(); err != nil {
		return err
	}
	a.draft.Columns[i].NotNull = old.NotNull
	return a.validate(notNull, checks)
}

func (a *alteration) allowRetype(column schema.Column, to types.Type, using bool) error {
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
	} else if len(views) > 0 {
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

// rewriteColumn puts a new field, filled from the old rows, in a column's place. It does not yet refuse NULL.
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
	table.Columns[i] = schema.Column{ID: field, Name: old.Name, Type: to, Default: old.Default}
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

// rebindChecks points the checks on one field at another, tests that they suit its type, and returns them.
func (a *alteration) rebindChecks(from, to schema.FieldID) (changed []schema.Check, err error) {
	for i, check := range a.draft.Checks {
		if !checkUses(check, from) {
			continue
		}
		check.Columns = maps.Clone(check.Columns)
		// The text uses the names that the columns had when it was written.
		asWritten := editable(a.draft)
		asWritten.Columns = nil
		for name, id := range check.Columns {
			if id == from {
				id, check.Columns[name] = to, to
			}
			column := a.draft.Columns[a.draft.IndexOfField(id)]
			column.Name = name
			asWritten.Columns = append(asWritten.Columns, column)
		}
		condition, err := parser.ParseExpr(check.SQL)
		if err == nil {
			_, err = a.session.BindCheck(condition, asWritten)
		}
		if err != nil {
			cause := sqlerr.From(err)
			return nil, sqlerr.New(cause.Code, "%s", cause.Message).WithDetail("Constraint %q does not suit the new type.", check.Name)
		}
		a.draft.Checks[i] = check
		changed = append(changed, check)
	}
	return changed, nil
}
