package spool

import (
	"math/bits"
	"os"
	"sync"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// frameHeader is the size of a frame without columns.
const frameHeader = 8

// Shelf is a file of vectors that come and go one by one, and of which spools are made without a copy.
// The room of a vector that has gone is used again, and the file goes with the last. It is safe for concurrent use.
type Shelf struct {
	store *Store

	mu      sync.Mutex
	segment *segment          // Nil while the shelf is empty.
	gaps    map[int64][]int64 // Offsets, by the room there.
}

// Shelved is a vector on a shelf, as a frame of one column.
type Shelved struct{ Extent }

// NewShelf returns an empty shelf.
func (s *Store) NewShelf() *Shelf { return &Shelf{store: s} }

// Size returns the bytes that the shelf takes on disk.
func (s *Shelf) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.segment == nil {
		return 0
	}
	return s.segment.size
}

// roomFor rounds a size up by a sixteenth at most, so that vectors of about one size fit each other's gaps.
func roomFor(size int64) int64 {
	step := int64(1) << max(bits.Len64(uint64(size))-5, 6)
	return (size + step - 1) &^ (step - 1)
}

// Put copies a vector to the shelf.
func (s *Shelf) Put(v *batch.Vector) (Shelved, error) {
	buffer := frameBuffers.Get().(*[]byte)
	defer frameBuffers.Put(buffer)
	*buffer = batch.AppendVectors((*buffer)[:0], v.Rows, []batch.Vector{*v})
	size := int64(len(*buffer))
	file, offset, err := s.allocate(roomFor(size))
	if err != nil {
		return Shelved{}, err
	}
	shelved := Shelved{Extent{offset, size}}
	if _, err := file.WriteAt(*buffer, offset); err != nil {
		s.Remove(shelved)
		return Shelved{}, DiskError(err)
	}
	return shelved, nil
}

func (s *Shelf) allocate(room int64) (file *os.File, offset int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if gaps := s.gaps[room]; len(gaps) > 0 {
		s.gaps[room] = gaps[:len(gaps)-1]
		s.segment.frames++
		return s.segment.file, gaps[len(gaps)-1], nil
	}
	if err := s.store.reserveDisk(room); err != nil {
		return nil, 0, err
	}
	if s.segment == nil {
		if file, err = os.CreateTemp(s.store.dir, ""); err != nil {
			s.store.diskUsed.Add(-room)
			return nil, 0, DiskError(err)
		}
		s.segment, s.gaps = &segment{file: file}, map[int64][]int64{}
	}
	s.segment.frames++
	s.segment.size += room
	return s.segment.file, s.segment.size - room, nil
}

// Remove frees a vector, and so spoils the spools that hold it.
func (s *Shelf) Remove(v Shelved) {
	s.mu.Lock()
	defer s.mu.Unlock()
	room := roomFor(v.Size)
	s.gaps[room] = append(s.gaps[room], v.Offset)
	if s.segment.frames--; s.segment.frames == 0 {
		s.store.remove(s.segment)
		s.segment, s.gaps = nil, nil
	}
}

// ShelvedBatch is a batch whose columns are on a shelf.
type ShelvedBatch struct {
	Rows    int
	Columns []Shelved
}

// Spool returns a finished spool of some batches, which copies nothing and needs no closing.
func (s *Shelf) Spool(ts []types.Type, batches []ShelvedBatch) *Spool {
	s.mu.Lock()
	defer s.mu.Unlock()
	spool := s.store.borrow(ts)
	spool.entries = make([]entry, 0, len(batches))
	for _, b := range batches {
		e := entry{segment: s.segment, size: frameHeader}
		if len(ts) == 0 {
			e.segment = nil
			e.batch, _ = batch.NewDecoder(nil).Batch(batch.AppendVectors(nil, b.Rows, nil)) // The frame is sound.
		}
		for i, c := range b.Columns {
			if e.size += c.Size - frameHeader; i > 0 { // The first column's header serves for all.
				c.Offset, c.Size = c.Offset+frameHeader, c.Size-frameHeader
			}
			e.scattered = append(e.scattered, c.Extent)
		}
		spool.add(e, int64(b.Rows))
	}
	return spool
}
