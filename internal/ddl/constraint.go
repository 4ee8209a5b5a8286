package ddl

import (
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// MaxChecks is how many CHECK constraints a table may have.
const MaxChecks = 2000

// constraintName returns where a table keeps the name of a constraint of any kind, or nil.
func constraintName(table *schema.Relation, name string) *string {
	if index := findIndex(table, name); index != nil && isConstraint(index) {
		return &index.Name
	}
	if i := table.IndexOfNotNull(name); i >= 0 {
		return &table.Columns[i].NotNullName
	}
	if i := indexOfCheck(table, name); i >= 0 {
		return &table.Checks[i].Name
	}
	if i := indexOfForeignKey(table, name); i >= 0 {
		return &table.ForeignKeys[i].Name
	}
	if i := slices.IndexFunc(table.DeclaredKeys, func(key schema.DeclaredKey) bool { return key.Name == name }); i >= 0 {
		return &table.DeclaredKeys[i].Name
	}
	return nil
}

func hasConstraint(table *schema.Relation, name string) bool {
	return constraintName(table, name) != nil
}

func indexOfCheck(table *schema.Relation, name string) int {
	return slices.IndexFunc(table.Checks, func(c schema.Check) bool { return c.Name == name })
}

func indexOfForeignKey(table *schema.Relation, name string) int {
	return slices.IndexFunc(table.ForeignKeys, func(key schema.ForeignKey) bool { return key.Name == name })
}

func constraintExists(table *schema.Relation, name string, place ast.Node) error {
	return sqlerr.New(sqlerr.DuplicateObject, "constraint %q of relation %q already exists", name, table.Name).At(place.Position())
}

func noConstraint(table *schema.Relation, name ast.Ident) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "constraint %q of relation %q does not exist", name.Name, table.Name).At(name.Position())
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
		name = chooseCheckName(table, columns, def.OfType)
	} else if hasConstraint(table, name) {
		return constraintExists(table, name, place)
	}
	if def.ValidTime != ast.Unqualified {
		if def.Condition, err = checkOverTime(table, def); err == nil {
			columns, err = r.session.BindCheck(def.Condition.Expr, table)
		}
		if err != nil {
			return err
		}
	}
	text := r.session.FixMoments(def.Condition.Text, table, types.Type{})
	check := schema.Check{Name: name, Expression: schema.Expression{SQL: text, Columns: columns}, NotValid: def.NotValid}
	check.Sources, err = r.session.CheckSources(check.SQL, table)
	table.Checks = append(table.Checks, check)
	return err
}

// chooseCheckName gives table_column_check if the constraint uses one column, else table_check.
func chooseCheckName(table *schema.Relation, columns map[string]schema.FieldID, ofType bool) string {
	var column []string
	if len(columns) == 1 {
		column = slices.Collect(maps.Keys(columns))
	}
	checks := make(map[string]bool, len(table.Checks))
	for _, check := range table.Checks {
		checks[check.Name] = true
	}
	label := "check"
	if ofType {
		label = typeCheckLabel
	}
	return chooseName(table, column, label, func(name string) bool { return checks[name] || hasConstraint(table, name) })
}

func (a *alteration) setNotNull(action *ast.SetNotNull) error {
	i, missing := findColumn(a.draft, action.Column)
	if missing != nil {
		return missing
	}
	switch column, key := &a.draft.Columns[i], primaryKey(a.draft); {
	case action.NotNull == column.NotNull:
	case action.NotNull && action.Name != "" && hasConstraint(a.draft, action.Name):
		return constraintExists(a.draft, action.Name, action.Column)
	case action.NotNull:
		column.NotNullName = action.Name
		return a.constrain([]int{i}, nil)
	case column.Identity != "":
		return sqlerr.New(sqlerr.SyntaxError, "column %q is an identity column, and cannot be null", column.Name).At(action.Column.Position())
	case key != nil && slices.Contains(keyFields(key), column.ID):
		return sqlerr.New(sqlerr.InvalidTableDefinition, "column %q is in a primary key, and cannot be null", column.Name).At(action.Column.Position())
	default:
		column.NotNull, column.NotNullName, column.NotNullComment = false, "", ""
	}
	return nil
}

// constrain adds NOT NULL to the columns at some places, and checks, if the rows allow.
func (a *alteration) constrain(notNull []int, checks []ast.CheckDef) error {
	if len(notNull)+len(checks) == 0 {
		return nil
	}
	if err := a.flush(); err != nil {
		return err
	}
	for _, i := range notNull {
		a.draft.Columns[i].NotNull = true
	}
	for _, def := range checks {
		if err := a.defineCheck(a.draft, def); err != nil {
			return err
		}
	}
	return a.validate(a.stored, notNull, a.draft.Checks[len(a.stored.Checks):])
}

