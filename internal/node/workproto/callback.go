package workproto

import (
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// MaxChunkBytes bounds the arguments of a callback for one chunk of rows, and likewise its results.
const MaxChunkBytes = 1 << 30

// ErrChunkTooLarge reports that they pass it.
var ErrChunkTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded, "a function's values for one group of rows exceed the limit of 1 GiB")

// Evaluate computes a callback's body for a chunk of rows, at whichever end has what it needs.
// It asks interrupted before each row, and stops at the first error.
func Evaluate(body function.Body, env *types.Env, rows int, args []batch.Vector, result *batch.Vector, interrupted func() error) error {
	readers, values := make([]func(int) types.Value, len(args)), make([]types.Value, len(args))
	for i := range args {
		readers[i] = args[i].Reader()
	}
	result.Reset()
	for row := range rows {
		if err := interrupted(); err != nil {
			return err
		}
		for i, read := range readers {
			values[i] = read(row)
		}
		value, err := body(env, values)
		if err != nil {
			return err
		}
		if result.Append(value); result.Offsets != nil && result.Size() > MaxChunkBytes {
			return ErrChunkTooLarge
		}
	}
	return nil
}
