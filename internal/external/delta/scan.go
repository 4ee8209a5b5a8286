package delta

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// guessedRowBytes turns the size of a file without statistics into rows.
const guessedRowBytes = 50

type snapshot struct {
	*table
	*state
}

// description is what scans have so far needed of a file, under one shape. It is replaced, and never changed.
type description struct {
	shape     *shape
	constants map[schema.FieldID]types.Value
	bounds    bounds.Set // Nil until the statistics have been read.
	rows      int64
	deleted   *roaring64.Bitmap
}

// Definition implements [lake.Snapshot].
func (s *snapshot) Definition() *lake.Definition {
	d := &lake.Definition{Properties: maps.Clone(s.metadata.Configuration)}
	for _, c := range s.shape.columns {
		d.Columns = append(d.Columns, c.Column)
	}
	for _, c := range s.shape.partitions {
		d.PartitionBy = append(d.PartitionBy, schema.PartitionKey{Column: c.ID, Transform: "identity"})
	}
	return d
}

// List implements [source.Files]. Statistics are read only for files in wanted partitions, and deletion vectors only for those that are left.
func (s *snapshot) List(ctx context.Context, scan *source.Scan) (*source.Listing, error) {
	l := &source.Listing{
		Identity: "delta " + s.folder.Bucket.Pass().Identity() + s.folder.URL(), Stored: map[schema.FieldID]step.Stored{},
		Objects: len(s.files), Notes: []string{fmt.Sprintf("It reads version %d.", s.version)},
	}
	var measured []*column
	for _, c := range s.shape.columns {
		tested := slices.ContainsFunc(scan.Predicates, func(p schema.Predicate) bool { return p.Column == c.ID })
		if l.Stored[c.ID] = c.stored; !c.isPartition && (tested || slices.Contains(scan.Fields, c.ID)) {
			measured = append(measured, c)
		}
	}
	kept, descriptions, err := s.selectFiles(ctx, scan.Predicates, measured)
	if err != nil {
		return nil, err
	}
	var unread []int
	l.Files = make([]source.File, len(kept))
	for i, f := range kept {
		place, err := s.resolve(ctx, s.folder, f.Path)
		if err != nil {
			return nil, err
		}
		d := descriptions[i]
		l.Files[i] = source.File{
			Object: source.Object{Bucket: place.Bucket, Key: place.Key, Size: f.Size}, Rows: d.rows, Constants: d.constants, Bounds: d.bounds, Deleted: d.deleted,
		}
		if f.Vector != nil && d.deleted == nil {
			unread = append(unread, i)
		}
	}
	return l, lake.Each(ctx, len(unread), func(ctx context.Context, n int) (err error) {
		i := unread[n]
		d := *descriptions[i]
		if d.deleted, err = s.readVector(ctx, kept[i]); err == nil {
			l.Files[i].Deleted = d.deleted
			kept[i].described.Store(&d)
		}
		return err
	})
}

func (s *snapshot) selectFiles(ctx context.Context, where []schema.Predicate, measured []*column) (kept []*file, descriptions []*description, err error) {
	var pace governor.Pace
	defer pace.Rest()
	for _, f := range s.files {
		if err := pace.Step(ctx); err != nil {
			return nil, nil, err
		}
		d, err := s.describe(f)
		if err != nil {
			return nil, nil, err
		}
		if !d.partitionAdmits(where) {
			continue
		}
		if d = d.measure(f, measured); d.bounds.Admits(where) {
			kept, descriptions = append(kept, f), append(descriptions, d)
		}
	}
	return kept, descriptions, nil
}

func (s *snapshot) describe(f *file) (_ *description, err error) {
	if d := f.described.Load(); d != nil && d.shape == s.shape {
		return d, nil
	}
	d := &description{shape: s.shape}
	for _, c := range s.shape.partitions {
		if d.constants == nil {
			d.constants = map[schema.FieldID]types.Value{}
		}
		if d.constants[c.ID], err = partitionValue(c.Type, f.Partition[c.physical()]); err != nil {
			return nil, s.damaged("the partition value of column %q for %.200q: %s", c.Name, f.Path, sqlerr.From(err).Message)
		}
	}
	f.described.Store(d)
	return d, nil
}

func (d *description) partitionAdmits(where []schema.Predicate) bool {
	return !slices.ContainsFunc(where, func(p schema.Predicate) bool {
		value, constant := d.constants[p.Column]
		if !constant {
			return false
		}
		r := bounds.Range{Type: d.shape.byID[p.Column].Type}
		r.Add(value)
		return !r.Admits(p.Comparison, p.Values)
	})
}

// measure returns the description with the file's rows, and the bounds of at least some columns.
func (d *description) measure(f *file, columns []*column) *description {
	if d.bounds != nil && !slices.ContainsFunc(columns, func(c *column) bool {
		_, known := d.bounds[c.ID]
		return !known
	}) {
		return d
	}
	more, stats := *d, parseStatistics(f.Stats)
	more.bounds, more.rows = make(bounds.Set, len(columns)), f.Size/guessedRowBytes+1
	if maps.Copy(more.bounds, d.bounds); stats.Rows != nil {
		more.rows = *stats.Rows
	}
	for _, c := range columns {
		more.bounds[c.ID] = stats.rangeOf(c)
	}
	f.described.Store(&more)
	return &more
}
