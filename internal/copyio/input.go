package copyio

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	// BlockBytes is the size of a block, unless one row is longer.
	BlockBytes = 4 << 20
	// MaxRowBytes is the length of the longest row.
	MaxRowBytes = 64 << 20
	maxParsers  = 8
)

// Cutter finds where rows end. Its methods are safe for concurrent use.
type Cutter interface {
	// Cut returns the length of the whole rows at the start of data.
	Cut(data string) int
	// Lines counts the lines of whole rows.
	Lines(data string) int
}

// Block is a run of whole rows.
type Block struct {
	Data  string
	Line  int64 // Of the first row, counting from 1.
	Lines int
	Last  bool // Nothing follows it. Every other block is followed by at least a byte.
}

// Input is what remains to be cut into blocks.
type Input struct {
	BlockSize int
	// Tail is how many bytes the last block has at least, unless it is the only one. It is below BlockSize.
	Tail int
	// Finish, if set, gives the last block without what follows its rows.
	Finish func(last Block) (Block, error)

	reader io.Reader
	source string
	buffer []byte // Read, and not yet in a block.
	pace   governor.Pace
	line   int64 // The line on which buffer starts.
	ended  bool
	err    error // The reader's, which is not asked again.
}

// NewInput returns the input that r gives from the start of a line. Errors call it source.
func NewInput(r io.Reader, source string, line int64) *Input {
	return &Input{BlockSize: BlockBytes, Tail: 1, reader: r, source: source, line: line}
}

// text is a view of the buffer, valid until the buffer is next written.
func (in *Input) text() string { return unsafe.String(unsafe.SliceData(in.buffer), len(in.buffer)) }

// fill reads until the buffer has size bytes or the input ends.
func (in *Input) fill(ctx context.Context, size int) error {
	const firstRead = 16 << 10 // A small COPY should not pay for a whole block.
	for !in.ended && in.err == nil && len(in.buffer) < size {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if len(in.buffer) > firstRead {
			_ = in.pace.Step(ctx) // The test above sees that ctx has ended.
		}
		if len(in.buffer) == cap(in.buffer) {
			in.buffer = slices.Grow(in.buffer, min(size-len(in.buffer), max(firstRead, 15*len(in.buffer))))
		}
		n, err := in.reader.Read(in.buffer[len(in.buffer):min(size, cap(in.buffer))])
		in.buffer = in.buffer[:len(in.buffer)+n]
		if in.ended = errors.Is(err, io.EOF); !in.ended {
			in.err = err
		}
	}
	return in.err
}

// Next returns the next block. It takes *memory for reading into, and leaves the block's there:
// so a block is valid until its memory is passed again.
func (in *Input) Next(ctx context.Context, c Cutter, memory *[]byte) (Block, error) {
	defer in.pace.Rest()
	end, longest := 0, MaxRowBytes+in.Tail
	for size := in.BlockSize; end == 0; size = min(2*size, len(in.buffer)+BlockBytes, longest) {
		if err := in.fill(ctx, size); err != nil {
			return Block{}, err
		}
		if len(in.buffer) < size {
			end = len(in.buffer)
			break
		}
		if end = c.Cut(in.text()[:size-in.Tail]); end == 0 && size == longest {
			return Block{}, Place(rowTooLong(), in.source, in.line, "")
		}
	}
	data := in.text()[:end]
	b := Block{Data: data, Line: in.line, Lines: c.Lines(data), Last: end == len(in.buffer)}
	in.line += int64(b.Lines)
	spare := (*memory)[:0]
	if cap(spare) > 2*BlockBytes { // It grew for a long row.
		spare = nil
	}
	*memory, in.buffer = in.buffer, append(spare, in.buffer[end:]...)
	if b.Last && in.Finish != nil {
		return in.Finish(b)
	}
	return b, nil
}

func (in *Input) drain(ctx context.Context) (err error) {
	defer in.pace.Rest()
	for !in.ended && err == nil {
		in.buffer = in.buffer[:0]
		err = in.fill(ctx, in.BlockSize)
	}
	return err
}

func rowTooLong() *sqlerr.Error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "the row is longer than %d MiB", MaxRowBytes>>20).
		WithHint("In CSV, a quote that is never closed makes one row of all that follows.")
}

// PacedRows is after how many rows the work on a block calls [Turn.Step].
const PacedRows = 128

// Turn is a block's place among the others.
type Turn struct {
	ctx  context.Context
	come <-chan struct{}
	pace governor.Pace
}

// Step gives way to more urgent work.
func (t *Turn) Step() {
	_ = t.pace.Step(t.ctx) // If the work was stopped, Wait says so.
}

// Wait returns nil once the work on every earlier block has ended well.
func (t *Turn) Wait() error {
	t.pace.Rest()
	select {
	case <-t.come:
	case <-t.ctx.Done():
	}
	return context.Cause(t.ctx)
}

// Each reads on the calling goroutine, and calls work for each block on a goroutine of its own, with state
// that a later block reuses. The error is that of the earliest block.
func Each[State any](ctx context.Context, in *Input, c Cutter, work func(s *State, b Block, turn *Turn) error) error {
	type slot struct {
		buffer []byte
		state  State
	}
	// One slot more than there are parsers keeps them busy while a block is emitted.
	idle := make(chan *slot, min(runtime.GOMAXPROCS(0), maxParsers)+1)
	for range cap(idle) {
		idle <- new(slot)
	}
	group, ctx := errgroup.WithContext(ctx)
	turn := make(chan struct{})
	close(turn)
	for more := true; more; {
		s, myTurn, nextTurn := <-idle, turn, make(chan struct{})
		b, err := in.Next(ctx, c, &s.buffer)
		more, turn = err == nil && !b.Last, nextTurn
		group.Go(func() error {
			defer func() { idle <- s }()
			turn := &Turn{ctx: ctx, come: myTurn}
			if err == nil {
				turn.Step()
				turn.pace.Moved(len(b.Data))
				err = Guard(func() error { return work(&s.state, b, turn) })
			}
			if stopped := turn.Wait(); stopped != nil {
				return stopped
			}
			if err == nil {
				close(nextTurn)
			}
			return err
		})
	}
	return group.Wait()
}

// Guard keeps a fault in a goroutine that no session watches from ending the server.
func Guard(work func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = sqlerr.New(sqlerr.InternalError, "reading the rows failed unexpectedly: %v", r)
		}
	}()
	return work()
}
