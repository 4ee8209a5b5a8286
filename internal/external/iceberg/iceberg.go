// Package iceberg reads and writes other engines' Iceberg tables, of format versions 1 and 2.
//
// A scan reads the snapshot's manifest list, leaves out the manifests whose partitions cannot match, and reads the
// rest in parallel. Metadata and manifests never change, so they are cached, apart for each set of credentials.
//
// Writes are copy-on-write. A commit that another writer beats is made again on top of that writer's,
// unless the two have changed the same files. So an INSERT never conflicts, and UPDATE and DELETE have snapshot isolation.
package iceberg

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/external/iceberg/metadata"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/lru"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	cacheBytes = 256 << 20
	// parsedGrowth is about how many times larger metadata is in memory than as text.
	parsedGrowth = 4

	metadataFolder = "metadata/"
	hintName       = "version-hint.text"
)

// Format is Iceberg's [lake.Format].
type Format struct{ cache *lru.Cache[cacheKey, any] }

type cacheKey struct{ credentials, url, version string }

// New returns the format, with empty caches.
func New() *Format { return &Format{lru.New[cacheKey, any](cacheBytes)} }

// Name implements [lake.Format].
func (*Format) Name() string { return "iceberg" }

// metadataName matches the names that a folder gives to its metadata files, v1, and those that catalogs do, 00001-uuid.
var metadataName = regexp.MustCompile(`^(?:v(\d{1,18})|(\d{1,18})-[^.]+)(?:\.gz)?\.metadata\.json(?:\.gz)?$`)

// versionOf returns a metadata file's number, or -1. Own says that the folder is the table's catalog.
func versionOf(key string) (version int64, own bool) {
	match := metadataName.FindStringSubmatch(path.Base(key))
	if match == nil {
		return -1, false
	}
	version, _ = strconv.ParseInt(match[1]+match[2], 10, 64) // It has at most 18 digits.
	return version, match[1] != ""
}

// Locate implements [lake.Format]. It goes by a listing, since a hint may be stale.
func (*Format) Locate(ctx context.Context, folder lake.Place) (*lake.Entry, error) {
	for _, start := range []string{"v", ""} {
		newest, err := newestMetadata(ctx, folder.In(metadataFolder+start))
		switch {
		case err != nil:
			return nil, err
		case len(newest) > 1:
			return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the folder %s does not tell which metadata is current", folder.URL()).
				WithDetail("%s and %s have the same number.", path.Base(newest[0].Key), path.Base(newest[1].Key)).
				WithHint("Use the table's catalog, or name the file with catalog_type('metadata').")
		case len(newest) == 1:
			return &lake.Entry{Metadata: &lake.Place{Bucket: folder.Bucket, Key: newest[0].Key}, ETag: newest[0].ETag}, nil
		}
	}
	return nil, nil
}

func newestMetadata(ctx context.Context, prefix lake.Place) (newest []reach.Object, _ error) {
	var highest int64
	for o, err := range prefix.Bucket.ListFolder(ctx, prefix.Key) {
		if err != nil {
			return nil, err
		}
		if version, _ := versionOf(o.Key); version > highest {
			highest, newest = version, []reach.Object{o}
		} else if version == highest {
			newest = append(newest, o)
		}
	}
	return newest, nil
}

// table is one version of a table's metadata, and the way to its files.
type table struct {
	format *Format
	lake   *lake.Lake
	entry  *lake.Entry
	meta   *metadata.Table

	// URLs that start with location are in folder.
	folder   lake.Place
	location string
	moved    bool // The metadata was found in another folder than the one that it names.
	// credentials tells this table's from any others with which its files may have been cached.
	credentials string
}

// Open implements [lake.Format].
func (f *Format) Open(ctx context.Context, l *lake.Lake, e *lake.Entry) (lake.Table, error) {
	return f.open(ctx, l, e)
}

func (f *Format) open(ctx context.Context, l *lake.Lake, e *lake.Entry) (_ *table, err error) {
	t := &table{format: f, lake: l, entry: e}
	if t.meta, err = f.readMetadata(ctx, e); err != nil {
		return nil, err
	}
	t.location = strings.TrimSuffix(t.meta.Location, "/") + "/"
	if e.Folder != nil && t.meta.Properties[metadataPathProperty] == "" {
		stated, err := reach.Parse(t.location)
		t.folder, t.moved = *e.Folder, err != nil || stated.Key != e.Folder.Key || stated.Bucket != e.Folder.Bucket.Location().Bucket
	} else if t.folder, err = l.Storage.Resolve(ctx, t.location); err != nil {
		return nil, err
	}
	t.credentials = t.folder.Bucket.Pass().Identity()
	return t, nil
}

