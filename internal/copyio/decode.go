// Package copyio reads and writes COPY's text, CSV and binary formats.
//
// [Decode] cuts its input into blocks at row ends, parses a bounded number of them at
// once straight into columns, and emits their rows in order. The error that it returns
// is always that of the first bad row, with the line and column; the caller undoes the
// rows emitted before it.
//
// Input that PostgreSQL accepts has PostgreSQL's meaning, except that a byte order mark
// is not data. Input that PostgreSQL rejects is read if its meaning is plain: blank rows,
// mixed line endings, and what preamble.go finds above a header.
package copyio

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	blockBytes   = 4 << 20
	maxRowBytes  = 64 << 20
	maxBatchRows = 1 << 16
	maxParsers   = 8
)

// target is what the rows are for.
type target struct {
	table   string
	columns []schema.Column
	env     *types.Env
}

// format reads the rows of one input. Its methods are safe for concurrent use.
type format interface {
	// cut returns the length of the whole rows at the start of data.
	cut(data string) int
	// lines counts the lines of whole rows.
	lines(data string) int
	// parse adds the rows of b to out. It returns errEndMarker at a mark that ends the data early.
	parse(b block, out *output) error
}

var errEndMarker = errors.New("the data has ended")

// block is a run of whole rows.
type block struct {
	data  string
	line  int64 // Of the first row, counting from 1.
	lines int
	last  bool // Nothing follows it. Every other block is followed by at least a byte.
}

// Decode reads rows of these columns from r until it ends, and uses r only during the call.
// It calls emit in order and never concurrently, though from other goroutines. With each batch
// comes a function that gives the line on which a row starts, or in binary input its number.
func Decode(ctx context.Context, r io.Reader, o *Options, table string, columns []schema.Column, env *types.Env,
	emit func(rows arrow.RecordBatch, line func(row int) int64) error,
) error {
	return decode(ctx, r, o, &target{table, columns, env}, blockBytes, emit)
}

type emitter = func(rows arrow.RecordBatch, line func(row int) int64) error

func decode(ctx context.Context, r io.Reader, o *Options, to *target, blockSize int, emit emitter) error {
	in := &input{reader: r, blockSize: blockSize, line: 1}
	open := openText
	if o.binary {
		open = openBinary
	}
	f, err := open(ctx, in, o, to)
	if err != nil {
		return err
	}
	if err = parseBlocks(ctx, in, f, to, emit); errors.Is(err, errEndMarker) {
		err = in.drain(ctx) // The client may yet abandon the COPY.
	}
	return err
}

// slot is the memory that one block is parsed with, and that a later block reuses.
type slot struct {
	buffer []byte
	output output
}

// parseBlocks reads on the calling goroutine. Each block has a goroutine of its own, which
// parses it, waits for the turn that the block before hands on, and then emits or fails.
func parseBlocks(ctx context.Context, in *input, f format, to *target, emit emitter) error {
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
		b, readErr := in.next(ctx, f, to, &s.buffer)
		more, turn = readErr == nil && !b.last, nextTurn
		group.Go(func() error {
			defer func() { idle <- s }()
			err := readErr
			if err == nil {
				err = guard(func() error { return s.output.fill(f, b, to) })
			}
			select {
			case <-myTurn:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			if emitErr := guard(func() error { return s.output.emit(emit) }); emitErr != nil {
				return emitErr
			}
			if err == nil {
				close(nextTurn)
			}
			return err
		})
	}
	return group.Wait()
}

// guard keeps a fault in a goroutine that no session watches from ending the server.
func guard(work func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = sqlerr.New(sqlerr.InternalError, "COPY failed unexpectedly: %v", r)
		}
	}()
	return work()
}

// input is what remains to be cut into blocks.
type input struct {
	reader    io.Reader
	blockSize int
	buffer    []byte // Read, and not yet in a block.
	line      int64  // The line on which buffer starts.
	ended     bool
	err       error // The reader's, which is not asked again.
}

// text is a view of the buffer, valid until the buffer is next written.
func (in *input) text() string { return unsafe.String(unsafe.SliceData(in.buffer), len(in.buffer)) }

// fill reads until the buffer has size bytes or the input ends.
func (in *input) fill(ctx context.Context, size int) error {
	const firstRead = 16 << 10 // A small COPY should not pay for a whole block.
	for !in.ended && in.err == nil && len(in.buffer) < size {
		if ctx.Err() != nil {
			return context.Cause(ctx)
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

// next returns the next block. It takes *memory for reading into, and leaves the block's there.
func (in *input) next(ctx context.Context, f format, to *target, memory *[]byte) (block, error) {
	end := 0
	for size := in.blockSize; end == 0; size = min(2*size, len(in.buffer)+blockBytes, maxRowBytes+1) {
		if err := in.fill(ctx, size); err != nil {
			return block{}, err
		}
		if len(in.buffer) < size {
			end = len(in.buffer)
			break
		}
		if end = f.cut(in.text()[:size-1]); end == 0 && size > maxRowBytes {
			return block{}, to.place(rowTooLong(), in.line, -1)
		}
	}
	data := in.text()[:end]
	b := block{data: data, line: in.line, lines: f.lines(data), last: end == len(in.buffer)}
	in.line += int64(b.lines)
	spare := (*memory)[:0]
	if cap(spare) > 2*blockBytes { // It grew for a long row.
		spare = nil
	}
	*memory, in.buffer = in.buffer, append(spare, in.buffer[end:]...)
	return b, nil
}

func (in *input) drain(ctx context.Context) (err error) {
	for !in.ended && err == nil {
		in.buffer = in.buffer[:0]
		err = in.fill(ctx, in.blockSize)
	}
	return err
}

func rowTooLong() *sqlerr.Error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "the row is longer than %d MiB", maxRowBytes>>20).
		WithHint("In CSV, a quote that is never closed makes one row of all that follows.")
}
