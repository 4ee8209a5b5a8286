package worker

import (
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxCallbacks bounds the functions that gather in an engine, which cannot drop them. Past it the worker retires.
const maxCallbacks = 4096

// registerCallbacks makes the task's Go bodies callable from its SQL.
func (e *engine) registerCallbacks(t *task, callbacks []function.Callback) error {
	t.evaluators = make(map[string]*sync.Pool, len(callbacks))
	for _, c := range callbacks {
		t.evaluators[c.Name] = &sync.Pool{New: func() any { return newEvaluator(c) }}
		if e.callbacks[c.Name] {
			continue
		}
		if err := e.registerScalar(c.Name, c.Args, c.Result, c.Volatile); err != nil {
			return err
		}
		e.callbacks[c.Name] = true
	}
	e.damaged = e.damaged || len(e.callbacks) > maxCallbacks
	return nil
}

func (e *engine) registerScalar(name string, args []types.Type, result types.Type, volatile bool) error {
	f := duckdb.CreateScalarFunction()
	defer duckdb.DestroyScalarFunction(&f)
	duckdb.ScalarFunctionSetName(f, name)
	for _, arg := range args {
		withLogicalType(arg, func(t duckdb.LogicalType) { duckdb.ScalarFunctionAddParameter(f, t) })
	}
	withLogicalType(result, func(t duckdb.LogicalType) { duckdb.ScalarFunctionSetReturnType(f, t) })
	duckdb.ScalarFunctionSetSpecialHandling(f) // The body decides what a NULL gives.
	if volatile {
		duckdb.ScalarFunctionSetVolatile(f)
	}
	cell, release := lend(name)
	duckdb.ScalarFunctionSetExtraInfo(f, cell, release)
	duckdb.ScalarFunctionSetFunction(f, callbackEntry)
	if duckdb.RegisterScalarFunction(e.conn, f) != duckdb.StateSuccess {
		return errEngine.WithDetail("The engine refuses a callback for %s.", name)
	}
	return nil
}

// call computes a callback for a chunk of rows. Bodies keep state, so each thread takes one of its own.
func (t *task) call(name string, args duckdb.DataChunk, result duckdb.Vector) error {
	if name == workproto.LacksFunction {
		return t.testSet(args, result)
	}
	evaluators := t.evaluators[name]
	if evaluators == nil {
		return errEngine.WithDetail("The step calls %s, which its plan does not list.", name)
	}
	e := evaluators.Get().(*evaluator)
	if e.err != nil {
		return e.err
	}
	defer evaluators.Put(e)
	return e.evaluate(t, args, result)
}

// evaluator is a body, with room for a chunk of its arguments and results.
type evaluator struct {
	callback function.Callback
	body     function.Body
	err      error // Why there is no body.
	args     []batch.Vector
	result   batch.Vector
}

func newEvaluator(c function.Callback) *evaluator {
	body, err := c.Body()
	return &evaluator{callback: c, body: body, err: err, args: newVectors(c.Args), result: batch.NewVector(c.Result)}
}

func (e *evaluator) evaluate(t *task, chunk duckdb.DataChunk, result duckdb.Vector) error {
	rows := int(duckdb.DataChunkGetSize(chunk))
	columns := chunkSources(chunk, e.callback.Args)
	if varyingBytes(columns, 0, rows) > workproto.MaxChunkBytes {
		return workproto.ErrChunkTooLarge
	}
	for i := range columns {
		arg := &e.args[i]
		if arg.Layout.Width() == 0 {
			arg.Renew() // A body may remember a string, such as its last pattern.
		} else {
			arg.Reset()
		}
		columns[i].appendTo(arg, 0, rows)
	}
	values, err := &e.result, error(nil)
	if e.callback.Remote {
		values, err = t.coordinator.call(e.callback, rows, e.args)
	} else {
		err = workproto.Evaluate(e.body, &t.env, rows, e.args, values, t.interrupted)
	}
	if err == nil {
		writeVector(result, e.callback.Result, values, 0, rows)
	}
	return err
}

func (t *task) interrupted() error {
	if t.canceled.Load() {
		return errCanceled
	}
	return nil
}

// coordinator is a task's line to its pool.
type coordinator struct {
	pool     *conn
	canceled <-chan struct{}
	calling  sync.Mutex // One call at a time awaits its answer.
	answers  chan []byte
}

// call has the coordinator compute a remote callback.
func (c *coordinator) call(callback function.Callback, rows int, args []batch.Vector) (*batch.Vector, error) {
	frame := batch.AppendVectors(nil, rows, args)
	c.calling.Lock()
	defer c.calling.Unlock()
	if err := c.pool.Send(workproto.Reply{Call: callback.Name, FrameSize: len(frame)}, frame); err != nil {
		return nil, err
	}
	select {
	case <-c.canceled:
		return nil, errCanceled
	case frame = <-c.answers:
	}
	_, results, err := batch.NewDecoder([]types.Type{callback.Result}).Vectors(frame)
	if err != nil {
		return nil, err
	}
	return &results[0], nil
}
