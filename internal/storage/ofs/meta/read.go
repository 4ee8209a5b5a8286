package meta

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/lru"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// parallelRequests bounds the requests that one read or write of a tree has under way.
const parallelRequests = 8

// Objects is what this package needs of an object store.
type Objects interface {
	Read(ctx context.Context, key string) ([]byte, error)
	// URL is the name by which other engines find a file.
	URL(key string) string
}

// Store reads and writes trees, and caches them. It is safe for concurrent use.
type Store struct {
	objects   Objects
	trees     *lru.Cache[string, *Tree]
	manifests *lru.Cache[string, *manifest]
}

// NewStore returns a store whose cache takes about that many bytes.
func NewStore(objects Objects, cacheSize int64) *Store {
	return &Store{
		objects:   objects,
		trees:     lru.New[string, *Tree](cacheSize / 2),
		manifests: lru.New[string, *manifest](cacheSize / 2),
	}
}

// Forget drops what is cached of a file that is being deleted.
func (s *Store) Forget(key string) {
	s.trees.Remove(key)
	s.manifests.Remove(key)
}

var emptyTree = &Tree{}

// Read returns the tree of a metadata file. The empty key gives the empty tree.
func (s *Store) Read(ctx context.Context, key string) (*Tree, error) {
	if key == "" {
		return emptyTree, nil
	}
	if t, ok := s.trees.Get(key); ok {
		return t, nil
	}
	data, err := s.objects.Read(ctx, key)
	if err != nil {
		return nil, err
	}
	var file metadataFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, corrupt(key, err)
	}
	if file.FormatVersion > formatVersion {
		return nil, sqlerr.Unsupported("version %d of Iceberg's format, which %s has,", file.FormatVersion, key)
	}
	if len(file.Schemas) != 1 || len(file.Snapshots) != 1 {
		return nil, corrupt(key, "it does not have one schema and one snapshot")
	}
	t := &Tree{key: key, list: sibling(key, file.Snapshots[0].ManifestList), schema: file.Schemas[0]}
	if t.manifests, err = s.readList(ctx, t.list, file.Snapshots[0].Summary[manifestsProperty]); err != nil {
		return nil, err
	}
	s.remember(t)
	return t, nil
}

func (s *Store) readList(ctx context.Context, key, count string) ([]*manifest, error) {
	data, err := s.objects.Read(ctx, key)
	if err != nil {
		return nil, err
	}
	entries, err := iceberg.ReadManifestList(bytes.NewReader(data))
	if err != nil {
		return nil, corrupt(key, err)
	}
	if decimal(len(entries)) != count {
		return nil, corrupt(key, "it does not have as many manifests as the snapshot says")
	}
	manifests := make([]*manifest, len(entries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, entry := range entries {
		key := sibling(key, entry.FilePath())
		if m, ok := s.manifests.Get(key); ok {
			manifests[i] = m
			continue
		}
		group.Go(func() error {
			data, err := s.objects.Read(ctx, key)
			if err != nil {
				return err
			}
			if manifests[i], err = decodeManifest(key, entry, data); err != nil {
				return corrupt(key, err)
			}
			return nil
		})
	}
	return manifests, group.Wait()
}

func (s *Store) remember(t *Tree) {
	size := int64(4096)
	for _, m := range t.manifests {
		s.manifests.Put(m.key, m, m.footprint())
		size += m.footprint()
	}
	s.trees.Put(t.key, t, size)
}

func corrupt(key string, cause any) error {
	return sqlerr.New(sqlerr.DataCorrupted, "the stored file %s is damaged: %v", key, cause)
}
