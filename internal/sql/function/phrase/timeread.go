package phrase

import (
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// century is that of a year of two digits.
const century = 1900

// reader gathers the fields of a date or a time.
type reader struct {
	rest   string
	values [fieldCount]int64
	zoned  bool
}

// Read converts text. Each number needs all its digits, but any separator stands for another, and the
// fraction and the zone may be left out. A month or a day that the phrase lacks is the first.
func (f *Time) Read(text string, zone *time.Location) (types.Value, error) {
	if !f.has[year] && !f.of.Is(types.Time) {
		return types.Null, sqlerr.Unsupported("reading a date by a FORMAT that has no year")
	}
	r := reader{rest: strings.Trim(text, " ")}
	r.values[month], r.values[day] = 1, 1
	matches := true
	for i, e := range f.elements {
		beforeFraction := e.field == separator && i+1 < len(f.elements) && f.elements[i+1].field == fraction
		if beforeFraction && !strings.HasPrefix(r.rest, e.text) || e.text == " " && r.rest == "" {
			continue
		}
		matches = matches && r.read(e)
	}
	if !matches || r.rest != "" {
		return types.Null, sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid %s: %s does not match its FORMAT", f.of.Kind.InternalName(), chrono.Quote(text))
	}
	date, clock, valid := f.combine(&r.values)
	var instant int64
	var err error
	switch {
	case !valid:
		err = sqlerr.New(sqlerr.DatetimeFieldOverflow, "invalid %s: a field of %s is out of range", f.of.Kind.InternalName(), chrono.Quote(text))
	case f.of.Is(types.Date):
		return types.NewInt(date), nil
	case f.of.Is(types.Time):
		instant = clock
	case f.of.Is(types.Timestamp):
		instant, err = chrono.Join(date, clock)
	case r.zoned:
		instant, err = chrono.Join(date, clock)
		instant -= r.values[offset]
	default:
		instant, err = chrono.JoinIn(date, clock, zone)
	}
	if err != nil {
		return types.Null, err
	}
	return types.RoundSeconds(f.of, types.NewInt(instant))
}

func (f *Time) combine(v *[fieldCount]int64) (date, clock int64, valid bool) {
	valid = v[hour] < 24 && v[minute] < 60 && v[second] < 60
	if f.has[meridiem] {
		valid = valid && v[hour] <= 12
		v[hour] = v[hour]%12 + 12*v[meridiem]
	}
	clock = v[hour]*chrono.Hour + v[minute]*chrono.Minute + v[second]*chrono.Second + v[fraction]
	if f.of.Is(types.Time) {
		return 0, clock, valid
	}
	y, m, d := int(v[year]), int(v[month]), int(v[day])
	if y < 1 || !chrono.ValidCivil(y, m, d) {
		return 0, 0, false
	}
	if date = chrono.DateOf(y, m, d); f.has[yearDay] {
		date = chrono.DateOf(y, 1, 1) + v[yearDay] - 1
		valid = valid && v[yearDay] >= 1 && date < chrono.DateOf(y+1, 1, 1)
	}
	return date, clock, valid && (!f.has[dayName] || v[dayName] == int64(chrono.Weekday(date)))
}

func (r *reader) read(e element) (ok bool) {
	switch e.field {
	case separator:
		if ok = r.rest != "" && (r.rest[:1] == e.text || strings.ContainsAny(r.rest[:1], " /-,.:'_") || e.text == " " && r.rest[0] == 'T'); ok {
			r.rest = r.rest[1:]
		}
	case monthName:
		r.values[month], ok = r.word(e, chrono.MonthNames)
		r.values[month]++
	case dayName:
		r.values[dayName], ok = r.word(e, chrono.DayNames)
	case meridiem:
		r.values[meridiem], ok = r.word(e, meridiems)
	case fraction:
		for i, unit := 0, chrono.Second/10; i < e.width && r.rest != "" && isDigit(r.rest[0]); i, unit = i+1, unit/10 {
			r.values[fraction], r.rest = r.values[fraction]+int64(r.rest[0]-'0')*unit, r.rest[1:]
		}
		return true
	case offset:
		return r.rest == "" || r.readOffset()
	default:
		if r.values[e.field], ok = r.number(e.width); e.field == year && e.width == 2 {
			r.values[year] += century
		}
	}
	return ok
}

func (r *reader) number(digits int) (n int64, ok bool) {
	for range digits {
		if r.rest == "" || !isDigit(r.rest[0]) {
			return 0, false
		}
		n, r.rest = n*10+int64(r.rest[0]-'0'), r.rest[1:]
	}
	return n, true
}

func (r *reader) word(e element, words []string) (place int64, ok bool) {
	for i, word := range words {
		if word = e.shortened(word); hasPrefixFold(r.rest, word) {
			r.rest = r.rest[len(word):]
			return int64(i), true
		}
	}
	return 0, false
}

func (r *reader) readOffset() bool {
	const mostHours = 14
	direction, signed := r.word(element{}, []string{"-", "+"})
	hours, hasHours := r.number(2)
	r.rest = strings.TrimPrefix(r.rest, ":")
	minutes, hasMinutes := r.number(2)
	r.values[offset], r.zoned = (2*direction-1)*(hours*chrono.Hour+minutes*chrono.Minute), true
	return signed && hasHours && hasMinutes && hours <= mostHours && minutes < 60
}
