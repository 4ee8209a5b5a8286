package reach

import (
	"context"
	"io"
	"iter"
	"os"
	"path"
	"strings"

	"github.com/tarn-db/tarn/internal/storage/remote"
)

// Object is one version of an object or a file.
type Object = remote.Object

// ErrChanged is matched by the failure to read a version that has been replaced.
var ErrChanged = remote.ErrChanged

// Reader reads one version of an object. Only ReadAt is safe for concurrent use.
type Reader interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// store is folders, or a cloud's bucket.
type store interface {
	List(ctx context.Context, prefix string, deep bool) iter.Seq2[Object, error]
	Stat(ctx context.Context, key string) (Object, error)
	ReadAll(ctx context.Context, key string, limit int64) ([]byte, error)
	CopyRange(ctx context.Context, w io.Writer, o Object, offset, length int64) error
	Put(ctx context.Context, key string, content io.ReadSeeker) error
	Create(ctx context.Context, key string, content io.ReadSeeker) error
	Delete(ctx context.Context, key string) error
	open(ctx context.Context, o Object) (Reader, error)
}

type cloud struct{ *remote.Bucket }

func (c cloud) open(ctx context.Context, o Object) (Reader, error) { return c.NewReader(ctx, o), nil }

// Bucket is the objects that some credentials may reach in one bucket, or the files of the allowed folders.
// Keys are whole, not relative to the location that opened it. It holds nothing that must be closed.
//
// A failure is a *sqlerr.Error or the cause of a canceled context. That to find an object matches fs.ErrNotExist.
type Bucket struct {
	pass  *Pass
	store store

	gate        *Gate // Nil on a compute node.
	credentials *Credentials
}

// Location is the place for which the bucket was opened.
func (b *Bucket) Location() Location { return b.pass.Location }

// URL is the name by which other engines know an object.
func (b *Bucket) URL(key string) string { return b.pass.Location.At(key).URL() }

// Pass is the form in which the bucket travels.
func (b *Bucket) Pass() *Pass { return b.pass }

// IsLocal reports whether the objects are files.
func (b *Bucket) IsLocal() bool { return b.pass.Location.Scheme == File }

// Check refuses a key that may not be reached. Every other method does so too.
func (b *Bucket) Check(key string) error {
	if b.IsLocal() {
		_, _, err := b.pass.Folders.resolve(key)
		return err
	}
	return b.checkRemote(key)
}

// checkRemote leaves files to their store, which checks each as it opens it.
func (b *Bucket) checkRemote(key string) error {
	if !b.IsLocal() && !b.pass.admits(key) {
		return denied(b.URL(key))
	}
	return nil
}

// Resolve returns the bucket and key of a URL that was found in one of b's objects. A name with neither a scheme
// nor a first slash is relative to b's location. Credentials stay with their endpoint, and a remote object cannot name a file.
func (b *Bucket) Resolve(ctx context.Context, url string) (_ *Bucket, key string, _ error) {
	here := b.pass.Location
	if scheme, _, ok := strings.Cut(url, ":/"); !strings.HasPrefix(url, "/") && (!ok || strings.Contains(scheme, "/")) {
		key = strings.TrimPrefix(path.Join("/", here.Key, url), "/")
		return b, key, b.Check(key)
	}
	l, err := Parse(url)
	if err != nil {
		return nil, "", err
	}
	if l.Scheme == here.Scheme && l.Endpoint == "" {
		l.Endpoint = b.pass.Remote.Endpoint
	}
	if sameBucket(l, here) && (l.Endpoint == b.pass.Remote.Endpoint || l.Endpoint == here.Endpoint) && (l.Account == "" || l.Account == b.pass.Remote.Account) {
		return b, l.Key, b.Check(l.Key)
	}
	if b.gate == nil || !b.IsLocal() && l.Scheme != here.Scheme {
		return nil, "", denied(l.String())
	}
	other, err := b.gate.Open(ctx, l, b.credentials)
	return other, l.Key, err
}

// List yields the objects whose keys start with prefix, in no promised order. An error ends it.
func (b *Bucket) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return b.admitted(prefix, "", b.store.List(ctx, prefix, true))
}

// ListFolder is List, but yields one [Object.IsFolder] for all the keys with the same text up to a further slash.
func (b *Bucket) ListFolder(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return b.admitted(prefix, "", b.store.List(ctx, prefix, false))
}

// ListFolderAfter is ListFolder for the keys that sort after one. Most stores then spend nothing on the others.
func (b *Bucket) ListFolderAfter(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	if c, isCloud := b.store.(cloud); isCloud {
		return b.admitted(prefix, after, c.ListFrom(ctx, prefix, after))
	}
	return b.admitted(prefix, after, b.store.List(ctx, prefix, false))
}

// admitted yields what may be seen of a listing, which it begins only if the prefix may be.
func (b *Bucket) admitted(prefix, after string, listing iter.Seq2[Object, error]) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if err := b.checkRemote(prefix); err != nil {
			yield(Object{}, err)
			return
		}
		for o, err := range listing {
			if (err != nil || o.Key > after && (b.IsLocal() || b.pass.admits(o.Key))) && !yield(o, err) {
				return
			}
		}
	}
}

// Stat describes the current version of an object.
func (b *Bucket) Stat(ctx context.Context, key string) (Object, error) {
	if err := b.checkRemote(key); err != nil {
		return Object{}, err
	}
	return b.store.Stat(ctx, key)
}

// ReadAll returns the content of an object. It fails with 54000 past limit bytes.
func (b *Bucket) ReadAll(ctx context.Context, key string, limit int64) ([]byte, error) {
	if err := b.checkRemote(key); err != nil {
		return nil, err
	}
	return b.store.ReadAll(ctx, key, limit)
}

// Open returns a reader of an object that List or Stat gave, or whose key and size are known. It is valid while ctx is.
func (b *Bucket) Open(ctx context.Context, o Object) (Reader, error) {
	if err := b.checkRemote(o.Key); err != nil {
		return nil, err
	}
	return b.store.open(ctx, o)
}

// OpenFile is Open for a local bucket. The file stays the one that was checked, whatever happens to its name.
// It is returned with its version.
func (b *Bucket) OpenFile(o Object) (*os.File, Object, error) { return b.pass.Folders.openVersion(o) }

// CopyRange writes length bytes of an object, from offset, to w.
func (b *Bucket) CopyRange(ctx context.Context, w io.Writer, o Object, offset, length int64) error {
	if err := b.checkRemote(o.Key); err != nil {
		return err
	}
	return b.store.CopyRange(ctx, w, o, offset, length)
}

// Put stores all of content under key, atomically and durably, replacing any object there.
func (b *Bucket) Put(ctx context.Context, key string, content io.ReadSeeker) error {
	if err := b.checkRemote(key); err != nil {
		return err
	}
	return b.store.Put(ctx, key, content)
}

// Create is Put, but fails with fs.ErrExist if another has written the key. After any other failure the object may exist.
func (b *Bucket) Create(ctx context.Context, key string, content io.ReadSeeker) error {
	if err := b.checkRemote(key); err != nil {
		return err
	}
	return b.store.Create(ctx, key, content)
}

// Delete removes an object. It is no error if there is none.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	if err := b.checkRemote(key); err != nil {
		return err
	}
	return b.store.Delete(ctx, key)
}
