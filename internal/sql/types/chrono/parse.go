package chrono

import (
	"time"
)

// Setting is what the meaning of a written date or time can depend on.
type Setting struct {
	Zone *time.Location
	Now  time.Time // The start of the transaction.
}

// ParseDate reads a date in any of PostgreSQL's spellings. A time of day is checked and dropped.
func ParseDate(text string, setting Setting) (int64, error) {
	if len(text) == isoDateLength {
		if date, ok := isoDate(text); ok {
			return date, nil
		}
	}
	r := reading{setting: setting}
	if err := r.read(text); err != nil {
		return 0, explain(err, "date", text, "2024-01-31")
	}
	if r.infinite != 0 {
		return r.infinite * InfiniteDate, nil
	}
	return CheckDate(r.date())
}

// ParseTime reads a time of day. A date or a zone is checked and dropped.
func ParseTime(text string, setting Setting) (int64, error) {
	if clock, rest, ok := isoClock(text); ok && rest == "" {
		return clock, nil
	}
	r := reading{setting: setting, timeOnly: true}
	if err := r.read(text); err != nil {
		return 0, explain(err, "time", text, "13:45:00")
	}
	return r.clock(), nil
}

// ParseTimestamp reads a timestamp. Unless zoned, a zone in the text is checked and dropped.
func ParseTimestamp(text string, zoned bool, setting Setting) (int64, error) {
	if local, offset, hasOffset, ok := isoTimestamp(text); ok {
		switch {
		case !zoned:
			return local, nil
		case hasOffset:
			return local - offset, nil
		}
		return local - LocalOffset(local, setting.Zone), nil
	}
	r := reading{setting: setting}
	if err := r.read(text); err != nil {
		return 0, explain(err, "timestamp", text, "2024-01-31 13:45:00")
	}
	switch {
	case r.infinite != 0:
		return r.infinite * InfiniteTimestamp, nil
	case !zoned:
		return Join(r.date(), r.clock())
	case r.zone != nil:
		return JoinIn(r.date(), r.clock(), r.zone)
	case r.seen&sawZone != 0:
		return Join(r.date(), r.clock()-r.offset)
	}
	return JoinIn(r.date(), r.clock(), setting.Zone)
}

// The iso functions read the spellings that programs write, and leave all else, errors too, to [reading].

const isoDateLength = len("2024-01-31")

// pair reads two digits; anything else gives a number that is too large for any field.
func pair(a, b byte) int {
	if a, b = a-'0', b-'0'; a > 9 || b > 9 {
		return 10000
	}
	return int(a)*10 + int(b)
}

func isoDate(text string) (int64, bool) {
	_ = text[isoDateLength-1]
	year := pair(text[0], text[1])*100 + pair(text[2], text[3])
	month, day := pair(text[5], text[6]), pair(text[8], text[9])
	if text[4] != '-' || text[7] != '-' || year == 0 || year > 9999 || !ValidCivil(year, month, day) {
		return 0, false
	}
	return DateOf(year, month, day), true
}

func isoClock(text string) (clock int64, rest string, ok bool) {
	if len(text) < 8 || text[2] != ':' || text[5] != ':' {
		return 0, "", false
	}
	hour, minute, second := pair(text[0], text[1]), pair(text[3], text[4]), pair(text[6], text[7])
	clock, rest = int64(hour*3600+minute*60+second)*Second, text[8:]
	if rest != "" && rest[0] == '.' {
		rest = rest[1:]
		for unit := uint32(100000); unit > 0 && rest != "" && isDigit(rest[0]); unit /= 10 {
			clock += int64(unit * uint32(rest[0]-'0'))
			rest = rest[1:]
		}
	}
	return clock, rest, hour < 24 && minute < 60 && second < 60
}

func isoTimestamp(text string) (local, offset int64, hasOffset, ok bool) {
	if len(text) < isoDateLength {
		return 0, 0, false, false
	}
	date, ok := isoDate(text)
	if !ok || len(text) == isoDateLength {
		return date * Day, 0, false, ok
	}
	clock, rest, ok := isoClock(text[isoDateLength+1:])
	ok = ok && (text[isoDateLength] == ' ' || text[isoDateLength] == 'T')
	local = date*Day + clock
	switch {
	case !ok || rest == "":
		return local, 0, false, ok
	case rest == "Z":
		return local, 0, true, true
	case len(rest) > 1 && (rest[0] == '+' || rest[0] == '-') && isDigit(rest[1]):
		offset, err := readOffset(rest)
		return local, offset, true, err == nil
	}
	return 0, 0, false, false
}
