package chrono

import (
	"math"
	"strings"
	"time"
)

// fields is a set of the things that a text can state, each at most once.
type fields uint16

const (
	sawYear fields = 1 << iota
	sawMonth
	sawDay
	sawClock
	sawZone
	sawWeekday
	sawMeridiem
	sawEra
	sawDate = sawYear | sawMonth | sawDay
)

// reading gathers a date and time from free-form text. What a number means depends on its
// length and on what came before it; where that leaves doubt, the order is month, day, year.
type reading struct {
	setting  Setting
	timeOnly bool

	seen             fields
	year, month, day int
	dayOfYear        int
	hour, micros     int64 // The time of day is their sum; micros is under an hour but for a leap second.
	offset           int64
	zone             *time.Location // Set instead of offset by a zone's name.
	infinite         int64          // The sign of an infinity.

	label                byte // 't' or 'j', if the last token announced a time or a Julian day.
	monthByName          bool
	shortYear, exactYear bool // The year has under three digits; it is astronomical already.
	bc, pm               bool
}

func (r *reading) date() int64  { return DateOf(r.year, r.month, r.day) }
func (r *reading) clock() int64 { return r.hour*Hour + r.micros }

func (r *reading) claim(f fields) error {
	if r.seen&f != 0 {
		return errSyntax
	}
	r.seen |= f
	return nil
}

func (r *reading) read(text string) error {
	var buffer [maxTokens]token
	tokens, err := tokenize(buffer[:0], text)
	if err != nil {
		return err
	}
	for i, t := range tokens {
		// Before a time of day, a date counts as one only if a clock or a zone's name follows.
		mayBeDate := !r.timeOnly ||
			i == 0 && len(tokens) > 1 && (tokens[1].kind == clockToken || tokens[len(tokens)-1].kind == compoundToken)
		label := r.label
		r.label = 0
		switch {
		case label == 'j' && t.kind <= compoundToken:
			err = r.readJulian(t.text)
		case label == 'j' || label == 't' && t.kind > clockToken:
			err = errSyntax
		case t.kind == compoundToken:
			err = r.readCompound(t.text, mayBeDate && label == 0)
		case t.kind == clockToken:
			err = r.readClock(t.text)
		case t.kind == signedToken:
			err = r.readOffset(t.text)
		case t.kind == wordToken:
			err = r.readWord(t.text)
		case label == 't' || r.timeOnly && (!mayBeDate || !strings.Contains(t.text, ".")):
			err = r.readPackedClock(t.text)
		default:
			err = r.readNumberToken(t.text)
		}
		if err != nil {
			return err
		}
	}
	return r.finish()
}

func (r *reading) readCompound(text string, mayBeDate bool) (err error) {
	if mayBeDate && r.seen&(sawMonth|sawDay) != sawMonth|sawDay {
		return r.readDate(text)
	}
	if !isDigit(text[0]) {
		if r.zone, err = zoneByName(text); err != nil {
			return err
		}
		return r.claim(sawZone)
	}
	at := strings.IndexByte(text, '-')
	if at < 0 {
		return errSyntax
	}
	if err := r.readOffset(text[at:]); err != nil {
		return err
	}
	return r.readPackedClock(text[:at])
}

// readDate reads a whole date with separators. A month's name is taken first, wherever it stands.
func (r *reading) readDate(text string) error {
	var buffer [maxTokens]string
	numbers := buffer[:0]
	for s := (scanner{text: text}); s.at < len(text); s.at++ {
		start := s.at
		if isDigit(s.peek()) {
			s.skip(isDigit, "")
			numbers = append(numbers, text[start:s.at])
		} else if s.skip(isLetter, ""); s.at > start {
			word := keywords[text[start:s.at]]
			if word.kind != monthWord || r.claim(sawMonth) != nil {
				return errSyntax
			}
			r.month, r.monthByName = word.value, true
		}
	}
	for _, number := range numbers {
		if err := r.readNumber(number); err != nil {
			return err
		}
	}
	if r.seen&^sawZone != sawDate {
		return errSyntax
	}
	return nil
}

