package infoschema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

func init() {
	addByRelation("table_constraints", `constraint_*, table_*, constraint_type varchar, is_deferrable varchar, initially_deferred varchar,
		enforced varchar, nulls_distinct varchar`, "table_name", byConstraint(tableConstraint))
	addByRelation("key_column_usage", "constraint_*, table_*, column_name, ordinal_position int4, position_in_unique_constraint int4",
		"table_name", byConstraint(keyColumns))
	addByRelation("referential_constraints", "constraint_*, unique_constraint_*, match_option varchar, update_rule varchar, delete_rule varchar",
		"", byConstraint(referential))
	addByRelation("check_constraints", "constraint_*, check_clause varchar", "", byConstraint(checkClause))
	addByRelation("constraint_column_usage", "table_*, column_name, constraint_*", "", byConstraint(constrainedColumns))
	addByRelation("constraint_table_usage", "table_*, constraint_*", "", byConstraint(constrainedTable))
	addByRelation("check_constraint_routine_usage", "constraint_*, specific_*", "", byConstraint(checkRoutines))
	dictionary.AddFunction("information_schema._pg_index_position(oid, int2) int4", indexPosition)
}

var constraintTypes = map[deparse.ConstraintKind]string{
	deparse.Check: "CHECK", deparse.NotNull: "CHECK", deparse.ForeignKey: "FOREIGN KEY", deparse.PrimaryKey: "PRIMARY KEY", deparse.Unique: "UNIQUE",
}

type constraint struct {
	deparse.Constraint
	table *schema.Relation
}

func (c constraint) isCheck() bool { return c.Kind == deparse.Check || c.Kind == deparse.NotNull }

func byConstraint(describe func(*dictionary.Dictionary, constraint, emit)) describer {
	return func(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
		if r.IsTable() && listed(r) {
			for _, c := range pgcatalog.Constraints(d, r) {
				describe(d, constraint{c, r}, emit)
			}
		}
		return nil
	}
}

func (c constraint) qualified(d *dictionary.Dictionary) row { return qualified(d, c.table, c.Name) }

// binds reports whether the role may do more than read the constraint's table, as the standard asks of those who are told of it.
func (c constraint) binds(d *dictionary.Dictionary) bool {
	return d.Rights().HasOnAnyColumn(c.table.Guard, schema.TablePrivileges&^(schema.Select|schema.Maintain))
}

func columnName(t *schema.Relation, field schema.FieldID) string {
	return t.Columns[t.IndexOfField(field)].Name
}

func tableConstraint(d *dictionary.Dictionary, c constraint, emit emit) {
	if !c.binds(d) {
		return
	}
	var nullsDistinct any
	if c.Kind == deparse.Unique {
		nullsDistinct = yesOrNo(c.Index == nil || !c.Index.NullsNotDistinct)
	}
	deferrable, deferred := yesOrNo(c.Foreign != nil && c.Foreign.Deferrable), yesOrNo(c.Foreign != nil && c.Foreign.Deferred)
	emit(join(c.qualified(d), nameOf(d, c.table), row{constraintTypes[c.Kind], deferrable, deferred, yesOrNo(!c.NotEnforced), nullsDistinct}))
}

// target returns the table and columns that a constraint tests against, which for a foreign key are its parent's.
// The table is nil if the role does not see it.
func (c constraint) target(d *dictionary.Dictionary) (*schema.Relation, []schema.FieldID) {
	if c.Foreign == nil {
		return c.table, c.Columns
	}
	return d.Relation(c.Foreign.Parent), c.Foreign.ParentColumns
}

// parentKey returns the constraint that a foreign key refers to. There is none if a plain index serves.
func (c constraint) parentKey(d *dictionary.Dictionary) (key constraint, found bool) {
	parent, columns := c.target(d)
	if c.Foreign == nil || parent == nil {
		return key, false
	}
	for _, key := range pgcatalog.Constraints(d, parent) {
		if (key.Kind == deparse.PrimaryKey || key.Kind == deparse.Unique) && slices.Equal(slices.Sorted(slices.Values(key.Columns)), slices.Sorted(slices.Values(columns))) {
			return constraint{key, parent}, true
		}
	}
	return key, false
}

func keyColumns(d *dictionary.Dictionary, c constraint, emit emit) {
	if c.isCheck() {
		return
	}
	parent, found := c.parentKey(d)
	for i, field := range c.Columns {
		var inParent any
		if found {
			inParent = slices.Index(parent.Columns, c.Foreign.ParentColumns[i]) + 1
		} else if c.Foreign != nil {
			inParent = i + 1
		}
		if d.Rights().SeesColumn(c.table, field) {
			emit(join(c.qualified(d), nameOf(d, c.table), row{columnName(c.table, field), i + 1, inParent}))
		}
	}
}

func referential(d *dictionary.Dictionary, c constraint, emit emit) {
	if c.Foreign == nil || !c.binds(d) {
		return
	}
	parent, match := nulls(3), "NONE"
	if key, found := c.parentKey(d); found {
		parent = key.qualified(d)
	}
	if c.Foreign.MatchFull {
		match = "FULL"
	}
	rule := func(action string) string { return strings.ToUpper(cmp.Or(action, "no action")) }
	emit(join(c.qualified(d), parent, row{match, rule(c.Foreign.OnUpdate), rule(c.Foreign.OnDelete)}))
}

func checkClause(d *dictionary.Dictionary, c constraint, emit emit) {
	switch {
	case !c.isCheck() || !owns(d, c.table):
	case c.Check != nil:
		emit(append(c.qualified(d), pgcatalog.Printer(d, deparse.Full).Expression(c.table, c.Check)))
	default:
		emit(append(c.qualified(d), deparse.Columns(c.table, c.Columns)+" IS NOT NULL"))
	}
}

func checkRoutines(d *dictionary.Dictionary, c constraint, emit emit) {
	at := slices.IndexFunc(c.table.Checks, func(check schema.Check) bool { return check.Name == c.Name })
	if at >= 0 {
		eachUse(d, c.table.Checks[at].Sources, routineUses, func(routine row) { emit(join(c.qualified(d), routine)) })
	}
}

func constrainedColumns(d *dictionary.Dictionary, c constraint, emit emit) {
	if t, columns := c.target(d); t != nil && owns(d, t) {
		for _, field := range columns {
			emit(join(nameOf(d, t), row{columnName(t, field)}, c.qualified(d)))
		}
	}
}

// indexPosition returns the place among an index's keys of the table's column with some number.
func indexPosition(d *dictionary.Dictionary, args []types.Value) (types.Value, error) {
	oid, number := schema.ID(args[0].Int()), int(args[1].Int())
	t := d.Holder(oid)
	if t == nil || number < 1 {
		return types.Null, nil
	}
	for _, index := range pgcatalog.Indexes(d, t) {
		at := slices.IndexFunc(deparse.Keys(index), func(key schema.IndexKey) bool { return t.IndexOfField(key.Column)+1 == number })
		if index.OID == oid && at >= 0 {
			return types.NewInt(int64(at + 1)), nil
		}
	}
	return types.Null, nil
}

func constrainedTable(d *dictionary.Dictionary, c constraint, emit emit) {
	if t, _ := c.target(d); !c.isCheck() && t != nil && owns(d, t) {
		emit(join(nameOf(d, t), c.qualified(d)))
	}
}
