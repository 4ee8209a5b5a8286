package dml

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
)

// A statement whose rows are larger than this together is bulk, however few they are.
const (
	bulkBytesOFS = 4 << 20
	bulkBytesBFS = 32 << 20
)

// intake gives batches to a change. It holds the first ones back until it knows whether the statement is bulk.
type intake struct {
	*Change
	held        []heldBatch
	rows, bytes int64

	results *batch.Builder
	emit    func(arrow.RecordBatch) error
}

type heldBatch struct {
	rows arrow.RecordBatch
	line lines
}

// lines gives the line of COPY's input on which a row of a batch starts. It is nil for other statements.
type lines func(row int) int64

// takeBatches runs the change over what supply adds.
func (c *Change) takeBatches(run *rowexec.Run, nodes ofs.Cluster, returned func(arrow.RecordBatch) error, supply func(*intake) error) (int64, error) {
	in := &intake{Change: c, emit: returned, results: batch.NewBuilder(c.types[c.returnedAt:])}
	c.nodes = nodes
	c.open(run, in.keepResult)
	defer c.close()
	err := supply(in)
	if err == nil {
		err = in.release()
	}
	if err == nil {
		run.Enter()
		err = c.finish()
		run.Leave()
	}
	if err == nil && in.results.Len() > 0 {
		err = returned(in.results.Finish())
	}
	return c.count, err
}

func (in *intake) keepResult(row []types.Value) error {
	if in.results.AppendRow(row); in.results.Size() < queueBytes {
		return nil
	}
	return in.emit(in.results.Finish())
}

func (in *intake) add(b arrow.RecordBatch, line lines) (err error) {
	if !in.bulk {
		limit := int64(bulkBytesOFS)
		if in.table.def.InBFS() {
			limit = bulkBytesBFS
		}
		if in.rows, in.bytes = in.rows+b.NumRows(), in.bytes+batch.Size(b); in.rows <= bulkRows && in.bytes <= limit {
			in.held = append(in.held, heldBatch{b, line.kept(int(b.NumRows()))})
			return nil
		}
		if in.bulk = true; !in.isPlain() { // The writer of a plain table takes its own locks.
			err = in.lockInBulk()
		}
		if err == nil {
			err = in.release()
		}
	}
	if err != nil {
		return err
	}
	return in.write(b, line)
}

// isPlain reports whether the table is in OFS, and no row needs to be looked at by itself.
func (in *intake) isPlain() bool {
	t := in.table
	return len(t.indexes)+len(t.parents)+len(t.children) == 0 && (len(t.target.Upkeep) == 0 || in.plan.Action == plan.Insert)
}

// kept returns lines that outlast the call that gave l.
func (l lines) kept(rows int) lines {
	if l == nil {
		return nil
	}
	numbers := make([]int64, rows)
	for row := range numbers {
		numbers[row] = l(row)
	}
	return func(row int) int64 { return numbers[row] }
}

func (in *intake) release() error {
	held := in.held
	in.held = nil
	for _, h := range held {
		if err := in.write(h.rows, h.line); err != nil {
			return err
		}
	}
	return nil
}

func (in *intake) write(b arrow.RecordBatch, line lines) error {
	in.run.Enter()
	defer in.run.Leave()
	if in.bulk && in.isPlain() {
		if err := in.run.Worked(int(b.NumRows()), 0); err != nil {
			return err
		}
		return in.writeColumns(b, line)
	}
	at := 0
	for row := range batch.Rows(in.types, b) {
		if err := in.applyRow(row); err != nil {
			return in.placed(err, line, at)
		}
		at++
	}
	return nil
}

// placed says where in COPY's input a bad row is.
func (in *intake) placed(err error, line lines, row int) error {
	if line == nil || in.run.Ctx.Err() != nil {
		return err
	}
	placed := *sqlerr.From(err)
	placed.Message = fmt.Sprintf("line %d: %s", line(row), placed.Message)
	placed.Where = fmt.Sprintf("COPY %s, line %d", in.table.def.Name, line(row))
	return &placed
}

// writeColumns hands a batch to the writer of a plain table without taking its rows apart.
func (in *intake) writeColumns(b arrow.RecordBatch, line lines) (err error) {
	if in.plan.Repeats {
		ids := in.ids(b)
		b = batch.Filter(in.types, b, func(row int) bool {
			again := false
			if err == nil && !ids.IsNull(row) {
				again, err = in.repeats(types.NewInt(ids.Value(row)))
			}
			return !again
		})
	}
	if in.plan.Action == plan.Merge {
		actions := b.Column(in.idAt + 1).(*array.Int32)
		for action := plan.Insert; action < plan.Merge && err == nil; action++ {
			err = in.writeAlike(action, batch.Filter(in.types, b, func(row int) bool { return actions.Value(row) == int32(action) }), nil)
		}
	} else if err == nil {
		err = in.writeAlike(in.plan.Action, b, line)
	}
	if in.count += b.NumRows(); err != nil || in.plan.Returning == 0 {
		return err
	}
	return in.emit(batch.Select(b, span(in.returnedAt, len(in.types))))
}

func (in *intake) ids(b arrow.RecordBatch) *array.Int64 { return b.Column(in.idAt).(*array.Int64) }

func (in *intake) writeAlike(action plan.Action, b arrow.RecordBatch, line lines) error {
	w, err := in.table.objects()
	switch {
	case err != nil || b.NumRows() == 0:
		return err
	case action == plan.Delete:
		return w.Delete(in.run.Ctx, in.ids(b))
	}
	rows := batch.Select(b, span(0, in.idAt))
	if at, err := in.table.rules.testBatch(rows); err != nil {
		return in.placed(err, line, at)
	}
	if action == plan.Update {
		return w.Update(in.run.Ctx, in.ids(b), rows)
	}
	if len(in.table.target.Upkeep) > 0 {
		keeper, err := in.table.joinIndexes()
		if err == nil {
			err = keeper.Insert(rows)
		}
		if err != nil {
			return err
		}
	}
	return w.Insert(in.run.Ctx, rows)
}

func span(from, to int) []int {
	places := make([]int, 0, to-from)
	for i := from; i < to; i++ {
		places = append(places, i)
	}
	return places
}
