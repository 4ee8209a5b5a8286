package workloaddef

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/querylog/band"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/workload"
	"github.com/tarn-db/tarn/internal/workload/demand"
)

const (
	maxPatterns     = 100 // In a list.
	maxPatternBytes = 1024
	maxCount        = 100_000
	// maxSeconds and maxMegabytes leave room to multiply a threshold by the nodes of a cluster.
	maxSeconds   = 1e7
	maxMegabytes = 1e10
)

// options has, by name, what gives each option to a T.
type options[T any] map[string]func(*edit, *T, value) error

func (known options[T]) apply(e *edit, to *T) error {
	for _, o := range e.Options {
		set := known[o.Name]
		if set == nil {
			return sqlerr.New(sqlerr.SyntaxError, "%s has no option %s", strings.ToUpper(string(e.Kind)), strings.ToUpper(o.Name)).
				WithHint("Its options are %s.", strings.ToUpper(strings.Join(slices.Sorted(maps.Keys(known)), ", "))).At(o.Position())
		}
		if err := set(e, to, value(o)); err != nil {
			return sqlerr.Placed(err, o.Position())
		}
	}
	return nil
}

// value is an option as it was stated. Each method gives the zero value for NULL.
type value ast.Option

func (v value) takes(what string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "%s takes %s", strings.ToUpper(v.Name), what)
}

// text is empty for a list of several.
func (v value) text() string {
	if len(v.List) == 1 {
		return v.List[0]
	}
	return v.Value
}

func (v value) oneOf(words ...string) (string, error) {
	word := strings.ToUpper(v.text())
	if !v.Bare && !slices.Contains(words, word) {
		return "", v.takes("one of '" + strings.Join(words, "', '") + "'")
	}
	return word, nil
}

func (v value) number(least, most float64) (*float64, error) {
	if v.Bare {
		return nil, nil
	}
	x, err := strconv.ParseFloat(v.text(), 64)
	if err != nil || math.IsNaN(x) || x < least || x > most {
		return nil, v.takes("a number from " + strconv.FormatFloat(least, 'f', -1, 64) + " to " + strconv.FormatFloat(most, 'f', -1, 64))
	}
	return &x, nil
}

func (v value) count(least, most int) (*int, error) {
	if v.Bare {
		return nil, nil
	}
	n, err := strconv.Atoi(v.text())
	if err != nil || n < least || n > most {
		return nil, v.takes("a whole number from " + strconv.Itoa(least) + " to " + strconv.Itoa(most))
	}
	return &n, nil
}

func (v value) countOr(otherwise, least, most int) (int, error) {
	n, err := v.count(least, most)
	if n == nil {
		return otherwise, err
	}
	return *n, nil
}

func (v value) amount(most, unit float64) (float64, error) {
	x, err := v.number(0.001, most)
	if x == nil {
		return 0, err
	}
	return *x * unit, nil
}

func (v value) seconds() (time.Duration, error) {
	x, err := v.amount(maxSeconds, float64(time.Second))
	return time.Duration(math.Round(x)), err
}

func (v value) megabytes() (int64, error) {
	x, err := v.amount(maxMegabytes, workload.Megabyte)
	return int64(x), err
}

// setter gives an option to a field of a T.
func setter[T, V any](field func(*T) *V, read func(value) (V, error)) func(*edit, *T, value) error {
	return func(_ *edit, to *T, v value) (err error) {
		*field(to), err = read(v)
		return err
	}
}

type definition = catalog.Workload

func amps(v value) (*float64, error) {
	n, err := v.count(0, keys.AMPs)
	if n == nil {
		return nil, err
	}
	return new(float64(*n)), nil
}

func estimate(v value) (*float64, error) { return v.number(0, maxSeconds) }

func percent(v value) (int, error) { return v.countOr(0, 1, 100) }

func skew(v value) (float64, error) { return v.amount(100, 1) }

var criterionOptions = func() options[definition] {
	known := options[definition]{
		"min_amps":              setter(func(w *definition) **float64 { return &w.AMPs.Min }, amps),
		"max_amps":              setter(func(w *definition) **float64 { return &w.AMPs.Max }, amps),
		"min_estimated_seconds": setter(func(w *definition) **float64 { return &w.Estimate.Min }, estimate),
		"max_estimated_seconds": setter(func(w *definition) **float64 { return &w.Estimate.Max }, estimate),
	}
	for _, name := range workload.CriterionNames() {
		known[name], known[workload.Exclude+name] = setPatterns, setPatterns
	}
	return known
}()

func setPatterns(_ *edit, w *definition, v value) error {
	if len(v.List) > maxPatterns {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a criterion can have at most %d patterns", maxPatterns)
	}
	for _, pattern := range v.List {
		if err := v.checkPattern(pattern); err != nil {
			return err
		}
	}
	patterns := map[string][]string{}
	maps.Copy(patterns, w.Patterns)
	if patterns[v.Name] = v.List; v.Bare {
		delete(patterns, v.Name)
	}
	w.Patterns = patterns
	return nil
}

