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
	decoder *batch.Decoder
	parts   [][]int // The places in the spool's entries of each part's batches.
}

// Gather starts a spool of some parts.
func (s *Store) Gather(ts []types.Type, parts int) *Gatherer {
	return &Gatherer{spool: s.New(ts), decoder: batch.NewDecoder(ts), parts: make([][]int, parts)}
}

// Add copies a batch to the end of a part.
func (g *Gatherer) Add(part, rows int, vectors []batch.Vector) (err error) {
	if rows == 0 {
		return nil
	}
	buffer := frameBuffers.Get().(*[]byte)
	defer frameBuffers.Put(buffer)
	*buffer = batch.AppendVectors((*buffer)[:0], rows, vectors)

	s := g.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	e := entry{size: int64(len(*buffer))}
	// An export would move any more to disk.
	if s.size+e.size <= inlineLimit && s.store.reserveMemory(s.inMemory, e.size) {
		s.inMemory += e.size
		e.batch, err = g.decoder.Batch(slices.Clone(*buffer))
	} else if e, err = s.writeFrame(*buffer); err != nil {
		return err
	}
	g.parts[part] = append(g.parts[part], len(s.entries))
	s.add(e, int64(rows))
	return err
}

// Finish returns the finished spool, once every Add has returned. The caller closes it.
func (g *Gatherer) Finish() *Spool {
	s := g.spool
	ordered := make([]entry, 0, len(s.entries))
	for _, place := range slices.Concat(g.parts...) {
		ordered = append(ordered, s.entries[place])
	}
	s.entries = ordered
	s.Finish(nil)
	return s
}
