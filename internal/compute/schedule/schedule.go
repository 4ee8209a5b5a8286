// Package schedule says when a compute profile's window is open.
//
// A window opens at each time that its start expression names and closes at each time that its end
// names; at a time that both name it is closed. The expressions are five-field cron, in UTC. The answer
// depends on the time alone, so a server that was down when a window opened finds it open.
package schedule

import (
	"errors"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxExpression = 500 // Bytes.
	// lookBack is as far as the library searches, and spans a leap day.
	lookBack = 5 * 365 * 24 * time.Hour
)

// Window is a pair of expressions. The zero Window is always open.
type Window struct{ start, end cron.Schedule }

// Validate returns why an expression cannot start or end a window.
func Validate(expression string) error {
	_, err := parse(expression)
	return err
}

// Parse returns the window between two expressions, which are both empty for one that is always open.
func Parse(start, end string) (w Window, err error) {
	if start == "" && end == "" {
		return w, nil
	}
	if start == "" || end == "" {
		return w, sqlerr.New(sqlerr.InvalidParameterValue, "a schedule needs both START_TIME and END_TIME").
			WithHint("A profile with neither is always on.")
	}
	if w.start, err = parse(start); err == nil {
		w.end, err = parse(end)
	}
	return w, err
}

func parse(expression string) (cron.Schedule, error) {
	if len(expression) > maxExpression {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "a cron expression may have at most %d bytes", maxExpression)
	}
	s, err := parseFields(expression)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a valid cron expression: %v", expression, err).
			WithHint("Give the minute, hour, day, month and weekday in UTC, as in '30 6 * * MON-FRI'.")
	}
	return s, nil
}

func parseFields(expression string) (cron.Schedule, error) {
	if strings.Contains(expression, "=") {
		return nil, errors.New("it may not name a time zone")
	}
	fields := strings.Fields(expression)
	if last := len(fields) - 1; last >= 0 {
		fields[last] = listWeekdays(fields[last])
	}
	s, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	if s.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("no such time comes")
	}
	return s, nil
}

// At reports whether the window is open at a time, and until when that is sure to hold.
func (w Window) At(now time.Time) (open bool, until time.Time) {
	now = now.UTC() // The library reads an expression in the zone of the time that it is given.
	if w.start == nil {
		return true, now.Add(lookBack)
	}
	if latest(w.start, now).After(latest(w.end, now)) {
		return true, next(w.end, now)
	}
	return false, next(w.start, now)
}

func next(s cron.Schedule, now time.Time) time.Time {
	if t := s.Next(now); !t.IsZero() {
		return t
	}
	return now.Add(lookBack)
}

// latest returns the last time of s that is not after now, or zero. The library only looks forward, so it bisects.
func latest(s cron.Schedule, now time.Time) (found time.Time) {
	for low, high := now.Add(-lookBack), now; high.Sub(low) > time.Second; {
		middle := low.Add(high.Sub(low) / 2)
		if t := next(s, middle); t.After(now) {
			high = middle
		} else {
			found, low = t, middle
		}
	}
	if t := next(s, now.Add(-time.Minute)); !t.After(now) { // The bisection stops short of the last second.
		return t
	}
	return found
}
