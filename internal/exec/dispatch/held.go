package dispatch

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlgen"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/ofs/divide"
)

// Keeper is offered a result that lies on a cluster's nodes, during [Job.Start]. The job's rows are then only
// those that it passes on. It waits for no lock, and if it fails it undoes all that it did: after the loss
// of a node the query runs again, and the keeper is called again unless the primary has taken over.
type Keeper func(*Held) error

// Hold gives the job a keeper, which may be nil.
func (j *Job) Hold(k Keeper) { j.keeper = k }

// keeperOf returns the job's keeper if a task's rows are the job's result.
func (j *Job) keeperOf(t *task) Keeper {
	for last := j.root; last != t; last = last.stages[len(last.stages)-1] {
		if len(last.stages) == 0 {
			return nil
		}
	}
	return j.keeper
}

// offer hands the last step's pieces to the keeper, and returns the rows that it passes on.
func (r *clusterRun) offer(last *result) (*spool.Spool, error) {
	held := &Held{run: r, bill: &bill{}, passed: r.dispatcher.Spools.New(last.types)}
	held = held.with(last.types)
	for _, out := range last.outputs {
		slot := slices.Index(r.nodes, out.Pieces[0].Node)
		held.shares[slot] = append(held.shares[slot], out.Pieces...)
	}
	held.bill.open(r.group, r.cluster, 0)
	err := r.keep(held)
	if held.bill.nodes != nil {
		r.report(held.bill.report, err)
	}
	if err != nil {
		held.passed.Close()
		return nil, err
	}
	return held.passed, nil
}

// Held is an [ofs.Held]: rows on the nodes of a cluster, which last until their keeper returns.
type Held struct {
	run    *clusterRun
	bill   *bill
	passed *spool.Spool

	types  []types.Type
	shares [][]fabric.Piece // By slot.
}

// with returns other rows on the same nodes, as yet none.
func (h *Held) with(ts []types.Type) *Held {
	return &Held{run: h.run, bill: h.bill, passed: h.passed, types: ts, shares: make([][]fabric.Piece, len(h.run.nodes))}
}

// Types implements [ofs.Held].
func (h *Held) Types() []types.Type { return h.types }

// Slots implements [ofs.Held].
func (h *Held) Slots() int { return len(h.shares) }

// Size implements [ofs.Held].
func (h *Held) Size(first, end int) (rows, bytes int64) {
	for _, share := range h.shares[first:end] {
		for _, piece := range share {
			rows, bytes = rows+piece.Rows, bytes+piece.Bytes
		}
	}
	return rows, bytes
}

// Rows counts all the rows.
func (h *Held) Rows() int64 {
	rows, _ := h.Size(0, h.Slots())
	return rows
}

func (h *Held) rowsAt(slot int) int64 {
	rows, _ := h.Size(slot, slot+1)
	return rows
}

// Each brings the rows to the primary.
func (h *Held) Each(ctx context.Context, visit func(arrow.RecordBatch) error) error {
	for slot, share := range h.shares {
		for _, piece := range share {
			if err := h.run.request.Fetch(ctx, piece, h.types, visit); err != nil {
				return err
			}
			if piece.Rows > 0 && h.bill.nodes != nil { // Rows that were never worked on make no step.
				h.bill.add(h.run.nodes[slot], &fabric.Output{MovedBytes: piece.Bytes})
			}
		}
	}
	return nil
}

// Pass makes the rows part of the job's result after all. They must have its types.
func (h *Held) Pass(ctx context.Context) error { return h.Each(ctx, h.passed.Append) }

// atEach runs a task at each slot that has rows, and returns the outputs by slot.
func (h *Held) atEach(ctx context.Context, run func(ctx context.Context, slot int) (*fabric.Output, error)) ([]*fabric.Output, error) {
	outputs := make([]*fabric.Output, h.Slots())
	group, ctx := errgroup.WithContext(ctx)
	for slot := range h.shares {
		if h.rowsAt(slot) > 0 {
			group.Go(func() (err error) {
				outputs[slot], err = run(ctx, slot)
				h.bill.add(h.run.nodes[slot], outputs[slot])
				return err
			})
		}
	}
	return outputs, group.Wait()
}

// Map runs a query over each slot's rows, there. It reads them by one [plan.PartScan], and no table.
func (h *Held) Map(ctx context.Context, q *plan.Query) (*Held, error) {
	sql := sqlgen.Generate(q, h.run.env, step.ColumnName)
	s := &step.Step{SQL: sql.Text, Result: q.Types(), Env: *h.run.env, Callbacks: sql.Callbacks, Ordered: true}
	for _, list := range sql.Lists {
		if err := h.run.supplyList(ctx, s, list); err != nil {
			return nil, err
		}
	}
	return h.mapStep(ctx, s, sql.Parts[0].Name)
}

func (h *Held) mapStep(ctx context.Context, s *step.Step, name string) (*Held, error) {
	outputs, err := h.atEach(ctx, func(ctx context.Context, slot int) (*fabric.Output, error) {
		pulled := fabric.Pulled{Name: name, Types: h.types, Pieces: h.shares[slot]}
		return h.run.request.Run(ctx, h.run.nodes[slot], &fabric.Task{Step: s, Pulled: []fabric.Pulled{pulled}})
	})
	mapped := h.with(s.Result)
	for slot, out := range outputs {
		if out != nil {
			mapped.shares[slot] = out.Pieces
		}
	}
	return mapped, err
}

// Sample implements [ofs.Held].
func (h *Held) Sample(ctx context.Context, column, rows int) (values []types.Value, err error) {
	const name = "held"
	ts := h.types[column : column+1]
	sql := fmt.Sprintf("SELECT c%d FROM %s WHERE random() * %d < %d", column, name, h.Rows(), rows)
	sample, err := h.mapStep(ctx, &step.Step{SQL: sql, Result: ts, Env: *h.run.env}, name)
	if err != nil {
		return nil, err
	}
	err = sample.Each(ctx, func(b arrow.RecordBatch) error {
		for row := range batch.Rows(ts, b) {
			values = append(values, row[0])
		}
		return nil
	})
	return values, err
}

// Divide implements [ofs.Held].
func (h *Held) Divide(ctx context.Context, p *divide.Plan, d *divide.Divider) (ofs.Held, error) {
	outputs, err := h.atEach(ctx, func(ctx context.Context, slot int) (*fabric.Output, error) {
		return h.run.request.Divide(ctx, h.run.nodes[slot], h.shares[slot], p)
	})
	if err != nil {
		return nil, err
	}
	divided, lists := h.with(p.Result()), h.with(d.ListTypes())
	for maker, out := range outputs {
		if out == nil {
			continue
		}
		for slot := range divided.shares {
			divided.shares[slot] = append(divided.shares[slot], out.Pieces[slot])
		}
		lists.shares[maker] = out.Pieces[p.Slots:]
	}
	return divided, lists.Each(ctx, d.Meet)
}

// Site implements [ofs.Held].
func (h *Held) Site(name string, first, end int) ofs.Site {
	fullest := first
	for slot := first; slot < end; slot++ {
		if h.rowsAt(slot) > h.rowsAt(fullest) {
			fullest = slot
		}
	}
	pulled := fabric.Pulled{Name: name, Types: h.types, Pieces: slices.Concat(h.shares[first:end]...)}
	return &site{request: h.run.request, node: h.run.nodes[fullest], pulled: []fabric.Pulled{pulled}, bill: h.bill}
}
