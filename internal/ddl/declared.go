package ddl

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// typeCheckLabel ends the name of the check that keeps a column within its declared type. A dump keeps no other mark.
const typeCheckLabel = "of_type"

func (a *alteration) forgetDeclaredType(column *schema.Column) {
	if column.Declared == "" {
		return
	}
	column.Declared, column.Choices = "", nil
	a.draft.Checks = slices.DeleteFunc(a.draft.Checks, func(c schema.Check) bool {
		return strings.HasSuffix(strings.TrimRight(c.Name, "0123456789"), "_"+typeCheckLabel) && expressionUses(&c.Expression, column.ID)
	})
}

// redeclare gives a column a definition, and takes away what that lacks. An identity that stays keeps its place in its sequence.
func (a *alteration) redeclare(def ast.ColumnDef) error {
	i, missing := findColumn(a.draft, def.Name)
	if missing != nil {
		return missing
	}
	wasIdentity, isIdentity := a.draft.Columns[i].Identity != "", def.Identity != nil
	var steps []ast.AlterAction
	if !wasIdentity {
		steps = append(steps, &ast.SetDefault{Column: def.Name})
	} else if !isIdentity {
		steps = append(steps, &ast.SetIdentity{Column: def.Name})
	}
	inKey := slices.Contains(primaryKeyFields(a.draft), a.draft.Columns[i].ID)
	steps = append(steps, &ast.SetColumnType{Column: def.Name, Type: def.Type}, &ast.SetNotNull{Column: def.Name, NotNull: def.NotNull || isIdentity || inKey})
	if def.Default != nil {
		steps = append(steps, &ast.SetDefault{Column: def.Name, Default: def.Default})
	}
	if isIdentity && !wasIdentity {
		steps = append(steps, &ast.SetIdentity{Column: def.Name, Identity: def.Identity})
	}
	for _, step := range steps {
		if err := a.applyToTable(step); err != nil {
			return err
		}
	}
	a.draft.Columns[i].Touched = false
	return at(def.Name, setAttributes(&a.draft.Columns[i], def.Attributes))
}
