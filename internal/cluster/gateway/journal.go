package gateway

import "github.com/tarn-db/tarn/internal/cluster/relay"

// maxJournal is the size past which a journal keeps only the ends of requests, of which the sockets' buffers bound the number.
const maxJournal = 1 << 20

// journal is the messages of a client's requests that no ReadyForQuery has settled.
type journal struct {
	buffer []byte
	start  int
	last   byte // The kind of the last message.
}

func (j *journal) messages() []byte { return j.buffer[j.start:] }

func (j *journal) empty() bool { return j.start == len(j.buffer) }

// add takes any message from a client.
func (j *journal) add(message []byte) {
	kind := message[0]
	switch kind {
	case 'Q', 'S', 'F', 'P', 'B', 'D', 'E', 'C':
	case 'H', 'c', 'f': // Flush and the ends of COPY are no requests by themselves.
		if j.empty() {
			return
		}
	default:
		return
	}
	if kind == 'S' || len(j.messages())+len(message) <= maxJournal {
		j.buffer, j.last = append(j.buffer, message...), kind
		return
	}
	if j.empty() || j.last != relay.GapMessage {
		j.mark(relay.GapMessage)
	}
	if relay.EndsRequest(kind) || kind == 'c' || kind == 'f' {
		j.mark(kind)
	}
}

// mark adds a message with no body.
func (j *journal) mark(kind byte) { j.buffer, j.last = relay.Append(j.buffer, kind, nil), kind }

// settle drops the first requests, and whatever follows them that starts no other.
func (j *journal) settle(requests int) {
	for !j.empty() {
		kind := j.buffer[j.start]
		if requests == 0 && kind != 'H' && kind != 'c' && kind != 'f' {
			break
		}
		if j.start += relay.Size(j.messages()); relay.EndsRequest(kind) {
			requests--
		}
	}
	switch {
	case j.empty() && cap(j.buffer) > bulkBuffer/4:
		*j = journal{}
	case j.start >= len(j.buffer)/2:
		j.buffer, j.start = j.buffer[:copy(j.buffer, j.messages())], 0
	}
}
