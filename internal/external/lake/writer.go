package lake

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/storage/ofs/divide"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	// maxPartitions bounds those that one statement writes, each of which takes a file.
	maxPartitions = 50_000
	// openPartitions is how many files the engine keeps open. With more, rows are sorted so that each partition still gets one.
	openPartitions = 64
	// input is the name of what a step reads.
	input = "source"
)

var bigint = types.Of(types.Int8)

// Layout is how a format wants rows stored.
type Layout struct {
	// Columns are those of the files, in order. Each one's Field is the id of a column of the table, and its Parquet field id.
	Columns []step.WriteColumn
	// Keys partition the rows. Their columns need not be stored.
	Keys        []schema.PartitionKey
	Order       []SortKey
	TargetBytes int64
	// Name returns a place that no other file has had, for one of a partition. It is called concurrently.
	Name func(partition []types.Value) Place
}

// SortKey is a stored column by which each file's rows are ordered.
type SortKey struct {
	schema.SortKey
	NullsFirst bool
}

// Written is a Parquet file that no commit names yet.
type Written struct {
	Place
	Size, Rows int64
	// Partition has a value for each of the layout's Keys, unless the file was rewritten. Then Group is its place among the groups.
	Partition []types.Value
	Group     int
	Bounds    bounds.Set
}

// Writer makes the files of one change, on the statement's compute cluster if it has one.
type Writer struct {
	Lake   *Lake
	Table  *schema.Relation
	Layout Layout

	mu    sync.Mutex
	files []Place
}

// Keep notes a file that is about to be stored, so that Close can remove it.
func (w *Writer) Keep(file Place) Place {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files = append(w.files, file)
	return file
}

// Close removes the files of a change that has failed, unless its outcome is unknown.
func (w *Writer) Close(ctx context.Context, outcome error) {
	if outcome != nil && !IsUnknown(outcome) {
		w.Lake.Discard(ctx, w.files)
	}
}

// Discard removes files that no commit names. One that stays is only waste.
func (l *Lake) Discard(ctx context.Context, files []Place) {
	ctx, cancel := Settling(ctx)
	defer cancel()
	if err := Each(ctx, len(files), func(ctx context.Context, i int) error { return files[i].Delete(ctx) }); err != nil {
		l.Statement.Log.Warn("a datalake's uncommitted files could not be removed", "error", err)
	}
}

// Write stores the new rows of an INSERT or an UPDATE.
func (w *Writer) Write(ctx context.Context, change *external.Change) (written []Written, err error) {
	crew := w.Lake.Statement.NewCrew()
	defer func() { crew.Close(err) }()
	slots, err := crew.Slots(change.Rows.Size())
	if err != nil {
		return nil, err
	}
	shares, divider := []*spool.Spool{change.Rows}, (*divide.Divider)(nil)
	if slots > 1 || len(w.Layout.Keys) > 0 {
		if shares, divider, err = w.share(ctx, change, slots); err != nil {
			return nil, err
		}
		defer closeAll(shares)
	}
	name := func(field schema.FieldID) string { return "c" + strconv.Itoa(w.Table.IndexOfField(field)) }
	label, partitions := "", 1
	if divider != nil {
		label, partitions = "c"+strconv.Itoa(len(change.Rows.Types())), int(divider.List().NumRows())
	}
	var steps []*step.Step
	for _, rows := range shares {
		if rows.Rows() > 0 {
			s := w.newStep(name, label, partitions)
			s.Inputs, steps = []step.Input{{Name: input, Spool: rows}}, append(steps, s)
		}
	}
	written, err = w.run(ctx, crew, steps, func(label int) (Written, []types.Value) {
		if divider == nil {
			return Written{}, nil
		}
		partition := divider.Partition(int64(label))
		return Written{Partition: partition}, partition
	})
	if err != nil {
		return nil, err
	}
	return written, checkRows(written, change.Rows.Rows())
}

func closeAll(spools []*spool.Spool) {
	for _, s := range spools {
		s.Close()
	}
}

