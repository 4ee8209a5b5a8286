// Package meter counts the node-seconds of a compute group, by calendar month of UTC.
//
// The count is a record of BFS, outside transactions. A crash loses what was counted since the last [Meter.Save].
package meter

import (
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// A record is, with its months in order and its numbers big-endian,
//
//	version (1) | { the month's first instant in Unix seconds (8) | node-microseconds (8) }
const (
	formatVersion = 1
	monthBytes    = 16
)

// Records is the durable store, with the meaning of [txn.Manager].
type Records interface {
	Record(key bfs.Key) ([]byte, error)
	SetRecord(key bfs.Key, value []byte) error
	SwapRecord(key bfs.Key, old, value []byte) (bool, error)
}

// Month is what was used in a month.
type Month struct {
	Start            time.Time
	NodeMicroseconds int64
}

// NodeSeconds is the amount used.
func (m Month) NodeSeconds() float64 { return float64(m.NodeMicroseconds) / 1e6 }

// Meter is one group's count. It is safe for concurrent use, but for Save and Remove with each other.
type Meter struct {
	records Records
	key     bfs.Key

	mu      sync.Mutex
	months  []Month
	nodes   int
	counted time.Time // The time up to which months holds the use.
	unsaved bool
}

// Open reads a group's count.
func Open(records Records, group schema.ID) (*Meter, error) {
	m := &Meter{records: records, key: bfs.NewKey(bfs.SystemSpace, uint64(group)).Text("node-seconds")}
	record, err := records.Record(m.key)
	if err == nil {
		err = m.absorb(record)
	}
	return m, err
}

// absorb raises each month's count to that of a record. So a leader that saves late, when another has taken over, neither undoes nor doubles any use.
func (m *Meter) absorb(record []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case len(record) == 0:
		return nil
	case record[0] > formatVersion:
		return sqlerr.Unsupported("a compute group's usage in format %d, which a newer server wrote,", record[0])
	case len(record)%monthBytes != 1:
		return sqlerr.New(sqlerr.DataCorrupted, "the record of a compute group's usage has %d bytes", len(record))
	}
	for entry := range slices.Chunk(record[1:], monthBytes) {
		start, used := binary.BigEndian.Uint64(entry), binary.BigEndian.Uint64(entry[8:])
		month := m.month(time.Unix(int64(start), 0))
		month.NodeMicroseconds = max(month.NodeMicroseconds, int64(used))
	}
	return nil
}

// AddNodes says that some nodes have started now, or stopped if the number is negative.
func (m *Meter) AddNodes(now time.Time, nodes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count(now)
	m.nodes += nodes
}

// ThisMonth returns the use so far in the month of now.
func (m *Meter) ThisMonth(now time.Time) Month {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count(now)
	return *m.month(now)
}

// Months returns the use in each month that has been counted, and in that of now, oldest first.
func (m *Meter) Months(now time.Time) []Month {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count(now)
	m.month(now)
	return slices.Clone(m.months)
}

func (m *Meter) count(now time.Time) {
	if !now.After(m.counted) { // Callers read the clock before they take the lock.
		return
	}
	// Elapsed time is laid out backwards from now, so that setting the wall clock adds none.
	for left, end := now.Sub(m.counted), now.UTC(); m.nodes > 0 && left > 0; {
		month := m.month(end.Add(-1))
		part := min(left, end.Sub(month.Start))
		month.NodeMicroseconds += int64(m.nodes) * part.Round(time.Microsecond).Microseconds()
		left, end, m.unsaved = left-part, month.Start, true
	}
	m.counted = now
}

// month returns the entry that holds a time, making it if need be.
func (m *Meter) month(t time.Time) *Month {
	year, month, _ := t.UTC().Date()
	start := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	i, found := slices.BinarySearchFunc(m.months, start, func(e Month, t time.Time) int { return e.Start.Compare(t) })
	if !found {
		m.months = slices.Insert(m.months, i, Month{Start: start})
	}
	return &m.months[i]
}

// Save makes the count up to now durable. It writes nothing if nothing has been used since the last time.
func (m *Meter) Save(now time.Time) error {
	if !m.takeUnsaved(now) {
		return nil
	}
	err := m.store()
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unsaved = true
	}
	return err
}

func (m *Meter) store() error {
	for {
		old, err := m.records.Record(m.key)
		if err == nil {
			err = m.absorb(old)
		}
		if err != nil {
			return err
		}
		if swapped, err := m.records.SwapRecord(m.key, old, m.encode()); swapped || err != nil {
			return err
		}
	}
}

func (m *Meter) takeUnsaved(now time.Time) (unsaved bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count(now)
	unsaved, m.unsaved = m.unsaved, false
	return unsaved
}

func (m *Meter) encode() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	record := []byte{formatVersion}
	for _, month := range m.months {
		record = binary.BigEndian.AppendUint64(record, uint64(month.Start.Unix()))
		record = binary.BigEndian.AppendUint64(record, uint64(month.NodeMicroseconds))
	}
	return record
}

// Remove deletes the count of a group that has been dropped.
func (m *Meter) Remove() error { return m.records.SetRecord(m.key, nil) }
