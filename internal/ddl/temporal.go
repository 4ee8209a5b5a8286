package ddl

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var dimensions = [...]schema.Dimension{ast.ValidTime: schema.ValidTime, ast.TransactionTime: schema.TransactionTime}

// definePeriods gives a new table its own periods, and those of the table that it copies, which may be nil.
func (r *run) definePeriods(table, source *schema.Relation, s *ast.CreateTable) error {
	if source != nil && (s.Like.Constraints || s.Like.Indexes) {
		for _, p := range source.Periods {
			p.Columns = copiedFields(table, source).fields(p.Columns)
			table.Periods = append(table.Periods, p)
		}
	}
	for _, def := range s.Periods {
		isKeyed := func(key ast.KeyDef) bool {
			return key.WithoutOverlaps && key.Keys[len(key.Keys)-1].Column.Name == def.Name
		}
		if def.Dimension == nil && slices.ContainsFunc(s.Keys, isKeyed) {
			def.Dimension = new(ast.ValidTime)
		}
		if err := r.definePeriod(table, def); err != nil {
			return at(def.Pos, err)
		}
	}
	if table.IsTemporal() && !table.StorageStated {
		placeIn(table, true)
	}
	return r.defineChecks(table, s, true)
}

func (r *run) definePeriod(table *schema.Relation, def ast.PeriodDef) (err error) {
	invalid := func(format string, args ...any) error {
		return sqlerr.New(sqlerr.InvalidTableDefinition, format, args...)
	}
	p := schema.Period{Name: def.Name}
	if p.Columns, err = keyColumns(table, def.Columns, "period"); err != nil {
		return err
	}
	places := table.PlacesOf(p.Columns)
	if p.Type = table.Columns[places[0]].Type; def.Name != "" {
		var ok bool
		if p.Type, ok = types.PeriodOf(p.Type); !ok || table.Columns[places[1]].Type != table.Columns[places[0]].Type {
			return invalid("the columns of period %q must have one type, of dates, times or timestamps", def.Name)
		}
		if table.IndexOf(def.Name) >= 0 || slices.ContainsFunc(table.Periods, func(other schema.Period) bool { return other.Name == def.Name }) {
			return sqlerr.New(sqlerr.DuplicateColumn, "period %q has the name of a column or of another period", def.Name)
		}
	}
	if def.Dimension != nil {
		switch p.Dimension = dimensions[*def.Dimension]; {
		case table.Time(p.Dimension) != nil:
			return invalid("a table can have only one %s", *def.Dimension)
		case p.Dimension == schema.TransactionTime && (!p.Type.Is(types.PeriodTimestamptz) || p.Type.Granule() != 1):
			return invalid("transaction time must be a period of TIMESTAMP(6) WITH TIME ZONE")
		case !p.Type.IsPeriod() || p.Type.Is(types.PeriodTime):
			return invalid("valid time must be a period of dates or timestamps")
		case slices.ContainsFunc(p.Columns, func(id schema.FieldID) bool { return slices.Contains(timeFields(table), id) }):
			return invalid("valid time and transaction time cannot share a column")
		}
		for _, place := range places {
			table.Columns[place].NotNull = table.Columns[place].NotNull || def.Name != "" || p.Dimension == schema.TransactionTime
		}
	}
	table.Periods = append(table.Periods, p)
	name := schema.JoinName(table.Name, def.Name, "order")
	if def.Name == "" || slices.ContainsFunc(table.Checks, func(c schema.Check) bool { return ordersBounds(c, p) }) {
		return nil
	}
	text := boundsInOrder(table, p)
	condition, err := parser.ParseExpr(text)
	if err != nil {
		return err
	}
	return r.defineCheck(table, ast.CheckDef{Name: name, Condition: ast.StoredExpr{Expr: condition, Text: text}})
}

