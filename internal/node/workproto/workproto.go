// Package workproto is what a pool and its workers say to each other.
//
//	pool                          worker
//	Request.Start          -->
//	Request.Task           -->
//	                       <--    Reply.Accepted
//	                       <--    Reply.FrameSize and the frame, any number of times
//	                       <--    Reply.Call with a frame of arguments, any number of times,
//	Request.AnswerSize     -->    each after the frame of results for the last
//	Request.Trim, maybe    -->
//	Request.Cancel, maybe  -->
//	                       <--    Reply.Done
//
// and again from Task. A cancel or trim that crosses Done does nothing. A worker exits
// when the socket closes. Both ends are the same executable, so there is no version.
package workproto

import (
	"bufio"
	"encoding/gob"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Socket is the file descriptor at which a worker inherits its end.
const Socket = 3

// ErrOutOfMemory ends a task that outgrew its grant, whichever end notices.
var ErrOutOfMemory = sqlerr.New(sqlerr.OutOfMemory, "the statement needs more memory than it can be given").
	WithHint("Raise the server's --memory, or avoid what cannot spill to disk, such as percentiles and ordered aggregates of large groups.")

// Request is a message to a worker. One field is set.
type Request struct {
	Start  *Start
	Task   *Task
	Trim   *Trim
	Cancel bool
	// AnswerSize is the bytes of a frame that follows the message. A call that fails gets a cancel instead.
	AnswerSize int
}

// Start is what stays fixed for a worker's life.
type Start struct {
	Spill   string   // A folder of the worker's own.
	Folders []string // All that the engine may read or write besides.
}

// Task is a piece of work. One without SQL only detaches files and sets the memory limit.
type Task struct {
	Number         int64
	MemoryLimit    int64 // For the engine's buffers; 0 leaves it as it is.
	Detach         []string
	Attach         map[string]string
	OnlyAttached   bool
	Setup, Cleanup []string
	SQL            string
	Inputs         []Input
	Result         []types.Type
	Ordered        bool
	Zone           string // For [types.LoadZone].
	Now            time.Time
	Callbacks      []function.Callback
	Sets           []IDSet
	Operator       *step.Operator
	Exchange       Exchange
}

// Trim lowers the memory limit of a task, if that is still the latest.
type Trim struct{ Task, MemoryLimit int64 }

// MemoryPerThread is about what one of the engine's threads pins in a large join or sort. With less, spilling fails.
const MemoryPerThread = 64 << 20

// Exchange is what a worker does to a result that is bound for other nodes.
type Exchange struct {
	Packed  bool         // Frames are made small.
	Route   *route.Route // It must pass its check. If it is nil, all rows go to slot 0.
	Bounded []int        // The integer columns whose [Bounds] are wanted.
}

// Bounds are the least and greatest of a column's values, if it has any.
type Bounds struct {
	Any      bool
	Min, Max int64
}

// Input is a spool under the name by which SQL reads it.
type Input struct {
	Name  string
	Spool spool.Export
}

// Reply is a message from a worker. One field is set.
type Reply struct {
	// Accepted comes before any work, so a worker that dies without it has done nothing.
	Accepted  bool
	FrameSize int // The bytes of a batch's frame, which follow the message.
	Slot      int // Where that batch goes.
	// Call, if set as well, names the remote callback of which the frame holds arguments.
	Call string
	Done *Done
}

// Done ends a task.
type Done struct {
	Err    *sqlerr.Error
	Retire bool // The worker is not fit for another task.
	Bounds []Bounds
	CPU    time.Duration // All that the worker has used since it started.
}

// Conn is one end of a socket. Any goroutine may send, and one at a time may receive.
type Conn[Sent, Received any] struct {
	reader  *bufio.Reader
	decoder *gob.Decoder

	sending sync.Mutex
	writer  *bufio.Writer
	encoder *gob.Encoder
}

// NewConn returns an end that talks over socket.
func NewConn[Sent, Received any](socket io.ReadWriter) *Conn[Sent, Received] {
	const bufferSize = 32 << 10
	reader, writer := bufio.NewReaderSize(socket, bufferSize), bufio.NewWriterSize(socket, bufferSize)
	return &Conn[Sent, Received]{reader: reader, decoder: gob.NewDecoder(reader), writer: writer, encoder: gob.NewEncoder(writer)}
}

// Send sends a message, and its frame if it has one.
func (c *Conn[Sent, Received]) Send(message Sent, frame []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	if err := c.encoder.Encode(message); err != nil {
		return err
	}
	if _, err := c.writer.Write(frame); err != nil {
		return err
	}
	return c.writer.Flush()
}

// Receive waits for the next message.
func (c *Conn[Sent, Received]) Receive() (message Received, err error) {
	err = c.decoder.Decode(&message)
	return message, err
}

// ReceiveFrame returns the frame that the last message announced, in buffer if that has room.
func (c *Conn[Sent, Received]) ReceiveFrame(size int, buffer []byte) ([]byte, error) {
	frame := slices.Grow(buffer[:0], size)[:size]
	_, err := io.ReadFull(c.reader, frame)
	return frame, err
}
