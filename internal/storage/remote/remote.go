// Package remote reads and writes a bucket of S3, Azure Blob Storage or Google Cloud Storage.
//
// A request that stalls, is cut off or meets a busy service is tried again a bounded
// number of times, and a read resumes where it stopped. So a call gives all its bytes,
// from one version of the object, or fails. No redirect is followed, and no error
// repeats a URL, which may hold a token. A failure is a *sqlerr.Error or the cause of a
// canceled context; it matches [fs.ErrNotExist] or [fs.ErrExist] where that is the reason.
//
// The services' SDKs are in package clouds, which only the program links.
// A Bucket is safe for concurrent use, and holds nothing that must be closed.
package remote

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"strings"
	"time"

	"gocloud.dev/blob"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The services, by their URL schemes.
const (
	S3    = "s3"
	Azure = "az"
	GCS   = "gs"
)

// Config says where a bucket is and who asks. It holds secrets.
type Config struct {
	Scheme   string `json:"scheme"`
	Endpoint string `json:"endpoint,omitempty"` // A URL; empty for the provider's own.
	Region   string `json:"region,omitempty"`
	Account  string `json:"account,omitempty"` // Azure's.
	Bucket   string `json:"bucket"`
	Keys     Keys   `json:"keys,omitzero"`
	// Ambient takes the process's own credentials, wherever the SDK finds them, in place of Keys.
	Ambient bool `json:"-"`
	// Timeout is how long a request may make no progress; 0 for [DefaultTimeout].
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Keys prove who asks. The zero value is nobody, as for a public bucket.
type Keys struct {
	User     string `json:"user,omitempty"`     // An access key's id, an account, or a client's e-mail address.
	Password string `json:"password,omitempty"` // A secret key, an account key or SAS token, or a private key.
	Token    string `json:"token,omitempty"`    // A session token, or an OAuth token for GCS.
	Role     Role   `json:"role,omitzero"`
}

// Role is an AWS role, which is assumed with the keys beside it or else as the process.
type Role struct {
	ARN        string        `json:"arn,omitempty"`
	ExternalID string        `json:"externalId,omitempty"`
	Duration   time.Duration `json:"duration,omitempty"`
}

// Driver is what differs between the services.
type Driver interface {
	// Open makes every request through the client.
	Open(context.Context, Config, *http.Client) (*blob.Bucket, error)
	// Version returns the ETag of a listed object, of attributes or of a reader, given its As method.
	Version(as func(any) bool) string
	// Refusal returns the HTTP status and the service's code in an error, or 0 if the service gave no answer.
	Refusal(error) (status int, code string)
}

var drivers = map[string]Driver{}

// Register makes a scheme work. It is called during initialisation.
func Register(scheme string, d Driver) { drivers[scheme] = d }

// Bucket is a set of objects.
type Bucket struct {
	blobs  *blob.Bucket
	driver Driver
}

// Object is one version of an object.
type Object struct {
	Key  string `json:"key"`
	Size int64  `json:"size"`
	// ETag changes with the content. A read of an Object that has none takes any version of the right size.
	ETag     string    `json:"etag,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
}

// IsFolder reports whether o stands for the keys that start with its own.
func (o Object) IsFolder() bool { return strings.HasSuffix(o.Key, "/") }

// Open returns a bucket. It does not check that the bucket exists.
func Open(ctx context.Context, c Config) (*Bucket, error) {
	b := &Bucket{driver: drivers[c.Scheme]}
	if b.driver == nil {
		return nil, sqlerr.Unsupported("an object store with the scheme %q", c.Scheme)
	}
	err := b.retry(ctx, func() (err error) {
		b.blobs, err = b.driver.Open(ctx, c, Client(c.Timeout))
		return err
	})
	if err != nil {
		return nil, b.describe(ctx, err, "open bucket", c.Bucket)
	}
	return b, nil
}

// Stat describes the current version of an object.
func (b *Bucket) Stat(ctx context.Context, key string) (Object, error) {
	a, err := b.attributes(ctx, key)
	if err != nil {
		return Object{}, b.describe(ctx, err, "read object", key)
	}
	return Object{Key: key, Size: a.Size, ETag: b.driver.Version(a.As), Modified: a.ModTime}, nil
}

func (b *Bucket) attributes(ctx context.Context, key string) (a *blob.Attributes, err error) {
	err = b.retry(ctx, func() error {
		a, err = b.blobs.Attributes(ctx, key)
		return err
	})
	return a, err
}

const pageSize = 1000

// List yields the objects whose keys start with prefix. Unless it is deep, one folder
// stands for all those with the same text up to a further slash. An error ends it.
func (b *Bucket) List(ctx context.Context, prefix string, deep bool) iter.Seq2[Object, error] {
	options := &blob.ListOptions{Prefix: prefix}
	if !deep {
		options.Delimiter = "/"
	}
	return b.list(ctx, options)
}

// Skipper is a [Driver] whose service can start a listing in the middle.
type Skipper interface {
	// SkipTo makes a listing's request, given its As method, leave out the keys that sort before one.
	SkipTo(as func(any) bool, key string)
}

// ListFrom is a List that is not deep, and may leave out the keys that do not sort after one.
func (b *Bucket) ListFrom(ctx context.Context, prefix, key string) iter.Seq2[Object, error] {
	return b.list(ctx, &blob.ListOptions{Prefix: prefix, Delimiter: "/", BeforeList: func(as func(any) bool) error {
		if skipper, ok := b.driver.(Skipper); ok {
			skipper.SkipTo(as, key)
		}
		return nil
	}})
}

func (b *Bucket) list(ctx context.Context, options *blob.ListOptions) iter.Seq2[Object, error] {
	prefix := options.Prefix
	return func(yield func(Object, error) bool) {
		for token := blob.FirstPageToken; len(token) > 0; {
			var page []*blob.ListObject
			var next []byte
			err := b.retry(ctx, func() (err error) {
				page, next, err = b.blobs.ListPage(ctx, token, pageSize, options)
				if err == nil && bytes.Equal(next, token) {
					return sqlerr.New(sqlerr.IOError, "cannot list %q: the object store gives the same page again", prefix)
				}
				return err
			})
			if err != nil {
				yield(Object{}, b.describe(ctx, err, "list", prefix))
				return
			}
			for _, listed := range page {
				o := Object{Key: listed.Key}
				if !listed.IsDir {
					if o.IsFolder() { // An empty object with which a console marks a folder.
						continue
					}
					o.Size, o.ETag, o.Modified = listed.Size, b.driver.Version(listed.As), listed.ModTime
				}
				if !yield(o, nil) {
					return
				}
			}
			token = next
		}
	}
}

const (
	partSize      = 8 << 20
	maxParts      = 10_000
	parallelParts = 4
	// writeMark is the metadata by which a writer knows its own object.
	writeMark = "tarnwrite"
)

// Put stores all of content under key, in parts if it is large.
func (b *Bucket) Put(ctx context.Context, key string, content io.ReadSeeker) error {
	return b.describe(ctx, b.upload(ctx, key, content, blob.WriterOptions{}), "write object", key)
}

// Create is Put, but fails with [fs.ErrExist] if another has written the key. After any other failure the object may exist.
func (b *Bucket) Create(ctx context.Context, key string, content io.ReadSeeker) error {
	mark := rand.Text()
	err := b.upload(ctx, key, content, blob.WriterOptions{IfNotExist: true, Metadata: map[string]string{writeMark: mark}})
	if status, _ := b.driver.Refusal(err); status == http.StatusPreconditionFailed || status == http.StatusConflict {
		// The object is ours if an earlier try succeeded and its answer was lost.
		var a *blob.Attributes
		if a, err = b.attributes(ctx, key); err == nil && a.Metadata[writeMark] != mark {
			return Exists(key)
		}
	}
	return b.describe(ctx, err, "write object", key)
}

func (b *Bucket) upload(ctx context.Context, key string, content io.ReadSeeker, options blob.WriterOptions) error {
	size, err := content.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	options.ContentType, options.MaxConcurrency = "application/octet-stream", parallelParts
	options.BufferSize = int(min(size+1, max(partSize, size/maxParts+1)))
	return b.retry(ctx, func() error {
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return b.blobs.Upload(ctx, key, content, &options)
	})
}

// Delete removes an object. It is no error if there is none.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	err := b.retry(ctx, func() error { return b.blobs.Delete(ctx, key) })
	if status, _ := b.driver.Refusal(err); status == http.StatusNotFound {
		return nil
	}
	return b.describe(ctx, err, "delete object", key)
}

// ErrChanged is matched by the failure to read a version that has been replaced.
var ErrChanged = errors.New("the object has changed")

// reasoned is a client's error that also matches a reason for programs.
type reasoned struct {
	err    *sqlerr.Error
	reason error
}

func (r reasoned) Error() string   { return r.err.Message }
func (r reasoned) Unwrap() []error { return []error{r.err, r.reason} }

// Missing is the error for a key that has no object.
func Missing(key string) error {
	return reasoned{sqlerr.New(sqlerr.IOError, "there is no object %q", key), fs.ErrNotExist}
}

// Exists is the error for a key that must be free.
func Exists(key string) error {
	return reasoned{sqlerr.New(sqlerr.DuplicateObject, "object %q already exists", key), fs.ErrExist}
}

// Changed is the error for an object that is no longer the version wanted.
func Changed(key string) error {
	return reasoned{sqlerr.New(sqlerr.IOError, "object %q is not the size or version that was listed", key).
		WithHint("If it has just been replaced, run the statement again."), ErrChanged}
}
