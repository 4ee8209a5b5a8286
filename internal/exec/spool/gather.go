package spool

import (
	"slices"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Gatherer collects frames for another process from several goroutines, none of which waits for
// its turn: each adds to a numbered part. The parts share their files. At the end they are either
// put in order as one spool, or lent one by one.
type Gatherer struct {
	spool *Spool
	parts []part
}

type part struct {
	places []int // Of its batches, in the spool's entries.
	rows   int64
}

// Gather starts a spool of some parts. Only [Gatherer.Finish] needs the types.
func (s *Store) Gather(ts []types.Type, parts int) *Gatherer {
	return &Gatherer{spool: s.New(ts), parts: make([]part, parts)}
}

// Add copies a batch to the end of a part.
func (g *Gatherer) Add(part, rows int, vectors []batch.Vector) error {
	buffer := frameBuffers.Get().(*[]byte)
	defer frameBuffers.Put(buffer)
	*buffer = batch.AppendVectors((*buffer)[:0], rows, vectors)
	return g.AddFrame(part, *buffer)
}

// AddFrame is [Gatherer.Add] for a batch that is already a frame.
func (g *Gatherer) AddFrame(part int, frame []byte) (err error) {
	rows := batch.FrameRows(frame)
	if rows == 0 {
		return nil
	}
	s := g.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	e := entry{size: int64(len(frame))}
	// An export would move any more to disk.
	if s.size+e.size <= s.store.inlineLimit && s.store.reserveMemory(s.inMemory, e.size) {
		s.inMemory += e.size
		e.frame = slices.Clone(frame)
	} else if e, err = s.writeFrame(frame); err != nil {
		return err
	}
	p := &g.parts[part]
	p.places, p.rows = append(p.places, len(s.entries)), p.rows+rows
	s.add(e, rows)
	return nil
}

// Finish returns the finished spool, once every Add has returned. The caller closes it.
func (g *Gatherer) Finish() *Spool {
	s := g.spool
	ordered := make([]entry, 0, len(s.entries))
	for _, p := range g.parts {
		for _, place := range p.places {
			ordered = append(ordered, s.entries[place])
		}
	}
	s.entries = ordered
	s.Finish(nil)
	return s
}

// Part lends one part as a finished spool, once every Add has returned. It is valid until [Gatherer.Close].
func (g *Gatherer) Part(part int, ts []types.Type) *Spool {
	lent := g.spool.store.borrow(ts)
	for _, place := range g.parts[part].places {
		lent.add(g.spool.entries[place], 0)
	}
	lent.rows = g.parts[part].rows
	return lent
}

// Close frees all the parts.
func (g *Gatherer) Close() { g.spool.Close() }
