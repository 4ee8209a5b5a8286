package bfs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/tarn-db/tarn/internal/workload/governor"
)

// loadFileSize is how many bytes of keys and values go into one table file.
const loadFileSize = 64 << 20

// never is the commit timestamp of a load that has not committed. No read is that late.
const never = MaxTimestamp + 1

// Load is a transaction's rows in [SpreadSpace], when they are too many for one batch. Writing them
// takes long, and no commit can wait for that, so they do not bear the commit's timestamp:
//
//  1. Add writes them to table files, under a provisional timestamp that no commit has.
//  2. Ingest records the load as undecided, and hands the files to Pebble. Reads pass over their rows.
//  3. The transaction commits as any other does, with Adoption among its mutations. That records
//     its timestamp, and reads treat the provisional timestamp as the commit's from then on.
//
// Once no snapshot precedes the commit the two timestamps are as good as each other, and the
// store forgets the load. The rows of a load that is aborted, or that recovery leaves undecided,
// are removed in the background.
//
// The transaction must hold the locks of its rows, so that no other version lies between the two timestamps.
type Load struct {
	store *Store
	ts    Timestamp
	// One for each family, from its first row to its last.
	spans []loadSpan

	commit  atomic.Uint64 // A Timestamp.
	aborted atomic.Bool
	removed bool // Its rows are gone. It stays in the list for the iterators that still show them.

	files           []*Scratch
	table           *sstable.Writer
	tableSize, rows int
	stored, value   []byte
	pace            governor.Pace
}

type loadSpan struct {
	Range
	garbage bool // It has deletions, or rows that may replace others.
}

// NewLoad starts a load, which must be adopted or aborted.
func (s *Store) NewLoad(provisional Timestamp) *Load {
	l := &Load{store: s, ts: provisional}
	l.commit.Store(uint64(never))
	return l
}

// Add writes a Put or Delete. Keys must rise.
func (l *Load) Add(m Mutation) error {
	// A file with one family overlaps few others, so Pebble can put it at the bottom of the tree.
	newFamily := len(l.spans) == 0 || l.spans[len(l.spans)-1].Low.ID() != m.Key.ID()
	if newFamily || l.tableSize >= loadFileSize {
		if err := l.startTable(m.Operation == Delete); err != nil {
			return err
		}
	}
	if newFamily {
		l.spans = append(l.spans, loadSpan{Range: Range{Low: bytes.Clone(m.Key)}})
	}
	span := &l.spans[len(l.spans)-1]
	span.High = append(append(span.High[:0], m.Key...), 0)
	if m.Operation == Delete {
		span.garbage = true
	} else if file := l.files[len(l.files)-1]; file.Frees.Load() {
		file.Frees.Store(false)
	}
	if l.rows++; l.rows%64 == 0 {
		_ = l.pace.Step(governor.Upkeep) // That context does not end.
	}
	l.stored = appendRowKey(l.stored[:0], m.Key, l.ts)
	l.value = append(append(l.value[:0], m.tag()), m.Value...)
	l.tableSize += len(l.stored) + len(l.value)
	return storageError(l.table.Set(l.stored, l.value))
}

func (l *Load) startTable(frees bool) error {
	if err := l.finishTable(); err != nil {
		return err
	}
	file, err := l.store.NewScratch()
	if err != nil {
		return err
	}
	file.Frees.Store(frees)
	l.files = append(l.files, file)
	l.table, l.tableSize = sstable.NewWriter(objstorageprovider.NewFileWritable(file), l.store.tableOptions), 0
	return nil
}

func (l *Load) finishTable() error {
	table := l.table
	if table == nil {
		return nil
	}
	l.table = nil
	defer l.pace.Rest()
	return storageError(table.Close())
}

// Empty reports whether nothing was added.
func (l *Load) Empty() bool { return len(l.spans) == 0 }

// Ingest moves the rows into the store, durably and out of sight.
func (l *Load) Ingest() error {
	s := l.store
	if err := l.finishTable(); err != nil {
		return err
	}
	for i := range l.spans {
		taken, err := s.holdsAny(l.spans[i].Range)
		if err != nil {
			return err
		}
		l.spans[i].garbage = l.spans[i].garbage || taken
	}
	s.loads.add(l)
	b := s.db.NewBatch()
	_ = b.Set(numberedKey(loadClass, uint64(l.ts)), l.record(), nil)
	if err := s.applyAt(b, l.ts, nil); err != nil {
		return err
	}
	paths := make([]string, len(l.files))
	for i, file := range l.files {
		paths[i] = file.path
	}
	defer l.resetFamilies()
	if err := s.db.Ingest(context.Background(), paths); err != nil {
		return storageError(err)
	}
	l.files = nil
	return nil
}

