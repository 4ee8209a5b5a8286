package attribution

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The kinds of model.
const (
	simple         = "SIMPLE"
	eventRegular   = "EVENT_REGULAR"
	eventOptional  = "EVENT_OPTIONAL"
	segmentRows    = "SEGMENT_ROWS"
	segmentSeconds = "SEGMENT_SECONDS"
)

// model divides a conversion among rules, each of which spreads its part over some of the events.
type model struct {
	kind  string
	rules []rule
}

type rule struct {
	event  string // In a model of events.
	reach  int64  // In a model of segments, the rows or seconds that it and the earlier rules cover.
	weight float64
	spread spread
}

// spread weighs one of count events. Rank 0 is the latest, and age is in seconds before that one.
type spread func(rank, count int, age float64) float64

func invalid(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

// parseModel reads the rows of a model table: its kind, and then its rules.
func parseModel(role string, rows []string) (*model, error) {
	if len(rows) < 2 {
		return nil, invalid("%s must have the model's kind in row 0, and a rule in row 1", role)
	}
	m := &model{kind: strings.ToUpper(strings.TrimSpace(rows[0]))}
	if kinds := []string{simple, eventRegular, eventOptional, segmentRows, segmentSeconds}; !slices.Contains(kinds, m.kind) {
		return nil, invalid("row 0 of %s is %q, but must be one of %s", role, rows[0], strings.Join(kinds, ", "))
	}
	total := 0.0
	for i, text := range rows[1:] {
		r, problem := m.parseRule(text)
		if problem != "" {
			return nil, invalid("row %d of %s, %q, is not valid: %s", i+1, role, text, problem)
		}
		m.rules, total = append(m.rules, r), total+r.weight
	}
	if m.kind == simple && len(m.rules) > 1 {
		return nil, invalid("%s is a SIMPLE model, so it must have only one rule", role)
	}
	if math.Abs(total-1) > 1e-6 {
		return nil, invalid("the weights in %s add up to %.6g, but must add up to 1", role, total)
	}
	return m, nil
}

func (m *model) parseRule(text string) (r rule, problem string) {
	fields := strings.Split(text, ":")
	n := len(fields)
	switch {
	case m.kind == simple && n != 2:
		return r, "its form must be MODEL:PARAMETERS"
	case m.kind == simple:
		r.weight = 1
	case n < 4:
		return r, "its form must be EVENT:WEIGHT:MODEL:PARAMETERS, or for a segment SIZE:WEIGHT:MODEL:PARAMETERS"
	default:
		var ok bool
		if r.weight, ok = parseWeight(fields[n-3]); !ok {
			return r, "its weight must be a number that is not negative"
		}
		r.event = strings.Join(fields[:n-3], ":")
	}
	switch m.kind {
	case segmentRows, segmentSeconds:
		size, err := strconv.ParseUint(strings.TrimSpace(r.event), 10, 31)
		if err != nil || size == 0 {
			return r, "its size must be a positive integer"
		}
		r.reach = m.reach() + int64(size)
	case eventRegular, eventOptional:
		if m.names(r.event) {
			return r, "an earlier row has the same event"
		}
	}
	r.spread, problem = parseSpread(strings.ToUpper(strings.TrimSpace(fields[n-2])), strings.Split(strings.ToUpper(fields[n-1]), ","))
	return r, problem
}

func (m *model) names(event string) bool {
	return slices.ContainsFunc(m.rules, func(r rule) bool { return r.event == event })
}

func (m *model) reach() int64 {
	if len(m.rules) == 0 {
		return 0
	}
	return m.rules[len(m.rules)-1].reach
}

func parseWeight(text string) (float64, bool) {
	weight, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return weight, err == nil && weight >= 0 && weight <= math.MaxFloat32
}

const day = 24 * time.Hour

var units = map[string]time.Duration{
	"ROW": 0, "MILLISECOND": time.Millisecond, "SECOND": time.Second, "MINUTE": time.Minute, "HOUR": time.Hour, "DAY": day, "MONTH": 30 * day, "YEAR": 365 * day,
}

var plainSpreads = map[string]spread{
	"UNIFORM":     func(int, int, float64) float64 { return 1 },
	"LAST_CLICK":  func(rank, _ int, _ float64) float64 { return float64(max(1-rank, 0)) },
	"FIRST_CLICK": func(rank, count int, _ float64) float64 { return float64(max(rank+2-count, 0)) },
}

func parseSpread(name string, parameters []string) (_ spread, problem string) {
	switch name {
	case "EXPONENTIAL":
		alpha, ok := parseWeight(parameters[0])
		unit, known := units[strings.TrimSpace(parameters[len(parameters)-1])]
		if !ok || alpha == 0 || alpha >= 1 || !known || len(parameters) != 2 {
			return nil, "EXPONENTIAL takes a factor between 0 and 1, a comma, and ROW, MILLISECOND, SECOND, MINUTE, HOUR, DAY, MONTH or YEAR"
		}
		return func(rank, _ int, age float64) float64 {
			if unit == 0 {
				return math.Pow(alpha, float64(rank))
			}
			return math.Pow(alpha, age/unit.Seconds())
		}, ""
	case "WEIGHTED":
		weights := make([]float64, len(parameters)+1) // The last, zero, is for all the events that are left.
		for i, text := range parameters {
			var ok bool
			if weights[i], ok = parseWeight(text); !ok {
				return nil, "WEIGHTED takes a list of numbers that are not negative"
			}
		}
		return func(rank, _ int, _ float64) float64 { return weights[min(rank, len(parameters))] }, ""
	}
	if plainSpreads[name] == nil {
		return nil, fmt.Sprintf("%q is none of LAST_CLICK, FIRST_CLICK, UNIFORM, EXPONENTIAL and WEIGHTED", name)
	}
	if len(parameters) != 1 || strings.TrimSpace(parameters[0]) != "NA" {
		return nil, name + " takes the parameter NA"
	}
	return plainSpreads[name], ""
}

// Window limits how far before a conversion an event can earn credit. Zero is no limit.
type Window struct{ Rows, Seconds int64 }

// ParseWindow reads rows:K, seconds:K, or both joined by &.
func ParseWindow(text string) (w Window, _ error) {
	limits := map[string]*int64{"rows": &w.Rows, "seconds": &w.Seconds}
	for part := range strings.SplitSeq(strings.ToLower(text), "&") {
		name, digits, _ := strings.Cut(part, ":")
		limit := limits[strings.TrimSpace(name)]
		size, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 31)
		if limit == nil || *limit != 0 || err != nil || size == 0 {
			return w, invalid("WindowSize is %q, but must be rows:K, seconds:K or rows:K&seconds:K, where K is a positive integer", text)
		}
		*limit = int64(size)
	}
	return w, nil
}
