// Package objstore reads and writes the objects of Tarn's own store, a bucket or a local folder.
//
// A write is atomic, and durable when it returns. A crash during a write to a
// folder can leave a stray object whose key ends in ".tmp"; [Store.List] shows
// it, so that the removal of orphans finds it. A failure is a *sqlerr.Error
// (53100 for a full disk, otherwise 58030) or the cause of a canceled context,
// and the failure to find an object also matches [fs.ErrNotExist].
//
// A bucket is reached through package remote, with the process's own credentials.
// A Store is safe for concurrent use.
package objstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

// Store is a set of objects. A key is a relative path with slashes.
type Store struct {
	bucket *remote.Bucket // Nil if the objects are local files.
	prefix string         // Of every key in the bucket.
	base   string         // The URL of the empty key.
	folder *folder        // Nil unless the objects are local files.
	local  *Store         // Holds the keys under [Local], if [Store.KeepLocal] was called.

	uploaded func(ctx context.Context, key, localPath string)
}

// Local starts the keys of objects that a single server keeps on its own machine, wherever the others are.
const Local = "local/"

// KeepLocal gives the keys under [Local] a folder of their own. It must precede any other use of the store.
func (s *Store) KeepLocal(dir string) (err error) {
	s.local, err = openFolder(&url.URL{Path: dir})
	return err
}