func (l *Load) record() (record []byte) {
	for _, span := range l.spans {
		record = appendField(appendField(record, span.Low), span.High)
	}
	return record
}

func (s *Store) holdsAny(r Range) (found bool, err error) {
	err = s.iterate(rowBounds(r), func(it *pebble.Iterator) error {
		found = it.First()
		return nil
	})
	return found, err
}

func (l *Load) resetFamilies() {
	for _, span := range l.spans {
		l.store.familyOf(span.Low).reset()
	}
}

// Adoption returns the mutation that commits the load.
func (l *Load) Adoption() Mutation { return Adoption(l.ts) }

// Adoption returns the mutation that commits the load of a provisional timestamp.
func Adoption(provisional Timestamp) Mutation {
	return Mutation{Operation: Adopt, Key: binary.BigEndian.AppendUint64(nil, uint64(provisional))}
}

// reveal shows the rows to reads at or after ts.
func (l *Load) reveal(ts Timestamp) {
	l.commit.Store(uint64(ts))
	for _, span := range l.spans {
		f := l.store.familyOf(span.Low)
		f.mu.Lock()
		f.touch(span.Low, span.High, ts)
		f.mu.Unlock()
	}
}

// Abort gives up a load whose adoption will never be applied.
func (l *Load) Abort() {
	_ = l.finishTable()
	for _, file := range l.files {
		file.Remove()
	}
	l.files = nil
	l.aborted.Store(true)
}

// loadList is the loads whose timestamps a read cannot take at face value, by provisional timestamp.
// A read gets it after its iterator, so that it lists every load that the iterator shows.
type loadList []*Load

func (list loadList) find(ts Timestamp) *Load {
	if i, found := slices.BinarySearchFunc(list, ts, func(l *Load, ts Timestamp) int { return cmp.Compare(l.ts, ts) }); found {
		return list[i]
	}
	return nil
}

// committed returns when a version that bears ts was committed.
func (list loadList) committed(ts Timestamp) Timestamp {
	if len(list) == 0 {
		return ts
	}
	return list.lookUp(ts)
}

func (list loadList) lookUp(ts Timestamp) Timestamp {
	if l := list.find(ts); l != nil {
		return Timestamp(l.commit.Load())
	}
	return ts
}

type loadSet struct {
	mu      sync.Mutex
	current atomic.Pointer[loadList]
}

func (set *loadSet) list() loadList {
	if list := set.current.Load(); list != nil {
		return *list
	}
	return nil
}

func (set *loadSet) add(l *Load) {
	set.mu.Lock()
	defer set.mu.Unlock()
	list := append(slices.Clone(set.list()), l)
	slices.SortFunc(list, func(a, b *Load) int { return cmp.Compare(a.ts, b.ts) })
	set.current.Store(&list)
}

func (set *loadSet) remove(l *Load) {
	set.mu.Lock()
	defer set.mu.Unlock()
	list := slices.DeleteFunc(slices.Clone(set.list()), func(other *Load) bool { return other == l })
	set.current.Store(&list)
}

// findLoads lists the loads that the store had not yet forgotten.
func (s *Store) findLoads() error {
	return s.eachRecord(loadClass, func(id uint64, record []byte) error {
		l, d := s.NewLoad(Timestamp(id)), decoder{rest: record}
		for len(d.rest) > 0 {
			span := Range{Low: d.field(), High: d.field()}
			if len(span.Low) < StemLength {
				return errMalformed
			}
			l.spans = append(l.spans, loadSpan{span, true})
		}
		commit, adopted, err := s.number(numberedKey(adoptionClass, id))
		if adopted {
			l.commit.Store(commit)
		}
		s.loads.add(l)
		return cmp.Or(d.err, err)
	})
}

// eachRecord visits the records of a class whose keys are made by numberedKey. They may be kept.
func (s *Store) eachRecord(class byte, visit func(id uint64, record []byte) error) error {
	return s.iterate(prefixBounds(class, nil), func(it *pebble.Iterator) error {
		for ok := it.First(); ok; ok = it.Next() {
			record, err := it.ValueAndErr()
			if err != nil {
				return storageError(err)
			}
			if err := visit(binary.BigEndian.Uint64(it.Key()[1:]), bytes.Clone(record)); err != nil {
				return err
			}
		}
		return nil
	})
}
