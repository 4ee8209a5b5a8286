// Package sequence hands out the numbers of sequences.
//
// A sequence's definition is in the catalog. Its position is a record outside transactions,
// named by [schema.Sequence.State], so taking a number needs no lock and is never undone. The
// record is synced ahead of the numbers that are handed out: a crash skips some and repeats
// none, and a clean stop skips none. A restart makes a new record, which takes the old one's
// place if its transaction commits.
//
// In a cluster the leader keeps the positions, and the others ask it. It changes a record only if
// that is as it last saw it, so two members that both think they lead never share a number.
package sequence

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Store holds the positions of a system's sequences. It is safe for concurrent use.
type Store struct {
	txns     *txn.Manager
	members  member.Cluster
	catalog  *catalog.Catalog
	counters sync.Map // From a state's id to its *counter.
}

// NewStore returns a store. It reads each position when that is first needed.
func NewStore(txns *txn.Manager, c *catalog.Catalog) *Store {
	s := &Store{txns: txns, members: txns.Members(), catalog: c}
	call.Handle(s.members, func(_ context.Context, _ member.ID, q request) (answer, error) { return s.serve(&q) })
	return s
}

// Close saves each exact position. It must precede the closing of the transaction manager.
func (s *Store) Close() error {
	for _, entry := range s.counters.Range {
		if err := entry.(*counter).close(s.members.Tenure()); err != nil {
			if s.members.Shared() { // The others may have stopped first, which only skips some numbers.
				break
			}
			return err
		}
	}
	return nil
}

// NewState returns the id of a new position, whose next number is first. It goes if tx is undone.
func (s *Store) NewState(tx *txn.Txn, first int64) (schema.ID, error) {
	id, err := s.catalog.NewID()
	if err != nil {
		return 0, err
	}
	s.removeIf(tx, id, false)
	return id, s.txns.SetRecord(stateKey(id), position{value: first}.encode())
}

// Retire removes a position if tx commits.
func (s *Store) Retire(tx *txn.Txn, state schema.ID) { s.removeIf(tx, state, true) }

func (s *Store) removeIf(tx *txn.Txn, state schema.ID, outcome bool) {
	tx.AfterEnd(func(committed bool) {
		if committed == outcome {
			_, _ = s.ask(&request{Operation: remove, State: state}) // If it stays, it costs a few bytes that nothing names.
		}
	})
}

// Value returns the last number of a sequence that the caller has locked, or the next if none was taken.
func (s *Store) Value(def *schema.Sequence) (int64, error) {
	a, err := s.ask(&request{Operation: look, State: def.State})
	if a.Gone {
		return 0, errGone
	}
	return a.Value, err
}

// errGone says that a position was removed, so the definition that named it is stale.
var errGone = errors.New("the position of a sequence is missing")

func stateKey(state schema.ID) bfs.Key {
	return bfs.NewKey(bfs.SystemSpace, uint64(state)).Text("sequence")
}

// position is a sequence's last number if called, and otherwise its next. It is stored as
//
//	version (1) | called (1) | value (8, big-endian)
type position struct {
	value  int64
	called bool
}

const (
	formatVersion = 1
	recordBytes   = 10
)

func (p position) encode() []byte {
	record := []byte{formatVersion, 0}
	if p.called {
		record[1] = 1
	}
	return binary.BigEndian.AppendUint64(record, uint64(p.value))
}

func decode(record []byte) (position, error) {
	switch {
	case record[0] > formatVersion:
		return position{}, sqlerr.Unsupported("a sequence in format %d, which a newer server wrote,", record[0])
	case len(record) != recordBytes:
		return position{}, sqlerr.New(sqlerr.DataCorrupted, "the record of a sequence has %d bytes", len(record))
	}
	return position{int64(binary.BigEndian.Uint64(record[2:])), record[1] != 0}, nil
}