// validate tests a stored table's rows against only the constraints given, so that it reads only their columns.
func (r *run) validate(table *schema.Relation, notNull []int, checks []schema.Check) error {
	trial := editable(table)
	trial.Checks, trial.ForeignKeys = checks, nil
	if trial = withValidChecks(trial); len(notNull)+len(trial.Checks) == 0 {
		return nil
	}
	for i := range trial.Columns {
		trial.Columns[i].NotNull = slices.Contains(notNull, i)
	}
	return r.session.Validate(r.ctx, trial)
}

func (a *alteration) dropConstraint(action *ast.DropConstraint) error {
	table, name := a.draft, action.Name.Name
	if !hasConstraint(table, name) {
		return a.skipIf(action.IfExists, noConstraint(table, action.Name))
	}
	if i := table.IndexOfNotNull(name); i >= 0 {
		return a.setNotNull(&ast.SetNotNull{Column: ast.Ident{Pos: action.Name.Pos, Name: table.Columns[i].Name}})
	}
	if index := findIndex(table, name); index != nil && isConstraint(index) {
		subject := "constraint " + parser.QuoteIdent(name) + " on " + a.describe(table)
		if index.Kind == schema.PrimaryKey {
			if err := a.releaseGroupings(action.Cascade, subject); err != nil {
				return err
			}
		}
		withoutIndex(table, name)
		return a.releaseReferences(action.Cascade, subject)
	}
	withoutForeignKey(table, name)
	table.Checks = slices.DeleteFunc(table.Checks, func(c schema.Check) bool { return c.Name == name })
	table.DeclaredKeys = slices.DeleteFunc(table.DeclaredKeys, func(key schema.DeclaredKey) bool { return key.Name == name })
	return nil
}

// releaseGroupings drops, or refuses to lose, the definitions that group by the table's primary key.
func (a *alteration) releaseGroupings(cascade bool, subject string) error {
	views, err := a.Catalog.Dependants(a.tx, a.draft.ID)
	if err != nil {
		return err
	}
	byKey := func(s schema.ViewSource) bool { return s.ByKey && s.Relation == a.draft.ID }
	views = slices.DeleteFunc(views, func(v *schema.Relation) bool { return !slices.ContainsFunc(v.Sources(), byKey) })
	if len(views) == 0 {
		return nil
	}
	inPolicy := slices.ContainsFunc(views, isHolder)
	if views, _, err = a.lockWithDependants(slices.DeleteFunc(views, isHolder)); err != nil {
		return err
	}
	if others, err := a.describeAttachments(views); err != nil {
		return err
	} else if inPolicy || len(others) > 0 {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s, on which a policy, a default or a check depends", subject).
			WithHint("Drop that first.")
	}
	if err := a.allowCascade(cascade, subject, views); err != nil {
		return err
	}
	return a.dropRelations(views)
}

func (a *alteration) renameConstraint(action *ast.RenameConstraint) error {
	name := constraintName(a.draft, action.Name.Name)
	switch index := findIndex(a.draft, action.Name.Name); {
	case name == nil:
		return noConstraint(a.draft, action.Name)
	case index != nil && isConstraint(index):
		return a.renameIndex(index, action.To)
	case hasConstraint(a.draft, action.To.Name):
		return constraintExists(a.draft, action.To.Name, action.To)
	}
	*name = action.To.Name
	return nil
}

// validateConstraint tests the rows against a check or a foreign key.
func (a *alteration) validateConstraint(name ast.Ident) error {
	switch i := indexOfForeignKey(a.draft, name.Name); {
	case !hasConstraint(a.draft, name.Name):
		return noConstraint(a.draft, name)
	case a.draft.IndexOfNotNull(name.Name) >= 0:
		return nil
	case indexOfCheck(a.draft, name.Name) >= 0:
		return a.validateCheck(indexOfCheck(a.draft, name.Name))
	case i < 0:
		return sqlerr.New(sqlerr.WrongObjectType, "constraint %q is neither a foreign key nor a check", name.Name).At(name.Position())
	case a.draft.ForeignKeys[i].NotEnforced:
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "constraint %q is NOT ENFORCED, and cannot be validated", name.Name).At(name.Position())
	}
	if err := a.flush(); err != nil {
		return err
	}
	return a.session.ValidateForeignKey(a.ctx, a.stored, name.Name)
}

func (a *alteration) validateCheck(i int) error {
	if !a.draft.Checks[i].NotValid {
		return nil
	}
	if err := a.flush(); err != nil {
		return err
	}
	a.draft.Checks[i].NotValid = false
	return a.validate(a.stored, nil, a.draft.Checks[i:i+1])
}

// withValidChecks returns a copy without the checks that are NOT VALID, under which old rows can be written again.
func withValidChecks(table *schema.Relation) *schema.Relation {
	table = editable(table)
	table.Checks = slices.DeleteFunc(table.Checks, func(c schema.Check) bool { return c.NotValid })
	return table
}
