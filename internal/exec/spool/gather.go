package spool

import (
	"slices"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Gatherer fills a spool for another process from several goroutines, none of which waits for its
// turn: each adds to a numbered part, and the parts are put in order at the end.
type Gatherer struct {
	spool   *Spool
	decoder *batch.Decoder // Nil if nothing is to stay in memory.
	parts   [][]int        // The places in the spool's entries of each part's batches.
}

// Gather starts a spool of some parts. If it is lasting, it takes no memory, however small.
func (s *Store) Gather(ts []types.Type, parts int, lasting bool) *Gatherer {
	g := &Gatherer{spool: s.New(ts), parts: make([][]int, parts)}
	if !lasting {
		g.decoder = batch.NewDecoder(ts)
	}
	return g
}

// Add copies a batch to the end of a part.
func (g *Gatherer) Add(part, rows int, vectors []batch.Vector) (err error) {
	if rows == 0 {
		return nil
	}
	buffer := frameBuffers.Get().(*[]byte)
	defer frameBuffers.Put(buffer)
	var starts []int
	*buffer, starts = batch.AppendColumns((*buffer)[:0], rows, vectors)

	s := g.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	e := entry{size: int64(len(*buffer))}
	// An export would move any more to disk.
	if g.decoder != nil && s.size+e.size <= inlineLimit && s.store.reserveMemory(s.inMemory, e.size) {
		s.inMemory += e.size
		e.batch, err = g.decoder.Batch(slices.Clone(*buffer))
	} else if e, err = s.writeFrame(*buffer); err != nil {
		return err
	}
	e.starts = starts
	g.parts[part] = append(g.parts[part], len(s.entries))
	s.add(e, int64(rows))
	return err
}

// Finish returns the finished spool, once every Add has returned. The caller closes it.
func (g *Gatherer) Finish() *Gathered {
	s := g.spool
	ordered := make([]entry, 0, len(s.entries))
	for _, place := range slices.Concat(g.parts...) {
		ordered = append(ordered, s.entries[place])
	}
	s.entries = ordered
	s.Finish(nil)
	return &Gathered{s}
}

// Gathered is a finished spool whose columns can be read without the others.
type Gathered struct{ spool *Spool }

// Rows counts the rows.
func (g *Gathered) Rows() int64 { return g.spool.Rows() }

// Size returns the bytes that they take.
func (g *Gathered) Size() int64 { return g.spool.Size() }

// Close frees them, and so spoils every selection.
func (g *Gathered) Close() { g.spool.Close() }

// Select returns a spool of some columns, which copies nothing and needs no closing.
func (g *Gathered) Select(columns []int) *Spool {
	whole := g.spool
	s := &Spool{store: whole.store, rows: whole.rows, entries: slices.Clone(whole.entries), finished: true, borrowed: true}
	selected := append([]int{}, columns...) // Not nil, even if there are none.
	for _, column := range columns {
		s.types = append(s.types, whole.types[column])
	}
	for i := range s.entries {
		e := &s.entries[i]
		if e.selected = selected; e.batch != nil {
			e.batch = batch.Select(e.batch, columns)
		}
		for _, column := range columns {
			s.size += int64(e.starts[column+1] - e.starts[column])
		}
	}
	return s
}
