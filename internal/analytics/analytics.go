// Package analytics is what the Go bodies of table operators are written against.
//
// A worker runs a body as the last part of a step: the step's query is its input, and what it emits is the step's result.
// So it has the step's memory, priority and cancel, and may be run again from the start if a node is lost.
// Package sql/operator declares the functions, and package bodies links the bodies in.
package analytics

import (
	"context"
	"encoding/json"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Batch is some rows as Arrow columns. Those that a body is given never change, so it may keep them or emit their columns.
type Batch struct {
	Rows    int
	Columns []batch.Vector
	// Starts are the rows with which a partition begins, if the input has PARTITION BY. A partition may span batches.
	Starts []int
}

// Run is one run of a body, on one node.
type Run struct {
	Function      string // The operator's name, for messages.
	Input, Result []types.Type
	Carried       int // How many of the input's first columns begin the result, if the function has declared any.
	Dimensions    []Dimension
	Env           *types.Env
	Memory        int64  // The bytes that the body may hold.
	Cores         int    // How many goroutines it should keep busy.
	Scratch       string // A folder that is removed afterwards.

	// Next returns the next batch of the input, which has rows, or nil at the end. It is safe for concurrent use.
	Next func() (*Batch, error)
	// Emit adds a batch to the result, and does not keep it. It is safe for concurrent use.
	Emit func(*Batch) error
}

// Dimension is an input that is held whole.
type Dimension struct {
	Types   []types.Type
	Batches []*Batch
}

var bodies = map[string]func(context.Context, *Run, []byte) error{}

// Register adds a body, which is given the spec that its function made. Packages call it as they initialise.
func Register[Spec any](name string, body func(context.Context, *Run, *Spec) error) {
	bodies[name] = func(ctx context.Context, r *Run, encoded []byte) error {
		var spec Spec
		if err := json.Unmarshal(encoded, &spec); err != nil {
			return err
		}
		return body(ctx, r, &spec)
	}
}

// Do runs a body. A bug in it fails only the statement.
func (r *Run) Do(ctx context.Context, body string, spec []byte) (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = r.Errorf(sqlerr.InternalError, "internal error: %v", bug)
		}
	}()
	return bodies[body](ctx, r, spec)
}

// Errorf returns an error that names the function.
func (r *Run) Errorf(code sqlerr.Code, format string, args ...any) error {
	return sqlerr.New(code, "%s: "+format, append([]any{r.Function}, args...)...)
}
