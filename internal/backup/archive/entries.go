package archive

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// A chunk of entries ends where a key's hash says so, at about meanChunk past its least size. So a
// change spoils only the chunk that it falls in, and an incremental backup finds the others in its base.
const (
	leastChunk = 128 << 10
	meanChunk  = 512 << 10
	mostChunk  = 4 << 20
)

// Entries fills chunks with keys and values. Each is
//
//	bytes shared with the last key | bytes in the rest of the key | bytes in the value | rest of the key | value
//
// with uvarints for the numbers. One goroutine uses it.
type Entries struct {
	writer        *Writer
	chunks        []*Chunk
	content, last []byte
}

// Entries starts a list of entries.
func (w *Writer) Entries() *Entries { return &Entries{writer: w} }

// Add appends an entry, and reports whether it is time to flush.
func (e *Entries) Add(key, value []byte) (full bool) {
	shared, most := 0, min(len(key), len(e.last))
	for shared < most && key[shared] == e.last[shared] {
		shared++
	}
	if e.content == nil && len(e.chunks) > 0 {
		e.content = make([]byte, 0, 2*meanChunk)
	}
	for _, n := range [...]int{shared, len(key) - shared, len(value)} {
		e.content = binary.AppendUvarint(e.content, uint64(n))
	}
	e.content, e.last = append(append(e.content, key[shared:]...), value...), append(e.last[:0], key...)
	return len(e.content) >= mostChunk || len(e.content) >= leastChunk && xxhash.Sum64(key)%meanChunk < uint64(len(key)+len(value))
}

// Flush ends a chunk, and returns all so far. They are described once the writer has finished.
func (e *Entries) Flush() []*Chunk {
	if len(e.content) > 0 {
		e.chunks = append(e.chunks, e.writer.Add(e.content, true))
		e.content, e.last = nil, e.last[:0]
	}
	return e.chunks
}
