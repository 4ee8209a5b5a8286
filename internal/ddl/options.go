package ddl

import (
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

func checkStorage(s *ast.CreateTable) error {
	switch s.Storage {
	case "", "td_ofsstorage":
		return nil
	case "td_ndsstorage":
		return sqlerr.Unsupported("row storage (STORAGE = TD_NDSSTORAGE)").At(s.Name.Position())
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "there is no storage named %q", s.Storage).
		WithHint("Use TD_OFSSTORAGE, or leave STORAGE out.").At(s.Name.Position())
}

func defaultRetention(table *schema.Relation) time.Duration {
	if table.Temporary {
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
	"orientation":   checkOrientation,
	"enable_hstore": checkHStore,
	"retention":     setRetention,
}

// applyOptions sets options or, with reset, returns them to their defaults.
func applyOptions(table *schema.Relation, options []ast.Option, reset bool) error {
	err := refuseRepeats(options, sqlerr.InvalidParameterValue)
	for i := 0; err == nil && i < len(options); i++ {
		switch o := options[i]; {
		case tableOptions[o.Name] == nil:
			err = sqlerr.New(sqlerr.InvalidParameterValue, "there is no table option named %q", o.Name).
				WithHint("The options are enable_hstore, orientation and retention.").At(o.Position())
		case !reset:
			err = tableOptions[o.Name](table, o)
		case o.Value != "":
			err = sqlerr.New(sqlerr.SyntaxError, "RESET takes no value for option %q", o.Name).At(o.Position())
		case o.Name == "retention":
			table.Retention = defaultRetention(table)
		}
	}
	return err
}

func checkOrientation(_ *schema.Relation, o ast.Option) error {
	switch strings.ToLower(o.Value) {
	case "column":
		return nil
	case "row":
		return sqlerr.Unsupported("row storage (orientation = row)").At(o.Position())
	}
	return badOption(o, "Use column.")
}

func checkHStore(_ *schema.Relation, o ast.Option) error {
	if enabled, ok := o.Bool(); !ok {
		return badOption(o, "Use on.")
	} else if !enabled {
		return sqlerr.Unsupported("a table without the H-Store delta").At(o.Position())
	}
	return nil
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
	case retention > 0 && table.Temporary:
		return badOption(o, "A temporary table keeps no history.")
	}
	table.Retention = retention
	return nil
}
