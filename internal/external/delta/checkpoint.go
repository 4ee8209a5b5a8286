package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const sidecarFolder = "_sidecars/"

// readCheckpoint returns what the files of a checkpoint, and their sidecars, hold. Its removes are only tombstones.
func (t *table) readCheckpoint(ctx context.Context, files []reach.Object) ([]*edit, error) {
	edits := make([]*edit, len(files))
	err := lake.Each(ctx, len(files), func(ctx context.Context, i int) error {
		edits[i] = &edit{}
		defer func() { edits[i].removed = nil }()
		if strings.HasSuffix(files[i].Key, ".json") {
			return readJSON(ctx, t.folder.Bucket, files[i], edits[i].take)
		}
		return readParquet(ctx, t.folder.Bucket, files[i], edits[i].take)
	})
	if err != nil {
		return nil, err
	}
	var sidecars []*sidecar
	for _, e := range edits {
		sidecars = append(sidecars, e.sidecars...)
	}
	more := make([]*edit, len(sidecars))
	err = lake.Each(ctx, len(sidecars), func(ctx context.Context, i int) error {
		place, err := t.resolve(ctx, t.log.folder.In(sidecarFolder), sidecars[i].Path)
		if err != nil {
			return err
		}
		more[i] = &edit{}
		return readParquet(ctx, place.Bucket, reach.Object{Key: place.Key, Size: sidecars[i].Size}, more[i].take)
	})
	return append(edits, more...), err
}

func readParquet(ctx context.Context, bucket *reach.Bucket, o reach.Object, visit func(*action) error) error {
	r, err := bucket.Open(ctx, o)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := decodeCheckpoint(ctx, r, o.Size, bucket.URL(o.Key), visit); err != nil {
		return damaged(bucket.URL(o.Key), err)
	}
	return nil
}

func decodeCheckpoint(ctx context.Context, r io.ReaderAt, size int64, name string, visit func(*action) error) (err error) {
	defer func() { // The library reports much of what is wrong with a page in this way.
		if cause := recover(); cause != nil {
			err = parquetfile.Damaged(name, "%v", cause)
		}
	}()
	rows, err := openRows(r, size, name)
	if err != nil {
		return err
	}
	add, definition := addReader(rows), definitionReader(rows)
	sidecarPath, sidecarSize := rows.leaf("sidecar.path", 0), rows.leaf("sidecar.sizeInBytes", 0)
	var pace governor.Pace
	defer pace.Rest()
	return rows.each(func() error {
		a := action{Add: add()}
		if a.Protocol, a.Metadata = definition(); sidecarPath.isSet() {
			a.Sidecar = &sidecar{sidecarPath.text(), sidecarSize.number()}
		}
		return cmp.Or(visit(&a), pace.Step(ctx))
	})
}

// addReader returns what gives the current row's add, or nil.
func addReader(rows *rows) func() *fileAction {
	at := func(name string) *leaf { return rows.leaf("add."+name, 0) }
	path, size, stats := at("path"), at("size"), statsReader(rows)
	keys, values := at("partitionValues"), rows.leaf("add.partitionValues", 1)
	storage, text, offset := at("deletionVector.storageType"), at("deletionVector.pathOrInlineDv"), at("deletionVector.offset")
	bytes, cardinality := at("deletionVector.sizeInBytes"), at("deletionVector.cardinality")
	return func() *fileAction {
		if !path.isSet() {
			return nil
		}
		a := &fileAction{Path: path.text(), Size: size.number(), Stats: stats()}
		for key, value := range pairs(keys, values) {
			if a.Partition == nil {
				a.Partition = map[string]*string{}
			}
			a.Partition[key] = &value
		}
		if storage.isSet() {
			a.Vector = &vector{storage.text(), text.text(), offset.number(), bytes.number(), cardinality.number()}
		}
		return a
	}
}

// statsReader returns what gives a file's statistics as JSON, even if the checkpoint has them only as a struct.
func statsReader(rows *rows) func() string {
	if stats := rows.leaf("add.stats", 0); stats.column != nil {
		return stats.text
	}
	const parsed = "add.stats_parsed."
	count, groups := rows.leaf(parsed+"numRecords", 0), map[string]map[string]*leaf{}
	for _, group := range []string{"minValues", "maxValues", "nullCount"} {
		groups[group] = rows.scalarsIn(parsed + group)
	}
	return func() string {
		if !count.isSet() {
			return ""
		}
		stats := map[string]any{"numRecords": count.number()}
		for group, leaves := range groups {
			values := map[string]any{}
			for name, l := range leaves {
				if value := l.statistic(); value != nil {
					values[name] = value
				}
			}
			stats[group] = values
		}
		text, _ := json.Marshal(stats) // A file may be without statistics.
		return string(text)
	}
}

// definitionReader returns what gives the current row's protocol and metadata, or nil for each.
func definitionReader(rows *rows) func() (*protocol, *metadata) {
	at := func(action, name string) *leaf { return rows.leaf(fmt.Sprintf("%s.%s", action, name), 0) }
	reader, writer := at("protocol", "minReaderVersion"), at("protocol", "minWriterVersion")
	readerFeatures, writerFeatures := at("protocol", "readerFeatures"), at("protocol", "writerFeatures")
	id, provider, schema := at("metaData", "id"), at("metaData", "format.provider"), at("metaData", "schemaString")
	partitionColumns, keys, values := at("metaData", "partitionColumns"), at("metaData", "configuration"), rows.leaf("metaData.configuration", 1)
	return func() (p *protocol, m *metadata) {
		if reader.isSet() {
			p = &protocol{reader.number(), writer.number(), readerFeatures.texts(), writerFeatures.texts()}
		}
		if id.isSet() || schema.isSet() {
			m = &metadata{ID: id.text(), Schema: schema.text(), PartitionColumns: partitionColumns.texts(), Configuration: map[string]string{}}
			m.Format.Provider = provider.text()
			for key, value := range pairs(keys, values) {
				m.Configuration[key] = value
			}
		}
		return p, m
	}
}
