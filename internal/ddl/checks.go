package ddl

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// MaxChecks is how many CHECK constraints a table may have.
	MaxChecks = 2000
	// maxNameLength is the length in bytes to which the parser cuts a name.
	maxNameLength = 63
)

func indexOfCheck(table *schema.Relation, name string) int {
	return slices.IndexFunc(table.Checks, func(c schema.Check) bool { return c.Name == name })
}

func checkUses(check schema.Check, field schema.FieldID) bool {
	for _, id := range check.Columns {
		if id == field {
			return true
		}
	}
	return false
}

func (r *run) defineCheck(table *schema.Relation, def ast.CheckDef) error {
	place := def.Condition.Expr
	if len(table.Checks) >= MaxChecks {
		return at(place, sqlerr.New(sqlerr.ProgramLimitExceeded, "a table can have at most %d CHECK constraints", MaxChecks))
	}
	columns, err := r.session.BindCheck(place, table)
	if err != nil {
		return err
	}
	name := def.Name
	if name == "" {
		name = chooseCheckName(table, columns)
	} else if indexOfCheck(table, name) >= 0 {
		return at(place, sqlerr.New(sqlerr.DuplicateObject, "constraint %q of relation %q already exists", name, table.Name))
	}
	table.Checks = append(table.Checks, schema.Check{Name: name, Expression: schema.Expression{SQL: def.Condition.Text, Columns: columns}})
	return nil
}

// chooseCheckName names a constraint as PostgreSQL does, since scripts drop constraints
// by those names: table_column_check if it uses one column, else table_check, then numbered.
func chooseCheckName(table *schema.Relation, columns map[string]schema.FieldID) string {
	var column string
	if len(columns) == 1 {
		for name := range columns {
			column = name
		}
	}
	taken := make(map[string]bool, len(table.Checks))
	for _, check := range table.Checks {
		taken[check.Name] = true
	}
	name := joinName(table.Name, column, "check")
	for n := 1; taken[name]; n++ {
		name = joinName(table.Name, column, "check"+strconv.Itoa(n))
	}
	return name
}

// joinName fits table_column_label into a name by shortening the longer of table and column.
func joinName(table, column, label string) string {
	room, separator := maxNameLength-len(label)-1, ""
	if column != "" {
		room, separator = room-1, "_"
	}
	for len(table)+len(column) > room {
		if len(table) > len(column) {
			table = table[:len(table)-1]
		} else {
			column = column[:len(column)-1]
		}
	}
	return strings.ToValidUTF8(table, "") + separator + strings.ToValidUTF8(column, "") + "_" + label
}
