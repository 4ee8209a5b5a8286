package textfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// readings is a set of ways to read a value, other than as text.
type readings uint8

const (
	asBool readings = 1 << iota
	asPoint
	asComma
	asDayFirst
	asMonthFirst
	asClock

	asNumber = asPoint | asComma
	asMoment = asDayFirst | asMonthFirst
	anyhow   = asBool | asNumber | asMoment | asClock
)

// traits is a set of what some value of a column has been.
type traits uint8

const (
	notFinite traits = 1 << iota
	tooLongForFloat
	tooLongForBigint
	withClock
	withZone
	withoutZone
	nested
	besideTwin // Its record had another key of the same essence.
)

// settledTexts is after how many values of text a block's column is looked at no more.
const settledTexts = 64

type example struct {
	line int64
	text string
}

func (e *example) keep(line int64, text string) {
	if e.line == 0 {
		*e = example{line, strings.Clone(text)}
	}
}

type digits struct{ whole, places int }

func (d *digits) widen(whole, places int) {
	d.whole, d.places = max(d.whole, whole), max(d.places, places)
}

// profile is what the values of a column allow. The zero value has seen none.
type profile struct {
	barred       readings // Some value cannot be read so.
	shown        readings // Some value can be read only so.
	traits       traits
	point, comma digits
	typed, texts int64
	filled       bool // Some value is not empty.
	// The first value that means two things, the first of those that has a comma, and the first that left only text.
	doubt, commaDoubt, breaker example
	padded                     example // The first field of CSV with spaces around it.
}

func isTyped(text string) bool {
	if _, _, plain := isPlainNumber(text); plain {
		return true
	}
	var p profile
	p.add(anyhow, text, 1, dateRules{shortYears: true})
	n, ok := readNumber(cmp.Or(text, "?"), '.')
	return p.typed > 0 && p.traits&notFinite == 0 || ok && n.exponent == ""
}

// allow narrows the column to the readings of one more value.
func (p *profile) allow(r readings, text string, line int64) {
	if p.barred |= anyhow &^ r; p.barred == anyhow {
		p.breaker.keep(line, text)
	}
	if r == 0 {
		p.texts++
	} else {
		p.typed++
	}
}

// dateRules say whether a year may have two digits, and whether it then comes first.
type dateRules struct{ shortYears, yearFirst bool }

func (l *Layout) dateRules() dateRules { return dateRules{l.ShortYears, l.Spelling.DateOrder == "ymd"} }

// add takes text that may have at most these readings.
func (p *profile) add(may readings, text string, line int64, rules dateRules) {
	if p.texts > settledTexts {
		return
	}
	if trimmed := trim(text); len(trimmed) < len(text) && may == anyhow {
		p.padded.keep(line, text)
	}
	text = trim(text)
	if p.filled = p.filled || text != ""; isMissing(text) {
		return
	}
	var r readings
	if may&asNumber != 0 {
		r = p.asNumber(text, line)
	}
	if isInfinite(text) {
		r |= asMoment
	} else if r == 0 {
		r = p.asMoment(text, line, rules)
	}
	if r == 0 && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")) {
		r = asBool
	}
	p.allow(r&may, text, line)
}

// fitting returns the length of a plain number or date at the start of text, if the profile has many like it; or else 0.
func (p *profile) fitting(text string) int {
	if p.typed < settledValues || p.texts > 0 {
		return 0
	}
	switch anyhow &^ p.barred {
	case asMoment:
		if startsISO(text) && isDigit(text[5]) && isDigit(text[6]) && isDigit(text[8]) && isDigit(text[9]) && p.traits&withoutZone != 0 {
			year := int(text[0]-'0')*1000 + int(text[1]-'0')*100 + int(text[2]-'0')*10 + int(text[3]-'0')
			if year > 0 && chrono.ValidCivil(year, int(text[5]-'0')*10+int(text[6]-'0'), int(text[8]-'0')*10+int(text[9]-'0')) {
				return isoDateLength
			}
		}
	case asNumber, asPoint:
		unsigned := strings.TrimPrefix(text, "-")
		whole, rest := cutDigits(unsigned)
		fraction := ""
		if p.barred&asComma != 0 && len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) {
			fraction, rest = cutDigits(rest[1:])
		}
		if whole != "" && (whole[0] != '0' || len(whole) == 1) && len(whole) <= p.point.whole && len(fraction) <= p.point.places &&
			len(whole)+len(fraction) <= sureDigits && (len(whole) <= p.comma.whole || p.barred&asComma != 0) {
			return len(text) - len(rest)
		}
	}
	return 0
}

