package bfs

import "sync/atomic"

// Latest is the greatest of the timestamps that it has been given. It is safe for concurrent use.
type Latest struct{ ts atomic.Uint64 }

// Load returns it.
func (l *Latest) Load() Timestamp { return Timestamp(l.ts.Load()) }

// Raise makes it no earlier than ts.
func (l *Latest) Raise(ts Timestamp) {
	for {
		if old := l.ts.Load(); old >= uint64(ts) || l.ts.CompareAndSwap(old, uint64(ts)) {
			return
		}
	}
}

// Store sets it, whatever it was.
func (l *Latest) Store(ts Timestamp) { l.ts.Store(uint64(ts)) }
