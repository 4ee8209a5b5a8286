package infoschema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

func init() {
	addByRelation("routines", `specific_*, routine_*, routine_type varchar, module_*, udt_*, `+typeColumns+`, type_udt_*, `+scopeColumns+`,
		routine_body varchar, routine_definition varchar, external_name varchar, external_language varchar, parameter_style varchar,
		is_deterministic varchar, sql_data_access varchar, is_null_call varchar, sql_path varchar, schema_level_routine varchar,
		max_dynamic_result_sets int4, is_user_defined_cast varchar, is_implicitly_invocable varchar, security_type varchar,
		to_sql_specific_*, as_locator varchar, created timestamptz, last_altered timestamptz, new_savepoint_level varchar,
		is_udt_dependent varchar, result_cast_from_data_type varchar, result_cast_as_locator varchar, result_cast_char_max_length int4,
		result_cast_char_octet_length int4, result_cast_char_set_*, result_cast_collation_*, result_cast_numeric_precision int4,
		result_cast_numeric_precision_radix int4, result_cast_numeric_scale int4, result_cast_datetime_precision int4,
		result_cast_interval_type varchar, result_cast_interval_precision int4, result_cast_type_udt_*, result_cast_scope_*,
		result_cast_maximum_cardinality int4, result_cast_dtd_identifier`, "", routines)
	addByRelation("parameters", `specific_*, ordinal_position int4, parameter_mode varchar, is_result varchar, as_locator varchar,
		parameter_name, `+typeColumns+`, udt_*, `+scopeColumns+`, parameter_default varchar`, "", parameterRows)
	addByRelation("routine_table_usage", "specific_*, routine_*, table_*", "", usage(routineName, tableUses))
	addByRelation("routine_column_usage", "specific_*, routine_*, table_*, column_name", "", usage(routineName, columnUses))
	addByRelation("routine_sequence_usage", "specific_*, routine_*, sequence_*", "", usage(routineName, sequenceUses))
	addByRelation("routine_routine_usage", "specific_*, routine_*", "", usage(specificName, routineUses))
}

// specificName tells overloads apart, by a name that ends in the function's id. It is nil for any other relation.
func specificName(d *dictionary.Dictionary, r *schema.Relation) row {
	const maxNameBytes = 63
	if r.Function == nil {
		return nil
	}
	name, suffix := r.Function.Name, "_"+number(int64(r.ID))
	return qualified(d, r, strings.ToValidUTF8(name[:min(len(name), maxNameBytes-len(suffix))], "")+suffix)
}

// routineName returns the specific name and then the plain one.
func routineName(d *dictionary.Dictionary, r *schema.Relation) row {
	if r.Function == nil {
		return nil
	}
	return join(specificName(d, r), qualified(d, r, r.Function.Name))
}

// resultType returns what a function gives, unless that is a row of several columns.
func resultType(r *schema.Relation) (_ types.Type, single bool) {
	if len(r.Columns) == 1 {
		return r.Columns[0].Type, true
	}
	return r.Function.Result, len(r.Columns) == 0 && r.Function.RowOf == 0
}

func routines(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	f := r.Function
	if f == nil {
		return nil
	}
	result := unmodified("record", row{catalogName(d), "pg_catalog", "record"}, "0")
	if t, single := resultType(r); single {
		result = unmodified(dataType(t), udt(nameOf(d, r), t), "0")
	}
	kind := "FUNCTION"
	if f.Procedure {
		kind, result = "PROCEDURE", nulls(len(result))
	}
	var definition any
	if owns(d, r) {
		definition = f.Body.SQL
	}
	security := "DEFINER"
	if f.Body.Invoker {
		security = "INVOKER"
	}
	body, language := "SQL", "SQL"
	if f.Language != "" {
		body, language = "EXTERNAL", strings.ToUpper(f.Language)
	}
	emit(join(routineName(d, r), row{kind}, nulls(6), result, row{
		body, definition, nil, language, "GENERAL", yesOrNo(f.Volatility == "immutable"), "MODIFIES", yesOrNo(f.Strict),
		nil, "YES", f.ResultSets, nil, nil, security, nil, nil, nil, "NO", nil, nil, nil, "NO",
	}, nulls(24)))
	return nil
}

// parameters returns a function's inputs and then its outputs.
func parameters(r *schema.Relation) []schema.FunctionParam {
	all := slices.Clone(r.Function.Params)
	for _, c := range r.Columns {
		if !r.Function.Procedure && !slices.ContainsFunc(r.Function.Params, func(p schema.FunctionParam) bool { return p.InOut && p.Name == c.Name }) {
			all = append(all, schema.FunctionParam{Name: c.Name, Type: c.Type})
		}
	}
	return all
}

func parameterRows(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	if r.Function == nil {
		return nil
	}
	for i, p := range parameters(r) {
		mode := "IN"
		if i >= len(r.Function.Params) || p.Out {
			mode = "OUT"
		} else if p.InOut {
			mode = "INOUT"
		}
		var value string
		if owns(d, r) {
			value = pgcatalog.Printer(d, deparse.Full).Default(schema.Column{Type: p.Type, Default: p.Default})
		}
		emit(join(specificName(d, r), row{i + 1, mode, "NO", "NO", dictionary.OrNull(p.Name)},
			unmodified(dataType(p.Type), udt(nameOf(d, r), p.Type), strconv.Itoa(i+1)), row{dictionary.OrNull(value)}))
	}
	return nil
}
