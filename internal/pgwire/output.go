package pgwire

import (
	"encoding/binary"
	"io"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/pgsocket"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// flushSize is how much output gathers before it is written in the middle of a request.
const flushSize = 128 << 10

// holdTime is how long the answers to one request may wait for those to the requests pipelined behind it.
const holdTime = time.Millisecond

// output buffers messages. After a failed write it drops them, and keeps the error.
type output struct {
	writer io.Writer
	buffer []byte
	err    error
	due    bool // The buffer ends with the answers to a whole request.

	// held is answers that a timer writes if the requests behind them are slow. The
	// client may be waiting for them before it does what those requests wait for.
	holding bool
	mu      sync.Mutex
	held    []byte
	timer   *time.Timer
}

// answeringReader writes the answers that are due before it waits for the client. So requests that
// arrive together are answered in one write.
type answeringReader struct {
	output *output
	reader io.Reader
}

func (r answeringReader) Read(p []byte) (int, error) {
	if r.output.due || r.output.holding {
		if err := r.output.flush(); err != nil {
			return 0, err
		}
	}
	return r.reader.Read(p)
}

// holdAnswers is called at each message. Answers are still due only if it came with their request.
func (o *output) holdAnswers() {
	if !o.due {
		return
	}
	o.mu.Lock()
	first := len(o.held) == 0
	o.held, o.buffer, o.due, o.holding = append(o.held, o.buffer...), o.buffer[:0], false, true
	full := len(o.held) >= flushSize
	o.mu.Unlock()
	if o.timer == nil {
		o.timer = time.AfterFunc(holdTime, o.writeHeld)
	} else if first {
		o.timer.Reset(holdTime)
	}
	if full {
		o.write()
	}
}

func (o *output) writeHeld() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.held) > 0 {
		_, _ = o.writer.Write(o.held) // The next write fails too.
		o.held = nil
	}
}

func (o *output) send(message pgproto3.BackendMessage) {
	encoded, err := message.Encode(o.buffer)
	if err != nil {
		o.err = err
		return
	}
	o.buffer = encoded
	_ = o.flushIfFull()
}

// begin starts a message that is written in place, and returns what end needs.
func (o *output) begin(kind byte) int {
	o.buffer = append(o.buffer, kind, 0, 0, 0, 0)
	return len(o.buffer) - 4
}

func (o *output) end(start int) {
	binary.BigEndian.PutUint32(o.buffer[start:], uint32(len(o.buffer)-start))
}

func (o *output) flushIfFull() error {
	if len(o.buffer) >= flushSize {
		o.write()
	}
	return o.err
}

// flush writes everything, and gives up a large buffer, since the connection may now be idle.
func (o *output) flush() error {
	if o.write(); cap(o.buffer) > flushSize/8 {
		o.buffer = nil
	}
	return o.err
}

func (o *output) write() {
	if o.holding {
		o.timer.Stop()
		o.mu.Lock()
		o.buffer, o.held, o.holding = append(o.held, o.buffer...), nil, false
		o.mu.Unlock()
	}
	o.due = false
	if o.err == nil && len(o.buffer) > 0 {
		_, o.err = o.writer.Write(o.buffer)
	}
	o.buffer = o.buffer[:0]
}

func (o *output) sendError(severity string, e *sqlerr.Error) { o.send(pgsocket.Report(severity, e)) }

// Notice implements session.Client.
func (o *output) Notice(severity string, e *sqlerr.Error) {
	o.send((*pgproto3.NoticeResponse)(pgsocket.Report(severity, e)))
	_ = o.flush() // It may tell of a long procedure's progress. A failure is kept for the next write.
}

// ParameterStatus implements session.Client.
func (o *output) ParameterStatus(name, value string) {
	o.send(&pgproto3.ParameterStatus{Name: name, Value: value})
}
