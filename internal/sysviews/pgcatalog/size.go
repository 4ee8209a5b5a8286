package pgcatalog

import (
	"math"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// isMeasured reports whether r stores rows whose number the role may know.
func isMeasured(d *dict, r *schema.Relation) bool { return r.IsTable() && !d.Rights().Filtered(r) }

// rowCount estimates the rows of a table, and is -1 for what is not measured.
func rowCount(d *dict, t *schema.Relation) (int64, error) {
	if !isMeasured(d, t) {
		return choose[int64](t.Sequence != nil, 1, -1), nil
	}
	tables, trees := d.Stores()
	if t.InBFS() {
		return trees.Statistics(t).Rows, nil
	}
	described, err := tables.Describe(d.Context(), d.Scope().Txn, t)
	return described.Rows, err
}

func (c class) tuples(d *dict) (any, error) { return rowCount(d, c.Relation) }

func (c class) pages(d *dict) (any, error) {
	const pageBytes = 8192
	if !isMeasured(d, c.Relation) {
		return 0, nil
	}
	size, err := c.ownBytes(d)
	return min((size+pageBytes-1)/pageBytes, math.MaxInt32), err
}

// ownBytes measures a table's rows or an index's entries. An index that holds the rows is counted as the table.
func (c class) ownBytes(d *dict) (int64, error) {
	tables, _ := d.Stores()
	switch {
	case !c.IsTable() || c.index != nil && c.index == c.Primary:
		return 0, nil
	case c.index != nil:
		return treeBytes(d, c.Relation, c.index)
	case c.InBFS():
		return treeBytes(d, c.Relation, c.Primary)
	}
	described, err := tables.Describe(d.Context(), d.Scope().Txn, c.Relation)
	return described.Bytes, err
}

// treeBytes is the store's estimate, unless that is less than the first entries take, as it leaves out recent writes.
func treeBytes(d *dict, t *schema.Relation, index *schema.Index) (int64, error) {
	const sample = 100
	_, trees := d.Stores()
	var entries, bytes int64
	err := d.Scope().Txn.Range(bfs.Under(tree.Stem(index.Tree)), func(key bfs.Key, value []byte) (bool, error) {
		entries, bytes = entries+1, bytes+int64(len(key)+len(value))
		return entries < sample, nil
	})
	if err != nil || entries < sample {
		return bytes, err
	}
	if stored := trees.Bytes(&schema.Relation{Primary: index}); stored >= bytes {
		return stored, nil
	}
	rows, err := rowCount(d, t)
	return bytes * max(rows, sample) / sample, err
}

func (c class) indexBytes(d *dict) (total int64, _ error) {
	indexes := c.named().Indexes
	for i := range indexes {
		size, err := treeBytes(d, c.Relation, &indexes[i])
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}

func (c class) totalBytes(d *dict) (int64, error) {
	own, err := c.ownBytes(d)
	if err != nil {
		return 0, err
	}
	indexes, err := c.indexBytes(d)
	return own + indexes, err
}

func init() {
	measured := func(measure func(class, *dict) (int64, error)) func(*dict, []types.Value) (types.Value, error) {
		return func(d *dict, args []types.Value) (types.Value, error) {
			c, found := classByOID(d, idOf(args[0]))
			if !found || d.Rights().Filtered(c.Relation) {
				return types.Null, nil
			}
			size, err := measure(c, d)
			return types.NewInt(size), err
		}
	}
	dictionary.AddFunction("pg_relation_size(regclass) int8", measured(class.ownBytes))
	dictionary.AddFunction("pg_table_size(regclass) int8", measured(class.ownBytes))
	dictionary.AddFunction("pg_indexes_size(regclass) int8", measured(class.indexBytes))
	dictionary.AddFunction("pg_total_relation_size(regclass) int8", measured(class.totalBytes))
	dictionary.AddFunction("pg_relation_size(regclass, text) int8", func(d *dict, args []types.Value) (types.Value, error) {
		switch args[1].Str() {
		case "main":
			return measured(class.ownBytes)(d, args)
		case "fsm", "vm", "init":
			return measured(func(class, *dict) (int64, error) { return 0, nil })(d, args)
		}
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "a relation has no fork named %q", args[1].Str())
	})
	dictionary.AddFunction("pg_database_size(oid) int8", func(d *dict, args []types.Value) (types.Value, error) {
		if db, found := databaseByOID(d, idOf(args[0])); found {
			return databaseBytes(d, db)
		}
		return types.Null, sqlerr.New(sqlerr.UndefinedObject, "no database has the oid %d", args[0].Int())
	})
	dictionary.AddFunction("pg_database_size(name) int8", func(d *dict, args []types.Value) (types.Value, error) {
		db, err := databaseNamed(d, args[0].Str())
		if err != nil {
			return types.Null, err
		}
		return databaseBytes(d, db)
	})
	dictionary.AddFunction("pg_tablespace_size(oid) int8", func(d *dict, args []types.Value) (types.Value, error) {
		if args[0].Int() != defaultTablespace {
			return types.Null, nil
		}
		return databaseBytes(d, d.Databases()...)
	})
	dictionary.AddFunction("pg_tablespace_size(name) int8", func(d *dict, args []types.Value) (types.Value, error) {
		if args[0].Str() != "pg_default" {
			return types.Null, errAbsent("tablespace", args[0].Str())
		}
		return databaseBytes(d, d.Databases()...)
	})
}

// databaseBytes adds up the tables of some databases that the role may measure.
func databaseBytes(d *dict, databases ...*catalog.Database) (types.Value, error) {
	scope := d.Scope()
	var total int64
	for _, db := range databases {
		schemas, err := scope.Catalog.Schemas(scope.Txn, db.ID)
		for i := 0; err == nil && i < len(schemas); i++ {
			var relations []*schema.Relation
			relations, err = scope.Catalog.Relations(scope.Txn, schemas[i].ID)
			for _, t := range relations {
				if err == nil && d.Rights().Sees(t) && isMeasured(d, t) {
					var size int64
					size, err = class{Relation: t}.totalBytes(d)
					total += size
				}
			}
		}
		if err != nil {
			return types.Null, err
		}
	}
	return types.NewInt(total), nil
}
