// Package copyio reads and writes COPY's text, CSV, fixed and binary formats. Its scanner, its
// conversion of fields and its pipeline also serve package textfile, which finds a file's layout itself.
//
// [Parse] cuts its input into blocks at row ends, parses a bounded number of them at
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

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Target is what the rows are for.
type Target struct {
	Source  string // What errors call the input, such as "COPY sale" or a file's name.
	Columns []schema.Column
	Env     *types.Env
	// Reject, if set, takes each row of the wrong shape, type or encoding, which would otherwise end the input.
	// It is called in the order of the rows, and never concurrently with itself or an [Emit].
	Reject func(Reject) error
}

// Reject is a row that could not be read.
type Reject struct {
	Line  int64
	Raw   string // Without its line end. It may not be valid UTF-8.
	Cause *sqlerr.Error
}

// Emit takes batches in order and never concurrently, though on other goroutines than its caller's. With each
// comes a function that gives the line on which a row starts, or in binary input its number.
type Emit = func(rows arrow.RecordBatch, line func(row int) int64) error

// Format reads the rows of one input. Its methods are safe for concurrent use.
type Format interface {
	Cutter
	// Parse adds the rows of b to out.
	Parse(b Block, out *Output) error
}

// errEndMarker comes from a mark that ends the data early.
var errEndMarker = errors.New("the data has ended")

// Decode reads rows from in until it ends, and uses its reader only during the call.
func Decode(ctx context.Context, in *Input, o *Options, to *Target, emit Emit) error {
	open := openText
	if o.binary {
		open = openBinary
	} else if o.fixed {
		open = openFixed
	}
	f, err := open(ctx, in, o, to)
	if err != nil {
		return err
	}
	return Parse(ctx, in, f, to, emit)
}

// Parse reads all the rows of in.
func Parse(ctx context.Context, in *Input, f Format, to *Target, emit Emit) error {
	err := Each(ctx, in, f, func(out *Output, b Block, turn *Turn) error {
		out.to, out.turn, out.pace, out.emit = to, turn.Wait, turn.Step, emit
		err := out.fill(f, b)
		if stopped := out.flush(); stopped != nil {
			return stopped
		}
		return err
	})
	if errors.Is(err, errEndMarker) {
		return in.drain(ctx) // The client may yet abandon the COPY.
	}
	return err
}
