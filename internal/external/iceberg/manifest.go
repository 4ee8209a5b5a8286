package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/external/iceberg/metadata"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	maxManifestBytes = 1 << 30
	// pathField is the column of a position delete file that names a data file.
	pathField = 2147483546

	// About how many bytes of memory a cached manifest list's entry, file and bound take.
	entryBytes, fileBytes, boundBytes = 600, 500, 160
)

// file is a live entry of a manifest.
type file struct {
	url        string
	size, rows int64
	content    iceberg.ManifestEntryContent
	sequence   int64
	// refused is what keeps it from being read, if anything.
	refused string

	spec      int
	partition []types.Value
	group     string // The same for the files of one partition of one spec.
	bounds    bounds.Set
	constants map[schema.FieldID]types.Value // The columns by whose identity it is partitioned.

	equality []schema.FieldID
	// A position delete file names no data file outside this range; they are empty if it is not known.
	firstURL, lastURL string
}

// readCached returns what decode makes of a file that never changes.
func readCached[T any](ctx context.Context, t *table, url, version string, decode func([]byte) (T, int64, error)) (none T, _ error) {
	place, err := t.resolve(ctx, url)
	if err != nil {
		return none, err
	}
	if !place.Bucket.IsLocal() { // Equal credentials may be confined to different prefixes. All datalakes have the same folders.
		if err := place.Bucket.Check(place.Key); err != nil {
			return none, err
		}
	}
	return cached(t.format, cacheKey{t.credentials, place.URL(), t.meta.UUID + version}, func() (value T, size int64, err error) {
		data, err := place.Read(ctx, maxManifestBytes)
		if err != nil {
			return none, 0, err
		}
		defer func() { // The decoder runs on a goroutine of its own, and is given others' files.
			if cause := recover(); cause != nil {
				err = damaged(place.URL(), fmt.Errorf("%v", cause))
			}
		}()
		if value, size, err = decode(data); err != nil && ctx.Err() == nil {
			err = damaged(place.URL(), err)
		}
		return value, size, err
	})
}

// manifests returns those of a snapshot, which may be nil.
func (t *table) manifests(ctx context.Context, s *metadata.Snapshot) ([]iceberg.ManifestFile, error) {
	switch {
	case s == nil:
		return nil, nil
	case s.ManifestList == "":
		return t.unlistedManifests(ctx, s)
	}
	return readCached(ctx, t, s.ManifestList, "", func(data []byte) ([]iceberg.ManifestFile, int64, error) {
		list, err := iceberg.ReadManifestList(bytes.NewReader(data))
		if total, _ := strconv.ParseInt(s.Summary["total-data-files"], 10, 64); err == nil && len(list) == 0 && total > 0 {
			err = errors.New("it is empty, though its snapshot has files")
		}
		return list, int64(len(list)+1) * entryBytes, err
	})
}

