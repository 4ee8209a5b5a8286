package restcatalog

import (
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// warehouse is a database as one user sees it at one moment.
type warehouse struct {
	catalog  *catalog.Catalog
	tx       *txn.Txn
	database *catalog.Database
	rights   *schema.Rights
}

// enter runs a read of a database to which the user may connect.
func (q *request) enter(database string, read func(*warehouse) error) error {
	return q.latest(func(tx *txn.Txn) (err error) {
		w := &warehouse{catalog: q.Catalog, tx: tx}
		if w.database, err = q.Catalog.Database(tx, database); err != nil {
			return err
		}
		if w.database == nil {
			return noSuch("Warehouse", "there is no database named %q", database)
		}
		if w.rights, err = q.Catalog.Rights(tx, q.user.ID); err != nil {
			return err
		}
		if !w.rights.Has(w.database.Guard, schema.Connect) {
			return forbidden("permission denied for database %q", database)
		}
		return read(w)
	})
}

// inNamespace runs a read of the schema that the path names.
func (q *request) inNamespace(read func(*warehouse, *catalog.Schema) error) error {
	return q.enter(q.PathValue("prefix"), func(w *warehouse) error {
		home, err := w.namespace(q.PathValue("namespace"), "Namespace")
		if err != nil {
			return err
		}
		return read(w, home)
	})
}

// withTable runs a read of the table that the path names, if it may be handed out.
func (q *request) withTable(read func(*warehouse, *schema.Relation) error) error {
	return q.enter(q.PathValue("prefix"), func(w *warehouse) error {
		name := q.PathValue("table")
		home, err := w.namespace(q.PathValue("namespace"), "Table")
		if err != nil {
			return err
		}
		t, err := w.catalog.Relation(w.tx, home.ID, name)
		if err != nil {
			return err
		}
		if t == nil {
			return noSuch("Table", "there is no table named %q in schema %q", name, home.Name)
		}
		if f := w.withheld(t); f != nil {
			return f
		}
		return read(w, t)
	})
}

// namespace returns a schema that the user may use. If there is none, the kind of thing that was sought is missing.
func (w *warehouse) namespace(name, sought string) (*catalog.Schema, error) {
	home, err := w.catalog.Schema(w.tx, w.database.ID, name)
	switch {
	case err != nil:
		return nil, err
	case home == nil || home.Temporary:
		return nil, noSuch(sought, "there is no schema named %q", name)
	case !w.rights.Enters(home.Guard):
		return nil, forbidden("permission denied for schema %q", name)
	}
	return home, nil
}

// withheld says why a relation is not handed out, and is nil if it is.
//
// Row security withholds a table even from those whom it does not bind: an engine
// logs in once and serves many people, and would show each of them every row.
func (w *warehouse) withheld(t *schema.Relation) *failure {
	switch {
	case !w.rights.Has(t.Guard, schema.Select) && !w.rights.ReadsAll:
		if w.rights.HasOnAnyColumn(t.Guard, schema.Select) {
			return forbidden("only some columns of %q are granted, and its files hold them all; read it through SQL", t.Name)
		}
		return forbidden("permission denied for %s %q", t.Kind(), t.Name)
	case t.InBFS() && t.IsTable():
		return noSuch("Table", "%q is a row table, and only column tables are Iceberg tables", t.Name)
	case !t.InOFS():
		return noSuch("Table", "%q is a %s, and only column tables are Iceberg tables", t.Name, t.Kind())
	case t.RowSecurity:
		return forbidden("table %q has row security, which its files do not enforce; read it through SQL", t.Name)
	case t.Materialized != nil && !t.Materialized.Populated:
		return noSuch("Table", "materialized view %q has not been populated", t.Name)
	}
	return nil
}
