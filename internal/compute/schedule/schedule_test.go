package schedule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/compute/schedule"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func TestWindows(t *testing.T) {
	for _, c := range []struct {
		start, end, now string
		open            bool
		until           string
	}{
		{"30 6 * * MON-FRI", "0 19 * * MON-FRI", "2027-01-04 06:29:59", false, "2027-01-04 06:30:00"},
		{"30 6 * * MON-FRI", "0 19 * * MON-FRI", "2027-01-04 06:30:00", true, "2027-01-04 19:00:00"},
		{"30 6 * * MON-FRI", "0 19 * * MON-FRI", "2027-01-08 19:00:00", false, "2027-01-11 06:30:00"},
		// On Saturday an end comes before the next start, and yet the window is shut.
		{"30 6 * * MON-FRI", "0 19 * * *", "2027-01-09 12:00:00", false, "2027-01-11 06:30:00"},
		{"0 22 * * *", "0 5 * * *", "2027-01-05 03:00:00", true, "2027-01-05 05:00:00"},
		{"0 0 29 2 *", "0 0 1 3 *", "2028-02-29 23:59:59", true, "2028-03-01 00:00:00"},
		{"0 * * * *", "0 12 * * *", "2027-01-05 12:30:00", false, "2027-01-05 13:00:00"},
	} {
		w, err := schedule.Parse(c.start, c.end)
		require.NoError(t, err)
		now, err := time.Parse(time.DateTime, c.now)
		require.NoError(t, err)
		open, until := w.At(now.In(time.FixedZone("far east", 11*3600)))
		require.Equal(t, c.open, open, c)
		require.Equal(t, c.until, until.Format(time.DateTime), c)
	}
}

func TestWeekdays(t *testing.T) {
	for field, want := range map[string]string{
		"7": "Sun", "0": "Sun", "SAT-SUN": "Sat Sun", "6,7": "Sat Sun", "5-7": "Fri Sat Sun", "fri-mon": "Mon Fri Sat Sun",
		"MON-SUN": "Mon Tue Wed Thu Fri Sat Sun", "0-7": "Mon Tue Wed Thu Fri Sat Sun", "SUN-SUN": "Sun", "7-2": "Mon Tue Sun",
		"1-7/2": "Mon Wed Fri Sun", "SAT-TUE/2": "Mon Sat", "*/3": "Wed Sat Sun", "2/2": "Tue Thu Sat", "TUE,4-5": "Tue Thu Fri",
	} {
		w, err := schedule.Parse("0 6 * * "+field, "0 19 * * *")
		require.NoError(t, err, field)
		var days []string
		for day := range 7 {
			noon := time.Date(2027, 1, 4+day, 12, 0, 0, 0, time.UTC)
			if open, _ := w.At(noon); open {
				days = append(days, noon.Format("Mon"))
			}
		}
		require.Equal(t, want, strings.Join(days, " "), field)
	}
}

func TestNoScheduleIsAlwaysOpen(t *testing.T) {
	w, err := schedule.Parse("", "")
	require.NoError(t, err)
	open, _ := w.At(time.Now())
	require.True(t, open)
}

func TestDailyWindowsAgreeWithArithmetic(t *testing.T) {
	const day = 24 * 60
	rapid.Check(t, func(t *rapid.T) {
		start, end := rapid.IntRange(0, day-1).Draw(t, "start"), rapid.IntRange(0, day-1).Draw(t, "end")
		minute := rapid.OneOf(rapid.IntRange(0, day-1), rapid.Just(start), rapid.Just(end)).Draw(t, "minute")
		now := time.Date(2027, 3, 14, 0, minute, 0, rapid.IntRange(0, int(time.Minute)-1).Draw(t, "nanoseconds"), time.UTC)
		daily := func(minute int) string { return fmt.Sprintf("%d %d * * *", minute%60, minute/60) }
		w, err := schedule.Parse(daily(start), daily(end))
		require.NoError(t, err)
		open, until := w.At(now)
		require.Equal(t, (minute-start+day)%day < (end-start+day)%day, open)
		require.True(t, until.After(now))
	})
}

func TestRefusals(t *testing.T) {
	for _, expression := range []string{
		"", "* * * *", "* * * * * *", "61 * * * *", "0 0 30 2 *", "@daily", "@every 1s", "TZ=UTC", "CRON_TZ=Asia/Tokyo 0 6 * * *",
		"*/0 * * * *", ", * * * *", "0 6 * * FUN", "0 6 * * 8", "0 6 * * 5-8", "0 6 * * 1-5/0", "0 6 * * 1-5/",
		strings.Repeat("1,", 300) + "1 * * * *",
	} {
		require.True(t, sqlerr.Is(schedule.Validate(expression), sqlerr.InvalidParameterValue), expression)
	}
	_, err := schedule.Parse("0 6 * * *", "")
	require.ErrorContains(t, err, "both")
}
