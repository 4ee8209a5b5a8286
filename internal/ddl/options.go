package ddl

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// MaxRetentionDays is the furthest back that a table's time travel can reach.
const MaxRetentionDays = 3660

const day = 24 * time.Hour

func defaultRetention(table *schema.Relation) time.Duration {
	if table.Temporary || table.Materialized != nil {
		return 0
	}
	return schema.DefaultRetention
}

func refuseRepeats(options []ast.Option, code sqlerr.Code) error {
	seen := map[string]bool{}
	for _, o := range options {
		if seen[o.Name] {
			return sqlerr.New(code, "option %q is given more than once", o.Name).At(o.Position())
		}
		seen[o.Name] = true
	}
	return nil
}

func badOption(o ast.Option, hint string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a valid value for option %q", o.Value, o.Name).
		WithHint(hint, args...).At(o.Position())
}

// tableOptions sets each option of WITH (...) on a table.
var tableOptions = map[string]func(*schema.Relation, ast.Option) error{
	"orientation":        setOrientation,
	"enable_hstore":      checkHStore,
	"enable_hstore_opt":  checkHStore,
	"enable_delta":       checkHStore,
	"compression":        checkCompression,
	"max_batchrow":       checkBatchRows,
	"oids":               checkNoOIDs,
	"colversion":         setColumnVersion,
	"duplicate_rows":     setDuplicateRows,
	"retention":          setRetention,
	"self_tuning":        setSelfTuning,
	"fillfactor":         func(_ *schema.Relation, o ast.Option) error { return checkFillFactor(o) },
	"autovacuum_enabled": func(_ *schema.Relation, o ast.Option) error { return checkSwitch(o) },
}

func checkNoOIDs(_ *schema.Relation, o ast.Option) error {
	if on, _ := o.Bool(); on {
		return sqlerr.Unsupported("a table WITH OIDS").At(o.Position())
	}
	return checkSwitch(o)
}

// indexOptions checks each option of an index. They tune PostgreSQL's pages, and change no meaning.
var indexOptions = map[string]func(ast.Option) error{"fillfactor": checkFillFactor, "deduplicate_items": checkSwitch}

// checkNames refuses options that are repeated or not among those known, and values in a RESET.
func checkNames[F any](options []ast.Option, known map[string]F, kind ast.ObjectKind, reset bool) error {
	for _, o := range options {
		if _, ok := known[o.Name]; !ok {
			return sqlerr.New(sqlerr.InvalidParameterValue, "there is no %s option named %q", kind, o.Name).
				WithHint("The options are %s.", strings.Join(slices.Sorted(maps.Keys(known)), ", ")).At(o.Position())
		} else if reset && o.Value != "" {
			return sqlerr.New(sqlerr.SyntaxError, "RESET takes no value for option %q", o.Name).At(o.Position())
		}
	}
	return refuseRepeats(options, sqlerr.InvalidParameterValue)
}

func checkIndexOptions(options []ast.Option) error {
	err := checkNames(options, indexOptions, ast.IndexObject, false)
	for i := 0; err == nil && i < len(options); i++ {
		err = indexOptions[options[i].Name](options[i])
	}
	return err
}

// tunesPostgres matches the options that steer only PostgreSQL's vacuum, TOAST and parallel scans.
func tunesPostgres(o ast.Option) bool {
	prefixes := []string{"autovacuum_", "log_autovacuum_", "vacuum_", "toast.", "toast_", "parallel_workers"}
	return tableOptions[o.Name] == nil && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(o.Name, prefix) })
}

// applyOptions sets options or, with reset, returns them to their defaults.
func (r *run) applyOptions(table *schema.Relation, options []ast.Option, reset bool) error {
	options = slices.DeleteFunc(slices.Clone(options), tunesPostgres)
	err := checkNames(options, tableOptions, ast.TableObject, reset)
	if i := slices.IndexFunc(options, func(o ast.Option) bool { return o.Name == "orientation" }); i > 0 {
		options = slices.Concat(options[i:i+1], options[:i], options[i+1:]) // The others depend on it.
	}
	for i := 0; err == nil && i < len(options); i++ {
		switch o := options[i]; {
		case !reset:
			err = tableOptions[o.Name](table, o)
		case o.Name == "retention":
			table.Retention = defaultRetention(table)
		case o.Name == "duplicate_rows":
			table.NoDuplicates = false
		case o.Name == "self_tuning":
			table.Untuned = false
		case o.Name == "colversion":
			table.LocalDisk = false
		case o.Name == "orientation":
			table.StorageStated = false
		}
	}
	if err == nil && !reset && !table.InBFS() && declinesDelta(options) {
		r.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "table %q has an H-Store delta all the same, as every column table does", table.Name))
	}
	return err
}

