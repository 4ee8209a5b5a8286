package function

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/decimal"
)

// The entries that convert by a FORMAT phrase, which is their second argument. An empty one is the type's default.
const (
	// Formatted lays a value out. Its third argument says whether blanks at the ends are dropped.
	Formatted = "formatted"
	// ReadFormatted reads a number, a date, a time or a timestamp: the caller sets its result to that type.
	// Its third argument is a [Leniency].
	ReadFormatted = "read_formatted"
	// ReadInZone is ReadFormatted for any type, where the zone or the clock can matter.
	ReadInZone = "read_in_zone"
)

// Leniency says what becomes of text that does not match a phrase.
type Leniency int64

// The leniencies.
const (
	Strictly  Leniency = iota // It is an error.
	OrDefault                 // It is read by the type's default phrase.
	OrNull
)

func init() {
	for name := range strings.FieldsSeq("int2 int4 int8 numeric float8 date time timestamp timestamptz interval text bytea " +
		"period_date period_time period_timestamp period_timestamptz") {
		e := extend(Formatted+"(%s, text, bool) text", name).emits(formattedSQL).prepares(formatted)
		if strings.HasSuffix(name, "timestamptz") {
			e.stable()
		}
	}
	extend(ReadFormatted + "(text, text, int4) date").emits(readFormattedSQL).prepares(readFormatted)
	extend(ReadInZone + "(text, text, int4) timestamptz").stable().emits(readFormattedSQL).prepares(readFormatted)
}

func phrasesFor(t types.Type) func(string) (phrase.Phrase, error) {
	return rememberLast(func(text string) (phrase.Phrase, error) { return phrase.Compile(text, t) })
}

func formatted(call *Call) Body {
	compile := phrasesFor(call.Args[0])
	var buffer []byte
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		p, err := compile(args[1].Str())
		if err != nil {
			return types.Null, err
		}
		buffer, err = p.Append(buffer[:0], args[0], env.Zone)
		if args[2].Bool() {
			return types.NewString(strings.Trim(string(buffer), " ")), err
		}
		return types.NewString(string(buffer)), err
	}
}

// constantPhrase returns nil unless a site's second argument is a sound phrase for t, and its third a constant too.
func constantPhrase(site *Site, t types.Type) (_ phrase.Phrase, isDefault bool) {
	text, known := constantText(site.Args[1].Constant)
	if third := site.Args[2].Constant; !known || third == nil || third.IsNull() {
		return nil, false
	}
	p, _ := phrase.Compile(text, t)
	return p, text == "" || text == phrase.Default(t)
}

// The layouts and patterns of phrases hold no dollar sign, so they are safe in a template.
func formattedSQL(site *Site) string {
	t, template := site.Call.Args[0], "$GO"
	compiled, isDefault := constantPhrase(site, t)
	switch p := compiled.(type) {
	case *phrase.Time:
		layout := p.Strftime()
		if layout == "" || layout != strings.Trim(layout, " ") || t.Is(types.Time) || t.Is(types.Timestamptz) {
			break
		}
		if template = "strftime($1, " + textSQL(layout) + ")"; layout == "%Y-%m-%d" && t.Is(types.Date) {
			template = "CAST($1 AS VARCHAR)"
		}
		template = unless(remote("$1", t.Kind), template)
	case *phrase.Number:
		template = numberLayoutTemplate(t, p, isDefault, site.Args[2].Constant.Bool())
	}
	return site.expand(template)
}

func numberLayoutTemplate(t types.Type, p *phrase.Number, isDefault, trims bool) string {
	text, unusual := "CAST($1 AS VARCHAR)", ""
	switch {
	case t.IsInteger() && p.OnlyDigits() && p.Width() <= narrowDigits:
		return unless("$1 < 0 OR $1 >= "+powerOfTen(p.Width()), fmt.Sprintf("lpad(%s, %d, '0')", text, p.Width()))
	case !isDefault || p.Width() == 0 || t.IsFloat():
		return "$GO"
	case t.Is(types.Numeric) && t.Scale == 0:
		text += " || '.'"
	case t.Is(types.Numeric):
		unusual = "trunc($1) = 0"
	}
	if !trims {
		text = fmt.Sprintf("lpad(%s, %d, ' ')", text, p.Width())
	}
	return unless(unusual, "("+text+")")
}

