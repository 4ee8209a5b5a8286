package writeset

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sort"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

const (
	blockSize = 8 << 10
	writeSize = 256 << 10
)

// run is sorted writes in a scratch file, which no later process reads. The file is a series of blocks:
//
//	block    { record } { offset of record (4) } count (4)
//	record   position (uvarint) len(key) (uvarint) operation (1) key value
type run struct {
	file       *bfs.Scratch
	start, end int // Its positions. Those from end on were undone.
	level      int // How many merges made it.
	count      int
	blocks     []block
	firstKeys  []byte
	spans      []bfs.Range // For each family, its first and last key.

	filtering sync.Once // The filter is made by the first read that it could spare.
	filter    filter
	filterErr error
}

// block says where a block, and its first key, end.
type block struct {
	end      int64
	keyEnd   int
	checksum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type runWriter struct {
	*run
	out        []byte // What is yet to be written to the file.
	written    int64
	blockStart int // In out.
	offsets    []byte
}

func (s *Set) writeRun(cursors []Cursor, start, end int) (*run, error) {
	file, err := s.store.NewScratch()
	if err != nil {
		return nil, err
	}
	file.Frees.Store(!s.puts)
	w := runWriter{run: &run{file: file, start: start, end: end}}
	if err = visitAll(cursors, false, w.add); err == nil {
		w.finishBlock()
		err = w.flush()
	}
	if err != nil {
		file.Remove()
		return nil, err
	}
	return w.run, nil
}

func (w *runWriter) add(write *Write) (more bool, err error) {
	key := write.Key
	if n := len(w.spans); n == 0 || !bytes.HasPrefix(key, w.spans[n-1].Low.Stem()) {
		w.spans = append(w.spans, bfs.Range{Low: bytes.Clone(key)})
	}
	span := &w.spans[len(w.spans)-1]
	span.High = append(span.High[:0], key...)
	if len(w.offsets) == 0 {
		w.firstKeys = append(w.firstKeys, key...)
	}
	w.count++
	w.offsets = binary.LittleEndian.AppendUint32(w.offsets, uint32(len(w.out)-w.blockStart))
	w.out = binary.AppendUvarint(binary.AppendUvarint(w.out, uint64(write.Position-w.start)), uint64(len(key)))
	w.out = append(append(append(w.out, byte(write.Operation)), key...), write.Value...)
	if len(w.out)-w.blockStart >= blockSize {
		if w.finishBlock(); len(w.out) >= writeSize {
			err = w.flush()
		}
	}
	return true, err
}

func (w *runWriter) finishBlock() {
	if len(w.offsets) == 0 {
		return
	}
	w.out = binary.LittleEndian.AppendUint32(append(w.out, w.offsets...), uint32(len(w.offsets)/4))
	w.blocks = append(w.blocks, block{w.written + int64(len(w.out)), len(w.firstKeys), crc32.Checksum(w.out[w.blockStart:], castagnoli)})
	w.blockStart, w.offsets = len(w.out), w.offsets[:0]
}

func (w *runWriter) flush() error {
	_, err := w.file.Write(w.out)
	w.written, w.out, w.blockStart = w.written+int64(len(w.out)), w.out[:0], 0
	return err
}

// before returns where block i, and its first key, start.
func (r *run) before(i int) block {
	if i == 0 {
		return block{}
	}
	return r.blocks[i-1]
}

// overlaps reports whether the run may have a key from within.Low to within.High.
func (r *run) overlaps(within bfs.Range) bool {
	return within.Low == nil || slices.ContainsFunc(r.spans, func(span bfs.Range) bool {
		return within.Low.Compare(span.High) <= 0 && span.Low.Compare(within.High) <= 0
	})
}

func (r *run) get(key bfs.Key, hash uint64, end, filterBits int) (w Write, found bool, err error) {
	if !r.filter.ready.Load() {
		if !r.overlaps(bfs.Range{Low: key, High: key}) {
			return w, false, nil
		}
		if r.filtering.Do(func() { r.makeFilter(filterBits) }); r.filterErr != nil {
			return w, false, r.filterErr
		}
	}
	if !r.filter.mayHold(hash) {
		return w, false, nil
	}
	c := r.cursor(bfs.Range{Low: key})
	defer c.Close()
	for {
		next, err := c.Next()
		if next == nil || !bytes.Equal(next.Key, key) {
			return w, false, err
		}
		if next.Position < end {
			return Write{bfs.Mutation{Operation: next.Operation, Key: key, Value: bytes.Clone(next.Value)}, next.Position}, true, nil
		}
	}
}

func (r *run) makeFilter(bitsPerKey int) {
	r.filter.words = make([]uint64, r.count*bitsPerKey/64+1)
	r.filterErr = visitAll([]Cursor{r.cursor(bfs.Range{})}, false, func(w *Write) (bool, error) {
		r.filter.add(hashOf(w.Key))
		return true, nil
	})
	r.filter.ready.Store(r.filterErr == nil)
}

type runCursor struct {
	run     *run
	within  bfs.Range // A nil key is no bound.
	started bool

	block   int
	data    []byte // Of the blocks from first and before last.
	first   int
	last    int
	records []byte // Of the present block.
	offsets []byte
	next    int // The record that Next gives.
	write   Write
}

var runCursors = sync.Pool{New: func() any { return new(runCursor) }}

func (r *run) cursor(within bfs.Range) *runCursor {
	c := runCursors.Get().(*runCursor)
	*c = runCursor{run: r, within: within, data: c.data}
	return c
}

func (c *runCursor) Close() error {
	*c = runCursor{data: c.data}
	runCursors.Put(c)
	return nil
}

func (c *runCursor) count() int { return len(c.offsets) / 4 }

var errDamaged = sqlerr.New(sqlerr.DataCorrupted, "a scratch file that holds the transaction's writes is damaged")

func (c *runCursor) load(i int) error {
	const readAhead = 16 // Blocks, once the cursor has shown that it goes on.
	r := c.run
	if i < c.first || i >= c.last {
		n := 1
		if i == c.last && c.started {
			n = min(2*(c.last-c.first), readAhead, len(r.blocks)-i)
		}
		c.first, c.last = i, i+n
		size := int(r.blocks[c.last-1].end - r.before(i).end)
		c.data = slices.Grow(c.data[:0], size)[:size]
		if _, err := r.file.ReadAt(c.data, r.before(i).end); err != nil {
			return err
		}
	}
	base := r.before(c.first).end
	data := c.data[r.before(i).end-base : r.blocks[i].end-base]
	if crc32.Checksum(data, castagnoli) != r.blocks[i].checksum {
		return errDamaged
	}
	countAt := len(data) - 4
	offsetsAt := countAt - 4*int(binary.LittleEndian.Uint32(data[countAt:]))
	c.block, c.records, c.offsets = i, data[:offsetsAt], data[offsetsAt:countAt]
	return nil
}

func (c *runCursor) read(i int) *Write {
	record := c.records
	if i+1 < c.count() {
		record = record[:binary.LittleEndian.Uint32(c.offsets[4*i+4:])]
	}
	record = record[binary.LittleEndian.Uint32(c.offsets[4*i:]):]
	position, n := binary.Uvarint(record)
	keyLength, m := binary.Uvarint(record[n:])
	record = record[n+m:]
	c.write.Position, c.write.Operation = c.run.start+int(position), bfs.Operation(record[0])
	c.write.Key, c.write.Value = record[1:1+keyLength], record[1+keyLength:]
	return &c.write
}

// seek finds the first record at or after a key, which may be one past the end of the block.
func (c *runCursor) seek(key bfs.Key) error {
	r := c.run
	later := sort.Search(len(r.blocks), func(i int) bool {
		return key.Compare(r.firstKeys[r.before(i).keyEnd:r.blocks[i].keyEnd]) <= 0
	})
	if err := c.load(max(later-1, 0)); err != nil {
		return err
	}
	c.next = sort.Search(c.count(), func(i int) bool { return key.Compare(c.read(i).Key) <= 0 })
	return nil
}

func (c *runCursor) Next() (*Write, error) {
	from, to, step := c.within.Low, c.within.High, 1
	if c.within.Reverse {
		from, to, step = to, from, -1
	}
	if !c.started {
		if err := c.seek(from); err != nil {
			return nil, err
		}
		c.started, c.next = true, c.next+min(step, 0)
	}
	for {
		if c.next < 0 || c.next >= c.count() {
			if c.block+step < 0 || c.block+step >= len(c.run.blocks) {
				return nil, nil
			}
			if err := c.load(c.block + step); err != nil {
				return nil, err
			}
			if c.next = 0; c.within.Reverse {
				c.next = c.count() - 1
			}
		}
		w := c.read(c.next)
		if to != nil && w.Key.Compare(to) < 0 == c.within.Reverse {
			return nil, nil
		}
		if c.next += step; w.Position < c.run.end {
			return w, nil
		}
	}
}