// declinesDelta reports whether the options name a delta, and only to turn it off.
func declinesDelta(options []ast.Option) (declined bool) {
	for _, o := range options {
		if strings.HasPrefix(o.Name, "enable_hstore") || o.Name == "enable_delta" {
			if on, _ := o.Bool(); on {
				return false
			}
			declined = true
		}
	}
	return declined
}

// checkCompression and checkBatchRows take DWS's values. They tune its files, and change no meaning.
func checkCompression(_ *schema.Relation, o ast.Option) error {
	if !slices.Contains([]string{"no", "yes", "low", "middle", "high"}, strings.ToLower(o.Value)) {
		return badOption(o, "Use no, yes, low, middle or high.")
	}
	return nil
}

func checkBatchRows(table *schema.Relation, o ast.Option) error {
	if n, err := strconv.Atoi(o.Value); err != nil || n < 10_000 || n > 60_000 {
		return badOption(o, "Give a whole number from 10000 to 60000.")
	}
	return stateColumns(table, o)
}

func checkFillFactor(o ast.Option) error {
	if n, err := strconv.Atoi(o.Value); err != nil || n < 10 || n > 100 {
		return badOption(o, "Give a whole number from 10 to 100.")
	}
	return nil
}

func checkSwitch(o ast.Option) error {
	if _, ok := o.Bool(); !ok {
		return badOption(o, "Use on or off.")
	}
	return nil
}

func setOrientation(table *schema.Relation, o ast.Option) error {
	value := strings.ToLower(o.Value)
	if value != "row" && value != "column" {
		return badOption(o, "Use row or column.")
	}
	table.StorageStated = true
	placeIn(table, value == "row")
	return nil
}

// stateColumns applies an option that only a column table has, which says where the table is to stay.
func stateColumns(table *schema.Relation, o ast.Option) error {
	if table.InBFS() {
		return sqlerr.Unsupported("option %q in a row table", o.Name).WithHint("State orientation = column.").At(o.Position())
	}
	table.StorageStated = true
	return nil
}

func checkHStore(table *schema.Relation, o ast.Option) error {
	if enabled, _ := o.Bool(); enabled {
		return stateColumns(table, o)
	}
	return checkSwitch(o)
}

func setSelfTuning(table *schema.Relation, o ast.Option) error {
	on, _ := o.Bool()
	table.Untuned = !on
	return checkSwitch(o)
}

func setColumnVersion(table *schema.Relation, o ast.Option) error {
	version, err := strconv.ParseFloat(o.Value, 64)
	if err != nil || version != 2 && version != 3 {
		return badOption(o, "Use 2.0 for the data folder, or 3.0 for the object store.")
	}
	table.LocalDisk = version == 2
	return stateColumns(table, o)
}

func setRetention(table *schema.Relation, o ast.Option) error {
	invalid := badOption(o, "Give an interval with its unit, such as '7 days', from 0 to %d days.", MaxRetentionDays)
	// As an interval, 7 is seven seconds, which would discard history that was meant to last a week.
	if n, err := strconv.ParseFloat(strings.TrimSpace(o.Value), 64); err == nil && n != 0 {
		return invalid
	}
	value, err := types.ParseText(types.Of(types.Interval), o.Value, &types.Env{Zone: time.UTC})
	if err != nil {
		return invalid
	}
	span := value.Interval()
	days := int64(span.Months)*30 + int64(span.Days) + span.Micros/day.Microseconds()
	if days < 0 || days > MaxRetentionDays {
		return invalid
	}
	retention := time.Duration(days)*day + time.Duration(span.Micros%day.Microseconds())*time.Microsecond
	switch {
	case retention < 0 || retention > MaxRetentionDays*day:
		return invalid
	case retention > 0 && defaultRetention(table) == 0:
		return badOption(o, "A temporary table or a materialized view keeps no history.")
	case retention > 0 && table.InBFS():
		return NoHistory("a retention", table).At(o.Position())
	}
	table.Retention = retention
	return nil
}
