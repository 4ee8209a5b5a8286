package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/backup/archive"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// Target is where a whole system is restored to.
type Target struct {
	DataDir     string
	ObjectStore string // A URL; empty for a folder in DataDir.
	// Key is that of the authorizations, which is only checked. Without it they come back unusable.
	Key []byte
}

// The folders of a data folder, as a server names them, and one that only an unfinished restore leaves.
const (
	rowsFolder    = "bfs"
	objectsFolder = "objects"
	localFolder   = "local"
	scratchFolder = "restoring"
)

const (
	// maxLoad is how many bytes of entries go into the row store at once.
	maxLoad       = 64 << 20
	metadataCache = 128 << 20
)

// Restore makes the data folder of a system from a backup, which it first verifies. It undoes its work if it fails.
func Restore(ctx context.Context, a *archive.Archive, m *archive.Manifest, to Target) (err error) {
	if err := checkKey(m, to.Key); err != nil {
		return err
	}
	if to.DataDir, err = filepath.Abs(to.DataDir); err != nil {
		return err
	}
	if held, err := os.ReadDir(to.DataDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if slices.ContainsFunc(held, func(e fs.DirEntry) bool { return e.Name() != "lost+found" }) {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the data folder %s is not empty", to.DataDir).
			WithHint("Restore into a new one, or give --table to restore one table into a running server.")
	}
	if _, err := a.Verify(ctx, m); err != nil {
		return err
	}
	r := &restorer{archive.Files{Archive: a, Manifest: m, Scratch: filepath.Join(to.DataDir, scratchFolder)}}
	if err := errors.Join(os.MkdirAll(to.DataDir, 0o700), os.Mkdir(r.Scratch, 0o700)); err != nil { // That keeps out another restore.
		return err
	}
	defer func() {
		for _, folder := range []string{rowsFolder, objectsFolder, localFolder, scratchFolder} {
			if err != nil || folder == scratchFolder {
				err = errors.Join(err, os.RemoveAll(filepath.Join(to.DataDir, folder)))
			}
		}
	}()
	objects, err := openEmpty(ctx, to, m.Root)
	if err != nil {
		return err
	}
	defer objects.Close()
	staged := filepath.Join(r.Scratch, rowsFolder)
	group, restoring := errgroup.WithContext(ctx)
	group.Go(func() error { return r.restoreFiles(restoring, objects) })
	group.Go(func() error { return r.restoreRows(restoring, staged) })
	if err = group.Wait(); err == nil {
		err = renameDurably(staged, filepath.Join(to.DataDir, rowsFolder))
	}
	if err != nil {
		return errors.Join(err, archive.DeleteAll(context.WithoutCancel(ctx), objects, m.Root))
	}
	return nil
}

func checkKey(m *archive.Manifest, key []byte) error {
	if key == nil || m.Authorization == nil {
		return nil
	}
	store, err := authorization.NewStore(key)
	if err != nil {
		return err
	}
	if _, err := store.Credentials(m.Authorization); err != nil {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the backup's authorizations were not encrypted with that key")
	}
	return nil
}

// openEmpty refuses a store that holds files of the system, which would then be two systems' to delete.
func openEmpty(ctx context.Context, to Target, root string) (objects *objstore.Store, err error) {
	if to.ObjectStore == "" {
		if to.ObjectStore, err = objstore.FolderURL(filepath.Join(to.DataDir, objectsFolder)); err != nil {
			return nil, err
		}
	}
	if objects, err = objstore.Open(ctx, to.ObjectStore); err != nil {
		return nil, err
	}
	for _, err := range objects.List(ctx, root) {
		return nil, cmp.Or[error](err, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the object store already holds this system's files, under %s", objects.URL(root)).
			WithHint("Restore into another bucket or prefix."))
	}
	return objects, objects.KeepLocal(filepath.Join(to.DataDir, localFolder))
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

type restorer struct{ archive.Files }

func (r *restorer) restoreFiles(ctx context.Context, objects *objstore.Store) error {
	relocator := meta.NewRelocator(meta.NewStore(r.Files, metadataCache), objects)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(archive.Parallel)
	for _, key := range slices.Sorted(maps.Keys(r.Manifest.Files)) {
		group.Go(func() error {
			switch {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case !meta.HoldsURLs(key):
				path, err := r.Download(ctx, key)
				if err != nil {
					return err
				}
				return errors.Join(objects.Upload(ctx, key, path), os.Remove(path))
			case meta.IsRoot(key):
				if err := relocator.Relocate(ctx, key); !errors.Is(err, fs.ErrNotExist) { // Or the version expired during the backup.
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// treeChunk is some entries of a tree.
type treeChunk struct {
	tree schema.ID
	*archive.Chunk
}

func (r *restorer) restoreRows(ctx context.Context, dir string) (err error) {
	store, err := bfs.Open(dir, bfs.Options{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if err := undump(ctx, r.Archive, r.Manifest, store, func([]byte) bool { return true }); err != nil {
		return err
	}
	loads := r.divideTrees()
	committed := r.Manifest.Timestamp + bfs.Timestamp(len(loads)) + 1
	group, loading := errgroup.WithContext(ctx)
	group.SetLimit(archive.Parallel)
	for i, chunks := range loads {
		group.Go(func() error {
			l := store.NewLoad(r.Manifest.Timestamp + bfs.Timestamp(i) + 1)
			if err := r.fill(loading, l, chunks); err != nil {
				l.Abort()
				return err
			}
			return store.Apply(committed, []bfs.Mutation{l.Adoption()})
		})
	}
	return group.Wait()
}

// divideTrees deals the chunks of trees, in order, to loads that can run side by side.
func (r *restorer) divideTrees() (loads [][]treeChunk) {
	var (
		all   []treeChunk
		total int64
	)
	for _, id := range slices.Sorted(maps.Keys(r.Manifest.Trees)) {
		for _, c := range r.Manifest.Trees[id] {
			all, total = append(all, treeChunk{id, c}), total+c.Size
		}
	}
	start, size := 0, int64(0)
	for i, c := range all {
		if size += c.Size; size >= min(maxLoad, total/archive.Parallel) || i == len(all)-1 {
			loads, start, size = append(loads, all[start:i+1]), i+1, 0
		}
	}
	return loads
}

func (r *restorer) fill(ctx context.Context, l *bfs.Load, chunks []treeChunk) error {
	for _, c := range chunks {
		err := eachEntry(ctx, r.Archive, c, func(key bfs.Key, value []byte) error { return l.Add(bfs.Mutation{Key: key, Value: value}) })
		if err != nil {
			return err
		}
	}
	return l.Ingest()
}

// eachEntry visits the entries of a chunk, under the stem of its tree. The slices are good only during the visit.
func eachEntry(ctx context.Context, a *archive.Archive, c treeChunk, visit func(bfs.Key, []byte) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	key := bytes.Clone(tree.Stem(c.tree))
	return a.Entries(ctx, c.Chunk, func(rest, value []byte) error {
		key = append(key[:bfs.StemLength], rest...)
		return visit(key, value)
	})
}

// undump fills a new store with the wanted part of all that is not in trees, and sets its clock to the backup's time.
func undump(ctx context.Context, a *archive.Archive, m *archive.Manifest, into *bfs.Store, wanted func(stored []byte) bool) error {
	for _, c := range m.System {
		err := into.Undump(func(store func(stored, value []byte) error) error {
			return a.Entries(ctx, c, func(stored, value []byte) error {
				if !wanted(stored) {
					return nil
				}
				return store(stored, value)
			})
		})
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
	}
	return into.Apply(m.Timestamp, nil)
}
