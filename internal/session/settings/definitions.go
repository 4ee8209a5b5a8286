package settings

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

type definition struct {
	spelled        string // Where it is not in lower case.
	initial        string
	parse          func(text string) (value, error) // Nil if the setting is read-only.
	quote          func(item string) string         // For a list of names.
	perTransaction bool                             // It starts from the setting with "default_" before its name.
}

var definitions = map[string]definition{
	"application_name":                    {parse: anyText},
	"bytea_output":                        only("hex"),
	"client_encoding":                     only("UTF8", "UTF-8", "UNICODE", "SQL_ASCII"),
	"client_min_messages":                 {initial: "notice", parse: severity},
	"datestyle":                           spelled("DateStyle", only("ISO, MDY", "ISO", "MDY", "ISO, US")),
	"default_transaction_isolation":       {initial: "read committed", parse: isolation},
	"default_transaction_read_only":       {initial: "off", parse: boolean},
	"extra_float_digits":                  only("1", "2", "3"),
	"idle_in_transaction_session_timeout": only("0"),
	"in_hot_standby":                      {initial: "off"},
	"integer_datetimes":                   {initial: "on"},
	"intervalstyle":                       spelled("IntervalStyle", only("postgres")),
	"is_superuser":                        {initial: "on"},
	"lock_timeout":                        {initial: "0", parse: duration},
	"max_identifier_length":               {initial: "63"},
	"search_path":                         {initial: `"$user", public`, parse: path, quote: parser.QuoteIdent},
	"server_encoding":                     {initial: "UTF8"},
	"server_version":                      {initial: "18.0 (Tarn)"},
	"server_version_num":                  {initial: "180000"},
	"session_authorization":               {},
	"standard_conforming_strings":         only("on", "true"),
	"statement_timeout":                   {initial: "0", parse: duration},
	"timezone":                            {spelled: "TimeZone", initial: "UTC", parse: zone},
	"transaction_isolation":               {parse: isolation, perTransaction: true},
	"transaction_read_only":               {parse: boolean, perTransaction: true},
}

// tracked are the settings whose changes PostgreSQL's clients expect to be told of.
var tracked = []string{
	"application_name", "client_encoding", "datestyle", "default_transaction_read_only", "in_hot_standby",
	"integer_datetimes", "intervalstyle", "is_superuser", "search_path", "server_encoding", "server_version",
	"session_authorization", "standard_conforming_strings", "timezone",
}

var defaults = func() map[string]value {
	values := map[string]value{}
	for name, d := range definitions {
		values[name] = value{text: d.initial}
		if d.parse != nil && !d.perTransaction {
			values[name], _ = d.parse(d.initial)
		}
	}
	return values
}()

func spelling(name string) string { return cmp.Or(definitions[name].spelled, name) }

func spelled(name string, d definition) definition {
	d.spelled = name
	return d
}

func invalid(text, expected string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "%q is not %s", text, expected)
}

func anyText(text string) (value, error) { return value{text: text}, nil }

// only defines a setting with one behaviour, which any of these values asks for.
func only(values ...string) definition {
	return definition{initial: values[0], parse: func(text string) (value, error) {
		tight := strings.NewReplacer(" ", "", "'", "").Replace
		if !slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(tight(v), tight(text)) }) {
			return value{}, sqlerr.Unsupported("the value %q", text).WithHint("Use %q.", values[0])
		}
		return value{text: values[0]}, nil
	}}
}

// OnOff spells a boolean setting.
func OnOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

func boolean(text string) (value, error) {
	v, err := types.ParseText(types.Of(types.Bool), text, nil)
	if err != nil {
		return value{}, invalid(text, "on or off")
	}
	return value{OnOff(v.Bool()), v.Bool()}, nil
}

func isolation(text string) (value, error) {
	switch text = strings.ToLower(text); text {
	case "read uncommitted", "read committed", "repeatable read":
		return value{text, text == "repeatable read"}, nil
	case "serializable":
		return value{}, sqlerr.Unsupported("SERIALIZABLE").WithHint("REPEATABLE READ gives snapshot isolation.")
	}
	return value{}, invalid(text, "an isolation level")
}

var severities = []string{"debug5", "debug4", "debug3", "debug2", "debug1", "log", "notice", "warning", "error"}

func severity(text string) (value, error) {
	rank := slices.Index(severities, strings.ToLower(text))
	if rank < 0 {
		return value{}, invalid(text, "a level of message")
	}
	return value{severities[rank], rank}, nil
}

func zone(text string) (value, error) {
	location, err := types.LoadZone(text)
	if err != nil {
		return value{}, err
	}
	_, err = types.EngineZone(location)
	return value{location.String(), location}, err
}

var pathItem = regexp.MustCompile(`"(?:[^"]|"")*"|[^,\s]+`)

func path(text string) (value, error) {
	names := pathItem.FindAllString(text, -1)
	for i, name := range names {
		names[i] = strings.ToLower(name)
		if len(name) > 1 && name[0] == '"' {
			names[i] = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
	}
	return value{text, names}, nil
}

type timeUnit struct {
	name   string
	length time.Duration
}

var timeUnits = []timeUnit{
	{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}, {"us", time.Microsecond},
}

// duration reads a number of milliseconds, or a number and a unit.
func duration(text string) (value, error) {
	number := strings.TrimRight(text, "dhminsu ")
	name := cmp.Or(strings.TrimSpace(text[len(number):]), "ms")
	unit := slices.IndexFunc(timeUnits, func(u timeUnit) bool { return u.name == name })
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err == nil && unit >= 0 {
		n *= float64(timeUnits[unit].length) / float64(time.Millisecond)
	}
	if valid := err == nil && unit >= 0 && n >= 0 && n <= math.MaxInt32; !valid {
		return value{}, invalid(text, "a length of time up to 24 days, such as 500ms or 2min")
	}
	length := time.Duration(math.Ceil(n)) * time.Millisecond
	if length == 0 {
		return value{"0", length}, nil
	}
	whole := timeUnits[slices.IndexFunc(timeUnits, func(u timeUnit) bool { return length%u.length == 0 })]
	return value{strconv.FormatInt(int64(length/whole.length), 10) + whole.name, length}, nil
}
