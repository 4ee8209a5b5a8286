package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/external/iceberg/metadata"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// committer is a catalog that writes metadata itself.
type committer interface {
	CreateTable(context.Context, lake.Name, *metadata.Creation) error
	Commit(context.Context, lake.Name, *metadata.Change) error
}

// keeper notes a file that is about to be stored, and that is to go if its commit fails.
type keeper func(lake.Place) lake.Place

// proposer prepares a change to a table as it is now.
type proposer func(context.Context, *table, keeper) (*metadata.Change, error)

// now returns a time that keeps the table's logs in order, whatever other writers' clocks said.
func (t *table) now() int64 { return max(time.Now().UnixMilli(), t.meta.LastUpdated) }

// store writes a file beside the table's metadata, and returns its URL.
func (t *table) store(ctx context.Context, name string, content []byte, keep keeper) (string, error) {
	folder, err := t.subfolder(ctx, metadataPathProperty, metadataFolder)
	if err != nil {
		return "", err
	}
	file := keep(folder.In(name))
	return t.url(file), file.Put(ctx, content)
}

// commit proposes a change to the latest metadata until it is taken. Landed says whether a table has it: a refusal may
// be the answer to a request that was sent twice, and a lost answer may have been a success.
func (t *table) commit(ctx context.Context, propose proposer, landed func(*metadata.Table) bool) error {
	return lake.Retry(ctx, t.entry.Name, func() (err error) {
		var mu sync.Mutex
		var files []lake.Place
		keep := func(file lake.Place) lake.Place {
			mu.Lock()
			defer mu.Unlock()
			files = append(files, file)
			return file
		}
		defer func() {
			if err != nil && !lake.IsUnknown(err) {
				t.lake.Discard(ctx, files)
			}
		}()
		now, err := t.reload(ctx)
		if err != nil {
			return err
		}
		change, err := propose(ctx, now, keep)
		if err != nil {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		settling, cancel := lake.Settling(ctx)
		defer cancel()
		if err = now.publish(settling, change, keep); !errors.Is(err, lake.ErrConflict) && !lake.IsUnknown(err) {
			return err
		}
		switch after, reloadErr := t.reload(settling); {
		case reloadErr == nil && landed(after.meta):
			return nil
		case reloadErr != nil && !lake.IsUnknown(err) && !sqlerr.Is(reloadErr, sqlerr.SerializationFailure):
			return lake.Unknown(t.entry.Name, reloadErr)
		}
		return err
	})
}

// publish makes a change the table's, if no other has come first.
func (t *table) publish(ctx context.Context, change *metadata.Change, keep keeper) error {
	if catalog, ok := t.lake.Catalog.(committer); ok {
		return catalog.Commit(ctx, t.entry.Name, change)
	}
	document, err := change.Document(t.url(*t.entry.Metadata))
	if err != nil {
		return err
	}
	folder, err := t.subfolder(ctx, metadataPathProperty, metadataFolder)
	if err != nil {
		return err
	}
	if _, inFolder := t.lake.Catalog.(*lake.Folders); inFolder {
		folder = t.entry.Metadata.Parent()
	}
	version, _ := versionOf(t.entry.Metadata.Key)
	return publishDocument(ctx, t.lake, *t.entry, folder, version+1, document, keep)
}

// publishDocument stores a metadata file and makes it the current one: by a registry's pointer, or by taking the next number in the folder.
func publishDocument(ctx context.Context, l *lake.Lake, e lake.Entry, folder lake.Place, version int64, document []byte, keep keeper) error {
	if registry, ok := l.Catalog.(lake.Registry); ok {
		parsed, err := metadata.Parse(document)
		if err != nil {
			return err
		}
		var columns []schema.Column
		for _, f := range parsed.CurrentSchema().Fields() {
			c, _ := (&table{entry: &e}).column(f) // The registry only shows them.
			columns = append(columns, c)
		}
		e.Metadata = new(keep(folder.In(fmt.Sprintf("%05d-%s.metadata.json", version, uuid.New()))))
		if err := e.Metadata.Put(ctx, document); err != nil {
			return err
		}
		return registry.Point(ctx, &e, columns)
	}
	switch err := folder.In(fmt.Sprintf("v%d.metadata.json", version)).Create(ctx, document); {
	case errors.Is(err, fs.ErrExist):
		return lake.ErrConflict
	case sqlerr.Is(err, sqlerr.InsufficientPrivilege):
		return err
	case err != nil:
		return lake.Unknown(e.Name, err)
	}
	if err := updateHint(ctx, folder, version); err != nil {
		l.Statement.Notice(sqlerr.New(sqlerr.Warning, "the change is committed, but %s was not updated: %v", hintName, err))
	}
	return nil
}

// updateHint serves the readers that trust the hint. It looks ahead after writing, since a later writer's hint may have been overwritten.
func updateHint(ctx context.Context, folder lake.Place, version int64) error {
	const maxChase = 20
	for range maxChase {
		if err := folder.In(hintName).Put(ctx, []byte(strconv.FormatInt(version, 10))); err != nil {
			return err
		}
		version++
		if _, err := folder.Bucket.Stat(ctx, fmt.Sprintf("%sv%d.metadata.json", folder.Key, version)); isMissing(err) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}
