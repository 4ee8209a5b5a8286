// Package fetch turns objects into local files that hold what a scan needs of them.
//
// Of a Parquet object it fetches the footer, and then only the wanted columns of a run of row
// groups, in parallel ranges. They make an *excerpt*: a Parquet file of its own, with the object's
// schema and no holes. Every other column of it leads to bytes that no reader accepts, so a
// scan that reads more than it asked for fails, and cannot see zeros or NULLs.
//
// Files in the cache never change. A need that no excerpt meets gets a new one, into which the
// bytes already here are copied. Only whole objects of Tarn's own store outlive the process; a
// user's are kept by version and by the credentials that read them. A user's file in a folder
// that workers may read is not copied, but held open.
//
// A Fetcher is safe for concurrent use.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tarn-db/tarn/internal/lru"
	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

const (
	parallelObjects  = 32 // Of one call.
	parallelRequests = 96 // Of the node.
	// smallObject is fetched whole: a second round trip would cost more than all of it.
	smallObject  = 256 << 10
	footerMemory = 64 << 20
)

// Source is where objects come from.
type Source struct {
	copyRange func(ctx context.Context, w io.Writer, o remote.Object, offset, length int64) error
	bucket    *reach.Bucket // Nil for Tarn's own store.
	identity  string
}

// Own is Tarn's object store, in which a key never gets other content.
func Own(store *objstore.Store) Source { return Source{copyRange: store.CopyRange} }

// Outside is a user's bucket.
func Outside(b *reach.Bucket) Source {
	return Source{copyRange: b.CopyRange, bucket: b, identity: b.Pass().Identity()}
}

// Need is what a scan reads of an object. The zero value is all of it, in any format.
type Need struct {
	// Some says that the object is Parquet, of which only the top-level columns with one of these ids or names, in any letter case, are read.
	Some   bool
	Fields []int32
	Names  []string
	// Groups, unless it is nil, reports whether a row group may hold wanted rows. The file may have others too.
	Groups func(footer *metadata.FileMetaData, group int) bool
}

// Request asks for a file.
type Request struct {
	Source Source
	Object remote.Object
	Need   Need
}

// key is the whole object's in the cache.
func (r *Request) key() string {
	if r.Source.bucket == nil {
		return r.Object.Key
	}
	return fmt.Sprintf("\x00%s %d %q %s", r.Source.identity, r.Object.Size, r.Object.ETag, r.Object.Key)
}

// File is a local file in use. Its name is a generated one, which no other content ever has.
type File struct {
	Path string
	// FirstRow is the position in the object of the file's first row.
	FirstRow int64
	// Needed is about how many of the object's bytes the scan reads.
	Needed int64
	Held
}

// Held is an entry of the cache, or a user's file that is kept open.
type Held interface {
	// Check returns an error if the content has changed.
	Check() error
	// Discard keeps the content from being used again. The caller must still release it.
	Discard()
	// Release ends the use of the file. Call it once.
	Release()
}

// Fetcher fills a cache.
type Fetcher struct {
	cache    *cache.Cache
	pins     *pins
	requests *semaphore.Weighted
	meeting  sync.Mutex // Makes all who meet an object at once share one entry of known.
	known    *lru.Cache[string, *parquetObject]
}

// New returns a fetcher. Workers can read the folder of links, and those that are shared.
func New(c *cache.Cache, links string, shared []string) *Fetcher {
	return &Fetcher{
		cache: c, pins: newPins(links, shared),
		requests: semaphore.NewWeighted(parallelRequests), known: lru.New[string, *parquetObject](footerMemory),
	}
}

// All returns a file for each request, or none.
func (f *Fetcher) All(ctx context.Context, requests []Request) ([]*File, error) {
	files := make([]*File, len(requests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelObjects)
	for i := 0; i < len(requests) && ctx.Err() == nil; i++ {
		group.Go(func() (err error) {
			if files[i], err = f.one(ctx, requests[i]); errors.Is(err, syscall.ENOENT) { // The cache's folder was deleted under the fetch.
				files[i], err = f.one(ctx, requests[i])
			}
			return err
		})
	}
	canceled := context.Cause(ctx)
	err := group.Wait()
	if err == nil && canceled == nil {
		return files, nil
	}
	for _, file := range files {
		if file != nil {
			file.Release()
		}
	}
	if err == nil {
		err = canceled
	}
	return nil, err
}

func (f *Fetcher) one(ctx context.Context, r Request) (file *File, err error) {
	switch b := r.Source.bucket; {
	case b == nil:
	case b.IsLocal():
		if file, r.Object, err = f.pins.hold(b, r.Object); file != nil || err != nil {
			return file, err
		}
	default:
		if err := b.Check(r.Object.Key); err != nil { // A hit would not ask.
			return nil, err
		}
	}
	if whole := f.cache.Find(r.key()); whole != nil {
		return &File{Path: whole.Path, Needed: r.Object.Size, Held: whole}, nil
	}
	if !r.Need.Some || r.Object.Size <= smallObject {
		return f.whole(ctx, &r)
	}
	p, err := f.describe(ctx, &r)
	if err != nil {
		return nil, err
	}
	return f.excerpt(ctx, &r, p)
}

// whole takes the place of the object's excerpts.
func (f *Fetcher) whole(ctx context.Context, r *Request) (*File, error) {
	p, _ := f.known.Get(r.key())
	file, err := f.cache.Object(ctx, cache.Copy{Key: r.key(), Size: r.Object.Size, Transient: r.Source.bucket != nil}, func(out *os.File) error {
		return f.fill(ctx, r, p, out, []extent{{length: r.Object.Size}})
	})
	if err != nil {
		return nil, err
	}
	if p != nil {
		p.replace(f.cache, func(*excerpt) bool { return true }, nil)
	}
	return &File{Path: file.Path, Needed: r.Object.Size, Held: file}, nil
}

// Keep copies into the cache a file that has just become an object of Tarn's own, if that displaces nothing.
func (f *Fetcher) Keep(ctx context.Context, key, path string) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil || !f.cache.Fits(info.Size()) {
		return err
	}
	file, err := f.cache.Object(ctx, cache.Copy{Key: key, Size: info.Size()}, func(out *os.File) error {
		_, err := io.Copy(out, in)
		return err
	})
	if err == nil {
		file.Release()
	}
	return err
}
