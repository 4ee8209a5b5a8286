package infoschema

import "github.com/tarn-db/tarn/internal/sysviews/dictionary"

// This file holds the tables that no definition changes.

// absent holds the columns of the tables for kinds of object that do not exist here, and which are therefore empty.
var absent = map[string]string{
	"attributes": `udt_*, attribute_name, ordinal_position int4, attribute_default varchar, is_nullable varchar, ` + typeColumns +
		`, attribute_udt_*, ` + scopeColumns + `, is_derived_reference_attribute varchar`,
	"column_domain_usage":          "domain_*, table_*, column_name",
	"column_options":               "table_*, column_name, " + optionColumns,
	"domain_constraints":           "constraint_*, domain_*, is_deferrable varchar, initially_deferred varchar",
	"domain_udt_usage":             "udt_*, domain_*",
	"domains":                      "domain_*, " + typeColumns + ", domain_default varchar, udt_*, " + scopeColumns,
	"foreign_data_wrapper_options": wrapperColumns + ", " + optionColumns,
	"foreign_data_wrappers":        wrapperColumns + ", authorization_identifier, library_name varchar, foreign_data_wrapper_language varchar",
	"foreign_server_options":       serverColumns + ", " + optionColumns,
	"foreign_servers":              serverColumns + ", " + wrapperColumns + ", foreign_server_type varchar, foreign_server_version varchar, authorization_identifier",
	"role_udt_grants":              udtGrantColumns,
	"transforms":                   "udt_*, specific_*, group_name, transform_type varchar",
	"triggered_update_columns":     "trigger_*, " + eventColumns + ", event_object_column",
	"triggers": `trigger_*, event_manipulation varchar, ` + eventColumns + `, action_order int4, action_condition varchar,
		action_statement varchar, action_orientation varchar, action_timing varchar, action_reference_old_table,
		action_reference_new_table, action_reference_old_row, action_reference_new_row, created timestamptz`,
	"udt_privileges": udtGrantColumns,
	"user_defined_types": `user_defined_type_*, user_defined_type_category varchar, is_instantiable varchar, is_final varchar,
		ordering_form varchar, ordering_category varchar, ordering_routine_*, reference_type varchar, ` + typeColumns +
		`, source_dtd_identifier, ref_dtd_identifier`,
	"user_mapping_options": "authorization_identifier, " + serverColumns + ", " + optionColumns,
	"user_mappings":        "authorization_identifier, " + serverColumns,
}

const (
	optionColumns   = "option_name, option_value varchar"
	wrapperColumns  = "foreign_data_wrapper_catalog, foreign_data_wrapper_name"
	serverColumns   = "foreign_server_catalog, foreign_server_name"
	eventColumns    = "event_object_catalog, event_object_schema, event_object_table"
	udtGrantColumns = "grantor, grantee, udt_*, privilege_type varchar, is_grantable varchar"
)

func init() {
	for name, columns := range absent {
		add(name, columns, nil)
	}
	add("character_sets", "character_set_*, character_repertoire, form_of_use, default_collate_*", func(d *dictionary.Dictionary, emit emit) error {
		emit(row{nil, nil, "UTF8", "UCS", "UTF8", catalogName(d), "pg_catalog", "C"})
		return nil
	})
	add("collations", "collation_*, pad_attribute varchar", collations(row{"NO PAD"}))
	add("collation_character_set_applicability", "collation_*, character_set_*", collations(row{nil, nil, "UTF8"}))
}

// collations lists the names of the one order that text has.
func collations(tail row) func(*dictionary.Dictionary, emit) error {
	return func(d *dictionary.Dictionary, emit emit) error {
		for _, name := range []string{"default", "C", "POSIX", "ucs_basic"} {
			emit(join(row{catalogName(d), "pg_catalog", name}, tail))
		}
		return nil
	}
}
