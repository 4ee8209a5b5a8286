package ofs

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

const (
	parallelRequests = 8
	// cleanupTimeout bounds how long the end of a transaction waits to remove its files.
	cleanupTimeout = 30 * time.Second
	// strayTime is how long a node that was given up on is thought able to finish a file.
	strayTime = 5 * time.Minute
)

// upload is files that no committed pointer names yet. The removal of orphans
// leaves them alone for as long as the upload's transaction holds its lock.
type upload struct {
	meta.Upload
	store *Store
	table schema.ID

	mu   sync.Mutex
	keys []string // Those tried, since a write that fails may still have happened.
	// strayed says that work failed on another node, which may have left part of a file, or may yet finish one.
	strayed atomic.Bool
}

// newUpload starts an upload that only tx may commit.
func (s *Store) newUpload(ctx context.Context, tx *txn.Txn, t *schema.Relation) (*upload, error) {
	u := &upload{Upload: meta.Upload{Folder: s.folder(t), ID: uuid.New()}, store: s, table: t.ID}
	return u, tx.Lock(ctx, uploadKey(t.ID, u.ID), txn.Exclusive)
}

func uploadKey(table schema.ID, id uuid.UUID) bfs.Key {
	return uploadLock.of(table).Text(string(id[:]))
}

func (u *upload) note(key string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.keys = append(u.keys, key)
}

func (u *upload) write(ctx context.Context, key string, data []byte) error {
	u.note(key)
	return u.store.objects.Write(ctx, key, data)
}

// watching returns work for another node, whose failure the upload then knows of.
func (u *upload) watching(work func(Site) error) func(Site) error {
	return func(site Site) error {
		err := work(site)
		if err != nil {
			u.strayed.Store(true)
		}
		return err
	}
}

// settle removes the upload's files but those that a commit has made part of
// the table. No write may be under way.
func (u *upload) settle(committed map[string]bool) {
	var unused []string
	for _, key := range u.keys {
		if !committed[key] {
			unused = append(unused, key)
		}
	}
	u.keys = nil
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	err := u.store.remove(ctx, unused)
	if u.strayed.Load() {
		u.store.strays.Store(u.table, time.Now().Add(strayTime))
	}
	if err != nil {
		u.store.unswept.Store(u.table, nil)
		u.store.log.Warn("unused files are left for the next sweep", "table", u.table, "error", err)
	}
}

// remove deletes files. It refuses any that is not this system's.
func (s *Store) remove(ctx context.Context, keys []string) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, key := range keys {
		group.Go(func() error {
			if !strings.HasPrefix(strings.TrimPrefix(key, objstore.Local), s.root) {
				return errors.New("refusing to delete a file of another data folder: " + key)
			}
			s.trees.Forget(key)
			return s.objects.Delete(ctx, key)
		})
	}
	return group.Wait()
}
