package catalog

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// DroppedTable is a table that is kept for UNDROP until its retention ends.
type DroppedTable struct {
	Relation *schema.Relation `json:"relation"`
	Schema   Schema           `json:"schema"` // As it was at the time.
	At       time.Time        `json:"at"`     // When the drop committed; until then, a little before it was made.
	Sequence int64            `json:"sequence"`
}

// Present returns the time by the clock that stamps commits, which may be another member's. Retention is measured by it.
func Present(tx *txn.Txn) time.Time { return tx.At(txn.Uncommitted).Timestamp().Time() }

func droppedName(database schema.ID, name string) bfs.Key {
	return idKey(droppedNameRows, database).Text(name)
}

func (d *DroppedTable) nameKey() bfs.Key {
	return idKey(droppedName(d.Schema.Database, d.Relation.Name), d.Relation.ID)
}

func (c *Catalog) keepDropped(tx *txn.Txn, table *schema.Relation) error {
	home, err := c.SchemaByID(tx, table.Schema)
	if err != nil {
		return err
	} else if home == nil {
		return errMalformed
	}
	d := &DroppedTable{Relation: table, Schema: *home, At: tx.Timestamp().Time()}
	// The counter orders the drops of one name even within a transaction, whatever the wall clock does.
	if d.Sequence, err = c.txns.Reserve(idCounter, 1); err != nil {
		return err
	}
	tx.Put(d.nameKey(), nil)
	return write(tx, idKey(droppedRows, table.ID), d)
}

// DroppedByID returns the dropped table with that id.
func (c *Catalog) DroppedByID(r txn.Reader, id schema.ID) (*DroppedTable, error) {
	key := idKey(droppedRows, id)
	d, err := read[DroppedTable](r, key)
	if d == nil {
		return nil, err
	}
	committed, err := lastCommit(r, key)
	if committed.Time().After(d.At) {
		d.At = committed.Time()
	}
	return d, err
}

// eachDropped visits the dropped tables whose ids end the keys under prefix.
func (c *Catalog) eachDropped(r txn.Reader, prefix bfs.Key, visit func(*DroppedTable) error) error {
	return r.Scan(prefix, func(key bfs.Key, _ []byte) error {
		d, err := c.DroppedByID(r, schema.ID(key.LastUint64()))
		if d == nil || err != nil {
			return err
		}
		return visit(d)
	})
}

// Dropped returns the tables that are dropped and not yet purged.
func (c *Catalog) Dropped(r txn.Reader) (tables []DroppedTable, err error) {
	err = c.eachDropped(r, droppedRows, func(d *DroppedTable) error {
		tables = append(tables, *d)
		return nil
	})
	return tables, err
}

// LastDropped returns the table last dropped under a name from a schema, or from
// a schema of the same name that has itself been dropped.
func (c *Catalog) LastDropped(r txn.Reader, home *Schema, name string) (last *DroppedTable, err error) {
	err = c.eachDropped(r, droppedName(home.Database, name), func(d *DroppedTable) error {
		if d.Schema.ID != home.ID {
			if other, err := c.SchemaByID(r, d.Schema.ID); other != nil || d.Schema.Name != home.Name || err != nil {
				return err
			}
		}
		if last == nil || d.Sequence > last.Sequence {
			last = d
		}
		return nil
	})
	return last, err
}

// takeDropped locks a dropped table and takes it off the list, so that of a
// concurrent Undrop and Purge only one succeeds.
func (c *Catalog) takeDropped(ctx context.Context, tx *txn.Txn, id schema.ID) (*DroppedTable, error) {
	if err := lockObject(ctx, tx, id, txn.Exclusive, droppedRows); err != nil {
		return nil, err
	}
	d, err := read[DroppedTable](tx, idKey(droppedRows, id))
	if err != nil {
		return nil, err
	} else if d == nil {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "table %d is not among the dropped tables", id)
	}
	tx.Delete(idKey(droppedRows, id))
	tx.Delete(d.nameKey())
	return d, nil
}

// Undrop brings a dropped table back into a schema. It fails with 42P07 if its name is taken.
func (c *Catalog) Undrop(ctx context.Context, tx *txn.Txn, id, schemaID schema.ID) (*schema.Relation, error) {
	d, err := c.takeDropped(ctx, tx, id)
	if err != nil {
		return nil, err
	}
	d.Relation.Schema = schemaID
	if err := c.place(ctx, tx, d.Relation); err != nil {
		return nil, err
	}
	return d.Relation, c.define(ctx, tx, d.Relation)
}

// Purge forgets a dropped table for good. It fails with 42P01 if tx does not see the table
// as dropped. The caller must judge from what tx sees that the retention has ended.
func (c *Catalog) Purge(ctx context.Context, tx *txn.Txn, id schema.ID) error {
	_, err := c.takeDropped(ctx, tx, id)
	if err == nil {
		tx.Put(idKey(purgedRows, id), nil)
		c.forgetDecoded(tx, id)
	}
	return err
}
