package chrono

import (
	"strconv"
	"strings"
	"time"
)

// AppendDate prints a date in ISO style.
func AppendDate(dst []byte, date int64) []byte {
	if IsInfiniteDate(date) {
		return appendInfinity(dst, date)
	}
	return appendEra(appendCivil(dst, date), date)
}

// AppendTime prints a time of day, or any other count of microseconds that is not negative.
func AppendTime(dst []byte, clock int64) []byte { return appendClock(dst, uint64(clock)) }

// AppendTimestamp prints a timestamp in ISO style, with its offset unless zone is nil.
func AppendTimestamp(dst []byte, timestamp int64, zone *time.Location) []byte {
	if IsInfinite(timestamp) {
		return appendInfinity(dst, timestamp)
	}
	offset := Offset(timestamp, zone)
	date, clock := Split(timestamp + offset)
	dst = AppendTime(append(appendCivil(dst, date), ' '), clock)
	if zone != nil {
		dst = AppendOffset(dst, offset)
	}
	return appendEra(dst, date)
}

// AppendOffset prints a distance from UTC as a sign, hours, and whatever more it needs.
func AppendOffset(dst []byte, offset int64) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	seconds := uint32(offset / Second)
	dst = appendPair(append(dst, sign), seconds/3600)
	if seconds%3600 != 0 {
		dst = appendPair(append(dst, ':'), seconds/60%60)
	}
	if seconds%60 != 0 {
		dst = appendPair(append(dst, ':'), seconds%60)
	}
	return dst
}

// AppendInterval prints an interval in the postgres style.
func AppendInterval(dst []byte, s Span) []byte {
	start, afterNegative := len(dst), false
	separate := func(negative bool) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if negative {
			dst = append(dst, '-')
		} else if afterNegative {
			dst = append(dst, '+')
		}
		afterNegative = negative
	}
	units := [...]string{" year", " mon", " day"}
	for i, n := range [...]int64{int64(s.Months / 12), int64(s.Months % 12), int64(s.Days)} {
		if n == 0 {
			continue
		}
		separate(n < 0)
		dst = append(strconv.AppendInt(dst, max(n, -n), 10), units[i]...)
		if n != 1 {
			dst = append(dst, 's')
		}
	}
	if s.Micros == 0 && len(dst) > start {
		return dst
	}
	separate(s.Micros < 0)
	if s.Micros < 0 {
		return appendClock(dst, -uint64(s.Micros))
	}
	return appendClock(dst, uint64(s.Micros))
}

func appendInfinity(dst []byte, sign int64) []byte {
	if sign < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendCivil(dst []byte, date int64) []byte {
	year, month, day := Civil(date)
	if year <= 0 {
		year = 1 - year
	}
	if year > 9999 {
		dst = strconv.AppendInt(dst, int64(year/10000), 10)
		year %= 10000
	}
	c, y, m, d := pairs[year/100], pairs[year%100], pairs[month], pairs[day]
	return append(dst, c[0], c[1], y[0], y[1], '-', m[0], m[1], '-', d[0], d[1])
}

func appendEra(dst []byte, date int64) []byte {
	const firstAD = -719162
	if date < firstAD {
		return append(dst, " BC"...)
	}
	return dst
}

func appendClock(dst []byte, micros uint64) []byte {
	seconds, fraction := micros/1e6, uint32(micros%1e6)
	hours := seconds / 3600
	if hours > 99 {
		dst = strconv.AppendUint(dst, hours/100, 10)
	}
	h, m, s := pairs[hours%100], pairs[seconds/60%60], pairs[seconds%60]
	dst = append(dst, h[0], h[1], ':', m[0], m[1], ':', s[0], s[1])
	if fraction == 0 {
		return dst
	}
	a, b, c := pairs[fraction/10000], pairs[fraction/100%100], pairs[fraction%100]
	dst = append(dst, '.', a[0], a[1], b[0], b[1], c[0], c[1])
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendPair(dst []byte, n uint32) []byte { return append(dst, pairs[n][0], pairs[n][1]) }

var pairs = func() (table [100][2]byte) {
	for n := range table {
		table[n] = [2]byte{'0' + byte(n/10), '0' + byte(n%10)}
	}
	return table
}()

// Quote returns a user's text for an error message, cut short if it is long.
func Quote(text string) string {
	const limit = 100
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return strconv.Quote(text)
}