func boundsInOrder(table *schema.Relation, p schema.Period) string {
	return parser.QuoteIdent(columnName(table, p.Columns[0])) + " < " + parser.QuoteIdent(columnName(table, p.Columns[1]))
}

// ordersBounds reports whether a check says just that a period begins before it ends.
func ordersBounds(c schema.Check, p schema.Period) bool {
	e, _ := parseStored(&c.Expression) // It was parsed before it was stored.
	less, _ := e.(*ast.Operator)
	is := func(side ast.Expr, id schema.FieldID) bool {
		ref, ok := side.(*ast.ColumnRef)
		return ok && c.Columns[ref.Last()] == id
	}
	return less != nil && less.Op == "<" && is(less.Left, p.Columns[0]) && is(less.Right, p.Columns[1])
}

// timeFields returns the columns of a table's valid time and transaction time.
func timeFields(table *schema.Relation) (fields []schema.FieldID) {
	for _, p := range table.Periods {
		if p.Dimension != "" {
			fields = append(fields, p.Columns...)
		}
	}
	return fields
}

// withoutOverlaps restates a key that ends with a period as a sequenced key of the other columns.
func withoutOverlaps(table *schema.Relation, def *ast.KeyDef) (*ast.KeyDef, error) {
	if !def.WithoutOverlaps {
		return def, nil
	}
	key, last := *def, len(def.Keys)-1
	if valid := table.Time(schema.ValidTime); valid == nil || table.PeriodName(valid) != def.Keys[last].Column.Name {
		return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "WITHOUT OVERLAPS must follow the table's valid time").At(def.Keys[last].Position())
	}
	key.Keys, key.ValidTime, key.WithoutOverlaps = def.Keys[:last], ast.Sequenced, false
	return &key, nil
}

// overTime makes a unique index of a temporal table one that heeds its times.
func overTime(table *schema.Relation, index *schema.Index, def *ast.KeyDef) error {
	valid := table.Time(schema.ValidTime)
	switch {
	case def.ValidTime != ast.Unqualified && valid == nil:
		return noValidTime(table, def)
	case def.ValidTime != ast.Unqualified && def.NotEnforced:
		return sqlerr.Unsupported("a temporal key that is NOT ENFORCED").At(def.Position())
	case !table.IsTemporal() || !index.Unique || def.NotEnforced:
		return nil
	case index.Kind != schema.PlainIndex && index.Include != nil:
		return sqlerr.Unsupported("INCLUDE in a key of a temporal table").At(def.Position())
	}
	key := &schema.TemporalKey{Span: schema.AllRows, Primary: index.Kind == schema.PrimaryKey}
	if def.ValidTime == ast.Sequenced {
		key.Span = schema.EachMoment
	} else if def.ValidTime == ast.Current || def.ValidTime == ast.Unqualified && valid != nil && valid.Name == "" {
		key.Span = schema.FromNow
	}
	if key.Primary { // No plan may take it to tell rows apart.
		index.Kind = schema.UniqueConstraint
	}
	index.Over, index.Unique = key, false
	for _, id := range timeFields(table) {
		if !slices.Contains(index.Include, id) {
			index.Include = append(index.Include, id)
		}
	}
	return nil
}

func noValidTime(table *schema.Relation, constraint ast.Node) error {
	return sqlerr.New(sqlerr.InvalidTableDefinition, "table %q has no valid time for the constraint to heed", table.Name).At(constraint.Position())
}

// checkOverTime restates a CURRENT VALIDTIME check as one that also passes the rows whose valid time is past.
func checkOverTime(table *schema.Relation, def ast.CheckDef) (_ ast.StoredExpr, err error) {
	valid := table.Time(schema.ValidTime)
	if valid == nil {
		return def.Condition, noValidTime(table, def.Condition.Expr)
	} else if def.ValidTime != ast.Current {
		return def.Condition, nil
	}
	end, now := parser.QuoteIdent(columnName(table, valid.Columns[len(valid.Columns)-1])), "CURRENT_TIMESTAMP"
	if valid.Name == "" {
		end = "END(" + end + ")"
	}
	if valid.Type.Is(types.PeriodDate) {
		now = "CURRENT_DATE"
	}
	spoken, text := parser.Disclose(def.Condition.Text)
	restated := ast.StoredExpr{Text: parser.Enclose(spoken, "("+text+") OR "+end+" <= "+now)}
	restated.Expr, err = parser.ParseExpr(restated.Text)
	return restated, err
}

