package chrono

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// ParseInterval reads an interval in the verbose, SQL or ISO 8601 style. From and to are the
// qualifier, as in DAY TO HOUR, or 0: to is the unit of a bare number, and anything finer is dropped.
func ParseInterval(text string, from, to Unit) (Span, error) {
	var sum spanSum
	var err error
	if designators, ok := strings.CutPrefix(text, "P"); ok {
		err = sum.readISO(designators)
	} else {
		err = sum.readWords(text, from, to)
	}
	if errors.Is(err, errField) || err == nil && sum.overflow {
		return Span{}, sqlerr.New(sqlerr.IntervalFieldOverflow, "a field of the interval %s is out of range", Quote(text))
	}
	if err != nil {
		return Span{}, explain(err, "interval", text, "1 year 2 months 3 days 04:05:06, or P1Y2M3DT4H5M6S")
	}
	span, err := sum.span()
	if err != nil || to <= Seconds {
		return span, err
	}
	return span.Truncate(to), nil
}

// amount is a number whose two parts have the same sign.
type amount struct {
	whole    int64
	fraction float64
}

// addAmount adds so many of a unit. A fraction spills into the smaller parts, but that of a year only into months.
func (s *spanSum) addAmount(a amount, unit Unit) {
	s.add(&s.months, a.whole, monthsIn[unit])
	s.add(&s.days, a.whole, daysIn[unit])
	s.add(&s.micros, a.whole, microsIn[unit])
	micros := a.fraction * float64(microsIn[unit])
	switch {
	case unit >= Years:
		s.add(&s.months, int64(math.RoundToEven(a.fraction*float64(monthsIn[unit]))), 1)
	case unit >= Days:
		days, rest := math.Modf(a.fraction * float64(daysIn[unit]+monthsIn[unit]*DaysPerMonth))
		s.add(&s.days, int64(days), 1)
		micros = rest * float64(Day)
	}
	whole, rest := math.Modf(micros)
	s.add(&s.micros, int64(whole+math.RoundToEven(rest)), 1)
	s.overflow = s.overflow || !fitsInt32(s.days) || unit == Months && !fitsInt32(a.whole)
}

// readWords goes from right to left, since a unit follows its number.
func (s *spanSum) readWords(text string, from, to Unit) error {
	var buffer [maxTokens]token
	tokens, err := tokenize(buffer[:0], text)
	if err != nil {
		return err
	}
	const clockUnits = 1<<Hours | 1<<Minutes | 1<<Seconds | 1<<Milliseconds | 1<<Microseconds
	var seen uint32
	unit, unitWaits, ago := max(to, Seconds), false, false
	for i, t := range slices.Backward(tokens) {
		var used uint32
		switch {
		case t.text == "ago" && i == len(tokens)-1:
			ago, unit = true, 0
			continue
		case t.kind == wordToken && len(tokens) == 1 && keywords[t.text].kind == constantWord && t.text != "epoch":
			return ErrInfiniteInterval
		case t.kind == wordToken:
			if unit = units[t.text]; unitWaits || unit == 0 || unit == Quarters || unit >= Epoch {
				return errSyntax
			}
			unitWaits = true
			continue
		case strings.Contains(t.text, ":"):
			err = s.readClock(t.text, from == Minutes && to == Seconds)
			used, unit = clockUnits, Days
		default:
			var a amount
			if a, unit, err = readAmount(t.text, unit); err != nil {
				return err
			}
			s.addAmount(a, unit)
			if used = 1 << unit; unit == Seconds && a.fraction != 0 {
				used |= 1<<Milliseconds | 1<<Microseconds
			}
			if unit == Hours {
				unit = Days
			}
		}
		if err != nil {
			return err
		}
		if seen&used != 0 {
			return errSyntax
		}
		seen, unitWaits = seen|used, false
	}
	if seen == 0 || unitWaits {
		return errSyntax
	}
	if ago {
		*s = spanSum{-s.months, -s.days, -s.micros, s.overflow || s.micros == math.MinInt64}
	}
	return nil
}

func cutSign(text string) (sign int64, rest string) {
	if rest, ok := strings.CutPrefix(text, "-"); ok {
		return -1, rest
	}
	return 1, strings.TrimPrefix(text, "+")
}

func (s *spanSum) readClock(text string, minutesFirst bool) error {
	sign, text := cutSign(text)
	hours, micros, err := readClock(text, minutesFirst)
	s.add(&s.micros, hours, sign*Hour)
	s.add(&s.micros, micros, sign)
	return err
}

// readAmount reads a number of unit, or years-months.
func readAmount(text string, unit Unit) (amount, Unit, error) {
	sign, text := cutSign(text)
	whole, rest, err := leadingNumber(text, math.MaxInt64)
	if err != nil {
		return amount{}, 0, err
	}
	if monthText, ok := strings.CutPrefix(rest, "-"); ok {
		months, rest, err := leadingNumber(monthText, math.MaxInt32)
		if err != nil || months > 11 || !fitsInt32(whole) {
			return amount{}, 0, errField
		}
		if rest != "" {
			return amount{}, 0, errSyntax
		}
		return amount{whole: sign * (whole*12 + months)}, Months, nil
	}
	fraction, err := fractionOf(rest)
	if err != nil || unit == 0 {
		return amount{}, 0, errSyntax
	}
	return amount{sign * whole, float64(sign) * fraction}, unit, nil
}

// readISO reads what follows the P of an ISO 8601 duration.
func (s *spanSum) readISO(text string) error {
	if text == "" || len(text) > maxTextLength {
		return errSyntax
	}
	date, clock, _ := strings.Cut(text, "T")
	if err := s.readISOPart(date, "YMDW", []Unit{Years, Months, Days, Weeks}, "-", len("YYYYMMDD")); err != nil {
		return err
	}
	return s.readISOPart(clock, "HMS", []Unit{Hours, Minutes, Seconds}, ":", len("hhmmss"))
}

// readISOPart reads numbers that are each followed by a letter, or else up to three that are
// known by their place: between separators, or packed together.
func (s *spanSum) readISOPart(text, letters string, units []Unit, separator string, packedLength int) error {
	if text == "" {
		return nil
	}
	if !strings.ContainsAny(text, letters) {
		parts := strings.Split(text, separator)
		if whole, _, _ := strings.Cut(text, "."); len(parts) == 1 && len(whole) == packedLength {
			parts = []string{text[:packedLength-4], text[packedLength-4 : packedLength-2], text[packedLength-2:]}
		}
		if len(parts) > 3 {
			return errSyntax
		}
		for i, part := range parts {
			if err := s.addISONumber(part, units[i]); err != nil {
				return err
			}
		}
		return nil
	}
	for text != "" {
		end := strings.IndexAny(text, letters)
		if end < 0 {
			return errSyntax
		}
		if err := s.addISONumber(text[:end], units[strings.IndexByte(letters, text[end])]); err != nil {
			return err
		}
		text = text[end+1:]
	}
	return nil
}

func (s *spanSum) addISONumber(text string, unit Unit) error {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || text[0] == '+' || strings.Trim(text, "0123456789.eE+-") != "" {
		return errSyntax
	}
	if math.Abs(f) > 1e15 {
		return errField
	}
	whole, fraction := math.Modf(f)
	s.addAmount(amount{int64(whole), fraction}, unit)
	return nil
}
