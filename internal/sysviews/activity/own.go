package activity

import (
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	dictionary.AddFunction("current_query() text", func(d *dictionary.Dictionary, _ []types.Value) (types.Value, error) {
		return types.NewString(host(d).Backend().Status().Statement), nil
	}, dictionary.Volatile)
	addTable(catalog.SystemSchema, "pg_settings", `name text, setting text, unit text, category text, short_desc text, extra_desc text,
		context text, vartype text, source text, min_val text, max_val text, enumvals text[], boot_val text, reset_val text,
		sourcefile text, sourceline int4, pending_restart bool`, settingRows, "name")
	addTable(catalog.SystemSchema, "pg_cursors", `name text, statement text, is_holdable bool, is_binary bool, is_scrollable bool,
		creation_time timestamptz`, cursorRows, "name")
	addTable(catalog.SystemSchema, "pg_prepared_statements", `name text, statement text, prepare_time timestamptz, parameter_types regtype[],
		result_types regtype[], from_sql bool, generic_plans int8, custom_plans int8`, preparedRows, "name")
	dictionary.AddFunction(function.SetConfig+"(text, text, bool) text", func(d *dictionary.Dictionary, args []types.Value) (types.Value, error) {
		now, err := host(d).Configure(args[0], args[1], args[2].Bool())
		return types.NewString(now), err
	}, dictionary.Volatile, dictionary.SeesNulls, dictionary.Hidden)
}

func settingRows(d *dictionary.Dictionary, emit func(row)) error {
	for s := range host(d).Settings() {
		category, context := "Session", "user"
		if s.ReadOnly {
			category, context = "Preset Options", "internal"
		}
		emit(row{s.Name, s.Value, dictionary.OrNull(s.Unit), category, s.About, nil, context, s.Kind, s.Source, nil, nil, s.Choices, s.Default, s.Reset, nil, nil, false})
	}
	return nil
}

func cursorRows(d *dictionary.Dictionary, emit func(row)) error {
	for _, c := range host(d).Cursors() {
		emit(row{c.Name, c.Statement, c.Hold, c.Binary, c.Scroll, c.Created})
	}
	return nil
}

func preparedRows(d *dictionary.Dictionary, emit func(row)) error {
	for _, p := range host(d).PreparedStatements() {
		results := types.Null
		if p.Results != nil {
			results = regtypes(p.Results)
		}
		emit(row{p.Name, p.Statement, p.Created, regtypes(p.Params), results, p.FromSQL, nil, nil})
	}
	return nil
}

func regtypes(ts []types.Type) types.Value {
	values := make([]types.Value, len(ts))
	for i, t := range ts {
		values[i] = types.NewReg(t.OID(), t.Name())
	}
	return types.NewArray(values)
}
