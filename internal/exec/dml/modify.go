// Package dml changes tables. Every row that is stored passes through it, and it alone enforces constraints.
//
// A statement's changes are all or nothing: after an error none is visible, even to its own transaction.
package dml

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Executor changes tables for one statement, whose transaction holds their schema locks.
type Executor struct {
	Tables *ofs.Store
	Txn    *txn.Txn
	Env    *types.Env
}

// write runs body with a writer and the constraints of the target, and keeps what it wrote if it succeeds.
func (e Executor) write(ctx context.Context, target plan.Target, body func(*ofs.Writer, *constraints) error) error {
	rules, err := newConstraints(target, e.Env)
	if err != nil {
		return err
	}
	writer, err := e.Tables.NewWriter(ctx, e.Txn, target.Table)
	if err != nil {
		return err
	}
	finished := false
	defer func() {
		if !finished {
			writer.Abort()
		}
	}()
	if err = body(writer, rules); err == nil {
		err = writer.Finish(ctx)
	}
	finished = err == nil
	return err
}

// Modify applies the rows of m.Source, which it closes, and counts them. It hands
// the columns of RETURNING to returned, which must hold them back until it succeeds.
func (e Executor) Modify(ctx context.Context, m *plan.Modify, source *dispatch.Rows, returned func(arrow.RecordBatch) error) (count int64, err error) {
	defer source.Close()
	err = e.write(ctx, m.Target, func(writer *ofs.Writer, rules *constraints) error {
		c := newChanger(m, writer, rules)
		return source.Each(ctx, func(b arrow.RecordBatch) error {
			b, err := c.apply(ctx, b)
			count += b.NumRows()
			if err != nil || m.Returning == 0 {
				return err
			}
			return returned(batch.Select(b, span(len(c.types)-m.Returning, len(c.types))))
		})
	})
	return count, err
}

func span(from, to int) []int {
	places := make([]int, 0, to-from)
	for i := from; i < to; i++ {
		places = append(places, i)
	}
	return places
}

// changer applies batches that are laid out as [plan.Modify] says.
type changer struct {
	action  plan.Action
	types   []types.Type
	row     []int // The places of the new row; the row id follows them, and then the action.
	writer  *ofs.Writer
	rules   *constraints
	changed rowSet
}

func newChanger(m *plan.Modify, writer *ofs.Writer, rules *constraints) *changer {
	c := &changer{action: m.Action, types: m.Source.Types(), writer: writer, rules: rules, changed: rowSet{}}
	if m.Action != plan.Delete {
		c.row = span(0, len(m.Target.Row))
	}
	return c
}

// apply returns the rows of b that it applied.
func (c *changer) apply(ctx context.Context, b arrow.RecordBatch) (arrow.RecordBatch, error) {
	if c.action == plan.Insert {
		return b, c.write(ctx, plan.Insert, b)
	}
	// A join can find a row twice. UPDATE and DELETE take the first match; MERGE refuses.
	ids := c.ids(b)
	applied := batch.Filter(c.types, b, func(row int) bool { return ids.IsNull(row) || c.changed.add(ids.Value(row)) })
	if c.action != plan.Merge {
		return applied, c.write(ctx, c.action, applied)
	}
	if applied.NumRows() < b.NumRows() {
		return b, sqlerr.New(sqlerr.CardinalityViolation, "MERGE would change a row twice").
			WithHint("Make sure that at most one source row matches each row of the target.")
	}
	actions := b.Column(len(c.row) + 1).(*array.Int32)
	for _, action := range []plan.Action{plan.Insert, plan.Update, plan.Delete} {
		part := batch.Filter(c.types, b, func(row int) bool { return actions.Value(row) == int32(action) })
		if err := c.write(ctx, action, part); err != nil {
			return b, err
		}
	}
	return b, nil
}

func (c *changer) ids(b arrow.RecordBatch) *array.Int64 { return b.Column(len(c.row)).(*array.Int64) }

func (c *changer) write(ctx context.Context, action plan.Action, b arrow.RecordBatch) error {
	if b.NumRows() == 0 {
		return nil
	}
	if action == plan.Delete {
		return c.writer.Delete(ctx, c.ids(b))
	}
	rows := b
	if len(c.row) < len(c.types) {
		rows = batch.Select(b, c.row)
	}
	if _, err := c.rules.test(rows); err != nil {
		return err
	}
	if action == plan.Update {
		return c.writer.Update(ctx, c.ids(b), rows)
	}
	return c.writer.Insert(ctx, rows)
}

// rowSet is a set of row ids, as words of 64 bits, since ids are dense.
type rowSet map[int64]uint64

// add reports whether id is new.
func (s rowSet) add(id int64) bool {
	word, bit := s[id/64], uint64(1)<<(id%64)
	s[id/64] = word | bit
	return word&bit == 0
}
