package ddl

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// restate adds a column or, if there is one of that name, changes what the action states of it.
func (a *alteration) restate(action *ast.Restate) error {
	def := action.Add.Column
	i, missing := findColumn(a.draft, def.Name)
	switch {
	case missing != nil && def.Type.Name != "":
		return a.addColumn(action.Add)
	case missing != nil:
		return missing
	case def.Identity != nil || def.Generated != nil:
		return a.columnExists(def.Name)
	}
	if err := a.restateType(a.draft.Columns[i], def); err != nil {
		return err
	}
	column := &a.draft.Columns[a.draft.IndexOf(def.Name.Name)]
	err := at(def.Name, setAttributes(column, def.Attributes))
	if err == nil && (def.Default != nil || action.DropDefault) {
		err = a.setDefault(column, def.Default)
	}
	if err == nil && (def.NotNull || action.Nullable) {
		err = a.setNotNull(&ast.SetNotNull{Column: def.Name, NotNull: def.NotNull, Name: def.NotNullName})
	}
	if err != nil {
		return err
	}
	return a.addColumnConstraints(nil, action.Add)
}

// restateType keeps the way in which a column compares, unless the definition states another.
func (a *alteration) restateType(column schema.Column, def ast.ColumnDef) error {
	name := def.Type
	if name.Name == "" && name.Collation == "" && !name.Uppercase {
		return nil
	}
	if name.Name == "" {
		name.Pos, name.Name = def.Name.Pos, column.Type.InternalName()
		if column.Type.Length > 0 {
			name.Modifiers = []int{int(column.Type.Length)}
		}
	}
	if column.Type.IsString() && name.Collation == "" {
		if t, err := a.columnType(name); err == nil && t.IsString() {
			name.Collation, name.Uppercase = column.Type.Collation.String(), name.Uppercase || column.Type.Uppercase
		}
	}
	return a.retype(&ast.SetColumnType{Column: def.Name, Type: name})
}

// setAttributes gives a column those that are stated.
func setAttributes(column *schema.Column, stated ast.Attributes) error {
	column.Touched = column.Touched || stated.Touched
	if stated.Declared != nil {
		column.Declared, column.Choices = stated.Declared.Text, stated.Declared.Choices
	}
	if stated.Title != nil {
		column.Title = *stated.Title
	}
	if stated.Format == nil {
		return nil
	}
	column.Format = *stated.Format
	if t := column.Type; !phrase.IsNumber(t) && !phrase.IsTime(t) && !t.IsString() { // It is refused where it would be used.
		return nil
	}
	_, err := phrase.Compile(column.Format, column.Type)
	return err
}

// describeQueryColumns gives the first columns of a table made from a query what the statement says of them.
func (r *run) describeQueryColumns(table *schema.Relation, defs []ast.ColumnDef) error {
	for i, def := range defs {
		column := &table.Columns[i]
		column.NotNull, column.NotNullName = def.NotNull, def.NotNullName
		if err := r.setDefault(column, def.Default); err != nil {
			return err
		}
		if err := setAttributes(column, def.Attributes); err != nil {
			return at(def.Name, err)
		}
	}
	return nil
}

// countingType is that of the sequence of a column. A decimal without places takes the numbers of a bigint.
func countingType(t types.Type) types.Type {
	if t.Is(types.Numeric) && t.Scale == 0 {
		return types.Of(types.Int8)
	}
	return t
}
