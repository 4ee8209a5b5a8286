package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Relation returns the relation of that name.
func (c *Catalog) Relation(r txn.Reader, schemaID schema.ID, name string) (*schema.Relation, error) {
	return child(r, schemaID, name, c.RelationByID)
}

// RelationByID returns the relation with that id.
func (c *Catalog) RelationByID(r txn.Reader, id schema.ID) (*schema.Relation, error) {
	if table, err := readObject[schema.Relation](c, r, tableRows, id); table != nil || err != nil {
		return table, err
	}
	return readObject[schema.Relation](c, r, otherRows, id)
}

// Relations returns a schema's relations of every kind, by name.
func (c *Catalog) Relations(r txn.Reader, schemaID schema.ID) ([]*schema.Relation, error) {
	return children(r, schemaID, c.RelationByID)
}

// EachIn visits each schema of a database, and after it the relations in it.
func (c *Catalog) EachIn(r txn.Reader, database schema.ID, visitSchema func(*Schema) error, visit func(*schema.Relation) error) error {
	schemas, err := c.Schemas(r, database)
	for i := 0; err == nil && i < len(schemas); i++ {
		var relations []*schema.Relation
		if err = visitSchema(schemas[i]); err == nil {
			relations, err = c.Relations(r, schemas[i].ID)
		}
		for j := 0; err == nil && j < len(relations); j++ {
			err = visit(relations[j])
		}
	}
	return err
}

// Tables returns the live tables of every database, in either store, by id.
func (c *Catalog) Tables(r txn.Reader) ([]*schema.Relation, error) {
	return allObjects[schema.Relation](c, r, tableRows)
}

// Dependants returns the relations that have another among their [schema.Relation.Sources].
func (c *Catalog) Dependants(r txn.Reader, id schema.ID) (views []*schema.Relation, err error) {
	err = r.Scan(idKey(dependantRows, id), func(key bfs.Key, _ []byte) error {
		view, err := c.RelationByID(r, schema.ID(key.LastUint64()))
		if view != nil {
			views = append(views, view)
		}
		return err
	})
	return views, err
}

// LockRelation takes a relation's schema lock: writers share it and DDL takes it alone.
// It fails with [txn.ErrConflict] if the definition changed after the snapshot or,
// when taken alone, if a writer committed after it.
func (c *Catalog) LockRelation(ctx context.Context, tx *txn.Txn, id schema.ID, mode txn.LockMode) error {
	return lockObject(ctx, tx, id, mode, tableRows, otherRows)
}

// CreateRelation stores a relation, sets its id and locks it. It fails with 42P07 if the name is taken.
func (c *Catalog) CreateRelation(ctx context.Context, tx *txn.Txn, r *schema.Relation) (err error) {
	if r.ID, err = c.newTwinnedID(); err != nil {
		return err
	}
	if err := tx.Lock(ctx, idKey(objectLocks, r.ID), txn.Exclusive); err != nil {
		return err
	}
	r.Created, r.Columns = now(), slices.Clone(r.Columns)
	for i := range r.Columns {
		r.Columns[i].OID = 0 // It may have been copied from another table's.
	}
	if err := c.place(ctx, tx, r); err != nil {
		return err
	}
	return c.define(ctx, tx, r)
}

// UpdateRelation replaces the definition that has r's id, perhaps under another name or schema.
// Even if nothing differs, transactions with older snapshots can no longer lock the relation.
func (c *Catalog) UpdateRelation(ctx context.Context, tx *txn.Txn, r *schema.Relation) error {
	old, err := c.lockForChange(ctx, tx, r.ID)
	if err != nil {
		return err
	}
	if old.Schema != r.Schema || old.Name != r.Name {
		if err := c.place(ctx, tx, r); err != nil {
			return err
		}
		if err := releaseName(ctx, tx, old.Schema, old.Name); err != nil {
			return err
		}
	}
	forgetSources(tx, old)
	return c.define(ctx, tx, r)
}

// DropRelation removes a relation, whatever depends on it. A table joins the dropped ones.
func (c *Catalog) DropRelation(ctx context.Context, tx *txn.Txn, id schema.ID) error {
	old, err := c.lockForChange(ctx, tx, id)
	if err != nil {
		return err
	}
	if err := releaseName(ctx, tx, old.Schema, old.Name); err != nil {
		return err
	}
	tx.Delete(definitionKey(old))
	c.forgetDecoded(tx, id)
	noteChange(tx, id)
	if forgetSources(tx, old); old.IsTable() {
		return c.keepDropped(tx, old)
	}
	return nil
}

func (c *Catalog) lockForChange(ctx context.Context, tx *txn.Txn, id schema.ID) (*schema.Relation, error) {
	if err := c.LockRelation(ctx, tx, id, txn.Exclusive); err != nil {
		return nil, err
	}
	r, err := c.RelationByID(tx, id)
	if r == nil && err == nil {
		err = sqlerr.New(sqlerr.UndefinedTable, "relation %d does not exist", id)
	}
	return r, err
}

// place claims r's name in a schema that then cannot be dropped under it.
func (c *Catalog) place(ctx context.Context, tx *txn.Txn, r *schema.Relation) error {
	if err := c.LockSchema(ctx, tx, r.Schema, txn.Shared); err != nil {
		return err
	}
	return claimName(ctx, tx, r.Schema, r.Name, r.ID, "relation", sqlerr.DuplicateTable)
}

// define writes r's definition and pins and records its sources.
func (c *Catalog) define(ctx context.Context, tx *txn.Txn, r *schema.Relation) error {
	r.Altered = now()
	if err := c.label(r); err != nil {
		return err
	}
	for _, source := range r.Sources() {
		if source.Relation == r.ID || source.Relation < firstID {
			continue // A policy may read its own table, and what is built in is never dropped.
		}
		if err := c.LockRelation(ctx, tx, source.Relation, txn.Shared); err != nil {
			return err
		}
		tx.Put(dependantKey(source.Relation, r.ID), nil)
	}
	noteChange(tx, r.ID)
	return write(tx, definitionKey(r), r)
}

// label gives an id to each constraint, default and index that has none.
func (c *Catalog) label(r *schema.Relation) (err error) {
	for _, label := range r.Labels() {
		if label.OID == 0 && err == nil {
			label.OID, err = c.newTwinnedID()
		}
	}
	r.NameNotNulls()
	for i, column := range r.Columns {
		if column.OID == 0 && (column.NotNull || column.Default != "" || column.Generated != nil) && r.IsTable() && err == nil {
			r.Columns[i].OID, err = c.newTwinnedID()
		}
	}
	return err
}

// now returns the time as a record gives it back.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func forgetSources(tx *txn.Txn, r *schema.Relation) {
	for _, source := range r.Sources() {
		tx.Delete(dependantKey(source.Relation, r.ID))
	}
}

func dependantKey(source, view schema.ID) bfs.Key { return idKey(idKey(dependantRows, source), view) }

func definitionKey(r *schema.Relation) bfs.Key {
	if !r.IsTable() {
		return idKey(otherRows, r.ID)
	}
	return idKey(tableRows, r.ID)
}