func (p *profile) asNumber(text string, line int64) (r readings) {
	if whole, places, ok := isPlainNumber(text); ok && whole+places <= sureDigits && places != 3 {
		if p.point.widen(whole, places); places > 0 {
			p.shown |= asPoint
			return asPoint
		}
		p.comma.widen(whole, 0)
		return asNumber
	}
	if isNotFinite(text) {
		p.traits |= notFinite
		return asNumber
	}
	point, pointOK := readNumber(text, '.')
	comma, commaOK := readNumber(text, ',')
	if pointOK && !point.code {
		r |= asPoint
		p.measure(&point, &p.point)
	}
	if commaOK && !comma.code {
		r |= asComma
		p.measure(&comma, &p.comma)
	}
	switch {
	case r == asPoint, r == asComma && comma.marked: // 192.168.100.200 shows nothing.
		p.shown |= r
	case r == asNumber && comma.marked:
		p.commaDoubt.keep(line, text)
		fallthrough
	case r == asNumber && point.marked:
		p.doubt.keep(line, text)
	}
	return r
}

func (p *profile) measure(n *number, d *digits) {
	whole, places := n.digits()
	if d.widen(whole, places); !n.fitsFloat() {
		p.traits |= tooLongForFloat
	}
	if whole > 18 {
		if _, err := strconv.ParseInt(n.String(), 10, 64); err != nil {
			p.traits |= tooLongForBigint
		}
	}
}

func (p *profile) asMoment(text string, line int64, rules dateRules) readings {
	r, clock := asMoment, ""
	if far, ok := readFarMoment(text); ok {
		clock = far
	} else if startsISO(text) && (len(text) == isoDateLength || len(text) > isoDateLength+1 && (text[isoDateLength] == ' ' || text[isoDateLength] == 'T')) {
		if _, err := chrono.ParseDate(text[:isoDateLength], utc); err != nil || !isDigit(text[5]) || !isDigit(text[8]) {
			return 0
		}
		clock = text[min(len(text), isoDateLength+1):]
	} else if m, ok := readMoment(text, rules.yearFirst); ok && (!m.shortYear || rules.shortYears) {
		if clock = m.clock; !m.exists() {
			r &^= asDayFirst
		}
		if m.either && !m.swapped().exists() || !m.either && !m.exists() {
			r &^= asMonthFirst
		}
		if r != asMoment {
			p.shown |= r
		} else if m.either && m.day != m.month {
			p.doubt.keep(line, text)
		}
	} else {
		if strings.Count(text, ":") != 2 || !isDigit(text[0]) {
			return 0
		}
		r, clock = asClock, text
	}
	if clock == "" {
		p.traits |= withoutZone
		return r
	}
	switch zoned, ok := readClock(clock); {
	case !ok || zoned && r == asClock:
		return 0
	case zoned:
		p.traits |= withClock | withZone
	default:
		p.traits |= withClock | withoutZone
	}
	return r
}

// merge adds the values that follow those of p.
func (p *profile) merge(next *profile) {
	p.barred, p.shown, p.traits = p.barred|next.barred, p.shown|next.shown, p.traits|next.traits
	p.point.widen(next.point.whole, next.point.places)
	p.comma.widen(next.comma.whole, next.comma.places)
	p.typed, p.texts, p.filled = p.typed+next.typed, p.texts+next.texts, p.filled || next.filled
	p.padded = cmp.Or(p.padded, next.padded)
	p.doubt, p.commaDoubt, p.breaker = cmp.Or(p.doubt, next.doubt), cmp.Or(p.commaDoubt, next.commaDoubt), cmp.Or(p.breaker, next.breaker)
}

// spelling returns what these readings settle, where they have just one of a pair.
func (r readings) spelling() Spelling {
	return Spelling{
		Decimal:   map[readings]string{asPoint: "point", asComma: "comma"}[r&asNumber],
		DateOrder: map[readings]string{asDayFirst: "dmy", asMonthFirst: "mdy"}[r&asMoment],
	}
}