func (r *reading) readNumberToken(text string) error {
	point := strings.IndexByte(text, '.')
	switch {
	case point >= 0 && r.seen&sawDate == 0:
		return r.readDate(text)
	case point > 2:
		return r.readPackedClock(text)
	case len(text) < 6 || r.seen&sawDate != 0 && r.seen&sawClock != 0:
		return r.readNumber(text)
	case point >= 0 || r.seen&sawDate == sawDate:
		return r.readPackedClock(text)
	}
	year, _, err := leadingNumber(text[:len(text)-4], math.MaxInt32)
	if err != nil {
		return err
	}
	tail := text[len(text)-4:]
	r.year, r.month, r.day, r.shortYear = int(year), pair(tail[0], tail[1]), pair(tail[2], tail[3]), len(text) == 6
	return r.claim(sawDate)
}

// readNumber reads one part of a date.
func (r *reading) readNumber(text string) error {
	if r.seen&sawDate == sawDate {
		return r.readPackedClock(text)
	}
	number, rest, err := leadingNumber(text, math.MaxInt32)
	if err != nil {
		return err
	}
	if rest != "" {
		return errSyntax
	}
	n, long, seen := int(number), len(text) > 2, r.seen&sawDate
	switch {
	case seen == sawYear && len(text) == 3 && n >= 1 && n <= 366:
		r.dayOfYear = n
		return r.claim(sawMonth | sawDay)
	case seen == 0 && long, seen == sawMonth && long && r.monthByName, seen == sawMonth|sawDay:
		r.year, r.shortYear = n, !long
		return r.claim(sawYear)
	case seen&sawMonth == 0:
		r.month = n
		return r.claim(sawMonth)
	}
	r.day = n
	return r.claim(sawDay)
}

// readPackedClock reads hhmm or hhmmss, with any fraction.
func (r *reading) readPackedClock(text string) (err error) {
	digits := text
	if point := strings.IndexByte(text, '.'); point >= 0 {
		digits = text[:point]
	}
	n, rest, err := leadingNumber(digits, math.MaxInt32)
	if err != nil || rest != "" || len(digits) != 4 && len(digits) != 6 {
		return errSyntax
	}
	if len(digits) == 4 {
		n *= 100
	}
	if r.micros, err = microsOf(text[len(digits):]); err != nil {
		return err
	}
	r.hour = n / 10000
	r.micros += n/100%100*Minute + n%100*Second
	if r.timeOnly && (n/100%100 > 59 || n%100 > 60) {
		return errField
	}
	return r.claim(sawClock)
}

func (r *reading) readClock(text string) (err error) {
	if r.hour, r.micros, err = readClock(text, false); err != nil {
		return err
	}
	if r.hour > 24 || r.clock() > Day {
		return errField
	}
	return r.claim(sawClock)
}

func (r *reading) readOffset(text string) (err error) {
	if r.offset, err = readOffset(text); err != nil {
		return err
	}
	return r.claim(sawZone)
}

func (r *reading) readJulian(text string) error {
	number, rest, err := leadingNumber(text, math.MaxInt32)
	if err != nil {
		return err
	}
	if err := r.setDate(number + JulianEpoch); err != nil || rest == "" {
		return err
	}
	if rest[0] == '-' {
		return r.readOffset(rest)
	}
	fraction, err := fractionOf(rest)
	if err != nil {
		return err
	}
	return r.setClock(int64(fraction * float64(Day)))
}

func (r *reading) setDate(date int64) error {
	r.year, r.month, r.day = Civil(date)
	r.exactYear = true
	return r.claim(sawDate)
}

func (r *reading) setClock(clock int64) error {
	r.hour, r.micros = clock/Hour, clock%Hour
	return r.claim(sawClock)
}

func (r *reading) readWord(text string) (err error) {
	if offset, ok := AbbreviationOffset(text); ok {
		r.offset = offset
		return r.claim(sawZone)
	}
	word, ok := keywords[text]
	if !ok {
		if r.zone, err = zoneByName(text); err != nil {
			return errSyntax
		}
		return r.claim(sawZone)
	}
	if r.timeOnly && word.kind >= monthWord {
		return errSyntax
	}
	switch word.kind {
	case labelWord:
		r.label = byte(word.value)
	case meridiemWord:
		r.pm = word.value == 1
		return r.claim(sawMeridiem)
	case eraWord:
		r.bc = word.value == 1
		return r.claim(sawEra)
	case midnightWord:
		return r.claim(sawClock | sawZone)
	case nowWord:
		return r.setInstant(r.setting.Now.UnixMicro(), r.setting.Zone)
	case monthWord:
		if r.seen&(sawMonth|sawDay) == sawMonth && !r.monthByName && r.month >= 1 && r.month <= 31 {
			r.day, r.seen = r.month, r.seen^(sawMonth|sawDay) // As in 31 Jan: the number was the day.
		}
		r.month, r.monthByName = word.value, true
		return r.claim(sawMonth)
	case weekdayWord:
		return r.claim(sawWeekday)
	case relativeDayWord:
		today, _ := SplitIn(r.setting.Now.UnixMicro(), r.setting.Zone)
		return r.setDate(today + int64(word.value))
	case constantWord:
		r.infinite = int64(word.value)
		return r.setInstant(0, nil)
	case unitWord:
		return errSyntax
	}
	return nil
}