// ShareLocal is [Store.KeepLocal] for a member of a cluster, where those keys are in the store with all others.
// It moves there any objects that the folder holds from the server's time alone.
func (s *Store) ShareLocal(ctx context.Context, dir string) error {
	var failure error
	err := (&folder{root: dir}).list(ctx, "", func(e Entry) bool {
		failure = s.Upload(ctx, Local+e.Key, filepath.Join(dir, e.Key))
		return failure == nil
	})
	if err := errors.Join(failure, err); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// OnUpload has the store show each file that it has sent to a bucket. It must precede any upload.
func (s *Store) OnUpload(show func(ctx context.Context, key, localPath string)) { s.uploaded = show }

// route returns the store that holds a key, and the key within it.
func (s *Store) route(key string) (*Store, string) {
	if rest, local := strings.CutPrefix(key, Local); local && s.local != nil {
		return s.local, rest
	}
	return s, key
}

// Entry describes a stored object.
type Entry struct {
	Key      string
	Size     int64
	Modified time.Time
}

// FolderURL returns the URL that opens a local folder, whatever characters its name holds.
func FolderURL(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return (&url.URL{Scheme: reach.File, Path: dir}).String(), nil
}

// Open opens the store at a URL, and creates it if it is a folder.
func Open(ctx context.Context, location string) (*Store, error) {
	u, err := url.Parse(location)
	if err != nil || u.Scheme == "" {
		// The text stays out of the message, because it may hold a secret.
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the object store's location is not a URL").
			WithHint("A local folder is written as file:///path/to/folder.")
	}
	if u.Scheme == reach.File {
		return openFolder(u)
	}
	place := reach.Location{Scheme: u.Scheme}
	if reach.KnowsScheme(u.Scheme) {
		if place, err = reach.Parse(location); err != nil {
			return nil, err
		}
	}
	if place.Key != "" && !strings.HasSuffix(place.Key, "/") {
		place.Key += "/"
	}
	bucket, err := remote.Open(ctx, remote.Config{
		Scheme: place.Scheme, Endpoint: place.Endpoint, Region: place.Region, Account: place.Account, Bucket: place.Bucket, Ambient: true,
	})
	if err != nil {
		return nil, err
	}
	return &Store{bucket: bucket, prefix: place.Key, base: place.URL()}, nil
}

// Close releases the store's connections.
func (s *Store) Close() error {
	remote.Client(0).CloseIdleConnections()
	return nil
}

// URL is the name by which other engines find an object. As in Iceberg's
// metadata, its path is not percent-encoded.
func (s *Store) URL(key string) string {
	s, key = s.route(key)
	return s.base + key
}

// LocalPath returns the file that holds an object, if the store is a folder.
// The empty key gives the folder itself, and [Local] that of the local objects.
func (s *Store) LocalPath(key string) (string, bool) {
	if key == Local && s.local == nil {
		return "", false
	}
	s, key = s.route(key)
	if s.folder == nil || key != "" && checkKey(key) != nil {
		return "", false
	}
	return filepath.Join(s.folder.root, key), true
}

// Read returns an object's content.
func (s *Store) Read(ctx context.Context, key string) ([]byte, error) {
	s, key = s.route(key)
	if s.folder == nil {
		return s.bucket.ReadAll(ctx, s.prefix+key, maxRead)
	}
	data, err := s.folder.read(key)
	return data, describe(ctx, err, "read", key)
}

// maxRead bounds what is read whole: metadata, and files of deletes.
const maxRead = 2 << 30

// CopyRange writes length bytes of an object in a bucket, from offset, to w. It fails if the object has another size.
func (s *Store) CopyRange(ctx context.Context, w io.Writer, o remote.Object, offset, length int64) error {
	key := o.Key
	o.Key = s.prefix + key
	err := s.bucket.CopyRange(ctx, w, o, offset, length)
	if errors.Is(err, remote.ErrChanged) {
		return sqlerr.New(sqlerr.DataCorrupted, "object %q does not have the %d bytes that its table records", key, o.Size)
	}
	return err
}

// Write stores data under key, replacing any object there.
func (s *Store) Write(ctx context.Context, key string, data []byte) error {
	return describe(ctx, s.put(ctx, key, bytes.NewReader(data)), "write", key)
}

// Upload stores the content of a local file under key. The caller may remove the
// file afterwards but must not change it: a folder shares it by a hard link.
func (s *Store) Upload(ctx context.Context, key, localPath string) error {
	f, err := os.Open(localPath)
	if err == nil {
		defer f.Close()
		err = s.put(ctx, key, f)
	}
	if holder, _ := s.route(key); err == nil && holder.folder == nil && s.uploaded != nil {
		s.uploaded(ctx, key, localPath)
	}
	return describe(ctx, err, "write", key)
}

func (s *Store) put(ctx context.Context, key string, content io.ReadSeeker) error {
	if err := errors.Join(checkKey(key), ctx.Err()); err != nil {
		return err
	}
	if s, key = s.route(key); s.folder != nil {
		return s.folder.put(key, content)
	}
	return s.bucket.Put(ctx, s.prefix+key, content)
}

// Delete removes an object. It is no error if there is none.
func (s *Store) Delete(ctx context.Context, key string) error {
	s, key = s.route(key)
	err := checkKey(key)
	switch {
	case err != nil:
	case s.folder == nil:
		return s.bucket.Delete(ctx, s.prefix+key)
	default:
		err = s.folder.remove(key)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return describe(ctx, err, "delete", key)
}

// List yields the objects whose keys start with prefix, in no promised order. An error ends it.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		holder, within := s.route(prefix)
		list := holder.listBucket
		if holder.folder != nil {
			list = holder.folder.list
		}
		err := list(ctx, within, func(e Entry) bool {
			e.Key = prefix[:len(prefix)-len(within)] + e.Key
			return yield(e, nil)
		})
		if err != nil {
			yield(Entry{}, describe(ctx, err, "list", prefix))
		}
	}
}

func (s *Store) listBucket(ctx context.Context, prefix string, visit func(Entry) bool) error {
	for o, err := range s.bucket.List(ctx, s.prefix+prefix, true) {
		if err != nil || !visit(Entry{Key: strings.TrimPrefix(o.Key, s.prefix), Size: o.Size, Modified: o.Modified}) {
			return err
		}
	}
	return nil
}

// checkKey admits only keys that every driver stores under their own name.
func checkKey(key string) error {
	if !fs.ValidPath(key) || key == "." || strings.Contains(key, "../") || strings.ContainsFunc(key, unicode.IsControl) {
		return errors.New("the key is not a plain relative path")
	}
	return nil
}

func describe(ctx context.Context, err error, verb, key string) error {
	switch _, described := errors.AsType[*sqlerr.Error](err); {
	case err == nil || described:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case verb == "read" && errors.Is(err, fs.ErrNotExist):
		return remote.Missing(key)
	case errors.Is(err, syscall.ENOSPC):
		return sqlerr.New(sqlerr.DiskFull, "cannot %s object %q: the disk is full", verb, key)
	}
	return sqlerr.New(sqlerr.IOError, "cannot %s object %q: %v", verb, key, err)
}
