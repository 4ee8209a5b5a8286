package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/backup/archive"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/exec/sequence"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	readers   = 4 // Of trees and files.
	pieceSize = 4 << 20
	// maxSnapshots bounds the tries for a snapshot whose sequences all still have their positions.
	maxSnapshots = 20
)

// copier copies one snapshot.
type copier struct {
	*Manager
	tx      *txn.Txn
	writer  *archive.Writer
	records map[string][]byte // By stored key.

	mu       sync.Mutex
	manifest archive.Manifest
}

// copyAll stores all of a backup but its seal, and completes its summary.
func (m *Manager) copyAll(ctx context.Context, tx *txn.Txn, a *archive.Archive, s *archive.Summary, base *Entry) (needsKey bool, err error) {
	writer, writing := a.NewWriter(ctx, s.Name)
	c := &copier{Manager: m, tx: tx, writer: writer}
	if base != nil {
		if old, err := a.Manifest(ctx, base.Summary); sqlerr.Is(err, sqlerr.DataCorrupted) {
			m.Log.Warn("taking a full backup, since the last one cannot be read", "error", err)
			s.Base = ""
		} else if err != nil {
			return false, err
		} else if err := writer.BuildOn(old); err != nil {
			return false, err
		}
	}
	err = c.copySnapshot(writing)
	if err = cmp.Or(writer.Wait(), err); err != nil {
		return false, err
	}
	return c.manifest.Authorization != nil, writer.Finish(ctx, &c.manifest, s)
}

func (c *copier) copySnapshot(ctx context.Context) error {
	for try := 1; ; try++ {
		if whole, err := c.takeSnapshot(); err != nil {
			return err
		} else if whole {
			break
		} else if try == maxSnapshots {
			return sqlerr.New(sqlerr.SerializationFailure, "sequences were dropped or restarted at each of %d snapshots", maxSnapshots)
		}
	}
	files, err := c.Tables.NeededFiles(ctx, c.tx)
	if err != nil {
		return err
	}
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, id := range slices.Collect(maps.Keys(c.manifest.Trees)) {
		group.Go(func() error { return c.copyTree(reading, id) })
	}
	for _, f := range files {
		group.Go(func() error { return c.copyFile(reading, f) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.copySystem(ctx)
}

// takeSnapshot takes a snapshot, reads the records, and lists the trees. Records are outside
// transactions, so it reports whether they still hold the position of each of the snapshot's sequences.
func (c *copier) takeSnapshot() (whole bool, err error) {
	c.tx.StartStatement()
	c.manifest = archive.Manifest{
		Timestamp: c.tx.Timestamp(), RowFormat: bfs.Format, Root: c.Tables.Root(),
		Trees: map[schema.ID][]*archive.Chunk{}, Files: map[string][]*archive.Chunk{},
	}
	c.records = map[string][]byte{}
	held := map[string]bool{}
	err = c.Txns.DumpRecords(func(stored, value []byte) error {
		c.records[string(stored)], held[string(bfs.DumpedKey(stored))] = bytes.Clone(value), true
		return nil
	})
	if err != nil {
		return false, err
	}
	whole = true
	databases, err := c.Catalog.Databases(c.tx)
	for i := 0; err == nil && i < len(databases); i++ {
		err = c.Catalog.EachIn(c.tx, databases[i].ID, func(*catalog.Schema) error { return nil }, func(r *schema.Relation) error {
			switch {
			case r.Temporary: // It is dropped when the restored system starts.
			case r.Sequence != nil:
				whole = whole && held[string(sequence.RecordKey(r.Sequence))]
			case r.Authorization != nil:
				if _, err := c.Authorizations.Credentials(r); err == nil {
					c.manifest.Authorization = r
				}
			default:
				for _, index := range r.Trees() {
					c.manifest.Trees[index.Tree] = nil
				}
			}
			return nil
		})
	}
	return whole, err
}

// copyTree reads a chunk at a time, so that no iterator is open while it waits for the store.
func (c *copier) copyTree(ctx context.Context, id schema.ID) error {
	const rowsPerStep = 256
	var (
		pace   governor.Pace
		chunks []*archive.Chunk
	)
	entries, rest := c.writer.Entries(), bfs.Under(tree.Stem(id))
	for full, rows := true, 0; full; {
		full = false
		err := c.tx.Range(rest, func(key bfs.Key, value []byte) (more bool, err error) {
			if full = entries.Add(key[bfs.StemLength:], value); full {
				rest.Low = append(bytes.Clone(key), 0)
			}
			if rows++; rows%rowsPerStep == 1 {
				err = pace.Step(ctx)
			}
			return !full, err
		})
		if pace.Rest(); err != nil {
			return err
		}
		chunks = entries.Flush()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.manifest.Trees[id] = chunks
	return nil
}

func (c *copier) copyFile(ctx context.Context, f ofs.Needed) error {
	pieces := c.writer.File(f.Key)
	if pieces == nil {
		for offset := int64(0); offset < f.Size; offset += pieceSize {
			piece, err := c.Objects.ReadRange(ctx, f.Entry, offset, min(pieceSize, f.Size-offset))
			if f.Past && errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err = cmp.Or(err, context.Cause(ctx)); err != nil {
				return err
			}
			pieces = append(pieces, c.writer.Add(piece, false)) // Parquet and Avro are compressed already.
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.manifest.Files[f.Key] = pieces
	return nil
}

// copySystem comes last. Expiry removes a table's old pointers before their
// files, so the pointers that are left now had all their files throughout the copy.
func (c *copier) copySystem(ctx context.Context) error {
	now := c.Txns.Begin(txn.ReadCommitted)
	now.StartStatement() // This member has then heard of all expiry so far.
	now.Rollback()

	var pace governor.Pace
	defer pace.Rest()
	entries := c.writer.Entries()
	add := func(stored, value []byte) error {
		if !bytes.HasPrefix(bfs.DumpedKey(stored), entryKeys) && entries.Add(stored, value) {
			pace.Rest()
			entries.Flush()
		}
		return pace.Step(ctx)
	}
	for _, stored := range slices.Sorted(maps.Keys(c.records)) {
		if err := add([]byte(stored), c.records[stored]); err != nil {
			return err
		}
	}
	entries.Flush()
	if err := c.tx.DumpHistory(add); err != nil {
		return err
	}
	c.manifest.System = entries.Flush()
	return nil
}
