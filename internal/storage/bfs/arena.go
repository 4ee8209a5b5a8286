package bfs

const maxArenaChunk = 32 << 10

// Arena copies many small slices with few allocations. The zero value is ready,
// and no memory is ever reused, so copies may outlive it.
type Arena struct{ chunk []byte }

// Copy returns a copy of b, which is never nil.
func (a *Arena) Copy(b []byte) []byte {
	if a.chunk == nil || len(b) > cap(a.chunk)-len(a.chunk) {
		a.chunk = make([]byte, 0, max(len(b), min(2*cap(a.chunk)+256, maxArenaChunk)))
	}
	start := len(a.chunk)
	a.chunk = append(a.chunk, b...)
	return a.chunk[start:len(a.chunk):len(a.chunk)]
}
