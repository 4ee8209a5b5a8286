package pool

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// answer computes a remote callback for a frame of its arguments, and returns a frame of its results.
func (t *Task) answer(ctx context.Context, name string, frame []byte) ([]byte, error) {
	at := slices.IndexFunc(t.Callbacks, func(c function.Callback) bool { return c.Name == name && c.Remote })
	if at < 0 {
		return nil, sqlerr.New(sqlerr.InternalError, "a worker asks for a function that its step does not list")
	}
	callback := t.Callbacks[at]
	body, err := callback.Body()
	if err != nil {
		return nil, err
	}
	rows, args, err := batch.NewDecoder(callback.Args).Vectors(frame)
	if err != nil {
		return nil, err
	}
	result := []batch.Vector{batch.NewVector(callback.Result)}
	if err := workproto.Evaluate(body, &t.Env, rows, args, &result[0], func() error { return context.Cause(ctx) }); err != nil {
		return nil, err
	}
	return batch.AppendVectors(nil, rows, result), nil
}
