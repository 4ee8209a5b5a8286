package worker

import (
	"sync"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// A batch leaves when it has batchBytes or batchRows, or when its first row has waited for batchDelay.
const (
	batchBytes = 512 << 10
	batchRows  = 64 << 10
	batchDelay = 20 * time.Millisecond
)

// A chunk whose strings and arrays pass splitBytes is cut into several batches. One row may have maxRowBytes.
const (
	splitBytes  = 8 << 20
	maxRowBytes = 1 << 30
)

var errRowTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded, "a row is larger than the limit of 1 GiB")

// output gathers a result's chunks into batches, and sends them on.
type output struct {
	types []types.Type
	to    *exchange

	mu      sync.Mutex // The timer sends while the engine is busy finding the next chunk.
	vectors []batch.Vector
	rows    int
	timer   *time.Timer
}

func newOutput(ts []types.Type, to *exchange) *output {
	return &output{types: ts, to: to, vectors: newVectors(ts)}
}

func (o *output) add(chunk duckdb.DataChunk) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.addRows(chunkSources(chunk, o.types), 0, int(duckdb.DataChunkGetSize(chunk)))
}

func (o *output) addRows(columns []source, first, rows int) error {
	switch size := varyingBytes(columns, first, rows); {
	case size > splitBytes && rows > 1:
		if err := o.addRows(columns, first, rows/2); err != nil {
			return err
		}
		return o.addRows(columns, first+rows/2, rows-rows/2)
	case size > maxRowBytes:
		return errRowTooLarge
	}
	size := 0
	for i := range columns {
		columns[i].appendTo(&o.vectors[i], first, rows)
		size += o.vectors[i].Size()
	}
	o.rows += rows
	if size >= batchBytes || o.rows >= batchRows || o.to.router != nil { // A router makes batches of its own.
		o.flush()
	} else if o.timer == nil {
		o.timer = time.AfterFunc(batchDelay, o.finish)
	}
	return nil
}

// finish sends the rows that are waiting.
func (o *output) finish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush()
}

// discard drops the rows that are waiting. Nothing is sent after it.
func (o *output) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reset()
}

func (o *output) flush() {
	if o.rows > 0 {
		o.to.add(o.rows, o.vectors)
	}
	o.reset()
}

func (o *output) reset() {
	if o.timer != nil {
		o.timer.Stop()
	}
	o.rows, o.timer = 0, nil
	for i := range o.vectors {
		o.vectors[i].Reset()
	}
}
