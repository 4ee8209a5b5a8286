package ofs

import (
	"bytes"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// part is one of a table's keys in BFS. The numbers are stored.
type part uint64

const (
	pointerPart part = iota + 1
	logPart
	counterPart // Gives addresses and row ids.
	analysisPart
	// These are only ever locked.
	rowsLock
	commitLock
	// maintenanceLock is held by whoever merges, compacts, expires or sweeps. Its
	// holder waits for no lock that a transaction keeps between statements.
	maintenanceLock
	uploadLock // Extended by an upload's id.
	pinLock    // Extended by a pointer's sequence.

	floorPart
	tuningPart
)

func tablePrefix(id schema.ID) bfs.Key { return bfs.NewKey(bfs.TableSpace, uint64(id)) }

func (p part) of(id schema.ID) bfs.Key { return tablePrefix(id).Uint64(uint64(p)) }

// identityKey holds the random name of this system's part of the object store.
func identityKey() bfs.Key { return tablePrefix(0).Text("identity") }

// purgedPrefix starts the key of each table that the catalog has forgotten and whose remains are still stored.
func purgedPrefix() bfs.Key { return tablePrefix(0).Text("purged") }

// sweptKey is never set. A sweep deletes it, so that it has something to commit.
func sweptKey() bfs.Key { return tablePrefix(0).Text("swept") }

// pointer is the state of a table apart from its log.
type pointer struct {
	Metadata string        `json:"metadata,omitempty"` // The key of the metadata file; empty until one is needed.
	MergedTo txn.Timestamp `json:"mergedTo"`           // The last commit whose log entries the objects include.
	Version  int64         `json:"version"`            // The version that that commit made.

	// Sequence counts the pointer's committed versions, from 1.
	Sequence int64 `json:"sequence"`
	// Rewrites counts those that did anything but add new rows.
	Rewrites int64 `json:"rewrites"`
	// Filled is the last metadata file that may have brought new rows. Those after it have only moved or deleted some.
	Filled string `json:"filled,omitempty"`
	// Restored says that this version took files from an old one, which the version before it may lack.
	Restored bool      `json:"restored,omitempty"`
	Created  time.Time `json:"created"` // A little before the table's first commit.
}

// analysis is what ANALYZE found.
type analysis struct {
	Rows     int64                    `json:"rows"`
	Distinct map[schema.FieldID]int64 `json:"distinct"`
}

// expiry is how much of a table's history has been given up.
type expiry struct {
	Floor txn.Timestamp `json:"floor"` // The commit of the oldest pointer that may be read.
}

// recordFormat is the first byte of a record, which JSON follows.
const recordFormat = 1

func encodeRecord[T pointer | analysis | expiry | Tuning](record T) []byte {
	data, _ := json.Marshal(record) // The types are plain data.
	return append([]byte{recordFormat}, data...)
}

func decodeRecord[T pointer | analysis | expiry | Tuning](data []byte) (record T, err error) {
	if len(data) > 0 && data[0] > recordFormat {
		return record, sqlerr.Unsupported("format %d of a table's records, which a newer version of Tarn wrote,", data[0])
	}
	if len(data) == 0 || json.Unmarshal(data[1:], &record) != nil {
		return record, sqlerr.New(sqlerr.DataCorrupted, "a table's record is malformed")
	}
	return record, nil
}

// recordCache keeps the last record that it decoded, which is nearly always the next one asked for.
type recordCache[T pointer | analysis | Tuning] struct {
	last atomic.Pointer[decodedRecord[T]]
}

type decodedRecord[T any] struct {
	data   []byte
	record T
}

func (c *recordCache[T]) read(r txn.Reader, key bfs.Key) (record T, found bool, err error) {
	data, found, err := r.Get(key)
	if !found || err != nil {
		return record, false, err
	}
	if last := c.last.Load(); last != nil && bytes.Equal(last.data, data) {
		return last.record, true, nil
	}
	if record, err = decodeRecord[T](data); err == nil {
		c.last.Store(&decodedRecord[T]{data, record})
	}
	return record, true, err
}

// pointerHistory visits the committed versions of a table's pointer, newest first.
func pointerHistory(r txn.Reader, id schema.ID, visit func(committed txn.Timestamp, p pointer) (more bool)) error {
	return r.History(pointerPart.of(id), func(committed txn.Timestamp, data []byte) (bool, error) {
		if data == nil {
			return false, nil
		}
		p, err := decodeRecord[pointer](data)
		return err == nil && visit(committed, p), err
	})
}

// floorOf returns the earliest time at which a table may be read. What only earlier reads need may be gone.
func floorOf(r txn.Reader, id schema.ID) (txn.Timestamp, error) {
	data, found, err := r.Get(floorPart.of(id))
	if !found || err != nil {
		return 0, err
	}
	e, err := decodeRecord[expiry](data)
	return e.Floor, err
}
