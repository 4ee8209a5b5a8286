package worker

import (
	"context"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/analytics"
	_ "github.com/tarn-db/tarn/internal/analytics/bodies" // Tasks name them.
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// operate runs a task whose SQL feeds a table operator's body. The engine and the body each have half of the memory.
func (e *engine) operate(ctx context.Context, t *task, spec *workproto.Task, to *exchange) (err error) {
	op := spec.Operator
	run := &analytics.Run{
		Function: op.Function, Input: op.Input[:op.Width], Result: spec.Result, Carried: op.Carried,
		Env: &t.env, Memory: spec.MemoryLimit / 2, Cores: governor.Cores,
	}
	if err := e.limitMemory(run.Memory); err != nil {
		return err
	}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(run.Memory))
	defer func() { go debug.FreeOSMemory() }()
	if err := t.loadDimensions(op, run); err != nil {
		return err
	}
	if err = os.MkdirAll(e.spill, 0o700); err == nil {
		run.Scratch, err = os.MkdirTemp(e.spill, "operator")
	}
	if err != nil {
		return spool.DiskError(err)
	}
	defer os.RemoveAll(run.Scratch)

	in := &stream{Operator: op}
	defer in.close()
	if err := e.begin(spec, op.Input, &in.result); err != nil {
		return err
	}
	var sending sync.Mutex
	run.Next = func() (*analytics.Batch, error) { return in.next(ctx) }
	run.Emit = func(b *analytics.Batch) error {
		sending.Lock()
		defer sending.Unlock()
		if b.Rows > 0 && ctx.Err() == nil {
			to.add(b.Rows, b.Columns)
		}
		return ctx.Err()
	}
	if err := run.Do(ctx, op.Body, op.Spec); err != nil {
		return err
	}
	to.finish()
	return nil
}

// loadDimensions reads them into memory, which it takes from the body's.
func (t *task) loadDimensions(op *step.Operator, run *analytics.Run) error {
	most := run.Memory / 2
	for _, name := range op.Dimensions {
		in := t.inputs[slices.IndexFunc(t.inputs, func(in *input) bool { return in.name == name })]
		dimension := analytics.Dimension{Types: in.Types}
		for _, frame := range in.Frames {
			c := &cursor{buffer: new([]byte), unpacked: new([]byte)}
			if err := in.load(c, frame); err != nil {
				return spool.DiskError(err)
			}
			dimension.Batches = append(dimension.Batches, &analytics.Batch{Rows: c.rows, Columns: c.vectors})
			if run.Memory -= int64(sizeOf(c.vectors)); run.Memory < most {
				return run.Errorf(sqlerr.OutOfMemory, "its DIMENSION inputs need more than the %d MiB that they can be given", most>>20)
			}
		}
		run.Dimensions = append(run.Dimensions, dimension)
	}
	return nil
}

func sizeOf(vectors []batch.Vector) (size int) {
	for i := range vectors {
		size += vectors[i].Size()
	}
	return size
}

// stream is the result of a query, as the input of a body.
type stream struct {
	*step.Operator

	mu     sync.Mutex
	result duckdb.Result
	end    error          // io.EOF, or the failure that ended it.
	last   []batch.Vector // The previous batch, whose size the next expects.
	key    []types.Value  // That of the partition under way.
}

// close may be followed by a call of next, from a goroutine that a failed body has left.
func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end = context.Canceled
	duckdb.DestroyResult(&s.result)
}

func (s *stream) next(ctx context.Context) (*analytics.Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last = slices.Clone(s.last); s.last == nil {
		s.last = newVectors(s.Input)
	}
	for i := range s.last {
		if s.last[i].Elements != nil {
			s.last[i] = batch.NewVector(s.Input[i])
		}
		s.last[i].Renew()
	}
	rows := 0
	for s.end == nil && rows < batchRows && sizeOf(s.last) < batchBytes {
		if s.end = ctx.Err(); s.end == nil {
			rows += s.fetch()
		}
	}
	if s.end != nil && s.end != io.EOF { //nolint:errorlint // It is set just so.
		return nil, s.end
	} else if rows == 0 {
		return nil, nil
	}
	return &analytics.Batch{Rows: rows, Columns: s.last[:s.Width:s.Width], Starts: s.starts(rows)}, nil
}

// fetch adds a chunk to the batch under way, and returns its rows.
func (s *stream) fetch() int {
	chunk := duckdb.FetchChunk(s.result)
	if chunk.Ptr == nil { // A failure looks like the end.
		if s.end = resultError(&s.result); s.end == nil {
			s.end = io.EOF
		}
		return 0
	}
	defer duckdb.DestroyDataChunk(&chunk)
	columns, rows := chunkSources(chunk, s.Input), int(duckdb.DataChunkGetSize(chunk))
	if varyingBytes(columns, 0, rows) > workproto.MaxChunkBytes {
		s.end = workproto.ErrChunkTooLarge
		return 0
	}
	for i := range columns {
		columns[i].appendTo(&s.last[i], 0, rows)
	}
	return rows
}

// starts returns the rows of the batch under way whose keys differ from those before them.
func (s *stream) starts(rows int) (starts []int) {
	if len(s.Keys) == 0 {
		return nil
	}
	readers := make([]func(int) types.Value, len(s.Keys))
	for i, column := range s.Keys {
		readers[i] = s.last[column].Reader()
	}
	for row := range rows {
		begins := s.key == nil
		if begins {
			s.key = make([]types.Value, len(s.Keys))
		}
		for i, read := range readers {
			if now, was := read(row), s.key[i]; now != was {
				begins = begins || now.IsNull() || was.IsNull() || types.Compare(s.Input[s.Keys[i]], now, was) != 0
				s.key[i] = now
			}
		}
		if begins {
			starts = append(starts, row)
		}
	}
	return starts
}
