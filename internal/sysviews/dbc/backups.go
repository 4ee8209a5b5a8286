package dbc

import (
	"time"

	"github.com/tarn-db/tarn/internal/backup"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	add(dictionary.Table{
		Name: "backupsv", Live: true, Rows: ofBackups(backupRows),
		Columns: `backupname text, kind text, state text, origin text, location text, basebackup text,
			starttime timestamptz, snapshottime timestamptz, endtime timestamptz, totalbytes int8, storedbytes int8, lasterror text`,
	})
	add(dictionary.Table{
		Name: "backupschedulev", Live: true, Rows: ofBackups(scheduleRow),
		Columns: "location text, everyseconds int8, fulleveryseconds int8, keepseconds int8, nextbackuptime timestamptz",
	})
}

// ofBackups makes rows only for superusers.
func ofBackups(rows func(*dictionary.Dictionary, []*backup.Entry, emit) error) func(*dictionary.Dictionary, emit) error {
	return func(d *dictionary.Dictionary, emit emit) error {
		if !d.Rights().Superuser {
			return nil
		}
		all, err := backup.Entries(d.Scope().Txn)
		if err != nil {
			return err
		}
		return rows(d, all, emit)
	}
}

func backupRows(_ *dictionary.Dictionary, all []*backup.Entry, emit emit) error {
	for _, e := range all {
		state, origin := e.State, "MANUAL"
		if state == backup.Sealing {
			state = backup.Running
		}
		if e.Scheduled {
			origin = "SCHEDULED"
		}
		emit(row{
			e.Name, e.Kind(), string(state), origin, e.Location, dictionary.OrNull(e.Base),
			e.Started, e.Snapshot, e.Ended, dictionary.OrNull(e.TotalBytes), dictionary.OrNull(e.StoredBytes), dictionary.OrNull(e.Error),
		})
	}
	return nil
}

func scheduleRow(d *dictionary.Dictionary, all []*backup.Entry, emit emit) error {
	s, err := backup.ScheduleOf(d.Scope().Txn)
	if s != nil {
		next := s.Next(all)
		if next.IsZero() {
			next = time.Now()
		}
		emit(row{s.Location, int64(s.Every / time.Second), int64(s.FullEvery / time.Second), int64(s.Keep / time.Second), next})
	}
	return err
}