func readFormattedSQL(site *Site) string {
	to, template := site.Call.Result, "$GO"
	compiled, isDefault := constantPhrase(site, to)
	switch p := compiled.(type) {
	case *phrase.Number:
		if !p.ImpliesPoint() && !to.OneByte {
			template = fromStringTemplate(to)
		}
	case *phrase.Time:
		switch {
		case isDefault && to.Is(types.Date), isDefault && to.Is(types.Timestamp) && to.SecondPlaces() == 6 && site.Args[1].Constant.Str() == "":
			template = fromStringTemplate(unmodified(to))
		case p.Pattern() != "" && !to.Is(types.Timestamptz):
			template = strptimeTemplate(p)
		}
	}
	return site.expand(template)
}

func strptimeTemplate(p *phrase.Time) string {
	return fmt.Sprintf("coalesce(CASE WHEN regexp_full_match($1, %s) THEN CAST(try_strptime($1, %s) AS $T) END, $GO)", textSQL(p.Pattern()), textSQL(p.Strftime()))
}

func readFormatted(call *Call) Body {
	to := call.Result
	compile, compileDefault := phrasesFor(to), phrasesFor(to)
	read := func(env *types.Env, text, format string, compile func(string) (phrase.Phrase, error)) (types.Value, error) {
		if format == "" && !phrase.IsNumber(to) && !to.Is(types.Date) {
			return readPlainly(env, text, to)
		}
		compiled, err := compile(format)
		switch p := compiled.(type) {
		case *phrase.Time:
			return p.Read(text, env.Zone)
		case *phrase.Number:
			return readNumber(p, text, to)
		}
		return types.Null, err
	}
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		v, err := read(env, args[0].Str(), args[1].Str(), compile)
		switch leniency := Leniency(args[2].Int()); {
		case err == nil:
		case leniency == OrNull:
			return types.Null, nil
		case leniency == OrDefault:
			if other, otherErr := read(env, args[0].Str(), "", compileDefault); otherErr == nil {
				return other, nil
			}
		}
		return v, err
	}
}

// StatesOffset reports whether the text of a timestamp ends in an offset such as +02:00.
func StatesOffset(text string) bool {
	text = strings.TrimRight(text, " ")
	at := len(text) - len("+00:00")
	return at > len("YYYY-MM-DD") && (text[at] == '+' || text[at] == '-') && text[at+3] == ':'
}

// readPlainly is [types.ParseText], but a timestamp that states an offset is moved to the connection's zone.
func readPlainly(env *types.Env, text string, to types.Type) (types.Value, error) {
	if !to.Is(types.Timestamp) || !StatesOffset(text) {
		return types.ParseText(to, text, env)
	}
	zoned := types.Of(types.Timestamptz)
	instant, err := types.ParseText(zoned, text, env)
	if err != nil {
		return instant, err
	}
	return converter(zoned, to, false)(env, instant)
}

func readNumber(p *phrase.Number, text string, to types.Type) (types.Value, error) {
	plain, err := p.Read(text)
	switch {
	case err != nil:
		return types.Null, err
	case to.IsFloat():
		return types.ParseText(to, plain, nil)
	}
	v, t, err := types.ParseNumber(plain)
	switch {
	case err != nil:
		return types.Null, err
	case to.IsInteger():
		d, _ := decimalOf(t, v).Round(0, decimal.TowardZero, 0)
		return convertNumber(types.Decimal(types.MaxPrecision, 0, types.Derived), to, types.NewInt128(d.High, d.Low))
	case to.Form == types.Trimmed:
		return convertNumber(t, to, v)
	}
	d, ok := decimalOf(t, v).QuoEven(decimal.New(1, 0), int(to.Scale))
	return numericValue(to, d, ok)
}
