package infoschema

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

func init() {
	add("information_schema_catalog_name", "catalog_name", func(d *dictionary.Dictionary, emit emit) error {
		emit(row{catalogName(d)})
		return nil
	})
	add("schemata", "catalog_name, schema_name, schema_owner, default_character_set_*, sql_path varchar", schemata)
	addByRelation("tables", `table_*, table_type varchar, self_referencing_column_name, reference_generation varchar,
		user_defined_type_*, is_insertable_into varchar, is_typed varchar, commit_action varchar`, "table_name", tables)
	addByRelation("columns", `table_*, column_name, ordinal_position int4, column_default varchar, is_nullable varchar, data_type varchar, `+
		lengthColumns+", "+numberColumns+`, character_set_*, collation_*, domain_*, udt_*, `+scopeColumns+`, is_self_referencing varchar,
		is_identity varchar, identity_generation varchar, identity_start varchar, identity_increment varchar, identity_maximum varchar,
		identity_minimum varchar, identity_cycle varchar, is_generated varchar, generation_expression varchar, is_updatable varchar`, "table_name", columns)
	addByRelation("column_udt_usage", "udt_*, table_*, column_name", "table_name", columnTypes)
	addByRelation("column_column_usage", "table_*, column_name, dependent_column", "table_name", generatedColumns)
	addByRelation("sequences", `sequence_*, data_type varchar, numeric_precision int4, numeric_precision_radix int4, numeric_scale int4,
		start_value varchar, minimum_value varchar, maximum_value varchar, increment varchar, cycle_option varchar`, "sequence_name", sequences)
}

func schemata(d *dictionary.Dictionary, emit emit) error {
	for _, s := range d.Schemas() {
		emit(join(row{catalogName(d), s.Name, d.OwnerName(s.Guard)}, nulls(4)))
	}
	return nil
}

func tables(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	kind := "BASE TABLE"
	switch {
	case !listed(r):
		return nil
	case r.Temporary:
		kind = "LOCAL TEMPORARY"
	case r.Foreign != nil:
		kind = "FOREIGN"
	case r.View != nil, r.System && d.Schema(r.Schema).Name != "pg_catalog":
		kind = "VIEW"
	}
	emit(join(nameOf(d, r), row{kind}, nulls(5), row{yesOrNo(slices.Contains(pgcatalog.Assignable(d, r), true)), "NO", nil}))
	return nil
}

// eachColumn visits the columns of a table or view that the role sees, with their places from 1.
func eachColumn(d *dictionary.Dictionary, r *schema.Relation, visit func(position int, c *schema.Column)) {
	for i := range r.Columns {
		if c := &r.Columns[i]; listed(r) && d.Rights().SeesColumn(r, c.ID) {
			visit(i+1, c)
		}
	}
}

func columns(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	if !listed(r) {
		return nil
	}
	table, writable, printer := nameOf(d, r), pgcatalog.Assignable(d, r), pgcatalog.Printer(d, deparse.Full)
	eachColumn(d, r, func(position int, c *schema.Column) {
		t := c.Type
		emit(join(table, row{
			c.Name, position, dictionary.OrNull(printer.Default(*c)), yesOrNo(!c.NotNull), dataType(t),
			maxLength(t), octetLength(t), precision(t), radix(t), scale(t), secondDigits(t),
		}, nulls(5), collation(table, t), nulls(3), udt(table, t), nulls(4), row{strconv.Itoa(position), "NO"}, identity(d, c), generation(d, r, c), row{yesOrNo(writable[position-1])}))
	})
	return nil
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

// identity fills the columns from is_identity to identity_cycle.
func identity(d *dictionary.Dictionary, c *schema.Column) row {
	if c.Identity != "" {
		if found := pgcatalog.Behind(d, c.Sequence); found != nil {
			s := found.Sequence
			return row{"YES", strings.ToUpper(c.Identity), number(s.Start), number(s.Increment), number(s.Max), number(s.Min), yesOrNo(s.Cycle)}
		}
	}
	return row{"NO", nil, nil, nil, nil, nil, "NO"}
}

// generation fills is_generated and generation_expression.
func generation(d *dictionary.Dictionary, t *schema.Relation, c *schema.Column) row {
	if c.Generated == nil {
		return row{"NEVER", nil}
	}
	for _, field := range c.Generated.Columns {
		if !d.Rights().SeesColumn(t, field) {
			return row{"ALWAYS", nil}
		}
	}
	return row{"ALWAYS", pgcatalog.Printer(d, deparse.Full).Expression(t, c.Generated)}
}

func generatedColumns(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	eachColumn(d, t, func(_ int, c *schema.Column) {
		if c.Generated != nil && owns(d, t) {
			for _, field := range slices.Sorted(maps.Values(c.Generated.Columns)) {
				emit(append(nameOf(d, t), columnName(t, field), c.Name))
			}
		}
	})
	return nil
}

func columnTypes(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	table := nameOf(d, r)
	eachColumn(d, r, func(_ int, c *schema.Column) { emit(join(udt(table, c.Type), table, row{c.Name})) })
	return nil
}

func sequences(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	if s := r.Sequence; s != nil && !s.Identity {
		emit(join(nameOf(d, r), row{
			dataType(s.Type), precision(s.Type), radix(s.Type), scale(s.Type),
			number(s.Start), number(s.Min), number(s.Max), number(s.Increment), yesOrNo(s.Cycle),
		}))
	}
	return nil
}
