package iceberg

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
)

const (
	dataPathProperty     = "write.data.path"
	metadataPathProperty = "write.metadata.path"
	targetSizeProperty   = "write.target-file-size-bytes"
	// defaultTargetSize is below Iceberg's own, since to change one row is to write its whole file again.
	defaultTargetSize = 128 << 20
	minTargetSize     = 64 << 10
)

// Writes implements [lake.Writable].
func (*snapshot) Writes() schema.Privileges { return schema.Insert | schema.Update | schema.Delete }

// checkWritable refuses a table to which no commit can be made.
func (t *table) checkWritable() error {
	_, inFolder := t.lake.Catalog.(*lake.Folders)
	switch {
	case t.moved:
		return sqlerr.Unsupported("changing table %q, which has been moved from %s,", t.entry.String(), t.location)
	case t.meta.Properties["encryption.key-id"] != "":
		return sqlerr.Unsupported("changing the encrypted table %q", t.entry.String())
	case inFolder:
		if _, own := versionOf(t.entry.Metadata.Key); !own {
			return errOthersTable(t.entry.Name)
		}
	}
	return nil
}

// subfolder returns the folder that a property names, or else one within the table's.
func (t *table) subfolder(ctx context.Context, property, name string) (lake.Place, error) {
	if url := t.meta.Properties[property]; url != "" {
		return t.resolve(ctx, strings.TrimSuffix(url, "/")+"/")
	}
	return t.folder.In(name), nil
}

// url spells a place as the table's metadata spells its location, since engines differ in the schemes that they know.
func (t *table) url(p lake.Place) string {
	if t.folder.Holds(p) {
		return t.location + strings.TrimPrefix(p.Key, t.folder.Key)
	}
	return p.URL()
}

// Apply implements [lake.Writable].
func (s *snapshot) Apply(ctx context.Context, change *external.Change) (err error) {
	if err := s.checkWritable(); err != nil {
		return err
	}
	spec, err := s.spec(s.meta.DefaultSpecID)
	if err != nil {
		return err
	}
	w := &lake.Writer{Lake: s.lake, Table: change.Table}
	defer func() { w.Close(ctx, err) }()
	if w.Layout, err = s.layout(ctx, spec, change.Action); err != nil {
		return err
	}
	e := &edit{base: s, writer: w, added: map[int][]added{}}
	if change.Action != plan.Delete {
		if err := s.checkValues(ctx, change); err != nil {
			return err
		}
		written, err := w.Write(ctx, change)
		if err != nil {
			return err
		}
		for _, f := range written {
			e.added[spec.id] = append(e.added[spec.id], added{f, spec.withVoids(f.Partition)})
		}
	}
	if change.Action != plan.Insert {
		if err := e.removeRows(ctx, change); err != nil {
			return err
		}
	}
	return e.commit(ctx)
}

// withVoids returns a value for each field, given those of the fields that are not void.
func (s *spec) withVoids(values []types.Value) []types.Value {
	values = slices.Clone(values)
	for i, f := range s.fields {
		if f.isVoid() {
			values = slices.Insert(values, i, types.Null)
		}
	}
	return values
}

// readOnly reports whether files of ours could not hold a field's values as its type.
func readOnly(f iceberg.NestedField) bool {
	_, fixed := f.Type.(iceberg.FixedType)
	_, nested := f.Type.(iceberg.NestedType)
	return fixed || nested
}

