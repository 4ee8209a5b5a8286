package iceberg

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// positionBits of a row's id are its place in its file, and the rest are the file's among a snapshot's targets.
const positionBits = 36

// selection is what pruning leaves of a snapshot.
type selection struct {
	data            []*file
	deletes         *deleteIndex
	manifests, read int
	total           int // The data files, if the list counts them.
}

// selectFiles returns the files that may hold, or delete, a row that meets every predicate.
func (t *table) selectFiles(ctx context.Context, manifests []iceberg.ManifestFile, where []schema.Predicate) (*selection, error) {
	s := &selection{manifests: len(manifests)}
	specs, projections := map[int32]*spec{}, map[int32][]schema.Predicate{}
	var wanted []iceberg.ManifestFile
	for _, m := range manifests {
		id := m.PartitionSpecID()
		if specs[id] == nil {
			var err error
			if specs[id], err = t.spec(int(id)); err != nil {
				return nil, err
			}
			projections[id] = specs[id].project(where)
		}
		if m.ManifestContent() == iceberg.ManifestContentData {
			s.total += max(liveFiles(m), 0)
		}
		if len(m.KeyMetadata()) > 0 {
			return nil, sqlerr.Unsupported("an encrypted manifest, which table %q has,", t.entry.String())
		} else if specs[id].admitsManifest(m, projections[id]) {
			wanted = append(wanted, m)
		}
	}
	found := make([][]*file, len(wanted))
	err := lake.Each(ctx, len(wanted), func(ctx context.Context, i int) (err error) {
		found[i], err = t.files(ctx, wanted[i])
		return err
	})
	s.read, s.deletes = len(wanted), newDeleteIndex()
	for i, files := range found {
		id := wanted[i].PartitionSpecID()
		for _, f := range files {
			switch {
			case !specs[id].admitsFile(f, projections[id]):
			case f.content != iceberg.EntryContentData:
				s.deletes.add(f, specs[id])
			case f.rows != 0 && f.bounds.Admits(where):
				s.data = append(s.data, f)
			}
		}
	}
	return s, err
}

// deleteIndex finds the delete files that apply to a data file.
type deleteIndex struct {
	ofFile      map[string][]*file // Position deletes that name one file, by its URL,
	ofPartition map[string][]*file // and the others, by their group.
	equality    map[string][]*file // By their group, or under "" if they apply to all.
}

func newDeleteIndex() *deleteIndex {
	return &deleteIndex{map[string][]*file{}, map[string][]*file{}, map[string][]*file{}}
}

func (x *deleteIndex) add(d *file, s *spec) {
	into, key := x.ofPartition, d.group
	switch {
	case d.content == iceberg.EntryContentEqDeletes && s.isGlobal():
		into, key = x.equality, ""
	case d.content == iceberg.EntryContentEqDeletes:
		into = x.equality
	case d.firstURL != "" && d.firstURL == d.lastURL:
		into, key = x.ofFile, d.firstURL
	}
	into[key] = append(into[key], d)
}

func (x *deleteIndex) positions(f *file) (found []*file) {
	for _, candidates := range [][]*file{x.ofFile[f.url], x.ofPartition[f.group]} {
		for _, d := range candidates {
			if d.sequence >= f.sequence && f.url >= d.firstURL && (d.lastURL == "" || f.url <= d.lastURL) {
				found = append(found, d)
			}
		}
	}
	return found
}

// touches reports whether any delete file may apply to f.
func (x *deleteIndex) touches(f *file) bool {
	later := func(d *file) bool { return d.sequence > f.sequence }
	return x.positions(f) != nil || slices.ContainsFunc(x.equality[""], later) || slices.ContainsFunc(x.equality[f.group], later)
}