// reload returns the table as it is now.
func (t *table) reload(ctx context.Context) (*table, error) {
	e, err := t.lake.Catalog.Find(ctx, t.entry.Name)
	if err != nil {
		return nil, err
	} else if e == nil {
		return nil, lake.Conflict(t.entry.Name, "It has been dropped.")
	}
	now, err := t.format.open(ctx, t.lake, e)
	if err == nil && now.meta.UUID != t.meta.UUID {
		return nil, lake.Conflict(t.entry.Name, "It has been dropped and made again.")
	}
	return now, err
}

func (f *Format) readMetadata(ctx context.Context, e *lake.Entry) (*metadata.Table, error) {
	var key cacheKey
	switch {
	case e.Document != nil:
		key.version = fmt.Sprintf("%x", sha256.Sum256(e.Document))
	case e.Metadata == nil:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not an Iceberg table", e.String())
	default:
		key = cacheKey{e.Metadata.Bucket.Pass().Identity(), e.Metadata.URL(), e.ETag}
	}
	return cached(f, key, func() (_ *metadata.Table, size int64, err error) {
		document, name := e.Document, "the metadata of table "+e.String()
		if document == nil {
			if document, err = e.Metadata.Read(ctx, metadata.MaxBytes); err != nil {
				return nil, 0, err
			}
			name = e.Metadata.URL()
		}
		parsed, err := metadata.Parse(document)
		if err != nil {
			return nil, 0, damaged(name, err)
		}
		return parsed, int64(parsed.Size()) * parsedGrowth, nil
	})
}

func cached[T any](f *Format, key cacheKey, load func() (T, int64, error)) (T, error) {
	if known, ok := f.cache.Get(key); ok {
		if value, ok := known.(T); ok {
			return value, nil
		}
	}
	value, size, err := load()
	if err == nil {
		f.cache.Put(key, value, size)
	}
	return value, err
}

// damaged explains a failure to decode a file, unless that has its own SQLSTATE.
func damaged(name string, cause error) error {
	if _, explained := errors.AsType[*sqlerr.Error](cause); explained {
		return cause
	}
	return sqlerr.New(sqlerr.DataCorrupted, "%s cannot be read: %.300q", name, cause.Error())
}

// resolve returns the place of a URL in the table's metadata. Its bucket checks the key again whenever it is used.
func (t *table) resolve(ctx context.Context, url string) (lake.Place, error) {
	if rest, inside := strings.CutPrefix(strings.TrimPrefix(url, "./"), strings.TrimPrefix(t.location, "./")); inside && !strings.Contains(rest, "..") {
		return t.folder.In(rest), nil
	}
	if _, err := reach.Parse(url); err != nil {
		return lake.Place{}, sqlerr.Unsupported("the location %.200q, in table %q,", url, t.entry.String())
	}
	return t.folder.Resolve(ctx, url)
}

// Unmark implements [lake.Maker]. The current metadata file is kept, under a name that Locate passes over.
func (*Format) Unmark(ctx context.Context, e *lake.Entry) error {
	if _, own := versionOf(e.Metadata.Key); !own {
		return errOthersTable(e.Name)
	}
	folder := e.Metadata.Parent()
	document, err := e.Metadata.Read(ctx, metadata.MaxBytes)
	if err != nil {
		return err
	}
	if err := keptMetadata(folder, document).Put(ctx, document); err != nil {
		return err
	}
	var older []lake.Place
	for o, err := range folder.Bucket.ListFolder(ctx, folder.Key) {
		if err != nil {
			return err
		}
		if version, _ := versionOf(o.Key); version >= 0 && o.Key != e.Metadata.Key || path.Base(o.Key) == hintName {
			older = append(older, lake.Place{Bucket: folder.Bucket, Key: o.Key})
		}
	}
	// The newest goes last, so that nobody takes an older one for the table.
	if err := lake.Each(ctx, len(older), func(ctx context.Context, i int) error { return older[i].Delete(ctx) }); err != nil {
		return err
	}
	return e.Metadata.Delete(ctx)
}

func keptMetadata(folder lake.Place, document []byte) lake.Place {
	return folder.In(fmt.Sprintf("dropped-%.16x.metadata.json", sha256.Sum256(document)))
}

func errOthersTable(name lake.Name) error {
	return sqlerr.Unsupported("changing table %q through its folder", name.String()).
		WithDetail("The names of its metadata files show that another catalog keeps it, which would not see the change.").
		WithHint("Use a datalake with that catalog.")
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }
