package ofs

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

// source is the name of the scan or input that this package's steps read.
const source = "source"

// task writes files of one table, for one statement or one piece of maintenance.
type task struct {
	store       *Store
	layout      *meta.Layout
	upload      *upload
	background  bool
	cluster     Cluster // Nil if all is done on the primary.
	slots       int
	arrangement step.Arrangement // For compacted objects, if the table has no order of its own.
}

func (s *Store) newTask(ctx context.Context, tx *txn.Txn, layout *meta.Layout) (*task, error) {
	u, err := s.newUpload(ctx, tx, layout.Table)
	if err != nil {
		return nil, err
	}
	return &task{store: s, layout: layout, upload: u, slots: 1}, nil
}

func newStep(result []types.Type, background bool) *step.Step {
	return &step.Step{Result: result, Env: types.Env{Zone: time.UTC, Now: time.Now()}, Background: background}
}

// columns returns the columns of a new object.
func (k *task) columns(withIDs bool) []step.Column {
	columns := storedColumns(k.layout.Table)
	if withIDs {
		columns = append(columns, rowIDColumn)
	}
	return columns
}

// partitions says which partition each row of a step is in.
type partitions struct {
	labelled bool // Each row ends in the label of its own. Otherwise all are in one.
	of       func(label int64) []types.Value
}

func onePartition(values []types.Value) partitions {
	return partitions{of: func(int64) []types.Value { return values }}
}

// stepOverInput returns a step, and the names of its columns, for an input of that many columns. The caller supplies the input.
func (k *task) stepOverInput(withIDs bool, width int, in partitions) (*step.Step, []string) {
	ts := typesOf(k.columns(withIDs))
	names := make([]string, len(ts))
	for i := range names {
		names[i] = "c" + strconv.Itoa(i)
	}
	if in.labelled {
		ts, names = append(ts, bigint), append(names, "c"+strconv.Itoa(width-1))
	}
	return newStep(ts, k.background), names
}

// addresses is a range that is reserved for the rows of one step. It is taken before the step runs, so that
// objects that are written at once are in the order of their rows. It serves one attempt, since its keys do.
type addresses struct{ first, rows int64 }

func (k *task) reserve(rows int64) (addresses, error) {
	first, err := k.store.txns.Reserve(counterPart.of(k.layout.Table.ID), max(rows, 1))
	return addresses{first, rows}, err
}

// writeObjects stores the rows of a step's source as objects, in the table's order.
// The source has the named columns: those of an object, and then any label.
func (k *task) writeObjects(ctx context.Context, site Site, s *step.Step, names []string, withIDs bool, in partitions, at addresses) ([]*meta.File, error) {
	w := &step.Write{Columns: k.writeColumns(withIDs), Partitioned: in.labelled, TargetSize: k.store.policy.ObjectBytes}
	w.Keys = slices.ContainsFunc(k.layout.Table.Types(), types.Type.IsCollated)
	var order []string
	for _, key := range k.layout.Order {
		direction := " NULLS LAST"
		if key.Descending {
			direction = " DESC NULLS LAST"
		}
		place := k.layout.Table.IndexOfField(key.Column)
		name := names[place]
		if t := k.layout.Table.Columns[place].Type; t.Collation == types.CaseBlind && !t.Array {
			name = "upper(" + name + ")" // Near enough to its keys' order for their bounds to be narrow.
		}
		order = append(order, name+direction)
	}
	if len(order) == 0 && len(s.Scans) > 0 {
		var err error
		if order, err = s.Scans[0].Arrangement.OrderBy(); err != nil {
			return nil, err
		}
	}
	s.SQL, s.Ordered = "SELECT "+strings.Join(names, ", ")+" FROM "+source, true
	if w.Partitioned && len(order) > 0 {
		order = slices.Insert(order, 0, names[len(names)-1])
	}
	if len(order) > 0 {
		s.SQL += " ORDER BY " + strings.Join(order, ", ")
	}
	written, err := site.Write(ctx, s, w)
	if err != nil {
		return nil, err
	}

	var objects []*meta.File
	var files []step.File
	measured := k.layout.Measured()
	if withIDs {
		measured = append(measured, schema.Column{ID: schema.RowIDField, Type: bigint})
	}
	for _, f := range written {
		if f.Rows == 0 {
			continue
		}
		object, err := k.describeObject(f, at.first, withIDs, measured)
		if err != nil {
			return nil, err
		}
		if object.Partition = in.of(int64(f.Partition)); len(object.Partition) != len(object.Keys) {
			return nil, fmt.Errorf("a written file is in the unknown partition %d", f.Partition)
		}
		objects, files, at.first = append(objects, object), append(files, f), at.first+f.Rows
	}
	if err := checkRows(objects, at.rows); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, object := range objects {
		k.upload.note(object.Key)
		group.Go(func() error { return site.Store(ctx, files[i], object.Key) })
	}
	return objects, group.Wait()
}

