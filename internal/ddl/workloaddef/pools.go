package workloaddef

import (
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// These are the options of resource pools and except rules, in which -1 and 0 stand for no limit.

func unlimitedOr[V any](read func(value) (V, error)) func(value) (V, error) {
	return func(v value) (V, error) {
		v.Bare = v.Value == "-1" || v.Value == "0"
		return read(v)
	}
}

func statements(v value) (*int, error) { return v.count(1, maxCount) }

func refused[T any](e *edit, _ *T, v value) error {
	return sqlerr.Unsupported("the option %s of %s", strings.ToUpper(v.Name), strings.ToUpper(string(e.Kind)))
}

// onlyDefault accepts the values that ask for nothing.
func onlyDefault(words ...string) func(*edit, *definition, value) error {
	return func(e *edit, w *definition, v value) error {
		if _, err := v.oneOf(words...); err != nil || v.Bare {
			return refused(e, w, v)
		}
		return nil
	}
}

var poolOptions = options[definition]{
	"mem_percent":       setter(func(w *definition) *int { return &w.MemoryShare }, unlimitedOr(percent)),
	"active_statements": setter(func(w *definition) **int { return &w.Concurrency }, unlimitedOr(statements)),
	"max_dop":           setter(func(w *definition) **int { return &w.ShortConcurrency }, unlimitedOr(statements)),
	"short_acc": setter(func(w *definition) *bool { return &w.ShortLane }, func(v value) (bool, error) {
		on, valid := ast.Option(v).Bool()
		if !valid {
			return false, v.takes("TRUE or FALSE")
		}
		return on, nil
	}),
	"control_group": setter(func(w *definition) *string { return &w.Priority }, func(v value) (string, error) {
		v.Bare = false
		group, err := v.oneOf("RUSH", "HIGH", "MEDIUM", "LOW")
		return strings.Replace(group, "RUSH", "TOP", 1), err
	}),
	"except_rule": func(e *edit, w *definition, v value) error {
		if strings.EqualFold(v.Value, "none") || strings.EqualFold(v.Value, "default") {
			return e.setRules(w, nil)
		}
		return e.setRules(w, strings.Split(v.Value, ","))
	},
	"memory_limit":               onlyDefault("DEFAULT", "UNLIMITED"),
	"enable_concurrency_scaling": onlyDefault("FALSE", "OFF"),
	"nodegroup":                  refused[definition],
	"weight":                     refused[definition],
}

type rule = catalog.ExceptRule

var ruleOptions = options[rule]{
	"blocktime":      setter(func(r *rule) *time.Duration { return &r.Thresholds.Delay }, unlimitedOr(value.seconds)),
	"elapsedtime":    setter(func(r *rule) *time.Duration { return &r.Thresholds.Elapsed }, unlimitedOr(value.seconds)),
	"allcputime":     setter(func(r *rule) *time.Duration { return &r.Thresholds.CPU }, unlimitedOr(value.seconds)),
	"cpuskewpercent": setter(func(r *rule) *float64 { return &r.Thresholds.Skew }, unlimitedOr(skew)),
	"spillsize":      setter(func(r *rule) *int64 { return &r.Thresholds.Spool }, unlimitedOr(value.megabytes)),
	"action": setter(func(r *rule) *bool { return &r.Penalty }, func(v value) (bool, error) {
		v.Bare = false
		word, err := v.oneOf("ABORT", "PENALTY")
		return word == "PENALTY", err
	}),
	"cpuavgpercent": refused[rule], "broadcastsize": refused[rule], "memsize": refused[rule], "bandwidth": refused[rule],
}