func (s Spelling) or(other Spelling) Spelling {
	return Spelling{cmp.Or(s.Decimal, other.Decimal), cmp.Or(s.DateOrder, other.DateOrder)}
}

// under returns the profile of the values as a spelling reads them, with the digits in point.
// It fails if they are numbers or dates, and it is not known which.
func (p profile) under(s Spelling, pointPresumed bool) (profile, *sqlerr.Error) {
	can := anyhow &^ p.barred
	switch s.Decimal {
	case "comma":
		can, p.point = can&^asPoint, p.comma
	case "point":
		can &^= asComma
	default:
		if doubt := p.commaDoubt; can&asNumber == asNumber && (doubt.line > 0 || p.doubt.line > 0 && !pointPresumed) {
			p.doubt = cmp.Or(doubt, p.doubt)
			return p, ambiguousNumber(p.doubt.text)
		}
		can &^= asComma
	}
	switch s.DateOrder {
	case "dmy":
		can &^= asMonthFirst
	case "mdy":
		can &^= asDayFirst
	default:
		if can&asMoment != 0 && p.doubt.line > 0 {
			return p, ambiguousDate(p.doubt.text)
		}
	}
	for _, pair := range []readings{asNumber, asMoment} {
		if can&pair != 0 {
			can |= pair
		}
	}
	p.barred = anyhow &^ can
	return p, nil
}

func ambiguousNumber(text string) *sqlerr.Error {
	return ambiguous("in %s, the mark could separate either decimals or thousands", chrono.Quote(text)).
		WithHint("Set the option decimal to point or comma.")
}

func ambiguousDate(text string) *sqlerr.Error {
	return ambiguous("in %s, either the day or the month could come first", chrono.Quote(text)).
		WithHint("Set the option date_order to dmy or mdy.")
}

// shortPrecision is that of the numeric which fits 64 bits.
const shortPrecision = 18

// narrowest returns a type that holds every value without loss.
func (p *profile) narrowest() types.Type {
	can, d := anyhow&^p.barred, p.point
	switch {
	case p.traits&nested != 0:
		return types.Of(types.JSONB)
	case can == anyhow, can == asMoment && p.traits&(withZone|withoutZone) == 0: // Infinity alone shows no type.
	case can == asBool:
		return types.Of(types.Bool)
	case can == asClock:
		return types.Of(types.Time)
	case can == asMoment && p.traits&withClock == 0:
		return types.Of(types.Date)
	case can == asMoment && p.traits&withZone == 0:
		return types.Of(types.Timestamp)
	case can == asMoment && p.traits&withoutZone == 0:
		return types.Of(types.Timestamptz)
	case can != asNumber:
	case p.traits&notFinite != 0 || d.whole+d.places > types.MaxPrecision:
		if p.traits&tooLongForFloat == 0 && d != (digits{}) {
			return types.Of(types.Float8)
		}
	case d.places == 0 && p.traits&tooLongForBigint == 0:
		return types.Of(types.Int8)
	case d.whole+d.places <= shortPrecision:
		return types.Decimal(shortPrecision, d.places, types.Declared)
	default:
		return types.Decimal(types.MaxPrecision, d.places, types.Declared)
	}
	return types.Of(types.Text)
}

var withUnit = regexp.MustCompile(`^(-?[$€£¥] ?-?\d[\d.,]*|-?\d[\d.,]*( ?[%€]| [[:alpha:]/]{1,3}))$`)

// whyText explains a column of text that its reader may have expected to be something else. It may return "".
func (p *profile) whyText() string {
	text := p.breaker.text
	shown := fmt.Sprintf("line %d has %s", p.breaker.line, chrono.Quote(text))
	n, isNumber := readNumber(cmp.Or(text, "?"), '.')
	m, isMoment := readMoment(text, false)
	switch {
	case p.breaker.line == 0 && p.typed > 0:
		return "no other type holds all its values"
	case isNumber && n.code:
		return shown + ", which a number would not keep as it is"
	case isMoment && m.shortYear && (m.exists() || m.swapped().exists()):
		return shown + "; if that is a date, set the option date_order"
	case p.typed > p.texts || p.typed > 0 && p.texts == 1:
		return shown
	case withUnit.MatchString(text):
		return shown + ", a number with a unit"
	}
	return ""
}