// writeColumns names the columns of a Parquet file. Readers go by field id, but people like the names.
func (k *task) writeColumns(withIDs bool) []step.WriteColumn {
	var columns []step.WriteColumn
	for i, c := range k.columns(withIDs) {
		name := "_row_id"
		if c.Field != schema.RowIDField {
			name = k.layout.Table.Columns[i].Name
		}
		// No column is required: a superseded row may be older than a NOT NULL constraint.
		columns = append(columns, step.WriteColumn{Column: c, Name: name})
	}
	return columns
}

func (k *task) describeObject(f step.File, first int64, withIDs bool, measured []schema.Column) (*meta.File, error) {
	if f.Rows > math.MaxUint32 {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "an object cannot hold more than %d rows", uint32(math.MaxUint32))
	}
	object := &meta.File{
		Object: step.Object{Key: k.upload.ObjectKey(first, withIDs), Size: f.Size, Rows: f.Rows, FirstAddress: first, HasRowIDs: withIDs},
		Keys:   k.layout.Keys, Bounds: make(bounds.Set, len(measured)),
	}
	for _, c := range measured {
		m, ok := f.Columns[c.ID]
		if !ok {
			continue
		}
		r := bounds.Range{Type: c.Type, Rows: f.Rows, Nulls: m.Nulls, HasNaN: m.HasNaN}
		if bounds.Ordered(c.Type) {
			r.Min, r.Max = m.Min, m.Max
		}
		object.Bounds[c.ID] = r.Shortened()
		if m.Keys != nil {
			object.Bounds[c.ID.Keys()] = bounds.OfKeys(r, m.Keys)
		}
	}
	return object, nil
}

// compact adds to an edit the replacement of some objects of one partition by as few as will hold their live rows.
func (k *task) compact(ctx context.Context, tree *meta.Tree, objects []*meta.File, edit *meta.Edit) error {
	s, names := k.stepOver(tree, objects)
	if scan := &s.Scans[0]; len(k.arrangement.Order) > 0 {
		scan.Arrangement, scan.Columns = k.arrangement, append(scan.Columns, addressColumn)
	}
	at, err := k.reserve(retire(edit, tree, objects))
	if err != nil {
		return err
	}
	return k.at(ctx, 0, func(site Site) error { // Maintenance has no cluster, so this is not repeated.
		written, err := k.writeObjects(ctx, site, s, names, true, onePartition(objects[0].Partition), at)
		edit.Add = append(edit.Add, written...)
		return err
	})
}

// repartition is compact for objects that are not partitioned as the table now is.
func (k *task) repartition(ctx context.Context, tree *meta.Tree, objects []*meta.File, edit *meta.Edit) error {
	l := k.newLoader(ctx, true)
	defer l.abort()
	l.chunkBytes = math.MaxInt64 // A step that waited for another to write a chunk might hold the memory that it needs.
	s, _ := k.stepOver(tree, objects)
	if err := k.store.node.Run(ctx, s, l.add); err != nil {
		return err
	}
	written, err := l.finish()
	if err != nil {
		return err
	}
	edit.Add = append(edit.Add, written...)
	return checkRows(written, retire(edit, tree, objects))
}

// stepOver returns a step that gives the live rows of some objects, with their ids, and the names of its columns.
func (k *task) stepOver(tree *meta.Tree, objects []*meta.File) (*step.Step, []string) {
	columns := k.columns(true)
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = step.ColumnName(c.Field)
	}
	s := newStep(typesOf(columns), k.background)
	s.SQL = "SELECT " + strings.Join(names, ", ") + " FROM " + source
	s.Scans = []step.Scan{scanOf(k.layout.Table, columns, tree, objects)}
	return s, names
}

// retire adds to an edit the removal of some objects, and counts their live rows.
func retire(edit *meta.Edit, tree *meta.Tree, old []*meta.File) (live int64) {
	for _, object := range old {
		live += object.Rows
		edit.Remove = append(edit.Remove, object)
		if deletes := tree.DeletesOf(object); deletes != nil {
			live -= deletes.Rows
			edit.Remove = append(edit.Remove, deletes)
		}
	}
	return live
}

// checkRows keeps a fault in the engine or in a file from being committed as lost or repeated rows.
func checkRows(objects []*meta.File, want int64) error {
	var rows int64
	for _, object := range objects {
		rows += object.Rows
	}
	if rows != want {
		return fmt.Errorf("%d rows were written in place of %d", rows, want)
	}
	return nil
}
