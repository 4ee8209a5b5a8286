package pgformat

import (
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// moment is a timestamp or an interval, in fields.
type moment struct {
	interval         bool
	year, month, day int
	date, clock      int64
	instant, offset  int64
	zone             *time.Location
}

// AppendTimestamp prints a finite timestamp; zone is nil for one without time zone.
func (f *TimeFormat) AppendTimestamp(dst []byte, timestamp int64, zone *time.Location) []byte {
	m := moment{instant: timestamp, offset: chrono.Offset(timestamp, zone), zone: zone}
	m.date, m.clock = chrono.Split(timestamp + m.offset)
	m.year, m.month, m.day = chrono.Civil(m.date)
	return f.append(dst, &m)
}

// AppendInterval prints an interval, which has no names of days or months, era or zone.
func (f *TimeFormat) AppendInterval(dst []byte, s chrono.Span) ([]byte, error) {
	for _, item := range f.items {
		if item.timePattern == nil {
			continue
		}
		switch item.field {
		case monthName, dayName, dayOfWeek, isoDayOfWeek, era, zoneName, zoneOffset, zoneHour, zoneMinute:
			return nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, "pattern %s means nothing for an interval or a time", item.name)
		}
	}
	m := moment{interval: true, year: int(s.Months / 12), month: int(s.Months % 12), day: int(s.Days), clock: s.Micros}
	m.date = chrono.DateOf(m.year-1+(m.month+11)/12, (m.month+11)%12+1, m.day)
	return f.append(dst, &m), nil
}

func (f *TimeFormat) append(dst []byte, m *moment) []byte {
	for i := range f.items {
		item, start := &f.items[i], len(dst)
		switch {
		case item.timePattern == nil:
			dst = append(dst, item.literal...)
		case item.field < firstWord:
			if dst = m.appendNumber(dst, item); item.ordinal && len(dst) > start {
				dst = item.ordinalCase.append(dst, ordinalSuffix(dst[start:]))
			}
		case item.words != nil:
			if index := m.wordIndex(item.field); index >= 0 {
				dst = item.letters.append(dst, item.words[index])
				dst = appendRepeated(dst, ' ', start+item.width-len(dst))
			}
		default:
			dst = m.appendZone(dst, item)
		}
	}
	return dst
}

var powersOfTen = [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6}

func (m *moment) appendNumber(dst []byte, item *timeItem) []byte {
	n, digits := m.number(item.field), item.digits
	if item.fill || item.field == secondOfDay && item.width == 0 {
		digits = 0
	}
	switch item.field {
	case commaYear:
		return appendSignedWidth(append(appendNumber(dst, n/1000, 0), ','), n%1000, 3)
	case year, isoYear:
		if item.digits < 4 {
			n %= powersOfTen[item.digits]
		}
	case quarter:
		if m.month == 0 {
			return dst
		}
	case fraction:
		return appendSignedWidth(dst, n/powersOfTen[6-item.digits], item.digits)
	case dayOfMonth, dayOfYear, isoDayOfYear, weekOfYear:
		return appendSignedWidth(dst, n, digits)
	}
	return appendNumber(dst, n, digits)
}

// appendSignedWidth is appendNumber for the patterns whose width includes a minus sign.
func appendSignedWidth(dst []byte, n int64, width int) []byte {
	return appendNumber(dst, n, width+int(n>>63))
}

func (m *moment) number(f field) int64 {
	switch f {
	case year, commaYear:
		return m.shownYear(m.year)
	case isoYear:
		y, _ := chrono.ISOWeek(m.date)
		return m.shownYear(y)
	case century:
		if m.interval {
			return int64(m.year / 100)
		}
		return int64(chrono.Ordinal(m.year, 100))
	case quarter:
		return int64((m.month-1)/3 + 1)
	case month:
		return int64(m.month)
	case weekOfYear:
		return (m.number(dayOfYear)-1)/7 + 1
	case weekOfMonth:
		return int64((m.day-1)/7 + 1)
	case isoWeek:
		_, week := chrono.ISOWeek(m.date)
		return int64(week)
	case dayOfMonth:
		return int64(m.day)
	case dayOfYear:
		if m.interval {
			return int64((m.year*12+m.month)*chrono.DaysPerMonth + m.day)
		}
		return int64(chrono.YearDay(m.date))
	case isoDayOfYear:
		return (m.number(isoWeek)-1)*7 + m.number(isoDayOfWeek)
	case dayOfWeek:
		return int64(chrono.Weekday(m.date) + 1)
	case isoDayOfWeek:
		return int64(chrono.ISOWeekday(m.date))
	case julianDay:
		return m.date - chrono.JulianEpoch
	case hour24:
		return m.clock / chrono.Hour
	case hour12:
		if hour := m.clock / chrono.Hour % 12; hour != 0 {
			return hour
		}
		return 12 * (m.clock/chrono.Hour>>63 | 1)
	case minute:
		return m.clock / chrono.Minute % 60
	case second:
		return m.clock / chrono.Second % 60
	case secondOfDay:
		return m.clock / chrono.Second
	}
	return m.clock % chrono.Second
}

func (m *moment) shownYear(year int) int64 {
	if year <= 0 && !m.interval {
		return int64(1 - year)
	}
	return int64(year)
}

// wordIndex says which of a pattern's words applies; -1 if none.
func (m *moment) wordIndex(f field) int {
	switch {
	case f == dayName:
		return chrono.Weekday(m.date)
	case f == meridiem && m.clock%chrono.Day >= 12*chrono.Hour, f == era && m.year <= 0:
		return 1
	case f == meridiem || f == era, m.month == 0 && m.year < 0:
		return 0
	case m.month == 0 && m.year > 0:
		return 11
	case m.month < 0:
		return 12 + m.month
	}
	return m.month - 1
}

func (m *moment) appendZone(dst []byte, item *timeItem) []byte {
	sign, minutes := byte('+'), m.offset/chrono.Minute
	if m.offset < 0 {
		sign, minutes = '-', -minutes
	}
	switch {
	case item.field == zoneName && m.zone != nil:
		letters := capitalized // As it is.
		if item.letters == lower {
			letters = lower
		}
		return letters.append(dst, chrono.Abbreviation(m.instant, m.zone))
	case item.field == zoneMinute:
		return appendNumber(dst, minutes%60, 2)
	case item.field == zoneHour:
		return appendNumber(append(dst, sign), minutes/60, 2)
	case item.field == zoneOffset:
		digits := 2
		if item.fill {
			digits = 0
		}
		if dst = appendNumber(append(dst, sign), minutes/60, digits); m.offset%chrono.Hour != 0 {
			dst = appendNumber(append(dst, ':'), minutes%60, 2)
		}
	}
	return dst
}
