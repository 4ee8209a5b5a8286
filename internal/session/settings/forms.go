package settings

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	maxInteger    = math.MaxInt32
	maxLabelBytes = 63
)

// form is the values that a setting takes.
type form struct {
	kind    string                           // As pg_settings names it.
	parse   func(text string) (value, error) // Nil if the setting is read-only.
	unit    string                           // If it has one, a parsed value is a count of it, as an int64.
	choices []string
}

func invalid(text, expected string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "%q is not %s", text, expected)
}

func unsupported(text, instead string) error {
	return sqlerr.Unsupported("the value %q", text).WithHint("Use %q.", instead)
}

func textual(parse func(string) (value, error)) form { return form{kind: "string", parse: parse} }

var anyText = textual(func(text string) (value, error) { return value{text: text}, nil })

var groupName = textual(func(text string) (value, error) {
	if word := cmp.Or(strings.ToLower(text), catalog.DefaultGroup); word == catalog.DefaultGroup || word == catalog.NoGroup {
		text = word
	}
	return value{text: text}, nil
})

// label is short text that is safe to print.
var label = textual(func(text string) (value, error) {
	text = strings.ToValidUTF8(text[:min(len(text), maxLabelBytes)], "")
	return value{text: strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, text)}, nil
})

func sameAs(values []string) form {
	return textual(func(text string) (value, error) {
		if !slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, text) }) {
			return value{}, unsupported(text, values[0])
		}
		return value{text: values[0]}, nil
	})
}

// oneOf parses a choice to its place in the list.
func oneOf(choices ...string) form {
	return form{kind: "enum", choices: choices, parse: func(text string) (value, error) {
		place := slices.Index(choices, strings.ToLower(text))
		if place < 0 {
			return value{}, invalid(text, "one of "+strings.Join(choices, ", "))
		}
		return value{choices[place], place}, nil
	}}
}

var dialectName = form{kind: "enum", choices: dialect.Names, parse: func(text string) (value, error) {
	d, ok := dialect.Named(text)
	if !ok {
		return value{}, invalid(text, "one of "+strings.Join(dialect.Names, ", "))
	}
	return value{d.String(), d}, nil
}}

// OnOff spells a boolean setting.
func OnOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

var boolean = form{kind: "bool", parse: func(text string) (value, error) {
	v, err := types.ParseText(types.Of(types.Bool), text, nil)
	if err != nil {
		return value{}, invalid(text, "on or off")
	}
	return value{OnOff(v.Bool()), v.Bool()}, nil
}}

func always(on bool) form {
	return form{kind: "bool", parse: func(text string) (value, error) {
		v, err := boolean.parse(text)
		if err == nil && v.parsed != on {
			err = unsupported(text, OnOff(on))
		}
		return v, err
	}}
}

var durability = func() form {
	f := oneOf("local", "remote_write", "remote_apply", "on", "off")
	byName := f.parse
	f.parse = func(text string) (value, error) {
		if v, err := boolean.parse(text); err == nil {
			text = v.text
		}
		return byName(text)
	}
	return f
}()

