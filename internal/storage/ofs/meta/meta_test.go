package meta

import (
	"context"
	"io/fs"
	"slices"
	"sync"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// memory is an object store that does not sync, so that hundreds of commits are quick.
type memory struct{ sync.Map }

func (m *memory) URL(key string) string { return "mem://bucket/" + key }

func (m *memory) Read(_ context.Context, key string) ([]byte, error) {
	if data, ok := m.Load(key); ok {
		return data.([]byte), nil
	}
	return nil, fs.ErrNotExist
}

func (m *memory) put(_ context.Context, key string, data []byte) error {
	m.Store(key, data)
	return nil
}

func newUpload() Upload { return Upload{Folder: "root/7/", ID: uuid.New()} }

// appendObjects commits n objects, one at a time.
func appendObjects(t *testing.T, objects *memory, n int64) *Tree {
	table := &schema.Relation{PartitionBy: []schema.PartitionKey{{Column: 1, Transform: "bucket", Width: 4}}}
	table.AddColumn(schema.Column{Name: "n", Type: types.Decimal(38, 4, types.Declared)})
	layout, err := NewLayout(table)
	require.NoError(t, err)
	s, tree := NewStore(objects, 1<<20), &Tree{}
	for i := range n {
		u, r := newUpload(), bounds.Range{Type: table.Columns[0].Type}
		for _, v := range []types.Value{types.NewInt128(-i, 5), types.NewInt128(i, 1<<63), types.Null} {
			r.Add(v)
		}
		object := &File{
			Object: step.Object{Key: u.ObjectKey(3*i, i%2 == 0), Size: 100, Rows: 3, FirstAddress: 3 * i, HasRowIDs: i%2 == 0},
			Keys:   layout.Keys, Partition: []types.Value{types.NewInt(i % 4)}, Bounds: bounds.Set{1: r},
		}
		tree, err = s.Write(t.Context(), tree.Apply(&Edit{Add: []*File{object}}),
			Commit{Upload: u, Layout: layout, Previous: tree, Sequence: i + 1, Operation: "append", Put: objects.put})
		require.NoError(t, err)
	}
	return tree
}

func TestManyCommitsKeepMetadataSmall(t *testing.T) {
	const commits = 200
	objects := &memory{}
	tree := appendObjects(t, objects, commits)
	require.LessOrEqual(t, len(tree.manifests), commits/(manifestFiles/2)+maxSparseManifests)
	data, err := objects.Read(t.Context(), tree.Key())
	require.NoError(t, err)
	require.Less(t, len(data), 2000)

	read, err := NewStore(objects, 1<<20).Read(t.Context(), tree.Key())
	require.NoError(t, err)
	require.Equal(t, slices.Collect(tree.Objects()), slices.Collect(read.Objects()))
	require.EqualValues(t, 3*commits, read.LiveRows())
}

func TestFilesCutShortAreRefused(t *testing.T) {
	objects := &memory{}
	tree := appendObjects(t, objects, 2)
	object := slices.Collect(tree.Objects())[0]
	positions := roaring.BitmapOf(0, 2)
	deletes, content := NewStore(objects, 0).NewDeletes(newUpload(), object, positions)
	data, err := content.encode()
	require.NoError(t, err)
	objects.Store(deletes.Key, data)
	readAll := func() error {
		s := NewStore(objects, 0)
		if _, err := s.Read(t.Context(), tree.Key()); err != nil {
			return err
		}
		read, err := s.ReadDeletes(t.Context(), deletes)
		require.True(t, err != nil || read.Equals(positions))
		return err
	}
	require.NoError(t, readAll())
	for _, key := range []string{tree.key, tree.list, tree.manifests[0].key, deletes.Key} {
		whole, err := objects.Read(t.Context(), key)
		require.NoError(t, err)
		for size := len(whole) - 1; size >= 0; size -= 97 {
			objects.Store(key, whole[:size])
			require.True(t, sqlerr.Is(readAll(), sqlerr.DataCorrupted), "%s at %d bytes", key, size)
		}
		objects.Store(key, whole)
	}
}
