package worker

import (
	"sync"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// sendFrame sends a frame of a task's result, which it must not keep.
type sendFrame func(slot int, frame []byte)

var frameBuffers = sync.Pool{New: func() any { return new([]byte) }}

// exchange does to a result's batches what a [workproto.Exchange] asks, while they are in the processor's cache.
type exchange struct {
	send    sendFrame
	encode  func(dst []byte, rows int, vectors []batch.Vector) []byte
	router  *route.Router // Nil if all rows go to slot 0.
	bounded []int
	bounds  []workproto.Bounds
}

func newExchange(spec workproto.Exchange, ts []types.Type, send sendFrame) *exchange {
	x := &exchange{send: send, encode: batch.AppendVectors, bounded: spec.Bounded, bounds: make([]workproto.Bounds, len(spec.Bounded))}
	if spec.Packed {
		x.encode = batch.AppendPacked
	}
	if spec.Route != nil {
		x.router = route.NewRouter(*spec.Route, ts)
	}
	return x
}

func (x *exchange) add(rows int, vectors []batch.Vector) {
	for i, column := range x.bounded {
		switch v := &vectors[column]; v.Layout {
		case batch.Int16:
			widen[int16](&x.bounds[i], v)
		case batch.Int32:
			widen[int32](&x.bounds[i], v)
		case batch.Int64:
			widen[int64](&x.bounds[i], v)
		}
	}
	// The router has no errors but emit's, and that has none.
	if x.router != nil {
		_ = x.router.AddVectors(rows, vectors, x.emit)
	} else {
		_ = x.emit(0, rows, vectors)
	}
}

// finish sends the rows that wait in the router.
func (x *exchange) finish() {
	if x.router != nil {
		_ = x.router.FlushVectors(x.emit)
	}
}

func (x *exchange) emit(slot, rows int, vectors []batch.Vector) error {
	frame := frameBuffers.Get().(*[]byte)
	defer frameBuffers.Put(frame)
	*frame = x.encode((*frame)[:0], rows, vectors)
	x.send(slot, *frame)
	return nil
}

// widen makes some bounds cover the values of a vector.
func widen[T int16 | int32 | int64](bounds *workproto.Bounds, v *batch.Vector) {
	b := *bounds
	for row, value := range batch.Values[T](v.Data) {
		switch value := int64(value); {
		case v.IsNull(row):
		case b.Any:
			b.Min, b.Max = min(b.Min, value), max(b.Max, value)
		default:
			b = workproto.Bounds{Any: true, Min: value, Max: value}
		}
	}
	*bounds = b
}