func integer(least, most int) form {
	return form{kind: "integer", parse: func(text string) (value, error) {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < least || n > most {
			return value{}, invalid(text, "a whole number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most))
		}
		return value{strconv.Itoa(n), n}, nil
	}}
}

var floatDigits = form{kind: "integer", parse: func(text string) (value, error) {
	v, err := integer(-15, 3).parse(text)
	if err == nil && v.parsed.(int) < 1 {
		err = unsupported(text, "1")
	}
	return v, err
}}

var cost = form{kind: "real", parse: func(text string) (value, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if valid := err == nil && n >= 0 && n <= math.MaxFloat64; !valid {
		return value{}, invalid(text, "a number from 0 up")
	}
	return value{text: strconv.FormatFloat(n, 'g', 6, 64)}, nil
}}

var isolation = form{
	kind: "enum", choices: []string{"repeatable read", "read committed", "read uncommitted"},
	parse: func(text string) (value, error) {
		switch text = strings.ToLower(text); text {
		case "read uncommitted", "read committed", "repeatable read":
			return value{text, text == "repeatable read"}, nil
		case "serializable":
			return value{}, sqlerr.Unsupported("SERIALIZABLE").WithHint("REPEATABLE READ gives snapshot isolation.")
		}
		return value{}, invalid(text, "an isolation level")
	},
}

var severity = oneOf("debug5", "debug4", "debug3", "debug2", "debug1", "log", "notice", "warning", "error")

// encoding takes those that need no conversion. Only the letters and digits of a name count.
var encoding = textual(func(text string) (value, error) {
	letters := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	switch strings.Join(letters, "") {
	case "utf8", "unicode":
		return value{text: "UTF8"}, nil
	case "sqlascii":
		return value{text: "SQL_ASCII"}, nil
	}
	return value{}, unsupported(text, "UTF8")
})

var dateStyle = textual(func(text string) (value, error) {
	for word := range strings.SplitSeq(strings.ToLower(text), ",") {
		switch strings.Trim(word, ` '"`) {
		case "iso", "mdy", "us", "noneuro", "noneuropean", "default":
		case "sql", "postgres", "german", "dmy", "ymd", "euro", "european":
			return value{}, unsupported(text, "ISO, MDY")
		default:
			return value{}, invalid(text, "a style of date")
		}
	}
	return value{text: "ISO, MDY"}, nil
})

var zone = textual(func(text string) (value, error) {
	location, err := types.LoadZone(text)
	if err != nil {
		return value{}, err
	}
	_, err = types.EngineZone(location)
	return value{location.String(), location}, err
})

var pathItem = regexp.MustCompile(`"(?:[^"]|"")*"|[^,\s]+`)

var path = textual(func(text string) (value, error) {
	names := pathItem.FindAllString(text, -1)
	for i, name := range names {
		names[i] = strings.ToLower(name)
		if len(name) > 1 && name[0] == '"' {
			names[i] = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
	}
	return value{text, names}, nil
})

type unit struct {
	name string
	size float64 // In the unit of a bare number.
}

var (
	duration = quantity("ms", "a length of time up to 24 days, such as 500ms or 2min",
		unit{"d", float64(24 * time.Hour / time.Millisecond)}, unit{"h", float64(time.Hour / time.Millisecond)},
		unit{"min", 60_000}, unit{"s", 1000}, unit{"ms", 1}, unit{"us", 0.001})
	memory = quantity("kB", "an amount of memory below 2TB, such as 64MB",
		unit{"TB", 1 << 30}, unit{"GB", 1 << 20}, unit{"MB", 1 << 10}, unit{"kB", 1}, unit{"B", 1.0 / 1024})
)

// quantity reads a number and perhaps one of the units, which come largest first. It prints the largest that divides.
func quantity(base, expected string, units ...unit) form {
	return form{kind: "integer", unit: base, parse: func(text string) (value, error) {
		number := strings.TrimRightFunc(text, func(r rune) bool { return unicode.IsLetter(r) || r == ' ' })
		name := cmp.Or(strings.TrimSpace(text[len(number):]), base)
		given := slices.IndexFunc(units, func(u unit) bool { return u.name == name })
		n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err == nil && given >= 0 {
			n = math.Ceil(n * units[given].size)
		}
		if valid := err == nil && given >= 0 && n >= 0 && n <= maxInteger; !valid {
			return value{}, invalid(text, expected)
		}
		if n == 0 {
			return value{"0", int64(0)}, nil
		}
		whole := units[slices.IndexFunc(units, func(u unit) bool { return math.Mod(n, u.size) == 0 })]
		return value{strconv.FormatInt(int64(n/whole.size), 10) + whole.name, int64(n)}, nil
	}}
}
