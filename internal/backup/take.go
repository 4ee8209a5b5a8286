package backup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/backup/archive"
	"github.com/tarn-db/tarn/internal/txn"
)

// cleanUpTime bounds how long a failed backup waits to remove its objects. The leader removes the rest.
const cleanUpTime = 5 * time.Second

// Taken is a backup that has just been taken.
type Taken struct {
	*Entry
	// NeedsKey says that it holds authorizations, which only the server's key opens.
	NeedsKey bool
}

// Take takes a backup, after any that is under way. An incremental one is full if the location has none of this system's.
func (m *Manager) Take(ctx context.Context, location string, incremental bool) (Taken, error) {
	location, err := m.Locations.resolve(location)
	if err != nil {
		return Taken{}, err
	}
	return m.take(ctx, func(_ txn.Reader, all []*Entry) (e, base *Entry, _ error) {
		for _, old := range all {
			if incremental && old.State == Complete && old.Location == location {
				base = old
			}
		}
		return &Entry{Location: location}, base, nil
	})
}

// take takes the backup that plan gives, if any, once it has the lock.
func (m *Manager) take(ctx context.Context, plan func(txn.Reader, []*Entry) (e, base *Entry, err error)) (t Taken, err error) {
	var a *archive.Archive
	registered := false
	err = m.exclusively(ctx, func(tx *txn.Txn) error {
		all, err := Entries(tx)
		if err != nil {
			return err
		}
		var base *Entry
		if t.Entry, base, err = plan(tx, all); t.Entry == nil {
			return err
		}
		t.begin(all, base)
		if err := m.Txns.Update(ctx, func(own *txn.Txn) error { return put(own, t.key(), t.Entry) }); err != nil {
			return err
		}
		registered = true
		if a, err = m.create(ctx, t.Location); err != nil {
			return err
		}
		if t.NeedsKey, err = m.copyAll(ctx, tx, a, &t.Summary, base); err != nil {
			return err
		}
		t.State, t.Ended = Sealing, time.Now().UTC()
		return put(tx, t.key(), t.Entry)
	})
	switch {
	case !registered:
		return t, err
	case err != nil:
		m.abandon(ctx, t.Entry, err)
		return t, err
	}
	if err := a.Seal(ctx, t.Summary); err != nil {
		return t, err
	}
	m.Log.Info("took a backup", "name", t.Name, "kind", t.Kind(), "location", t.Location, "stored", t.StoredBytes)
	if err := m.settle(ctx, expiredNow); err != nil { // The backup is whole, and the leader tries again.
		m.Log.Warn("work on backups failed", "error", err)
	}
	return t, nil
}

// begin names a backup. It starts after all others, whatever the clocks of the members that took those.
func (e *Entry) begin(all []*Entry, base *Entry) {
	e.State, e.Started = Running, time.Now().UTC().Truncate(time.Microsecond)
	if len(all) > 0 && !e.Started.After(all[len(all)-1].Started) {
		e.Started = all[len(all)-1].Started.Add(time.Microsecond)
	}
	const randomLetters = 6
	if e.Name = e.Started.Format("20060102-150405-") + strings.ToLower(rand.Text()[:randomLetters]); base != nil {
		e.Base = base.Name
	}
}

// abandon records why a backup failed, and removes its objects, unless a commit in doubt has made it whole after all.
func (m *Manager) abandon(ctx context.Context, failed *Entry, cause error) {
	cause = cmp.Or(context.Cause(ctx), cause)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	err := m.exclusively(ctx, func(tx *txn.Txn) error {
		all, err := Entries(tx)
		i := slices.IndexFunc(all, func(e *Entry) bool { return e.Name == failed.Name })
		if i < 0 || all[i].State != Running && all[i].State != Failed {
			return err
		}
		e := all[i]
		e.State, e.Error, e.Ended, e.Removed = Failed, cause.Error(), time.Now().UTC(), false
		return put(tx, e.key(), e)
	})
	if err = errors.Join(err, m.settle(ctx, expiredNow)); err != nil {
		m.Log.Warn("the objects of a failed backup are left for later", "name", failed.Name, "error", err)
	}
}