// unlistedManifests describes the manifests that an early snapshot names itself.
func (t *table) unlistedManifests(ctx context.Context, s *metadata.Snapshot) ([]iceberg.ManifestFile, error) {
	list := make([]iceberg.ManifestFile, len(s.Manifests))
	for i, url := range s.Manifests {
		var err error
		list[i], err = readCached(ctx, t, url, "header", func(data []byte) (m iceberg.ManifestFile, _ int64, err error) {
			for _, spec := range t.meta.Specs {
				m = iceberg.NewManifestFile(1, url, int64(len(data)), int32(spec.ID), s.ID).AddedFiles(-1).ExistingFiles(-1).Build()
				var r *iceberg.ManifestReader
				if r, err = iceberg.NewManifestReader(m, bytes.NewReader(data)); err != nil {
					break
				}
				_, err = r.PartitionSpecID() // It fails unless the manifest has the spec of m.
				if r.Close(); err == nil || len(t.meta.Specs) == 1 {
					return m, entryBytes, nil
				}
			}
			return nil, 0, err
		})
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

// liveFiles returns how many files the list says that a manifest has, or -1.
func liveFiles(m iceberg.ManifestFile) int {
	if m.AddedDataFiles() < 0 || m.ExistingDataFiles() < 0 {
		return -1
	}
	return int(m.AddedDataFiles() + m.ExistingDataFiles())
}

// eachEntry visits a manifest's live entries.
func eachEntry(ctx context.Context, m iceberg.ManifestFile, data []byte, visit func(iceberg.ManifestEntry) error) error {
	r, err := iceberg.NewManifestReader(m, bytes.NewReader(data))
	if err != nil {
		return err
	}
	defer r.Close()
	var pace governor.Pace
	defer pace.Rest()
	for live := 0; ; {
		e, err := r.ReadEntry()
		switch {
		case errors.Is(err, io.EOF) && live < liveFiles(m): // One that is cut short at the end of a block is valid Avro.
			return errors.New("it has fewer files than the manifest list says")
		case errors.Is(err, io.EOF):
			return nil
		case err == nil && e.Status() != iceberg.EntryStatusDELETED:
			live, err = live+1, visit(e)
		}
		if err == nil {
			err = pace.Step(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// files returns a manifest's live files, which are shared.
func (t *table) files(ctx context.Context, m iceberg.ManifestFile) ([]*file, error) {
	spec, err := t.spec(int(m.PartitionSpecID()))
	if err != nil {
		return nil, err
	}
	// Entries inherit the list's sequence number.
	return readCached(ctx, t, m.FilePath(), " "+strconv.FormatInt(m.SequenceNum(), 10), func(data []byte) (files []*file, size int64, err error) {
		d := decoder{table: t, spec: spec, types: map[int]iceberg.Type{}}
		err = eachEntry(ctx, m, data, func(e iceberg.ManifestEntry) error {
			f, err := d.file(e)
			if err == nil {
				files, size = append(files, f), size+fileBytes+boundBytes*int64(len(f.bounds))
			}
			return err
		})
		return files, size + entryBytes, err
	})
}

type decoder struct {
	*table
	spec  *spec
	types map[int]iceberg.Type // Nil for a field whose bounds are of no use.
}

func (d *decoder) file(e iceberg.ManifestEntry) (_ *file, err error) {
	data := e.DataFile()
	f := &file{
		url: data.FilePath(), size: data.FileSizeBytes(), rows: data.Count(), content: data.ContentType(), sequence: e.SequenceNum(), spec: d.spec.id,
	}
	if f.sequence < 0 && d.meta.FormatVersion > 1 && d.meta.LastSequenceNumber > 0 {
		return nil, errors.New("an entry has no sequence number")
	}
	switch {
	case data.FileFormat() != iceberg.ParquetFile:
		f.refused = fmt.Sprintf("a file in the format %.20s", data.FileFormat())
	case len(data.KeyMetadata()) > 0:
		f.refused = "an encrypted file"
	}
	if err := d.spec.place(f, data.Partition()); err != nil {
		return nil, err
	}
	switch f.content {
	case iceberg.EntryContentData:
		f.bounds = d.bounds(data)
	case iceberg.EntryContentPosDeletes:
		if f.firstURL, f.lastURL = string(data.LowerBoundValues()[pathField]), string(data.UpperBoundValues()[pathField]); data.ReferencedDataFile() != nil {
			f.firstURL, f.lastURL = *data.ReferencedDataFile(), *data.ReferencedDataFile()
		}
	default:
		for _, id := range data.EqualityFieldIDs() {
			f.equality = append(f.equality, schema.FieldID(id))
		}
		if f.equality == nil {
			return nil, errors.New("an equality delete file names no columns")
		}
	}
	return f, nil
}

func (d *decoder) bounds(data iceberg.DataFile) bounds.Set {
	nulls, nans, lower, upper := data.NullValueCounts(), data.NaNValueCounts(), data.LowerBoundValues(), data.UpperBoundValues()
	set := make(bounds.Set, max(len(nulls), len(lower)))
	add := func(id int) {
		stored, known := d.types[id]
		if !known {
			if field, ok := d.meta.Field(id); ok && icetype.SQL(field.Type).Kind != types.Unknown {
				stored = field.Type
			}
			d.types[id] = stored
		}
		if stored == nil {
			return
		}
		r := bounds.Range{Type: icetype.SQL(stored), Rows: 2, Nulls: 1}
		if count, counted := nulls[id]; counted && count >= 0 && count <= data.Count() {
			r.Rows, r.Nulls = data.Count(), count
		}
		count, counted := nans[id]
		r.HasNaN = r.Type.IsFloat() && (!counted || count > 0)
		set[schema.FieldID(id)] = bounded(r, stored, lower[id], upper[id])
	}
	for id := range nulls {
		add(id)
	}
	for id := range lower {
		if _, added := nulls[id]; !added {
			add(id)
		}
	}
	return set
}

// bounded gives a range its bounds, if they can be trusted. Engines disagree on the order of UUIDs, and early ones let NaN in.
func bounded(r bounds.Range, stored iceberg.Type, lower, upper []byte) bounds.Range {
	if lower == nil || upper == nil || r.Type.Is(types.UUID) {
		return r
	}
	low, lowErr := icetype.DecodeBound(stored, lower)
	high, highErr := icetype.DecodeBound(stored, upper)
	if lowErr != nil || highErr != nil || types.Compare(r.Type, low, high) > 0 || r.Type.IsFloat() && (math.IsNaN(low.Float()) || math.IsNaN(high.Float())) {
		return r
	}
	r.Min, r.Max = low, high
	return r
}

func (f *file) check(name string) error {
	if f.refused != "" {
		return sqlerr.Unsupported("%s, which table %q has,", f.refused, name).WithDetail("It is %s.", f.url)
	}
	return nil
}