// List implements [source.Files].
func (s *snapshot) List(ctx context.Context, scan *source.Scan) (*source.Listing, error) {
	manifests, err := s.manifests(ctx, s.state)
	if err != nil {
		return nil, err
	}
	selected, err := s.selectFiles(ctx, manifests, scan.Predicates)
	if err != nil {
		return nil, err
	}
	if slices.Contains(scan.Fields, schema.RowIDField) {
		s.deletes, s.targets, s.numbers = selected.deletes, selected.data, make(map[*file]int64, len(selected.data))
		for i, f := range s.targets {
			if s.numbers[f] = int64(i); f.rows >= 1<<positionBits {
				return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the file %s has too many rows to be changed", f.url)
			}
		}
	}
	listing, err := s.listing(ctx, selected.data, selected.deletes)
	if err != nil {
		return nil, err
	}
	if listing.Objects = max(selected.total, len(listing.Files)); s.state != nil {
		listing.Notes = []string{fmt.Sprintf("It reads %d of %d manifests of snapshot %d.", selected.read, selected.manifests, s.state.ID)}
	}
	return listing, nil
}

func (s *snapshot) listing(ctx context.Context, data []*file, deletes *deleteIndex) (_ *source.Listing, err error) {
	l := &source.Listing{
		Identity: "iceberg " + s.credentials + s.folder.URL(), Stored: map[schema.FieldID]step.Stored{}, Files: make([]source.File, len(data)),
	}
	for _, f := range s.schema.Fields() {
		l.Stored[schema.FieldID(f.ID)] = s.stored(f, s.mapping)
	}
	oldest := map[string]int64{}
	for i, f := range data {
		listed := source.File{
			Rows: f.rows, FirstRow: s.numbers[f] << positionBits, Constants: f.constants, Bounds: f.bounds, Path: f.url, Sequence: f.sequence,
		}
		if listed.Object, err = s.object(ctx, f); err != nil {
			return nil, err
		}
		for _, d := range deletes.positions(f) {
			object, err := s.object(ctx, d)
			if err != nil {
				return nil, err
			}
			listed.PositionDeletes = append(listed.PositionDeletes, object)
		}
		if len(deletes.equality) > 0 {
			listed.Partition = f.group
			for _, group := range []string{"", f.group} {
				if sequence, known := oldest[group]; !known || f.sequence < sequence {
					oldest[group] = f.sequence
				}
			}
		}
		l.Files[i] = listed
	}
	for _, group := range slices.Sorted(maps.Keys(oldest)) {
		for _, d := range deletes.equality[group] {
			if d.sequence > oldest[group] {
				if err := s.addEqualityDelete(ctx, l, d, group); err != nil {
					return nil, err
				}
			}
		}
	}
	return l, nil
}

func (s *snapshot) object(ctx context.Context, f *file) (source.Object, error) {
	if f.refused != "" {
		return source.Object{}, f.check(s.entry.String())
	}
	place, err := s.resolve(ctx, f.url)
	return source.Object{Bucket: place.Bucket, Key: place.Key, Size: f.size}, err
}

func (s *snapshot) addEqualityDelete(ctx context.Context, l *source.Listing, d *file, group string) error {
	for _, id := range d.equality {
		if _, known := l.Stored[id]; known {
			continue
		}
		f, found := s.meta.Field(int(id))
		if !found || !slices.ContainsFunc(s.meta.Schemas, func(version *iceberg.Schema) bool {
			return slices.ContainsFunc(version.Fields(), func(top iceberg.NestedField) bool { return top.ID == f.ID })
		}) {
			return sqlerr.Unsupported("an equality delete by a nested or unknown field, which table %q has,", s.entry.String())
		}
		dropped, err := s.column(f)
		if err != nil {
			return err
		}
		l.Dropped, l.Stored[id] = append(l.Dropped, dropped), s.stored(f, s.mapping)
	}
	object, err := s.object(ctx, d)
	l.EqualityDeletes = append(l.EqualityDeletes, source.EqualityDelete{Object: object, Fields: d.equality, Sequence: d.sequence, Partition: group})
	return err
}
