package stream

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/stream/event"
	"github.com/tarn-db/tarn/internal/textfile"
)

const (
	defaultInterval          = 250 * time.Millisecond
	minInterval, maxInterval = 10 * time.Millisecond, time.Minute
)

// formatOptions lists the formats, each with the options that only it takes.
var formatOptions = map[string][]string{
	"json":     nil,
	"csv":      {"delimiter", "quote", "escape", "null", "trim", "fill_missing"},
	"changes":  {"source_table"},
	"debezium": {"source_table", "time_unit", "decimals"},
}

var commonOptions = []string{"format", "interval", "decimal", "date_order"}

// settings are a stream's options.
type settings struct {
	format   string
	interval time.Duration
	text     textfile.Options
	events   event.Reader
}

func (s *settings) changes() bool { return s.format == "changes" || s.format == "debezium" }

func invalid(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

// respell writes the options that a hint mentions as USING has them.
func respell(hint string) string {
	return textfile.Respell(hint, func(option string) string { return "the stream's option " + strings.ToUpper(option) })
}

func readSettings(options map[string]string) (s settings, err error) {
	s.format, s.interval, s.text.Format = strings.ToLower(cmp.Or(options["format"], "json")), defaultInterval, "json"
	own, known := formatOptions[s.format]
	if !known {
		return s, sqlerr.Unsupported("the FORMAT %q of a stream", s.format).WithHint("The formats are json, csv, changes and debezium.")
	}
	if s.events.Debezium = s.format == "debezium"; s.format == "csv" {
		s.text.Format = "csv"
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains(commonOptions, name) && !slices.Contains(own, name) {
			return s, sqlerr.Unsupported("the option %s of a stream in the format %s", strings.ToUpper(name), s.format)
		}
		if err := s.set(name, options[name]); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *settings) set(name, value string) (err error) {
	switch word := strings.ToLower(value); name {
	case "format":
	case "interval":
		if s.interval, err = time.ParseDuration(word); err != nil || s.interval < minInterval || s.interval > maxInterval {
			return invalid("INTERVAL must be from '10ms' to '60s'")
		}
	case "source_table":
		s.events.Table = value
	case "time_unit":
		if s.events.TimeUnit = word; event.TimeUnits[word] == 0 {
			return invalid("TIME_UNIT must be ms, us or ns")
		}
	case "decimals":
		if s.events.DecimalStrings = word == "string"; !s.events.DecimalStrings {
			return invalid("DECIMALS must be 'string'")
		}
	default:
		return s.text.Set(name, value)
	}
	return nil
}