func (r *reading) setInstant(instant int64, zone *time.Location) error {
	if err := r.claim(sawZone); err != nil {
		return err
	}
	r.offset = Offset(instant, zone)
	date, clock := Split(instant + r.offset)
	if err := r.setDate(date); err != nil {
		return err
	}
	return r.setClock(clock)
}

func (r *reading) finish() error {
	if r.label != 0 {
		return errSyntax
	}
	if err := r.finishDate(); err != nil {
		return err
	}
	if r.seen&sawMeridiem != 0 {
		if r.hour > 12 {
			return errField
		}
		if r.hour %= 12; r.pm {
			r.hour += 12
		}
	}
	hasDate := r.seen&sawDate == sawDate
	switch {
	case !r.timeOnly && !hasDate, r.timeOnly && r.seen&sawClock == 0:
		return errSyntax
	case r.timeOnly && r.clock() > Day:
		return errField
	case r.zone != nil && !hasDate && !IsFixed(r.zone):
		return errSyntax // Only a date gives meaning to a zone whose offset varies.
	}
	return nil
}

func (r *reading) finishDate() error {
	switch {
	case r.seen&sawYear == 0 || r.exactYear:
	case r.year == 0 && (r.bc || !r.shortYear):
		return errField
	case r.bc:
		r.year = 1 - r.year
	case r.shortYear:
		r.year = 1970 + (r.year+30)%100
	}
	if r.dayOfYear != 0 {
		r.year, r.month, r.day = Civil(DateOf(r.year, 1, r.dayOfYear))
	}
	switch {
	case r.seen&sawMonth != 0 && r.month > 12, r.seen&sawDay != 0 && r.day > 31:
		return errFieldOrder
	case r.seen&sawDate == sawDate && !ValidCivil(r.year, r.month, r.day):
		return errField
	}
	return nil
}

type wordKind uint8

// The kinds of keyword. Those from monthWord on have no place in a time of day.
const (
	noiseWord wordKind = iota
	labelWord
	meridiemWord
	eraWord
	midnightWord
	nowWord
	monthWord
	weekdayWord
	relativeDayWord
	constantWord
	unitWord // Means nothing in a date, but ends a token, as the h of the interval 1h30m must.
)

type keyword struct {
	kind  wordKind
	value int
}

var keywords = func() map[string]keyword {
	words := map[string]keyword{
		"at": {noiseWord, 0}, "on": {noiseWord, 0},
		"t": {labelWord, 't'}, "j": {labelWord, 'j'}, "jd": {labelWord, 'j'}, "julian": {labelWord, 'j'},
		"am": {meridiemWord, 0}, "pm": {meridiemWord, 1}, "ad": {eraWord, 0}, "bc": {eraWord, 1},
		"allballs": {midnightWord, 0}, "now": {nowWord, 0}, "sept": {monthWord, 9},
		"yesterday": {relativeDayWord, -1}, "today": {relativeDayWord, 0}, "tomorrow": {relativeDayWord, 1},
		"epoch": {constantWord, 0}, "infinity": {constantWord, 1}, "+infinity": {constantWord, 1}, "-infinity": {constantWord, -1},
		"y": {unitWord, 0}, "m": {unitWord, 0}, "d": {unitWord, 0}, "h": {unitWord, 0}, "s": {unitWord, 0},
		"mon": {weekdayWord, 0}, "tues": {weekdayWord, 0}, "weds": {weekdayWord, 0}, "thur": {weekdayWord, 0}, "thurs": {weekdayWord, 0},
	}
	add := func(kind wordKind, names []string) {
		for i, name := range names {
			name = strings.ToLower(name)
			words[name], words[name[:3]] = keyword{kind, i + 1}, keyword{kind, i + 1}
		}
	}
	add(monthWord, MonthNames)
	add(weekdayWord, DayNames)
	return words
}()
