package ofs

import (
	"context"
	"errors"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Version is a state of a table's rows. Version 0 is the new table, and each commit that changes rows adds one.
type Version struct {
	Number int64
	Time   time.Time // Of its commit.
}

// span is a version and the earliest time at which it can be read.
type span struct {
	Version
	from     txn.Timestamp
	retained bool
}

var errStop = errors.New("stop")

// retainedSince returns the earliest time that a table's retention covers.
func retainedSince(t *schema.Relation, now time.Time) txn.Timestamp {
	since := now.Add(-retention(t))
	if since.Unix() <= 0 {
		return 0
	}
	return txn.TimestampAt(since)
}

func retention(t *schema.Relation) time.Duration {
	if t.Temporary || t.InBFS() {
		return 0
	}
	return t.Retention
}

// aboveFloor runs a read of a table's history, and again if expiry overtook it.
func aboveFloor(tx *txn.Txn, id schema.ID, read func(floor txn.Timestamp) error) error {
	floor, err := floorOf(tx.Latest(), id)
	for err == nil {
		failure, last := read(floor), floor
		if floor, err = floorOf(tx.Latest(), id); floor == last && err == nil {
			return failure
		}
	}
	return err
}

// spans visits a table's committed versions in order, from first or a little
// before it, or from the oldest that is stored.
func spans(r *txn.Txn, t *schema.Relation, floor txn.Timestamp, first int64, visit func(span) (more bool)) error {
	// The count starts from the newest pointer that has not merged first. The walk
	// goes on to find from when on the table can be read, if that is not clear yet.
	var start, oldest pointer
	var readable txn.Timestamp
	err := pointerHistory(r, t.ID, func(committed txn.Timestamp, p pointer) bool {
		if readable == 0 || start.Version >= first {
			start = p
		}
		oldest, readable = p, committed
		return committed > floor && (start.Version >= first || committed > start.MergedTo)
	})
	if err != nil || readable == 0 {
		return err
	}
	since, whole := retainedSince(t, catalog.Present(r)), oldest.Sequence == 1
	current := span{Version: Version{start.Version, start.MergedTo.Time()}, from: start.MergedTo}
	if start.Version == 0 {
		if current.Time = start.Created; whole {
			current.Time = readable.Time()
		}
	}
	emit := func(until txn.Timestamp) bool {
		// The commit that made the table may have filled it too; version 0 then shows those rows.
		current.from, current.retained = max(current.from, readable), until > since && (until > readable || whole)
		return visit(current)
	}
	last := start.MergedTo
	err = r.ReadLog(logPart.of(t.ID), last, func(committed txn.Timestamp, _ []byte) error {
		if committed == last || committed == txn.Uncommitted {
			return nil
		}
		if !emit(committed) {
			return errStop
		}
		last, current = committed, span{Version: Version{current.Number + 1, committed.Time()}, from: committed}
		return nil
	})
	if err == nil {
		emit(txn.Uncommitted)
	} else if !errors.Is(err, errStop) {
		return err
	}
	return nil
}

// Versions returns the committed versions that time travel can reach, oldest first.
func (s *Store) Versions(tx *txn.Txn, t *schema.Relation) (versions []Version, err error) {
	err = aboveFloor(tx, t.ID, func(floor txn.Timestamp) error {
		versions = nil
		return spans(tx, t, floor, 0, func(v span) bool {
			if v.retained {
				versions = append(versions, v.Version)
			}
			return true
		})
	})
	return versions, err
}

// VersionTime returns a time at which the table had that version, and keeps it
// readable until tx ends. The time needs no CheckTime, and may fail it: a version
// is retained for as long after the next one as the table's retention.
func (s *Store) VersionTime(ctx context.Context, tx *txn.Txn, t *schema.Relation, version int64) (txn.Timestamp, error) {
	var found span
	err := aboveFloor(tx, t.ID, func(floor txn.Timestamp) error {
		found = span{Version: Version{Number: -1}}
		return spans(tx, t, floor, version, func(v span) bool {
			found = v
			return v.Number < version
		})
	})
	switch {
	case err != nil:
		return 0, err
	case version < 0 || found.Number < version:
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "table %q has no version %d", t.Name, version).
			WithHint("Version 0 is the new table, and each commit that changes its rows adds one.")
	case found.Number > version || !found.retained:
		return 0, errPastRetention(t)
	}
	return found.from, s.travel(ctx, tx, t, found.from)
}

// CheckTime says whether the table can be read as of a time, and keeps that time readable until tx ends.
func (s *Store) CheckTime(ctx context.Context, tx *txn.Txn, t *schema.Relation, at txn.Timestamp) error {
	now := catalog.Present(tx)
	if at > max(txn.TimestampAt(now), txn.TimestampAt(time.Now())) { // This member's clock gives SQL its now().
		return sqlerr.New(sqlerr.InvalidParameterValue, "table %q cannot be read as of a time in the future", t.Name)
	}
	p, err := s.table(t.ID).pointer(tx)
	switch {
	case err != nil:
		return err
	case at < txn.TimestampAt(p.Created):
		return errNotYetCreated(t)
	case at < retainedSince(t, now):
		return errPastRetention(t)
	}
	return s.travel(ctx, tx, t, at)
}

// travel keeps what a read at a time needs until tx ends, or says that it is gone.
func (s *Store) travel(ctx context.Context, tx *txn.Txn, t *schema.Relation, at txn.Timestamp) error {
	p, found, err := s.table(t.ID).pointers.read(tx.At(at), pointerPart.of(t.ID))
	switch {
	case sqlerr.Is(err, sqlerr.SnapshotTooOld):
		return errPastRetention(t)
	case err != nil:
		return err
	case found:
		if err := tx.Lock(ctx, pinKey(t.ID, p), txn.Shared); err != nil {
			return err
		}
	}
	switch floor, err := floorOf(tx.Latest(), t.ID); {
	case err != nil:
		return err
	case at < floor:
		return errPastRetention(t)
	case !found:
		return errNotYetCreated(t)
	}
	return nil
}

// pinKey is shared by those who travel to a pointer's time, and taken alone by the expiry that gives it up.
func pinKey(id schema.ID, p pointer) bfs.Key { return pinLock.of(id).Uint64(uint64(p.Sequence)) }

func errPastRetention(t *schema.Relation) error {
	return sqlerr.New(sqlerr.SnapshotTooOld, "that state of table %q is no longer retained", t.Name).
		WithDetail("The table's retention is %s.", retention(t))
}

func errNotYetCreated(t *schema.Relation) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "table %q did not exist at that time", t.Name)
}