// foreignKeyOverTime refuses a qualifier that would ask for a test. Teradata makes none for a temporal foreign key.
func foreignKeyOverTime(table *schema.Relation, def *ast.ForeignKeyDef) error {
	switch {
	case def.NotEnforced || def.ValidTime == ast.Unqualified:
		return nil
	case table.Time(schema.ValidTime) == nil:
		return noValidTime(table, def)
	case def.ValidTime == ast.Current:
		return sqlerr.Unsupported("an enforced CURRENT VALIDTIME foreign key").WithHint("Write REFERENCES WITH NO CHECK OPTION.").At(def.Position())
	}
	return nil // The parent has no times, so each row is tested as it would be without the qualifier.
}

// checkPeriods refuses a definition that a table's periods rule out. The old one is nil for a new table.
func checkPeriods(table, old *schema.Relation) error {
	for _, p := range table.Periods {
		for _, id := range p.Columns {
			if place := table.IndexOfField(id); place < 0 || old != nil && table.Columns[place].Type != old.Columns[old.IndexOfField(id)].Type {
				return sqlerr.Unsupported("dropping a column of a table's period, or changing its type,")
			} else if p.Name != "" && p.Dimension != "" && !table.Columns[place].NotNull {
				return sqlerr.New(sqlerr.InvalidTableDefinition, "the columns of period %q must be NOT NULL", p.Name)
			}
		}
		if p.Name != "" && !slices.ContainsFunc(table.Checks, func(c schema.Check) bool { return ordersBounds(c, p) }) {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "period %q needs the check that it begins before it ends", p.Name)
		}
	}
	versioned := table.Time(schema.TransactionTime) != nil
	switch {
	case !table.IsTemporal():
		return nil
	case !table.InBFS():
		return sqlerr.Unsupported("a temporal table in OFS")
	case table.NoDuplicates:
		return sqlerr.Unsupported("a temporal table that refuses duplicate rows").WithHint("Make it MULTISET, and give it a key.")
	case firstIndex(table, func(index *schema.Index) bool { return index.Unique }) != nil:
		return sqlerr.New(sqlerr.InvalidTableDefinition, "a temporal table cannot have a unique primary index").
			WithHint("Use PRIMARY INDEX, and a PRIMARY KEY or UNIQUE constraint.")
	case slices.ContainsFunc(timeFields(table), func(id schema.FieldID) bool {
		return generatedFrom(table, id) != "" || table.Columns[table.IndexOfField(id)].Generated != nil
	}):
		return sqlerr.Unsupported("a generated column that is, or reads, a table's valid time or transaction time")
	case versioned && slices.ContainsFunc(table.ForeignKeys, func(key schema.ForeignKey) bool { return !key.NotEnforced }):
		return sqlerr.Unsupported("an enforced foreign key of a table with transaction time").WithHint("Declare it NOT ENFORCED.")
	case versioned && old != nil && slices.ContainsFunc(old.Columns, func(c schema.Column) bool { return table.IndexOfField(c.ID) < 0 }):
		return keepHistory(table)
	}
	return nil
}

// keepHistory refuses to let a table with transaction time lose anything.
func keepHistory(table *schema.Relation) error {
	if table.Time(schema.TransactionTime) == nil {
		return nil
	}
	return sqlerr.New(sqlerr.WrongObjectType, "the history of table %q cannot be changed", table.Name)
}
