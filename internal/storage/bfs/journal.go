package bfs

import (
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
)

// Journal is a write to a member's copy of the cluster's log, which is numbered entries that the store does not
// look into. It shares Pebble's write-ahead log with [Replay], so a synced write makes all earlier replays durable.
type Journal struct {
	store *Store
	batch *pebble.Batch
	frees bool
}

// Journal starts a write.
func (s *Store) Journal() *Journal { return &Journal{store: s, batch: s.db.NewBatch()} }

// Put sets an entry.
func (j *Journal) Put(index uint64, entry []byte) {
	_ = j.batch.Set(numberedKey(journalClass, index), entry, nil)
}

// Remove takes away the entries from first and before end, which hold about so many bytes.
func (j *Journal) Remove(first, end uint64, bytes int64) {
	// Every read steps around a range's deletion until it is flushed, but it frees whole files at once.
	const worthARange = 8 << 20
	if bytes >= worthARange {
		_ = j.batch.DeleteRange(numberedKey(journalClass, first), numberedKey(journalClass, end), nil)
		j.frees = true
		return
	}
	for index := first; index < end; index++ {
		_ = j.batch.Delete(numberedKey(journalClass, index), nil)
	}
}

// SetOwn keeps bytes that are this member's alone.
func (j *Journal) SetOwn(name string, value []byte) { addRecord(j.batch, ownKey(name), value) }

func ownKey(name string) []byte { return plainKey(metaClass, []byte("member "+name)) }

// Own returns what [Journal.SetOwn] kept, or nil.
func (s *Store) Own(name string) ([]byte, error) { return s.record(ownKey(name)) }

// Sync writes durably.
func (j *Journal) Sync() error { return j.store.applyDurably(j.batch) }

// Write may be undone by a crash.
func (j *Journal) Write() error {
	defer j.batch.Close()
	if failure := j.store.failure.Load(); failure != nil {
		return *failure
	}
	if j.frees {
		j.store.unflushed.Add(flushAfter)
	}
	return storageError(j.batch.Commit(pebble.NoSync))
}

// ReadJournal visits the entries from first on. Each is good only during its visit.
func (s *Store) ReadJournal(first uint64, visit func(index uint64, entry []byte) (more bool, err error)) error {
	return s.iterate(prefixBounds(journalClass, nil), func(it *pebble.Iterator) error {
		for ok := it.SeekGE(numberedKey(journalClass, first)); ok; ok = it.Next() {
			entry, err := it.ValueAndErr()
			if err != nil {
				return storageError(err)
			}
			if more, err := visit(binary.BigEndian.Uint64(it.Key()[1:]), entry); !more || err != nil {
				return err
			}
		}
		return nil
	})
}
