package chrono

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCalendarAgreesWithPackageTime(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		start := rapid.Int64Range(JulianEpoch, MaxDate).Draw(r, "date")
		for date := start; date < start+400; date++ {
			want := time.Unix(date*SecondsPerDay, 0).UTC()
			wantYear, wantWeek := want.ISOWeek()
			year, month, day := Civil(date)
			isoYear, week := ISOWeek(date)
			got := [...]int{year, month, day, Weekday(date), YearDay(date), isoYear, week}
			if got != [...]int{want.Year(), int(want.Month()), want.Day(), int(want.Weekday()), want.YearDay(), wantYear, wantWeek} {
				r.Fatalf("%v is not %v", got, want)
			}
			if DateOf(year, month, day) != date || (day == DaysIn(year, month)) != (want.AddDate(0, 0, 1).Day() == 1) {
				r.Fatalf("%v does not convert back, or its month has the wrong length", want)
			}
		}
	})
}

func TestEveryListedZoneLoadsInAnyCase(t *testing.T) {
	for name := range strings.FieldsSeq(zoneNames) {
		zone, err := LoadZone(strings.ToUpper(name))
		require.NoError(t, err)
		require.Equal(t, name, zone.String())
	}
}

// The shortcut for ISO spellings must be invisible; a leading blank switches it off.
func TestShortcutAgreesWithFullReading(t *testing.T) {
	zone, err := LoadZone("Europe/Paris")
	require.NoError(t, err)
	spelling := rapid.StringMatching(`[0-2]\d{3}-[01]\d-[0-3]\d([ T][0-2]\d:[0-6]\d:[0-6]\d(\.\d{0,8})?(Z|[+-][01]?\d(:?[0-6]\d)?)?)?`)
	rapid.Check(t, func(r *rapid.T) {
		for range 20 {
			text := spelling.Draw(r, "text")
			want, wantErr := ParseTimestamp(" "+text, true, Setting{Zone: zone})
			got, err := ParseTimestamp(text, true, Setting{Zone: zone})
			require.Equal(r, wantErr == nil, err == nil)
			require.Equal(r, want, got)
		}
	})
}
