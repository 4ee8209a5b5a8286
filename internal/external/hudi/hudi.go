// Package hudi reads Apache Hudi's copy-on-write tables.
//
// A table is file groups, of which each write makes a new base file, and a timeline of those writes. A snapshot has
// each group's newest base file from a completed instant, less the groups that a replace commit has retired.
//
// The active timeline says which file each of its commits wrote. Older instants are archived, and as in Hudi's own readers
// any file from before the active timeline counts as committed. Hudi archives a replace commit only once its groups are gone.
// A file that the timeline calls for and the folder lacks is an error.
package hudi

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/lru"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	cacheBytes = 128 << 20

	metaFolder         = ".hoodie/"
	maxPropertiesBytes = 16 << 20
	maxTableVersion    = 9
	maxLayoutVersion   = 2
)

// Format is Hudi's [lake.Format].
type Format struct {
	commits  *lru.Cache[cacheKey, *commit]
	listings *lru.Cache[cacheKey, *listing]
}

type cacheKey struct{ credentials, url, version string }

// New returns the format, with empty caches.
func New() *Format {
	return &Format{lru.New[cacheKey, *commit](cacheBytes), lru.New[cacheKey, *listing](cacheBytes)}
}

// Name implements [lake.Format].
func (*Format) Name() string { return "hudi" }

// Locate implements [lake.Format].
func (*Format) Locate(ctx context.Context, folder lake.Place) (*lake.Entry, error) {
	// While Hudi replaces the file, only the backup is whole.
	for _, name := range []string{"hoodie.properties.backup", "hoodie.properties"} {
		content, err := folder.In(metaFolder+name).Read(ctx, maxPropertiesBytes)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if p := parseProperties(string(content)); p["hoodie.table.checksum"] != "" && p["hoodie.table.version"] != "" || !strings.HasSuffix(name, ".backup") {
			return &lake.Entry{State: p}, nil
		}
	}
	return nil, nil
}

// table is a table's timeline as it was listed at one time.
type table struct {
	format      *Format
	lake        *lake.Lake
	name        string
	folder      lake.Place
	credentials string
	properties  properties
	*timeline
}

// Open implements [lake.Format].
func (f *Format) Open(ctx context.Context, l *lake.Lake, e *lake.Entry) (_ lake.Table, err error) {
	t, located := &table{format: f, lake: l, name: e.String()}, e
	if _, known := e.State.(properties); !known && e.Folder != nil && e.Metadata == nil {
		if located, err = f.Locate(ctx, *e.Folder); err != nil {
			return nil, err
		}
	}
	if located != nil {
		t.properties, _ = located.State.(properties)
	}
	if t.properties == nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not the folder of a Hudi table", t.name)
	}
	t.folder, t.credentials = *e.Folder, e.Folder.Bucket.Pass().Identity()
	layout, err := t.check()
	if err != nil {
		return nil, err
	}
	folder := t.folder.In(metaFolder)
	if layout == maxLayoutVersion {
		folder = folder.In(cmp.Or(t.properties["hoodie.timeline.path"], "timeline")).Folder()
	}
	if t.timeline, err = listTimeline(ctx, folder); err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(t.completed, instant.mergesOnRead); at >= 0 {
		return nil, t.lacks("the action " + t.completed[at].action)
	}
	return t, nil
}

// onlyValues are the properties that change how a table is read, each with the one value that is understood besides none.
var onlyValues = [][2]string{
	{"hoodie.table.type", "COPY_ON_WRITE"},
	{"hoodie.table.format", "native"},
	{"hoodie.table.base.file.format", "PARQUET"},
	{"hoodie.table.ro.file.format", "PARQUET"},
	{"hoodie.table.multiple.base.file.formats.enable", "false"},
	{"hoodie.datasource.write.drop.partition.columns", "false"},
	{"hoodie.bootstrap.base.path", ""},
}

// check refuses a table that would be misread, and returns its timeline's layout.
func (t *table) check() (layout int, _ error) {
	if t.properties["hoodie.table.name"] == "" {
		return 0, t.damaged("its hoodie.properties has no hoodie.table.name")
	}
	stated := cmp.Or(t.properties["hoodie.table.version"], "0")
	version, err := strconv.Atoi(stated)
	if err != nil || version < 0 || version > maxTableVersion {
		return 0, t.lacks("Hudi's table version " + strconv.Quote(stated))
	}
	const firstWithNewLayout = 8
	if stated = t.properties["hoodie.timeline.layout.version"]; stated == "" && version >= firstWithNewLayout {
		layout = maxLayoutVersion
	} else if layout, err = strconv.Atoi(cmp.Or(stated, "0")); err != nil || layout < 0 || layout > maxLayoutVersion {
		return 0, t.lacks("Hudi's timeline layout " + strconv.Quote(stated))
	}
	for _, only := range onlyValues {
		if value := t.properties[only[0]]; value != "" && !strings.EqualFold(value, only[1]) {
			return 0, t.lacks(only[0] + " = " + strconv.Quote(value))
		}
	}
	return layout, nil
}

func (t *table) lacks(feature string) error {
	return sqlerr.Unsupported("%.300s, which table %q has,", feature, t.name)
}

func (t *table) damaged(why string) error {
	return sqlerr.New(sqlerr.DataCorrupted, "the Hudi table %q cannot be read: %.400s", t.name, why)
}