func (v value) checkPattern(pattern string) error {
	if strings.TrimSpace(pattern) == "" || len(pattern) > maxPatternBytes {
		return v.takes("patterns of 1 to " + strconv.Itoa(maxPatternBytes) + " bytes")
	}
	switch strings.TrimPrefix(v.Name, workload.Exclude) {
	case workload.ByBand:
		_, err := band.Parse(pattern)
		return err
	case workload.ByObject:
		if _, valid := workload.ObjectPattern(pattern); !valid {
			return v.takes("patterns such as 'orders', 'sales.*' or 'tarn.sales.order?'")
		}
	case workload.ByAddress:
		if !workload.IsAddressPattern(pattern) {
			return v.takes("addresses such as '10.1.2.3', '10.1.0.0/16' or '10.1.*'")
		}
	case workload.ByKind:
		if demand.KindNamed(pattern) == 0 {
			return v.takes("any of '" + strings.Join(demand.KindNames, "', '") + "'")
		}
	}
	return nil
}

var workloadOptions = func() options[definition] {
	known := options[definition]{
		"priority": setter(func(w *definition) *string { return &w.Priority }, func(v value) (string, error) {
			v.Bare = false
			return v.oneOf(workload.Priorities...)
		}),
		"filter": setter(func(w *definition) *catalog.Action { return &w.Filter }, func(v value) (catalog.Action, error) {
			word, err := v.oneOf(string(catalog.Reject), string(catalog.Log))
			return catalog.Action(word), err
		}),
		"eval_order": setter(func(w *definition) *int { return &w.Order }, func(v value) (int, error) {
			return v.countOr(workload.DefaultOrder, 0, maxCount)
		}),
		"slg_share":       setter(func(w *definition) *int { return &w.CPUShare }, percent),
		"memory_share":    setter(func(w *definition) *int { return &w.MemoryShare }, percent),
		"max_concurrency": setter(func(w *definition) **int { return &w.Concurrency }, func(v value) (*int, error) { return v.count(0, maxCount) }),
		"short_concurrency": func(_ *edit, w *definition, v value) (err error) {
			if w.ShortLane, w.ShortConcurrency = !v.Bare, nil; !strings.EqualFold(v.text(), "unlimited") {
				w.ShortConcurrency, err = v.count(0, maxCount)
			}
			return err
		},
		"on_limit": setter(func(w *definition) *bool { return &w.Reject }, func(v value) (bool, error) {
			word, err := v.oneOf("DELAY", "REJECT")
			return word == "REJECT", err
		}),
		"max_queue": setter(func(w *definition) *int { return &w.Queue }, func(v value) (int, error) {
			return v.countOr(workload.DefaultQueue, 0, maxCount)
		}),
		"max_cpu_seconds":     setter(func(w *definition) *time.Duration { return &w.Limits.CPU }, value.seconds),
		"max_elapsed_seconds": setter(func(w *definition) *time.Duration { return &w.Limits.Elapsed }, value.seconds),
		"max_delay_seconds":   setter(func(w *definition) *time.Duration { return &w.Limits.Delay }, value.seconds),
		"max_io_mb":           setter(func(w *definition) *int64 { return &w.Limits.IO }, value.megabytes),
		"max_spool_mb":        setter(func(w *definition) *int64 { return &w.Limits.Spool }, value.megabytes),
		"max_skew_percent":    setter(func(w *definition) *float64 { return &w.Limits.Skew }, skew),
		"on_exception":        setOnException,
		"except_rule":         func(e *edit, w *definition, v value) error { return e.setRules(w, v.List) },
	}
	maps.Copy(known, criterionOptions)
	return known
}()

func setOnException(e *edit, w *definition, v value) error {
	w.OnException, w.Target = catalog.Action(strings.ToUpper(v.text())), 0
	switch {
	case v.Bare, w.OnException == catalog.Abort, w.OnException == catalog.Log:
		return nil
	case v.text() == "":
		return v.takes("the name of a workload, 'ABORT' or 'LOG'")
	}
	target := workload.Named(append(workload.Definitions(&e.rules), *w), v.text())
	if target == nil {
		return missing(ast.WorkloadObject, v.text()).WithHint("ON_EXCEPTION takes the name of a workload, 'ABORT' or 'LOG'.")
	}
	w.OnException, w.Target = catalog.Move, target.ID
	return nil
}

func (e *edit) setRules(w *definition, names []string) error {
	w.ExceptRules = nil
	for _, name := range names {
		at := e.placeOfRule(strings.TrimSpace(name))
		if at < 0 {
			return missing(ast.ExceptRuleObject, strings.TrimSpace(name))
		}
		if id := e.rules.ExceptRules[at].ID; !slices.Contains(w.ExceptRules, id) {
			w.ExceptRules = append(w.ExceptRules, id)
		}
	}
	return nil
}