// share deals rows out to slots: whole partitions, each row followed by the label of its own, or else batches in turn.
func (w *Writer) share(ctx context.Context, change *external.Change, slots int) (shares []*spool.Spool, divider *divide.Divider, err error) {
	ts := change.Rows.Types()
	if len(w.Layout.Keys) > 0 {
		layout, err := meta.NewLayout(&schema.Relation{Name: w.Table.Name, Columns: w.Table.Columns, PartitionBy: w.Layout.Keys})
		if err != nil {
			return nil, nil, err
		}
		plan := divide.ByPartition(layout, ts, slots)
		if divider, err = divide.New(plan); err != nil {
			return nil, nil, err
		}
		ts = plan.Result()
	}
	for range slots {
		shares = append(shares, w.Lake.Statement.Spools.New(ts))
	}
	add := func(slot int, rows arrow.RecordBatch) error { return shares[slot].Append(rows) }
	var pace governor.Pace
	defer pace.Rest()
	var dealt int64
	err = change.Each(ctx, func(rows arrow.RecordBatch) error {
		if err := pace.Step(ctx); err != nil {
			return err
		}
		if divider == nil {
			slot := dealt * int64(slots) / change.Rows.Rows()
			dealt += rows.NumRows()
			return add(int(slot), rows)
		} else if divider.Partition(maxPartitions) != nil {
			return errPartitions
		}
		return divider.Add(rows, add)
	})
	if err == nil && divider != nil {
		err = divider.Flush(add)
	}
	if err != nil {
		closeAll(shares)
		return nil, nil, err
	}
	for _, s := range shares {
		s.Finish(nil)
	}
	return shares, divider, nil
}

var errPartitions = sqlerr.New(sqlerr.ProgramLimitExceeded, "the statement writes to more than %d partitions", maxPartitions).
	WithHint("Partition the table more coarsely, or write it in several statements.")

// newStep returns a step, as yet with nothing to read, that gives the rows of files. Label names their partitions, if it is set.
func (w *Writer) newStep(name func(schema.FieldID) string, label string, partitions int) *step.Step {
	s := &step.Step{Env: types.Env{Zone: time.UTC, Now: time.Now()}, Ordered: true}
	var columns, order []string
	for _, c := range w.Layout.Columns {
		s.Result, columns = append(s.Result, c.Type), append(columns, name(c.Field))
	}
	for _, key := range w.Layout.Order {
		direction, nulls := " ASC", " NULLS LAST"
		if key.Descending {
			direction = " DESC"
		}
		if key.NullsFirst {
			nulls = " NULLS FIRST"
		}
		order = append(order, name(key.Column)+direction+nulls)
	}
	if label != "" {
		if s.Result, columns = append(s.Result, bigint), append(columns, label); order != nil || partitions > openPartitions {
			order = slices.Insert(order, 0, label)
		}
	}
	if s.SQL = "SELECT " + strings.Join(columns, ", ") + " FROM " + input; order != nil {
		s.SQL += " ORDER BY " + strings.Join(order, ", ")
	}
	return s
}

// run writes and stores the files of one step for each slot. Describe says what a label stands for, and the partition by which to name its files.
func (w *Writer) run(ctx context.Context, crew *external.Crew, steps []*step.Step, describe func(label int) (Written, []types.Value)) ([]Written, error) {
	bySlot := make([][]Written, len(steps))
	err := Each(ctx, len(steps), func(ctx context.Context, slot int) error {
		s := steps[slot]
		write := &step.Write{Columns: w.Layout.Columns, Partitioned: len(s.Result) > len(w.Layout.Columns), TargetSize: w.Layout.TargetBytes}
		return crew.At(ctx, slot, func(at external.Site) error {
			files, err := at.Write(ctx, s, write)
			if err != nil {
				return err
			}
			bySlot[slot] = make([]Written, len(files))
			return Each(ctx, len(files), func(ctx context.Context, i int) error {
				made, partition := describe(files[i].Partition)
				made.Place, made.Size, made.Rows, made.Bounds = w.Keep(w.Layout.Name(partition)), files[i].Size, files[i].Rows, w.measure(files[i])
				bySlot[slot][i] = made
				return at.Deliver(ctx, files[i], made.Bucket, made.Key)
			})
		})
	})
	return slices.Concat(bySlot...), err
}

func (w *Writer) measure(f step.File) bounds.Set {
	set := make(bounds.Set, len(f.Columns))
	for _, c := range w.Layout.Columns {
		if m, ok := f.Columns[c.Field]; ok {
			r := bounds.Range{Type: c.Type, Rows: f.Rows, Nulls: m.Nulls, HasNaN: m.HasNaN}
			if bounds.Ordered(c.Type) {
				r.Min, r.Max = m.Min, m.Max
			}
			set[c.Field] = r.Shortened()
		}
	}
	return set
}

// checkRows keeps a fault in the engine or in a file from being committed as lost or repeated rows.
func checkRows(files []Written, want int64) error {
	var rows int64
	for _, f := range files {
		rows += f.Rows
	}
	if rows != want {
		return fmt.Errorf("%d rows were written in place of %d", rows, want)
	}
	return nil
}
