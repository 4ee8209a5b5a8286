package meta

import (
	"bytes"
	"errors"
	"io"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

const formatVersion = 2

// stored returns the manifest that lists files under key.
func stored(files []*File, key string, entry iceberg.ManifestFile, sc *iceberg.Schema, spec *iceberg.PartitionSpec) *manifest {
	m := newManifest(files)
	m.key, m.entry, m.schema, m.partitions = key, entry, sc, bounds.Set{}
	for i, field := range spec.PartitionType(sc).FieldList {
		r := bounds.Range{Type: icetype.SQL(field.Type)}
		for _, f := range files {
			r.Add(f.Partition[i])
		}
		m.partitions[schema.FieldID(i)] = r
	}
	return m
}

// fieldTypes returns the types of the fields that can have bounds.
func fieldTypes(sc *iceberg.Schema) map[int]iceberg.Type {
	fields := map[int]iceberg.Type{int(schema.RowIDField): iceberg.Int64Type{}}
	for _, f := range sc.Fields() {
		fields[f.ID] = f.Type
		if f.Type.Equals(iceberg.StringType{}) {
			fields[int(schema.FieldID(f.ID).Keys())] = f.Type
		}
	}
	return fields
}

// encodeManifest lists files, of which those that no commit has added yet become this one's.
func (c *commit) encodeManifest(key string, files []*File) (*manifest, []byte, error) {
	content := iceberg.ManifestContentData
	if files[0].IsDeletes {
		content = iceberg.ManifestContentDeletes
	}
	var out bytes.Buffer
	w, err := iceberg.NewManifestWriter(formatVersion, &out, c.spec, c.schema, c.Sequence, iceberg.WithManifestWriterContent(content))
	if err != nil {
		return nil, nil, err
	}
	listed := make([]*File, len(files))
	for i, f := range files {
		status, write := iceberg.EntryStatusEXISTING, w.Existing
		if f.sequence == 0 {
			added := *f
			added.snapshot, added.sequence = c.Sequence, c.Sequence
			f, status, write = &added, iceberg.EntryStatusADDED, w.Add
		}
		listed[i] = f
		data, err := c.encodeFile(f)
		if err != nil {
			return nil, nil, err
		}
		if err := write(iceberg.NewManifestEntry(status, &f.snapshot, &f.sequence, &f.sequence, data)); err != nil {
			return nil, nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, nil, err
	}
	described, err := w.ToManifestFile(c.url(key), int64(out.Len()))
	if err != nil {
		return nil, nil, err
	}
	// Later manifest lists reuse the entry, so it must not leave its sequence number to be inherited.
	entry := iceberg.NewManifestFile(formatVersion, c.url(key), int64(out.Len()), 0, c.Sequence).
		Content(content).SequenceNum(c.Sequence, described.MinSequenceNum()).Partitions(described.Partitions()).
		AddedFiles(described.AddedDataFiles()).AddedRows(described.AddedRows()).
		ExistingFiles(described.ExistingDataFiles()).ExistingRows(described.ExistingRows()).Build()
	return stored(listed, key, entry, c.schema, &c.spec), out.Bytes(), nil
}

func (c *commit) encodeFile(f *File) (iceberg.DataFile, error) {
	partition := make(map[int]any, len(f.Partition))
	for i, v := range f.Partition {
		partition[firstPartitionID+i] = nil
		if !v.IsNull() {
			partition[firstPartitionID+i] = icetype.Literal(c.Layout.fields[i].result, v).Any()
		}
	}
	content := iceberg.EntryContentData
	metrics := icetype.NewMetrics()
	if f.IsDeletes { // Equal bounds tell readers that the file concerns one object.
		content = iceberg.EntryContentPosDeletes
		metrics.Lower[pathField], metrics.Upper[pathField] = []byte(f.object), []byte(f.object)
	}
	for field, r := range f.Bounds {
		column, ofKeys := field.KeysOf()
		if !ofKeys {
			column = field
		}
		if t, ok := c.types[int(column)]; ok {
			count := f.Rows
			if ofKeys { // Readers pass over the metrics of a field that the schema lacks.
				count = int64(r.Spelling)
			}
			if err := metrics.Add(int(field), t, r, count); err != nil {
				return nil, err
			}
		}
	}
	b, err := iceberg.NewDataFileBuilder(c.spec, content, c.url(f.Key), iceberg.ParquetFile, partition, nil, nil, f.Rows, f.Size)
	if err != nil {
		return nil, err
	}
	return metrics.Build(b), nil
}

func decodeManifest(key string, entry iceberg.ManifestFile, data []byte) (*manifest, error) {
	r, err := iceberg.NewManifestReader(entry, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	sc, err := r.Schema()
	if err != nil {
		return nil, err
	}
	spec, err := r.PartitionSpec()
	if err != nil {
		return nil, err
	}
	keys, fields := keysOf(spec), fieldTypes(sc)
	var files []*File
	for {
		e, err := r.ReadEntry()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		d := e.DataFile()
		f := &File{
			Object: step.Object{Key: sibling(key, d.FilePath()), Size: d.FileSizeBytes(), Rows: d.Count()},
			Keys:   keys, snapshot: e.SnapshotID(), sequence: e.SequenceNum(),
		}
		if err := errors.Join(f.parseName(), f.decodePartition(d), f.decodeBounds(d, fields)); err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	// A manifest that is cut short at the end of a block is valid Avro.
	if len(files) == 0 || len(files) != int(entry.AddedDataFiles()+entry.ExistingDataFiles()) {
		return nil, errors.New("it does not have as many files as the manifest list says")
	}
	return stored(files, key, entry, sc, spec), nil
}

func (f *File) decodePartition(d iceberg.DataFile) error {
	values := d.Partition()
	for i := range f.Keys {
		v, err := icetype.Value(values[firstPartitionID+i])
		if err != nil {
			return err
		}
		f.Partition = append(f.Partition, v)
	}
	return nil
}

func (f *File) decodeBounds(d iceberg.DataFile, fields map[int]iceberg.Type) error {
	nulls, nans, lower, upper := d.NullValueCounts(), d.NaNValueCounts(), d.LowerBoundValues(), d.UpperBoundValues()
	f.object = string(lower[pathField])
	f.Bounds = make(bounds.Set, len(nulls))
	for id, count := range nulls {
		t, ok := fields[id]
		if !ok {
			continue
		}
		_, nanFree := nans[id]
		r := bounds.Range{Type: icetype.SQL(t), Rows: f.Rows, Nulls: count}
		r.HasNaN = r.Type.IsFloat() && !nanFree
		if _, ofKeys := schema.FieldID(id).KeysOf(); ofKeys {
			r.Spelling = types.Spelling(d.ValueCounts()[id])
		}
		var err error
		if r.Min, err = icetype.BoundIn(t, lower, id); err != nil {
			return err
		}
		if r.Max, err = icetype.BoundIn(t, upper, id); err != nil {
			return err
		}
		f.Bounds[schema.FieldID(id)] = r
	}
	return nil
}
