package backup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// Schedule says when backups are taken unasked, and how long those are kept.
type Schedule struct {
	Location  string        `json:"location"`
	Every     time.Duration `json:"every"`
	FullEvery time.Duration `json:"fullEvery"`
	Keep      time.Duration `json:"keep"`
}

const (
	week = 7 * 24 * time.Hour
	// tick is how often the leader looks at the schedule.
	tick = time.Second
	// retryAfter is the most that it waits after a failure.
	retryAfter = 5 * time.Minute
)

// defaultSchedule is incremental every 8 hours, full once a week, and kept for a week.
var defaultSchedule = Schedule{Every: 8 * time.Hour, FullEvery: week, Keep: week}

// ScheduleOf returns the schedule, or nil.
func ScheduleOf(r txn.Reader) (*Schedule, error) {
	data, found, err := r.Get(scheduleKey)
	if !found || err != nil {
		return nil, err
	}
	return decode[Schedule](data)
}

// setSchedule replaces the schedule, or with nil ends it.
func (m *Manager) setSchedule(ctx context.Context, tx *txn.Txn, s *Schedule) (err error) {
	if err := tx.Lock(ctx, scheduleKey, txn.Exclusive); err != nil {
		return err
	}
	if s == nil {
		tx.Delete(scheduleKey)
		return nil
	}
	stored := *s
	if stored.Location, err = m.Locations.resolve(s.Location); err != nil {
		return err
	}
	return put(tx, scheduleKey, stored)
}

// Next returns when the next backup is due, which is the zero time for the first.
func (s *Schedule) Next(all []*Entry) time.Time {
	for _, e := range slices.Backward(all) {
		switch {
		case !e.Scheduled || e.Location != s.Location:
		case e.State == Failed:
			return e.Started.Add(min(s.Every, retryAfter))
		default:
			return e.Started.Add(s.Every)
		}
	}
	return time.Time{}
}

// base returns what the next backup builds on, or nil if it is time for a full one.
func (s *Schedule) base(all []*Entry, now time.Time) (last *Entry) {
	for _, e := range slices.Backward(all) {
		if !e.Scheduled || e.State != Complete || e.Location != s.Location {
			continue
		}
		if last == nil {
			last = e
		}
		if e.Base == "" {
			if now.Sub(e.Started) < s.FullEvery {
				return last
			}
			break
		}
	}
	return nil
}

// expired returns the scheduled backups that are too old, unless one is the latest or a base of one that stays.
func (s *Schedule) expired(all []*Entry, now time.Time) (expired []*Entry) {
	needed, latest := map[string]bool{}, true
	for _, e := range slices.Backward(all) { // A base comes before what builds on it.
		switch {
		case !e.lives():
		case e.Scheduled && !latest && !needed[e.Name] && now.Sub(e.Started) > s.Keep:
			expired = append(expired, e)
		default:
			needed[e.Base], latest = true, latest && !e.Scheduled
		}
	}
	return expired
}

func expiredNow(r txn.Reader, all []*Entry) ([]*Entry, error) {
	s, err := ScheduleOf(r)
	if s == nil {
		return nil, err
	}
	return s.expired(all, time.Now()), nil
}

// keepSchedule takes and expires backups, and clears up after interrupted ones.
func (m *Manager) keepSchedule(ctx context.Context) {
	for wait := tick; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err := m.doWhatIsDue(ctx); err == nil {
			wait = tick
		} else if ctx.Err() == nil {
			m.Log.Warn("work on backups failed", "error", err)
			wait = min(2*wait, retryAfter)
		}
	}
}

func (m *Manager) doWhatIsDue(ctx context.Context) error {
	tx := m.Txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	all, err := Entries(tx)
	if err != nil {
		return err
	}
	s, err := ScheduleOf(tx)
	if err != nil {
		return err
	}
	tx.Rollback()
	switch now := time.Now(); {
	case s != nil && !s.Next(all).After(now):
		_, err := m.take(ctx, func(r txn.Reader, all []*Entry) (e, base *Entry, err error) {
			if s, err = ScheduleOf(r); s == nil || s.Next(all).After(time.Now()) {
				return nil, nil, err
			}
			e = &Entry{Location: s.Location}
			e.Scheduled = true
			return e, s.base(all, time.Now()), nil
		})
		return err
	case slices.ContainsFunc(all, (*Entry).pending) || s != nil && len(s.expired(all, now)) > 0:
		return m.settle(ctx, expiredNow)
	}
	return nil
}

// Reschedule carries out a statement that sets the schedule, or ends it.
func (m *Manager) Reschedule(ctx context.Context, tx *txn.Txn, st *ast.Backup, env *types.Env) error {
	if st.Off {
		return m.setSchedule(ctx, tx, nil)
	}
	s := defaultSchedule
	s.Location = st.Location
	if err := errors.Join(setDuration(&s.Every, st.Every, env), setDuration(&s.FullEvery, st.FullEvery, env), setDuration(&s.Keep, st.Keep, env)); err != nil {
		return err
	}
	return m.setSchedule(ctx, tx, &s)
}

// setDuration reads an interval, if one was given. A month is 30 days.
func setDuration(d *time.Duration, text string, env *types.Env) error {
	if text == "" {
		return nil
	}
	v, err := types.ParseText(types.Of(types.Interval), text, env)
	if err != nil {
		return err
	}
	const day, century = 24 * 60 * 60, 36525
	span := v.Interval()
	seconds := (int64(span.Months)*30+int64(span.Days))*day + span.Micros/1e6
	if seconds < 1 || seconds > century*day {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the interval %q is not between a second and 100 years", text)
	}
	*d = time.Duration(seconds) * time.Second
	return nil
}
