package meta

import (
	"context"
	"encoding/json"
	"path"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
)

// HoldsURLs reports whether a file names others by their URLs, as all but objects do.
func HoldsURLs(key string) bool {
	return !strings.HasSuffix(key, plainSuffix) || strings.HasSuffix(key, deletesSuffix)
}

// IsRoot reports whether a file is a metadata file.
func IsRoot(key string) bool { return strings.HasSuffix(key, ".metadata.json") }

// Destination is the object store that trees move to.
type Destination interface {
	Writer
	URL(key string) string
}

// Relocator writes the files of trees that [HoldsURLs] to another object store, under
// the same keys and with that store's URLs. It is safe for concurrent use.
type Relocator struct {
	from *Store
	to   Destination
	// Trees share these, so each is written once.
	manifests once[iceberg.ManifestFile]
	deletes   once[int64]
}

// NewRelocator returns a relocator.
func NewRelocator(from *Store, to Destination) *Relocator { return &Relocator{from: from, to: to} }

type once[T any] struct{ results sync.Map }

func (o *once[T]) do(key string, compute func() (T, error)) (T, error) {
	result, _ := o.results.LoadOrStore(key, sync.OnceValues(compute))
	return result.(func() (T, error))()
}

// Relocate moves the tree of a metadata file.
func (r *Relocator) Relocate(ctx context.Context, key string) error {
	tree, err := r.from.Read(ctx, key)
	if err != nil {
		return err
	}
	data, err := r.from.objects.Read(ctx, key)
	if err != nil {
		return err
	}
	var file metadataFile
	if err := json.Unmarshal(data, &file); err != nil {
		return corrupt(key, err)
	}
	moved := &Tree{}
	for _, m := range tree.manifests {
		entry, err := r.manifests.do(m.key, func() (iceberg.ManifestFile, error) { return r.manifest(ctx, m, file.PartitionSpecs[0]) })
		if err != nil {
			return err
		}
		moved.manifests = append(moved.manifests, &manifest{entry: entry})
	}
	c := &commit{Commit: Commit{Sequence: file.Snapshots[0].Sequence}}
	if data, err = c.encodeList(moved); err != nil {
		return err
	}
	if err := r.to.Write(ctx, tree.list, data); err != nil {
		return err
	}
	file.Location, file.Snapshots[0].ManifestList = r.to.URL(path.Dir(path.Dir(key))), r.to.URL(tree.list)
	if data, err = json.Marshal(file); err != nil {
		return err
	}
	return r.to.Write(ctx, key, data)
}

func (r *Relocator) manifest(ctx context.Context, m *manifest, spec iceberg.PartitionSpec) (iceberg.ManifestFile, error) {
	c := &commit{Commit: Commit{Sequence: m.entry.SequenceNum(), Layout: &Layout{}}, url: r.to.URL, schema: m.schema, spec: spec, types: map[int]types.Type{}}
	for id, t := range fieldTypes(m.schema) {
		c.types[id] = icetype.SQL(t)
	}
	for _, field := range spec.PartitionType(m.schema).FieldList {
		c.Layout.fields = append(c.Layout.fields, partitionField{result: icetype.SQL(field.Type)})
	}
	files := make([]*File, len(m.files))
	for i, old := range m.files {
		f := new(*old)
		if files[i] = f; f.sequence == c.Sequence {
			f.sequence = 0 // It is listed as added, as it was.
		}
		if f.IsDeletes {
			var err error
			f.object = r.to.URL(sibling(f.Key, f.object))
			if f.Size, err = r.deletes.do(f.Key, func() (int64, error) { return r.storeDeletes(ctx, f) }); err != nil {
				return nil, err
			}
		}
	}
	moved, data, err := c.encodeManifest(m.key, files)
	if err != nil {
		return nil, err
	}
	return moved.entry, r.to.Write(ctx, m.key, data)
}

func (r *Relocator) storeDeletes(ctx context.Context, f *File) (int64, error) {
	positions, err := r.from.ReadDeletes(ctx, f)
	if err != nil {
		return 0, err
	}
	return Deletes{f.object, f.FirstAddress, positions}.Store(ctx, r.to, f.Key)
}