func (s *snapshot) layout(ctx context.Context, spec *spec, action plan.Action) (l lake.Layout, _ error) {
	name := s.entry.String()
	for i, f := range s.schema.Fields() {
		if !readOnly(f) {
			l.Columns = append(l.Columns, step.WriteColumn{Column: step.Column{Field: s.columns[i].ID, Type: s.columns[i].Type}, Name: f.Name})
		} else if action != plan.Insert {
			return l, sqlerr.Unsupported("%s on table %q, whose column %q has the type %s,", action, name, f.Name, f.Type.Type())
		}
	}
	stores := func(id schema.FieldID) bool {
		return slices.ContainsFunc(l.Columns, func(c step.WriteColumn) bool { return c.Field == id })
	}
	for _, f := range spec.fields {
		if key := icetype.Key(f.PartitionField); f.stored != nil && stores(key.Column) && !f.isVoid() {
			l.Keys = append(l.Keys, key)
		} else if !f.isVoid() {
			return l, sqlerr.Unsupported("writing table %q, which is partitioned by %s as %q,", name, key.Transform, f.Name)
		}
	}
	if l.Columns == nil {
		return l, sqlerr.Unsupported("writing table %q, whose columns are all read-only,", name)
	}
	l.Order = slices.DeleteFunc(s.order(), func(key lake.SortKey) bool { return !stores(key.Column) })
	l.TargetBytes = defaultTargetSize
	if size, err := strconv.ParseInt(s.meta.Properties[targetSizeProperty], 10, 64); err == nil {
		l.TargetBytes = max(size, minTargetSize)
	}
	folder, err := s.subfolder(ctx, dataPathProperty, "data/")
	id, count := uuid.New(), new(atomic.Int64)
	l.Name = func([]types.Value) lake.Place { return folder.In(fmt.Sprintf("%s-%05d.parquet", id, count.Add(1))) }
	return l, err
}

// checkValues refuses what Tarn's types hold and Iceberg's do not, and any value for a read-only column.
func (s *snapshot) checkValues(ctx context.Context, change *external.Change) error {
	const microsInDay = 86_400_000_000
	limits := map[types.Kind]int64{
		types.Date: types.InfiniteDate, types.Timestamp: types.InfiniteTimestamp, types.Timestamptz: types.InfiniteTimestamp, types.Time: microsInDay,
	}
	fields := s.schema.Fields()
	return change.Each(ctx, func(rows arrow.RecordBatch) error {
		for i, c := range s.columns {
			values := rows.Column(i)
			if readOnly(fields[i]) && values.NullN() < values.Len() {
				return sqlerr.Unsupported("writing column %q, which has the type %s,", c.Name, fields[i].Type.Type()).WithHint("Leave it NULL.")
			}
			limit, limited := limits[c.Type.Kind]
			for row, read := 0, batch.Reader(c.Type, values); limited && row < values.Len(); row++ {
				if n := read(row).Int(); n >= limit || n <= -limit {
					return sqlerr.New(sqlerr.DatetimeFieldOverflow, "column %q has an infinite value or the time 24:00, which Iceberg cannot hold", c.Name)
				}
			}
		}
		return nil
	})
}

// removeRows replaces each file that has a changed row by one without. A new file stays in the partition, and the spec, of the old.
func (e *edit) removeRows(ctx context.Context, change *external.Change) error {
	s, ts := e.base, change.Rows.Types()
	place := len(ts) - 1
	ids, gone := s.lake.Statement.Spools.New(ts[place:]), make([]int64, len(s.targets))
	defer ids.Close()
	err := change.Each(ctx, func(rows arrow.RecordBatch) error {
		for row, read := 0, batch.Reader(ts[place], rows.Column(place)); row < int(rows.NumRows()); row++ {
			gone[read(row).Int()>>positionBits]++
		}
		return ids.Append(batch.Select(rows, []int{place}))
	})
	if ids.Finish(err); err != nil {
		return err
	}
	var partly, examples []*file
	var groups []int
	numbers, left, exact := map[string]int{}, int64(0), true
	for i, f := range s.targets {
		if gone[i] == 0 {
			continue
		}
		if e.removed = append(e.removed, f); gone[i] == f.rows {
			continue
		}
		if _, known := numbers[f.group]; !known {
			numbers[f.group], examples = len(examples), append(examples, f)
		}
		partly, groups = append(partly, f), append(groups, numbers[f.group])
		left, exact = left+f.rows-gone[i], exact && !s.deletes.touches(f)
	}
	listing, err := s.listing(ctx, partly, s.deletes)
	if err != nil {
		return err
	}
	if !exact {
		left = -1
	}
	written, err := e.writer.Rewrite(ctx, listing, groups, ids, left)
	for i := 0; err == nil && i < len(written); i++ {
		like := examples[written[i].Group]
		e.added[like.spec] = append(e.added[like.spec], added{written[i], like.partition})
	}
	return err
}
