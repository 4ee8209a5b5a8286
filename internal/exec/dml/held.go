package dml

import (
	"cmp"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
)

var (
	boolean = types.Of(types.Bool)

	// errOneByOne says that held rows need the primary's attention after all.
	errOneByOne = errors.New("the rows cannot be written where they are")
)

// keeper returns what has the source's rows stored by the nodes that compute them, or nil
// if the primary needs more of them than their ids. Those of a delete are only ids.
func (in *intake) keeper() dispatch.Keeper {
	m, t := in.plan, &in.plan.Target
	if m.Action == plan.Delete || m.Returning > 0 || m.Upsert != nil || !in.isPlain() || len(t.Upkeep) > 0 || t.Table.LocalDisk ||
		planner.NeedsCoordinator(&plan.Filter{Input: plan.OneRow(), Condition: faulty(t)}) {
		return nil
	}
	return in.keep
}

// faulty returns the condition that a row fails [constraints.test], which it evaluates in the same order.
func faulty(t *plan.Target) plan.Expr {
	var cases []plan.Expr
	when := func(op plan.Op, arg plan.Expr) {
		cases = append(cases, &plan.Form{Op: op, Args: []plan.Expr{arg}, Of: boolean}, &plan.Const{Of: boolean, Value: types.NewBool(true)})
	}
	for place, column := range t.Table.Columns {
		if column.NotNull {
			when(plan.IsNull, t.Row[place])
		}
	}
	for _, check := range t.Checks {
		when(plan.Not, check)
	}
	if t.Paths != nil && t.Paths.Partitions != nil {
		for _, number := range t.Paths.Partitions.Numbers() {
			when(plan.IsNull, number)
		}
	}
	never := &plan.Const{Of: boolean, Value: types.NewBool(false)}
	if cases == nil {
		return never
	}
	return &plan.Form{Op: plan.Case, Args: append(cases, never), Of: boolean}
}

// keep passes on what it does not write in place, to go the way of any other rows.
func (in *intake) keep(rows *dispatch.Held) error {
	w, err := in.table.objects()
	if err != nil {
		return err
	}
	if !w.Takes(rows) {
		return rows.Pass(in.run.Ctx)
	}
	if err = in.writeInPlace(w, rows); err == nil {
		in.bulk = true
		return nil
	}
	w.Abort()
	in.table.writing, in.count, in.changed = false, 0, nil
	if errors.Is(err, errOneByOne) {
		return rows.Pass(in.run.Ctx)
	}
	return err
}

func (in *intake) writeInPlace(w *ofs.Writer, rows *dispatch.Held) error {
	if in.plan.Action != plan.Merge {
		return in.writeHeld(w, in.plan.Action, rows)
	}
	source := in.heldColumns()
	acting := func(action plan.Action, output ...*plan.Column) (*dispatch.Held, error) {
		column := source[in.idAt+1]
		is := &plan.Form{Op: plan.In, Args: []plan.Expr{column, &plan.Const{Of: column.Of, Value: types.NewInt(int64(action))}}, Of: boolean}
		return rows.Map(in.run.Ctx, over(source, is, output))
	}
	doomed, err := acting(plan.Delete, source[in.idAt])
	if err == nil {
		err = in.eachID(doomed, func(ids *array.Int64) error { return w.Delete(in.run.Ctx, ids) })
	}
	if err != nil {
		return err
	}
	in.count += doomed.Rows()
	var left []*dispatch.Held
	for _, action := range []plan.Action{plan.Update, plan.Insert} {
		alike, err := acting(action, source...)
		if err == nil && w.Takes(alike) {
			err = in.writeHeld(w, action, alike)
		} else {
			left = append(left, alike)
		}
		if err != nil {
			return err
		}
	}
	for _, few := range left { // Last, since it cannot be undone.
		if err := few.Pass(in.run.Ctx); err != nil {
			return err
		}
	}
	return nil
}

// writeHeld inserts or updates rows that the writer takes.
func (in *intake) writeHeld(w *ofs.Writer, action plan.Action, rows *dispatch.Held) error {
	ctx, source := in.run.Ctx, in.heldColumns()
	if err := in.testHeld(rows, source); err != nil {
		return err
	}
	if in.count += rows.Rows(); action == plan.Insert {
		return w.InsertHeld(ctx, rows)
	}
	ids, err := rows.Map(ctx, over(source, nil, source[in.idAt:in.idAt+1]))
	if err != nil {
		return err
	}
	all := roaring64.New()
	err = in.eachID(ids, func(ids *array.Int64) error {
		all.AddMany(arrow.Uint64Traits.CastFromBytes(arrow.Int64Traits.CastToBytes(ids.Int64Values())))
		return nil
	})
	if err != nil {
		return err
	}
	return w.UpdateHeld(ctx, all, rows)
}

// testHeld has each node look for a row that breaks a constraint. The primary then words the error, as for any row.
func (in *intake) testHeld(rows *dispatch.Held, source []*plan.Column) error {
	condition := faulty(&in.plan.Target)
	if _, never := condition.(*plan.Const); never {
		return nil
	}
	q := over(source, condition, source[:in.idAt])
	q.Input = &plan.Sort{Input: q.Input, Limit: &plan.Const{Of: types.Of(types.Int8), Value: types.NewInt(1)}}
	suspects, err := rows.Map(in.run.Ctx, q)
	if err != nil {
		return err
	}
	return suspects.Each(in.run.Ctx, func(b arrow.RecordBatch) error {
		if _, err := in.table.rules.testBatch(b); err != nil {
			return err
		}
		return errOneByOne
	})
}

// eachID brings a column of row ids to the primary. It gives errOneByOne if an UPDATE has found a row twice.
func (in *intake) eachID(ids *dispatch.Held, visit func(*array.Int64) error) error {
	return ids.Each(in.run.Ctx, func(b arrow.RecordBatch) error {
		column := b.Column(0).(*array.Int64)
		for _, id := range column.Int64Values() {
			if again, err := in.repeats(types.NewInt(id)); again || err != nil {
				return cmp.Or(err, errOneByOne)
			}
		}
		return visit(column)
	})
}

// heldColumns names the columns of the source, the row's as the target's constraints read them.
func (in *intake) heldColumns() []*plan.Column {
	columns := slices.Clone(in.plan.Target.Row)
	for _, t := range in.types[in.idAt:] {
		last := slices.MaxFunc(columns, func(a, b *plan.Column) int { return a.ID - b.ID })
		columns = append(columns, &plan.Column{ID: last.ID + 1, Of: t})
	}
	return columns
}

// over returns a query of some columns of the held rows that meet a condition, which may be nil.
func over(source []*plan.Column, condition plan.Expr, output []*plan.Column) *plan.Query {
	input := plan.Node(&plan.PartScan{Part: &plan.Part{}, Columns: source})
	if condition != nil {
		input = &plan.Filter{Input: input, Condition: condition}
	}
	return &plan.Query{Branch: plan.Branch{Input: input, Columns: output}}
}
