package spool

import (
	"sync"
	"time"
)

const (
	// spareLife is how long spare files outlast their last use. The system would soon write them out for nothing.
	spareLife = 15 * time.Second
	// recycledInlineLimit is inlineLimit for a store whose files cost little.
	recycledInlineLimit = 64 << 10
)

// spares are the files of closed spools, kept to be written over.
type spares struct {
	limit int64

	mu     sync.Mutex
	idle   []*segment
	size   int64 // Of those, and of those that are in use again.
	expiry *time.Timer
}

// Recycle has the store keep up to limit bytes of files, beyond its quota, for later spools. To write over pages that the
// system still has in memory is several times as fast as to make new ones. It must precede any other use of
// the store, and no spool may then be closed while it is being read, as the reader could get another's rows.
func (s *Store) Recycle(limit int64) { s.spares.limit, s.inlineLimit = limit, recycledInlineLimit }

// take returns an empty segment, or nil.
func (p *spares) take() *segment {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	g := p.idle[last]
	p.idle = p.idle[:last]
	return g
}

// keep reports whether it has taken a segment that is no longer wanted.
func (p *spares) keep(g *segment) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	length := max(g.size, g.spareLength)
	if p.size -= g.spareLength; p.size+length > p.limit || length == 0 {
		return false
	}
	p.size += length
	p.idle = append(p.idle, &segment{file: g.file, spareLength: length})
	if p.expiry == nil {
		p.expiry = time.AfterFunc(spareLife, p.expire)
	}
	p.expiry.Reset(spareLife)
	return true
}

func (p *spares) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.idle {
		p.size -= g.spareLength
		g.remove()
	}
	p.idle = nil
}

// Close removes the store's spare files, once its spools are closed.
func (s *Store) Close() { s.spares.expire() }
