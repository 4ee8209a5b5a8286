package feed

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// chunk is some columns of every row in a range of keys: one batch. It never changes, and is
// freed when the last holder releases it.
type chunk struct {
	bfs.Range
	at      txn.Timestamp // The snapshot that it was read at, or 0 if it stands for a range that is yet to be read.
	rows    int
	small   bool // It is worth joining to a neighbour.
	vectors []*vector
	holders atomic.Int32
}

// vector is a column of a chunk, and of those that add columns to it.
type vector struct {
	column
	bounds
	shelf   *spool.Shelf
	shelved spool.Shelved
	holders atomic.Int32
}

func (c *chunk) retain() *chunk {
	c.holders.Add(1)
	return c
}

func (c *chunk) add(v *vector) {
	v.holders.Add(1)
	c.vectors = append(c.vectors, v)
}

func release(chunks []*chunk) {
	for _, c := range chunks {
		if c.holders.Add(-1) > 0 {
			continue
		}
		for _, v := range c.vectors {
			if v.holders.Add(-1) == 0 {
				v.shelf.Remove(v.shelved)
			}
		}
	}
}

func (c *chunk) vectorOf(wanted column) *vector {
	for _, v := range c.vectors {
		if v.column == wanted {
			return v
		}
	}
	return nil
}

func (c *chunk) lacks(wanted []column) (missing []column) {
	for _, column := range wanted {
		if c.vectorOf(column) == nil {
			missing = append(missing, column)
		}
	}
	return missing
}

// chunker is one goroutine's share of the making of chunks.
type chunker struct {
	*reading
	*pacer
	shelf *spool.Shelf
	tree  *tree.Tree

	decoding []column
	entries  *tree.Reader
	vectors  []batch.Vector

	task        *task
	low         bfs.Key // Of the chunk at hand.
	rows, bytes int
}

// perform makes a task's chunks.
func (k *chunker) perform(t *task) error {
	columns := k.columns
	if t.action == extend {
		columns = t.old[0].lacks(columns)
	}
	if k.entries == nil || !slices.Equal(columns, k.decoding) {
		k.decoding, k.entries, k.vectors = columns, k.tree.Reader(fieldsOf(columns)), vectorsOf(columns)
	}
	k.task, k.low = t, t.Low
	if err := k.from.Range(t.Range, k.add); err != nil {
		return err
	}
	if t.action == extend && k.rows != t.old[0].rows {
		return sqlerr.New(sqlerr.InternalError, "the cached columns of table %q do not match its rows", k.scan.Table.Name)
	}
	return k.finish(t.High)
}

func (k *chunker) add(key bfs.Key, value []byte) (more bool, err error) {
	if err := k.examine(key, value); err != nil {
		return false, err
	}
	// Whole entries are measured, so that any column of them fits a batch later.
	if (k.rows >= batchRows || k.bytes >= batchBytes) && k.task.action != extend {
		if err := k.finish(slices.Clone(key)); err != nil {
			return false, err
		}
	}
	k.rows++
	k.bytes += len(key) + len(value)
	return true, k.entries.AppendTo(k.vectors, key, value)
}

// finish ends the chunk at hand before a key.
func (k *chunker) finish(high bfs.Key) error {
	c := &chunk{Range: bfs.Range{Low: k.low, High: high}, at: k.from.Timestamp(), rows: k.rows, small: k.rows < batchRows/4 && k.bytes < batchBytes/4}
	k.task.made = append(k.task.made, c.retain())
	if k.task.action == extend {
		for _, v := range k.task.old[0].vectors {
			if k.isCurrent(v.column) {
				c.add(v)
			}
		}
	}
	for i, column := range k.decoding {
		shelved, err := k.shelf.Put(&k.vectors[i])
		if err != nil {
			return err
		}
		v := &vector{column: column, bounds: newBounds(column.t), shelf: k.shelf, shelved: shelved}
		v.widen(&k.vectors[i])
		c.add(v)
		k.vectors[i].Reset()
	}
	k.low, k.rows, k.bytes = high, 0, 0
	return context.Cause(k.ctx)
}

// assemble returns the wanted columns of some chunks, which it releases when it is closed.
func assemble(shelf *spool.Shelf, chunks []*chunk, wanted []column) *Rows {
	rows := &Rows{bounds: boundsOf(wanted), chunks: chunks}
	batches := make([]spool.ShelvedBatch, 0, len(chunks))
	for _, c := range chunks {
		if c.rows == 0 {
			continue
		}
		b := spool.ShelvedBatch{Rows: c.rows, Columns: make([]spool.Shelved, len(wanted))}
		for i, column := range wanted {
			v := c.vectorOf(column)
			b.Columns[i] = v.shelved
			rows.bounds[i].merge(v.bounds)
		}
		batches = append(batches, b)
	}
	rows.Spool = shelf.Spool(typesOf(wanted), batches)
	return rows
}
