package lake

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/reach"
)

// Parallel bounds the requests that one statement has under way to a store or a catalog.
const Parallel = 16

// Storage is the files that a datalake may reach.
type Storage struct {
	Gate        *reach.Gate
	Credentials *reach.Credentials
	Region      string
	// Root is the datalake's storage_location, or nil. URLs take their endpoint from it.
	Root *Place
}

// Resolve returns the place that a catalog or an option names, if the gate allows it.
func (s *Storage) Resolve(ctx context.Context, url string) (Place, error) {
	l, err := reach.Parse(url)
	if err != nil {
		return Place{}, err
	}
	if s.Root != nil {
		return s.Root.Resolve(ctx, url)
	}
	l.Region = cmp.Or(l.Region, s.Region)
	bucket, err := s.Gate.Open(ctx, l, s.Credentials)
	return Place{bucket, l.Key}, err
}

// Place is a file, or a folder if its key ends in a slash.
type Place struct {
	Bucket *reach.Bucket
	Key    string
}

// Resolve returns the place of a URL that was found in a file at p.
func (p Place) Resolve(ctx context.Context, url string) (Place, error) {
	bucket, key, err := p.Bucket.Resolve(ctx, url)
	return Place{bucket, key}, err
}

// Folder returns p as a folder.
func (p Place) Folder() Place {
	if p.Key != "" && !strings.HasSuffix(p.Key, "/") {
		p.Key += "/"
	}
	return p
}

// Parent returns the folder that p is in.
func (p Place) Parent() Place {
	p.Key, _ = path.Split(strings.TrimSuffix(p.Key, "/"))
	return p
}

// Name is the last part of the key.
func (p Place) Name() string { return path.Base(p.Key) }

// In returns a place within the folder p.
func (p Place) In(name string) Place { return Place{p.Bucket, p.Key + name} }

// Holds reports whether other is within the folder p.
func (p Place) Holds(other Place) bool {
	here, there := p.Bucket.Location(), other.Bucket.Location()
	return here.Scheme == there.Scheme && here.Bucket == there.Bucket && strings.HasPrefix(other.Key, p.Key)
}

// URL is the name by which other engines know the place.
func (p Place) URL() string { return p.Bucket.URL(p.Key) }

// Read returns a file's content, which may be at most limit bytes.
func (p Place) Read(ctx context.Context, limit int64) ([]byte, error) {
	return p.Bucket.ReadAll(ctx, p.Key, limit)
}

// Put stores a file, in place of any that is there.
func (p Place) Put(ctx context.Context, content []byte) error {
	return p.Bucket.Put(ctx, p.Key, bytes.NewReader(content))
}

// Create stores a file, or fails with fs.ErrExist. After any other failure the file may exist.
func (p Place) Create(ctx context.Context, content []byte) error {
	return p.Bucket.Create(ctx, p.Key, bytes.NewReader(content))
}

// Delete removes a file, if it is there.
func (p Place) Delete(ctx context.Context) error { return p.Bucket.Delete(ctx, p.Key) }

// Prune removes a folder of a file system if it is empty. An object store has no empty ones.
func (p Place) Prune(ctx context.Context) {
	if p.Bucket.IsLocal() {
		_ = p.Bucket.Delete(ctx, strings.TrimSuffix(p.Key, "/")) // It fails if there is anything in it.
	}
}

// Each calls do for 0 to n-1, several at once, and stops at the first failure.
func Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(Parallel)
	for i := 0; i < n && inner.Err() == nil; i++ {
		group.Go(func() error { return do(inner, i) })
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}
