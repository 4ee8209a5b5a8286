package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tarn-db/tarn/internal/backup/archive"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// State is how far a backup has come.
type State string

// The states, which are stored.
const (
	Running  State = "RUNNING"
	Sealing  State = "SEALING" // All is copied.
	Complete State = "COMPLETE"
	Failed   State = "FAILED"
	Deleting State = "DELETING"
)

// Entry is what a system remembers of a backup that it has taken or tried.
type Entry struct {
	archive.Summary
	Location string `json:"location"`
	State    State  `json:"state"`
	Error    string `json:"error,omitempty"`
	Removed  bool   `json:"removed,omitempty"` // It failed, and its objects are gone.
}

// Each row is recordFormat and then JSON.
var (
	family      = bfs.NewKey(bfs.SystemSpace, 0).Text("backups")
	entryKeys   = family.Text("entries") // name -> Entry
	scheduleKey = family.Text("schedule")
)

const (
	recordFormat = 1
	keptFailures = 10
)

func put(tx *txn.Txn, key bfs.Key, record any) error {
	data, err := json.Marshal(record)
	if err == nil {
		tx.Put(key, append([]byte{recordFormat}, data...))
	}
	return err
}

func decode[T any](data []byte) (*T, error) {
	record := new(T)
	if len(data) > 0 && data[0] > recordFormat {
		return nil, sqlerr.Unsupported("format %d of the records of backups, which a newer version of Tarn wrote,", data[0])
	} else if len(data) == 0 || json.Unmarshal(data[1:], record) != nil {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "the record of a backup is malformed")
	}
	return record, nil
}

// Entries returns the backups, oldest first.
func Entries(r txn.Reader) (all []*Entry, err error) {
	err = r.Scan(entryKeys, func(_ bfs.Key, data []byte) error {
		e, err := decode[Entry](data)
		if err == nil {
			all = append(all, e)
		}
		return err
	})
	slices.SortFunc(all, func(a, b *Entry) int { return a.Started.Compare(b.Started) })
	return all, err
}

func (e *Entry) key() bfs.Key { return entryKeys.Text(e.Name) }

// pending reports whether a step of the backup's life is under way, or was interrupted.
func (e *Entry) pending() bool { return e.State != Complete && !e.Removed }

// settle finishes what was interrupted, and deletes the backups that doomed chooses.
func (m *Manager) settle(ctx context.Context, doomed func(txn.Reader, []*Entry) ([]*Entry, error)) error {
	err := m.exclusively(ctx, func(tx *txn.Txn) error {
		all, err := Entries(tx)
		if err != nil {
			return err
		}
		deleted, err := doomed(tx, all)
		for _, e := range all {
			switch {
			case slices.Contains(deleted, e):
				e.State = Deleting
			case e.State == Running: // Its taker would hold the lock.
				e.State, e.Error = Failed, "the backup was interrupted"
			default:
				continue
			}
			err = cmp.Or(err, put(tx, e.key(), e))
		}
		return err
	})
	if err != nil {
		return err
	}
	var failures []error
	err = m.exclusively(ctx, func(tx *txn.Txn) error {
		all, err := Entries(tx)
		failed := 0
		for _, e := range slices.Backward(all) { // An increment goes before its base.
			if e.pending() && e.State != Running {
				failures = append(failures, m.advance(ctx, tx, e))
			} else if e.Removed {
				if failed++; failed > keptFailures {
					tx.Delete(e.key())
				}
			}
		}
		return err
	})
	return errors.Join(append(failures, err, m.Txns.Collect(family, bfs.MaxTimestamp))...)
}

// advance does in the object store what a committed state asks for, and moves on to the next.
func (m *Manager) advance(ctx context.Context, tx *txn.Txn, e *Entry) error {
	a, err := m.create(ctx, e.Location)
	if err != nil {
		return err
	}
	if e.State == Sealing {
		err = a.Seal(ctx, e.Summary)
	} else {
		err = a.Delete(ctx, e.Name)
	}
	switch {
	case err != nil:
		return err
	case e.State == Deleting:
		tx.Delete(e.key())
		return nil
	case e.State == Sealing:
		e.State = Complete
	default:
		e.Removed = true
	}
	return put(tx, e.key(), e)
}

// create opens a stored location, which the operator may no longer allow.
func (m *Manager) create(ctx context.Context, location string) (*archive.Archive, error) {
	location, err := m.Locations.resolve(location)
	if err != nil {
		return nil, err
	}
	return archive.Create(ctx, location)
}

// Drop deletes a backup on which no other is based.
func (m *Manager) Drop(ctx context.Context, name string) error {
	chosen := false
	err := m.settle(ctx, func(_ txn.Reader, all []*Entry) ([]*Entry, error) {
		i := slices.IndexFunc(all, func(e *Entry) bool { return e.Name == name })
		if i < 0 {
			return nil, sqlerr.New(sqlerr.UndefinedObject, "this system has taken no backup named %q", name)
		}
		for _, e := range all {
			if e.Base == name && e.lives() {
				return nil, sqlerr.New(sqlerr.DependentObjectsStillExist, "backup %s is based on backup %s", e.Name, name).WithHint("Drop it first.")
			}
		}
		_, err := m.Locations.resolve(all[i].Location)
		chosen = err == nil
		return all[i : i+1], err
	})
	if chosen && err != nil {
		if location, unknown := m.locationOf(name); location == "" && unknown == nil {
			return nil // It is gone, so the failure was another's, which the leader reports.
		}
	}
	return err
}

func (e *Entry) lives() bool { return e.State == Complete || e.State == Sealing }
