// Package delta reads Delta Lake tables, and appends to them.
//
// A version's state is a checkpoint and the commits after it, of which none may be missing. The newest state that was
// read is cached, apart for each set of credentials, and a later statement applies only the commits that have come since.
//
// An append is the next commit file, made only if it is absent. One that another writer
// beats is made again after that writer's, unless the table's definition has changed.
package delta

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/lru"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const cacheBytes = 512 << 20

// Format is Delta Lake's [lake.Format].
type Format struct{ states *lru.Cache[cacheKey, *state] }

type cacheKey struct {
	credentials, url string
	past             bool // Time travel has a place of its own, so that it does not push out the present.
}

// New returns the format, with an empty cache.
func New() *Format { return &Format{lru.New[cacheKey, *state](cacheBytes)} }

// Name implements [lake.Format].
func (*Format) Name() string { return "deltalake" }

// Locate implements [lake.Format].
func (*Format) Locate(ctx context.Context, folder lake.Place) (*lake.Entry, error) {
	log, err := listRecent(ctx, folder.In(logFolder))
	if err != nil || log.latest < 0 {
		return nil, err
	}
	return &lake.Entry{State: log}, nil
}

// table is a table's log as it was listed at one time.
type table struct {
	format *Format
	lake   *lake.Lake
	name   lake.Name
	folder lake.Place
	log    *logFiles
}

// Open implements [lake.Format].
func (f *Format) Open(ctx context.Context, l *lake.Lake, e *lake.Entry) (_ lake.Table, err error) {
	if e.Folder == nil || e.Metadata != nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not the folder of a Delta table", e.String())
	}
	t := &table{format: f, lake: l, name: e.Name, folder: *e.Folder}
	if t.log, _ = e.State.(*logFiles); t.log == nil {
		if t.log, err = listRecent(ctx, t.folder.In(logFolder)); err != nil {
			return nil, err
		}
	}
	if t.log.latest < 0 {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "the folder %s holds no Delta table", t.folder.URL())
	}
	return t, nil
}

// At implements [lake.Table]. The past has the schema of its time.
func (t *table) At(ctx context.Context, point *lake.Point) (_ lake.Snapshot, err error) {
	version := t.log.latest
	if point != nil {
		if version, err = t.find(ctx, point); err != nil {
			return nil, err
		}
	}
	s, err := t.stateAt(ctx, version)
	if err != nil {
		return nil, err
	}
	return &snapshot{t, s}, nil
}

func (t *table) find(ctx context.Context, point *lake.Point) (version int64, err error) {
	if err := t.listWhole(ctx); err != nil {
		return 0, err
	}
	which := strconv.Quote(point.Version)
	if point.Version == "" {
		which = "as old as " + point.Time.UTC().Format(time.DateTime) + " UTC"
		if version, err = t.versionAt(ctx, point.Time.UnixMilli()); err != nil {
			return 0, err
		}
	} else if version, err = strconv.ParseInt(point.Version, 10, 64); err != nil {
		version = -1
	}
	if version < t.log.earliest() || version > t.log.latest {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "table %q has no version %s", t.name.String(), which).
			WithDetail("Its log has the versions from %d to %d.", t.log.earliest(), t.log.latest).WithHint("TD_HISTORY lists them.")
	}
	return version, nil
}

func (t *table) listWhole(ctx context.Context) error {
	if t.log.whole {
		return nil
	}
	log, err := listAll(ctx, t.log.folder)
	if err == nil {
		t.log = log
	}
	return err
}

// damaged explains a failure to decode a file, unless that has its own SQLSTATE.
func damaged(name string, cause error) error {
	if _, explained := errors.AsType[*sqlerr.Error](cause); explained || errors.Is(cause, context.Canceled) {
		return cause
	}
	return sqlerr.New(sqlerr.DataCorrupted, "%s cannot be read: %.300q", name, cause.Error())
}

func (t *table) damaged(format string, args ...any) error {
	return sqlerr.New(sqlerr.DataCorrupted, "the log of table %q is damaged: %s", t.name.String(), fmt.Sprintf(format, args...))
}
