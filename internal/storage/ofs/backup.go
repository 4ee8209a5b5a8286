package ofs

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/ofs/delta"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/storage/remote"
	"github.com/tarn-db/tarn/internal/txn"
)

// Root starts the key of each of the store's files, after [objstore.Local] if it is on the local disk.
func (s *Store) Root() string { return s.root }

// Needed is a file of some table.
type Needed struct {
	objstore.Entry
	// Past says that only time travel or UNDROP reads it. The transaction does not keep such a file from expiring.
	Past bool
}

// NeededFiles lists, by key, the files of every version that tx can see.
func (s *Store) NeededFiles(ctx context.Context, tx *txn.Txn) ([]Needed, error) {
	tables, err := s.storedTables(tx)
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, t := range tables {
		p, err := s.table(t.ID).pointer(tx)
		if err == nil {
			err = s.addFiles(ctx, present, []string{p.Metadata})
		}
		if err != nil {
			return nil, err
		}
	}
	dropped, err := s.catalog.Dropped(tx)
	if err != nil {
		return nil, err
	}
	for _, d := range dropped {
		tables = append(tables, d.Relation)
	}
	all := maps.Clone(present)
	for _, t := range tables {
		if err := s.addPastFiles(ctx, all, tx, t.ID); err != nil {
			return nil, err
		}
	}
	var needed []Needed
	for entry, err := range s.list(ctx, "") {
		if err != nil {
			return nil, err
		}
		if all[entry.Key] {
			needed = append(needed, Needed{entry, !present[entry.Key]})
			delete(present, entry.Key)
		}
	}
	for key := range present {
		return nil, remote.Missing(key)
	}
	return needed, nil
}

func (s *Store) addPastFiles(ctx context.Context, set map[string]bool, r txn.Reader, id schema.ID) error {
	var metadata []string
	err := pointerHistory(r, id, func(_ txn.Timestamp, p pointer) bool {
		metadata = append(metadata, p.Metadata)
		return true
	})
	for version := range slices.Chunk(metadata, 1) {
		if err == nil {
			if err = s.addFiles(ctx, set, version); errors.Is(err, fs.ErrNotExist) { // It has just expired.
				err = nil
			}
		}
	}
	return err
}

// Archive is the files of another system, or of this one in the past.
type Archive interface {
	meta.Objects
	// Download copies a file to a new local one, which the caller removes.
	Download(ctx context.Context, key string) (localPath string, err error)
}

// Import gives a table that tx has created the rows that another, with the same columns
// and layout, has in the snapshot of a transaction of another system. The rows keep their ids.
func (s *Store) Import(ctx context.Context, tx *txn.Txn, t *schema.Relation, other *txn.Txn, otherID schema.ID, files Archive) error {
	// Its own caches keep the other table apart from one with the same id here.
	const cacheSize = 16 << 20
	from := &Store{trees: meta.NewStore(files, cacheSize), deltas: delta.NewCache(cacheSize)}
	old, err := from.view(ctx, other, otherID, nil)
	if err != nil {
		return err
	}
	if err := s.txns.Overtake(counterPart.of(t.ID), other.Manager(), counterPart.of(otherID)); err != nil {
		return err
	}
	return s.changeAlone(ctx, tx, t, overwrites, func(k *task, _ view) (*meta.Edit, error) {
		objects := slices.Collect(old.tree.Objects())
		copies := make([][]*meta.File, len(objects))
		group, copying := errgroup.WithContext(ctx)
		group.SetLimit(parallelRequests)
		for i, object := range objects {
			group.Go(func() (err error) {
				copies[i], err = k.importObject(copying, from.trees, files, object, old.tree.DeletesOf(object))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		tree := new(meta.Tree).Apply(&meta.Edit{Add: slices.Concat(copies...)})
		edit, err := k.fold(ctx, view{tree: tree, delta: old.delta})
		if err == nil {
			edit.Base = tree
		}
		return edit, err
	})
}

// importObject copies an object, and its delete file unless that is nil.
func (k *task) importObject(ctx context.Context, trees *meta.Store, files Archive, object, deletes *meta.File) ([]*meta.File, error) {
	path, err := files.Download(ctx, object.Key)
	if err != nil {
		return nil, err
	}
	defer os.Remove(path)
	copied := &meta.File{Object: object.Object, Keys: object.Keys, Partition: object.Partition, Bounds: object.Bounds}
	copied.Key = k.upload.ObjectKey(object.FirstAddress, object.HasRowIDs)
	k.upload.note(copied.Key)
	if err := k.store.objects.Upload(ctx, copied.Key, path); err != nil || deletes == nil {
		return []*meta.File{copied}, err
	}
	positions, err := trees.ReadDeletes(ctx, deletes)
	if err != nil {
		return nil, err
	}
	f, content := k.store.trees.NewDeletes(k.upload.Upload, copied, positions)
	k.upload.note(f.Key)
	f.Size, err = content.Store(ctx, k.store.objects, f.Key)
	return []*meta.File{copied, f}, err
}
