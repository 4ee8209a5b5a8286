package gateway

import (
	"io"

	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	smallBuffer = 4 << 10
	// bulkBuffer is how far a buffer grows for a stream of small messages.
	bulkBuffer = 256 << 10
)

// messageReader reads whole messages, so that a peer's death never leaves the other with half of one.
type messageReader struct {
	from       io.Reader
	limit      func() int // Of a message's size; nil for none.
	buffer     []byte
	start, end int // What has been read and not yet returned.
}

// next returns all the whole messages that have come, waiting for one. They are good until the next call, and may be changed.
func (r *messageReader) next() ([]byte, error) {
	for {
		whole := r.start
		for r.end-whole >= relay.HeaderSize {
			size := relay.Size(r.buffer[whole:])
			if err := r.check(size); err != nil && whole == r.start {
				return nil, err
			} else if err != nil || size > r.end-whole {
				break
			}
			whole += size
		}
		if messages := r.buffer[r.start:whole]; len(messages) > 0 {
			r.start = whole
			return messages, nil
		}
		r.makeRoom()
		n, err := r.from.Read(r.buffer[r.end:])
		if r.end += n; n == 0 && err != nil {
			return nil, err
		}
	}
}

// unread gives back the last n bytes that next returned.
func (r *messageReader) unread(n int) { r.start -= n }

func (r *messageReader) check(size int) error {
	switch {
	case size < relay.HeaderSize:
		return sqlerr.New(sqlerr.ProtocolViolation, "a message is malformed")
	case size > smallBuffer && r.limit != nil && size-relay.HeaderSize > r.limit():
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a message of %d bytes is over the limit of %d", size-relay.HeaderSize, r.limit())
	}
	return nil
}

// makeRoom grows the buffer only as data comes, and gives up a large one when the data stops.
func (r *messageReader) makeRoom() {
	rest, full := r.buffer[r.start:r.end], r.end == len(r.buffer)
	switch {
	case full && (len(r.buffer) < bulkBuffer || r.start == 0):
		r.buffer = make([]byte, max(2*len(r.buffer), smallBuffer))
	case len(rest) == 0 && len(r.buffer) > smallBuffer && (r.end < smallBuffer || len(r.buffer) > bulkBuffer):
		r.buffer = make([]byte, smallBuffer)
	case r.start == 0:
		return
	}
	r.start, r.end = 0, copy(r.buffer, rest)
}

// firstMessage splits off the first of some whole messages.
func firstMessage(messages []byte) (message, rest []byte) {
	size := relay.Size(messages)
	return messages[:size], messages[size:]
}
