package pgcatalog

import (
	"math"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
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
	tables, trees := d.Stores()
	switch {
	case !c.IsTable() || c.index != nil && c.index == c.Primary:
		return 0, nil
	case c.index != nil:
		return trees.Bytes(&schema.Relation{Primary: c.index}), nil
	case c.InBFS():
		return trees.Bytes(&schema.Relation{Primary: c.Primary}), nil
	}
	described, err := tables.Describe(d.Context(), d.Scope().Txn, c.Relation)
	return described.Bytes, err
}

func (c class) indexBytes(d *dict) (int64, error) {
	_, trees := d.Stores()
	return trees.Bytes(&schema.Relation{Indexes: c.named().Indexes}), nil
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
